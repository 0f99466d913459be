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
    return Repository.objects.all() if sees_everything(request) else Repository.objects.filter(is_public=True)


def find_visible(request: HttpRequest, full_name: str) -> Repository | None:
    if "\0" in full_name:  # PostgreSQL refuses even to look for it
        return None
    return visible_repositories(request).filter(full_name__iexact=full_name).first()


def sees_anything(request: HttpRequest) -> bool:
    return sees_everything(request) or visible_repositories(request).exists()


def sees_everything(request: HttpRequest) -> bool:
    """Only such a visitor may learn that a repository doesn't exist: to others it could be private."""
    return settings.PUBLIC or request.user.is_authenticated


def is_admin(request: HttpRequest) -> bool:
    return isinstance(request.user, User) and request.user.is_admin


def signed_in_user(request: HttpRequest) -> User:
    """For a view behind `writes=True` or `admin=True`."""
    assert isinstance(request.user, User)
    return request.user


@overload
def repository_view(view: View, /) -> View: ...
@overload
def repository_view(*, writes: bool = False, admin: bool = False) -> Callable[[View], View]: ...
def repository_view(view: View | None = None, /, *, writes: bool = False, admin: bool = False) -> Any:
    """Turns the path's `owner` and `name` into a `repository` that the visitor may read.

    `writes` needs a signed-in user, and `admin` an admin.
    """
    if view is None:
        return lambda view: _guard_repository(view, writes, admin)
    return _guard_repository(view, writes, admin)


@overload
def instance_view(view: View, /) -> View: ...
@overload
def instance_view(*, writes: bool = False, admin: bool = False) -> Callable[[View], View]: ...
def instance_view(view: View | None = None, /, *, writes: bool = False, admin: bool = False) -> Any:
    """For a page of no one repository. Anonymous readers get in only where there is something public."""
    guard = partial(_guard_instance, writes=writes, admin=admin)
    return guard(view) if view else guard


def _guard_repository(view: View, writes: bool, admin: bool) -> View:
    @wraps(view)
    def guarded(request: HttpRequest, owner: str, name: str, **arguments: Any) -> HttpResponseBase:
        if refusal := _refusal(request, writes, admin):
            return refusal
        if repository := find_visible(request, f"{owner}/{name}"):
            return view(request, repository=repository, **arguments)
        if sees_everything(request):
            raise Http404
        return _to_sign_in(request)

    return guarded


def _guard_instance(view: View, writes: bool, admin: bool) -> View:
    @wraps(view)
    def guarded(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        if not sees_anything(request):
            return _to_sign_in(request)
        return _refusal(request, writes, admin) or view(request, **arguments)

    return guarded


def _refusal(request: HttpRequest, writes: bool, admin: bool) -> HttpResponseBase | None:
    if (writes or admin) and not request.user.is_authenticated:
        return _to_sign_in(request)
    if admin and not is_admin(request):
        raise PermissionDenied
    return None


def _to_sign_in(request: HttpRequest) -> HttpResponseBase:
    if "HX-Request" in request.headers:
        # A plain redirect would put the sign-in page inside the piece that htmx is replacing.
        return HttpResponseClientRedirect(reverse("sign-in"))
    return redirect_to_login(request.get_full_path() if request.method == "GET" else "/")
