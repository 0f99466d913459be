"""Who may call a route under /repos/OWNER/NAME. Each guard finds the repository: see `repository_of`."""

from django.http import HttpRequest
from ninja.errors import HttpError
from ninja.security import HttpBearer

from dashboard.access import find_visible, sees_anything, sees_everything
from history.models import Repository
from ingest import tokens


class RepositoryToken(HttpBearer):
    """A token of the repository. Never a session, so that no other site can make a browser write."""

    def __call__(self, request: HttpRequest) -> Repository:
        if repository := super().__call__(request):
            assert isinstance(repository, Repository)
            return repository
        raise HttpError(
            401, "Send `Authorization: Bearer TOKEN`. `flakeboard token OWNER/NAME` prints a new token."
        )

    def authenticate(self, request: HttpRequest, token: str) -> Repository:
        repository = tokens.repository_for(token)
        if repository is None:
            raise HttpError(401, "This token is unknown or was revoked: make one on the Settings page.")
        asked = _name_in_path(request)
        if asked and asked.lower() != repository.full_name.lower():
            raise HttpError(403, f"This token is for {repository.full_name}: each repository has its own.")
        return repository


class Reader(RepositoryToken):
    """A token, or whoever may read the repository's pages."""

    def __call__(self, request: HttpRequest) -> Repository:
        if not has_token(request):
            name = _name_in_path(request)
            if repository := find_visible(request, name):
                return repository
            if sees_everything(request):
                raise HttpError(404, f"There is no repository {name} here.")
        return super().__call__(request)


def _browsing(request: HttpRequest) -> bool | None:
    return (not has_token(request) and sees_anything(request)) or None


needs_token, may_read = RepositoryToken(), Reader()
may_list = [_browsing, needs_token]


def repository_of(request: HttpRequest) -> Repository:
    repository = getattr(request, "auth", None)
    assert isinstance(repository, Repository)
    return repository


def has_token(request: HttpRequest) -> bool:
    # A proxy in front may add a Basic header of its own.
    return request.headers.get("Authorization", "").lower().startswith("bearer ")


def _name_in_path(request: HttpRequest) -> str:
    found = request.resolver_match.kwargs if request.resolver_match else {}
    return f"{found['owner']}/{found['name']}" if "owner" in found else ""
