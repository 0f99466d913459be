from django.db import models
from django.utils import timezone

from history.models.failures import Failure
from history.models.repositories import Repository
from history.models.results import Test


class Event(models.Model):
    """Something that we had concluded has changed. Written by `verdicts.events`, and never edited."""

    class Kind(models.TextChoices):
        VERDICT_CHANGED = "verdict_changed"
        LEAN_CHANGED = "lean_changed"
        STATE_CHANGED = "state_changed"
        QUARANTINE_EXPIRED = "quarantine_expired"

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="events", db_index=False)
    kind = models.TextField(choices=Kind)
    failure = models.ForeignKey(Failure, models.CASCADE, null=True, related_name="events")  # verdict, lean
    test = models.ForeignKey(Test, models.CASCADE, null=True, related_name="events")  # for the other kinds
    old = models.TextField(default="")  # a verdict, a lean or a state
    new = models.TextField(default="")
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["repository", "at"])]
