"""A form for each triage action. `history.triage` decides what is allowed; these only carry the input."""

import re
from datetime import UTC, datetime, time, timedelta
from typing import Any, ClassVar, Generic, TypeVar

from django import forms
from django.http import QueryDict
from django.utils import timezone

from history import triage
from history.models import Cluster, Test, TriageAction
from history.queries.clusters import resolve_cluster
from history.queries.insights import owners_of
from history.queries.triage import find_tests_by_name
from history.triage.fields import LONGEST_NAME, LONGEST_NOTE

Subject = TypeVar("Subject", bound=Test | Cluster)

DEFAULT_QUARANTINE = timedelta(days=30)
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


class RenameForm(ActionForm[Cluster]):
    slug = "name"
    title = "Rename"

    name = forms.CharField(required=False, max_length=LONGEST_NAME, help_text="Empty: it goes by its error.")

    def save(self, by: str) -> TriageAction:
        return triage.rename(self.subject, self.cleaned_data["name"], by=by)


class NoteForm(ActionForm[Test | Cluster]):
    slug = "note"
    title = "Write a note"

    note = forms.CharField(required=False, widget=forms.Textarea({"rows": 4, "maxlength": LONGEST_NOTE}))

    def save(self, by: str) -> TriageAction:
        return triage.set_note(self.subject, self.cleaned_data["note"], by=by)


class IssueForm(ActionForm[Test | Cluster]):
    slug = "issue"
    title = "Link an issue"

    issue_url = forms.CharField(label="The issue's address", required=False, widget=forms.URLInput)

    @property
    def new_issue_url(self) -> str:
        return triage.new_issue_url(self.subject)

    def save(self, by: str) -> TriageAction:
        return triage.link_issue(self.subject, self.cleaned_data["issue_url"], by=by)


class FixForm(ActionForm[Test | Cluster]):
    slug = "fix"
    title = "Name the fixing commit"
    explanation = "Clean runs are counted from there, and the failure is no longer excused on later code."

    fix_sha = forms.CharField(label="Commit", required=False, help_text="Its SHA, or its address.")

    def save(self, by: str) -> TriageAction:
        return triage.name_fix(self.subject, self.cleaned_data["fix_sha"], by=by)


class NeverExcuseForm(ActionForm[Test | Cluster]):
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
        cluster_id = _parse_id(self.cleaned_data["other"], "clusters")
        other = resolve_cluster(self.subject.repository, cluster_id)
        if other is None:
            raise forms.ValidationError("This repository has no such cluster.")
        return other

    def save(self, by: str) -> TriageAction:
        return triage.merge(self.subject, self.cleaned_data["other"], by=by)


class _FingerprintsForm(ActionForm[Subject]):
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


class SplitForm(_FingerprintsForm[Cluster]):
    slug = "split"
    title = "Split this cluster"
    button = "Split off"
    explanation = "The chosen ways of failing move to a new cluster, and stay there."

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

    old = forms.CharField(label="Its old name", max_length=2000, help_text="Part of it, or its address.")

    def clean_old(self) -> Test:
        repository = self.subject.repository
        text = self.cleaned_data["old"]
        test_with_id = repository.tests.resolve(_parse_id(text, "tests"))
        if test_with_id:
            return test_with_id
        matches = find_tests_by_name(repository, text, other_than=self.subject, limit=_NAMES_OFFERED)
        if not matches:
            raise forms.ValidationError("No other test is called so.")
        if len(matches) > 1:
            names = "; ".join(test.name[:200] for test in matches)
            raise forms.ValidationError(f"Several fit, such as: {names}")
        return matches[0]

    def save(self, by: str) -> TriageAction:
        return triage.join(self.subject, self.cleaned_data["old"], by=by)


class QuarantineForm(_FingerprintsForm[Test]):
    slug = "quarantine"
    title = "Quarantine"
    button = "Quarantine"
    explanation = (
        "The gate lets these ways of flaking through. The test keeps running and being measured, any other "
        "failure of it still blocks, and it is released once the flake is resolved."
    )

    owner = forms.CharField(help_text="Who will fix it.")
    reason = forms.CharField(widget=forms.Textarea({"rows": 3}))
    until = forms.DateField(
        widget=forms.DateInput({"type": "date"}), help_text="After this day it blocks again."
    )

    def __init__(self, subject: Test, data: QueryDict | None = None) -> None:
        super().__init__(subject, data)
        flakes = triage.quarantinable_flakes(subject)
        self.known_flakes = {fingerprint.pk: fingerprint.title for fingerprint in flakes}
        self.set_choices(list(self.known_flakes.items()))

        quarantine = subject.quarantines.filter(released_at=None).first()
        if quarantine:
            # Renewing a quarantine must not widen it unasked.
            covered_ids = set(quarantine.fingerprints.values_list("pk", flat=True))
            fingerprint_ids = [
                flake.pk for flake, matching_ids in flakes.items() if matching_ids & covered_ids
            ]
            self.initial = {"ways": fingerprint_ids, "owner": quarantine.owner, "reason": quarantine.reason}
        else:
            owners = owners_of(subject.repository, [subject])[subject.pk]
            self.initial = {"ways": list(self.known_flakes), "owner": " ".join(owners), "reason": ""}
        self.initial["until"] = timezone.now().date() + DEFAULT_QUARANTINE

    @property
    def why_unavailable(self) -> str:
        if self.known_flakes:
            return ""
        return "This test has no known way of flaking to quarantine: what fails here may be a real bug."

    def save(self, by: str) -> TriageAction:
        return triage.quarantine(
            self.subject,
            owner=self.cleaned_data["owner"],
            reason=self.cleaned_data["reason"],
            expires_at=datetime.combine(self.cleaned_data["until"], time(23, 59, 59), UTC),
            fingerprint_ids=self.cleaned_data["ways"],
            by=by,
        )


class ExtendQuarantineForm(_FingerprintsForm[Test]):
    slug = "extend-quarantine"
    title = "Extend the quarantine"
    button = "Extend"
    explanation = "The gate then lets these ways of flaking through too. The owner and the expiry stay."

    def __init__(self, subject: Test, data: QueryDict | None = None) -> None:
        super().__init__(subject, data)
        self.set_choices([(flake.pk, flake.title) for flake in triage.quarantinable_flakes(subject)])

    def save(self, by: str) -> TriageAction:
        return triage.extend_quarantine(self.subject, self.cleaned_data["ways"], by=by)


class KeepApartForm(ActionForm[Test]):
    slug = "keep-apart"
    title = "Keep a failure apart"
    button = "Keep apart"
    explanation = "It then counts as its own way of failing, and its match no longer excuses it."

    failure = forms.CharField(max_length=2000, help_text="Its number, or its address.")

    def save(self, by: str) -> TriageAction:
        return triage.keep_apart(self.subject, _parse_id(self.cleaned_data["failure"], "failures"), by=by)


class ReleaseForm(ActionForm[Test]):
    slug = "release"
    title = "Release from quarantine"
    button = "Release"
    explanation = "Its flakes will block again."

    def save(self, by: str) -> TriageAction:
        return triage.release(self.subject, by=by)


FormClass = type[ActionForm[Any]]

# The forms in a page's Triage card.
TEST_CARD_FORMS: list[FormClass] = [NoteForm, IssueForm, FixForm, NeverExcuseForm, JoinForm]
CLUSTER_CARD_FORMS: list[FormClass] = [RenameForm, NoteForm, IssueForm, FixForm, NeverExcuseForm, MergeForm]
# All the forms that can be posted.
TEST_FORMS: list[FormClass] = [
    *TEST_CARD_FORMS,
    QuarantineForm,
    ExtendQuarantineForm,
    ReleaseForm,
    KeepApartForm,
]
CLUSTER_FORMS: list[FormClass] = [*CLUSTER_CARD_FORMS, SplitForm]


def _parse_id(text: str, section: str) -> int:
    """Return the id in "12", "#12" or a URL that ends in "/SECTION/12". Return 0, no row's id, if none."""
    match = re.fullmatch(rf"(?:#|\S*/{section}/)?([0-9]{{1,18}})(?:[?#]\S*)?", text)
    if match is None:
        return 0
    return int(match[1])
