"""A form for each triage action. `history.triage` decides what is allowed; these only carry the input."""

import re
from datetime import UTC, datetime, time, timedelta
from typing import Any, ClassVar, Generic, TypeVar

from django import forms
from django.http import QueryDict
from django.utils import timezone

from history import triage
from history.models import Cluster, Test, TriageAction
from history.queries.clusters import present_cluster
from history.queries.insights import owners_of
from history.queries.test import present_test
from history.queries.triage import tests_called
from history.triage.fields import LONGEST_NAME, LONGEST_NOTE

Subject = TypeVar("Subject", bound=Test | Cluster)

USUAL_QUARANTINE = timedelta(days=30)
_NAMES_OFFERED = 5


class ActionForm(forms.Form, Generic[Subject]):
    slug: ClassVar[str]  # in its address
    title: ClassVar[str]
    button: ClassVar[str] = "Save"
    explanation: ClassVar[str] = ""

    def __init__(self, subject: Subject, data: QueryDict | None = None) -> None:
        self.subject = subject
        super().__init__(data, initial=self.as_it_stands(), auto_id=f"{self.slug}-%s", label_suffix="")

    def as_it_stands(self) -> dict[str, Any]:
        return {name: getattr(self.subject, name, None) for name in self.base_fields}

    def apply(self, by: str) -> TriageAction | None:
        """None if it was refused; the form then says why."""
        if self.is_valid():
            try:
                return self.act(by, **self.cleaned_data)
            except triage.TriageError as refusal:
                self.add_error(None, str(refusal))
        return None

    def act(self, by: str, **given: Any) -> TriageAction:
        raise NotImplementedError


class Rename(ActionForm[Cluster]):
    slug, title = "name", "Rename"
    name = forms.CharField(required=False, max_length=LONGEST_NAME, help_text="Empty: it goes by its error.")

    def act(self, by: str, **given: Any) -> TriageAction:
        return triage.rename(self.subject, given["name"], by=by)


class Note(ActionForm[Test | Cluster]):
    slug, title = "note", "Write a note"
    note = forms.CharField(required=False, widget=forms.Textarea({"rows": 4, "maxlength": LONGEST_NOTE}))

    def act(self, by: str, **given: Any) -> TriageAction:
        return triage.set_note(self.subject, given["note"], by=by)


class Issue(ActionForm[Test | Cluster]):
    slug, title = "issue", "Link an issue"
    issue_url = forms.CharField(label="The issue's address", required=False, widget=forms.URLInput)

    @property
    def new_issue_url(self) -> str:
        return triage.new_issue_url(self.subject)

    def act(self, by: str, **given: Any) -> TriageAction:
        return triage.link_issue(self.subject, given["issue_url"], by=by)


class Fix(ActionForm[Test | Cluster]):
    slug, title = "fix", "Name the fixing commit"
    explanation = "Clean runs are counted from there, and the failure is no longer excused on later code."
    fix_sha = forms.CharField(label="Commit", required=False, help_text="Its SHA, or its address.")

    def act(self, by: str, **given: Any) -> TriageAction:
        return triage.name_fix(self.subject, given["fix_sha"], by=by)


class NeverExcuse(ActionForm[Test | Cluster]):
    slug, title = "never-excuse", "Never excuse"
    explanation = "For what must not slip through: its failures are always new, even if it flakes."
    never_excuse = forms.BooleanField(label="Never excuse it", required=False)

    def act(self, by: str, **given: Any) -> TriageAction:
        return triage.set_never_excuse(self.subject, given["never_excuse"], by=by)


class Merge(ActionForm[Cluster]):
    slug, title, button = "merge", "Merge another cluster in", "Merge"
    explanation = "They are then browsed as one. Merging never excuses a failure."
    other = forms.CharField(
        label="The other cluster", help_text="Its number in the list of clusters, or its address."
    )

    def clean_other(self) -> Cluster:
        pk = _id_in(self.cleaned_data["other"], "clusters")
        if other := present_cluster(self.subject.repository, pk):
            return other
        raise forms.ValidationError("This repository has no such cluster.")

    def act(self, by: str, **given: Any) -> TriageAction:
        return triage.merge(self.subject, given["other"], by=by)


class _ChoosesWays(ActionForm[Subject]):
    ways = forms.TypedMultipleChoiceField(
        label="Ways of failing",
        coerce=int,
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose at least one.", "invalid_choice": "Choose from those listed."},
    )

    def offer(self, ways: list[tuple[int, str]]) -> None:
        field = self.fields["ways"]
        assert isinstance(field, forms.ChoiceField)
        field.choices = ways


class Split(_ChoosesWays[Cluster]):
    slug, title, button = "split", "Split this cluster", "Split off"
    explanation = "The chosen ways of failing move to a new cluster, and stay there."

    def __init__(self, subject: Cluster, data: QueryDict | None = None) -> None:
        super().__init__(subject, data)
        self.offer(list(subject.fingerprints.order_by("pk").values_list("pk", "title")))

    def act(self, by: str, **given: Any) -> TriageAction:
        return triage.split(self.subject, given["ways"], by=by)


class Join(ActionForm[Test]):
    slug, title, button = "join", "Join an old name", "Join"
    explanation = "If this test was renamed or moved, its old history then counts as its own."
    old = forms.CharField(label="Its old name", max_length=2000, help_text="Part of it, or its address.")

    def clean_old(self) -> Test:
        repository, text = self.subject.repository, self.cleaned_data["old"]
        if old := present_test(repository, _id_in(text, "tests")):
            return old
        found = tests_called(repository, text, self.subject, _NAMES_OFFERED)
        if len(found) == 1:
            return found[0]
        names = "; ".join(test.name[:200] for test in found)
        raise forms.ValidationError(
            f"Several fit, such as: {names}" if found else "No other test is called so."
        )

    def act(self, by: str, **given: Any) -> TriageAction:
        return triage.join(self.subject, given["old"], by=by)


class Quarantine(_ChoosesWays[Test]):
    slug, title, button = "quarantine", "Quarantine", "Quarantine"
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
        self.known = list(triage.quarantinable_fingerprints(subject).values_list("pk", "title"))
        self.offer(self.known)
        held = subject.quarantines.filter(released_at=None).first()
        # Extending a quarantine must not widen it unasked.
        ways = held.fingerprints.values_list("pk", flat=True) if held else (pk for pk, _ in self.known)
        self.initial = {
            "ways": list(ways),
            "owner": held.owner if held else " ".join(owners_of(subject.repository, [subject])[subject.pk]),
            "reason": held.reason if held else "",
            "until": timezone.now().date() + USUAL_QUARANTINE,
        }

    @property
    def obstacle(self) -> str:
        if self.known:
            return ""
        return "This test has no known way of flaking to quarantine: what fails here may be a real bug."

    def act(self, by: str, **given: Any) -> TriageAction:
        return triage.quarantine(
            self.subject,
            owner=given["owner"],
            reason=given["reason"],
            expires_at=datetime.combine(given["until"], time(23, 59, 59), UTC),
            fingerprint_ids=given["ways"],
            by=by,
        )


class Release(ActionForm[Test]):
    slug, title, button = "release", "Release from quarantine", "Release"
    explanation = "Its flakes will block again."

    def act(self, by: str, **given: Any) -> TriageAction:
        return triage.release(self.subject, by=by)


class Paste(forms.Form):
    text = forms.CharField(
        label="A trace, a piece of a log, or a run's address",
        max_length=200_000,
        widget=forms.Textarea({"rows": 8, "class": "paste", "spellcheck": "false"}),
    )


Kind = type[ActionForm[Any]]
# Those that a page's Triage card holds.
TEST_CARD: list[Kind] = [Note, Issue, Fix, NeverExcuse, Join]
CLUSTER_CARD: list[Kind] = [Rename, Note, Issue, Fix, NeverExcuse, Merge]
OF_TESTS: list[Kind] = [*TEST_CARD, Quarantine, Release]
OF_CLUSTERS: list[Kind] = [*CLUSTER_CARD, Split]


def called(slug: str, among: list[Kind]) -> Kind | None:
    return next((kind for kind in among if kind.slug == slug), None)


def _id_in(text: str, section: str) -> int:
    """0 if the text is neither an id nor an address in this section."""
    found = re.fullmatch(rf"(?:#|\S*/{section}/)?([0-9]{{1,18}})(?:[?#]\S*)?", text)
    return int(found[1]) if found else 0
