"""Who may see and change what. Every page goes through one of these decorators."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, overload

from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponseBase
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect

from dashboard.models import User
from history.models import Repository

View = Callable[..., HttpResponseBase]


def visible_repositories(request: HttpRequest) -> QuerySet[Repository]:
    if sees_everything(request):
        return Repository.objects.all()
    return Repository.objects.filter(is_public=True)


def find_visible(request: HttpRequest, full_name: str) -> Repository | None:
    """Return the repository with this name, or None if there is none that the visitor may read."""
    if "\0" in full_name:  # PostgreSQL refuses even to look for it
        return None
    return visible_repositories(request).filter(full_name__iexact=full_name).first()


def sees_anything(request: HttpRequest) -> bool:
    """Return True if the visitor may read everything, or some repository is public."""
    return sees_everything(request) or visible_repositories(request).exists()


def sees_everything(request: HttpRequest) -> bool:
    """Return True if the visitor may read every repository.

    Only such a visitor may learn that a repository doesn't exist: to others it could be private.
    """
    return settings.PUBLIC or request.user.is_authenticated


def is_admin(request: HttpRequest) -> bool:
    return isinstance(request.user, User) and request.user.is_admin


def signed_in_user(request: HttpRequest) -> User:
    """Return the user, in a view whose decorator has `writes=True` or `admin=True`."""
    assert isinstance(request.user, User)
    return request.user


@overload
def repository_view(view: View, /) -> View: ...
@overload
def repository_view(*, writes: bool = False, admin: bool = False) -> Callable[[View], View]: ...
def repository_view(view: View | None = None, /, *, writes: bool = False, admin: bool = False) -> Any:
    """Decorate a repository's view: it gets a `repository` in place of the path's `owner` and `name`.

    The visitor must be allowed to read it. `writes` also needs a signed-in user, and `admin` an admin.
    """
    if view is None:
        return partial(_guard_repository, writes=writes, admin=admin)
    return _guard_repository(view, writes, admin)


@overload
def instance_view(view: View, /) -> View: ...
@overload
def instance_view(*, writes: bool = False, admin: bool = False) -> Callable[[View], View]: ...
def instance_view(view: View | None = None, /, *, writes: bool = False, admin: bool = False) -> Any:
    """Decorate a view that belongs to no repository. `writes` and `admin` are as for `repository_view`.

    Anonymous visitors get in only if something is public.
    """
    if view is None:
        return partial(_guard_instance, writes=writes, admin=admin)
    return _guard_instance(view, writes, admin)


def _guard_repository(view: View, writes: bool, admin: bool) -> View:
    @wraps(view)
    def wrapper(request: HttpRequest, owner: str, name: str, **arguments: Any) -> HttpResponseBase:
        refusal = _check_role(request, writes, admin)
        if refusal:
            return refusal
        repository = find_visible(request, f"{owner}/{name}")
        if repository:
            return view(request, repository=repository, **arguments)
        if sees_everything(request):
            raise Http404
        return _redirect_to_sign_in(request)

    return wrapper


def _guard_instance(view: View, writes: bool, admin: bool) -> View:
    @wraps(view)
    def wrapper(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        if not sees_anything(request):
            return _redirect_to_sign_in(request)
        refusal = _check_role(request, writes, admin)
        if refusal:
            return refusal
        return view(request, **arguments)

    return wrapper


def _check_role(request: HttpRequest, writes: bool, admin: bool) -> HttpResponseBase | None:
    """Return a redirect if the visitor must sign in, or None if they may go on. Raises for a non-admin."""
    if (writes or admin) and not request.user.is_authenticated:
        return _redirect_to_sign_in(request)
    if admin and not is_admin(request):
        raise PermissionDenied
    return None


def _redirect_to_sign_in(request: HttpRequest) -> HttpResponseBase:
    if "HX-Request" in request.headers:
        # A plain redirect would put the sign-in page inside the piece that htmx is replacing.
        return HttpResponseClientRedirect(reverse("sign-in"))
    if request.method == "GET":
        return redirect_to_login(request.get_full_path())
    return redirect_to_login("/")  # a form can't be sent again by a redirect
