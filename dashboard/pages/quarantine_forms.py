"""The forms that begin, change and end a quarantine."""

from datetime import UTC, datetime, time, timedelta
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils import timezone

from dashboard.pages.triage_forms import ActionForm, FingerprintsForm, parse_id
from dashboard.stale_forms import StaleCheckMixin
from history import triage
from history.models import Test, TriageAction
from history.queries.insights import owners_of
from history.queries.triage import are_quarantines_enforced

DEFAULT_QUARANTINE = timedelta(days=30)


class QuarantineForm(StaleCheckMixin, FingerprintsForm[Test]):
    slug = "quarantine"
    title = "Quarantine"
    button = "Quarantine"
    explanation = (
        "The gate and the required check let these ways of flaking through. The test keeps running and being "
        "measured, any other failure of it still blocks, and it is released once the flake is resolved."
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

        self.current = triage.current_quarantine(subject)
        until = timezone.now().date() + DEFAULT_QUARANTINE
        if self.current is None:
            owners = owners_of(subject.repository, [subject])[subject.pk]
            self.initial = {"ways": list(self.known_flakes), "owner": " ".join(owners), "until": until}
            return
        # Changing a quarantine must neither widen nor lengthen it unasked.
        covered_ids = {fingerprint.pk for fingerprint in self.current.fingerprints.all()}
        self.initial = {
            "ways": [flake.pk for flake, matching_ids in flakes.items() if matching_ids & covered_ids],
            "owner": self.current.owner,
            "reason": self.current.reason,
            "until": until if self.current.has_expired else self.current.expires_at.date(),
        }

    def stored_values(self) -> dict[str, Any]:
        if self.current is None:
            return {"state": "It is not in quarantine."}
        values = {name: self.initial[name] for name in ("ways", "owner", "reason")}
        return {**values, "until": self.current.expires_at.date(), "state": "It is in quarantine."}

    @property
    def is_unenforced(self) -> bool:
        return not are_quarantines_enforced(self.subject.repository)

    @property
    def why_unavailable(self) -> str:
        if self.subject.never_excuse:
            return 'This test is marked "never excuse": lift that first.'
        if self.known_flakes:
            return ""
        return "This test has no known way of flaking to quarantine: what fails here may be a real bug."

    def save(self, by: str) -> TriageAction:
        expires_at = datetime.combine(self.cleaned_data["until"], time(23, 59, 59), UTC)
        if (
            self.current
            and not self.current.has_expired
            and self.current.expires_at.date() == expires_at.date()
        ):
            expires_at = self.current.expires_at
        return triage.quarantine(
            self.subject,
            owner=self.cleaned_data["owner"],
            reason=self.cleaned_data["reason"],
            expires_at=expires_at,
            fingerprint_ids=self.cleaned_data["ways"],
            by=by,
        )


class ExtendQuarantineForm(FingerprintsForm[Test]):
    slug = "extend-quarantine"
    title = "Extend the quarantine"
    button = "Extend"
    explanation = "The gate then lets these ways of flaking through too. The owner and the expiry stay."

    def __init__(self, subject: Test, data: QueryDict | None = None) -> None:
        super().__init__(subject, data)
        self.initial = {}  # `Test.ways` is something else than this form's field of that name
        self.set_choices([(flake.pk, flake.title) for flake in triage.quarantinable_flakes(subject)])

    def save(self, by: str) -> TriageAction:
        return triage.extend_quarantine(self.subject, self.cleaned_data["ways"], by=by)


class ReleaseForm(ActionForm[Test]):
    slug = "release"
    title = "Release from quarantine"
    button = "Release"
    explanation = "Its flakes will block again."

    def save(self, by: str) -> TriageAction:
        # The buttons name the quarantine that stood beside them. This form's own page doesn't.
        quarantine_id = parse_id(self.data.get("quarantine", ""), "quarantines")
        return triage.release(self.subject, by=by, quarantine_id=quarantine_id)
