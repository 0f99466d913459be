"""Connecting GitHub, by a token or an App, and picking repositories."""

import secrets

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.crypto import constant_time_compare
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST, require_safe

from analysis.wording import count
from dashboard.access import instance_view
from dashboard.setup.start import RepositoryField
from github_api import credentials
from github_api.errors import GitHubError, Unavailable
from history.commands import full_name_in
from ingest.github import installations, repositories

APP_STATE = "app_state"  # in the session: proves that the App which comes back is the one this admin made


class PickerForm(forms.Form):
    typed = RepositoryField(
        required=False,
        label="Or one by name",
        help_text="Any public repository will do, too.",
        widget=forms.TextInput({"placeholder": "OWNER/NAME, or its URL"}),
    )
    days = forms.IntegerField(
        min_value=1,
        max_value=repositories.MOST_DAYS,
        initial=repositories.DEFAULT_DAYS,
        label="Days of history",
        help_text="The newest runs are read first. GitHub keeps most logs for 90 days.",
    )

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.POST or None)
        self.ticked = [name for name in map(full_name_in, request.POST.getlist("repository")) if name]

    def clean(self) -> None:
        if not (self.errors or self.names):
            raise forms.ValidationError("Tick a repository, or type the name of one.")

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [*self.ticked, self.cleaned_data["typed"]])))


@sensitive_post_parameters("token")
@instance_view(admin=True)
@require_POST
def save_token(request: HttpRequest) -> HttpResponse:
    try:
        login = credentials.save_token(request.POST.get("token", ""))
    except GitHubError as error:
        return _start_over(request, str(error))
    messages.success(request, f"The token of {login} works, and is stored encrypted.")
    return redirect("pick")


@instance_view(admin=True)
@require_POST
def create_app(request: HttpRequest) -> HttpResponse:
    """GitHub takes the manifest only as a form that the browser posts."""
    state = request.session[APP_STATE] = secrets.token_urlsafe()
    # Back to where the session's cookie is: a laptop answers to both localhost and 127.0.0.1.
    site = settings.CONFIGURED_URL or f"{request.scheme}://{request.get_host()}"
    try:
        form = credentials.app_form(
            state=state,
            redirect_url=site + reverse("app-created"),
            setup_url=site + reverse("app-installed"),
            organization=request.POST.get("organization", ""),
        )
    except GitHubError as error:
        return _start_over(request, str(error))
    return render(request, "setup/to_github.html", {"app": form})


@instance_view(admin=True)
@require_safe
def app_created(request: HttpRequest) -> HttpResponse:
    state = request.session.get(APP_STATE)
    if not state or not constant_time_compare(state, request.GET.get("state", "")):
        return _start_over(
            request, "This App wasn't begun in this browser, so it is ignored: create it again."
        )
    try:
        credentials.save_app(request.GET.get("code", ""))
    except GitHubError as error:
        return _start_over(request, str(error))
    del request.session[APP_STATE]
    return redirect(credentials.install_url())


@instance_view(admin=True)
@require_safe
def app_installed(request: HttpRequest) -> HttpResponse:
    installations.queue_update()
    return redirect("pick")


@instance_view(admin=True)
def pick(request: HttpRequest) -> HttpResponse:
    form = PickerForm(request)
    if form.is_valid() and _connect_all(request, form.names, form.cleaned_data["days"]):
        return redirect("start")
    return render(request, "setup/pick.html", {"form": form, "install_url": credentials.install_url()})


@instance_view(admin=True)
@require_safe
def choices(request: HttpRequest) -> HttpResponse:
    """Loaded into the picker, since GitHub takes a second for each hundred."""
    try:
        return render(request, "setup/choices.html", {"choices": repositories.available()})
    except GitHubError as error:
        return render(request, "setup/choices.html", {"error": error})


def _connect_all(request: HttpRequest, names: list[str], days: int) -> bool:
    """True if any was added. One that is refused doesn't stop the others."""
    added = 0
    for name in names:
        try:
            repositories.connect(name, days)
            added += 1
        except Unavailable as error:
            messages.error(request, f"{error} Stopped at {name}, with {count(added, 'other')} added.")
            break
        except GitHubError as error:
            messages.error(request, f"{name} wasn't added. {error}")
    return added > 0


def _start_over(request: HttpRequest, why: str) -> HttpResponse:
    messages.error(request, why)
    return redirect("start")
