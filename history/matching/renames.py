"""Finds a test's earlier and later names in the diffs that moved its file or renamed it.

A rename on the default branch is followed for good: see `history.triage.joining`. One in an unmerged change
holds only for that change's own failures.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from django.db.models import Exists, Min, OuterRef, Q, Subquery

from analysis.diffs import Diff
from analysis.diffs.packing import unpack_files
from analysis.matching.occurrences import outermost_file
from analysis.matching.renamed_tests import TestAddress, address_of, follow_test
from analysis.stats.jobs import JobRun
from history.expressions import Among, Seconds
from history.matching.code import DiffLoader
from history.models import Failure, Repository, StoredDiff, Test, TestSet, TriageAction
from history.packing import IdSet

# So many of a test's latest failures are searched for a job that also ran its supposed other name.
_JOBS_SEARCHED = 20


class TestRename(NamedTuple):
    old: Test
    new: Test
    sha: str


@dataclass
class _RenamingCommit:
    """A commit of a tracked branch that moved a file or renamed something. Its diff is read on demand."""

    diff_id: int
    sha: str
    stems: set[str]
    commit_time: float

    @cached_property
    def diff(self) -> Diff:
        packed = StoredDiff.objects.filter(pk=self.diff_id).values_list("packed_files", flat=True).first()
        return Diff(unpack_files(bytes(packed))) if packed else Diff()

    @cached_property
    def reversed_diff(self) -> Diff:
        return self.diff.reversed()


class RenameFinder:
    """Keeps what it reads, so make a new one when the history may have changed."""

    def __init__(self, diffs: DiffLoader) -> None:
        self._diffs = diffs
        self._repository = diffs.repository
        self._tests_at: dict[TestAddress, list[Test]] = {}
        self._could_be_one_cache: dict[tuple[int, int, str], bool] = {}

    def landed_renames(self, test_ids: Collection[int]) -> list[TestRename]:
        """Return the renames on the default branch from or to these tests, the oldest first."""
        if not self._commits:
            return []
        found = {}
        for test, address in self._addresses(test_ids).values():
            for new, commit in self._follow_renames(test, address, backward=False):
                found[commit.commit_time, test.pk, new.pk] = TestRename(test, new, commit.sha)
            for old, commit in self._follow_renames(test, address, backward=True):
                found[commit.commit_time, old.pk, test.pk] = TestRename(old, test, commit.sha)
        return [found[key] for key in sorted(found)]

    def old_names(self, tests_and_jobs: Sequence[tuple[int, JobRun]]) -> dict[tuple[int, JobRun], list[int]]:
        """Return the ids of the tests that each test was before its job's code, and isn't joined to yet."""
        if not tests_and_jobs or not self._diffs.has_diffs:
            return {}
        changes = self._changes_with_renames(job for _, job in tests_and_jobs)
        if not changes and not self._commits:
            return {}
        addresses = self._addresses({test_id for test_id, _ in tests_and_jobs})
        found = {}
        for test_id, job in tests_and_jobs:
            if test_id in addresses:
                old_tests = self._old_tests(*addresses[test_id], job, changes.get(job.run_id))
                if old_tests:
                    found[test_id, job] = [old.pk for old in old_tests]
        return found

    def _old_tests(self, test: Test, address: TestAddress, job: JobRun, undoing: Diff | None) -> list[Test]:
        """`undoing` is the reverse of the job's change, if that change moved or renamed anything."""
        old_tests = []
        address_on_base = follow_test(address, undoing) if undoing else address
        if address_on_base != address:
            for old in self._other_tests_at(address_on_base, test):
                if self._could_be_one(old, test, None):
                    old_tests.append(old)
        if job.is_on_default:
            for old, commit in self._follow_renames(test, address_on_base, backward=True):
                if commit.commit_time <= job.commit_time:
                    old_tests.append(old)
        return old_tests

    def _follow_renames(
        self, test: Test, address: TestAddress, *, backward: bool
    ) -> Iterator[tuple[Test, _RenamingCommit]]:
        """Yield each stored test that this one became, or was, with the commit that renamed it."""
        stems = address.possible_stems
        if stems.isdisjoint(self._all_stems):
            return
        commits = self._commits[::-1] if backward else self._commits
        for commit in commits:
            if stems.isdisjoint(commit.stems):
                continue
            followed = follow_test(address, commit.reversed_diff if backward else commit.diff)
            if followed == address:
                continue
            address = followed
            stems = address.possible_stems
            for other in self._other_tests_at(address, test):
                old, new = (other, test) if backward else (test, other)
                if self._could_be_one(old, new, commit):
                    yield other, commit

    def _other_tests_at(self, address: TestAddress, test: Test) -> list[Test]:
        if address not in self._tests_at:
            namesakes = self._repository.tests.filter(key=address.key).select_related("joined_to")
            # Several services may have a test of this name.
            self._tests_at[address] = [other for other in namesakes if address.file.startswith(other.folder)]
        others = []
        for other in self._tests_at[address]:
            # If only a folder has moved, a test of the same name at the top is no more likely than before.
            is_namesake = other.key == test.key and not other.folder
            if other.current_id != test.current_id and not is_namesake:
                others.append(other)
        return others

    def _could_be_one(self, old: Test, new: Test, commit: _RenamingCommit | None) -> bool:
        """False if the history shows them to be two tests, or if a person has said so."""
        key = (old.pk, new.pk, commit.sha if commit else "")
        if key not in self._could_be_one_cache:
            is_in_time = commit is None or self._fits_in_time(old, new, commit.commit_time)
            self._could_be_one_cache[key] = (
                is_in_time and not was_unjoined(old, new) and not ran_together(old, new)
            )
        return self._could_be_one_cache[key]

    def _fits_in_time(self, old: Test, new: Test, renamed_at: float) -> bool:
        """True unless the default branch had the new name before the rename, or the old one after it."""
        failures = Failure.objects.counted().filter(
            job__attempt__run__is_tracked=True, job__attempt__run__branch=self._repository.default_branch
        )
        created = "job__attempt__run__created_at"
        first_of_new = failures.filter(test=new).aggregate(at=Seconds(Min(created)))["at"]
        if first_of_new is not None and first_of_new < renamed_at:
            return False
        last_of_old = (
            failures.filter(test=old).order_by(f"-{created}").values_list("job__attempt__run").first()
        )
        if last_of_old is None:
            return True
        self._diffs.runs.load(last_of_old)
        run = self._diffs.runs.by_id.get(last_of_old[0])
        return run is None or run.commit_time < renamed_at

    def _addresses(self, test_ids: Collection[int]) -> dict[int, tuple[Test, TestAddress]]:
        failures = Failure.objects.counted().filter(test=OuterRef("pk")).order_by("-at")
        latest_parts = Subquery(failures.values("fingerprint__parts")[:1])
        tests = Test.objects.filter(Among("pk", test_ids))
        parts = dict(tests.values_list("pk", latest_parts))
        addresses = {}
        for test in tests:
            addresses[test.pk] = (test, address_of(test.identity, outermost_file(parts.get(test.pk) or ())))
        return addresses

    def _changes_with_renames(self, jobs: Iterable[JobRun]) -> dict[int, Diff]:
        """Return, by run id, the diff that undoes each change in which something was moved or renamed."""
        jobs = [job for job in jobs if not job.is_tracked]
        self._diffs.load_changes(jobs)
        undoing = {}
        for run_id in {job.run_id for job in jobs}:
            change = self._diffs.changes[run_id]
            if change.stored and change.stored.renamed_files:
                undoing[run_id] = change.diff.reversed()
        return undoing

    @cached_property
    def _commits(self) -> list[_RenamingCommit]:
        """Those of the default branch, the oldest first."""
        renaming = self._repository.diffs.of_renaming_commits()
        rows = list(renaming.values_list("pk", "sha", "renamed_files"))
        branch = self._repository.default_branch
        commit_times = self._diffs.runs.commit_times(branch, [sha for _, sha, _ in rows])
        commits = []
        for pk, sha, names in rows:
            if sha in commit_times:
                stems = {PurePosixPath(name).stem for name in names.strip("/").split("/")}
                commits.append(_RenamingCommit(pk, sha, stems, commit_times[sha]))
        return sorted(commits, key=lambda commit: (commit.commit_time, commit.sha))

    @cached_property
    def _all_stems(self) -> set[str]:
        return set().union(*(commit.stems for commit in self._commits))


def tests_failing_in_renaming_pulls(repository: Repository) -> list[int]:
    """Return the tests that an open pull request may have renamed. The old name's triage holds for them."""
    renaming = repository.diffs.filter(sha=OuterRef("sha"), run__isnull=False, renamed_files__gt="")
    runs = repository.runs.filter(Exists(renaming), pull__isnull=False, pull__closed_at=None)
    failures = Failure.objects.counted().filter(job__attempt__run__in=runs).exclude(test=None)
    return list(failures.values_list("test", flat=True).distinct())


def was_unjoined(one: Test, other: Test) -> bool:
    """True if a person has undone a join of these two."""
    ids = {one.pk, one.current_id, other.pk, other.current_id}
    undone = TriageAction.objects.filter(~Q(undone_at=None), test__in=ids, kind="join")
    return any(action.before["other"] in ids - {action.test_id} for action in undone)


def ran_together(one: Test, other: Test) -> bool:
    """True if a job in which either of them failed names both."""
    return bool(named_beside(one).holds([other.pk]).any() or named_beside(other).holds([one.pk]).any())


def named_beside(test: Test) -> IdSet:
    """Return the tests that ran, or were skipped, in the latest jobs in which this one failed."""
    failures = Failure.objects.counted().filter(test=test).order_by("-at")
    test_set_ids = set(failures.values_list("job__test_set", flat=True)[:_JOBS_SEARCHED]) - {None}
    named = []
    for ran, skipped in TestSet.objects.unpacked(test_set_ids).values():
        named += [ran, skipped]
    return IdSet.union(named)
