"""Shows how tests fared in the latest runs. It reads the jobs' test sets, and opens no report."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import compress
from typing import NamedTuple

import numpy as np
from django.db.models import Q

from analysis.stats.absences import is_absent_at
from history.executed_tests import has_run
from history.expressions import Among, Seconds
from history.models import Failure, Job, Repository, Run, StoredAbsence, Test, TestSet, Variant
from history.packing import NOTHING, IdSet
from history.queries.scope import RunScope

RESULTS_SHOWN = 24  # for each test in a list
RUNS_SEARCHED = 72  # more than are shown, because not every workflow runs every test
GRID_RUNS = 40


class Result(StrEnum):
    """From the best to the worst. Where a test has several results, the worst is shown."""

    PASSED = "passed"
    FLAKED = "flaked"
    FAILED = "failed"


class JobIds(NamedTuple):
    job_id: int
    run_id: int
    variant_id: int


class JobResult(NamedTuple):
    job: JobIds
    result: Result


class GridCell(NamedTuple):
    result: Result
    run: Run
    job_id: int


class GridRow(NamedTuple):
    variant: Variant
    cells: list[GridCell | None]  # one for each commit


@dataclass(frozen=True)
class Grid:
    """One test's results, with a column for each commit, oldest first, and a row for each variant."""

    commits: list[Run]  # the first run of each
    rows: list[GridRow]
    has_older: bool


class _JobGroup(NamedTuple):
    """Jobs that all ran the same tests."""

    test_ids: set[int]
    jobs: list[JobIds]


def recent_results(scope: RunScope, test_ids: Sequence[int]) -> dict[int, list[Result]]:
    """Return, for each test, its worst result in each of the latest runs that had it, oldest first."""
    run_ids = list(scope.runs().newest_first().values_list("pk", flat=True)[:RUNS_SEARCHED])
    groups, failures = _load_results(scope.repository, run_ids, test_ids)
    runs_by_test: defaultdict[int, set[int]] = defaultdict(set)
    for group in groups:
        group_run_ids = {job.run_id for job in group.jobs}
        for test_id in group.test_ids:
            runs_by_test[test_id] |= group_run_ids

    results = {}
    for test_id in test_ids:
        by_run = dict.fromkeys(runs_by_test[test_id], Result.PASSED)
        for failure in failures[test_id]:
            by_run[failure.job.run_id] = failure.result
        oldest_first = [by_run[run_id] for run_id in reversed(run_ids) if run_id in by_run]
        results[test_id] = oldest_first[-RESULTS_SHOWN:]
    return results


def load_grid(test: Test, scope: RunScope, page_number: int = 1) -> Grid:
    """Return the test's results in `GRID_RUNS` runs. The first page has the newest runs."""
    variants = _variants_that_run(test, scope.repository)
    workflows = {variant.workflow for variant in variants}
    all_runs = scope.runs().filter(workflow__in=workflows).select_related("pull").newest_first()
    start = (page_number - 1) * GRID_RUNS
    # One run more tells whether there is an older page.
    loaded_runs = list(all_runs[start : start + GRID_RUNS + 1])
    runs = list(reversed(loaded_runs[:GRID_RUNS]))
    cells = _grid_cells(test, scope.repository, runs)

    first_runs: dict[str, Run] = {}
    for run in runs:
        if _commit_of(run) in cells:
            first_runs.setdefault(_commit_of(run), run)
    rows = []
    for variant in variants:
        row_cells = [cells[commit].get(variant.pk) for commit in first_runs]
        if any(row_cells):
            rows.append(GridRow(variant, row_cells))
    return Grid(list(first_runs.values()), rows, has_older=len(loaded_runs) > GRID_RUNS)


def _variants_that_run(test: Test, repository: Repository) -> list[Variant]:
    all_ids = test.all_ids()
    variants = []
    for variant in repository.variants.order_by("workflow", "name"):
        if IdSet.unpack(variant.known_tests).holds(all_ids).any():
            variants.append(variant)
    return variants


def _grid_cells(test: Test, repository: Repository, runs: list[Run]) -> dict[str, dict[int, GridCell]]:
    """Return the test's worst result, by commit and then by variant id."""
    runs_by_id = {run.pk: run for run in runs}
    groups, failures = _load_results(repository, list(runs_by_id), [test.pk])
    worst_last = []
    for group in groups:
        if test.pk in group.test_ids:
            for job in group.jobs:
                worst_last.append(JobResult(job, Result.PASSED))
    worst_last.extend(failures[test.pk])

    cells: dict[str, dict[int, GridCell]] = {}
    for job, result in worst_last:
        run = runs_by_id[job.run_id]
        column = cells.setdefault(_commit_of(run), {})
        column[job.variant_id] = GridCell(result, run, job.job_id)
    return cells


def _commit_of(run: Run) -> str:
    return run.sha or run.key


def _load_results(
    repository: Repository, run_ids: list[int], test_ids: Sequence[int]
) -> tuple[list[_JobGroup], defaultdict[int, list[JobResult]]]:
    """Return which jobs of these runs ran which of these tests, and each test's failures, the worst last."""
    # Results are stored under a renamed test's old ids too.
    current_ids = {test_id: test_id for test_id in test_ids}
    for old_id, current_id in Test.objects.joined_in(repository).items():
        if current_id in current_ids:
            current_ids[old_id] = current_id
    groups = _group_jobs(repository, run_ids, current_ids)
    return groups, _load_failures(groups, current_ids)


def _group_jobs(repository: Repository, run_ids: list[int], current_ids: dict[int, int]) -> list[_JobGroup]:
    # Most jobs repeat one another, so which tests ran is worked out once for each kind of job.
    jobs_by_kind = defaultdict(list)
    test_set_ids = set()
    jobs = Job.objects.counted().filter(attempt__run__in=run_ids)
    absent_tests = _absent_tests(repository, run_ids, set(current_ids.values()))
    rows = jobs.values_list("pk", "attempt__run", "variant", "test_set", "implied_passes")
    for job_id, run_id, variant_id, test_set_id, implied_passes in rows:
        absent_ids = frozenset(absent_tests[run_id] if implied_passes else ())
        kind = (variant_id, test_set_id, bool(implied_passes), absent_ids)
        jobs_by_kind[kind].append(JobIds(job_id, run_id, variant_id))
        if test_set_id:
            test_set_ids.add(test_set_id)
    test_sets = TestSet.objects.unpacked(test_set_ids)
    known_tests = repository.variants.known_tests()

    stored_ids = np.array(list(current_ids), np.int64)
    groups = []
    for (variant_id, test_set_id, has_implied_passes, absent_ids), its_jobs in jobs_by_kind.items():
        named, skipped = test_sets.get(test_set_id, (NOTHING, NOTHING))
        is_absent = np.isin(list(current_ids.values()), list(absent_ids))
        ran = has_run(
            is_named=named.holds(stored_ids),
            is_skipped=skipped.holds(stored_ids),
            is_known=known_tests[variant_id].holds(stored_ids) & ~is_absent,
            has_implied_passes=has_implied_passes,
        )
        test_ids = {current_ids[stored_id] for stored_id in stored_ids[ran].tolist()}
        groups.append(_JobGroup(test_ids, its_jobs))
    return groups


def _absent_tests(
    repository: Repository, run_ids: list[int], test_ids: set[int]
) -> defaultdict[int, set[int]]:
    """Return, by run, those of the tests that its code lacked or skipped."""
    absent = defaultdict(set)
    absences_by_test = StoredAbsence.objects.filter(Among("test", test_ids)).by_test()
    if absences_by_test:
        runs = Run.objects.filter(Q(is_tracked=False) | Q(branch=repository.default_branch), pk__in=run_ids)
        created = dict(runs.values_list("pk", Seconds("created_at")))
        for test_id, absences in absences_by_test.items():
            for run_id in compress(created, is_absent_at(absences, list(created.values()))):
                absent[run_id].add(test_id)
    return absent


def _load_failures(groups: list[_JobGroup], current_ids: dict[int, int]) -> defaultdict[int, list[JobResult]]:
    jobs = {}
    for group in groups:
        for job in group.jobs:
            jobs[job.job_id] = job

    failures = Failure.objects.counted().filter(Among("job", jobs), Among("test", current_ids))
    by_test = defaultdict(list)
    for test_id, is_flake, job_id in failures.values_list("test", "is_flake", "job"):
        result = Result.FLAKED if is_flake else Result.FAILED
        by_test[current_ids[test_id]].append(JobResult(jobs[job_id], result))
    for results in by_test.values():
        results.sort(key=lambda failure: failure.result is Result.FAILED)
    return by_test
