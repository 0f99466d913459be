"""The forms of triage actions. `history.triage` decides what is allowed; these only carry the input."""

import re
from collections.abc import Sequence
from typing import ClassVar, Generic, TypeVar

from django import forms
from django.http import QueryDict

from dashboard.stale_forms import StaleCheckMixin
from history import triage
from history.matching.renames import ran_together
from history.models import Cluster, Test, TriageAction
from history.queries.clusters import resolve_cluster
from history.queries.triage import find_tests_by_name
from history.triage.fields import LONGEST_NAME, LONGEST_NOTE

Subject = TypeVar("Subject", bound=Test | Cluster)

_NAMES_OFFERED = 5


class ActionForm(forms.Form, Generic[Subject]):
    """A form that acts on a test or a cluster, its subject."""

    slug: ClassVar[str]  # in its URL
    title: ClassVar[str]
    button: ClassVar[str] = "Save"
    explanation: ClassVar[str] = ""

    def __init__(self, subject: Subject, data: QueryDict | None = None) -> None:
        self.subject = subject
        current_values = {name: getattr(subject, name, None) for name in self.base_fields}
        super().__init__(data, initial=current_values, auto_id=f"{self.slug}-%s", label_suffix="")

    def submit(self, by: str) -> TriageAction | None:
        """Carry out the action. Return None if it is invalid or refused; the form's errors then say why."""
        if not self.is_valid():
            return None
        try:
            return self.save(by)
        except triage.TriageError as error:
            self.add_error(None, str(error))
            return None

    def save(self, by: str) -> TriageAction:
        raise NotImplementedError


class RenameForm(StaleCheckMixin, ActionForm[Cluster]):
    slug = "name"
    title = "Rename"

    name = forms.CharField(required=False, max_length=LONGEST_NAME, help_text="Empty: it goes by its error.")

    def save(self, by: str) -> TriageAction:
        return triage.rename(self.subject, self.cleaned_data["name"], by=by)


class NoteForm(StaleCheckMixin, ActionForm[Test | Cluster]):
    slug = "note"
    title = "Write a note"

    note = forms.CharField(required=False, widget=forms.Textarea({"rows": 4, "maxlength": LONGEST_NOTE}))

    def save(self, by: str) -> TriageAction:
        return triage.set_note(self.subject, self.cleaned_data["note"], by=by)


class IssueForm(StaleCheckMixin, ActionForm[Test | Cluster]):
    slug = "issue"
    title = "Link an issue"

    issue_url = forms.CharField(label="The issue's address", required=False, widget=forms.URLInput)

    @property
    def new_issue_url(self) -> str:
        return triage.new_issue_url(self.subject)

    def save(self, by: str) -> TriageAction:
        return triage.link_issue(self.subject, self.cleaned_data["issue_url"], by=by)


class FixForm(StaleCheckMixin, ActionForm[Test | Cluster]):
    slug = "fix"
    title = "Name the fixing commit"
    explanation = "Clean runs are counted from there, and the failure is no longer excused on later code."

    fix_sha = forms.CharField(label="Commit", required=False, help_text="Its SHA, or its address.")

    def save(self, by: str) -> TriageAction:
        return triage.name_fix(self.subject, self.cleaned_data["fix_sha"], by=by)


class NeverExcuseForm(StaleCheckMixin, ActionForm[Test | Cluster]):
    slug = "never-excuse"
    title = "Never excuse"
    explanation = "For what must not slip through: its failures are always new, even if it flakes."

    never_excuse = forms.BooleanField(label="Never excuse it", required=False)

    def save(self, by: str) -> TriageAction:
        return triage.set_never_excuse(self.subject, self.cleaned_data["never_excuse"], by=by)


class MergeForm(ActionForm[Cluster]):
    slug = "merge"
    title = "Merge another cluster in"
    button = "Merge"
    explanation = "They are then browsed as one. Merging never excuses a failure."

    other = forms.CharField(
        label="The other cluster", help_text="Its number in the list of clusters, or its address."
    )

    def clean_other(self) -> Cluster:
        cluster_id = parse_id(self.cleaned_data["other"], "clusters")
        other = resolve_cluster(self.subject.repository, cluster_id)
        if other is None:
            raise forms.ValidationError("This repository has no such cluster.")
        return other

    def save(self, by: str) -> TriageAction:
        return triage.merge(self.subject, self.cleaned_data["other"], by=by)


class FingerprintsForm(ActionForm[Subject]):
    """A form with a checkbox for each of some fingerprints, which the pages call ways of failing."""

    ways = forms.TypedMultipleChoiceField(
        label="Ways of failing",
        coerce=int,
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose at least one.", "invalid_choice": "Choose from those listed."},
    )

    def set_choices(self, ids_and_titles: list[tuple[int, str]]) -> None:
        field = self.fields["ways"]
        assert isinstance(field, forms.ChoiceField)
        field.choices = ids_and_titles


class SplitForm(FingerprintsForm[Cluster]):
    slug = "split"
    title = "Split this cluster"
    button = "Split off"
    explanation = (
        "The chosen ways of failing are parted from the rest for good. "
        "This cluster keeps the error in its title, and the other half gets its own address."
    )

    def __init__(self, subject: Cluster, data: QueryDict | None = None) -> None:
        super().__init__(subject, data)
        self.set_choices(list(subject.fingerprints.order_by("pk").values_list("pk", "title")))

    def save(self, by: str) -> TriageAction:
        return triage.split(self.subject, self.cleaned_data["ways"], by=by)


class JoinForm(ActionForm[Test]):
    slug = "join"
    title = "Join an old name"
    button = "Join"
    explanation = "If this test was renamed or moved, its old history then counts as its own."

    old = forms.CharField(
        label="Its old name", max_length=2000, help_text="The name or its address, or part of it to search."
    )
    # What part of a name has found, and whether each has run in one job with this test.
    candidates: Sequence[tuple[Test, bool]] = ()

    def clean_old(self) -> Test:
        repository = self.subject.repository
        text = self.cleaned_data["old"]
        matches = find_tests_by_name(repository, text, other_than=self.subject, limit=_NAMES_OFFERED)
        if len(matches) == 1 and text in (matches[0].name, matches[0].title):
            return matches[0]
        test_with_id = repository.tests.resolve(parse_id(text, "tests"))
        # A bare number may as well be part of a name.
        if test_with_id and not (text.isdecimal() and matches):
            return test_with_id
        if not matches:
            raise forms.ValidationError("No other test has that in its name.")
        self.candidates = [(test, ran_together(test, self.subject)) for test in matches]
        if len(matches) > 1:
            raise forms.ValidationError("Several fit. Choose one below, or give more of the name.")
        raise forms.ValidationError("That is only part of a name. Confirm the test below.")

    def save(self, by: str) -> TriageAction:
        return triage.join(self.subject, self.cleaned_data["old"], by=by)


class KeepApartForm(ActionForm[Test]):
    slug = "keep-apart"
    title = "Keep a failure apart"
    button = "Keep apart"
    explanation = "It then counts as its own way of failing, and its match no longer excuses it."

    failure = forms.CharField(max_length=2000, help_text="Its number, or its address.")

    def save(self, by: str) -> TriageAction:
        return triage.keep_apart(self.subject, parse_id(self.cleaned_data["failure"], "failures"), by=by)


def parse_id(text: str, section: str) -> int:
    """Return the id in "12", "#12" or a URL that ends in "/SECTION/12". Return 0, no row's id, if none."""
    match = re.fullmatch(rf"(?:#|\S*/{section}/)?([0-9]{{1,18}})(?:[?#]\S*)?", text)
    if match is None:
        return 0
    return int(match[1])
