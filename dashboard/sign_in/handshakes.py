"""allauth's OAuth handshakes, set up from our `Provider` rows.

allauth would read its providers from the settings, or from a table that holds secrets unencrypted.
"""

from functools import cached_property
from typing import Any

from allauth.socialaccount.models import SocialApp, SocialLogin, SocialToken
from allauth.socialaccount.providers.base import ProviderException
from allauth.socialaccount.providers.github.provider import GitHubProvider
from allauth.socialaccount.providers.oauth2.provider import OAuth2Provider
from allauth.socialaccount.providers.oauth2.views import OAuth2Adapter
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest

from dashboard.models import Provider, ProviderKind
from dashboard.sign_in import discovery, providers
from github_api import users as github_users
from github_api import vault
from github_api.errors import BadCredential, GitHubError


class Handshake(OAuth2Adapter):  # type: ignore[misc]
    """What allauth calls an OAuth2 adapter: it knows a provider's addresses, and reads who signed in."""

    allauth_class: type[OAuth2Provider]

    def __init__(self, request: HttpRequest, provider: Provider) -> None:
        self.request = request
        self.provider = provider
        self.did_fetch_access_token = False

    def get_provider(self) -> OAuth2Provider:
        try:
            secret = vault.unseal(self.provider.sealed_client_secret)
        except BadCredential:
            raise ProviderException(
                "Its client secret was encrypted with another secret key: an admin must enter it again."
            ) from None
        app = SocialApp(
            provider=self.allauth_class.id,
            provider_id=self.provider.issuer,  # allauth stores this with each account
            name=self.provider.name,
            client_id=self.provider.client_id,
            secret=secret,
            settings={"oauth_pkce_enabled": True},
        )
        allauth_provider = self.allauth_class(self.request, app=app)
        allauth_provider.get_oauth2_adapter = lambda request: self
        return allauth_provider

    def get_callback_url(self, request: HttpRequest, app: SocialApp) -> str:
        return providers.callback_url(request, self.provider.kind)


class GitHubHandshake(Handshake):
    """allauth's own fixes GitHub's address at import, and doesn't know GHE.com's."""

    allauth_class = GitHubProvider
    headers = {"Accept": "application/json"}

    @property
    def authorize_url(self) -> str:
        return github_users.authorize_url()

    @property
    def access_token_url(self) -> str:
        return github_users.access_token_url()

    def complete_login(
        self, request: HttpRequest, app: SocialApp, token: SocialToken, **arguments: Any
    ) -> SocialLogin:
        try:
            profile = github_users.profile(token.token)
        except GitHubError as error:
            raise ProviderException(str(error)) from None
        return self.get_provider().sociallogin_from_response(request, profile)


class OidcHandshake(Handshake, OpenIDConnectOAuth2Adapter):  # type: ignore[misc]
    allauth_class = OpenIDConnectProvider

    @cached_property
    def openid_config(self) -> dict[str, Any]:
        defaults = {"token_endpoint_auth_methods_supported": ["client_secret_basic"]}  # the standard's
        return defaults | discovery.discover(self.provider.issuer)

    def complete_login(
        self, request: HttpRequest, app: SocialApp, token: SocialToken, **arguments: Any
    ) -> SocialLogin:
        """Read who signed in, with two checks that OpenID Connect asks for and allauth leaves out."""
        if not arguments["response"].get("id_token"):
            raise ProviderException("It sent no ID token.")
        app.settings["fetch_userinfo"] = "userinfo_endpoint" in self.openid_config
        try:
            login = super().complete_login(request, app, token, **arguments)
        except (KeyError, ValueError):
            raise ProviderException("It didn't say who you are.") from None
        except ImproperlyConfigured:
            raise ProviderException("Its id for you is too long for us to store.") from None
        if login.account.uid != login.account.extra_data["id_token"].get("sub"):
            raise ProviderException("Its ID token and its user info are about different people.")
        return login


def handshake_for(request: HttpRequest, provider: Provider) -> Handshake:
    if provider.kind == ProviderKind.GITHUB:
        return GitHubHandshake(request, provider)
    return OidcHandshake(request, provider)
