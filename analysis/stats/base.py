"""How a test fared on the code that a change is built on: its base, and the commits before that."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from analysis.stats.jobs import FOREVER, JobRun
from analysis.stats.passes import Passes, branch_number
from analysis.stats.timeline import Timeline
from analysis.stats.tries import FailedTry, ended_red

ANCESTORS_TO_SEARCH = 50  # commits with results; a failure further back says little about the base


class _SeenPasses(NamedTuple):
    """Passes that we really saw on a tracked branch, the oldest commit first."""

    since: float  # those of earlier commits are missing
    commit_time: NDArray[np.float64]
    first_finished: NDArray[np.float64]
    last_finished: NDArray[np.float64]


class BranchResults:
    """One test's results on tracked branches, by commit. The verdicts of all its failures share this.

    Where a method takes a variant, None stands for all of them.
    """

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self.modes = timeline.modes
        self._failures: defaultdict[tuple[str, int | None], list[FailedTry]] = defaultdict(list)
        for failure in sorted(timeline.failures, key=_commit_time):
            if failure.job.is_tracked:
                self._failures[failure.job.branch, failure.job.variant].append(failure)
                self._failures[failure.job.branch, None].append(failure)
        self._passes: dict[tuple[str, int | None], _SeenPasses] = {}

    def failures_before(self, job: JobRun, variant: int | None) -> Iterator[FailedTry]:
        """Yield the failures on the job's ancestors that were known when it finished, the nearest first."""
        failures = self._failures[job.branch, variant]
        for index in reversed(range(bisect_right(failures, job.commit_time, key=_commit_time))):
            other = failures[index].job
            is_own_commit = job.is_tracked and other.commit_time == job.commit_time
            if other.finished <= job.attempt_finished and not is_own_commit:
                yield failures[index]

    def passes_before(self, job: JobRun, variant: int | None, since: float) -> _SeenPasses:
        """Return the passes on the job's ancestors, back to a commit time, that were known by then."""
        passes = self._passes.get((job.branch, variant))
        if passes is None or passes.since > since:
            passes = self._read_passes(job.branch, variant, since)
            self._passes[job.branch, variant] = passes
        start = passes.commit_time.searchsorted(since)
        # A commit of a tracked branch is not its own ancestor, whereas a change's base is one.
        if job.is_tracked:
            end = passes.commit_time.searchsorted(job.commit_time, "left")
        else:
            end = passes.commit_time.searchsorted(job.commit_time, "right")
        known = start + np.flatnonzero(passes.first_finished[start:end] <= job.attempt_finished)
        return _SeenPasses(
            since, passes.commit_time[known], passes.first_finished[known], passes.last_finished[known]
        )

    def _read_passes(self, branch: str, variant: int | None, since: float) -> _SeenPasses:
        variants = self._timeline.variants if variant is None else {variant}
        passes: Passes = self._timeline.passes(variants, since)
        passes = passes.select(passes.is_seen & (passes.branch == branch_number(branch)))
        order = np.lexsort([passes.first_finished, passes.commit_time])
        if variant is None:
            # All that is asked of these is whether a commit had a result, so its first pass will do.
            _, firsts = np.unique(passes.commit_time[order], return_index=True)
            order = order[firsts]
        return _SeenPasses(
            since, passes.commit_time[order], passes.first_finished[order], passes.last_finished[order]
        )


class Base:
    """Looks for a match of one failure among the results of its job's ancestors."""

    def __init__(self, failure: FailedTry, results: BranchResults) -> None:
        self._job = failure.job
        self._failure = failure
        self._results = results

    def same_failure(self) -> FailedTry | None:
        """Return the same failure, if the nearest ancestor with a result in this variant has it.

        If the very nearest commit with results has none in this variant, any other variant may speak.
        """
        in_another_variant = self._same_failure_in_another_variant()
        if in_another_variant:
            return in_another_variant
        nearest = next(self._results.failures_before(self._job, self._job.variant), None)
        if nearest and self._is_same(nearest) and self._within_reach(self._not_mended([nearest])):
            return nearest
        return None

    def failures_in_a_row(self, variant: int) -> int:
        """Count a variant's same failures on the ancestors, back to its last result of another kind."""
        failures = []
        commits = set()
        for failure in self._results.failures_before(self._job, variant):
            commits.add(failure.job.commit_time)
            if not self._is_same(failure) or len(commits) > ANCESTORS_TO_SEARCH:
                break
            failures.append(failure)
        return len(self._within_reach(self._not_mended(failures)))

    def _same_failure_in_another_variant(self) -> FailedTry | None:
        on_nearest_commit: list[FailedTry] = []
        for failure in self._results.failures_before(self._job, None):
            if on_nearest_commit and failure.job.commit_time != on_nearest_commit[0].job.commit_time:
                break
            on_nearest_commit.append(failure)
        latest_by_variant = {failure.job.variant: failure for failure in reversed(on_nearest_commit)}
        if self._job.variant in latest_by_variant:
            return None

        for failure in latest_by_variant.values():
            if self._is_same(failure) and self._not_mended([failure]):
                commit_time = failure.job.commit_time
                own_passes = self._results.passes_before(self._job, self._job.variant, commit_time)
                if len(own_passes.commit_time) or self._commits_with_results(commit_time)[0] > commit_time:
                    return None
                return failure
        return None

    def _is_same(self, failure: FailedTry) -> bool:
        until = self._job.attempt_finished
        return ended_red(failure) and self._results.modes.match(failure, self._failure, until)

    def _not_mended(self, nearest_first: list[FailedTry]) -> list[FailedTry]:
        """Return those of one variant's failures that no pass has followed."""
        if not nearest_first:
            return []
        oldest = nearest_first[-1].job
        passes = self._results.passes_before(self._job, oldest.variant, oldest.commit_time)
        last_pass = (-FOREVER, -FOREVER)
        if len(passes.commit_time):
            last_pass = (passes.commit_time[-1], passes.last_finished[-1])
        return [
            failure for failure in nearest_first if (_commit_time(failure), failure.job.finished) > last_pass
        ]

    def _within_reach(self, nearest_first: list[FailedTry]) -> list[FailedTry]:
        """Return the failures that are on the nearest `ANCESTORS_TO_SEARCH` commits with results."""
        if not nearest_first:
            return []
        commits = self._commits_with_results(_commit_time(nearest_first[-1]))
        return [failure for failure in nearest_first if _commit_time(failure) >= commits[-1]]

    def _commits_with_results(self, since: float) -> list[float]:
        """Return the commit times of the nearest ancestors with results, back to one that has a failure."""
        if since == self._job.commit_time:
            return [since]  # it is the base itself, so there is no need to read other variants
        failed: set[float] = set()
        for failure in self._results.failures_before(self._job, None):
            if failure.job.commit_time < since or len(failed) == ANCESTORS_TO_SEARCH:
                break
            failed.add(failure.job.commit_time)
        passed = self._results.passes_before(self._job, None, since).commit_time[-ANCESTORS_TO_SEARCH:]
        return sorted(failed.union(passed.tolist()), reverse=True)[:ANCESTORS_TO_SEARCH]


def _commit_time(failure: FailedTry) -> float:
    return failure.job.commit_time
