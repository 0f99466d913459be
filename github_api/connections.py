"""The way to call GitHub about a repository.

    client = client_for(repository)
    comments = client.pages("issues/7/comments")
    client.post("issues/7/comments", {"body": "…"})

`client.Client` has the methods, and `errors` what they raise. Call them outside any transaction: they
record pauses and missing permissions in the database, and a rollback would forget those.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

from django.conf import settings

from github_api.auth import InstallationAuth, TokenAuth, auth_for
from github_api.client import Client, Json
from github_api.models import Connection


class Repository(Protocol):
    """What the client needs of a `history.models.Repository`, which this package may not import."""

    @property
    def pk(self) -> int: ...

    @property
    def github_id(self) -> int | None: ...

    @property
    def full_name(self) -> str: ...


@dataclass(frozen=True)
class Identity:
    """The user or App that our comments and check runs appear under."""

    is_app: bool  # only an App may write check runs
    id: int  # the App's, or the user's

    def wrote(self, comment: Json) -> bool:
        """True if we wrote this comment or issue."""
        author = comment.get("user") or {}
        if not self.is_app:
            return author.get("id") == self.id
        app = comment.get("performed_via_github_app") or {}
        return app.get("id") == self.id and author.get("type") == "Bot"


def client_for(repository: Repository, priority: int | None = None) -> Client:
    """Return a client for the repository. With a priority, it uses only that priority's share of requests."""
    connection = Connection.objects.filter(repository_id=repository.pk).first()
    auth = auth_for(connection.installation_id if connection else None)
    if repository.github_id:
        # A name may pass to another repository; an id never does.
        prefix = f"/repositories/{repository.github_id}"
    else:
        prefix = f"/repos/{repository.full_name}"
    return Client(auth, prefix, connection, priority)


def identity_for(repository: Repository) -> Identity:
    auth = client_for(repository).auth
    if isinstance(auth, InstallationAuth):
        return Identity(is_app=True, id=auth.app.github_id)
    assert auth
    return Identity(is_app=False, id=_user_id(settings.GITHUB_API_URL, auth.bearer()))


@lru_cache(maxsize=4)
def _user_id(api_url: str, token: str) -> int:
    """Return the id of the token's user. `api_url` is only part of the cache's key."""
    return int(Client(TokenAuth(token)).get("/user")["id"])
