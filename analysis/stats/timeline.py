"""One test's tries, as the other modules want to ask about them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from analysis.results import Cause
from analysis.stats.jobs import FOREVER, Indexes, JobIndex, JobRun, Mask

NO_PASS = 0  # in place of a `PassSource`


@dataclass(slots=True, eq=False)
class FailureInfo:
    """How a try failed."""

    id: int
    fingerprint: int
    cause: Cause = Cause.TEST
    is_generic: bool = False
    passed_on_retry: bool = False
    failed_tries: int = 1
    never_excuse: bool = False
    fixed_at: float | None = None  # the position of the commit that a person named as the fix
    has_test: bool = True  # False if the job failed with no test to blame


class PassSource(IntEnum):
    """How we know of a pass."""

    NAMED = 1
    IMPLIED = 2  # the log names only failures, and its runner reached the summary
    ASSUMED = 3  # the job was green, and we haven't read it


@dataclass(slots=True, eq=False)
class PassedTry:
    job: JobRun
    source: PassSource = PassSource.NAMED


@dataclass(slots=True, eq=False)
class FailedTry:
    job: JobRun
    info: FailureInfo


Try = PassedTry | FailedTry


class Timeline:
    """Tries in the order that they finished. For failures with no test, a try is a whole job."""

    def __init__(self, job_index: JobIndex, passes: NDArray[np.int8], failures: Iterable[FailedTry]) -> None:
        """`passes` holds a `PassSource` or `NO_PASS` for each job of the index."""
        self.job_index = job_index
        self.failures = sorted(
            failures, key=lambda failure: (job_index.index_of[failure.job.id], failure.info.id)
        )
        self._failures_at: dict[int, list[FailedTry]] = {}
        for failure in self.failures:
            self._failures_at.setdefault(job_index.index_of[failure.job.id], []).append(failure)
        self.failed: Mask = np.zeros(len(passes), bool)
        self.failed[list(self._failures_at)] = True
        self._passes = np.where(self.failed, NO_PASS, passes)
        self._passes[list(self._unsound_passes())] = NO_PASS
        self._passed: Mask = self._passes != NO_PASS
        self._by_tested_commit: dict[str, list[Try]] = {}
        self._lines: dict[str, tuple[Indexes, NDArray[np.float64]]] = {}
        self._columns_by_variants: dict[frozenset[int], NDArray[np.float64]] = {}

    def _unsound_passes(self) -> Iterator[int]:
        """Beside a failure, a pass may be another shard's or another job's of the same name."""
        failed_in = defaultdict(list)
        for failure in self.failures:
            failed_in[failure.job.run, failure.job.variant].append(failure.job)
        for tested_commit in {failure.job.tested_commit for failure in self.failures}:
            for index in self.job_index.by_tested_commit[tested_commit]:
                job, source = self.job_index.job_runs[index], self._passes.item(index)
                if source != NO_PASS and (beside := failed_in.get((job.run, job.variant))):
                    earlier = {other.job_name for other in beside if other.attempt < job.attempt}
                    is_its_own = source == PassSource.NAMED or not earlier or job.job_name in earlier
                    if not is_its_own or any(other.attempt == job.attempt for other in beside):
                        yield index

    def at(self, index: int) -> Sequence[Try]:
        """A pass, a failure for each way in which it failed there, or nothing."""
        if source := self._passes.item(index):
            return [PassedTry(self.job_index.job_runs[index], PassSource(source))]
        return self._failures_at.get(index, ())

    @cached_property
    def tries(self) -> list[Try]:
        """All of them, which is slow where history is long."""
        return [
            each for index in np.flatnonzero(self._passed | self.failed).tolist() for each in self.at(index)
        ]

    def passed_in(self, *, only_first_tries: bool = False) -> list[JobRun]:
        chosen = self._passed & self._is_first if only_first_tries else self._passed
        return [self.job_index.job_runs[index] for index in np.flatnonzero(chosen).tolist()]

    def is_first_try(self, failure: FailedTry) -> bool:
        """Of its run and variant. Rates count these, so that re-runs don't sway them."""
        index = self.job_index.index_of[failure.job.id]
        return self._failures_at[index][0] is failure and bool(self._is_first[index])

    @cached_property
    def _is_first(self) -> Mask:
        return self.job_index.firsts_among(self._passed | self.failed)

    def on_same_commit(self, failure: FailedTry) -> list[Try]:
        if (tested_commit := failure.job.tested_commit) not in self._by_tested_commit:
            self._by_tested_commit[tested_commit] = [
                each for index in self.job_index.by_tested_commit[tested_commit] for each in self.at(index)
            ]
        return self._by_tested_commit[tested_commit]

    def tries_of_change(self, job: JobRun) -> list[Try]:
        """Return the tries of the job's change, in its variant, that had finished when its attempt did."""
        found = []
        for other in self.tries:
            is_in_time = other.job.finished <= job.attempt_finished
            if is_in_time and other.job.variant == job.variant and job.shares_change_with(other.job):
                found.append(other)
        return found

    def ran_before(self, job: JobRun) -> bool:
        """True if the test had run in another run, in any variant, when the job's attempt finished."""
        return any(
            other.job.run != job.run and other.job.finished <= job.attempt_finished for other in self.tries
        )

    def has_revert(self, after: float, up_to: float) -> bool:
        """True if a commit between these two commit times undoes another."""
        return self.job_index.has_revert(after, up_to)

    def seen_on(self, branch: str) -> Indexes:
        """The places of a tracked branch at which we really saw a try."""
        indexes = self.job_index.by_tracked_branch.get(branch, np.empty(0, np.intp))
        is_real: Mask = self.failed | (self._passed & (self._passes != PassSource.ASSUMED))
        return indexes[is_real[indexes]]

    def ancestors(self, branch: str, commit_time: float) -> Iterator[Try]:
        """Tries of the branch's commits up to a position, the nearest first."""
        if branch not in self._lines:
            indexes = self.seen_on(branch)
            indexes = indexes[self.job_index.commit_time[indexes].argsort(kind="stable")]
            self._lines[branch] = indexes, self.job_index.commit_time[indexes]
        indexes, commit_times = self._lines[branch]
        for index in indexes[: commit_times.searchsorted(commit_time, "right")][::-1]:
            yield from reversed(self.at(index))

    def runs(self, variants: Collection[int], until: float) -> int:
        """How many first tries had finished."""
        return int(self._columns(variants)[0].searchsorted(until, "right"))

    def last_run(self, variants: Collection[int], until: float) -> float:
        runs = self.runs(variants, until)
        return float(self._columns(variants)[0, runs - 1]) if runs else -FOREVER

    @cached_property
    def variants(self) -> frozenset[int]:
        return frozenset(np.unique(self.job_index.variant[self._is_first]).tolist())

    def clean_runs(
        self, variants: Collection[int], after: tuple[float, float], until: float, base: float
    ) -> NDArray[np.float64]:
        """When the first tries finished that passed after a position and time, up to `base`."""
        finished, commit_time, passed = self._columns(variants)
        later = (commit_time > after[0]) | ((commit_time == after[0]) & (finished > after[1]))
        return np.asarray(finished[later & (passed > 0) & (finished <= until) & (commit_time <= base)])

    def _columns(self, variants: Collection[int]) -> NDArray[np.float64]:
        """Of the first tries in these variants: when they finished, their positions, and if they passed."""
        if (wanted := frozenset(variants)) not in self._columns_by_variants:
            job_index = self.job_index
            chosen = (
                self._is_first
                if wanted >= self.variants
                else self._is_first & np.isin(job_index.variant, list(wanted))
            )
            columns = job_index.finished, job_index.commit_time, self._passed
            self._columns_by_variants[wanted] = np.array([column[chosen] for column in columns])
        return self._columns_by_variants[wanted]


def is_seen(each: Try) -> bool:
    return isinstance(each, FailedTry) or each.source is not PassSource.ASSUMED


def ended_red(each: Try) -> bool:
    return isinstance(each, FailedTry) and not each.info.passed_on_retry
