"""Tells from the stored diffs what happened to some files between the code that two jobs tested.

The way from one pull request to another undoes the first, follows the base branch, and applies the second.
"""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from analysis.diffs import Diff
from analysis.matching.following import base_name
from analysis.stats.jobs import JobRun
from history.diffs import are_diffs_complete, commit_diffs, stored_diffs_of_changes, unpack_diff
from history.expressions import Among
from history.models import Run, StoredDiff
from history.timelines.runs import RunLoader


@dataclass
class ChangeCode:
    """What we know of the code that a change's run tested."""

    base_sha: str  # of the commit that it was merged into, if its log or its sender said
    stored: StoredDiff | None

    @cached_property
    def diff(self) -> Diff:
        if self.stored is None:
            return Diff()
        return unpack_diff(self.stored)

    def touches(self, file_names: Iterable[str]) -> bool:
        return self.stored is not None and any(f"/{name}/" in self.stored.file_names for name in file_names)


class _CommitDiffs(NamedTuple):
    """What a branch's commits did to some files in a period."""

    file_names: frozenset[str]
    after: float
    until: float
    commit_times: list[float]
    diffs: list[Diff]


class DiffLoader:
    """Keeps what it reads, for all the tests of one `TimelineLoader`."""

    def __init__(self, runs: RunLoader) -> None:
        self.runs = runs
        self.repository = runs.repository
        self.changes: dict[int, ChangeCode] = {}  # by run id
        self._complete_periods: dict[tuple[str, float, float], bool] = {}

    @cached_property
    def has_diffs(self) -> bool:
        return self.repository.diffs.exists()

    def load_changes(self, jobs: Iterable[JobRun]) -> None:
        missing = {job.run_id for job in jobs if not job.is_tracked}.difference(self.changes)
        if not missing:
            return
        runs = list(Run.objects.filter(Among("pk", missing)))
        stored = stored_diffs_of_changes(self.repository, runs)
        self.changes |= {run_id: ChangeCode("", None) for run_id in missing}  # a run may be deleted meanwhile
        self.changes |= {run.pk: ChangeCode(run.base_sha, stored.get(run.pk)) for run in runs}

    def is_complete(self, branch: str, after: float, until: float) -> bool:
        period = (branch, after, until)
        if period not in self._complete_periods:
            self._complete_periods[period] = after == until or are_diffs_complete(self.repository, *period)
        return self._complete_periods[period]


class StoredCodeHistory:
    """A `CodeHistory` for the jobs in which one test failed. It reads diffs only when asked."""

    def __init__(self, loader: DiffLoader, jobs: Sequence[JobRun]) -> None:
        self._loader = loader
        self._jobs = jobs
        self._by_branch: dict[str, _CommitDiffs] = {}

    def diffs_between(self, old: JobRun, new: JobRun, file_names: Collection[str]) -> list[Diff]:
        if _tested_the_same_code(old, new) or not file_names or not self._loader.has_diffs:
            return []
        diffs = [diff.reversed() for diff in self._own_diffs(old, file_names)]
        start = self._position(old)
        end = self._position(new)
        if old.branch == new.branch and start is not None and end is not None:
            if start <= end:
                diffs += self._branch_diffs(old.branch, start, end, file_names)
            else:
                later = self._branch_diffs(old.branch, end, start, file_names)
                diffs += [diff.reversed() for diff in reversed(later)]
        return diffs + self._own_diffs(new, file_names)

    def is_known_between(self, old: JobRun, new: JobRun, file_names: Collection[str]) -> bool:
        if _tested_the_same_code(old, new):
            return True
        if old.branch != new.branch or not self._loader.has_diffs:
            return False
        if not self._is_known(old, file_names) or not self._is_known(new, file_names):
            return False
        start = self._position(old)
        end = self._position(new)
        if start is None or end is None:
            return False
        if start == end and old.is_tracked and new.is_tracked:
            return False  # two commits that we can't put in order
        return self._loader.is_complete(old.branch, min(start, end), max(start, end))

    def _change_of(self, job: JobRun) -> ChangeCode:
        if job.run_id not in self._loader.changes:
            self._loader.load_changes(self._jobs)
        return self._loader.changes[job.run_id]

    def _own_diffs(self, job: JobRun, file_names: Collection[str]) -> list[Diff]:
        """Return the diff of the job's change, if it has one that touches these files."""
        if job.is_tracked or not self._change_of(job).touches(file_names):
            return []
        return [_only(self._change_of(job).diff, file_names)]

    def _position(self, job: JobRun) -> float | None:
        """Return the commit time of the job's commit, or of its change's base."""
        if job.knows_base:
            return job.commit_time
        return self._merge_base_time(job)

    def _merge_base_time(self, job: JobRun) -> float | None:
        stored = self._change_of(job).stored
        return self._loader.runs.commit_time(job.branch, stored.base_sha) if stored else None

    def _is_known(self, job: JobRun, file_names: Collection[str]) -> bool:
        """True if we can tell what these files were like in the job."""
        if job.is_tracked:
            return bool(job.sha)
        change = self._change_of(job)
        if not change.stored or not change.stored.is_complete:
            return False
        merge_base = self._merge_base_time(job)
        if change.base_sha:
            is_base_known = self._loader.runs.commit_time(job.branch, change.base_sha) is not None
        else:
            is_base_known = merge_base is not None
        if not is_base_known:
            return False
        # A change's diff counts lines from its merge base, and the branch may have edited the file since.
        touched = [name for name in file_names if change.touches([name])]
        if touched and merge_base is not None and job.knows_base:
            return not self._branch_diffs(job.branch, merge_base, job.commit_time, touched)
        return True

    def _branch_diffs(self, branch: str, after: float, until: float, names: Collection[str]) -> list[Diff]:
        if after >= until:
            return []
        loaded = self._by_branch.get(branch)
        if not loaded or after < loaded.after or until > loaded.until or not loaded.file_names >= set(names):
            loaded = self._load_branch(branch, after, until, names)
        first = bisect_right(loaded.commit_times, after)
        last = bisect_right(loaded.commit_times, until)
        diffs = [_only(diff, names) for diff in loaded.diffs[first:last]]
        return [diff for diff in diffs if diff.files]

    def _load_branch(self, branch: str, after: float, until: float, names: Collection[str]) -> _CommitDiffs:
        """Read the period of all the test's failures at once, since most will be asked about."""
        times = [after, until, *(job.commit_time for job in self._jobs if job.branch == branch)]
        file_names = frozenset(names)
        earlier = self._by_branch.get(branch)
        if earlier:
            times += [earlier.after, earlier.until]
            file_names |= earlier.file_names
        loaded = _CommitDiffs(file_names, min(times), max(times), commit_times=[], diffs=[])
        for commit, diff in commit_diffs(self._loader.repository, branch, min(times), max(times), file_names):
            if diff:
                loaded.commit_times.append(commit.commit_time)
                loaded.diffs.append(_only(diff, file_names))
        self._by_branch[branch] = loaded
        return loaded


def _tested_the_same_code(one: JobRun, other: JobRun) -> bool:
    return one.tested_commit == other.tested_commit and one.commit_time == other.commit_time


def _only(diff: Diff, file_names: Collection[str]) -> Diff:
    files = []
    for file in diff.files:
        if base_name(file.path) in file_names or base_name(file.old_path) in file_names:
            files.append(file)
    return Diff(tuple(files), diff.is_complete)
