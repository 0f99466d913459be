"""Who may see and change what. Every page goes through one of these decorators."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, overload

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponseBase
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect

from dashboard import unsent_forms
from dashboard.models import Grant, ProviderKind, User
from history.models import Repository

View = Callable[..., HttpResponseBase]


class NeedsWriteAccess(PermissionDenied):
    """The user may read this repository on GitHub, but not write to it."""


def visible_repositories(request: HttpRequest) -> QuerySet[Repository]:
    """Return the repositories that the visitor may read. Start every list and total from these."""
    if sees_everything(request):
        return Repository.objects.all()
    visible = Q(is_public=True)
    if request.user.is_authenticated:
        visible |= Q(github_id__in=_grants(request).values("github_id"))
    return Repository.objects.filter(visible)


def may_triage(request: HttpRequest, repository: Repository) -> bool:
    if _has_every_repository(request):
        return True
    if not request.user.is_authenticated or repository.github_id is None:
        return False
    return _grants(request).filter(github_id=repository.github_id, may_write=True).exists()


def find_visible(request: HttpRequest, full_name: str) -> Repository | None:
    """Return the repository with this name, or None if there is none that the visitor may read."""
    if "\0" in full_name:  # PostgreSQL refuses even to look for it
        return None
    return visible_repositories(request).filter(full_name__iexact=full_name).first()


def sees_anything(request: HttpRequest) -> bool:
    """Return True if the visitor is signed in, or something is public."""
    return is_let_in(request) or visible_repositories(request).exists()


def is_let_in(request: HttpRequest) -> bool:
    """Return True if signing in would show the visitor nothing more, so what they can't find is a 404."""
    return settings.PUBLIC or request.user.is_authenticated


def sees_everything(request: HttpRequest) -> bool:
    """Return True if the visitor may read every repository."""
    return settings.PUBLIC or _has_every_repository(request)


def _has_every_repository(request: HttpRequest) -> bool:
    """Return True for every user but a member whom GitHub manages, who has only their grants."""
    if not isinstance(request.user, User):
        return False
    return request.user.is_admin or request.user.managed_by != ProviderKind.GITHUB


def _grants(request: HttpRequest) -> QuerySet[Grant]:
    return Grant.objects.filter(admission__user=signed_in_user(request))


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

    The visitor must be allowed to read it. `writes` also needs a user who may triage it, and `admin` an
    admin. Templates can ask `request.may_triage`.
    """
    if view is None:
        return partial(_guard_repository, writes=writes, admin=admin)
    return _guard_repository(view, writes, admin)


@overload
def instance_view(view: View, /) -> View: ...
@overload
def instance_view(*, writes: bool = False, admin: bool = False) -> Callable[[View], View]: ...
def instance_view(view: View | None = None, /, *, writes: bool = False, admin: bool = False) -> Any:
    """Decorate a view that belongs to no repository. `writes` needs a user, and `admin` an admin.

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
        if repository is None:
            if is_let_in(request):
                raise Http404
            return _redirect_to_sign_in(request)
        _refuse_nul_in_path(request)
        is_triager = may_triage(request, repository)
        if writes and not is_triager:
            raise NeedsWriteAccess
        request.may_triage = is_triager  # type: ignore[attr-defined]
        return view(request, repository=repository, **arguments)

    return wrapper


def _guard_instance(view: View, writes: bool, admin: bool) -> View:
    @wraps(view)
    def wrapper(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        if not sees_anything(request):
            return _redirect_to_sign_in(request)
        refusal = _check_role(request, writes, admin)
        if refusal:
            return refusal
        _refuse_nul_in_path(request)
        return view(request, **arguments)

    return wrapper


def _refuse_nul_in_path(request: HttpRequest) -> None:
    """Nothing has a NUL in its name, and PostgreSQL refuses even to look for one."""
    if "\0" in request.path:
        raise Http404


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
        if "Referer" in request.headers:
            return HttpResponseClientRedirect(redirect_to_login(unsent_forms.previous_page(request)).url)
        return HttpResponseClientRedirect(reverse("sign-in"))
    if request.method != "POST":
        return redirect_to_login(request.get_full_path())
    if unsent_forms.keep(request):
        messages.warning(request, "You were signed out, so nothing was done. Sign in to get your form back.")
        return redirect_to_login(reverse("unsent-form"))
    messages.warning(request, "You were signed out, so nothing was done. Sign in, and then do it again.")
    return redirect_to_login(unsent_forms.previous_page(request))
