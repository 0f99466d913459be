"""Connecting GitHub, by a token or an App, and picking repositories."""

import secrets

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.crypto import constant_time_compare
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST, require_safe

from analysis.wording import count
from dashboard.access import instance_view, signed_in_user
from dashboard.audit import log_change
from dashboard.models import Provider, ProviderKind
from dashboard.setup.start import RepositoryField
from dashboard.sign_in import providers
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
        self.ticked: list[str] = []
        for value in request.POST.getlist("repository"):
            name = full_name_in(value)
            if name:
                self.ticked.append(name)

    def clean(self) -> None:
        if not (self.errors or self.names):
            raise forms.ValidationError("Tick a repository, or type the name of one.")

    @property
    def names(self) -> list[str]:
        """The ticked repositories and the typed one, without duplicates."""
        names = list(self.ticked)
        if self.cleaned_data["typed"]:
            names.append(self.cleaned_data["typed"])
        return list(dict.fromkeys(names))


@sensitive_post_parameters("token")
@instance_view(admin=True)
@require_POST
def save_token(request: HttpRequest) -> HttpResponse:
    try:
        login = credentials.save_token(request.POST.get("token", ""))
    except GitHubError as error:
        return _back_with_error(request, str(error))
    log_change(request, "The GitHub token was saved", github_login=login)
    messages.success(request, f"The token of {login} works, and is stored encrypted.")
    return redirect("pick")


@instance_view(admin=True)
@require_POST
def remove_token(request: HttpRequest) -> HttpResponse:
    credentials.remove_token()
    log_change(request, "The GitHub token was removed")
    messages.success(request, "The token is removed from Flakeboard. It works until you revoke it on GitHub.")
    return redirect("start")


@instance_view(admin=True)
@require_POST
def remove_app(request: HttpRequest) -> HttpResponse:
    if signed_in_user(request).managed_by == ProviderKind.GITHUB:
        return _back_with_error(request, providers.WOULD_LOCK_OUT)
    with transaction.atomic():
        credentials.remove_app()
        Provider.objects.filter(kind=ProviderKind.GITHUB).delete()
    log_change(request, "The GitHub App was removed")
    messages.success(request, "The App's keys are removed from Flakeboard. Delete the App on GitHub, too.")
    return redirect("start")


@instance_view(admin=True)
@require_POST
def create_app(request: HttpRequest) -> HttpResponse:
    """Show the form that creates our GitHub App. GitHub takes a manifest only from the browser."""
    state = secrets.token_urlsafe()
    request.session[APP_STATE] = state
    site = providers.site_address(request)
    try:
        form = credentials.app_form(
            state=state,
            redirect_url=site + reverse("app-created"),
            setup_url=site + reverse("app-installed"),
            callback_url=providers.callback_url(request, ProviderKind.GITHUB),
            organization=request.POST.get("organization", ""),
        )
    except GitHubError as error:
        return _back_with_error(request, str(error))
    return render(request, "setup/to_github.html", {"app": form})


@instance_view(admin=True)
@require_safe
def app_created(request: HttpRequest) -> HttpResponse:
    """Store the new App's credentials when GitHub sends the admin back, and go on to installing it."""
    state = request.session.get(APP_STATE)
    if not state or not constant_time_compare(state, request.GET.get("state", "")):
        return _back_with_error(
            request, "This App wasn't begun in this browser, so it is ignored: create it again."
        )
    try:
        client = credentials.save_app(request.GET.get("code", ""))
    except GitHubError as error:
        return _back_with_error(request, str(error))
    del request.session[APP_STATE]
    log_change(request, "The GitHub App was saved")
    providers.save_app_client(client)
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
    """List the repositories to pick from. It loads apart, since GitHub takes a second for each hundred."""
    try:
        return render(request, "setup/choices.html", {"choices": repositories.available()})
    except GitHubError as error:
        return render(request, "setup/choices.html", {"error": error})


def _connect_all(request: HttpRequest, names: list[str], days: int) -> bool:
    """Connect each repository, and return True if any was added. A refused one doesn't stop the rest."""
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


def _back_with_error(request: HttpRequest, message: str) -> HttpResponse:
    messages.error(request, message)
    return redirect("start")
