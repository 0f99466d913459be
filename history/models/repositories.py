from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone


class RepositoryQuerySet(models.QuerySet["Repository"]):
    def named(self, full_name: str) -> "RepositoryQuerySet":
        return self.filter(full_name__iexact=full_name)


class RepositoryManager(models.Manager["Repository"]):
    """Leaves out the repositories that are being deleted."""

    def get_queryset(self) -> RepositoryQuerySet:
        return RepositoryQuerySet(self.model, using=self._db).filter(deleted_at=None)

    def named(self, full_name: str) -> RepositoryQuerySet:
        return self.get_queryset().named(full_name)

    def being_deleted(self) -> RepositoryQuerySet:
        return RepositoryQuerySet(self.model, using=self._db).exclude(deleted_at=None)


class Repository(models.Model):
    class Mode(models.TextChoices):
        OFF = "off"
        DRY_RUN = "dry_run"  # records what it would have done
        ON = "on"

    full_name = models.CharField(max_length=200)
    github_id = models.BigIntegerField(null=True, unique=True)  # None until it is first synced
    default_branch = models.TextField(default="main")
    web_url = models.TextField(default="")  # for links only; never requested
    codeowners = models.TextField(default="")
    is_public = models.BooleanField(default=False)
    is_simulated = models.BooleanField(default=False)
    # The bot comments only on attempts that finish after this, so a backfill posts nothing.
    comment_since = models.DateTimeField(null=True)
    rerun_mode = models.TextField(choices=Mode, default=Mode.OFF)
    # Also re-runs what is unproven: failures that lean not yours, and a tracked branch's first red run.
    unproven_rerun_mode = models.TextField(choices=Mode, default=Mode.OFF)
    reruns_per_run = models.PositiveSmallIntegerField(default=1)
    reruns_per_day = models.PositiveSmallIntegerField(default=20)
    check_mode = models.TextField(choices=Mode, default=Mode.OFF)  # on: the check run follows the gate
    # Issues may be opened. Only a flake that strikes after this opens one by itself.
    issues_since = models.DateTimeField(null=True)
    issue_threshold = models.PositiveSmallIntegerField(null=True)  # pull requests hit; None: only by a click
    issues_per_day = models.PositiveSmallIntegerField(default=3)
    # Passes of runs before this day are gone, and what was derived from them is final.
    pruned_before = models.DateField(null=True)
    added_at = models.DateTimeField(default=timezone.now)
    deleted_at = models.DateTimeField(null=True)  # it is hidden, and a worker is removing its rows

    objects = RepositoryManager()

    class Meta:
        constraints = [models.UniqueConstraint(Lower("full_name"), name="repository_name")]

    @property
    def owner(self) -> str:
        return self.full_name.partition("/")[0]

    @property
    def name(self) -> str:
        return self.full_name.partition("/")[2]

    @property
    def has_reruns(self) -> bool:
        """True if either kind of automatic re-run is on, or in a dry run."""
        return self.rerun_mode != self.Mode.OFF or self.unproven_rerun_mode != self.Mode.OFF


class Commit(models.Model):
    """A commit of a tracked branch, reached from its tip through first parents."""

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="commits", db_index=False)
    branch = models.TextField()
    sha = models.CharField(max_length=64)
    parent_sha = models.CharField(max_length=64, default="")
    title = models.TextField(default="")
    author = models.TextField(default="")
    committed_at = models.DateTimeField()
    # The commit's date, moved where needed so that it is later than its parent's. Order by this.
    landed_at = models.DateTimeField()
    is_revert = models.BooleanField(default=False)  # its title says that it undoes another commit

    class Meta:
        constraints = [models.UniqueConstraint("repository", "branch", "sha", name="commit_on_branch")]
        indexes = [
            models.Index(fields=["repository"], condition=models.Q(is_revert=True), name="commit_reverts"),
            models.Index(fields=["repository", "branch", "landed_at"], name="commit_order"),
        ]


class PullRequest(models.Model):
    repository = models.ForeignKey(Repository, models.CASCADE, related_name="pulls", db_index=False)
    number = models.IntegerField()
    title = models.TextField(default="")
    author = models.TextField(default="")
    is_fork = models.BooleanField(default=False)
    head_repository_id = models.BigIntegerField(null=True)
    head_branch = models.TextField(default="")
    head_sha = models.CharField(max_length=64, default="")
    base_branch = models.TextField(default="")
    merge_sha = models.CharField(max_length=64, default="")  # set only once it is merged
    opened_at = models.DateTimeField(null=True)
    updated_at = models.DateTimeField(null=True)  # GitHub's, so that a late event changes nothing
    closed_at = models.DateTimeField(null=True)
    merged_at = models.DateTimeField(null=True)
    # The bot has been told of it, and keeps what it said up to date. A backfill alone never sets this.
    is_followed = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint("repository", "number", name="pull_number")]
        indexes = [
            models.Index(fields=["repository", "merge_sha"], name="pull_merge"),
            models.Index(fields=["repository", "head_branch"], name="pull_branch"),
        ]
