"""Reads the document in which an OIDC provider lists its addresses."""

from typing import Any
from urllib.parse import urlsplit

import requests
from allauth.socialaccount.adapter import get_adapter
from allauth.socialaccount.providers.base import ProviderException

PATH = "/.well-known/openid-configuration"
_REQUIRED_ADDRESSES = ("authorization_endpoint", "token_endpoint", "jwks_uri")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def discover(issuer: str) -> dict[str, Any]:
    """Return the provider's configuration. Raises `ProviderException`, with the cause, if we can't use it."""
    base = issuer.removesuffix(PATH).rstrip("/")
    _require_https(base)
    try:
        with get_adapter().get_requests_session() as session:
            response = session.get(base + PATH, allow_redirects=False)
    except requests.exceptions.SSLError:
        raise ProviderException(
            f"TLS with {base} failed: if it has a private certificate, set REQUESTS_CA_BUNDLE."
        ) from None
    except requests.RequestException:
        raise ProviderException(f"Can't reach {base}.") from None
    try:
        configuration = dict(response.json())
    except (ValueError, TypeError):
        configuration = {}

    for name in ("issuer", *_REQUIRED_ADDRESSES):
        if not isinstance(configuration.get(name), str):
            raise ProviderException(f"{base}{PATH} answers {response.status_code}, with no {name}.")
    if configuration["issuer"].rstrip("/") != base:
        raise ProviderException(f"The provider says that its issuer is {configuration['issuer'][:200]}.")
    for name in (*_REQUIRED_ADDRESSES, "userinfo_endpoint"):
        if name in configuration:
            _require_https(str(configuration[name]))
    return configuration


def _require_https(address: str) -> None:
    """TLS is what proves that an ID token is the provider's, as OpenID Connect Core 3.1.3.7 allows."""
    try:
        parts = urlsplit(address)
    except ValueError:
        raise ProviderException(f"{address[:200]} is not an address.") from None
    is_local = parts.scheme == "http" and parts.hostname in _LOOPBACK
    if parts.scheme != "https" and not is_local:
        raise ProviderException(f"{address[:200]} must begin with https://.")
