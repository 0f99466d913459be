from django.db import models

from history.models import Repository
from work_queue.models import InboxItem


class Chunk(models.Model):
    """A compressed piece of a file that waits in the inbox. It is deleted with its item."""

    item = models.ForeignKey(InboxItem, models.CASCADE, related_name="chunks")
    file = models.IntegerField()  # the file's index in the item's payload
    data = models.BinaryField()


class RefusedFile(models.Model):
    """A file that couldn't be read, and why."""

    class Retry(models.TextChoices):
        """What has become of a request to fetch it again. If that succeeds, the row is deleted."""

        NONE = ""
        REQUESTED = "requested"
        STARTED = "started"
        FAILED = "failed"

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="refused_files")
    # The inbox item that brought it. A download from GitHub can be queued again; an upload must be resent.
    kind = models.CharField(max_length=40)
    key = models.CharField(max_length=250)
    payload = models.JSONField(null=True)  # None when trying again can't help
    name = models.TextField()
    reason = models.TextField()
    at = models.DateTimeField(auto_now_add=True)
    run_key = models.TextField(default="")  # empty if no run is known
    origin = models.TextField(default="")  # what an upload said of itself, such as "job tests, branch main"
    retry = models.TextField(choices=Retry, default=Retry.NONE)

    class Meta:
        indexes = [models.Index(fields=["kind", "key"])]

    @property
    def is_being_fetched(self) -> bool:
        return self.retry in (self.Retry.REQUESTED, self.Retry.STARTED)
