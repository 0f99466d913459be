"""Brings verdicts, test states, daily rollups and cluster titles up to date with what has been stored.

Whatever changes the history adds a `PendingUpdate` in the same transaction. `summarise` rebuilds all that
those may affect, and only then deletes them. It must not run twice at once for one repository.
"""

import logging
import time
from datetime import date, datetime

from django.db.models import QuerySet

from analysis.stats.enums import State
from analysis.stats.jobs import FOREVER
from history import bulk
from history.absences import update_absences, update_all_absences
from history.cluster_titles import update_titles
from history.executed_tests import count_executions
from history.expressions import Among
from history.matching.renames import tests_failing_in_renaming_pulls
from history.models import Attempt, Failure, Job, PendingUpdate, Repository, Run, Test
from history.planner import analyze_grown_tables
from history.rollups import RollupBuilder
from history.store.finalising import updating_attempt
from history.store.green_diff import explain_failures
from history.timelines.loader import TimelineLoader
from history.timelines.runs import attempts_finished_since
from history.timelines.summaries import rebuild_pass_summaries
from history.triage.joining import join_renamed_tests
from verdicts.judging import load_batches
from verdicts.news.jobs import record_news_of_jobs
from verdicts.storing import BatchWriter

logger = logging.getLogger(__name__)


class _Changes:
    """What a repository's pending updates amount to."""

    def __init__(self, updates: list[PendingUpdate]) -> None:
        self.is_everything = False
        self.run_ids: set[int] = set()
        self.live_run_ids: set[int] = set()
        self.triaged_test_ids: set[int] = set()
        self.since: datetime | None = None  # verdicts from then on may change
        for update in updates:
            if update.is_everything:
                self.is_everything = True
            if update.run_id:
                self.run_ids.add(update.run_id)
            if update.run_id and update.is_live:
                self.live_run_ids.add(update.run_id)
            if update.test_id:
                self.triaged_test_ids.add(update.test_id)
            if update.since:
                self.since = min(update.since, self.since or update.since)

    @property
    def rejudge_since(self) -> float:
        if self.is_everything:
            return -FOREVER
        if self.since:
            return self.since.timestamp()
        return FOREVER


def summarise(repository: Repository) -> None:
    """Rebuild what the repository's pending updates affect. `ingest.summaries` queues and calls this."""
    _recount_marked_runs(repository)
    _follow_renamed_tests(repository)
    updates = list(repository.pending_updates.filter(needs_recount=False))
    if not updates:
        return
    started = time.monotonic()
    analyze_grown_tables()
    repository.refresh_from_db()
    changes = _Changes(updates)

    affected = _affected_failures(repository, changes)
    for failures in affected:
        explain_failures(failures)
    rebuild_pass_summaries(repository, updates)
    _reassess_tests(repository, changes, affected)
    if changes.live_run_ids:
        record_news_of_jobs(repository, changes.live_run_ids)

    # Reassessing adds a pending update for each day on which it changed something.
    updates += repository.pending_updates.exclude(day=None)
    _rebuild_rollups(repository, changes, updates)
    _update_cluster_titles(repository, affected)
    _delete_outdated_hints(repository, changes)

    PendingUpdate.objects.filter(Among("pk", [update.pk for update in updates])).delete()
    analyze_grown_tables()
    seconds = round(time.monotonic() - started, 2)
    fields = {"runs": len(changes.run_ids), "everything": changes.is_everything, "seconds": seconds}
    logger.info("Summarised", extra={"repository": repository.full_name, **fields})


def _recount_marked_runs(repository: Repository) -> None:
    """Apply today's rules for which jobs count to the runs that an upgrade has marked."""
    for update in repository.pending_updates.filter(needs_recount=True):
        for attempt in Attempt.objects.filter(run=update.run_id).select_related("run__repository"):
            with updating_attempt(attempt):
                pass  # leaving the block counts the jobs again, and marks the run as changed
        PendingUpdate.objects.filter(pk=update.pk).update(needs_recount=False)


def _follow_renamed_tests(repository: Repository) -> None:
    """Join the tests that commits have renamed. Each join adds the pending update for its test."""
    if not repository.diffs.of_renaming_commits().exists():
        return
    updates = list(repository.pending_updates.all())
    if not updates:
        return
    # A flaky test's new name may only have passed so far.
    test_ids = set(repository.tests.filter(state=State.FLAKY).values_list("pk", flat=True))
    for failures in _affected_failures(repository, _Changes(updates)):
        test_ids.update(failures.exclude(test=None).values_list("test", flat=True).distinct())
    join_renamed_tests(repository, test_ids)


def _affected_failures(repository: Repository, changes: _Changes) -> list[QuerySet[Failure]]:
    """The failures whose verdict or evidence may have changed, as queries that each use an index."""
    if changes.is_everything:
        return [repository.failures.all()]

    affected: list[QuerySet[Failure]] = []
    if changes.run_ids:
        # A pass in a changed run may prove a flake in any other run of the same commit.
        shas = Run.objects.filter(Among("pk", changes.run_ids)).exclude(sha="").values("sha")
        same_commit = repository.runs.filter(sha__in=shas).values_list("pk", flat=True)
        affected.append(
            Failure.objects.filter(Among("job__attempt__run", changes.run_ids.union(same_commit)))
        )
    if changes.since:
        later_attempts = attempts_finished_since(repository, changes.since)
        affected.append(Failure.objects.filter(job__attempt__in=later_attempts))
    return affected


def _reassess_tests(repository: Repository, changes: _Changes, affected: list[QuerySet[Failure]]) -> None:
    loader = TimelineLoader(repository, summaries_are_fresh=True)
    triaged = {loader.canonical(test_id) for test_id in changes.triaged_test_ids}
    if triaged:
        triaged.update(map(loader.canonical, tests_failing_in_renaming_pulls(repository)))
    failed = set()
    for failures in affected:
        for test_id in failures.values_list("test", flat=True).distinct():
            failed.add(loader.canonical(test_id))
    if changes.is_everything:
        update_all_absences(repository)
    else:
        update_absences(repository, changes.run_ids, changes.since, failed_ids=failed, triaged_ids=triaged)
    test_ids = triaged | failed | _tests_due_for_recheck(repository, changes)

    for batch in load_batches(loader, test_ids):
        writer = BatchWriter(batch)
        for history in batch.histories:
            if history.test_id in triaged:
                # A person's decision applies to all of the test's failures.
                writer.add(history, rejudge_since=-FOREVER)
            else:
                writer.add(history, changes.rejudge_since)
        writer.save()


def _tests_due_for_recheck(repository: Repository, changes: _Changes) -> set[int]:
    """Count the new passes off each test's `recheck_in`, and return the tests whose state they may change."""
    passes_left = dict(repository.tests.filter(recheck_in__gte=0).values_list("pk", "recheck_in"))
    if changes.is_everything or not passes_left:
        return set(passes_left)

    # A broken test whose job no longer runs gets no passes, and stops being broken with time.
    due = set(repository.tests.filter(state=State.BROKEN).values_list("pk", flat=True))
    countdowns = []
    # This count is too high: it includes failures, and jobs that an earlier summarising has counted.
    # That is harmless, since it only makes us reassess a test sooner.
    executions = count_executions(Job.objects.filter(Among("attempt__run", changes.run_ids)))
    new_passes = executions.at(list(passes_left)).tolist()
    for (test_id, recheck_in), passes in zip(passes_left.items(), new_passes, strict=True):
        if passes >= recheck_in:
            due.add(test_id)
        elif passes:
            countdowns.append((recheck_in - passes, test_id))
    bulk.update(Test, countdowns, ["recheck_in"])
    return due


def _rebuild_rollups(repository: Repository, changes: _Changes, updates: list[PendingUpdate]) -> None:
    days = {update.day for update in updates if update.day}
    if changes.is_everything:
        days |= _days_of(repository.runs.all())
        days.update(repository.rollups.values_list("day", flat=True))
    else:
        days |= _days_of(Run.objects.filter(Among("pk", changes.run_ids)))

    builder = RollupBuilder(repository)
    for day in sorted(days, reverse=True):  # people look at the newest days first
        builder.rebuild(day)


def _days_of(runs: QuerySet[Run]) -> set[date]:
    return {created_at.date() for created_at in runs.values_list("created_at", flat=True)}


def _update_cluster_titles(repository: Repository, affected: list[QuerySet[Failure]]) -> None:
    untitled = repository.clusters.filter(first_failure=None, merged_into=None, fingerprints__isnull=False)
    cluster_ids = set(untitled.values_list("pk", flat=True))
    for failures in affected:
        cluster_ids.update(failures.values_list("fingerprint__cluster", flat=True).distinct())
    update_titles(repository, cluster_ids)


def _delete_outdated_hints(repository: Repository, changes: _Changes) -> None:
    # A triaged test may have been renamed, and another test's hint may name it.
    if changes.is_everything or changes.triaged_test_ids:
        repository.stored_hints.all().delete()
    elif changes.since:
        repository.stored_hints.affected_by_changes_since(changes.since).delete()
