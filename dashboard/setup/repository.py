"""A repository's settings and tokens."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from dashboard.access import repository_view
from dashboard.audit import log_change
from dashboard.setup.issues import IssueSettingsForm
from dashboard.setup.notifications import channels_with_last_delivery
from dashboard.stale_forms import StaleCheckMixin
from dashboard.submissions import shown_once
from history import store
from history.models import Repository
from ingest import tokens
from ingest.github import progress

Mode = Repository.Mode
MODES = [(Mode.OFF, "Off"), (Mode.DRY_RUN, "Dry run"), (Mode.ON, "On")]


class SettingsForm(StaleCheckMixin, forms.ModelForm[Repository]):
    comments = forms.BooleanField(
        required=False,
        label="Comment on pull requests",
        help_text="One comment, edited in place, that says which failures are the author's. "
        "It also says why the merge queue removed a pull request. "
        "It speaks only of runs that end from now on.",
    )
    check_mode = forms.ChoiceField(
        choices=MODES,
        label="Check run",
        help_text="When on, the Flakeboard check passes if all is green or only quarantined flakes failed, "
        "and otherwise fails. You can require it in place of flaky jobs, in the merge queue too. "
        "In a dry run it stays neutral. It needs the GitHub App.",
    )
    rerun_mode = forms.ChoiceField(
        choices=MODES,
        label="Automatic re-runs",
        help_text="Re-runs a pull request's failed jobs when only known flakes or the infrastructure failed.",
    )
    unproven_rerun_mode = forms.ChoiceField(
        choices=MODES,
        required=False,
        label="Re-run probable flakes",
        help_text="Also re-runs failures that are probably flakes, and the first red run of a branch such as "
        "main. Each pass proves a flake. It shares the limits below.",
    )
    reruns_per_run = forms.IntegerField(min_value=0, max_value=10, label="Most re-runs of one run")
    reruns_per_day = forms.IntegerField(min_value=0, max_value=10_000, label="Most re-runs a day")
    default_branch = forms.RegexField(
        r"^\S+$",
        strip=True,
        max_length=300,
        required=False,
        label="Default branch",
        help_text="Changes are judged against this branch's runs. Stored runs keep their own branch.",
        error_messages={"invalid": "A branch's name has no spaces."},
    )

    class Meta:
        model = Repository
        fields = [
            "is_public",
            "check_mode",
            "rerun_mode",
            "unproven_rerun_mode",
            "reruns_per_run",
            "reruns_per_day",
        ]
        labels = {"is_public": "Anyone may read this repository"}
        help_texts = {
            "is_public": "Test names, failures and the logs around them need no sign-in. "
            "Changing anything still does."
        }

    def __init__(self, repository: Repository, data: Any = None) -> None:
        initial = {"comments": bool(repository.comment_since), "default_branch": repository.default_branch}
        super().__init__(data, instance=repository, initial=initial)
        if repository.github_id or repository.is_simulated:
            del self.fields["default_branch"]

    def clean_unproven_rerun_mode(self) -> str:
        """A page that was opened before an upgrade doesn't send it."""
        return str(self.cleaned_data["unproven_rerun_mode"] or self.instance.unproven_rerun_mode)

    @transaction.atomic
    def save(self, commit: bool = True) -> Repository:
        if not self.cleaned_data["comments"]:
            self.instance.comment_since = None
        elif self.instance.comment_since is None:
            self.instance.comment_since = timezone.now()
        # Save only the form's fields, because a sync may be changing the others.
        self.instance.save(update_fields=[*self.Meta.fields, "comment_since"])
        branch = self.cleaned_data.get("default_branch")
        if branch and branch != self.instance.default_branch:
            self.instance.default_branch = branch
            self.instance.save(update_fields=["default_branch"])
            store.update_tracked_runs(self.instance)
        return self.instance


class TokenForm(forms.Form):
    label = forms.CharField(
        max_length=100,
        required=False,
        label="What it is for",
        widget=forms.TextInput({"placeholder": "Jenkins", "autocomplete": "off"}),
    )


@never_cache
@repository_view(admin=True)
def edit(request: HttpRequest, repository: Repository) -> HttpResponse:
    form = SettingsForm(repository, request.POST or None)
    if not form.is_valid():
        return _render_page(request, repository, form=form)
    form.save()
    log_change(
        request, "Settings were saved", repository=repository.full_name, is_public=repository.is_public
    )
    messages.success(request, "The settings are saved.")
    return _redirect_to_settings(repository)


@repository_view(admin=True)
@require_POST
def edit_issue_settings(request: HttpRequest, repository: Repository) -> HttpResponse:
    form = IssueSettingsForm(repository, request.POST)
    if not form.is_valid():
        return _render_page(request, repository, issue_form=form)
    form.save()
    is_on = bool(repository.issues_since)
    log_change(request, "The settings for issues were saved", repository=repository.full_name, is_on=is_on)
    messages.success(request, "The settings for issues are saved.")
    return _redirect_to_settings(repository)


@repository_view(admin=True)
@require_POST
def create_token(request: HttpRequest, repository: Repository) -> HttpResponse:
    """Create a token and show it once. It can't redirect, since the token's secret isn't stored."""
    form = TokenForm(request.POST)
    if not form.is_valid():
        return _render_page(request, repository, token_form=form)
    secret = tokens.create(repository, form.cleaned_data["label"])
    log_change(
        request, "An API token was made", repository=repository.full_name, label=form.cleaned_data["label"]
    )
    response = _render_page(request, repository, secret=secret)
    return shown_once(response, reverse("settings", args=[repository.owner, repository.name]))


@repository_view(admin=True)
@require_POST
def revoke_token(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    token = get_object_or_404(repository.tokens, pk=pk)
    token.delete()
    log_change(request, "An API token was revoked", repository=repository.full_name, label=token.label)
    messages.success(request, f"The token that ends in {token.ending} is revoked.")
    return _redirect_to_settings(repository)


def _redirect_to_settings(repository: Repository) -> HttpResponse:
    return redirect("settings", repository.owner, repository.name)


def _check_lacks_app(repository: Repository) -> bool:
    """True if the check is wanted, but the repository is read with a token, which may not write one."""
    if repository.check_mode == Mode.OFF:
        return False
    github = progress.status(repository)
    return github is not None and not github.uses_app


def _render_page(request: HttpRequest, repository: Repository, **extra_context: object) -> HttpResponse:
    context = {
        "repository": repository,
        "form": SettingsForm(repository),
        "issue_form": IssueSettingsForm(repository),
        "token_form": TokenForm(),
        "tokens": repository.tokens.order_by("-pk"),
        "channels": channels_with_last_delivery(repository),
        "site_url": settings.SITE_URL,
        "is_all_public": settings.PUBLIC,
        "check_lacks_app": _check_lacks_app(repository),
    }
    return render(request, "setup/settings.html", context | extra_context)
