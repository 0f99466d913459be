"""What `flakeboard doctor` says about GitHub. It only reads, so it can't try a permission to write."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from django.conf import settings

from github_api import credentials
from github_api.auth import NO_CREDENTIAL, AppAuth, stored_app, token_auth
from github_api.client import Client
from github_api.connections import client_for
from github_api.errors import GitHubError, MissingPermission, NotFound, Refused, without_waiting
from history.models import Repository
from ingest.github import progress, work


@dataclass(frozen=True)
class Finding:
    subject: str  # such as "GitHub token", or a repository's name
    level: Literal["ok", "warning", "error"]
    message: str  # unless it is ok, this ends with the cure


def checks() -> list[Finding]:
    """It asks GitHub nothing unless there is a credential."""
    connected = Repository.objects.filter(connection__isnull=False).order_by("full_name")
    have = credentials.describe()
    if not have.exist:
        return [Finding("GitHub", "error" if connected.exists() else "warning", NO_CREDENTIAL)]
    found = []
    if have.has_environment_token or have.token_login:
        found.append(_token())
    if have.app_slug:
        found.append(_app())
    found.append(_webhook(have))
    for repository in connected:
        found += _repository(repository)
    return found


def _token() -> Finding:
    try:
        with without_waiting():
            login = Client(token_auth()).get("/user")["login"]
    except GitHubError as error:
        return Finding("GitHub token", "error", str(error))
    return Finding("GitHub token", "ok", f"It is {login}'s, at {settings.GITHUB_API_URL}.")


def _app() -> Finding:
    app = stored_app()
    assert app
    try:
        with without_waiting():
            installed = list(Client(AppAuth(app)).pages("/app/installations"))
    except GitHubError as error:
        return Finding("GitHub App", "error", str(error))
    if not installed:
        return Finding("GitHub App", "warning", f"It isn't installed yet: open {credentials.install_url()}")
    lacking = [
        f"{name}: {level}"
        for name, level in credentials.APP_PERMISSIONS.items()
        if any(each["permissions"].get(name) not in (level, "write") for each in installed)
    ]
    if lacking:
        return Finding("GitHub App", "warning", f"It lacks {', '.join(lacking)}: grant that on GitHub.")
    return Finding("GitHub App", "ok", f"{app.name} is installed.")


def _webhook(have: credentials.CredentialSummary) -> Finding:
    if have.has_webhook_secret:
        return Finding("Webhook", "ok", f"Deliveries are accepted at {credentials.webhook_url()}.")
    return Finding("Webhook", "ok", "No secret is set, so we poll. GITHUB_WEBHOOK_SECRET turns webhooks on.")


def _repository(repository: Repository) -> Iterator[Finding]:
    name = repository.full_name
    try:
        with without_waiting():
            _try_reading(client_for(repository))
    except GitHubError as error:
        yield Finding(name, "error", work.hidden(name) if isinstance(error, NotFound) else str(error))
        return
    status = progress.status(repository)
    assert status
    for permission, use in status.missing_permissions.items():
        message = f'"{permission}" is missing, and is needed for {use}: grant it on GitHub.'
        yield Finding(name, "error" if permission == "Actions: read" else "warning", message)
    if not status.missing_permissions:
        limit = status.rate_limit
        left = f" {limit.remaining:,} of {limit.limit:,} requests are left this hour." if limit else ""
        yield Finding(name, "ok", f"It can be read.{left}")


def _try_reading(client: Client) -> None:
    """The client notes each permission that is missing."""
    client.get("")
    for path in ("actions/runs", "pulls"):
        with suppress(MissingPermission):
            client.get(path, per_page=1)
    with suppress(Refused, NotFound):  # an empty repository has no commits
        for commit in client.get("commits", per_page=1):
            client.get(f"commits/{commit['sha']}/check-runs", per_page=1)
