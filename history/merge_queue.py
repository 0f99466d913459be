"""Stores the stays of pull requests in GitHub's merge queue, and finds the failures that ended them."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from history.expressions import Among
from history.models import Failure, PullRequest, QueueEntry, Run
from history.store.rows import update_changed

Reason = QueueEntry.Reason

# gh-readonly-queue/main/pr-7-1a2b3c
_QUEUE_BRANCH = re.compile(rf"{Run.QUEUE_BRANCH_PREFIX}.+/pr-(?P<number>\d{{1,9}})-(?P<parent>\w+)")
# GitHub may date a job's end a little after the removal that it caused.
CLOCKS_DIFFER_BY = timedelta(seconds=30)


class Stay(NamedTuple):
    """A `QueueEntry` as GitHub tells of it."""

    added_at: datetime
    removed_at: datetime | None = None
    reason: str = Reason.UNKNOWN


class EjectingFailure(NamedTuple):
    entry_id: int
    failure_id: int
    test_id: int | None
    fingerprint_id: int


def pull_number_in(branch: str) -> int | None:
    """Return the number of the pull request that a queue's branch tests. None for any other branch."""
    match = _QUEUE_BRANCH.fullmatch(branch)
    return int(match["number"]) if match else None


def parent_sha_in(branch: str) -> str:
    """Return the commit on which a queue's branch was built, or "" for any other branch.

    It is the queue's commit for the pull request ahead or, if there is none, the base branch's tip.
    """
    match = _QUEUE_BRANCH.fullmatch(branch)
    return match["parent"] if match else ""


def latest_entry(pull: PullRequest) -> QueueEntry | None:
    return pull.queue_entries.order_by("added_at").last()


@transaction.atomic
def record_stays(pull: PullRequest, stays: Iterable[Stay]) -> bool:
    """Store what GitHub says. Returns True if any of it is news."""
    has_changed = False
    for stay in stays:
        entry, is_new = pull.queue_entries.get_or_create(added_at=stay.added_at)
        # A removal is never undone, so a late or incomplete answer takes nothing away.
        removed_at = stay.removed_at or entry.removed_at
        reason = stay.reason or entry.reason
        if update_changed(entry, removed_at=removed_at, reason=reason) or is_new:
            has_changed = True
    link_commits(pull)
    mark_checked(pull)
    return has_changed


def mark_checked(pull: PullRequest) -> None:
    pull.queue_entries.filter(removed_at=None).update(checked_at=timezone.now())


def link_commits(pull: PullRequest) -> None:
    """Give each entry its last queue commit. The queue builds a new one when an entry ahead leaves."""
    for entry in pull.queue_entries.all():
        runs = pull.runs.in_merge_queue().filter(created_at__gte=entry.added_at)
        if entry.removed_at:
            runs = runs.filter(created_at__lte=entry.removed_at)
        sha = runs.newest_first().values_list("sha", flat=True).first()
        if sha:
            update_changed(entry, sha=sha)


def ejections_by_flakes(entries: QuerySet[QueueEntry], runs: Q | None = None) -> list[EjectingFailure]:
    """Return the failures of those entries that were ejected for flakes and nothing else.

    `runs` is a filter on "pull__runs". With it, an entry counts only if one of its runs fits.
    """
    ejected = entries.filter(reason__in=QueueEntry.MAY_BE_FAILURE)
    ejected = ejected.exclude(removed_at=None).exclude(sha="")
    if runs:
        ejected = ejected.filter(pk__in=ejected.filter(runs, pull__runs__sha=F("sha")).values("pk"))
    with_runs = ejected.filter(pull__runs__sha=F("sha")).values_list("pull__runs", "pk", "removed_at")
    entry_of_run = {run_id: (entry_id, removed_at) for run_id, entry_id, removed_at in with_runs}
    if not entry_of_run:
        return []

    failures = Failure.objects.counted().filter(
        Among("job__attempt__run", entry_of_run), passed_on_retry=False
    )
    # A gate may have let a failure through, and its job then ejected nothing.
    rows = failures.exclude(job__conclusion="success").values_list(
        "pk", "job__attempt__run", "at", "is_flake", "test", "fingerprint"
    )
    flakes = []
    with_real_failure = set()
    for failure_id, run_id, at, is_flake, test_id, fingerprint_id in rows:
        entry_id, removed_at = entry_of_run[run_id]
        assert removed_at
        if not is_flake:
            with_real_failure.add(entry_id)
        elif at <= removed_at + CLOCKS_DIFFER_BY:
            flakes.append(EjectingFailure(entry_id, failure_id, test_id, fingerprint_id))
    return [flake for flake in flakes if flake.entry_id not in with_real_failure]


def count_ejections(failures: QuerySet[Failure]) -> int:
    """Count the ejections for flakes in which one of these failures had a part."""
    in_queue = failures.filter(is_flake=True, job__attempt__run__branch__startswith=Run.QUEUE_BRANCH_PREFIX)
    pull_of_failure = dict(in_queue.values_list("pk", "job__attempt__run__pull"))
    pull_ids = {pull_id for pull_id in pull_of_failure.values() if pull_id}
    if not pull_ids:
        return 0
    flakes = ejections_by_flakes(QueueEntry.objects.filter(Among("pull", pull_ids)))
    return len({flake.entry_id for flake in flakes if flake.failure_id in pull_of_failure})
