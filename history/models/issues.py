from django.db import models
from django.utils import timezone

from history.models.failures import Cluster
from history.models.repositories import Repository


class Issue(models.Model):
    """A GitHub issue of ours, for one cause. Made before posting, so that after a crash we know to look."""

    class State(models.TextChoices):
        """What we last did about it. A person may have opened or closed it since."""

        WANTED = "wanted"  # we know of no issue on GitHub yet
        ACTIVE = "active"
        RESOLVED = "resolved"
        DUPLICATE = "duplicate"  # its cause has become part of another issue's
        GONE = "gone"  # somebody deleted it, or moved it to another repository

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="issues")
    # It stays when that cluster is merged into another, so that undoing the merge gives the issue back.
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="issues")
    key = models.CharField(max_length=40)  # a fingerprint's; a hidden marker in the issue holds it
    requested_by = models.TextField(default="")  # empty if the threshold opened it
    requested_at = models.DateTimeField(default=timezone.now)
    state = models.TextField(choices=State, default=State.WANTED)
    state_since = models.DateTimeField(default=timezone.now)
    posting_since = models.DateTimeField(null=True)  # a POST, of it or a comment, that may have arrived
    problem = models.TextField(default="")  # why GitHub refused to open it

    github_id = models.BigIntegerField(null=True)
    number = models.IntegerField(null=True)
    url = models.TextField(default="")
    is_open = models.BooleanField(default=False)  # as we last saw it
    is_closed_by_us = models.BooleanField(default=False)
    opened_at = models.DateTimeField(null=True)
    checked_at = models.DateTimeField(default=timezone.now)  # when we last read it
