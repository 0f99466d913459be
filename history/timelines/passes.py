"""Where tests passed. No report is opened: jobs have test sets, and mostly share them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from analysis.stats.jobs import JobIndex
from analysis.stats.timeline import NO_PASS, PassSource
from history.models import Job, Repository, TestSet
from history.packing import NOTHING, IdSet

PassSources = NDArray[np.int8]  # each a `PassSource`, or `NO_PASS`
_UNNAMED: dict[int, int] = {
    Job.ImpliedPasses.OTHERS_PASSED: PassSource.IMPLIED,
    Job.ImpliedPasses.OTHERS_ASSUMED: PassSource.ASSUMED,
}


@dataclass(frozen=True)
class _Group:
    """Jobs of one variant that say the same about every test."""

    jobs: list[int]
    ran: IdSet
    skipped: IdSet
    unnamed: int  # the basis for the variant's other tests
    finished_well: bool  # every step ran and passed


@dataclass(frozen=True)
class Passes:
    """Of some tests. Failures are left aside: a job that ran a test is here even if the test failed in it."""

    groups: list[list[int]]  # of job ids
    sources: PassSources  # a row for each test, and a column for each group

    @property
    def jobs(self) -> list[int]:
        return [job for group in self.groups for job in group]

    def on(self, job_index: JobIndex) -> PassSources:
        """A row for each test, and a column for each place."""
        found = np.full((len(self.sources), len(job_index.job_runs)), NO_PASS, np.int8)
        for jobs, column in zip(self.groups, self.sources.T, strict=True):
            found[:, [job_index.index_of[job] for job in jobs if job in job_index.index_of]] = column[:, None]
        return found


class Rosters:
    """What a repository's jobs ran. Each variant is loaded when it is first asked about."""

    def __init__(self, repository: Repository, kept_since: datetime | None) -> None:
        self._repository, self._kept_since = repository, kept_since
        self._groups: dict[int, list[_Group]] = {}

    def passes_of(self, tests: Sequence[Sequence[int]], failed_in: Sequence[Collection[int]]) -> Passes:
        """For each test: its ids under all its names, and the variants in which it has failed.

        One with no id stands for whole jobs, which pass by finishing well.
        """
        ids = np.array([name for names in tests for name in names], np.int64)
        owners = np.repeat(np.arange(len(tests)), [len(names) for names in tests])

        def held_by(chosen: IdSet) -> NDArray[np.bool_]:
            return np.bincount(owners[chosen.holds(ids)], minlength=len(tests)) > 0

        known = {variant: held_by(each) for variant, each in self._known.items()}
        variants = {variant for variant, is_known in known.items() if is_known.any()}.union(*failed_in)
        self._load(variants - self._groups.keys())
        is_job = np.array([not names for names in tests])
        groups, columns = [], []
        for variant in variants:
            is_known = known.get(variant, np.zeros(len(tests), bool))
            runs_here = is_known | [variant in own for own in failed_in]
            for group in self._groups[variant]:
                named = runs_here & np.where(is_job, group.finished_well, held_by(group.ran))
                column = np.where(
                    named, PassSource.NAMED, (is_known & ~held_by(group.skipped)) * group.unnamed
                )
                if column.any():
                    groups.append(group.jobs)
                    columns.append(column)
        return Passes(groups, np.array(columns, np.int8).reshape(-1, len(tests)).T)

    @cached_property
    def _known(self) -> dict[int, IdSet]:
        return self._repository.variants.known_tests()

    def _load(self, variants: Collection[int]) -> None:
        if not variants:
            return
        jobs = Job.objects.counted().filter(variant__in=variants)
        if self._kept_since:
            jobs = jobs.filter(attempt__run__created_at__gte=self._kept_since)
        alike = defaultdict(list)
        for row in jobs.values_list("pk", "variant", "test_set", "implied_passes", "is_red", "conclusion"):
            alike[row[1:]].append(row[0])
        test_sets = TestSet.objects.unpacked(test_set for _, test_set, *_ in alike if test_set)
        self._groups |= {variant: [] for variant in variants}
        for (variant, test_set, implied_passes, is_red, conclusion), ids in alike.items():
            ran, skipped = test_sets.get(test_set, (NOTHING, NOTHING))
            finished_well = not is_red and bool(conclusion == "success" or test_set or implied_passes)
            self._groups[variant].append(
                _Group(ids, ran, skipped, _UNNAMED.get(implied_passes, NO_PASS), finished_well)
            )
