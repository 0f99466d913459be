"""Is CI getting better, and where does it hurt?"""

import math
from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta

import pandas as pd
from django.db.models import Exists, Max, OuterRef, Q, QuerySet, Sum
from django.utils import timezone

from analysis.stats.enums import MOST_URGENT_FIRST, State, Verdict
from analysis.stats.rates import Rate, Z
from history.models import Attempt, AutomationEvent, DailyRollup, Repository, Test
from history.queries.periods import Steps
from history.queries.run_search import most_urgent_verdicts
from history.queries.tests import Listed, TestSearch, list_tests
from history.queries.window import Scope, Window

SHOWN = 6  # tests in each short list
SPARK_DAYS = 30


@dataclass(frozen=True)
class Totals:
    flaky_runs: Rate  # that a flake turned red, among all runs
    red_runs: int
    hidden_runs: int  # a test failed, and a retry inside the job hid it
    pulls_blocked: int  # that a flake turned red
    reruns: int
    minutes_lost: int
    rescued: int  # runs that the gate, the check or an automatic re-run got through


@dataclass(frozen=True)
class Trend:
    steps: Steps
    flaky_runs: list[Rate]
    by_verdict: dict[Verdict, list[int]]  # runs with a failure, each under its most urgent verdict


@dataclass(frozen=True)
class Shortlist:
    count: int
    tests: list[Test]


@dataclass(frozen=True)
class Overview:
    totals: Totals
    before: Totals | None  # None when the period before had no runs
    trend: Trend
    fix_first: list[Listed]
    states: dict[State, int]
    new_this_week: Shortlist  # turned flaky or broken
    resolved: Shortlist  # in the period

    @property
    def has_changed(self) -> bool:
        """Flakes turn more or fewer runs red than before, by a difference that chance hardly gives."""
        if self.before is None:
            return False
        now, before = self.totals.flaky_runs, self.before.flaky_runs
        pooled = Rate(now.flakes + before.flakes, now.runs + before.runs).value
        noise = Z * math.sqrt(pooled * (1 - pooled) * (1 / max(now.runs, 1) + 1 / before.runs))
        return abs(now.value - before.value) > noise

    @property
    def direction(self) -> str:
        """Is CI getting better?"""
        if self.before is None:
            return "There are no earlier runs to compare this period with."
        if not self.has_changed:
            return "About as flaky as in the period before: the difference could be chance."
        if self.totals.flaky_runs.value < self.before.flaky_runs.value:
            return "Getting better: flakes turn fewer runs red than in the period before."
        return "Getting worse: flakes turn more runs red than in the period before."


@dataclass(frozen=True)
class ListedRepository:
    repository: Repository
    flaky_runs: Rate
    daily: list[Rate]  # oldest first
    flaky_tests: int
    broken_tests: int
    has_runs: bool  # ever


def overview_of(window: Window) -> Overview:
    scope = window.scope
    before = totals_of(Window(scope.before)) if scope.before else None
    ranked = list_tests(window, TestSearch(order="impact"), 0, SHOWN)
    tests = scope.repository.tests.filter(joined_to=None)
    ailing = [State.FLAKY, State.BROKEN]
    since = Q(state_since__date__gte=scope.first_day) if scope.first_day else Q()
    return Overview(
        totals=totals_of(window),
        before=before if before and before.flaky_runs.runs else None,
        trend=_trend(window),
        fix_first=[each for each in ranked.items if each.test.state in ailing and each.failures],
        states=ranked.states,
        new_this_week=_newest(tests.filter(state__in=ailing, state_since__gte=timezone.now() - timedelta(7))),
        resolved=_newest(tests.filter(since, state=State.RESOLVED)),
    )


def totals_of(window: Window) -> Totals:
    sums, failures = window.days.sum(), window.failures
    blocked = failures["pull"][failures["is_flake"] & ~failures["on_retry"]]
    return Totals(
        flaky_runs=Rate(int(sums["flaky_runs"]), int(sums["runs"])),
        red_runs=int(sums["red_runs"]),
        hidden_runs=int(sums["hidden_runs"]),
        pulls_blocked=int(blocked[blocked > 0].nunique()),
        reruns=int(sums["reruns"]),
        minutes_lost=round(int(sums["seconds_lost"]) / 60),
        rescued=_rescued(window.scope),
    )


def worst_repositories_first(repositories: QuerySet[Repository]) -> list[ListedRepository]:
    """By the share of runs that flakes turned red in the last `SPARK_DAYS`."""
    today = timezone.now().date()
    days = [today - timedelta(back) for back in range(SPARK_DAYS, -1, -1)]
    rollups = DailyRollup.objects.filter(repository__in=repositories)
    recent = rollups.filter(day__gte=days[0]).values_list("repository", "day")
    daily = {(pk, day): Rate(*sums) for pk, day, *sums in recent.annotate(Sum("flaky_runs"), Sum("runs"))}
    with_runs = dict(rollups.values_list("repository").annotate(Max("day")))
    ailing = Test.objects.filter(repository__in=repositories, state__in=[State.FLAKY, State.BROKEN])
    states: defaultdict[tuple[int, str], int] = defaultdict(int)
    for pk, state, joined_to in ailing.values_list("repository", "state", "joined_to"):
        states[pk, state] += not joined_to
    listed = []
    for repository in repositories.defer("codeowners"):
        pk = repository.pk
        rates = [daily.get((pk, day), Rate(0, 0)) for day in days]
        total = Rate(sum(rate.flakes for rate in rates), sum(rate.runs for rate in rates))
        flaky, broken = states[pk, State.FLAKY], states[pk, State.BROKEN]
        listed.append(ListedRepository(repository, total, rates, flaky, broken, pk in with_runs))
    return sorted(listed, key=lambda each: (-each.flaky_runs.value, each.repository.full_name.lower()))


def _trend(window: Window) -> Trend:
    steps, days = Steps.over(window.scope), window.days
    dates = pd.to_datetime(days.index).to_numpy()
    rates = map(Rate, steps.sums(dates, days["flaky_runs"]), steps.sums(dates, days["runs"]))
    runs = most_urgent_verdicts(window.failures)
    by_verdict = {each: steps.sums(runs["day"][runs["verdict"] == each.value]) for each in MOST_URGENT_FIRST}
    return Trend(steps, list(rates), by_verdict)


def _newest(tests: QuerySet[Test]) -> Shortlist:
    return Shortlist(tests.count(), list(tests.order_by("-state_since", "pk")[:SHOWN]))


def _rescued(scope: Scope) -> int:
    """One job's gate may pass while another's blocks, and a re-run may fail too: those were not rescued."""
    attempts, kind = Attempt.objects.filter(run=OuterRef("run")), AutomationEvent.Kind
    went_green = Exists(attempts.filter(number__gt=OuterRef("attempt_number"), conclusion="success"))
    stayed_red = Exists(attempts.filter(number=OuterRef("attempt_number"), conclusion="failure"))
    acted = scope.repository.automation_events.filter(
        scope.run_filter("run__"), passed=True, is_dry_run=False
    )
    helped = acted.filter(
        Q(kind=kind.CHECK) | Q(~stayed_red, kind=kind.GATE) | Q(went_green, kind=kind.RERUN)
    ).exclude(run=None)
    return helped.values("run").distinct().count()
