from django.db import models
from django.utils import timezone

from history.models.failures import Cluster, Fingerprint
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
        return self.filter(released_at=None, expires_at__gt=timezone.now())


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
