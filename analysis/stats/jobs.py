"""Jobs in the order that they finished. Times are seconds since the epoch."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

FOREVER = math.inf
Indexes = NDArray[np.intp]  # indexes into a course
Mask = NDArray[np.bool_]  # a value for each place of a course


@dataclass(slots=True, eq=False)  # never changed; a frozen one takes four times as long to make
class JobRun:
    """The job in which a try ran."""

    id: int
    job_name: str
    variant: int
    run: str
    attempt: int
    finished: float
    attempt_finished: float  # a verdict on this job looks no further
    sha: str  # the commit, or a change's head
    branch: str  # the tracked branch that it is on, or aims at
    commit_time: float  # along that branch: of its commit, or of a change's base
    is_tracked: bool
    change: str  # names the pull request, branch or commit; a merge is named after its pull request
    pull: int | None = None
    is_on_default: bool = True  # `branch` is the default one
    head_branch: str = ""  # of a pull request that is no fork's
    tested_sha: str = ""  # where its log tells
    knows_base: bool = True  # otherwise `commit_time` is a guess from the time
    is_fork: bool = False
    merged: float = FOREVER
    is_matched: bool = True  # False for a report that fits no job
    is_incident: bool = False
    has_history: bool = True  # another run of this variant had finished

    @property
    def tested_commit(self) -> str:
        """Equal for jobs that tested the same commit."""
        return self.sha or self.run

    def shares_change_with(self, other: "JobRun") -> bool:
        """True if the other job tested the change that this one tests."""
        if other.change == self.change:
            return True
        if other.sha and other.sha == self.sha:
            return True
        # A pull request's own branch is tracked if it is long-lived, as `develop` is.
        return other.is_tracked and other.branch == self.head_branch


class JobIndex:
    """The timelines of many tests share one, so that a pass costs each of them a byte and no object."""

    def __init__(self, job_runs: Iterable[JobRun], reverts: Sequence[float] = ()) -> None:
        """`reverts` are the positions of commits that undo another, rising."""
        self.job_runs = sorted(job_runs, key=attrgetter("finished", "run", "attempt", "job_name", "id"))
        self.index_of = {job.id: index for index, job in enumerate(self.job_runs)}
        self.variant = np.array([job.variant for job in self.job_runs], np.int64)
        self.finished = np.array([job.finished for job in self.job_runs], np.float64)
        self.commit_time = np.array([job.commit_time for job in self.job_runs], np.float64)
        self._reverts = reverts

    def has_revert(self, after: float, up_to: float) -> bool:
        return bisect_right(self._reverts, up_to) > bisect_right(self._reverts, after)

    def firsts_among(self, chosen: Mask) -> Mask:
        """The first of each run and variant."""
        indexes, firsts = np.flatnonzero(chosen), np.zeros_like(chosen)
        firsts[indexes[np.unique(self._run_and_variant[indexes], return_index=True)[1]]] = True
        return firsts

    @cached_property
    def _run_and_variant(self) -> NDArray[np.int64]:
        numbers: dict[tuple[str, int], int] = {}
        labels = [numbers.setdefault((job.run, job.variant), len(numbers)) for job in self.job_runs]
        return np.array(labels, np.int64)

    @cached_property
    def by_tested_commit(self) -> dict[str, list[int]]:
        indexes = defaultdict(list)
        for index, job in enumerate(self.job_runs):
            indexes[job.tested_commit].append(index)
        return dict(indexes)

    @cached_property
    def by_tracked_branch(self) -> dict[str, Indexes]:
        indexes = defaultdict(list)
        for index, job in enumerate(self.job_runs):
            if job.is_tracked:
                indexes[job.branch].append(index)
        return {branch: np.array(own, np.intp) for branch, own in indexes.items()}

    @cached_property
    def is_ordinary(self) -> Mask:
        """Neither an incident nor a report that fits no job."""
        return np.array([job.is_matched and not job.is_incident for job in self.job_runs], bool)
