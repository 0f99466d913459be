"""Loads what one test's page and API route show."""

from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Case, QuerySet, When

from analysis.stats.enums import State
from analysis.stats.rates import Rate
from history.models import Failure, FailureMode, Quarantine, Test
from history.queries.date_buckets import DateBuckets
from history.queries.failure_output import FailureOutput, load_failure_output
from history.queries.failures import latest_failures, with_context
from history.queries.period_stats import PeriodStats
from history.queries.scope import RunScope
from history.queries.tests_in_scope import find_tests_ever_run
from history.queries.tests_list import TestRow, load_test_row
from history.triage.quarantines import current_quarantine

ROWS_SHOWN = 10  # of the failure modes, and of the latest failures


class Match(NamedTuple):
    """A failure that counts toward a failure mode although its fingerprint is another."""

    failure: Failure  # with its fingerprint loaded
    kind: str  # a `MatchKind`
    earlier: Failure  # of the same mode, to show where its code was before


class ModeDetail(NamedTuple):
    mode: FailureMode
    output: FailureOutput | None  # of its latest failure, without the log
    matches: list[Match]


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
    quarantine: Quarantine | None  # not released, though perhaps overdue or suspended

    @property
    def is_only_intermittent(self) -> bool:
        """True if the test is listed as flaky, although none of its failure modes is a live, known flake."""
        has_flaky_mode = any(mode.state == State.FLAKY for mode in self.failure_modes)
        return self.row.test.state == State.FLAKY and not has_flaky_mode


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
        quarantine=current_quarantine(test),
    )


def _only_runs_elsewhere(test: Test, scope: RunScope) -> bool:
    if not scope.branch and not scope.workflow:
        return False
    return not find_tests_ever_run(scope).holds(test.pk)


def load_mode_details(test: Test, modes: list[FailureMode]) -> list[ModeDetail]:
    """Return each of these failure modes of the test with its latest trace and matches."""
    latest_ids = _latest_failure_ids(test, modes)
    failure_ids = list(latest_ids.values())
    for mode in modes:
        for failure_id, _kind, earlier_id in mode.matches:
            failure_ids += [failure_id, earlier_id]
    failures = with_context(Failure.objects.all()).in_bulk(failure_ids)

    details = []
    for mode in modes:
        matches = []
        for failure_id, kind, earlier_id in mode.matches:
            if failure_id in failures and earlier_id in failures:
                matches.append(Match(failures[failure_id], kind, failures[earlier_id]))
        output = None
        if mode.pk in latest_ids:
            output = load_failure_output(test.repository, failures[latest_ids[mode.pk]], with_log=False)
        details.append(ModeDetail(mode, output, matches))
    return details


def _latest_failure_ids(test: Test, modes: list[FailureMode]) -> dict[int, int]:
    """Return the id of each mode's latest failure, by the mode's id."""
    # Two modes can share a fingerprint, so a failure is told by its time too.
    failures = Failure.objects.counted().filter(test__in=test.all_ids())
    candidates = failures.filter(at__in=[mode.last_at for mode in modes]).order_by("pk")
    latest_ids = {}
    for failure_id, fingerprint_id, at in candidates.values_list("pk", "fingerprint", "at"):
        for mode in modes:
            if at == mode.last_at and fingerprint_id in mode.fingerprint_ids:
                latest_ids[mode.pk] = failure_id
    return latest_ids


def failure_modes_of(test: Test) -> QuerySet[FailureMode]:
    """Return the broken ones, then the flaky ones, then the rest. Within each, the commonest come first."""
    urgency = Case(When(state=State.BROKEN, then=0), When(state=State.FLAKY, then=1), default=2)
    failure_modes = test.failure_modes.select_related("fingerprint__cluster")
    return failure_modes.order_by(urgency, "-failures", "-last_at")
