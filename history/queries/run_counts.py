"""Counts how many runs a test has had: the number that its flake rate divides by.

A test has one run for each CI run and variant in which it passed or failed. See docs/verdicts.md.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import numpy as np

from history.packing import IdCounts, Ints
from history.queries.date_buckets import DateBuckets
from history.queries.scope import RunScope


class _RollupRuns(NamedTuple):
    day: date
    named: IdCounts  # by test id, the runs whose files named the test
    unnamed: dict[str, int]  # by variant id, the runs that count for every test known in that variant


class RunCounter:
    def __init__(self, scope: RunScope, current_ids: dict[int, int]) -> None:
        """`current_ids` maps the id of each renamed test's old name to the test's current id."""
        self._rollups = []
        variant_ids: set[int] = set()
        for day, named, unnamed in scope.rollups().values_list("day", "test_runs", "unnamed_runs"):
            self._rollups.append(_RollupRuns(day, IdCounts.unpack(named), unnamed))
            variant_ids.update(map(int, unnamed))
        self._known_tests = scope.repository.variants.filter(pk__in=variant_ids).known_tests()
        self._old_ids: defaultdict[int, list[int]] = defaultdict(list)
        for old_id, current_id in current_ids.items():
            self._old_ids[current_id].append(old_id)

    def totals(self, test_ids: Sequence[int] | Ints) -> Ints:
        """Return each test's runs in the whole scope."""
        return self._count(self._rollups, np.asarray(test_ids, np.int64))

    def by_bucket(self, test_id: int, buckets: DateBuckets) -> list[int]:
        """Return one test's runs in each bucket. They add up to its total."""
        days = np.array([rollup.day for rollup in self._rollups], "datetime64[D]")
        indexes = buckets.indexes_of(days)
        rollups_by_bucket = defaultdict(list)
        for index, rollup in zip(indexes.tolist(), self._rollups, strict=True):
            rollups_by_bucket[index].append(rollup)

        runs = [0] * len(buckets.ranges)
        for index, rollups in rollups_by_bucket.items():
            runs[index] = int(self._count(rollups, np.array([test_id]))[0])
        return runs

    def _count(self, rollups: list[_RollupRuns], test_ids: Ints) -> Ints:
        """Return each test's runs in these rollups, under all of its names."""
        named = IdCounts.add(rollup.named for rollup in rollups)
        unnamed = Counter[int]()
        for rollup in rollups:
            for json_key, count in rollup.unnamed.items():
                unnamed[int(json_key)] += count

        renamed = {}  # by index in `test_ids`, a renamed test's old ids
        for index, test_id in enumerate(test_ids.tolist()):
            if test_id in self._old_ids:
                renamed[index] = self._old_ids[test_id]

        runs = named.at(test_ids)
        for index, old_ids in renamed.items():
            runs[index] += named.at(old_ids).sum()
        for variant_id, known_tests in self._known_tests.items():
            # A run that names no test counts once, under however many names the variant knows the test.
            is_known = known_tests.holds(test_ids)
            for index, old_ids in renamed.items():
                is_known[index] |= known_tests.holds(old_ids).any()
            runs[is_known] += unnamed[variant_id]
        return runs
