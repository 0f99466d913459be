"""Reads when pull requests entered and left the merge queue. See docs/tasks/merge-queue.md.

A pull request's timeline has the times, and only the `dequeued` webhook has the reason. An item's payload
has the pull request's `number`, and that webhook's `reason` if it is what queued the item.
"""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from github_api.client import Json
from github_api.errors import MissingPermission, NotFound, Unavailable
from history import merge_queue, outbox
from history.merge_queue import Reason, Stay
from history.models import Job, PullRequest, QueueEntry, Repository, Run
from ingest.github import pulls, work
from ingest.github.handlers import MERGE_QUEUE
from ingest.github.payloads import RunFacts
from ingest.github.work import Priority, Task

_WEBHOOK_REASONS = {
    "MERGE": Reason.MERGED,
    "ALREADY_MERGED": Reason.MERGED,
    "MANUAL": Reason.BY_HAND,
    "CI_FAILURE": Reason.FAILED_CHECKS,
    "CI_TIMEOUT": Reason.TIMEOUT,
    "MERGE_CONFLICT": Reason.CONFLICT,
    "QUEUE_CLEARED": Reason.CLEARED,
    "BRANCH_PROTECTIONS": Reason.PROTECTION,
    "ROLL_BACK": Reason.OTHER,
    "GIT_TREE_INVALID": Reason.OTHER,
    "INVALID_MERGE_COMMIT": Reason.OTHER,
}
_QUEUE_BOT = "github-merge-queue[bot]"
# A merge removes a pull request from the queue too, and its two events may be this far apart.
MERGE_FOLLOWS_WITHIN = timedelta(seconds=15)
TIMELINE_AWAITED_FOR = timedelta(minutes=1)  # to show the removal that a webhook told us of
RECHECK_GREEN_AFTER = timedelta(minutes=10)  # an entry with a red job is read again at every poll
WATCHED_FOR = timedelta(days=2)  # no entry waits so long, so we must have missed its removal


def queue_update(
    repository: Repository, number: int, reason: str = "", priority: int = Priority.LIVE
) -> None:
    payload = {"number": number, "reason": _WEBHOOK_REASONS.get(reason, Reason.UNKNOWN)}
    # A reason that is waiting to be stored must not be lost.
    work.put(MERGE_QUEUE, repository, number, payload, priority=priority, keep_payload=not reason)


def notice_run(task: Task, run: Run, facts: RunFacts, is_live: bool) -> None:
    """Follow the pull request of a queue's run. Of a past run, only if it may have caused an ejection."""
    pull = run.pull
    if pull is None or not run.is_in_merge_queue:
        return
    merge_queue.link_commits(pull)
    entries = pull.queue_entries.filter(added_at__lte=run.created_at)
    if entries.filter(removed_at__gte=run.created_at).exists():
        return
    if is_live and not entries.filter(removed_at=None).exists():
        # At once, since the bot must know that it is in the queue before it hears of a failure.
        with suppress(Unavailable):
            _store(pull, _read_stays(task, pull), is_live=True)
    if facts.is_red:
        queue_update(task.repository, pull.number, priority=task.item.priority)


def queue_waiting_entries(repository: Repository) -> None:
    """Have the entries that are still in the queue read again, so that no webhook is needed."""
    now = timezone.now()
    waiting = QueueEntry.objects.filter(
        removed_at=None, added_at__gte=now - WATCHED_FOR, pull__repository=repository
    )
    for entry in waiting.select_related("pull"):
        jobs = Job.objects.filter(attempt__run__pull=entry.pull, attempt__run__sha=entry.sha)
        has_red_job = jobs.filter(Q(is_red=True) | Q(conclusion__in=Job.RED_CONCLUSIONS)).exists()
        if has_red_job or now - entry.checked_at >= RECHECK_GREEN_AFTER:
            queue_update(repository, entry.pull.number)


@work.handler
def fetch(task: Task) -> None:
    item = task.item
    is_live = item.priority == Priority.LIVE
    pull = pulls.stored_or_fetched(task, item.payload["number"], is_live)
    if pull is None:
        return
    stays = _read_stays(task, pull)
    reason = item.payload["reason"]
    has_left = bool(stays and stays[-1].removed_at)
    if has_left and reason and not stays[-1].reason:
        stays[-1] = stays[-1]._replace(reason=reason)
    _store(pull, stays, is_live)

    now = timezone.now()
    is_timeline_late = reason and not has_left and now - item.created_at < TIMELINE_AWAITED_FOR
    if is_timeline_late or (stays and _may_be_merging(stays[-1])):
        task.continue_later(item.priority, item.payload, now + MERGE_FOLLOWS_WITHIN)


@transaction.atomic
def _store(pull: PullRequest, stays: list[Stay], is_live: bool) -> None:
    settled = [Stay(stay.added_at) if _may_be_merging(stay) else stay for stay in stays]
    if not merge_queue.record_stays(pull, settled):
        return
    if is_live:
        outbox.pull_changed(pull)
    else:
        outbox.pull_outdated(pull)


def _may_be_merging(stay: Stay) -> bool:
    """True if it has only just left the queue, so that we can't tell an ejection from a merge yet."""
    if stay.removed_at is None or stay.reason:
        return False
    return timezone.now() - stay.removed_at < MERGE_FOLLOWS_WITHIN


def _read_stays(task: Task, pull: PullRequest) -> list[Stay]:
    try:
        return stays_in(task.client.pages(f"issues/{pull.number}/timeline"))
    except (NotFound, MissingPermission):
        return []


def stays_in(timeline: Iterable[Json]) -> list[Stay]:
    """Pair the timeline's additions to the queue with its removals. The oldest comes first."""
    stays: list[Stay] = []
    merged_at = None
    for event in timeline:
        name = event.get("event")
        if name == "merged":
            merged_at = datetime.fromisoformat(event["created_at"])
        elif name == "added_to_merge_queue":
            stays.append(Stay(datetime.fromisoformat(event["created_at"])))
        elif name == "removed_from_merge_queue" and stays:
            actor = (event.get("actor") or {}).get("login", _QUEUE_BOT)
            reason = Reason.UNKNOWN if actor == _QUEUE_BOT else Reason.BY_HAND
            stays[-1] = Stay(stays[-1].added_at, datetime.fromisoformat(event["created_at"]), reason)

    if stays and merged_at:
        removed_at = stays[-1].removed_at or merged_at
        if merged_at - removed_at <= MERGE_FOLLOWS_WITHIN:
            stays[-1] = Stay(stays[-1].added_at, removed_at, Reason.MERGED)
    return stays
