"""Decides whether a test ran in a job.

It did if the job's files name it as passed or failed. A quiet log names only the failures, so a job can
also have implied passes: then every test that its variant is known to run did too, unless the job names
it as skipped, or the test is absent from the code that the job tested (`analysis.stats.absences`).
"""

from collections import Counter
from datetime import UTC, date, datetime

import numpy as np
from django.db.models import QuerySet
from numpy.typing import ArrayLike, NDArray

from analysis.stats.absences import Absence
from analysis.stats.jobs import FOREVER
from history.expressions import Among
from history.models import Job, TestSet, Variant
from history.packing import NOTHING, IdCounts, IdSet


def has_run(
    *, is_named: ArrayLike, is_skipped: ArrayLike, is_known: ArrayLike, has_implied_passes: ArrayLike
) -> NDArray[np.bool_]:
    """Return whether a test ran in a job. Each argument is one flag, or an array for many tests or jobs."""
    is_implied = np.logical_and(has_implied_passes, is_known) & np.logical_not(is_skipped)
    return np.asarray(np.logical_or(is_named, is_implied))


def executed_tests(*, named: IdSet, skipped: IdSet, known: IdSet, has_implied_passes: bool) -> IdSet:
    """Return all the tests for which `has_run` is true."""
    if not has_implied_passes:
        return named
    return IdSet.union([named, known - skipped])


def first_and_last_day(absence: Absence) -> tuple[date, date]:
    """Return the days on which an absence began and ended. Only their rollups depend on it."""
    first = date.min
    last = date.max
    if absence.since > -FOREVER:
        first = datetime.fromtimestamp(absence.since, UTC).date()
    if absence.until < FOREVER:
        last = datetime.fromtimestamp(absence.until, UTC).date()
    return first, last


def count_executions(jobs: QuerySet[Job]) -> IdCounts:
    """Return, for each test id, how many of these jobs ran the test."""
    # Most jobs repeat one another, so each kind is worked out once.
    job_counts = Counter(jobs.values_list("variant", "test_set", "implied_passes"))
    test_sets = TestSet.objects.unpacked(test_set_id for _, test_set_id, _ in job_counts if test_set_id)
    variant_ids = {variant_id for variant_id, _, _ in job_counts}
    known_tests = Variant.objects.filter(Among("pk", variant_ids)).known_tests()

    weighted_sets = []
    for (variant_id, test_set_id, implied_passes), job_count in job_counts.items():
        named, skipped = test_sets.get(test_set_id, (NOTHING, NOTHING))
        executed = executed_tests(
            named=named,
            skipped=skipped,
            known=known_tests[variant_id],
            has_implied_passes=bool(implied_passes),
        )
        weighted_sets.append((executed, job_count))
    return IdCounts.sum(weighted_sets)
