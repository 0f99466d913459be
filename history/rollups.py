"""Rebuilds a day's rollups from its jobs and failures."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np
from django.db import transaction
from django.db.models import QuerySet

from analysis.stats.absences import Absence, is_absent_at
from analysis.stats.enums import Verdict, is_probable_flake
from history import packing
from history.executed_tests import first_and_last_day
from history.expressions import Seconds
from history.models import DailyRollup, Failure, Job, Repository, TestSet
from history.packing import NOTHING, IdCounts, IdSet
from history.time_lost import TimeLost, job_seconds

PROBABLE_FLAKE = "probable_flake"  # a rollup keeps no leans, so this stands in the verdict's place

# The columns of `DailyRollup.failures`, and the codes in its verdict column. Both are stored, so add only
# at the end, and a column only with a new format version. 0 stands for no test and for no pull request.
FAILURE_COLUMNS = (
    "test",
    "fingerprint",
    "run",
    "pull",
    "at",
    "verdict",
    "is_flake",
    "is_first_try",
    "on_retry",
)
VERDICT_CODES: tuple[str, ...] = (
    Verdict.UNKNOWN,
    Verdict.INFRASTRUCTURE,
    Verdict.KNOWN_FLAKE,
    Verdict.BROKEN_ON_BASE,
    Verdict.NEW_FLAKE,
    Verdict.NEW,
    PROBABLE_FLAKE,
)
_CODE_OF = {verdict: code for code, verdict in enumerate(VERDICT_CODES)}


class _JobRow(NamedTuple):
    id: int
    run_id: int
    attempt_number: int
    is_attempt_red: bool
    variant_id: int
    test_set_id: int | None
    implied_passes: int
    seconds: float


class _FailureRow(NamedTuple):
    job_id: int
    test_id: int | None
    fingerprint_id: int
    at: float
    verdict: str
    lean: str
    is_flake: bool
    is_first_try: bool
    passed_on_retry: bool

    @property
    def verdict_code(self) -> int:
        if is_probable_flake(self.verdict, self.lean):
            return _CODE_OF[PROBABLE_FLAKE]
        return _CODE_OF[self.verdict]


class _VariantRun(NamedTuple):
    """What all the jobs of one variant ran in one run. Most runs have the same."""

    variant_id: int
    test_set_ids: frozenset[int]
    has_implied_passes: bool
    absent_test_ids: frozenset[int]  # only those whose absence begins or ends on the run's day


@dataclass
class _Run:
    id: int
    workflow: str
    branch: str  # empty unless it is tracked
    pull_number: int
    created: float
    jobs: list[_JobRow] = field(default_factory=list)
    failures: list[_FailureRow] = field(default_factory=list)

    def add_to_totals(self, rollup: DailyRollup) -> None:
        attempt_numbers = {job.id: job.attempt_number for job in self.jobs}
        # These two hold only the failures that made a job red.
        by_job = defaultdict(list)
        by_attempt = defaultdict(list)
        has_hidden_failure = False
        has_red_flake = False
        for failure in self.failures:
            if failure.passed_on_retry:
                has_hidden_failure = True
                continue
            by_job[failure.job_id].append(failure)
            by_attempt[attempt_numbers[failure.job_id]].append(failure)
            if failure.is_flake:
                has_red_flake = True

        rollup.runs += 1
        if any(job.is_attempt_red for job in self.jobs):
            rollup.red_runs += 1
        if has_red_flake:
            rollup.flaky_runs += 1
        if has_hidden_failure:
            rollup.hidden_runs += 1

        last_attempt = max(attempt_numbers.values())
        for number, failures in by_attempt.items():
            if number < last_attempt and _are_all_flakes(failures):
                rollup.reruns += 1

        lengths = []
        for job in self.jobs:
            if job.id in by_job and _are_all_flakes(by_job[job.id]):
                lengths.append(job.seconds)
        time_lost = TimeLost.of_jobs(lengths)
        rollup.seconds_lost += round(time_lost.seconds)
        rollup.untimed_jobs += time_lost.untimed_jobs

    def variant_runs(self, absent_test_ids: frozenset[int]) -> list[_VariantRun]:
        test_set_ids: dict[int, set[int]] = {}  # by variant
        with_implied_passes = set()
        for job in self.jobs:
            of_variant = test_set_ids.setdefault(job.variant_id, set())
            if job.test_set_id:
                of_variant.add(job.test_set_id)
            if job.implied_passes:
                with_implied_passes.add(job.variant_id)
        variant_runs = []
        for variant_id, ids in test_set_ids.items():
            has_implied_passes = variant_id in with_implied_passes
            variant_runs.append(_VariantRun(variant_id, frozenset(ids), has_implied_passes, absent_test_ids))
        return variant_runs


def _are_all_flakes(failures: list[_FailureRow]) -> bool:
    return all(failure.is_flake for failure in failures)


class RollupBuilder:
    """Use one builder for many days: it keeps the test sets that one day shares with the next."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self._known_tests = repository.variants.known_tests()
        self._test_sets: dict[int | None, tuple[IdSet, IdSet]] = {}

    def rebuild(self, day: date) -> None:
        """Replace the day's rollups. A day past retention is left alone, since its jobs are gone."""
        if self.repository.pruned_before and day < self.repository.pruned_before:
            return
        runs = _load_runs(self.repository, day)
        self._load_test_sets(runs)
        groups = defaultdict(list)
        for run in runs:
            groups[run.workflow, run.branch].append(run)
        rollups = [self._build(day, group) for group in groups.values()]
        with transaction.atomic():
            self.repository.rollups.filter(day=day).delete()
            DailyRollup.objects.bulk_create(rollups)

    def _load_test_sets(self, runs: list[_Run]) -> None:
        wanted_ids = set()
        for run in runs:
            for job in run.jobs:
                if job.test_set_id:
                    wanted_ids.add(job.test_set_id)
        for unwanted_id in self._test_sets.keys() - wanted_ids:
            del self._test_sets[unwanted_id]
        missing_ids = wanted_ids - self._test_sets.keys()
        if missing_ids:
            self._test_sets.update(TestSet.objects.unpacked(missing_ids))

    def _build(self, day: date, runs: list[_Run]) -> DailyRollup:
        """Return the rollup of these runs, which share a workflow and a branch."""
        rollup = DailyRollup(
            repository=self.repository,
            day=day,
            workflow=runs[0].workflow,
            branch=runs[0].branch,
            failures=_pack_failures(runs),
            runs=0,
            red_runs=0,
            flaky_runs=0,
            hidden_runs=0,
            reruns=0,
            seconds_lost=0,
        )
        for run in runs:
            run.add_to_totals(rollup)
        self._count_test_runs(rollup, runs)
        return rollup

    def _count_test_runs(self, rollup: DailyRollup, runs: list[_Run]) -> None:
        """Fill in `test_runs`, `unnamed_runs` and `unnamed_exceptions`.

        A test counts once for each run and variant, however many shards and attempts had it.
        """
        run_counts: Counter[_VariantRun] = Counter()
        for run, absent_test_ids in zip(runs, self._absent_tests(rollup, runs), strict=True):
            run_counts.update(run.variant_runs(absent_test_ids))

        named_sets = []
        exceptions = []
        unnamed_runs: Counter[str] = Counter()
        for variant_run, run_count in run_counts.items():
            named, skipped = self._named_and_skipped(variant_run)
            named_sets.append((named, run_count))
            if variant_run.has_implied_passes:
                # Readers add these runs to every test that the variant is known to run by then, which
                # covers tests that we learn of later. Only the exceptions are stored by test.
                unnamed_runs[str(variant_run.variant_id)] += run_count
                absent = IdSet.of(list(variant_run.absent_test_ids))
                known = self._known_tests.get(variant_run.variant_id, NOTHING)
                exceptions.append((IdSet.union([named, skipped, absent]) & known, run_count))
        rollup.test_runs = IdCounts.sum(named_sets).pack()
        rollup.unnamed_runs = dict(unnamed_runs)
        if exceptions:
            rollup.unnamed_exceptions = IdCounts.sum(exceptions).pack()

    def _named_and_skipped(self, variant_run: _VariantRun) -> tuple[IdSet, IdSet]:
        named_sets = []
        skipped_sets = []
        for test_set_id in variant_run.test_set_ids:
            named, skipped = self._test_sets[test_set_id]
            named_sets.append(named)
            if skipped:
                skipped_sets.append(skipped)
        return IdSet.union(named_sets), IdSet.union(skipped_sets)

    def _absent_tests(self, rollup: DailyRollup, runs: list[_Run]) -> list[frozenset[int]]:
        """Return those of each run. Readers see to the tests that were absent for the whole day."""
        absent: list[set[int]] = [set() for _ in runs]
        if rollup.branch in ("", self.repository.default_branch):
            times = [run.created for run in runs]
            for test_id, absence in self._absences_by_day.get(rollup.day, []):
                for index in np.flatnonzero(is_absent_at([absence], times)).tolist():
                    absent[index].add(test_id)
        return list(map(frozenset, absent))

    @cached_property
    def _absences_by_day(self) -> dict[date, list[tuple[int, Absence]]]:
        """The absences that begin or end on each day, with their tests' ids."""
        by_day = defaultdict(list)
        for test_id, absences in self.repository.absences.by_test().items():
            for absence in absences:
                for day in set(first_and_last_day(absence)):
                    by_day[day].append((test_id, absence))
        return by_day


def _load_runs(repository: Repository, day: date) -> list[_Run]:
    """Return the runs that were created on this day and have a counted job."""
    start = datetime.combine(day, time.min, UTC)
    day_runs = repository.runs.filter(created_at__gte=start, created_at__lt=start + timedelta(days=1))
    jobs = Job.objects.counted().filter(attempt__run__in=day_runs)

    runs = {}
    fields = ("pk", "workflow", "branch", "is_tracked", "pull__number", "created_at")
    for row in day_runs.values_list(*fields, named=True):
        branch = row.branch if row.is_tracked else ""
        runs[row.pk] = _Run(row.pk, row.workflow, branch, row.pull__number or 0, row.created_at.timestamp())

    # What is stored between these queries is left out. Its pending update has the day rebuilt again.
    runs_by_job_id = {}
    for job in _job_rows(jobs):
        if job.run_id in runs:
            runs[job.run_id].jobs.append(job)
            runs_by_job_id[job.id] = runs[job.run_id]
    for failure in _failure_rows(jobs):
        if failure.job_id in runs_by_job_id:
            runs_by_job_id[failure.job_id].failures.append(failure)
    return [run for run in runs.values() if run.jobs]


def _job_rows(jobs: QuerySet[Job]) -> list[_JobRow]:
    rows = jobs.values_list(
        "pk",
        "attempt__run_id",
        "attempt__number",
        "attempt__is_red",
        "variant_id",
        "test_set_id",
        "implied_passes",
        job_seconds(),
    )
    return list(map(_JobRow._make, rows))


def _failure_rows(jobs: QuerySet[Job]) -> list[_FailureRow]:
    judged = Failure.objects.counted().filter(job__in=jobs).exclude(verdict="")
    rows = judged.values_list(
        "job_id",
        "test_id",
        "fingerprint_id",
        Seconds("at"),
        "verdict",
        "lean",
        "is_flake",
        "is_first_try",
        "passed_on_retry",
    )
    return list(map(_FailureRow._make, rows))


def _pack_failures(runs: list[_Run]) -> bytes:
    rows = []
    for run in runs:
        for failure in run.failures:
            row = (  # in the order of FAILURE_COLUMNS
                failure.test_id or 0,
                failure.fingerprint_id,
                run.id,
                run.pull_number,
                int(failure.at),
                failure.verdict_code,
                failure.is_flake,
                failure.is_first_try,
                failure.passed_on_retry,
            )
            rows.append(row)
    columns = np.array(rows, np.int64).reshape(-1, len(FAILURE_COLUMNS)).T
    return packing.pack_columns(*columns)
