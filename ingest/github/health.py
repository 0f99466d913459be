"""What `flakeboard doctor` says about GitHub. It only reads, so it can't try a permission to write."""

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
    """One line of the doctor's report."""

    subject: str  # such as "GitHub token", or a repository's name
    level: Literal["ok", "warning", "error"]
    message: str  # unless the level is "ok", it ends with how to fix the problem


def checks() -> list[Finding]:
    """Check the credentials, the webhook and each repository. Without a credential, nothing is sent."""
    connected = Repository.objects.filter(connection__isnull=False).order_by("full_name")
    summary = credentials.describe()
    if not summary.exist:
        if connected.exists():
            return [Finding("GitHub", "error", NO_CREDENTIAL)]
        return [Finding("GitHub", "warning", NO_CREDENTIAL)]

    findings = []
    if summary.has_environment_token or summary.token_login:
        findings.append(_check_token())
    if summary.app_slug:
        findings.append(_check_app())
    findings.append(_check_webhook(summary))
    for repository in connected:
        findings += _check_repository(repository)
    return findings


def _check_token() -> Finding:
    try:
        with without_waiting():
            login = Client(token_auth()).get("/user")["login"]
    except GitHubError as error:
        return Finding("GitHub token", "error", str(error))
    return Finding("GitHub token", "ok", f"It is {login}'s, at {settings.GITHUB_API_URL}.")


def _check_app() -> Finding:
    app = stored_app()
    assert app
    try:
        with without_waiting():
            installations = list(Client(AppAuth(app)).pages("/app/installations"))
    except GitHubError as error:
        return Finding("GitHub App", "error", str(error))
    if not installations:
        return Finding("GitHub App", "warning", f"It isn't installed yet: open {credentials.install_url()}")

    lacking = []
    for name, needed_level in credentials.APP_PERMISSIONS.items():
        granted_levels = {installation["permissions"].get(name) for installation in installations}
        if not granted_levels <= {needed_level, "write"}:
            lacking.append(f"{name}: {needed_level}")
    if lacking:
        return Finding("GitHub App", "warning", f"It lacks {', '.join(lacking)}: grant that on GitHub.")
    return Finding("GitHub App", "ok", f"{app.name} is installed.")


def _check_webhook(summary: credentials.CredentialSummary) -> Finding:
    if summary.has_webhook_secret:
        return Finding("Webhook", "ok", f"Deliveries are accepted at {credentials.webhook_url()}.")
    return Finding("Webhook", "ok", "No secret is set, so we poll. GITHUB_WEBHOOK_SECRET turns webhooks on.")


def _check_repository(repository: Repository) -> list[Finding]:
    name = repository.full_name
    try:
        with without_waiting():
            _try_read_permissions(client_for(repository))
    except NotFound:
        return [Finding(name, "error", work.not_visible_message(name))]
    except GitHubError as error:
        return [Finding(name, "error", str(error))]

    status = progress.status(repository)
    assert status
    findings = []
    for permission, use in status.missing_permissions.items():
        message = f'"{permission}" is missing, and is needed for {use}: grant it on GitHub.'
        if permission == "Actions: read":
            findings.append(Finding(name, "error", message))
        else:
            findings.append(Finding(name, "warning", message))
    if findings:
        return findings

    message = "It can be read."
    limit = status.rate_limit
    if limit:
        message += f" {limit.remaining:,} of {limit.limit:,} requests are left this hour."
    return [Finding(name, "ok", message)]


def _try_read_permissions(client: Client) -> None:
    """Make one request for each permission to read. The client records those that are missing."""
    client.get("")
    for path in ("actions/runs", "pulls"):
        with suppress(MissingPermission):
            client.get(path, per_page=1)
    with suppress(Refused, NotFound):  # an empty repository has no commits
        for commit in client.get("commits", per_page=1):
            client.get(f"commits/{commit['sha']}/check-runs", per_page=1)
