"""Rebuilds a day's rollups from its jobs and failures."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import numpy as np
from django.db import transaction

from analysis.stats.enums import Verdict
from history import packing
from history.expressions import Seconds
from history.models import DailyRollup, Failure, Job, Repository, TestSet
from history.packing import IdCounts, IdSet

# Stored: add to the end of either only with a new format version. 0 stands for no test and no pull request.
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
VERDICT_CODES = (
    *(Verdict.UNKNOWN, Verdict.INFRASTRUCTURE, Verdict.KNOWN_FLAKE),
    *(Verdict.BROKEN_ON_BASE, Verdict.NEW_FLAKE, Verdict.NEW),
)
_CODE_OF = {verdict.value: code for code, verdict in enumerate(VERDICT_CODES)}


@dataclass
class _Run:
    jobs: list[Any] = field(default_factory=list)
    failures: list[Any] = field(default_factory=list)

    def flake_only(self, failures: list[Any]) -> bool:
        red = [failure for failure in failures if not failure.passed_on_retry]
        return bool(red) and all(failure.is_flake for failure in red)

    def totals(self) -> Counter[str]:
        by_job, by_attempt = defaultdict(list), defaultdict(list)
        attempt_of = {job.pk: job.attempt__number for job in self.jobs}
        for failure in self.failures:
            by_job[failure.job_id].append(failure)
            by_attempt[attempt_of[failure.job_id]].append(failure)
        lost = (job.finished_at - job.started_at for job in self.jobs if self.flake_only(by_job[job.pk]))
        last = max(attempt_of.values())
        return Counter(
            runs=1,
            red_runs=any(not failure.passed_on_retry for failure in self.failures),
            flaky_runs=any(failure.is_flake and not failure.passed_on_retry for failure in self.failures),
            hidden_runs=any(failure.passed_on_retry for failure in self.failures),
            reruns=sum(number < last and self.flake_only(found) for number, found in by_attempt.items()),
            seconds_lost=int(sum(lost, timedelta()).total_seconds()),
        )


class RollupBuilder:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self._known = repository.variants.known_tests()
        self._test_sets: dict[int | None, tuple[IdSet, IdSet]] = {}

    def rebuild(self, day: date) -> None:
        if self.repository.pruned_before and day < self.repository.pruned_before:
            return
        groups: defaultdict[tuple[str, str], list[_Run]] = defaultdict(list)
        for run in self._load(day):
            job = run.jobs[0]
            branch = job.attempt__run__branch if job.attempt__run__is_tracked else ""
            groups[job.attempt__run__workflow, branch].append(run)
        rollups = [self._rollup(day, workflow, branch, runs) for (workflow, branch), runs in groups.items()]
        with transaction.atomic():
            self.repository.rollups.filter(day=day).delete()
            DailyRollup.objects.bulk_create(rollups)

    def _load(self, day: date) -> list[_Run]:
        start = datetime.combine(day, time.min, UTC)
        of_day = self.repository.runs.filter(created_at__gte=start, created_at__lt=start + timedelta(days=1))
        jobs = Job.objects.counted().filter(attempt__run__in=of_day)
        runs: defaultdict[int, _Run] = defaultdict(_Run)
        run_of_job = {}
        for job in jobs.values_list(
            *("pk", "variant_id", "test_set_id", "implied_passes", "started_at", "finished_at"),
            *("attempt__number", "attempt__run_id", "attempt__run__pull__number"),
            *("attempt__run__workflow", "attempt__run__branch", "attempt__run__is_tracked"),
            named=True,
        ):
            run_of_job[job.pk] = runs[job.attempt__run_id]
            run_of_job[job.pk].jobs.append(job)
        failures = Failure.objects.counted().filter(job__in=jobs).exclude(verdict="")
        for failure in failures.annotate(finished=Seconds("at")).values_list(
            *("job_id", "test_id", "fingerprint_id", "finished", "verdict", "is_flake", "is_first_try"),
            "passed_on_retry",
            named=True,
        ):
            if failure.job_id in run_of_job:
                run_of_job[failure.job_id].failures.append(failure)
        wanted = {job.test_set_id for run in runs.values() for job in run.jobs if job.test_set_id}
        self._test_sets = {pk: test_set for pk, test_set in self._test_sets.items() if pk in wanted}
        if missing := wanted - self._test_sets.keys():
            self._test_sets |= TestSet.objects.unpacked(missing)
        return list(runs.values())

    def _rollup(self, day: date, workflow: str, branch: str, runs: list[_Run]) -> DailyRollup:
        totals = [run.totals() for run in runs]
        test_runs, unnamed_runs = self._first_tries(runs)
        rows = [
            (
                *(failure.test_id or 0, failure.fingerprint_id),
                *(run.jobs[0].attempt__run_id, run.jobs[0].attempt__run__pull__number or 0),
                *(int(failure.finished), _CODE_OF[failure.verdict]),
                *(failure.is_flake, failure.is_first_try, failure.passed_on_retry),
            )
            for run in runs
            for failure in run.failures
        ]
        return DailyRollup(
            repository=self.repository,
            day=day,
            workflow=workflow,
            branch=branch,
            test_runs=test_runs.pack(),
            unnamed_runs={str(variant): count for variant, count in unnamed_runs.items()},
            failures=packing.pack_columns(*np.array(rows, np.int64).reshape(-1, len(FAILURE_COLUMNS)).T),
            **{name: sum(each[name] for each in totals) for name in totals[0]},
        )

    def _first_tries(self, runs: list[_Run]) -> tuple[IdCounts, Counter[int]]:
        """A test counts once for each run and variant, however many shards and attempts had it."""
        shapes: Counter[tuple[int, frozenset[int], bool]] = Counter()
        for run in runs:
            by_variant = defaultdict(list)
            for job in run.jobs:
                by_variant[job.variant_id].append(job)
            for variant, jobs in by_variant.items():
                test_sets = frozenset(job.test_set_id for job in jobs if job.test_set_id)
                shapes[variant, test_sets, any(job.implied_passes for job in jobs)] += 1
        weighted, unnamed = [], Counter[int]()
        for (variant, test_sets, has_unnamed), count in shapes.items():
            ran = IdSet.union(self._test_sets[pk][0] for pk in test_sets)
            if has_unnamed:
                unnamed[variant] += count
                skipped = IdSet.union(self._test_sets[pk][1] for pk in test_sets) - ran
                weighted.append((skipped - (skipped - self._known.get(variant, ran)), -count))
            else:
                weighted.append((ran, count))
        return IdCounts.sum(weighted), unnamed
