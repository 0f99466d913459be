from typing import Any

from django.db import models

from history.models.repositories import Repository
from work_queue.wakeups import wake_workers


class DailyRollup(models.Model):
    """Totals for one day of one workflow on one branch, which list pages read. See `history.rollups`."""

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="rollups", db_index=False)
    day = models.DateField()  # on which the runs were created, in UTC
    workflow = models.TextField()
    branch = models.TextField()  # a tracked branch, or empty for all changes

    runs = models.IntegerField()
    red_runs = models.IntegerField()  # some attempt was red
    flaky_runs = models.IntegerField()  # a flake made some attempt red
    hidden_runs = models.IntegerField()  # a test failed, and a retry inside the job hid it
    reruns = models.IntegerField()  # attempts that followed one that only flakes had made red
    seconds_lost = models.IntegerField()  # in jobs that only flakes made red
    untimed_jobs = models.IntegerField(default=0)  # those of them whose length we don't know

    test_runs = models.BinaryField()  # an IdCounts: for each test, how many runs named it
    unnamed_runs = models.JSONField()  # by variant id: runs to add to each of the variant's known tests
    # An IdCounts: for each test, how many of those don't count, because it was named, skipped or absent.
    unnamed_exceptions = models.BinaryField(default=b"")
    failures = models.BinaryField()  # one row for each counted failure; see `history.rollups.FAILURE_COLUMNS`

    class Meta:
        db_table = "history_tally"
        constraints = [models.UniqueConstraint("repository", "day", "workflow", "branch", name="tally_day")]


class PassSummary(models.Model):
    """What one variant's jobs ran on one day. Verdicts count a test's passes from these, not from jobs.

    `history.timelines.summaries` keeps them, and `history.timelines.attempt_table` has the packed form.
    """

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="pass_summaries", db_index=False)
    day = models.DateField()  # on which the runs were created, in UTC
    variant = models.ForeignKey("history.Variant", models.CASCADE, related_name="+", db_index=False)
    newest = models.FloatField()  # the latest finish or commit time in it, in seconds since the epoch
    attempts = models.BinaryField()
    ran = models.BinaryField()
    skipped = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint("repository", "day", "variant", name="pass_summary_day")]
        indexes = [models.Index(fields=["variant", "newest"], name="pass_summary_newest")]


class PendingUpdateQuerySet(models.QuerySet["PendingUpdate"]):
    """A pending update is work, so adding one wakes the workers."""

    def create(self, **fields: Any) -> "PendingUpdate":
        update = super().create(**fields)
        wake_workers()
        return update

    def add_all(self, updates: list["PendingUpdate"]) -> None:
        if updates:
            self.bulk_create(updates, batch_size=500)
            wake_workers()


class PendingUpdate(models.Model):
    """Says that verdicts or rollups are out of date, and which.

    It is added in the same transaction as the change, and `verdicts.summarising` deletes it when done.
    """

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="pending_updates")
    since = models.DateTimeField(null=True)  # verdicts from then on may change
    run = models.ForeignKey("history.Run", models.CASCADE, null=True, related_name="+")  # it changed
    test = models.ForeignKey("history.Test", models.CASCADE, null=True, related_name="+")  # it was triaged
    day = models.DateField(null=True)  # its rollups must be rebuilt
    # The run's jobs must be counted again from their stored files first. Set by an upgrade.
    needs_recount = models.BooleanField(default=False)
    is_everything = models.BooleanField(default=False)
    is_live = models.BooleanField(default=False)  # the run's results came as it ran, so they may be news
    marked_at = models.DateTimeField(auto_now_add=True)

    objects = PendingUpdateQuerySet.as_manager()

    class Meta:
        db_table = "history_stalemark"
