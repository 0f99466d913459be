"""Loads a repository's overview: whether CI is getting better, and which tests to fix first."""

from dataclasses import dataclass
from datetime import timedelta
from itertools import compress

import pandas as pd
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from analysis.stats.enums import State
from analysis.stats.rates import Rate
from history.models import Attempt, AutomationEvent, Test
from history.packing import IdSet
from history.queries.comparison import Comparison
from history.queries.date_buckets import DateBuckets
from history.queries.list_filters import TestOrder, TestSearch
from history.queries.period_stats import PeriodStats
from history.queries.run_search import RUN_VERDICTS, most_urgent_verdicts
from history.queries.scope import RunScope
from history.queries.tests_in_scope import find_tests_in_scope
from history.queries.tests_list import TestList, list_tests
from history.queries.worst_causes import CauseRow, worst_causes
from history.time_lost import TimeLost

TESTS_SHOWN = 6  # in each short list
_NEEDS_FIXING = (State.FLAKY, State.BROKEN)


@dataclass(frozen=True)
class Totals:
    flaky_runs: Rate  # runs that a flake turned red, among all runs
    red_runs: int
    hidden_runs: int  # a test failed, and a retry inside the job hid it
    pulls_blocked: int  # pull requests that a flake turned red
    reruns: int
    time_lost: TimeLost
    rescued: int  # runs that the gate, the check or an automatic re-run got through


@dataclass(frozen=True)
class Trend:
    """The overview's charts. Each list has a value for each of its buckets."""

    buckets: DateBuckets
    flaky_runs: list[Rate]
    lead_in_rates: list[Rate]  # the `flaky_runs` of `buckets.lead_in`
    by_verdict: dict[str, list[int]]  # runs with a failure, each under its most urgent verdict


@dataclass(frozen=True)
class Shortlist:
    count: int
    tests: list[Test]  # the first few


@dataclass(frozen=True)
class Overview:
    totals: Totals
    before: Totals | None  # of the period before; None if that had no runs
    trend: Trend
    causes: list[CauseRow]  # those to fix first
    new_this_week: Shortlist  # turned flaky or broken; with fixed dates, on those days
    resolved: Shortlist  # in the period

    @property
    def comparison(self) -> Comparison:
        return Comparison(self.totals.flaky_runs, self.before.flaky_runs if self.before else Rate(0, 0))


def load_overview(stats: PeriodStats) -> Overview:
    scope = stats.scope
    tests = scope.repository.tests.current()
    changed_in_period = tests
    if scope.first_day:
        changed_in_period = changed_in_period.filter(state_since__date__gte=scope.first_day)
    if scope.last_day:
        changed_in_period = changed_in_period.filter(state_since__date__lte=scope.last_day)
    changed_lately = tests.filter(state_since__gte=timezone.now() - timedelta(days=7))
    if scope.period.has_fixed_dates:
        changed_lately = changed_in_period
    in_scope = find_tests_in_scope(stats)
    return Overview(
        totals=_totals(stats),
        before=_totals_of_period_before(scope),
        trend=_trend(stats),
        causes=worst_causes(stats, TESTS_SHOWN),
        new_this_week=_shortlist(changed_lately.filter(state__in=_NEEDS_FIXING), in_scope),
        resolved=_shortlist(changed_in_period.filter(state=State.RESOLVED), in_scope),
    )


def load_most_urgent_tests(stats: PeriodStats) -> TestList:
    """Return what to fix first by test, and not by cause. Only the API gives it."""
    tests = list_tests(stats, TestSearch(order=TestOrder.IMPACT), offset=0, limit=TESTS_SHOWN)
    to_fix = [row for row in tests.items if row.test.state in _NEEDS_FIXING and row.failures]
    return TestList(tests.count, tests.states, to_fix)


def _totals(stats: PeriodStats) -> Totals:
    sums = stats.days.sum()
    failures = stats.failures
    blocked_a_pull = failures["is_flake"] & ~failures["on_retry"] & (failures["pull"] > 0)
    return Totals(
        flaky_runs=Rate(int(sums["flaky_runs"]), int(sums["runs"])),
        red_runs=int(sums["red_runs"]),
        hidden_runs=int(sums["hidden_runs"]),
        pulls_blocked=int(failures["pull"][blocked_a_pull].nunique()),
        reruns=int(sums["reruns"]),
        time_lost=TimeLost(int(sums["seconds_lost"]), int(sums["untimed_jobs"])),
        rescued=_count_rescued_runs(stats.scope),
    )


def _totals_of_period_before(scope: RunScope) -> Totals | None:
    if scope.before is None:
        return None
    totals = _totals(PeriodStats(scope.before))
    if not totals.flaky_runs.runs:
        return None
    return totals


def _trend(stats: PeriodStats) -> Trend:
    buckets = DateBuckets.for_scope(stats.scope)
    lead_in_stats = stats.during(buckets.lead_in.period)

    failed_runs = most_urgent_verdicts(stats.failures)
    by_verdict = {}
    for verdict in RUN_VERDICTS:
        by_verdict[verdict] = buckets.count(failed_runs["day"][failed_runs["verdict"] == str(verdict)])
    return Trend(
        buckets=buckets,
        flaky_runs=_flaky_run_rates(stats, buckets),
        lead_in_rates=_flaky_run_rates(lead_in_stats, buckets.lead_in),
        by_verdict=by_verdict,
    )


def _flaky_run_rates(stats: PeriodStats, buckets: DateBuckets) -> list[Rate]:
    days = pd.to_datetime(stats.days.index).to_numpy()
    flaky_run_counts = buckets.sum(days, stats.days["flaky_runs"])
    run_counts = buckets.sum(days, stats.days["runs"])
    return list(map(Rate, flaky_run_counts, run_counts))


def _shortlist(tests: QuerySet[Test], in_scope: IdSet | None) -> Shortlist:
    """Count those of the tests that are in scope, and load the few whose state changed last."""
    test_ids = list(tests.order_by("-state_since", "pk").values_list("pk", flat=True))
    if in_scope is not None:
        test_ids = list(compress(test_ids, in_scope.holds(test_ids)))
    shown = Test.objects.filter(pk__in=test_ids[:TESTS_SHOWN]).order_by("-state_since", "pk")
    return Shortlist(len(test_ids), list(shown))


def _count_rescued_runs(scope: RunScope) -> int:
    """Count the runs that the gate, the check or an automatic re-run got through.

    One job's gate may pass while another's blocks, and a re-run may fail too. Those runs were not rescued.
    """
    attempts = Attempt.objects.filter(run=OuterRef("run"))
    went_green = Exists(attempts.filter(number__gt=OuterRef("attempt_number"), conclusion="success"))
    stayed_red = Exists(attempts.filter(number=OuterRef("attempt_number"), conclusion="failure"))
    by_check = Q(kind=AutomationEvent.Kind.CHECK)
    by_gate = Q(~stayed_red, kind=AutomationEvent.Kind.GATE)
    by_rerun = Q(went_green, kind=AutomationEvent.Kind.RERUN)

    events = scope.repository.automation_events.filter(scope.run_filter("run__")).exclude(run=None)
    rescues = events.filter(by_check | by_gate | by_rerun, passed=True, is_dry_run=False)
    return rescues.values("run").distinct().count()
