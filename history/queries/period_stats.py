"""Adds up the daily rollups of a period."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from analysis.stats.rates import Rate
from history import packing
from history.models import Test
from history.queries.date_buckets import DateBuckets
from history.queries.period import Period
from history.queries.run_counts import RunCounter
from history.queries.scope import RunScope
from history.rollups import FAILURE_COLUMNS, VERDICT_CODES

TOTALS = ("runs", "red_runs", "flaky_runs", "hidden_runs", "reruns", "seconds_lost", "untimed_jobs")
_FLAG_COLUMNS = ("is_flake", "is_first_try", "on_retry")


class PeriodStats:
    """The totals, failures and flake rates of a scope. Each is loaded when it is first asked for.

    The cost grows with the number of days and failures, and not with the number of passes.
    """

    def __init__(self, scope: RunScope) -> None:
        self.scope = scope

    def during(self, period: Period) -> "PeriodStats":
        """Return the stats of the same branch and workflow in another period."""
        return PeriodStats(self.scope.during(period))

    @cached_property
    def days(self) -> pd.DataFrame:
        """A row of `TOTALS` for each day that had runs, oldest first."""
        rows = list(self.scope.rollups().values_list("day", *TOTALS))
        table = pd.DataFrame(rows, columns=["day", *TOTALS])
        return table.groupby("day").sum().astype("int64")

    @cached_property
    def failures(self) -> pd.DataFrame:
        """A row for each counted failure, with the `FAILURE_COLUMNS` and the `day` of its run.

        `test` is the test's current id, and `pull` a pull request's number. Either is 0 for none.
        `at` is in seconds since the epoch.
        """
        days = []
        failure_counts = []
        tables = [np.empty((len(FAILURE_COLUMNS), 0), np.int64)]  # a period may have no rollups
        for day, packed in self.scope.rollups().values_list("day", "failures"):
            table = packing.unpack_columns(packed, len(FAILURE_COLUMNS))
            days.append(day)
            failure_counts.append(table.shape[1])
            tables.append(table)
        columns = dict(zip(FAILURE_COLUMNS, np.concatenate(tables, axis=1), strict=True))

        test_ids = columns["test"]
        for old_id, current_id in self._current_ids.items():
            test_ids[test_ids == old_id] = current_id
        for name in _FLAG_COLUMNS:
            columns[name] = columns[name] > 0
        verdicts = pd.Index([str(verdict) for verdict in VERDICT_CODES])
        columns["verdict"] = pd.Categorical.from_codes(columns["verdict"], verdicts)
        columns["day"] = np.array(days, "datetime64[D]").astype("datetime64[s]").repeat(failure_counts)
        return pd.DataFrame(columns, copy=False)

    @cached_property
    def flakes(self) -> "pd.Series[int]":
        """By test id, how many first tries flaked. Tests with none are left out."""
        test_ids = self.failures["test"].to_numpy()[self._is_counted_flake]
        flaky_ids, counts = np.unique(test_ids, return_counts=True)
        return pd.Series(counts, flaky_ids)

    @cached_property
    def run_counter(self) -> RunCounter:
        return RunCounter(self.scope, self._current_ids)

    def rates(self, test_ids: Sequence[int]) -> dict[int, Rate]:
        """Return each test's flake rate, by id."""
        flake_counts = self.flakes.reindex(list(test_ids), fill_value=0).tolist()
        run_counts = self.run_counter.totals(test_ids).tolist()
        rates = {}
        for test_id, flakes, runs in zip(test_ids, flake_counts, run_counts, strict=True):
            rates[test_id] = Rate(flakes, runs)
        return rates

    def rates_by_bucket(self, test_id: int, buckets: DateBuckets) -> list[Rate]:
        """Return one test's flake rate in each bucket."""
        is_its_flake = self._is_counted_flake & (self.failures["test"].to_numpy() == test_id)
        flake_counts = buckets.count(self.failures["day"].to_numpy()[is_its_flake])
        run_counts = self.run_counter.by_bucket(test_id, buckets)
        return list(map(Rate, flake_counts, run_counts))

    @cached_property
    def _is_counted_flake(self) -> NDArray[np.bool_]:
        """For each of the `failures`, whether it counts in a flake rate: a test's first try that flaked."""
        failures = self.failures
        return np.asarray(failures["is_flake"] & failures["is_first_try"] & (failures["test"] > 0))

    @cached_property
    def _current_ids(self) -> dict[int, int]:
        return Test.objects.joined_in(self.scope.repository)


def count_distinct(values: ArrayLike, by: ArrayLike) -> "pd.Series[int]":
    """Return, for each id in `by`, how many different `values` stand beside it. A value of 0 means none."""
    values = np.asarray(values, np.int64)
    ids = np.asarray(by, np.int64)
    # Encoding each pair as one number is several times as fast as pandas' `groupby().nunique()`.
    base = values.max(initial=0) + 1
    pairs = ids * base + values
    distinct_pairs = pd.unique(pairs[values > 0])
    return pd.Series(distinct_pairs // base).value_counts(sort=False)


def as_datetime(seconds: int) -> datetime | None:
    """Convert a value of the `at` column. 0 means none."""
    if not seconds:
        return None
    return datetime.fromtimestamp(seconds, UTC)
