"""Keeps and reads `PassSummary` rows, so that counting a test's passes reads no jobs.

A run with a pending update may be wrong or missing in the summaries. Both reading and rebuilding leave out
its stored rows and make them again from its jobs, so a verdict is the same before and after summarising.
"""

from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property

import numpy as np
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from analysis.stats.jobs import FOREVER
from history import bulk
from history.expressions import Among
from history.models import Job, PassSummary, PendingUpdate, Repository, Run
from history.timelines.attempt_table import AttemptTable, TableBuilder
from history.timelines.job_runs import JobRow, read_job_rows
from history.timelines.runs import RunLoader

# GitHub may correct the time that an upload gave a run, but hardly by more than this.
LONGEST_CORRECTION = timedelta(days=1)


def rebuild_pass_summaries(repository: Repository, updates: Collection[PendingUpdate]) -> None:
    """Bring the summaries up to date with these updates. Delete the updates only afterwards."""
    changed_runs = set()
    days = set()
    for update in updates:
        if update.is_everything:
            _rebuild_everything(repository)
            return
        if update.run_id:
            changed_runs.add(update.run_id)
        if update.day:
            days.add(update.day)  # a run whose time was corrected may have moved away from it
    if not changed_runs:
        return
    outdated = _outdated_runs(repository, changed_runs)
    run_ids_by_day = _by_day(repository, Run.objects.filter(Among("pk", outdated)))
    for day in days.union(run_ids_by_day):
        _rebuild_day(repository, day, run_ids_by_day.get(day, []), outdated)


def _rebuild_everything(repository: Repository) -> None:
    run_ids_by_day = _by_day(repository, repository.runs.all())
    repository.pass_summaries.exclude(day__in=list(run_ids_by_day)).delete()
    for day, run_ids in run_ids_by_day.items():
        _rebuild_day(repository, day, run_ids, outdated_runs=None)


class SummaryReader:
    """Gives each variant's attempts as one table, and reads only as far back as it is asked to."""

    def __init__(self, repository: Repository, runs: RunLoader, summaries_are_fresh: bool) -> None:
        self._repository = repository
        self._runs = runs
        self._summaries_are_fresh = summaries_are_fresh
        self._tables: dict[int, AttemptTable] = {}
        self._read_since: dict[int, float] = {}
        self._period: tuple[float, float] | None = None
        self._tables_of_period: dict[int, AttemptTable] = {}
        self._rebuilt: dict[int, AttemptTable] = {}  # the rows of the outdated runs

    def tables(self, variants: Collection[int], since: float) -> dict[int, AttemptTable]:
        """Return, by variant, at least the runs that finished or whose commit landed at `since` or later."""
        missing = [variant for variant in variants if self._read_since.get(variant, FOREVER) > since]
        if missing:
            self._tables.update(self._read(missing, since))
            self._read_since.update(dict.fromkeys(missing, since))
        return {variant: self._tables[variant] for variant in variants}

    def tables_between(
        self, variants: Collection[int], since: float, until: float
    ) -> dict[int, AttemptTable]:
        """Like `tables`, but it may leave out the runs that were created after `until`."""
        # The tests of a cluster ask for the same period one after another, so the last one is kept.
        if self._period != (since, until):
            self._period = (since, until)
            self._tables_of_period = {}
        missing = [variant for variant in variants if variant not in self._tables_of_period]
        if missing:
            last_day = datetime.fromtimestamp(until, UTC).date()
            self._tables_of_period.update(self._read(missing, since, last_day))
        return {variant: self._tables_of_period[variant] for variant in variants}

    def _read(self, variants: list[int], since: float, last_day: date = date.max) -> dict[int, AttemptTable]:
        # Updates are read before summaries: one that went in between would leave us trusting old rows.
        outdated = self._outdated
        self._rebuild(set(variants) - self._rebuilt.keys())
        if outdated is None:
            return {variant: self._rebuilt[variant] for variant in variants}

        summaries = PassSummary.objects.filter(
            Among("variant", variants), newest__gte=max(since, 0), day__lte=last_day
        )
        if self._repository.pruned_before:
            summaries = summaries.filter(day__gte=self._repository.pruned_before)
        stored = defaultdict(list)
        for variant, attempts, ran, skipped in summaries.values_list("variant", "attempts", "ran", "skipped"):
            stored[variant].append(AttemptTable.unpack(attempts, ran, skipped))
        outdated_ids = np.array(list(outdated), np.int64)
        tables = {}
        for variant in variants:
            still_valid = AttemptTable.concatenate(stored.pop(variant, [])).without_runs(outdated_ids)
            tables[variant] = AttemptTable.concatenate([still_valid, self._rebuilt[variant]])
        return tables

    @cached_property
    def _outdated(self) -> set[int] | None:
        """The runs whose stored rows can't be trusted. None if none can, as after an upgrade."""
        if self._summaries_are_fresh:
            return set()
        changed_runs = set()
        for run_id, is_everything in self._repository.pending_updates.values_list("run", "is_everything"):
            if is_everything:
                return None
            if run_id:
                changed_runs.add(run_id)
        return _outdated_runs(self._repository, changed_runs)

    def _rebuild(self, variants: set[int]) -> None:
        jobs = []
        if variants and self._outdated is None:
            jobs = read_job_rows(Job.objects.filter(Among("variant", variants)))
        elif variants and self._outdated:
            jobs = [job for job in self._jobs_of_outdated_runs if job.variant_id in variants]
        tables = _build_tables(jobs, self._runs)
        for variant in variants:
            self._rebuilt[variant] = tables.get(variant) or AttemptTable.concatenate([])

    @cached_property
    def _jobs_of_outdated_runs(self) -> list[JobRow]:
        return read_job_rows(Job.objects.filter(Among("attempt__run", self._outdated or ())))


def _outdated_runs(repository: Repository, changed_runs: set[int]) -> set[int]:
    """Return the changed runs, and those whose commit time may have changed with them.

    A commit that GitHub hasn't told us of stands where its first run does.
    """
    if not changed_runs:
        return set()
    is_told = Exists(repository.commits.filter(branch=OuterRef("branch"), sha=OuterRef("sha")))
    undated = Run.objects.filter(Among("pk", changed_runs), ~is_told).exclude(sha="")
    first_changed = dict(undated.order_by("-created_at").values_list("sha", "created_at"))

    outdated = set(changed_runs)
    for shas in bulk.batches(first_changed):
        moved = set(shas)
        rows = list(
            repository.runs.filter(sha__in=shas, is_tracked=True).values_list("pk", "sha", "created_at")
        )
        for _, sha, created_at in rows:
            if created_at < first_changed[sha] - LONGEST_CORRECTION:
                moved.discard(sha)  # another run has long been its first
        for run_id, sha, _ in rows:
            if sha in moved:
                outdated.add(run_id)
        outdated.update(repository.runs.filter(base_sha__in=moved).values_list("pk", flat=True))
    return outdated


def _by_day(repository: Repository, runs: QuerySet[Run]) -> dict[date, list[int]]:
    """Return the ids of the runs whose passes are kept, by the day on which they were created."""
    run_ids = defaultdict(list)
    for run_id, created_at in runs.values_list("pk", "created_at"):
        if created_at.date() >= (repository.pruned_before or date.min):
            run_ids[created_at.date()].append(run_id)
    return run_ids


def _rebuild_day(
    repository: Repository, day: date, run_ids: list[int], outdated_runs: set[int] | None
) -> None:
    """Make these runs' rows anew. Of the day's stored rows, drop those of `outdated_runs`, or else all."""
    jobs = read_job_rows(Job.objects.filter(Among("attempt__run", run_ids)))
    tables = _build_tables(jobs, RunLoader(repository))
    summaries = repository.pass_summaries.filter(day=day)
    if outdated_runs is not None:
        outdated_ids = np.array(list(outdated_runs), np.int64)
        for variant, attempts, ran, skipped in summaries.values_list("variant", "attempts", "ran", "skipped"):
            stored = AttemptTable.unpack(attempts, ran, skipped)
            still_valid = stored.without_runs(outdated_ids)
            if variant in tables:
                tables[variant] = AttemptTable.concatenate([still_valid, tables[variant]])
            elif still_valid is not stored:
                tables[variant] = still_valid
        summaries = summaries.filter(Among("variant", tables))

    rebuilt = []
    for variant, table in tables.items():
        if len(table):
            summary = PassSummary(repository=repository, variant_id=variant, day=day)
            table.pack_into(summary)
            rebuilt.append(summary)
    with transaction.atomic():
        summaries.delete()
        PassSummary.objects.bulk_create(rebuilt, batch_size=100)


def _build_tables(jobs: list[JobRow], runs: RunLoader) -> dict[int, AttemptTable]:
    """Return a table for each variant of these jobs, less the runs that retention has passed."""
    if not jobs:
        return {}
    runs.load(job.run_id for job in jobs)
    kept_since = datetime.combine(
        runs.repository.pruned_before or date(1970, 1, 1), time.min, UTC
    ).timestamp()
    by_variant = defaultdict(list)
    for job in jobs:
        run = runs.by_id.get(job.run_id)
        if run and run.created >= kept_since:
            by_variant[job.variant_id].append(job)
    builder = TableBuilder(jobs, runs.by_id)
    return {variant: builder.build(variant_jobs) for variant, variant_jobs in by_variant.items()}
