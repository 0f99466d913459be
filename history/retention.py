"""Deletes old passes, log text, diffs and repeats. Failures, evidence, daily rollups and triage stay."""

import logging
import math
from datetime import UTC, date, datetime, time, timedelta
from time import monotonic
from typing import Any

from django.db import transaction
from django.db.models import Exists, Min, OuterRef, Q, QuerySet
from django.utils import timezone

from history import bulk
from history.models import Evidence, Failure, Job, Report, Repository, Run

# So many in one transaction, so that other writers never wait long.
RUNS_AT_ONCE = 50
OTHER_ROWS_AT_ONCE = 500

logger = logging.getLogger(__name__)


def prune(days: int) -> None:
    """Prune, in every repository, the runs that we received more than `days` ago."""
    received_before = timezone.now() - timedelta(days=days)
    for repository in Repository.objects.all():
        _prune_repository(repository, received_before)
        repository.repeat_reports.filter(received_at__lt=received_before).delete()


def _prune_repository(repository: Repository, received_before: datetime) -> None:
    first_kept_day = _first_day_to_keep(repository, received_before)
    kept_from = datetime.combine(first_kept_day, time.min, UTC)
    # What isn't summarised yet would be missing from rollups that are about to become final.
    affects_old_days = Q(is_everything=True) | Q(since__lt=kept_from) | Q(day__lt=first_kept_day)
    if repository.pending_updates.filter(affects_old_days).exists():
        logger.info("Pruning waits for summarising", extra={"repository": repository.full_name})
        return

    has_reports_to_empty = Exists(Report.objects.filter(job__attempt__run=OuterRef("pk")).exclude(tries=b""))
    old_runs = repository.runs.filter(created_at__lt=kept_from)
    run_ids = list(old_runs.filter(~_run_must_stay() | has_reports_to_empty).values_list("pk", flat=True))
    if not run_ids:
        return

    pruned_before = max(first_kept_day, repository.pruned_before or first_kept_day)
    Repository.objects.filter(pk=repository.pk).update(pruned_before=pruned_before)
    repository.pass_summaries.filter(day__lt=pruned_before).delete()
    for batch in bulk.batches(run_ids, RUNS_AT_ONCE):
        _prune_runs(batch)
    repository.test_sets.filter(jobs=None).delete()
    _prune_commit_diffs(repository, kept_from)
    fields = {"repository": repository.full_name, "runs": len(run_ids), "before": pruned_before}
    logger.info("Pruned old runs", extra=fields)


def _first_day_to_keep(repository: Repository, received_before: datetime) -> date:
    """Return the day of the oldest run that must be kept. A backfill brings old runs that are new to us."""
    recent_runs = repository.runs.filter(received_at__gte=received_before)
    oldest: datetime | None = recent_runs.aggregate(oldest=Min("created_at"))["oldest"]
    return min(oldest or received_before, received_before).date()


def _run_must_stay() -> Q:
    """Return a filter for the runs that hold a failure, or a pass that proves a flake."""
    failures = Failure.objects.counted().filter(job__attempt__run=OuterRef("pk"))
    evidence = Evidence.objects.filter(passed_in__attempt__run=OuterRef("pk"))
    return Q(Exists(failures)) | Q(Exists(evidence))


@transaction.atomic
def _prune_runs(run_ids: list[int]) -> None:
    """Delete these runs. Those that must stay lose only their passes and log text."""
    Run.objects.filter(~_run_must_stay(), pk__in=run_ids).delete()
    jobs = Job.objects.filter(attempt__run__in=run_ids)
    Report.objects.filter(job__in=jobs).update(tries=b"", line_hashes=b"")
    Failure.objects.filter(job__in=jobs).update(packed_excerpt=b"")
    jobs.update(test_set=None)


def _prune_commit_diffs(repository: Repository, received_before: datetime) -> None:
    """Delete the old diffs of commits that have no run left. A change's diff is deleted with its run.

    One with a rename stays, since the failures from before the rename do.
    """
    has_run = Exists(repository.runs.filter(sha=OuterRef("sha")))
    old = repository.diffs.of_commits().filter(~has_run, received_at__lt=received_before)
    unneeded = list(old.filter(renamed_files="").values_list("pk", flat=True))
    for batch in bulk.batches(unneeded, OTHER_ROWS_AT_ONCE):
        repository.diffs.filter(pk__in=batch).delete()


def delete_repository(repository: Repository, seconds: float = math.inf) -> bool:
    """Delete a repository in batches, so that other work goes on.

    Returns False if the time ran out first. Then, or if it is cut short, call it again.
    """
    deadline = monotonic() + seconds
    repository.pending_updates.all().delete()
    repository.tests.exclude(joined_to=None).update(joined_to=None)
    steps: list[tuple[QuerySet[Any], int]] = [
        (repository.runs.all(), RUNS_AT_ONCE),
        (repository.diffs.all(), OTHER_ROWS_AT_ONCE),
        (repository.rollups.all(), OTHER_ROWS_AT_ONCE),
        (repository.test_sets.all(), OTHER_ROWS_AT_ONCE),
        (repository.tests.all(), OTHER_ROWS_AT_ONCE),
        (repository.clusters.all(), OTHER_ROWS_AT_ONCE),
    ]
    for rows, size in steps:
        ids = list(rows.values_list("pk", flat=True))
        for batch in bulk.batches(ids, size):
            rows.filter(pk__in=batch).delete()
            if monotonic() >= deadline:
                return False
    repository.delete()
    logger.info("Deleted a repository", extra={"repository": repository.full_name})
    return True
