"""Loads what one test's page and API route show."""

from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Case, QuerySet, When
from django.utils import timezone

from analysis.stats.enums import State
from analysis.stats.rates import Rate
from history.models import Failure, FailureMode, Quarantine, Test
from history.queries.date_buckets import DateBuckets
from history.queries.failures import latest_failures
from history.queries.period_stats import PeriodStats
from history.queries.scope import RunScope
from history.queries.tests_in_scope import find_tests_ever_run
from history.queries.tests_list import TestRow, load_test_row

ROWS_SHOWN = 10  # of the failure modes, and of the latest failures


class Match(NamedTuple):
    """A failure that counts toward a failure mode although its fingerprint is another."""

    failure: Failure  # with its fingerprint loaded
    kind: str  # a `MatchKind`
    earlier: Failure  # of the same mode, to show where its code was before


@dataclass(frozen=True)
class TestDetail:
    row: TestRow  # the same figures as in the list of tests
    old_names: list[Test]
    buckets: DateBuckets
    rates: list[Rate]  # one for each bucket
    lead_in_rates: list[Rate]  # one for each of `buckets.lead_in`
    only_runs_elsewhere: bool  # it has never run in the branch and workflow that are chosen
    passed_on_retry: int  # failures that a retry inside the job hid
    failure_modes: list[FailureMode]  # of all time, with their fingerprints and clusters loaded
    failure_mode_count: int
    latest_failures: list[Failure]  # of all time
    quarantine: Quarantine | None  # not released, though perhaps overdue

    @property
    def is_only_intermittent(self) -> bool:
        """True if the test is listed as flaky, although none of its failure modes is a live, known flake."""
        has_flaky_mode = any(mode.state == State.FLAKY for mode in self.failure_modes)
        return self.row.test.state == State.FLAKY and not has_flaky_mode

    @property
    def is_overdue(self) -> bool:
        return self.quarantine is not None and self.quarantine.expires_at <= timezone.now()


def load_test_detail(stats: PeriodStats, test: Test) -> TestDetail:
    all_time_failures = Failure.objects.counted().filter(test__in=test.all_ids())
    buckets = DateBuckets.for_scope(stats.scope)
    failures = stats.failures[stats.failures["test"] == test.pk]
    failure_modes = failure_modes_of(test)
    row = load_test_row(stats, test.pk)
    return TestDetail(
        row=row,
        old_names=list(test.aliases.all()),
        buckets=buckets,
        rates=stats.rates_by_bucket(test.pk, buckets),
        lead_in_rates=stats.during(buckets.lead_in.period).rates_by_bucket(test.pk, buckets.lead_in),
        only_runs_elsewhere=not row.rate.runs and _only_runs_elsewhere(test, stats.scope),
        passed_on_retry=int(failures["on_retry"].sum()),
        failure_modes=list(failure_modes[:ROWS_SHOWN]),
        failure_mode_count=failure_modes.count(),
        latest_failures=latest_failures(all_time_failures, ROWS_SHOWN),
        quarantine=test.quarantines.filter(released_at=None).order_by("-created_at").first(),
    )


def _only_runs_elsewhere(test: Test, scope: RunScope) -> bool:
    if not scope.branch and not scope.workflow:
        return False
    return not find_tests_ever_run(scope).holds(test.pk)


def load_matches(modes: list[FailureMode]) -> list[tuple[FailureMode, list[Match]]]:
    """Return each failure mode with its latest matches."""
    failure_ids = []
    for mode in modes:
        for failure_id, _kind, earlier_id in mode.matches:
            failure_ids += [failure_id, earlier_id]
    failures = Failure.objects.select_related("fingerprint").defer("packed_excerpt").in_bulk(failure_ids)
    modes_and_matches = []
    for mode in modes:
        matches = []
        for failure_id, kind, earlier_id in mode.matches:
            if failure_id in failures and earlier_id in failures:
                matches.append(Match(failures[failure_id], kind, failures[earlier_id]))
        modes_and_matches.append((mode, matches))
    return modes_and_matches


def failure_modes_of(test: Test) -> QuerySet[FailureMode]:
    """Return the broken ones, then the flaky ones, then the rest. Within each, the commonest come first."""
    urgency = Case(When(state=State.BROKEN, then=0), When(state=State.FLAKY, then=1), default=2)
    failure_modes = test.failure_modes.select_related("fingerprint__cluster")
    return failure_modes.order_by(urgency, "-failures", "-last_at")
