"""How tests fared in a few runs, read from the jobs' test sets. No report is opened."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from history.executed_tests import has_run
from history.expressions import Among
from history.models import Failure, Job, Run, Test, TestSet, Variant
from history.packing import NOTHING, IdSet
from history.queries.window import Scope

STRIP_LENGTH = 24
STRIP_SEARCH = 72  # runs; more than a strip holds, since not every workflow runs every test
GRID_RUNS = 40


class Result(StrEnum):
    """From the least to the most noteworthy."""

    PASSED = "passed"
    FLAKED = "flaked"
    FAILED = "failed"


class Try(NamedTuple):
    result: Result
    run_id: int
    job_id: int
    variant_id: int


@dataclass(frozen=True)
class Grid:
    """A column a commit, oldest first, and a row a variant. A cell is its most noteworthy try."""

    commits: list[Run]  # the first run of each
    rows: list[tuple[Variant, list[tuple[Try, Run] | None]]]
    has_older: bool


def recent_results(scope: Scope, test_ids: Sequence[int]) -> dict[int, list[Result]]:
    """For each test, its most noteworthy result in each of the last runs that had it, oldest first."""
    runs = list(scope.runs().newest_first().values_list("pk", flat=True)[:STRIP_SEARCH])
    tries = _Tries(scope, runs, test_ids)
    passed: defaultdict[int, set[int]] = defaultdict(set)
    for tests, jobs in tries.groups:
        run_ids = {job.run_id for job in jobs}
        for test_id in tests:
            passed[test_id] |= run_ids
    strips = {}
    for test_id in test_ids:
        by_run = dict.fromkeys(passed[test_id], Result.PASSED)
        by_run |= {each.run_id: each.result for each in _worst_last(tries.failed[test_id])}
        strips[test_id] = [by_run[run] for run in reversed(runs) if run in by_run][-STRIP_LENGTH:]
    return strips


def grid_of(test: Test, scope: Scope, skip: int = 0) -> Grid:
    """`skip` leaves out that many pages of newer runs."""
    names = [test.pk, *test.aliases.values_list("pk", flat=True)]
    variants = {
        variant.pk: variant
        for variant in scope.repository.variants.order_by("workflow", "name")
        if IdSet.unpack(variant.known_tests).holds(names).any()
    }
    its_runs = scope.runs().filter(workflow__in={variant.workflow for variant in variants.values()})
    start = skip * GRID_RUNS
    found = list(its_runs.select_related("pull").newest_first()[start : start + GRID_RUNS + 1])
    runs = {run.pk: run for run in reversed(found[:GRID_RUNS])}
    tries = _Tries(scope, list(runs), [test.pk])
    passes = [job for tests, jobs in tries.groups if tests for job in jobs]
    cells = {
        (each.variant_id, _commit(runs[each.run_id])): (each, runs[each.run_id])
        for each in (*passes, *_worst_last(tries.failed[test.pk]))
    }
    tried_variants, tried_commits = {variant for variant, _ in cells}, {commit for _, commit in cells}
    commits: dict[str, Run] = {}
    for run in runs.values():
        if _commit(run) in tried_commits:
            commits.setdefault(_commit(run), run)
    rows = [
        (variant, [cells.get((pk, commit)) for commit in commits])
        for pk, variant in variants.items()
        if pk in tried_variants
    ]
    return Grid(list(commits.values()), rows, len(found) > GRID_RUNS)


def _commit(run: Run) -> str:
    return run.sha or run.key


def _worst_last(tries: Iterable[Try]) -> list[Try]:
    return sorted(tries, key=lambda each: each.result is Result.FAILED)


class _Tries:
    """`groups` pairs tests with the jobs that ran them, as passes; `failed` has the exceptions."""

    def __init__(self, scope: Scope, run_ids: list[int], test_ids: Sequence[int]) -> None:
        present = {test_id: test_id for test_id in test_ids}
        joined = Test.objects.joined_in(scope.repository)
        present |= {old: new for old, new in joined.items() if new in present}
        names = np.array(list(present), np.int64)

        jobs = Job.objects.counted().filter(attempt__run__in=run_ids)
        alike: defaultdict[tuple[int, int | None, bool], list[Try]] = defaultdict(list)
        rows = list(jobs.values_list("pk", "attempt__run", "variant", "test_set", "implied_passes"))
        for pk, run, variant, test_set, implied_passes in rows:
            alike[variant, test_set, bool(implied_passes)].append(Try(Result.PASSED, run, pk, variant))
        test_sets = TestSet.objects.unpacked(test_set for _, test_set, _ in alike if test_set)
        known = scope.repository.variants.known_tests()

        self.groups: list[tuple[set[int], list[Try]]] = []
        for (variant, test_set_id, others_passed), group in alike.items():
            ran, skipped = test_sets.get(test_set_id, (NOTHING, NOTHING))
            had = has_run(
                is_named=ran.holds(names),
                is_skipped=skipped.holds(names),
                is_known=known[variant].holds(names),
                has_implied_passes=others_passed,
            )
            self.groups.append(({present[name] for name in names[had].tolist()}, group))

        self.failed: defaultdict[int, list[Try]] = defaultdict(list)
        places = {pk: (run, pk, variant) for pk, run, variant, *_ in rows}
        failures = Failure.objects.counted().filter(Among("job", places), Among("test", present))
        for test, is_flake, job in failures.values_list("test", "is_flake", "job"):
            self.failed[present[test]].append(Try(Result.FLAKED if is_flake else Result.FAILED, *places[job]))
