"""Finds where our App is installed. We always ask GitHub, since an id in a link can be forged."""

from collections.abc import Iterator
from datetime import datetime

from github_api.auth import AppAuth, InstallationAuth, stored_app
from github_api.client import Client, Json
from github_api.errors import NotFound
from github_api.models import Connection
from history.store.rows import update_changed
from ingest.github import work
from ingest.github.handlers import INSTALLATIONS
from ingest.inbox import inbox
from ingest.models import InboxItem


def installed_repositories() -> Iterator[tuple[int, Json]]:
    """Yield the installation's id and the repository, for each repository that the App may read."""
    app = stored_app()
    if app is None:
        return
    for installation in Client(AppAuth(app)).pages("/app/installations"):
        if installation.get("suspended_at"):
            continue
        client = Client(InstallationAuth(app, installation["id"]))
        for repository in client.pages("/installation/repositories", "repositories"):
            yield installation["id"], repository


def installation_of(full_name: str) -> int | None:
    """Return the id of the App's installation on a repository, or None if there is no active one."""
    app = stored_app()
    if app is None:
        return None
    try:
        installation = Client(AppAuth(app)).get(f"/repos/{full_name}/installation")
    except NotFound:
        return None
    if installation.get("suspended_at"):
        return None
    return int(installation["id"])


def queue_update(due_at: datetime | None = None) -> None:
    """Queue `match_connections`. Call it when the App may have been installed or removed."""
    inbox.put(INSTALLATIONS, "", None, due_at=due_at)


def match_connections(item: InboxItem) -> None:
    """Have each repository read through the App if that is installed on it, and otherwise with the token."""
    installation_ids = {}
    for installed_id, repository in installed_repositories():
        installation_ids[repository["id"]] = installed_id
    for connection in Connection.objects.select_related("repository"):
        installation_id = installation_ids.get(connection.repository.github_id)
        has_changed = update_changed(connection, installation_id=installation_id)
        if has_changed or (installation_id and connection.problem):
            update_changed(connection, missing_permissions=[])
            work.resume(Connection.objects.filter(pk=connection.pk))
