"""Who may call a route under /repos/OWNER/NAME. A view gets its repository from `repository_of`."""

import logging

from django.http import HttpRequest
from ninja.errors import HttpError
from ninja.security import HttpBearer

from dashboard import personal_tokens
from dashboard.access import find_visible, is_let_in, sees_anything
from dashboard.sign_in import admissions
from dashboard.throttle import client_address
from history.models import Repository
from ingest import tokens

logger = logging.getLogger(__name__)


class RepositoryToken(HttpBearer):
    """Accepts only a token of the repository. With a session, another site could make a browser write."""

    def __call__(self, request: HttpRequest) -> Repository:
        repository = super().__call__(request)
        if repository:
            assert isinstance(repository, Repository)
            return repository
        raise HttpError(
            401, "Send `Authorization: Bearer TOKEN`. `flakeboard token OWNER/NAME` prints a new token."
        )

    def authenticate(self, request: HttpRequest, token: str) -> Repository:
        if token.startswith(personal_tokens.PREFIX):
            raise HttpError(403, "A personal token only reads. This needs a token of the repository.")
        repository = tokens.repository_for(token)
        if repository is None:
            _log_refusal(request, "It is unknown or was revoked.")
            raise HttpError(401, "This token is unknown or was revoked: make one on the Settings page.")
        name = _name_in_path(request)
        if name and name.lower() != repository.full_name.lower():
            _log_refusal(request, f"It is for {repository.full_name}.")
            raise HttpError(403, f"This token is for {repository.full_name}: each repository has its own.")
        return repository


class Reader(RepositoryToken):
    """Accepts a token of the repository, or a visitor who may read its pages, or their personal token."""

    def __call__(self, request: HttpRequest) -> Repository:
        if not has_token(request):
            accept_personal_token(request)
            name = _name_in_path(request)
            repository = find_visible(request, name)
            if repository:
                return repository
            if is_let_in(request):
                raise HttpError(404, f"There is no repository {name} here.")
        return super().__call__(request)


def _visitor_without_token(request: HttpRequest) -> bool | None:
    """Accept a visitor who may read some repository. None tells ninja to try the next way in."""
    if has_token(request):
        return None
    accept_personal_token(request)
    return sees_anything(request) or None


def accept_personal_token(request: HttpRequest) -> None:
    """If the request has a personal token, make its owner the request's user. Call it only in order to read.

    Raises `HttpError` if the token is unknown or its owner is no longer let in.
    """
    secret = _bearer(request)
    if not secret.startswith(personal_tokens.PREFIX):
        return
    owner = personal_tokens.owner_of(secret)
    if owner is None:
        _log_refusal(request, "It is unknown or was revoked.")
        raise HttpError(401, "This token is unknown or was revoked: make one on the page API tokens.")
    try:
        admissions.check(owner)
    except admissions.NotAdmitted:
        _log_refusal(request, f"Its owner, {owner}, is no longer let in.")
        raise HttpError(401, "This token works again once its owner has signed in to Flakeboard.") from None
    except admissions.Unconfirmed as problem:
        raise HttpError(503, str(problem)) from None
    request.user = owner


needs_token = RepositoryToken()
may_read = Reader()
may_list = [_visitor_without_token, needs_token]


def repository_of(request: HttpRequest) -> Repository:
    """Return the repository that authentication found for this request."""
    repository = getattr(request, "auth", None)
    assert isinstance(repository, Repository)
    return repository


def has_token(request: HttpRequest) -> bool:
    """Return True if the request has what should be a repository's token, and not a personal one."""
    secret = _bearer(request)
    return bool(secret) and not secret.startswith(personal_tokens.PREFIX)


def _bearer(request: HttpRequest) -> str:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer":  # a proxy in front may add a Basic header of its own
        return ""
    return secret.strip()


def _log_refusal(request: HttpRequest, reason: str) -> None:
    fields = {"path": request.path, "address": client_address(request), "reason": reason}
    logger.warning("An API token was refused", extra=fields)


def _name_in_path(request: HttpRequest) -> str:
    """Return the OWNER/NAME in the request's path, or "" if its route has none."""
    if request.resolver_match is None or "owner" not in request.resolver_match.kwargs:
        return ""
    arguments = request.resolver_match.kwargs
    return f"{arguments['owner']}/{arguments['name']}"
