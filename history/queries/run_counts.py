"""Counts how many runs a test has had: the number that its flake rate divides by.

A test has one run for each CI run and variant in which it passed or failed.
See docs/reference/rates-and-states.md.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from analysis.stats.absences import Absence
from history.executed_tests import first_and_last_day
from history.expressions import Among
from history.models import StoredAbsence
from history.packing import Blob, IdCounts, Ints
from history.queries.date_buckets import DateBuckets
from history.queries.scope import RunScope

_Known = dict[int, NDArray[np.bool_]]  # by variant id, whether it is known to run each of some tests
_NO_COUNTS = IdCounts.add([])


class _RollupRuns(NamedTuple):
    day: date
    named: IdCounts  # by test id, the runs whose files named the test
    unnamed: dict[str, int]  # by variant id, the runs that count for every test known in that variant
    exceptions: IdCounts  # by test id, those of the unnamed runs that don't count
    follows_default_branch: bool  # it is of that branch, or of changes


class RunCounter:
    def __init__(self, scope: RunScope, current_ids: dict[int, int]) -> None:
        """`current_ids` maps the id of each renamed test's old name to the test's current id."""
        self._rollups = []
        variant_ids: set[int] = set()
        rows = scope.rollups().values_list("day", "branch", "test_runs", "unnamed_runs", "unnamed_exceptions")
        for day, branch, named, unnamed, exceptions in rows:
            follows_default_branch = branch in ("", scope.repository.default_branch)
            self._rollups.append(
                _RollupRuns(day, IdCounts.unpack(named), unnamed, _unpack(exceptions), follows_default_branch)
            )
            variant_ids.update(map(int, unnamed))
        self._absences_cache: dict[int, list[Absence]] = {}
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
        runs = self._at(IdCounts.add(rollup.named for rollup in rollups), test_ids)
        with_unnamed = [rollup for rollup in rollups if rollup.unnamed]
        if not with_unnamed:
            return runs
        runs += self._count_unnamed(with_unnamed, test_ids, self._known_in(test_ids))
        runs -= self._count_while_absent(with_unnamed, test_ids)
        return runs.clip(min=0)

    def _count_unnamed(self, rollups: list[_RollupRuns], test_ids: Ints, known_in: _Known) -> Ints:
        unnamed = Counter[int]()
        for rollup in rollups:
            for variant_key, count in rollup.unnamed.items():
                unnamed[int(variant_key)] += count
        runs = -self._at(IdCounts.add(rollup.exceptions for rollup in rollups), test_ids)
        for variant_id in unnamed.keys() & known_in.keys():
            runs[known_in[variant_id]] += unnamed[variant_id]
        return runs

    def _count_while_absent(self, rollups: list[_RollupRuns], test_ids: Ints) -> Ints:
        """Return each test's unnamed runs on the days for all of which it was absent."""
        runs = np.zeros(len(test_ids), np.int64)
        rows = []
        for index, absences in enumerate(self._absences_of(test_ids.tolist())):
            for absence in absences:
                first_day, last_day = first_and_last_day(absence)
                rows.append((index, first_day.toordinal(), last_day.toordinal()))
        if not rows:
            return runs

        indexes, first_days, last_days = np.array(rows).T
        rollups_by_day = defaultdict(list)
        for rollup in rollups:
            if rollup.follows_default_branch:
                rollups_by_day[rollup.day.toordinal()].append(rollup)
        known_in = self._known_in(test_ids)
        for day, its_rollups in rollups_by_day.items():
            absent = np.unique(indexes[(first_days < day) & (day < last_days)])
            if len(absent):
                runs[absent] += self._count_unnamed(its_rollups, test_ids, known_in)[absent]
        return runs

    def _absences_of(self, test_ids: list[int]) -> list[list[Absence]]:
        missing = set(test_ids).difference(self._absences_cache)
        if missing:
            stored = StoredAbsence.objects.filter(Among("test", missing)).by_test()
            for test_id in missing:
                self._absences_cache[test_id] = stored.get(test_id, [])
        return [self._absences_cache[test_id] for test_id in test_ids]

    def _known_in(self, test_ids: Ints) -> _Known:
        """A run that names no test counts once, under however many names the variant knows the test."""
        known_in = {}
        for variant_id, known_tests in self._known_tests.items():
            is_known = known_tests.holds(test_ids)
            for index, old_ids in self._renamed(test_ids):
                is_known[index] |= known_tests.holds(old_ids).any()
            known_in[variant_id] = is_known
        return known_in

    def _at(self, counts: IdCounts, test_ids: Ints) -> Ints:
        """Return each test's count, with those of its old names."""
        totals = counts.at(test_ids)
        for index, old_ids in self._renamed(test_ids):
            totals[index] += counts.at(old_ids).sum()
        return totals

    def _renamed(self, test_ids: Ints) -> list[tuple[int, list[int]]]:
        """Return the index in `test_ids` of each renamed test, with its old ids."""
        if not self._old_ids:
            return []
        indexes = np.flatnonzero(np.isin(test_ids, list(self._old_ids))).tolist()
        return [(index, self._old_ids[int(test_ids[index])]) for index in indexes]


def _unpack(packed: Blob) -> IdCounts:
    return IdCounts.unpack(packed) if packed else _NO_COUNTS
