from functools import cached_property

from django.db import models
from django.utils import timezone

from history.models.failures import Cluster, FailureMode, Fingerprint
from history.models.repositories import Repository
from history.models.results import Test
from history.models.runs import Run


class TriageAction(models.Model):
    """Something a person did, with what it takes to undo it."""

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="triage_actions")
    test = models.ForeignKey(Test, models.CASCADE, null=True, related_name="triage_actions")
    cluster = models.ForeignKey(Cluster, models.CASCADE, null=True, related_name="triage_actions")
    kind = models.TextField()
    summary = models.TextField()
    before = models.JSONField(default=dict)  # what undoing needs; its keys depend on the kind
    by = models.TextField()  # a name, so that the record outlives the account
    at = models.DateTimeField(default=timezone.now)
    undone_by = models.TextField(default="")
    undone_at = models.DateTimeField(null=True)


class QuarantineQuerySet(models.QuerySet["Quarantine"]):
    def in_force(self) -> "QuarantineQuerySet":
        """Those that are neither released nor expired. Some may be suspended: see `with_coverage`."""
        return self.filter(released_at=None, expires_at__gt=timezone.now())

    def with_coverage(self) -> "QuarantineQuerySet":
        """Load their tests and fingerprints, and what tells whether "never excuse" overrules them."""
        never_excused = FailureMode.objects.filter(is_never_excused=True)
        return self.select_related("test").prefetch_related(
            models.Prefetch("fingerprints", Fingerprint.objects.select_related("cluster").order_by("pk")),
            models.Prefetch("test__failure_modes", never_excused, to_attr="never_excused_modes"),
        )


class Quarantine(models.Model):
    """A person's decision that a test's failures with these fingerprints block nothing for a while."""

    test = models.ForeignKey(Test, models.CASCADE, related_name="quarantines")
    fingerprints = models.ManyToManyField(Fingerprint, related_name="quarantines")
    owner = models.TextField()
    reason = models.TextField()
    by = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    is_expiry_noticed = models.BooleanField(default=False)  # an `Event` has recorded that it expired
    released_at = models.DateTimeField(null=True)
    released_by = models.TextField(default="")  # empty when the flake was resolved

    objects = QuarantineQuerySet.as_manager()

    @property
    def has_expired(self) -> bool:
        return self.expires_at <= timezone.now()

    # The rest need `with_coverage`.

    @cached_property
    def never_excused_fingerprints(self) -> list[Fingerprint]:
        """Those of its fingerprints that block in spite of it."""
        matching_ids = set()
        for mode in self.test.never_excused_modes:  # type: ignore[attr-defined]
            matching_ids |= mode.fingerprint_ids
        never_excused = []
        for fingerprint in self.fingerprints.all():
            if self.test.never_excuse or fingerprint.cluster.never_excuse or fingerprint.pk in matching_ids:
                never_excused.append(fingerprint)
        return never_excused

    @property
    def excused_fingerprints(self) -> list[Fingerprint]:
        never_excused = self.never_excused_fingerprints
        return [fingerprint for fingerprint in self.fingerprints.all() if fingerprint not in never_excused]

    @property
    def is_suspended(self) -> bool:
        """True if it lets nothing through, because all that it covers is marked "never excuse"."""
        return bool(self.never_excused_fingerprints) and not self.excused_fingerprints

    @property
    def is_overdue(self) -> bool:
        """True if its flakes block again only because it has expired."""
        return self.has_expired and not self.is_suspended


class AutomationEvent(models.Model):
    """What the gate, the check run or a re-run did about a red attempt, or would have. Never changed."""

    class Kind(models.TextChoices):
        GATE = "gate"
        CHECK = "check"
        RERUN = "rerun"

    repository = models.ForeignKey(
        Repository, models.CASCADE, related_name="automation_events", db_index=False
    )
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="automation_events")
    attempt_number = models.IntegerField()
    kind = models.TextField(choices=Kind)
    is_dry_run = models.BooleanField(default=False)
    passed = models.BooleanField()  # the failures were let through, or re-run
    reason = models.TextField()
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "history_intervention"
        indexes = [models.Index(fields=["repository", "at"])]
