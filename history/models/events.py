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


class NewsItem(models.Model):
    """Something that has just happened, and that people may want to be told of. Never edited.

    An `Event` records any change in what we conclude, also one that an import or an upgrade makes.
    News comes only from live results, or from the clock.
    """

    class Kind(models.TextChoices):
        """Outgoing webhooks carry these values, so they can't be renamed."""

        FLAKY = "test.flaky", "A test became flaky"
        FLAKIER = "test.flakier", "A test became much flakier"
        BROKEN = "branch.broken", "A tracked branch, such as main, broke"
        MENDED = "branch.mended", "A broken branch was fixed"
        RESOLVED = "test.resolved", "A flake was resolved"
        FIX_FAILED = "fix.failed", "A fix didn't hold"
        QUARANTINE_EXPIRING = "quarantine.expiring", "A quarantine is about to expire"
        QUARANTINE_NEW_FAILURE = "quarantine.new_failure", "A quarantined test failed in a new way"

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="news", db_index=False)
    kind = models.TextField(choices=Kind)
    key = models.CharField(max_length=100)  # the same news is never recorded twice
    test = models.ForeignKey(Test, models.CASCADE, null=True, related_name="news")  # None for a whole job
    failure = models.ForeignKey(Failure, models.CASCADE, null=True, related_name="news")  # that shows it
    details = models.JSONField(default=dict)  # its keys depend on the kind: see docs/reference/events.md
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint("repository", "kind", "key", name="news_key")]
