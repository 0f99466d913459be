"""Adding repositories, and keeping their names and settings current.

`available` and `connect` raise `errors.GitHubError`, whose message says what to fix.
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
from history.store.rows import revise
from ingest.github import installations, listing, polling, work
from ingest.github.handlers import REPOSITORY, RUN
from ingest.github.work import Priority, Work
from ingest.models import InboxItem

DEFAULT_DAYS = 30
MOST_DAYS = 400  # GitHub keeps no run longer
CODEOWNERS_PATHS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")


@dataclass(frozen=True)
class Choice:
    full_name: str
    is_private: bool
    is_connected: bool


def available(owner: str = "") -> list[Choice]:
    """What the App and the token may read, by name, less what is archived.

    With `owner`, that account's repositories, including public ones that we have no part in.
    """
    token = token_auth()
    if not (token or stored_app()):
        raise BadCredential(NO_CREDENTIAL)
    with without_waiting():
        found = [repository for _, repository in installations.installed_repositories()]
        if token:
            found += _of_owner(Client(token), owner) if owner else Client(token).pages("/user/repos")
    connected = set(Connection.objects.values_list("repository__github_id", flat=True))
    choices = {
        Choice(each["full_name"], each["private"], each["id"] in connected)
        for each in found
        if not each.get("archived") and owner.lower() in ("", each["full_name"].lower().partition("/")[0])
    }
    return sorted(choices, key=lambda choice: choice.full_name.lower())


def _of_owner(client: Client, owner: str) -> list[Json]:
    with suppress(NotFound):
        return list(client.pages(f"/orgs/{owner}/repos"))
    with suppress(NotFound):
        # A user's listing holds only what is public.
        return [*client.pages(f"/users/{owner}/repos"), *client.pages("/user/repos")]
    return []


def connect(full_name: str, days: int = DEFAULT_DAYS) -> Repository:
    """Look the repository up, add it or adopt an imported one, and queue its last `days` days.

    It returns after a request or two; `progress.of` tells how the backfill goes.
    """
    with without_waiting():
        return _connect(full_name, installations.installation_of(full_name), days)


def welcome(item: InboxItem) -> None:
    """A webhook told of a run in a repository that we don't know. Add it if our App is installed there."""
    full_name = item.payload["full_name"]
    if installation_id := installations.installation_of(full_name):
        repository = _connect(full_name, installation_id, DEFAULT_DAYS)
        listing.put_live(repository, item.payload["run"])


def _connect(full_name: str, installation_id: int | None, days: int) -> Repository:
    try:
        found = Client(auth_for(installation_id)).get(f"/repos/{full_name}")
    except NotFound:
        raise NotFound(work.hidden(full_name), 404) from None
    now = timezone.now()
    since = now - timedelta(days=min(days, MOST_DAYS))
    with transaction.atomic():
        repository = _adopt(found)
        _describe(repository, found)
        connection, _ = Connection.objects.get_or_create(repository=repository, defaults={"since": since})
        revise(
            connection,
            installation_id=installation_id,
            since=min(since, connection.since),
            backfill_started_at=now,
            backfill_runs=work.items_of(repository).filter(kind=RUN).count(),
            next_poll_at=now + polling.POLL_EVERY,
            next_sweep_at=now + polling.SWEEP_EVERY,
        )
        work.resume(Connection.objects.filter(pk=connection.pk))
        work.put(REPOSITORY, repository, priority=Priority.SUMMARY)
        listing.start_backfill(repository, since)
    return repository


def _adopt(found: Json) -> Repository:
    known = Repository.objects.filter(github_id=found["id"]).first()
    repository = known or store.add_repository(found["full_name"])
    if repository.is_simulated or repository.github_id not in (None, found["id"]):
        raise Refused(f"Another repository here is called {found['full_name']}: delete it first.")
    return repository


def _describe(repository: Repository, found: Json) -> None:
    is_taken = Repository.objects.named(found["full_name"]).exclude(pk=repository.pk).exists()
    web_url = found["html_url"]
    changed = revise(
        repository,
        github_id=found["id"],
        full_name=repository.full_name if is_taken else found["full_name"],
        default_branch=found["default_branch"],
        web_url=web_url if web_url.startswith(("https://", "http://")) else "",
    )
    if "default_branch" in changed:
        store.retrack(repository)


@work.handler
def refresh(task: Work) -> None:
    _describe(task.repository, task.client.get(""))
    with suppress(MissingPermission):
        revise(task.repository, codeowners=_codeowners(task.client))


def _codeowners(client: Client) -> str:
    for path in CODEOWNERS_PATHS:
        with suppress(NotFound):
            found = client.get(f"contents/{path}")
            if not isinstance(found, dict) or found.get("size", 0) >= 3_000_000:  # GitHub ignores it too
                return ""
            content = base64.b64decode(found.get("content") or "")
            if found.get("size") and not content:  # over 1 MB
                with client.download(
                    f"contents/{path}", 3_000_000, "application/vnd.github.raw+json"
                ) as file:
                    content = file.read()
            return decode(content)
    return ""
