"""The queue's tables. They keep the app labels under which they were released."""

from django.db import models
from django.utils import timezone


class WorkItem(models.Model):
    """A piece of work that must not be lost. `work_queue.queue` says how it is handed out."""

    class Priority(models.IntegerChoices):
        """The lowest number goes first. All but `LIVE` wait in the backfill lane."""

        LIVE = 0  # somebody may be waiting for it
        SUMMARY = 10  # summarising, and other upkeep
        FAILED_JOBS = 20  # past runs that failed or were re-run, and imports
        TRACKED_JOBS = 30  # green runs of a tracked branch
        SPARE = 40  # other green runs, and hints

    kind = models.CharField(max_length=40)
    key = models.CharField(max_length=250)  # putting the same kind and key again adds no second item
    repository = models.ForeignKey("history.Repository", models.CASCADE, null=True, related_name="+")
    payload = models.JSONField(default=dict)
    priority = models.SmallIntegerField(choices=Priority, default=Priority.LIVE)
    created_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(default=timezone.now)
    # Rises when the item is put again, so that a worker which holds it knows that it must run once more.
    version = models.IntegerField(default=1, db_column="puts")
    attempts = models.IntegerField(default=0)  # at handling it; nothing to do with a run's attempts
    lease = models.CharField(max_length=32, default="")
    leased_until = models.DateTimeField(null=True)
    error = models.TextField(default="")
    # When its handler began to raise errors. Unlike `attempts`, it survives being put again or retried.
    failing_since = models.DateTimeField(null=True)
    parked_at = models.DateTimeField(null=True)  # set when we gave up: it waits for a person

    class Meta:
        abstract = True
        constraints = [models.UniqueConstraint("kind", "key", name="%(class)s_key")]
        indexes = [models.Index(fields=["priority", "repository", "id"], name="%(class)s_order")]

    @property
    def is_due(self) -> bool:
        return self.due_at <= timezone.now()


class InboxItem(WorkItem):
    """Something that came in, or that we must go and fetch."""

    class Meta(WorkItem.Meta):
        app_label = "ingest"


class OutboxItem(WorkItem):
    """Something that the bot may have to tell GitHub."""

    class Meta(WorkItem.Meta):
        app_label = "history"
