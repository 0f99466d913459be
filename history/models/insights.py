from datetime import datetime

from django.db import models

from history.models.failures import Cluster
from history.models.repositories import Repository
from history.models.results import Test


class StoredHintsQuerySet(models.QuerySet["StoredHints"]):
    def affected_by_changes_since(self, since: datetime) -> "StoredHintsQuerySet":
        """The rows that cover this time or a later one, and those that are still being worked out."""
        return self.filter(models.Q(covers_until__gte=since) | models.Q(covers_until=None))


class StoredHints(models.Model):
    """One test's or cluster's hints. Any row may be deleted. See `history.queries.insights.stored_hints`."""

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="stored_hints")
    test = models.OneToOneField(Test, models.CASCADE, null=True, related_name="+")
    cluster = models.OneToOneField(Cluster, models.CASCADE, null=True, related_name="+")
    # These three are empty while a worker works the hints out.
    stamp = models.TextField(default="")  # names the format, and the failures that they were made from
    covers_until = models.DateTimeField(null=True)  # a job that started later can't change them
    content = models.JSONField(default=dict)

    objects = StoredHintsQuerySet.as_manager()
