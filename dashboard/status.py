"""How far a repository's data has come in, for the Status page, the start page and the API."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Max, Q
from django.utils import timezone

from history.models import Repository
from history.outbox import outbox
from ingest import backtests, demo, hints, staleness
from ingest.github import progress, work
from ingest.inbox import inbox
from ingest.models import InboxItem
from work_queue.items import Backlog, WorkItemQuerySet
from work_queue.queue import Queue

QUEUES: dict[str, Queue[Any]] = {"inbox": inbox, "outbox": outbox}


@dataclass(frozen=True)
class Status:
    """The state of a repository's incoming data and queued work."""

    NO_WORKER = staleness.NO_WORKER  # for templates

    github: progress.Status | None
    stale: staleness.Staleness | None
    simulation: demo.Progress | None
    newest_run_at: datetime | None
    inbox: Backlog
    outbox: Backlog
    is_summarising: bool
    is_stalled: bool  # work is due, and no worker is working on anything
    refused_files: int
    last_refusal: str  # why the newest of them couldn't be read

    @property
    def parked(self) -> int:
        return self.inbox.parked + self.outbox.parked

    @property
    def retrying(self) -> int:
        return self.inbox.retrying + self.outbox.retrying

    @property
    def failing(self) -> int:
        return self.parked + self.retrying

    @property
    def is_busy(self) -> bool:
        if self.github and not self.github.progress.is_done:
            return True
        return bool(self.inbox.due_since or self.is_summarising)

    @property
    def backfill_ends_at(self) -> datetime | None:
        if not self.github or not self.github.progress.time_left:
            return None
        # A minute is added, so that the page never shows "0 minutes".
        return timezone.now() + self.github.progress.time_left + timedelta(minutes=1)

    @property
    def needs_attention(self) -> bool:
        if self.github and self.github.missing_permissions:
            return True
        return self.stale is not None or self.parked > 0 or self.is_stalled


def status_of(repository: Repository) -> Status:
    return Status(
        github=progress.status(repository),
        stale=staleness.staleness_of(repository),
        simulation=demo.progress(repository) if repository.is_simulated else None,
        newest_run_at=repository.runs.aggregate(at=Max("created_at"))["at"],
        inbox=_inbox_items(repository).backlog(),
        outbox=outbox.items.filter(repository=repository).backlog(),
        is_summarising=repository.pending_updates.exists(),
        is_stalled=staleness.stalled(_inbox_items(repository)).exists(),
        refused_files=repository.refused_files.count(),
        last_refusal=repository.refused_files.order_by("-pk").values_list("reason", flat=True).first() or "",
    )


def failing_items(repository: Repository, queue_name: str, *, include_shared: bool) -> WorkItemQuerySet[Any]:
    """Return the repository's items in one of QUEUES that are parked, or are being retried.

    `include_shared` adds the items of no repository, such as a webhook about a new one. They are for admins.
    """
    belongs = Q(repository=repository)
    if include_shared:
        belongs |= Q(repository=None)
    return QUEUES[queue_name].items.failing().filter(belongs)


def retry_all(repository: Repository, *, include_shared: bool) -> None:
    """Try all failing work again at once, and ask GitHub for new runs."""
    for queue_name in QUEUES:
        failing_items(repository, queue_name, include_shared=include_shared).retry()
    work.poll_now(repository)


def _inbox_items(repository: Repository) -> WorkItemQuerySet[InboxItem]:
    """Return the repository's inbox items, except those that wait to store hints or a backtest.

    Every answer is right without either, and hints may wait for hours behind a backfill.
    """
    return inbox.items.filter(repository=repository).exclude_waiting(hints.KIND, backtests.KIND)
