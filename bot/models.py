from django.db import models
from django.utils import timezone

from history.models import Attempt, PullRequest, Repository


class Comment(models.Model):
    """Our one comment on a pull request. Made before posting, so that after a crash we know to look."""

    pull = models.OneToOneField(PullRequest, models.CASCADE, primary_key=True, related_name="+")
    github_id = models.BigIntegerField(null=True)
    posting_since = models.DateTimeField(null=True)  # a POST that may have reached GitHub
    digest = models.CharField(max_length=64, default="")  # of its text; empty while we aren't sure


class Publication(models.Model):
    """What we told GitHub. Never changed."""

    class Kind(models.TextChoices):
        COMMENT = "comment"
        CHECK = "check"

    pull = models.ForeignKey(PullRequest, models.CASCADE, related_name="+")
    kind = models.TextField(choices=Kind)
    github_id = models.BigIntegerField()
    sha = models.CharField(max_length=64)
    conclusion = models.TextField(default="")  # of a check run; empty while it is in progress
    text = models.TextField()
    at = models.DateTimeField(default=timezone.now)


class Rerun(models.Model):
    """The decision to re-run an attempt. Made before asking GitHub, so that nothing asks twice."""

    class State(models.TextChoices):
        INTENDED = "intended"  # GitHub may or may not have heard us
        STARTED = "started"
        REFUSED = "refused"
        DRY_RUN = "dry_run"

    attempt = models.OneToOneField(Attempt, models.CASCADE, primary_key=True, related_name="+")
    repository = models.ForeignKey(Repository, models.CASCADE, related_name="+", db_index=False)
    state = models.TextField(choices=State)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["repository", "at"])]
