"""Gives each suite entry, such as Go's TestMain, a pass in the jobs in which its suite was green.

The pass goes into the job's test set, so everything else treats the entry as an ordinary test.
`analysis.suite_entries` says which tests are entries, and which tests each one serves.
"""

from bisect import bisect_left
from collections import defaultdict
from datetime import datetime
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from analysis.results import TestName
from analysis.suite_entries import Suite, suite_of
from history.expressions import Among
from history.models import Failure, Job, PendingUpdate, Repository, Test, TestSet
from history.packing import IdSet, Ints
from history.store.test_sets import find_test_set_id

# We learn of an entry only when it fails, so jobs that were stored before then lack its pass. This many get
# it, before and after the failure, on tracked branches and on others: enough for a verdict and a first rate.
NEAREST_JOBS = 25
MOST_CACHED_MEMBERSHIPS = 16


class _Membership(NamedTuple):
    """Pairs of an entry and a test that it serves, as two columns of ids."""

    entry_ids: Ints
    test_ids: Ints

    def entries_serving(self, tests: IdSet) -> IdSet:
        return IdSet.of(np.unique(self.entry_ids[tests.holds(self.test_ids)]))


def mark_suite_entries(test_ids: list[int]) -> None:
    if test_ids:
        Test.objects.filter(Among("pk", test_ids), is_suite_entry=False).update(is_suite_entry=True)


class SuiteEntries:
    """A repository's suite entries, while an attempt is finalised."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._ids = list(repository.tests.filter(is_suite_entry=True).values_list("pk", flat=True))

    def add_passes(self, ran: IdSet, skipped: IdSet, failed: IdSet) -> IdSet:
        """Return the tests that a job ran, and the entries of the suites among them that were green."""
        if not self._ids or not ran:
            return ran
        repository = self._repository
        membership = _load_membership(
            repository.pk, repository.added_at, frozenset(self._ids), self._newest_test_id
        )
        passed = membership.entries_serving(ran) - membership.entries_serving(failed)
        return IdSet.union([ran, passed - skipped])

    def note_results(self, job: Job, ran: IdSet, failed: IdSet) -> None:
        """Act on the entries that a job's files name, as passed or as failed."""
        if not self._ids:
            return
        entry_ids = np.array(self._ids)
        # One that has a pass of its own is an ordinary test after all.
        ordinary_ids = entry_ids[(ran - failed).holds(entry_ids)].tolist()
        if ordinary_ids:
            Test.objects.filter(Among("pk", ordinary_ids)).update(is_suite_entry=False)
            self._ids = list(set(self._ids).difference(ordinary_ids))
        if failed.holds(entry_ids).any():
            self._add_passes_to_stored_jobs(_nearest_jobs(job))

    @cached_property
    def _newest_test_id(self) -> int:
        """Of any repository, since the database finds that at once."""
        return Test.objects.order_by("-pk").values_list("pk", flat=True)[0]

    def _add_passes_to_stored_jobs(self, jobs: list[Job]) -> None:
        test_sets = TestSet.objects.unpacked(job.test_set_id for job in jobs if job.test_set_id)
        failed_ids = defaultdict(list)
        failures = Failure.objects.counted().filter(Among("job", [job.pk for job in jobs])).exclude(test=None)
        for job_id, test_id in failures.values_list("job", "test"):
            failed_ids[job_id].append(test_id)

        updates = []
        for job in jobs:
            ran, skipped = test_sets[job.test_set_id]
            with_entries = self.add_passes(ran, skipped, IdSet.of(failed_ids[job.pk]))
            if len(with_entries) == len(ran):
                continue
            test_set_id = find_test_set_id(self._repository.pk, with_entries, skipped)
            # Unless another worker has finalised the job again meanwhile.
            Job.objects.filter(pk=job.pk, test_set=job.test_set_id).update(test_set=test_set_id)
            updates.append(
                PendingUpdate(repository=self._repository, run_id=job.attempt.run_id, since=job.started_at)
            )
        PendingUpdate.objects.add_all(updates)


def _nearest_jobs(job: Job) -> list[Job]:
    """Return the whole jobs of the same variant that matter most to a failure in this one."""
    others = Job.objects.filter(
        variant=job.variant_id, stop=Job.Stop.NONE, stopped_early=False, test_set__isnull=False
    )
    others = others.exclude(attempt=job.attempt_id).select_related("attempt")
    run = job.attempt.run
    same_commit = [run.pk]
    if run.sha:
        same_commit = list(run.repository.runs.filter(sha=run.sha).values_list("pk", flat=True))
    nearest = set(others.filter(Among("attempt__run", same_commit)))
    for is_tracked in (True, False):
        of_this_kind = others.filter(attempt__run__is_tracked=is_tracked)
        earlier = of_this_kind.filter(finished_at__lte=job.finished_at).order_by("-finished_at")
        later = of_this_kind.filter(finished_at__gt=job.finished_at).order_by("finished_at")
        nearest.update(earlier[:NEAREST_JOBS], later[:NEAREST_JOBS])
    return sorted(nearest, key=lambda other: other.pk)  # so that two workers lock them in the same order


@lru_cache(maxsize=MOST_CACHED_MEMBERSHIPS)
def _load_membership(
    repository_id: int, added_at: datetime, entry_ids: frozenset[int], newest_id: int
) -> _Membership:
    """Find the tests that the entries serve.

    Two arguments only keep the cache fresh: `newest_id` changes with each new test, and `added_at` tells
    the repository from an earlier one that had the same id.
    """
    rows = Test.objects.filter(repository=repository_id).values_list("pk", *TestName._fields)
    names = {test_id: TestName(*fields) for test_id, *fields in rows}
    index = _TestIndex(names)
    entry_column = []
    test_column = []
    for entry_id in entry_ids:
        entry = names[entry_id]
        for test_id in index.find(suite_of(entry)):
            if test_id != entry_id and _run_together(entry, names[test_id]):
                entry_column.append(entry_id)
                test_column.append(test_id)
    return _Membership(np.array(entry_column, np.int64), np.array(test_column, np.int64))


def _run_together(entry: TestName, test: TestName) -> bool:
    """Return False if the two are known to have different runners or roots."""
    if entry.runner and test.runner and entry.runner != test.runner:
        return False
    return not entry.root or not test.root or entry.root == test.root


class _TestIndex:
    """Finds tests by how their keys start, and by their files."""

    def __init__(self, names: dict[int, TestName]) -> None:
        self._by_key = sorted((name.key, test_id) for test_id, name in names.items())
        self._by_file = defaultdict(list)
        for test_id, name in names.items():
            if name.file:
                self._by_file[name.file].append(test_id)

    def find(self, suite: Suite) -> list[int]:
        test_ids = list(self._by_file.get(suite.file, []))
        for start in suite.key_starts:
            position = bisect_left(self._by_key, (start, 0))
            while position < len(self._by_key) and self._by_key[position][0].startswith(start):
                test_ids.append(self._by_key[position][1])
                position += 1
        return test_ids
