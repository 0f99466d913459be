"""Loads what each owner's flakes cost across repositories: the table by owner, and one owner's page."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from analysis.codeowners import is_name_for
from analysis.stats.enums import State
from analysis.stats.rates import Rate
from history.expressions import Among
from history.models import Quarantine, Repository, Test
from history.queries.comparison import Comparison, LikeForLike
from history.queries.date_buckets import MOST_BUCKETS, DateBuckets
from history.queries.flake_costs import FlakeCost, costs_by, load_flakes, load_lost_jobs
from history.queries.ownership import NO_OWNER, OwnedTest, Ownership
from history.queries.period import Period
from history.queries.repositories import KNOWS_TESTS, DailyRuns, chart_buckets, totals_by_repository

TESTS_SHOWN = 50  # on an owner's page; each repository's list of tests has the rest
_NO_TEST = 0  # in place of a test's id, for a job that failed with no test to blame


@dataclass(frozen=True)
class OwnerFigures:
    """One owner's figures, in all their repositories or in one."""

    cost: FlakeCost
    cost_before: FlakeCost  # without the time lost
    runs: int  # all runs of those repositories, whoever's tests they ran
    runs_before: int
    is_like_for_like: bool  # the same repositories had runs in both periods
    flaky_tests: int
    broken_tests: int
    knows_tests: bool  # False if those repositories have no test that we have judged

    @property
    def comparison(self) -> Comparison:
        now = Rate(self.cost.flaky_runs, self.runs)
        return Comparison(now, Rate(self.cost_before.flaky_runs, self.runs_before))


@dataclass(frozen=True)
class OwnerRow:
    owner: str  # or NO_OWNER
    figures: OwnerFigures
    quarantines: list[Quarantine]

    @property
    def label(self) -> str:
        return owner_label(self.owner)

    @property
    def overdue(self) -> int:
        return sum(quarantine.is_overdue for quarantine in self.quarantines)

    @property
    def suspended(self) -> int:
        return sum(quarantine.is_suspended for quarantine in self.quarantines)


@dataclass(frozen=True)
class OwnerDetail:
    row: OwnerRow
    comparison: LikeForLike
    buckets: DateBuckets
    trend: list[Rate]  # for each bucket, the share of runs that the owner's flakes turned red
    lead_in_rates: list[Rate]  # the same for each of `buckets.lead_in`
    tests: list[tuple[Test, FlakeCost]]  # the first `TESTS_SHOWN`
    test_count: int
    without_test: FlakeCost | None  # of jobs that flaked with no test to blame
    by_repository: list[tuple[Repository, OwnerFigures]]


def owner_label(owner: str) -> str:
    return "No owner" if owner == NO_OWNER else owner


class OwnerStats:
    """The flakes of some repositories in a period and in the one before, each put down to its owners."""

    def __init__(self, ownership: Ownership, repositories: Sequence[Repository], period: Period) -> None:
        self._ownership = ownership
        self._repositories = repositories
        self._period = period
        self.totals = totals_by_repository(repositories, period)
        self.totals_before = totals_by_repository(repositories, period.before)
        self.flakes = load_flakes(repositories, period)
        self.flakes_before = self.flakes[:0]
        if period.before:
            self.flakes_before = load_flakes(repositories, period.before)

    def rows(self) -> list[OwnerRow]:
        """Return the owners who have something to show, the costliest first and `NO_OWNER` last."""
        quarantines = self._ownership.quarantines_by_owner()
        owners = sorted(self._tests.keys() | quarantines.keys())
        pairs = []
        for number, owner in enumerate(owners):
            for test in self._tests[owner]:
                pairs.append((test.id, number))
        tests = pd.DataFrame(pairs, columns=["test", "owner"], dtype="int64")
        lost_jobs = load_lost_jobs(self.flakes)
        costs = costs_by("owner", self.flakes.merge(tests, on="test"), lost_jobs.merge(tests, on="test"))
        costs_before = costs_by("owner", self.flakes_before.merge(tests, on="test"))

        rows = []
        for number, owner in enumerate(owners):
            repositories = self._ownership.repositories_of(owner)
            cost = costs.get(number, FlakeCost())
            cost_before = costs_before.get(number, FlakeCost())
            figures = self._figures(repositories, self._tests[owner], cost, cost_before)
            rows.append(OwnerRow(owner, figures, quarantines[owner]))
        return sorted(rows, key=lambda row: (row.owner == NO_OWNER, _costliest_first(row.figures.cost)))

    def tests_of(self, owners: Iterable[str]) -> list[OwnedTest]:
        """Return these owners' tests that are flaky or broken, or flaked in either period."""
        tests = set()
        for name in owners:
            for owner, owned_tests in self._tests.items():
                if is_name_for(name, owner):
                    tests.update(owned_tests)
        return sorted(tests)

    def figures_of(self, tests: list[OwnedTest]) -> OwnerFigures:
        """Return the figures of several owners' tests together, without the time lost."""
        costs = costs_by("repository", _rows_of(tests, self.flakes))
        costs_before = costs_by("repository", _rows_of(tests, self.flakes_before))
        total = FlakeCost.add(list(costs.values()))
        total_before = FlakeCost.add(list(costs_before.values()))
        return self._figures(self._repositories, tests, total, total_before)

    def detail(self, owner: str) -> OwnerDetail:
        """Return one owner's page. The stats must be of that owner's repositories."""
        owned = self._tests[owner]
        flakes = _rows_of(owned, self.flakes)
        lost_jobs = _rows_of(owned, load_lost_jobs(flakes))

        costs = costs_by("repository", flakes, lost_jobs)
        costs_before = costs_by("repository", _rows_of(owned, self.flakes_before))
        by_repository = []
        for repository in self._repositories:
            tests = [test for test in owned if test.repository_id == repository.pk]
            cost = costs.get(repository.pk, FlakeCost())
            cost_before = costs_before.get(repository.pk, FlakeCost())
            by_repository.append((repository, self._figures([repository], tests, cost, cost_before)))
        by_repository.sort(key=lambda pair: (_costliest_first(pair[1].cost), pair[0].full_name.lower()))

        total = FlakeCost.add(list(costs.values()))
        total_before = FlakeCost.add(list(costs_before.values()))
        figures = self._figures(self._repositories, owned, total, total_before)
        test_costs = costs_by("test", flakes, lost_jobs)
        ranked_ids = _rank_tests(owned, test_costs)
        buckets = chart_buckets(self._repositories, self._period, MOST_BUCKETS)
        return OwnerDetail(
            row=OwnerRow(owner, figures, self._ownership.quarantines_by_owner()[owner]),
            comparison=LikeForLike([figures.comparison for _, figures in by_repository]),
            buckets=buckets,
            trend=self._trend(flakes, buckets),
            lead_in_rates=self._lead_in_rates(owner, buckets),
            tests=_load_tests(ranked_ids[:TESTS_SHOWN], test_costs),
            test_count=len(ranked_ids),
            without_test=test_costs.get(_NO_TEST),
            by_repository=by_repository,
        )

    @cached_property
    def _tests(self) -> dict[str, list[OwnedTest]]:
        """Each owner's tests that are flaky or broken, or flaked in either period. It is a defaultdict."""
        return self._tests_by_owner(np.union1d(self.flakes["test"], self.flakes_before["test"]).tolist())

    def _tests_by_owner(self, flaked_ids: list[int]) -> dict[str, list[OwnedTest]]:
        by_owner = self._ownership.tests_by_owner(self._repositories, flaked_ids)
        if _NO_TEST in flaked_ids:
            by_owner[NO_OWNER].append(OwnedTest(_NO_TEST, repository_id=0, state=State.HEALTHY))
        return by_owner

    @cached_property
    def _ids_with_tests(self) -> set[int]:
        repositories = Repository.objects.filter(Among("pk", self.totals), KNOWS_TESTS)
        return set(repositories.values_list("pk", flat=True))

    def _figures(
        self, repositories: Sequence[Repository], tests: list[OwnedTest], cost: FlakeCost, before: FlakeCost
    ) -> OwnerFigures:
        states = Counter(test.state for test in tests)
        ids = [repository.pk for repository in repositories]
        with_runs = {pk for pk in ids if self.totals[pk].runs}
        with_runs_before = {pk for pk in ids if self.totals_before[pk].runs}
        return OwnerFigures(
            cost=cost,
            cost_before=before,
            runs=sum(self.totals[pk].runs for pk in ids),
            runs_before=sum(self.totals_before[pk].runs for pk in ids),
            is_like_for_like=with_runs == with_runs_before,
            flaky_tests=states[State.FLAKY],
            broken_tests=states[State.BROKEN],
            knows_tests=any(pk in self._ids_with_tests for pk in ids),
        )

    def _lead_in_rates(self, owner: str, buckets: DateBuckets) -> list[Rate]:
        flakes = load_flakes(self._repositories, buckets.lead_in.period)
        owned = self._tests_by_owner(flakes["test"].unique().tolist())[owner]
        owned_ids = [test.id for test in owned]
        return self._trend(flakes[flakes["test"].isin(owned_ids)], buckets.lead_in)

    def _trend(self, flakes: pd.DataFrame, buckets: DateBuckets) -> list[Rate]:
        red_runs = flakes[~flakes["on_retry"]].drop_duplicates("run")
        of_everyone = DailyRuns(self._repositories, buckets.period).rates(self._repositories, buckets)
        trend = []
        for flaky_runs, rate in zip(buckets.count(red_runs["day"]), of_everyone, strict=True):
            trend.append(Rate(flaky_runs, rate.runs))
        return trend


def _rows_of(tests: list[OwnedTest], table: pd.DataFrame) -> pd.DataFrame:
    return table[table["test"].isin([test.id for test in tests])]


def _costliest_first(cost: FlakeCost) -> tuple[int, int, int]:
    return -cost.pulls_blocked, -cost.flaky_runs, -cost.flakes


def _rank_tests(tests: list[OwnedTest], costs: dict[int, FlakeCost]) -> list[int]:
    """Return the ids of those that are flaky or broken, or flaked in the period. Broken ones come first."""
    ranks = {}
    for test in tests:
        needs_fixing = test.state in (State.FLAKY, State.BROKEN)
        if test.id != _NO_TEST and (needs_fixing or test.id in costs):
            cost = costs.get(test.id, FlakeCost())
            ranks[test.id] = (test.state != State.BROKEN, not needs_fixing, _costliest_first(cost), test.id)
    return sorted(ranks, key=ranks.__getitem__)


def _load_tests(test_ids: list[int], costs: dict[int, FlakeCost]) -> list[tuple[Test, FlakeCost]]:
    tests = Test.objects.in_bulk(test_ids)
    return [(tests[test_id], costs.get(test_id, FlakeCost())) for test_id in test_ids]
