"""Adds repositories, and keeps their names and settings current.

`available` and `connect` raise `GitHubError`, whose message says what to fix.
"""

import base64
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from analysis.text import decode
from github_api.auth import NO_CREDENTIAL, auth_for, stored_app, token_auth
from github_api.client import Client, Json
from github_api.errors import BadCredential, MissingPermission, NotFound, Refused, without_waiting
from github_api.models import Connection
from history import store
from history.models import Repository
from history.store.rows import update_changed
from ingest.github import installations, listing, schedule, work
from ingest.github.handlers import REPOSITORY, RUN
from ingest.github.work import Priority, Task
from ingest.models import InboxItem

DEFAULT_DAYS = 30
MOST_DAYS = 400  # GitHub keeps no run longer
CODEOWNERS_PATHS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")  # GitHub uses the first
CODEOWNERS_BYTES = 3_000_000  # GitHub ignores a file of this size


@dataclass(frozen=True)
class Choice:
    """A repository that someone may pick to add."""

    full_name: str
    is_private: bool
    is_connected: bool


def available(owner: str = "") -> list[Choice]:
    """Return the unarchived repositories that the App and the token may read, sorted by name.

    With `owner`, return that account's, including public ones that the token's user has no part in.
    """
    token = token_auth()
    if not token and not stored_app():
        raise BadCredential(NO_CREDENTIAL)
    with without_waiting():
        entries = [entry for _, entry in installations.installed_repositories()]
        if token and owner:
            entries += _list_for_owner(Client(token), owner)
        elif token:
            entries += Client(token).pages("/user/repos")

    connected_ids = set(Connection.objects.values_list("repository__github_id", flat=True))
    choices = set()
    for entry in entries:
        is_wanted = not owner or entry["full_name"].lower().startswith(f"{owner.lower()}/")
        if is_wanted and not entry.get("archived"):
            choices.add(Choice(entry["full_name"], entry["private"], entry["id"] in connected_ids))
    return sorted(choices, key=lambda choice: choice.full_name.lower())


def _list_for_owner(client: Client, owner: str) -> list[Json]:
    """List an organization's or a user's repositories. The result may hold other owners' too."""
    with suppress(NotFound):
        return list(client.pages(f"/orgs/{owner}/repos"))
    with suppress(NotFound):
        public = list(client.pages(f"/users/{owner}/repos"))
        return public + list(client.pages("/user/repos"))
    return []


def connect(full_name: str, days: int = DEFAULT_DAYS) -> Repository:
    """Add a GitHub repository, or connect one that was imported, and queue its last `days` days.

    It returns after a request or two. `progress.of` tells how the backfill goes.
    """
    with without_waiting():
        return _connect(full_name, installations.installation_of(full_name), days)


def auto_add_repository(item: InboxItem) -> None:
    """Add an unknown repository whose run a webhook told of, if our App is installed on it."""
    full_name = item.payload["full_name"]
    installation_id = installations.installation_of(full_name)
    if installation_id:
        repository = _connect(full_name, installation_id, DEFAULT_DAYS)
        listing.queue_live_run(repository, item.payload["run"])


def _connect(full_name: str, installation_id: int | None, days: int) -> Repository:
    try:
        entry = Client(auth_for(installation_id)).get(f"/repos/{full_name}")
    except NotFound:
        raise NotFound(work.not_visible_message(full_name), 404) from None
    now = timezone.now()
    since = now - timedelta(days=min(days, MOST_DAYS))
    with transaction.atomic():
        repository = _find_or_add(entry)
        _update_details(repository, entry)
        connection, _ = Connection.objects.get_or_create(repository=repository, defaults={"since": since})
        update_changed(
            connection,
            installation_id=installation_id,
            since=min(since, connection.since),
            backfill_started_at=now,
            backfill_runs=work.items_of(repository).filter(kind=RUN).count(),
            next_poll_at=now + schedule.POLL_EVERY,
            next_sweep_at=now + schedule.SCAN_EVERY,
            refreshed_at=now,
        )
        work.resume(Connection.objects.filter(pk=connection.pk))
        work.put(REPOSITORY, repository, priority=Priority.SUMMARY)
        listing.start_backfill(repository, since)
    return repository


def _find_or_add(entry: Json) -> Repository:
    """Return our repository with this GitHub id, or else the one with this name, or else a new one."""
    repository = Repository.objects.filter(github_id=entry["id"]).first()
    if repository is None:
        repository = store.add_repository(entry["full_name"])
    if repository.is_simulated or repository.github_id not in (None, entry["id"]):
        raise Refused(f"Another repository here is called {entry['full_name']}: delete it first.")
    return repository


def _update_details(repository: Repository, entry: Json) -> None:
    full_name = entry["full_name"]
    if Repository.objects.named(full_name).exclude(pk=repository.pk).exists():
        full_name = repository.full_name  # its new name is taken here
    web_url = entry["html_url"]
    if not web_url.startswith(("https://", "http://")):
        web_url = ""
    changed = update_changed(
        repository,
        github_id=entry["id"],
        full_name=full_name,
        default_branch=entry["default_branch"],
        web_url=web_url,
    )
    if "default_branch" in changed:
        store.update_tracked_runs(repository)


@work.handler
def refresh(task: Task) -> None:
    """Read the repository's name, default branch and CODEOWNERS again."""
    _update_details(task.repository, task.client.get(""))
    with suppress(MissingPermission):
        update_changed(task.repository, codeowners=_fetch_codeowners(task.client))


def _fetch_codeowners(client: Client) -> str:
    for path in CODEOWNERS_PATHS:
        with suppress(NotFound):
            return _fetch_text(client, f"contents/{path}")
    return ""


def _fetch_text(client: Client, path: str) -> str:
    entry = client.get(path)
    is_folder = not isinstance(entry, dict)
    if is_folder or entry.get("size", 0) >= CODEOWNERS_BYTES:
        return ""
    content = base64.b64decode(entry.get("content") or "")
    if entry.get("size") and not content:  # over 1 MB, GitHub leaves the content out
        with client.download(path, CODEOWNERS_BYTES, "application/vnd.github.raw+json") as file:
            content = file.read()
    return decode(content)
