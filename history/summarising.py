"""Brings everything derived up to date with a repository's stale marks. Run one at a time a repository."""

from collections import Counter
from collections.abc import Iterable
from datetime import date

from django.db import transaction
from django.db.models import OuterRef, QuerySet, Subquery

from analysis.stats.enums import State
from analysis.stats.jobs import FOREVER
from history import bulk
from history.assessing import assess
from history.models import Attempt, Failure, Job, PendingUpdate, Repository, Run, Test
from history.packing import IdCounts, IdSet
from history.planner import analyze_grown_tables
from history.rollups import RollupBuilder
from history.store.novelty import explain_failures
from history.store.settling import changing
from history.timelines.loader import TimelineLoader


def summarise(repository: Repository) -> None:
    _recount_marked_runs(repository)
    marks = list(repository.pending_updates.all())
    if not marks:
        return
    analyze_grown_tables()
    repository.refresh_from_db()
    everything = any(mark.is_everything for mark in marks)
    runs = {mark.run_id for mark in marks if mark.run_id}
    since = min((mark.since for mark in marks if mark.since), default=None)
    judge_since = -FOREVER if everything else since.timestamp() if since else FOREVER

    touched: list[QuerySet[Failure]] = [repository.failures.all()]
    if not everything:
        touched = list(_on_code_of(repository, runs))
        if since:
            later = Attempt.objects.filter(finished_at__gte=since, run__repository=repository)
            touched.append(Failure.objects.filter(job__attempt__in=later))
    for failures in touched:
        explain_failures(failures)

    loader = TimelineLoader(repository)
    triaged = {loader.canonical(mark.test_id) for mark in marks if mark.test_id}
    tests = {
        loader.canonical(pk)
        for failures in touched
        for pk in failures.values_list("test", flat=True).distinct()
    }
    tests |= triaged | _due_for_recheck(repository, runs, everything)
    assess(loader, tests, dict.fromkeys(triaged, -FOREVER), judge_since)

    marks += repository.pending_updates.exclude(day=None)
    days = {mark.day for mark in marks if mark.day}
    if everything:
        days |= {*_days(repository.runs.all()), *repository.rollups.values_list("day", flat=True)}
    for batch in bulk.batches(runs):
        days |= _days(Run.objects.filter(pk__in=batch))
    builder = RollupBuilder(repository)
    for day in sorted(days, reverse=True):
        builder.rebuild(day)

    _describe_clusters(repository, touched)
    for batch in bulk.batches(mark.pk for mark in marks):
        PendingUpdate.objects.filter(pk__in=batch).delete()
    analyze_grown_tables()


def _recount_marked_runs(repository: Repository) -> None:
    """Apply today's rules for which jobs count to the runs that an upgrade has marked."""
    for mark in repository.pending_updates.filter(needs_recount=True):
        for attempt in Attempt.objects.filter(run=mark.run_id).select_related("run__repository"):
            with changing(attempt):
                pass  # leaving the block counts the jobs again, and marks the run as changed
        PendingUpdate.objects.filter(pk=mark.pk).update(needs_recount=False)


def _on_code_of(repository: Repository, runs: set[int]) -> Iterable[QuerySet[Failure]]:
    """The failures that these runs hold, or that their passes may prove to be flakes."""
    for batch in bulk.batches(runs):
        shas = Run.objects.filter(pk__in=batch).exclude(sha="").values("sha")
        same_code = {*batch, *repository.runs.filter(sha__in=shas).values_list("pk", flat=True)}
        yield Failure.objects.filter(job__attempt__run__in=same_code)


def _due_for_recheck(repository: Repository, runs: set[int], everything: bool) -> set[int]:
    """Tests that the new passes may have resolved or mended. Counting too many passes does no harm."""
    watched = list(repository.tests.filter(recheck_in__gt=0).values_list("pk", "recheck_in"))
    ids = [pk for pk, _ in watched]
    if everything or not watched:
        return set(ids)
    passes = _most_passes(runs).at(ids).tolist()
    left = [(count - new, pk) for (pk, count), new in zip(watched, passes, strict=True) if new]
    bulk.update(Test, [row for row in left if row[0] > 0], ["recheck_in"])
    # A broken test that was then deleted gets no passes, and stops being broken with time.
    broken = repository.tests.filter(state=State.BROKEN).values_list("pk", flat=True)
    return {*(pk for count, pk in left if count <= 0), *broken}


def _most_passes(runs: set[int]) -> IdCounts:
    sets: Counter[bytes] = Counter()
    for batch in bulk.batches(runs):
        jobs = Job.objects.filter(attempt__run__in=batch)
        for ran, known, implied_passes in jobs.values_list(
            "test_set__ran", "variant__known_tests", "implied_passes"
        ):
            sets[bytes(known if implied_passes else ran or b"")] += 1
    return IdCounts.sum((IdSet.unpack(ids), count) for ids, count in sets.items())


def _days(runs: QuerySet[Run]) -> set[date]:
    return {at.date() for at in runs.values_list("created_at", flat=True)}


def _describe_clusters(repository: Repository, touched: list[QuerySet[Failure]]) -> None:
    clusters = {
        pk for each in touched for pk in each.values_list("fingerprint__cluster", flat=True).distinct()
    }
    orphaned = repository.clusters.filter(first_failure=None, merged_into=None, fingerprints__isnull=False)
    describe_clusters(repository, clusters | set(orphaned.values_list("pk", flat=True)))


def describe_clusters(repository: Repository, cluster_ids: Iterable[int]) -> None:
    """A cluster goes by its earliest failure, so that the order of arrival doesn't show."""
    failures = Failure.objects.counted().filter(fingerprint__cluster=OuterRef("pk"))
    earliest = failures.order_by("at", "job__attempt__run__key", "fingerprint__key", "job__name", "test__key")
    for batch in bulk.batches(cluster_ids):
        clusters = repository.clusters.filter(pk__in=batch)
        with transaction.atomic():
            clusters.update(first_failure=Subquery(earliest.values("pk")[:1]))
            title = Failure.objects.filter(pk=OuterRef("first_failure")).values("fingerprint__title")
            clusters.exclude(first_failure=None).update(title=Subquery(title))
