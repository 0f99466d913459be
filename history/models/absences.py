from collections import defaultdict
from datetime import UTC, datetime

from django.db import models

from analysis.stats.absences import Absence, Reason
from analysis.stats.jobs import FOREVER
from history.models.diffs import StoredDiff
from history.models.repositories import Repository
from history.models.results import Test


class TestEdit(models.Model):
    """An index of the tests that stored diffs add, skip and remove. See `analysis.diffs.edited_tests`."""

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="test_edits", db_index=False)
    diff = models.ForeignKey(StoredDiff, models.CASCADE, related_name="test_edits")
    happening = models.SmallIntegerField()
    path = models.TextField()
    subject = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["repository", "subject"], name="test_edit_subject")]


class StoredAbsenceQuerySet(models.QuerySet["StoredAbsence"]):
    def by_test(self) -> dict[int, list[Absence]]:
        absences = defaultdict(list)
        for test_id, reason, since, until in self.values_list("test", "reason", "since", "until"):
            absence = Absence(Reason(reason), _as_seconds(since, -FOREVER), _as_seconds(until, FOREVER))
            absences[test_id].append(absence)
        return dict(absences)


class StoredAbsence(models.Model):
    """A stretch in which a test did not run on the default branch. Derived by `history.absences`."""

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="absences")
    test = models.ForeignKey(Test, models.CASCADE, related_name="absences")
    reason = models.TextField(choices=[(reason, reason) for reason in Reason])
    since = models.DateTimeField(null=True)  # None: from the start
    until = models.DateTimeField(null=True)  # None: it lasts

    objects = StoredAbsenceQuerySet.as_manager()

    @classmethod
    def of(cls, repository: Repository, test_id: int, absence: Absence) -> "StoredAbsence":
        since = _time_unless_forever(absence.since)
        until = _time_unless_forever(absence.until)
        return cls(repository=repository, test_id=test_id, reason=absence.reason, since=since, until=until)


def _as_seconds(time: datetime | None, default: float) -> float:
    return time.timestamp() if time else default


def _time_unless_forever(seconds: float) -> datetime | None:
    if abs(seconds) == FOREVER:
        return None
    return datetime.fromtimestamp(seconds, UTC)
