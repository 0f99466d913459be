"""Where our App is installed. GitHub's word is asked each time, since an id in a link can be forged."""

from collections.abc import Iterator
from contextlib import suppress

from github_api.auth import AppAuth, InstallationAuth, stored_app
from github_api.client import Client, Json
from github_api.errors import NotFound
from github_api.models import Connection
from history.store.rows import revise
from ingest.github import work
from ingest.github.handlers import INSTALLATIONS
from ingest.inbox import inbox
from ingest.models import InboxItem


def installed_repositories() -> Iterator[tuple[int, Json]]:
    """Each repository that the App may read, after its installation's id."""
    if app := stored_app():
        for installation in Client(AppAuth(app)).pages("/app/installations"):
            if not installation.get("suspended_at"):
                client = Client(InstallationAuth(app, installation["id"]))
                for repository in client.pages("/installation/repositories", "repositories"):
                    yield installation["id"], repository


def installation_of(full_name: str) -> int | None:
    if app := stored_app():
        with suppress(NotFound):
            installation = Client(AppAuth(app)).get(f"/repos/{full_name}/installation")
            return None if installation.get("suspended_at") else int(installation["id"])
    return None


def changed() -> None:
    """Call it when the App may have been installed or removed. It returns at once."""
    inbox.put(INSTALLATIONS, "", None)


def match_connections(item: InboxItem) -> None:
    """A repository is read through the App while that is installed on it, and otherwise with the token."""
    installed = {repository["id"]: installation for installation, repository in installed_repositories()}
    for connection in Connection.objects.select_related("repository"):
        installation = installed.get(connection.repository.github_id)
        if revise(connection, installation_id=installation) or (installation and connection.problem):
            revise(connection, missing_permissions=[])
            work.resume(Connection.objects.filter(pk=connection.pk))
