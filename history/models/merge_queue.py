from django.db import models
from django.utils import timezone

from history.models.repositories import PullRequest


class QueueEntry(models.Model):
    """One stay of a pull request in GitHub's merge queue. Written by `history.merge_queue`."""

    class Reason(models.TextChoices):
        """Why it left the queue."""

        UNKNOWN = ""  # only a webhook tells the reason
        MERGED = "merged"
        BY_HAND = "by_hand"
        FAILED_CHECKS = "failed_checks"
        TIMEOUT = "timeout"
        CONFLICT = "conflict"
        CLEARED = "cleared"
        PROTECTION = "protection"
        OTHER = "other"

    MAY_BE_FAILURE = (Reason.FAILED_CHECKS, Reason.UNKNOWN)

    pull = models.ForeignKey(PullRequest, models.CASCADE, related_name="queue_entries", db_index=False)
    added_at = models.DateTimeField()
    removed_at = models.DateTimeField(null=True, db_index=True)
    reason = models.TextField(choices=Reason, default=Reason.UNKNOWN)
    sha = models.CharField(max_length=64, default="")  # the last queue commit that was tested for it
    checked_at = models.DateTimeField(default=timezone.now)  # when we last asked GitHub about it

    class Meta:
        constraints = [models.UniqueConstraint("pull", "added_at", name="queue_entry_time")]

    @property
    def is_ejection(self) -> bool:
        """True if the queue itself removed the pull request, without merging it."""
        return self.removed_at is not None and self.reason not in (self.Reason.MERGED, self.Reason.BY_HAND)
