"""Giving Flakeboard a token, or making it a GitHub App. Whatever fails raises `errors.GitHubError`.

The App takes three steps: the browser POSTs `app_form()`; GitHub sends it back with a code for
`save_app()`; the admin installs the App at `install_url()`.
"""

import ipaddress
import json
import re
import secrets
from dataclasses import dataclass, field
from urllib.parse import quote, urlencode, urlsplit

from django.conf import settings
from django.db import transaction
from django.dispatch import Signal

from github_api import vault
from github_api.auth import AppAuth, TokenAuth, stored_app
from github_api.client import Client, Json
from github_api.errors import BadCredential, GitHubError, NotFound, Refused, without_waiting
from github_api.models import Connection, Credential, InstallationToken

WEBHOOK_PATH = "/webhooks/github"
APP_PERMISSIONS = {
    "actions": "write",
    "checks": "write",
    "contents": "read",
    "issues": "write",
    "metadata": "read",
    "pull_requests": "write",
}
# Only for signing in: without it, GitHub won't say whether a person belongs to an organization.
SIGN_IN_PERMISSIONS = {"members": "read"}
# Installation events come unasked, and GitHub rejects a manifest that asks for them.
EVENTS = ("workflow_run", "workflow_job", "pull_request", "repository")
_PRIVATE_SUFFIXES = (".localhost", ".local", ".internal", ".lan", ".home", ".home.arpa", ".corp", ".test")

# Sent when a token or an App has been stored, so that work which waited for one can go on.
credential_saved = Signal()


@dataclass(frozen=True)
class CredentialSummary:
    """Which credentials we have. It holds no secret, so pages may show it."""

    has_environment_token: bool  # GITHUB_TOKEN, which outranks a stored token
    token_login: str  # whose token is stored; empty if none is
    app_slug: str  # empty if there is no App
    has_webhook_secret: bool

    @property
    def exist(self) -> bool:
        return bool(self.has_environment_token or self.token_login or self.app_slug)


@dataclass(frozen=True)
class AppForm:
    """A form to POST to `url`, with `manifest` in a field of that name."""

    url: str
    manifest: str
    has_webhook: bool  # False: GitHub can't reach us, so the App only polls


@dataclass(frozen=True)
class SignInClient:
    """What people sign in through the App with."""

    id: str
    secret: str = field(repr=False)


def describe() -> CredentialSummary:
    names = {}
    has_webhook_secret = bool(settings.GITHUB_WEBHOOK_SECRET)
    for credential in Credential.objects.all():
        names[credential.kind] = credential.name
        if credential.sealed_webhook_secret:
            has_webhook_secret = True
    return CredentialSummary(
        has_environment_token=bool(settings.GITHUB_TOKEN),
        token_login=names.get(Credential.Kind.TOKEN, ""),
        app_slug=names.get(Credential.Kind.APP, ""),
        has_webhook_secret=has_webhook_secret,
    )


def save_token(token: str) -> str:
    """Check a token with GitHub and store it in place of any other. Returns its user's login."""
    token = token.strip()
    if not token:
        raise BadCredential("The token is empty: paste one from GitHub's developer settings.")
    with without_waiting():
        user = Client(TokenAuth(token)).get("/user")
    _save(Credential.Kind.TOKEN, user["id"], user["login"], token)
    return str(user["login"])


def remove_token() -> None:
    """Forget the stored token. It stays valid on GitHub."""
    Credential.objects.filter(kind=Credential.Kind.TOKEN).delete()


def app_form(
    *, state: str, redirect_url: str, setup_url: str, callback_url: str = "", organization: str = ""
) -> AppForm:
    """Return the form that creates our App on GitHub. Without `organization`, the user owns the App.

    GitHub then sends the browser to `redirect_url` with `code` and `state`, which the caller must check.
    After an install it sends it to `setup_url`, and after a sign-in to `callback_url`. All are absolute.
    """
    organization = organization.strip()
    if not re.fullmatch(r"[\w-]{0,100}", organization, re.ASCII):
        raise Refused("Write the organization as it stands in its address on GitHub, such as pallets.")
    manifest = {
        "name": f"Flakeboard {secrets.token_hex(3)}",  # it must be unique on GitHub
        "description": "Tells which failures of a red build are the author's.",
        "url": settings.SITE_URL,
        "redirect_url": redirect_url,
        "setup_url": setup_url,
        "setup_on_update": True,
        "public": False,
        "default_permissions": APP_PERMISSIONS | SIGN_IN_PERMISSIONS,
    }
    if callback_url:
        manifest["callback_urls"] = [callback_url]
    has_webhook = can_receive_webhooks()
    if has_webhook:
        manifest |= {"hook_attributes": {"url": webhook_url(), "active": True}, "default_events": EVENTS}
    owner = f"/organizations/{organization}" if organization else ""
    url = f"{web_root()}{owner}/settings/apps/new?{urlencode({'state': state})}"
    return AppForm(url, json.dumps(manifest), has_webhook)


def save_app(code: str) -> SignInClient:
    """Trade the code for the new App's keys, and store it in place of any other.

    Returns its client for signing in, which GitHub gives only this once and the caller must store.
    """
    try:
        with without_waiting():
            app = Client(None).post(f"/app-manifests/{quote(code, safe='')}/conversions")
    except NotFound:
        raise NotFound("GitHub's code is used up or over an hour old: create the App again.") from None
    with transaction.atomic():
        remove_app()
        _save(Credential.Kind.APP, app["id"], app["slug"], app["pem"], app.get("webhook_secret") or "")
        _save_app_page(app)
    return SignInClient(app.get("client_id") or "", app.get("client_secret") or "")


def remove_app() -> None:
    """Forget the App's keys, so that repositories are read with the token. The App stays on GitHub."""
    with transaction.atomic():
        Credential.objects.filter(kind=Credential.Kind.APP).delete()
        InstallationToken.objects.all().delete()
        Connection.objects.update(installation_id=None)


def install_url() -> str:
    """Return GitHub's page for installing the App, or "" if there is no App."""
    app = stored_app()
    if app is None:
        return ""
    page = app.html_url or _fetch_app_page(app)
    if not page:
        # Right on github.com and Enterprise Server. On GHE.com the address also holds the App's owner.
        folder = "github-apps" if _is_enterprise_server() else "apps"
        page = f"{web_root()}/{folder}/{quote(app.name)}"
    return f"{page}/installations/new"


def _fetch_app_page(app: Credential) -> str:
    """Ask GitHub for the address of an App that was stored without one. Returns "" if that fails."""
    try:
        with without_waiting():
            return _save_app_page(Client(AppAuth(app)).get("/app"))
    except GitHubError:
        return ""


def _save_app_page(app: Json) -> str:
    """Store and return the address of the App's page, given GitHub's description of the App."""
    page: str = app.get("html_url") or ""
    if not page.startswith(("https://", "http://")):
        page = ""
    Credential.objects.filter(kind=Credential.Kind.APP).update(html_url=page)
    return page


def new_token_url() -> str:
    """Return GitHub's page for making a classic token, with the form filled in."""
    return f"{web_root()}/settings/tokens/new?scopes=repo&description=Flakeboard"


def webhook_url() -> str:
    return settings.SITE_URL + WEBHOOK_PATH


def can_receive_webhooks() -> bool:
    """True if our address looks like one that GitHub can reach."""
    host = urlsplit(settings.SITE_URL).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        is_local = host == "localhost" or host.endswith(".localhost")
        is_public = "." in host and not host.endswith(_PRIVATE_SUFFIXES)
    else:
        is_local = address.is_loopback or address.is_unspecified
        is_public = address.is_global
    # Enterprise Server may share our network.
    return is_public or (_is_enterprise_server() and not is_local)


def web_root() -> str:
    """Return GitHub's address for browsers."""
    api_root: str = settings.GITHUB_API_URL
    if _is_enterprise_server():
        return api_root.removesuffix("/api/v3")
    return api_root.replace("://api.", "://", 1)


def _is_enterprise_server() -> bool:
    return bool(settings.GITHUB_API_URL.endswith("/api/v3"))


def _save(kind: str, github_id: int, name: str, secret: str, webhook_secret: str = "") -> None:
    sealed_webhook_secret = ""
    if webhook_secret:
        sealed_webhook_secret = vault.seal(webhook_secret)
    Credential.objects.update_or_create(
        kind=kind,
        defaults={
            "github_id": github_id,
            "name": name,
            "sealed_secret": vault.seal(secret),
            "sealed_webhook_secret": sealed_webhook_secret,
        },
    )
    credential_saved.send(sender=None)
