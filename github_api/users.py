"""Asks GitHub about a person who has signed in through our App, with the token that they gave it."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone

from github_api import transport
from github_api.auth import TokenAuth
from github_api.client import Client, Json
from github_api.credentials import web_root
from github_api.errors import BadCredential, NotFound, Refused, Unavailable, without_waiting
from github_api.models import Quota

QUOTA_PREFIX = "user:"  # of the key of a person's own rate limit


@dataclass(frozen=True)
class UserToken:
    secret: str
    # An App may turn expiry off, and then these are empty.
    refresh_secret: str
    expires_at: datetime | None


def authorize_url() -> str:
    return f"{web_root()}/login/oauth/authorize"


def access_token_url() -> str:
    return f"{web_root()}/login/oauth/access_token"


def refresh(token: UserToken, client_id: str, client_secret: str) -> UserToken:
    """Trade a token for a new one. The old one stops working, so store the new one at once.

    Raises `BadCredential` if the person must sign in again.
    """
    form = {
        "client_id": client_id,
        "client_secret": client_secret,
        "grant_type": "refresh_token",
        "refresh_token": token.refresh_secret,
    }
    response = transport.send("POST", access_token_url(), {"Accept": "application/json"}, data=form)
    try:
        answer = dict(response.json())
    except (ValueError, TypeError):
        answer = {}
    # Errors come with the status 200.
    if answer.get("error") == "bad_refresh_token":
        raise BadCredential("GitHub no longer accepts the refresh token.")
    if "access_token" not in answer:
        cause = answer.get("error", response.status_code)
        raise Unavailable(f"GitHub didn't renew the token: it answered {cause}.")
    expires_at = None
    if answer.get("expires_in"):
        expires_at = timezone.now() + timedelta(seconds=int(answer["expires_in"]))
    return UserToken(answer["access_token"], answer.get("refresh_token", ""), expires_at)


def profile(secret: str) -> Json:
    """Return the id and the login of the person who has just given us this token."""
    auth = TokenAuth(secret)
    try:
        with without_waiting():
            user = Client(auth).get("/user")
    finally:
        Quota.objects.filter(key=auth.key).delete()  # from here on, `UserClient` counts by the person
    return {"id": user["id"], "login": user["login"]}


class UserClient:
    """Each method raises `BadCredential` if the token has expired or was revoked."""

    def __init__(self, token: UserToken, github_id: str) -> None:
        auth = TokenAuth(token.secret)
        auth.key = QUOTA_PREFIX + github_id  # the limit is the person's, and outlasts the token
        self._client = Client(auth)

    def login(self) -> str:
        with without_waiting():
            return str(self._client.get("/user")["login"])

    def is_member(self, organization: str) -> bool:
        try:
            with without_waiting():
                membership = self._client.get(f"/user/memberships/orgs/{organization}")
        except BadCredential:
            raise
        except (NotFound, Refused):  # refused: the organization doesn't let the App read its members
            return False
        return bool(membership["state"] == "active")  # someone who is only invited is "pending"

    def repositories(self) -> dict[int, bool]:
        """Return the id of each repository that both they and the App may read, and whether they may push."""
        may_write = {}
        with without_waiting():
            for installation in self._client.pages("/user/installations", "installations"):
                for repository in self._repositories_in(installation):
                    permissions = repository.get("permissions") or {}
                    if permissions.get("pull"):
                        may_write[repository["id"]] = bool(permissions.get("push"))
        return may_write

    def _repositories_in(self, installation: Json) -> list[Json]:
        if installation.get("suspended_at"):
            return []
        path = f"/user/installations/{installation['id']}/repositories"
        try:
            return list(self._client.pages(path, "repositories"))
        except BadCredential:
            raise
        except (NotFound, Refused):  # one organization's IP allow list, say, mustn't hide the others
            return []
