"""Finds the tests that belong to a branch, a workflow or a pair of dates."""

import numpy as np

from history.models import Test
from history.packing import IdCounts, IdSet
from history.queries.period import Period
from history.queries.period_stats import PeriodStats
from history.queries.scope import RunScope


def find_tests_in_scope(stats: PeriodStats) -> IdSet | None:
    """Return the current ids of the tests that the scope's lists should show. None stands for all tests.

    A period like "the last 7 days" leaves out no test: one that didn't run this week may still be flaky.
    """
    scope = stats.scope
    if scope.period.has_fixed_dates:
        return _ran_in_period(stats)
    if scope.branch or scope.workflow:
        return find_tests_ever_run(scope)
    return None


def find_tests_ever_run(scope: RunScope) -> IdSet:
    """Return the current ids of the tests that have run in the scope's branch and workflow, at any time."""
    if scope.branch:
        ids = IdSet.union(_named_and_implied(scope.during(Period(None))))
    else:
        # Variants belong to a workflow, and are far fewer than years of rollups.
        variants = scope.repository.variants.all()
        if scope.workflow:
            variants = variants.filter(workflow=scope.workflow)
        ids = IdSet.union(variants.known_tests().values())
    return _with_current_ids(ids, scope)


def _ran_in_period(stats: PeriodStats) -> IdSet:
    named, implied = _named_and_implied(stats.scope)
    named = _with_current_ids(named, stats.scope)
    # A variant also knows tests that were added after these days, or removed before them.
    unsure = np.array((_with_current_ids(implied, stats.scope) - named).tolist(), np.int64)
    ran = unsure[stats.run_counter.totals(unsure) > 0]
    return IdSet.union([named, IdSet.of(ran)])


def _named_and_implied(scope: RunScope) -> tuple[IdSet, IdSet]:
    """Return the tests that the scope's runs named, and those known in its variants with implied passes."""
    run_counts = []
    variant_ids: set[int] = set()
    for test_runs, unnamed_runs in scope.rollups().values_list("test_runs", "unnamed_runs").distinct():
        run_counts.append(IdCounts.unpack(test_runs))
        variant_ids.update(map(int, unnamed_runs))
    known_tests = scope.repository.variants.filter(pk__in=variant_ids).known_tests()
    return IdCounts.add(run_counts).positive(), IdSet.union(known_tests.values())


def _with_current_ids(ids: IdSet, scope: RunScope) -> IdSet:
    """Replace the id of each renamed test's old name with the test's current id."""
    old_ids = []
    current_ids = set()
    for old_id, current_id in Test.objects.joined_in(scope.repository).items():
        if ids.holds(old_id):
            old_ids.append(old_id)
            current_ids.add(current_id)
    return IdSet.union([ids - IdSet.of(old_ids), IdSet.of(list(current_ids))])
