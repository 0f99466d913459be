"""What allauth calls when a handshake has ended. We take over there, so its sign-up flow never runs."""

import logging
from datetime import timedelta
from typing import Any

import requests
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialAccount, SocialLogin
from allauth.socialaccount.providers.base import AuthError, AuthProcess, ProviderException
from django.contrib import auth, messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from analysis.redaction import redact
from dashboard.audit import log_change
from dashboard.models import Provider, ProviderKind, User
from dashboard.sign_in import admissions, providers, users
from dashboard.sign_in.admissions import NotAdmitted
from dashboard.throttle import client_address
from github_api.errors import GitHubError
from github_api.users import UserToken

EVERY_DOMAIN = "*"
OIDC_SESSION = timedelta(days=1)  # only a new sign-in tells us that the provider still knows them

logger = logging.getLogger(__name__)


class Hooks(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        try:
            response = _finish(request, sociallogin)
        except (NotAdmitted, GitHubError) as refusal:
            response = refuse(request, str(refusal))
        raise ImmediateHttpResponse(response)

    def on_authentication_error(
        self,
        request: HttpRequest,
        provider: Any,
        error: str = "",
        exception: Exception | None = None,
        extra_context: dict[str, Any] | None = None,
    ) -> None:
        if error == AuthError.CANCELLED:
            cause = "It was cancelled, or you aren't allowed to use this application."
        elif isinstance(exception, ProviderException):
            cause = str(exception)
        elif exception or "error" in request.GET:
            cause = "Try again. If it goes on, the server's log has the cause."
        else:
            cause = "It took over ten minutes, or was begun in another browser: try again."
        detail = redact(str(exception or request.GET.get("error", "")))[:300]
        message = f"Signing in with {provider.name} failed. {cause}"
        raise ImmediateHttpResponse(refuse(request, message, detail))

    def authenticate_by_email(self, sociallogin: SocialLogin) -> None:
        """An email address never leads to an existing user."""

    def populate_user(self, request: HttpRequest, sociallogin: SocialLogin, data: dict[str, Any]) -> None:
        """We make our own users, so allauth's draft of one stays empty."""

    def get_requests_session(self) -> requests.Session:
        session: requests.Session = super().get_requests_session()
        session.auth = lambda request: request  # or else a password in .netrc would replace our headers
        return session


def refuse(request: HttpRequest, message: str, detail: str = "") -> HttpResponse:
    """Tell the visitor why they can't sign in, on the page that they began on."""
    fields = {"address": client_address(request), "reason": message}
    if detail:
        fields["detail"] = detail
    logger.warning("A sign-in through a provider was refused", extra=fields)
    messages.error(request, message)
    if request.user.is_authenticated:
        return redirect("account")
    return redirect("sign-in")


def _finish(request: HttpRequest, login: SocialLogin) -> HttpResponse:
    """Sign in or connect the person whom the provider has named, if they are among those allowed."""
    provider = providers.turned_on().get(issuer=login.account.provider)
    github_answer = None
    token = UserToken(login.token.token, login.token.token_secret, login.token.expires_at)
    if provider.kind == ProviderKind.GITHUB:
        github_answer = admissions.ask_github(provider, token, login.account.uid)
    else:
        _check_email_domain(provider, login)
    if login.state["process"] == AuthProcess.CONNECT:
        return _connect(request, provider, login)

    with transaction.atomic():
        user = _find_or_create_user(provider, login)
        if user.managed_by and github_answer:
            admissions.admit_from_github(user, provider, token, github_answer)
        elif user.managed_by:
            users.rename(user, _name_at_provider(login))
            admissions.admit_from_oidc(user, provider)
    auth.login(request, user)
    if provider.kind == ProviderKind.OIDC:
        request.session.set_expiry(OIDC_SESSION)
    log_change(request, "Someone signed in", provider=provider.name, address=client_address(request))
    return redirect(login.state.get("next") or "/")


def _check_email_domain(provider: Provider, login: SocialLogin) -> None:
    if EVERY_DOMAIN in provider.allowed:
        return
    for address in login.email_addresses:
        domain = address.email.rpartition("@")[2].lower()
        if address.verified and domain in provider.allowed:
            return
    raise NotAdmitted(f"{provider.name} shows no verified email address of yours that may sign in here.")


def _find_or_create_user(provider: Provider, login: SocialLogin) -> User:
    account = SocialAccount.objects.filter(provider=provider.issuer, uid=login.account.uid).first()
    if account is None:
        user = users.create(provider.kind, _name_at_provider(login))
        account = SocialAccount.objects.create(user=user, provider=provider.issuer, uid=login.account.uid)
    assert isinstance(account.user, User)
    return account.user


def _name_at_provider(login: SocialLogin) -> str:
    data = login.account.extra_data
    claims = data | data.get("id_token", {}) | data.get("userinfo", {})
    for key in ("login", "preferred_username", "email", "name"):
        if claims.get(key):
            return str(claims[key])
    return ""


def _connect(request: HttpRequest, provider: Provider, login: SocialLogin) -> HttpResponse:
    """Let the provider sign in the invited user who asked for that on their account's page."""
    user = request.user
    if not isinstance(user, User) or user.pk != login.state["data"]:
        raise NotAdmitted(f"You were signed out meanwhile. Sign in, and connect {provider.name} again.")
    account, _ = SocialAccount.objects.get_or_create(
        provider=provider.issuer, uid=login.account.uid, defaults={"user": user}
    )
    if account.user != user:
        raise NotAdmitted(
            f"This {provider.name} account already signs in {account.user}. "
            "If that is you too, ask an admin to remove that member, and connect again."
        )
    log_change(request, "A provider was connected to an account", provider=provider.name)
    messages.success(request, f"You can now sign in with {provider.name}.")
    return redirect("account")
