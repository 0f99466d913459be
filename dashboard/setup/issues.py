"""A repository's settings for GitHub issues."""

from typing import Any

from django import forms
from django.utils import timezone

from dashboard.stale_forms import StaleCheckMixin
from history.models import Repository


class IssueSettingsForm(StaleCheckMixin, forms.ModelForm[Repository]):
    issues = forms.BooleanField(
        required=False,
        label="Open GitHub issues for flakes",
        help_text="Adds a button to each flake's page. Whoever can read the repository on GitHub then sees "
        "its traces and log lines. We close an issue when its flake is resolved.",
    )
    issue_threshold = forms.IntegerField(
        required=False,
        min_value=1,
        max_value=1000,
        label="Open automatically after N pull requests",
        help_text="Those that the flake has turned red in 30 days. "
        "Leave it empty to open issues only by a click.",
    )
    issues_per_day = forms.IntegerField(
        min_value=1,
        max_value=50,
        label="Most automatic issues a day",
        help_text="Issues that people open by a click don't count.",
    )

    class Meta:
        model = Repository
        fields = ["issue_threshold", "issues_per_day"]

    def __init__(self, repository: Repository, data: Any = None) -> None:
        super().__init__(data, instance=repository, initial={"issues": bool(repository.issues_since)})

    def clean_issue_threshold(self) -> int | None:
        threshold: int | None = self.cleaned_data["issue_threshold"]
        is_new = threshold is not None and "issue_threshold" in self.changed_data
        if is_new and not self["issues"].value():
            raise forms.ValidationError("Tick “Open GitHub issues for flakes” too, or none will be opened.")
        return threshold

    def save(self, commit: bool = True) -> Repository:
        if not self.cleaned_data["issues"]:
            self.instance.issues_since = None
        elif self.instance.issues_since is None:
            self.instance.issues_since = timezone.now()
        self.instance.save(update_fields=[*self.Meta.fields, "issues_since"])
        return self.instance
