from django.db import models
from django.utils import timezone

from analysis.repeats.luck import Place
from history.models.repositories import Repository
from history.models.results import Test


class RepeatReport(models.Model):
    """The counts of one `flakeboard repeat --report`. Rates, states and verdicts never read them."""

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="repeat_reports", db_index=False)
    key = models.UUIDField()  # chosen by the sender, so that a report sent twice counts once
    test = models.ForeignKey(Test, models.CASCADE, related_name="repeat_reports")
    sha = models.CharField(max_length=64)
    place = models.TextField(choices=[(place, place) for place in Place])
    command = models.TextField()
    passed = models.IntegerField()
    failed = models.IntegerField()
    flakes = models.IntegerField()  # of the failures, those that were CI's flake
    not_run = models.IntegerField()
    # The flake's rate in CI when the report came. The comment can then do without the test's history.
    old_flakes = models.IntegerField()
    old_runs = models.IntegerField()
    received_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint("repository", "key", name="repeat_report_key")]
        indexes = [models.Index(fields=["repository", "sha"], name="repeat_report_commit")]
