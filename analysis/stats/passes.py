"""A test's passes as columns of numbers.

Nearly all tries are passes, and the rules mostly just count them. So they get no objects, except for the
few that a rule has to look at: a `PassStore` loads those on request.
"""

import zlib
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from analysis.stats.jobs import JobRun
from analysis.stats.tries import PassedTry, is_seen

NO_BRANCH = 0  # in place of a `branch_number`


class Passes(NamedTuple):
    """Columns with a row for each attempt and variant in which the test passed.

    A row stands for one job, or for all the shards of a sharded one.
    """

    variant: NDArray[np.int64]
    run_id: NDArray[np.int64]
    attempt_id: NDArray[np.int64]
    first_finished: NDArray[np.float64]  # of its jobs
    last_finished: NDArray[np.float64]
    commit_time: NDArray[np.float64]
    branch: NDArray[np.int64]  # a `branch_number`, or `NO_BRANCH` for a change
    base_branch: NDArray[np.int64]  # the same, but a change has that of its base, if we know the base
    is_seen: NDArray[np.bool_]  # False if the pass is only assumed
    is_certain: NDArray[np.bool_]  # it is seen and outside any incident, whichever of the jobs had it

    @classmethod
    def of(cls, tries: Sequence[PassedTry]) -> "Passes":
        """Return a row for each try."""
        rows = []
        for passed in tries:
            job = passed.job
            ids = (job.variant, job.run_id, job.attempt_id)
            times = (job.finished, job.finished, job.commit_time)
            branches = branch_numbers(job.branch, job.is_tracked, job.knows_base)
            flags = (is_seen(passed), is_seen(passed) and not job.is_incident)
            rows.append(ids + times + branches + flags)
        table = np.array(rows, _ROW_TYPE)
        return cls._make(table[name] for name in _ROW_TYPE.names or ())

    @classmethod
    def concatenate(cls, parts: Sequence["Passes"]) -> "Passes":
        if not parts:
            return cls.of([])
        return cls._make(np.concatenate(columns) for columns in zip(*parts, strict=True))

    def select(self, rows: NDArray[Any] | slice) -> "Passes":
        """Return the rows that a mask, a list of indexes or a slice picks."""
        return Passes._make(column[rows] for column in self)

    def first_of_each_run(self) -> "Passes":
        """Return the earliest row of each run and variant, in the order that they finished."""
        by_time = self.first_finished.argsort(kind="stable")
        _, firsts = np.unique(run_keys(self.run_id, self.variant)[by_time], return_index=True)
        return self.select(by_time[np.sort(firsts)])


_ROW_TYPE = np.dtype("i8, i8, i8, f8, f8, f8, i8, i8, bool, bool")  # in the order of the columns


class PassStore(Protocol):
    """Where one test's passes come from. A job in which the test failed may be among them."""

    variants: frozenset[int]  # all that may have run the test
    now: float  # no job finished later

    def summaries(self, variants: Collection[int], since: float, until: float) -> Passes:
        """Return at least the runs that finished, or whose commit landed, at `since` or later.

        Runs that were created after `until` may be left out.
        """

    def variants_with_history(self, job: JobRun) -> Collection[int]:
        """Return at least those of `variants` that had finished another run when the job's attempt did."""

    def load(self, passes: Passes) -> list[PassedTry]:
        """Return the tries that these rows stand for."""

    def load_change(self, job: JobRun, since: float) -> list[PassedTry]:
        """Return at least the passes of the job's change, in its variant, from `since` on."""


def branch_number(branch: str) -> int:
    """Return a number that stands for a tracked branch in a column. It is stored."""
    return zlib.crc32(branch.encode()) + 1


def branch_numbers(branch: str, is_tracked: bool, knows_base: bool) -> tuple[int, int]:
    """Return a run's values for the columns `branch` and `base_branch`."""
    number = branch_number(branch)
    if is_tracked:
        return number, number
    if knows_base:
        return NO_BRANCH, number
    return NO_BRANCH, NO_BRANCH


def run_keys(run_ids: ArrayLike, variants: ArrayLike) -> NDArray[np.int64]:
    """Return one number for each pair of a run and a variant."""
    return np.asarray(run_ids, np.int64) * 2**32 + np.asarray(variants, np.int64)
