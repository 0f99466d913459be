"""Drops old passes and log text. Failures, evidence, daily totals and triage stay."""

from datetime import UTC, datetime, time, timedelta

from django.db import transaction
from django.db.models import Exists, Min, OuterRef, Q
from django.utils import timezone

from history import bulk
from history.models import Evidence, Failure, Job, Report, Repository, Run

CHUNK = 50  # runs in one transaction, so that other writers never wait long


def prune(days: int) -> None:
    received_before = timezone.now() - timedelta(days=days)
    for repository in Repository.objects.all():
        _prune(repository, received_before)


def _prune(repository: Repository, received_before: datetime) -> None:
    """Whole days go, and only those older than every run that we must keep."""
    kept = repository.runs.filter(received_at__gte=received_before).aggregate(oldest=Min("created_at"))
    horizon = min(kept["oldest"] or received_before, received_before).date()
    start = datetime.combine(horizon, time.min, UTC)
    # What isn't summarised yet would be missing from totals that are about to become final.
    if repository.pending_updates.filter(
        Q(is_everything=True) | Q(since__lt=start) | Q(day__lt=horizon)
    ).exists():
        return
    old = repository.runs.filter(created_at__lt=start)
    is_needed = Exists(Failure.objects.counted().filter(job__attempt__run=OuterRef("pk"))) | Exists(
        Evidence.objects.filter(passed_in__attempt__run=OuterRef("pk"))
    )
    has_passes = Exists(Report.objects.filter(job__attempt__run=OuterRef("pk")).exclude(tries=b""))
    run_ids = list(old.filter(~is_needed | has_passes).values_list("pk", flat=True))
    if not run_ids:
        return
    horizon = max(horizon, repository.pruned_before or horizon)
    Repository.objects.filter(pk=repository.pk).update(pruned_before=horizon)
    repository.pass_summaries.filter(day__lt=horizon).delete()
    for batch in bulk.batches(run_ids, CHUNK):
        with transaction.atomic():
            Run.objects.filter(~is_needed, pk__in=batch).delete()
            jobs = Job.objects.filter(attempt__run__in=batch)
            Report.objects.filter(job__in=jobs).update(tries=b"", line_hashes=b"")
            Failure.objects.filter(job__in=jobs).update(packed_excerpt=b"")
            jobs.update(test_set=None)
    repository.test_sets.filter(jobs=None).delete()


def delete_repository(repository: Repository) -> None:
    """In chunks, so that other repositories' work goes on. If it is cut short, call it again."""
    repository.tests.exclude(joined_to=None).update(joined_to=None)
    for rows in (
        repository.runs,
        repository.rollups,
        repository.test_sets,
        repository.tests,
        repository.clusters,
    ):
        size = CHUNK if rows.model is Run else 10 * CHUNK
        for batch in bulk.batches(list(rows.values_list("pk", flat=True)), size):
            rows.filter(pk__in=batch).delete()
    repository.delete()
