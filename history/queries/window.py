"""A period of a repository, summed from its daily rollups."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property

import numpy as np
import pandas as pd
from django.db.models import Q, QuerySet
from django.utils import timezone
from numpy.typing import ArrayLike

from analysis.stats.rates import Rate
from history import packing
from history.models import DailyRollup, Repository, Test
from history.models.runs import RunQuerySet
from history.packing import IdCounts, IdSet, Ints
from history.rollups import FAILURE_COLUMNS, VERDICT_CODES

CHANGES = ":changes"  # as a branch: everything that isn't a tracked branch. No real name has a colon.
TOTALS = ("runs", "red_runs", "flaky_runs", "hidden_runs", "reruns", "seconds_lost")


@dataclass(frozen=True)
class Scope:
    repository: Repository
    days: int | None = 30  # today and this many days before it; None for all
    branch: str = ""  # a tracked branch, CHANGES, or empty for all
    workflow: str = ""
    last_day: date | None = None  # None for today

    @property
    def first_day(self) -> date | None:
        return None if self.days is None else (self.last_day or timezone.now().date()) - timedelta(self.days)

    @property
    def before(self) -> "Scope | None":
        """The period of the same length that ends where this one begins."""
        return replace(self, last_day=self.first_day - timedelta(1)) if self.first_day else None

    def rollups(self) -> QuerySet[DailyRollup]:
        wanted = {"day__gte": self.first_day, "day__lte": self.last_day, "workflow": self.workflow}
        rollups = self.repository.rollups.filter(**{name: value for name, value in wanted.items() if value})
        return (
            rollups.filter(branch="" if self.branch == CHANGES else self.branch) if self.branch else rollups
        )

    def runs(self) -> RunQuerySet:
        return self.repository.runs.filter(self.run_filter())

    def run_filter(self, path: str = "") -> Q:
        """For any query that reaches a run through `path`, such as "job__attempt__run__"."""
        wanted: dict[str, object] = {}
        if self.first_day:
            wanted["created_at__gte"] = pd.Timestamp(self.first_day, tz="UTC").to_pydatetime()
        if self.last_day:
            wanted["created_at__lt"] = pd.Timestamp(self.last_day + timedelta(1), tz="UTC").to_pydatetime()
        if self.workflow:
            wanted["workflow"] = self.workflow
        if self.branch:
            wanted |= (
                {"is_tracked": False}
                if self.branch == CHANGES
                else {"is_tracked": True, "branch": self.branch}
            )
        return Q(**{path + name: value for name, value in wanted.items()})


class Window:
    """Its cost grows with the days and the failures in it, not with the passes."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope

    @cached_property
    def days(self) -> pd.DataFrame:
        """`TOTALS` for each day that had runs, oldest first."""
        rows = pd.DataFrame(list(self.scope.rollups().values_list("day", *TOTALS)), columns=["day", *TOTALS])
        return rows.groupby("day").sum().astype("int64")

    @cached_property
    def failures(self) -> pd.DataFrame:
        """A row a counted failure: `FAILURE_COLUMNS`, and the `day` of its run.

        `test` is the present id of a renamed test, and `pull` a number; either is 0 for none.
        `at` is in seconds since the epoch.
        """
        stored = list(self.scope.rollups().values_list("day", "failures"))
        parts = [packing.unpack_columns(blob, len(FAILURE_COLUMNS)) for _, blob in stored]
        table = np.concatenate([np.empty((len(FAILURE_COLUMNS), 0), np.int64), *parts], axis=1)
        columns: dict[str, object] = dict(zip(FAILURE_COLUMNS, table, strict=True))
        for old, new in self._joined.items():
            table[0, table[0] == old] = new
        for flag in ("is_flake", "is_first_try", "on_retry"):
            columns[flag] = table[FAILURE_COLUMNS.index(flag)] > 0
        codes = table[FAILURE_COLUMNS.index("verdict")]
        columns["verdict"] = pd.Categorical.from_codes(
            codes, pd.Index([each.value for each in VERDICT_CODES])
        )
        days = np.array([day for day, _ in stored], "datetime64[D]").astype("datetime64[s]")
        return pd.DataFrame({**columns, "day": days.repeat([part.shape[1] for part in parts])}, copy=False)

    @cached_property
    def flakes(self) -> "pd.Series[int]":
        """By test id, the first tries that flaked. Tests with none are left out."""
        failures = self.failures
        tests = failures["test"].to_numpy()
        chosen = failures["is_flake"].to_numpy() & failures["is_first_try"].to_numpy() & (tests > 0)
        ids, counts = np.unique(tests[chosen], return_counts=True)
        return pd.Series(counts, ids)

    def runs_of(self, test_ids: Sequence[int] | Ints) -> Ints:
        """The first tries of each test that passed or failed."""
        named, unnamed = self._first_tries
        runs = IdCounts.add([named, IdCounts.sum(unnamed)]).at(test_ids)
        for new in set(self._joined.values()):
            names = [new, *(old for old, present in self._joined.items() if present == new)]
            # A pass that names no test is one run, under however many names the test is known.
            runs[np.asarray(test_ids) == new] = named.at(names).sum() + sum(
                count for known, count in unnamed if known.holds(names).any()
            )
        return runs

    def rates(self, test_ids: Sequence[int]) -> dict[int, Rate]:
        flakes = self.flakes.reindex(list(test_ids), fill_value=0).tolist()
        runs = self.runs_of(test_ids).tolist()
        return {test_id: Rate(*counts) for test_id, *counts in zip(test_ids, flakes, runs, strict=True)}

    @cached_property
    def _first_tries(self) -> tuple[IdCounts, list[tuple[IdSet, int]]]:
        """Those that named the test, and how many didn't for each variant's known tests."""
        named, unnamed = [], Counter[int]()
        for test_runs, unnamed_runs in self.scope.rollups().values_list("test_runs", "unnamed_runs"):
            named.append(IdCounts.unpack(test_runs))
            unnamed.update({int(variant): count for variant, count in unnamed_runs.items()})
        known = self.scope.repository.variants.filter(pk__in=list(unnamed)).known_tests()
        return IdCounts.add(named), [(ids, unnamed[pk]) for pk, ids in known.items()]

    @cached_property
    def _joined(self) -> dict[int, int]:
        return Test.objects.joined_in(self.scope.repository)


def count_distinct(values: ArrayLike, by: ArrayLike) -> "pd.Series[int]":
    """For each id of `by`, its different `values`, less the 0 that stands for none."""
    values, by = np.asarray(values, np.int64), np.asarray(by, np.int64)
    # Pairs made into one number are told apart several times as fast.
    width = values.max(initial=0) + 1
    return pd.Series(pd.unique((by * width + values)[values > 0]) // width).value_counts(sort=False)
