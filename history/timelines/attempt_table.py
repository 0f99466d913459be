"""The packed form of what one variant's attempts ran, from which any test's passes can be read."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from analysis.stats.absences import Absence, is_absent_at
from analysis.stats.passes import NO_BRANCH, Passes, branch_number, branch_numbers
from analysis.stats.tries import PassSource
from history import packing
from history.executed_tests import has_run
from history.models import PassSummary, TestSet
from history.packing import NOTHING, IdCounts, IdSet, Ints
from history.timelines.job_runs import JobRow
from history.timelines.runs import RunInfo

# The columns of a table. They are stored, so change them only with a new format version.
# Times are in microseconds since the epoch.
RUN = 0
ATTEMPT = 1
FIRST_FINISHED = 2
LAST_FINISHED = 3
COMMIT_TIME = 4
BRANCH = 5  # as in `Passes`
BASE_BRANCH = 6
UNNAMED = 7  # the best `PassSource` that any of its jobs has for tests that it doesn't name; see below
IS_MIXED = 8  # one of its jobs is an incident, or their sources differ
FINISHED_WELL = 9  # one of its jobs did
COLUMNS = 10
# These two stand in place of a `PassSource`.
NO_UNNAMED_PASSES = 0
NAMES_ALL_TESTS = PassSource.NAMED.value  # and every job was green, so a test that isn't named didn't run
MICROSECONDS = 1_000_000
ID_LIMIT = 2**40  # above any test's id, so that a row and an id pack into one number


@dataclass(frozen=True)
class SetColumn:
    """A set of test ids for each row of a table. It holds only how each set differs from the one before.

    An entry says: from this row on, the ids from this one up swap between being in the set and out of it.
    A row past the last one empties the set, so that columns can be put end to end.
    For example, the sets {1, 2, 3}, {1, 2, 3} and {1, 2} give these pairs of a row and an id:
    (0, 1), (0, 4), (2, 3), (2, 4), (3, 1), (3, 3).
    """

    rows: Ints
    ids: Ints

    @classmethod
    def of(cls, sets: Sequence[IdSet]) -> "SetColumn":
        rows = [np.empty(0, np.int64)]
        ids = [np.empty(0, np.int64)]
        previous = NOTHING
        for row, current in enumerate([*sets, NOTHING]):
            if current is not previous:
                swapped = np.setxor1d(previous.edges, current.edges, assume_unique=True)
                rows.append(np.full(len(swapped), row))
                ids.append(swapped)
            previous = current
        return cls(np.concatenate(rows), np.concatenate(ids))

    @classmethod
    def concatenate(cls, columns: Sequence["SetColumn"], lengths: Sequence[int]) -> "SetColumn":
        """Put columns end to end, given how many rows each has."""
        rows = []
        ids = []
        first_row = 0
        for column, length in zip(columns, lengths, strict=True):
            rows.append(column.rows + first_row)
            ids.append(column.ids)
            first_row += length
        return cls(np.concatenate(rows), np.concatenate(ids))

    def select(self, is_kept: NDArray[np.bool_]) -> "SetColumn":
        """Drop rows. The differences of a dropped row pass to the next one that is kept."""
        kept_before = np.concatenate([[0], is_kept.cumsum()])
        return SetColumn(kept_before[self.rows], self.ids)

    def holds_any(self, test_ids: Collection[int], length: int) -> NDArray[np.bool_]:
        """Return, for each row, whether its set has one of these tests."""
        held = np.zeros(length, bool)
        for test_id in test_ids:
            swaps = np.bincount(self.rows[self.ids <= test_id], minlength=length + 1)
            held |= swaps[:length].cumsum() % 2 == 1
        return held

    def at(self, row: int) -> IdSet:
        """Return one row's set."""
        ids, swaps = np.unique(self.ids[self.rows <= row], return_counts=True)
        return IdSet(ids[swaps % 2 == 1])

    def in_any_row(self) -> IdSet:
        """Return the union of the rows' sets, which is that of their differences."""
        edges = self.ids[np.lexsort([self.ids, self.rows])]
        return IdCounts.sum([(IdSet(edges), 1)]).positive()

    def pack(self) -> bytes:
        # Two swaps of one id in one row undo each other.
        entries, times = np.unique(self.rows * ID_LIMIT + self.ids, return_counts=True)
        return packing.pack_columns(np.diff(entries[times % 2 == 1], prepend=0))

    @classmethod
    def unpack(cls, blob: packing.Blob) -> "SetColumn":
        rows, ids = np.divmod(packing.unpack_columns(blob, 1)[0].cumsum(), ID_LIMIT)
        return cls(rows, ids)


@dataclass(frozen=True)
class AttemptTable:
    """A row for each attempt of one variant. The shards of a job share a row.

    Together, shards mostly run the same tests as the time before, however the tests were dealt out.
    """

    columns: Ints
    ran: SetColumn
    skipped: SetColumn  # by every job that has unnamed passes; if none has, by any job

    def __len__(self) -> int:
        return int(self.columns.shape[1])

    @classmethod
    def concatenate(cls, tables: Sequence["AttemptTable"]) -> "AttemptTable":
        if not tables:
            return cls(np.empty((COLUMNS, 0), np.int64), SetColumn.of([]), SetColumn.of([]))
        lengths = list(map(len, tables))
        return cls(
            np.concatenate([table.columns for table in tables], axis=1),
            SetColumn.concatenate([table.ran for table in tables], lengths),
            SetColumn.concatenate([table.skipped for table in tables], lengths),
        )

    @classmethod
    def unpack(cls, attempts: packing.Blob, ran: packing.Blob, skipped: packing.Blob) -> "AttemptTable":
        columns = packing.unpack_columns(attempts, COLUMNS).cumsum(axis=1)
        return cls(columns, SetColumn.unpack(ran), SetColumn.unpack(skipped))

    def pack_into(self, summary: PassSummary) -> None:
        summary.newest = self.columns[[LAST_FINISHED, COMMIT_TIME]].max() / MICROSECONDS
        summary.attempts = packing.pack_columns(*np.diff(self.columns, axis=1, prepend=0))
        summary.ran = self.ran.pack()
        summary.skipped = self.skipped.pack()

    def without_runs(self, run_ids: Ints) -> "AttemptTable":
        is_kept = ~np.isin(self.columns[RUN], run_ids)
        if is_kept.all():
            return self
        return AttemptTable(self.columns[:, is_kept], self.ran.select(is_kept), self.skipped.select(is_kept))

    @property
    def names_all_tests(self) -> NDArray[np.bool_]:
        return np.asarray(self.columns[UNNAMED] == NAMES_ALL_TESTS)

    def is_absent(self, absences: Sequence[Absence], default_branch: str) -> NDArray[np.bool_]:
        """Return, for each row, whether its code lacks a test that has these absences."""
        is_absent = is_absent_at(absences, self.columns[COMMIT_TIME] / MICROSECONDS)
        if absences:
            is_absent &= np.isin(self.columns[BASE_BRANCH], [NO_BRANCH, branch_number(default_branch)])
        return is_absent

    def passes(
        self, variant: int, test_ids: Collection[int], is_known_here: ArrayLike, since: float
    ) -> Passes:
        """Return the passes of a test, given its ids under all its names. With none, those of whole jobs.

        It leaves out the runs that had finished, and whose commit had landed, before `since`.
        `is_known_here` says whether an unnamed pass may be the test's: one flag, or one for each row.
        """
        is_named = self.columns[FINISHED_WELL] == 1
        if test_ids:
            is_named = self.ran.holds_any(test_ids, len(self))
        has_passed = has_run(
            is_named=is_named,
            is_skipped=self.skipped.holds_any(test_ids, len(self)),
            is_known=is_known_here,
            has_implied_passes=self.columns[UNNAMED] >= PassSource.IMPLIED,
        )

        newest = np.maximum(self.columns[LAST_FINISHED], self.columns[COMMIT_TIME]) / MICROSECONDS
        # Whole runs are kept, so that a re-run isn't taken for a first try.
        is_recent = np.isin(self.columns[RUN], self.columns[RUN, newest >= since])
        rows = np.flatnonzero(has_passed & is_recent)
        columns = self.columns[:, rows]
        is_seen = is_named[rows] | (columns[UNNAMED] == PassSource.IMPLIED)
        return Passes(
            variant=np.full(len(rows), variant),
            run_id=columns[RUN],
            attempt_id=columns[ATTEMPT],
            first_finished=columns[FIRST_FINISHED] / MICROSECONDS,
            last_finished=columns[LAST_FINISHED] / MICROSECONDS,
            commit_time=columns[COMMIT_TIME] / MICROSECONDS,
            branch=columns[BRANCH],
            base_branch=columns[BASE_BRANCH],
            is_seen=is_seen,
            is_certain=is_seen & (columns[IS_MIXED] == 0),
        )


class TableBuilder:
    """Builds tables from some jobs' rows."""

    def __init__(self, jobs: Sequence[JobRow], runs: dict[int, RunInfo]) -> None:
        self._runs = runs
        self._test_sets = TestSet.objects.unpacked(job.test_set_id for job in jobs if job.test_set_id)

    def build(self, jobs_of_one_variant: Sequence[JobRow]) -> AttemptTable:
        by_attempt = defaultdict(list)
        for job in jobs_of_one_variant:
            by_attempt[job.attempt_id].append(job)
        rows = []
        ran = []
        skipped = []
        for _, shards in sorted(by_attempt.items()):
            rows.append(self._row(shards))
            ran.append(self._ran(shards))
            skipped.append(self._skipped(shards))
        columns = np.array(rows, np.int64).reshape(-1, COLUMNS).T
        return AttemptTable(columns, SetColumn.of(ran), SetColumn.of(skipped))

    def _row(self, shards: list[JobRow]) -> list[int]:
        run = self._runs[shards[0].run_id]
        finished = []
        sources = set()
        row = [0] * COLUMNS
        for job in shards:
            finished.append(job.finished)
            if job.unnamed_passes:
                sources.add(job.unnamed_passes)
            if job.is_incident:
                row[IS_MIXED] = True
            if job.finished_well:
                row[FINISHED_WELL] = True
        if len(sources) > 1:
            row[IS_MIXED] = True
        row[RUN] = shards[0].run_id
        row[ATTEMPT] = shards[0].attempt_id
        row[FIRST_FINISHED] = round(min(finished) * MICROSECONDS)
        row[LAST_FINISHED] = round(max(finished) * MICROSECONDS)
        row[COMMIT_TIME] = round(run.commit_time * MICROSECONDS)
        row[BRANCH], row[BASE_BRANCH] = branch_numbers(run.branch, run.is_tracked, run.knows_base)
        row[UNNAMED] = min(sources, default=NO_UNNAMED_PASSES)
        if not sources and all(job.finished_well and job.test_set_id for job in shards):
            row[UNNAMED] = NAMES_ALL_TESTS
        return row

    def _ran(self, shards: list[JobRow]) -> IdSet:
        """Return the tests that any of the jobs ran."""
        sets = []
        for job in shards:
            ran, _skipped = self._sets_of(job)
            sets.append(ran)
        if len(sets) == 1:
            return sets[0]
        return IdSet.union(sets)

    def _skipped(self, shards: list[JobRow]) -> IdSet:
        """Return the tests that every job with unnamed passes skipped or, if there is none, any job."""
        if not any(job.unnamed_passes for job in shards):
            skipped_sets = [self._sets_of(job)[1] for job in shards]
            return skipped_sets[0] if len(shards) == 1 else IdSet.union(skipped_sets)
        sets = []
        for job in shards:
            _ran, skipped = self._sets_of(job)
            if job.unnamed_passes:
                sets.append(skipped)
        if not sets or not all(sets):
            return NOTHING
        in_all = sets[0]
        for other in sets[1:]:
            not_in_other = in_all - other
            in_all = in_all - not_in_other
        return in_all

    def _sets_of(self, job: JobRow) -> tuple[IdSet, IdSet]:
        """Return the tests that the job ran, and those that it skipped."""
        return self._test_sets.get(job.test_set_id, (NOTHING, NOTHING))
