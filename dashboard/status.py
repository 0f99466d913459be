"""How far a repository's data has come in, for the Status page, the start page and the API."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Max, Q
from django.utils import timezone

from history.models import Repository
from history.outbox import outbox
from ingest import demo, hints
from ingest.github import progress
from ingest.github.handlers import HANDLERS as GITHUB_KINDS
from ingest.inbox import inbox
from ingest.models import InboxItem, RefusedFile
from work_queue.items import Backlog, WorkItemQuerySet
from work_queue.queue import Queue

QUEUES: dict[str, Queue[Any]] = {"inbox": inbox, "outbox": outbox}
STALLED_AFTER = timedelta(minutes=1)  # workers look for work every few seconds


@dataclass(frozen=True)
class Status:
    """The state of a repository's incoming data and queued work."""

    github: progress.Status | None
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
        if self.github and (self.github.problem or self.github.missing_permissions):
            return True
        return self.parked > 0 or self.is_stalled


def status_of(repository: Repository) -> Status:
    return Status(
        github=progress.status(repository),
        simulation=demo.progress(repository) if repository.is_simulated else None,
        newest_run_at=repository.runs.aggregate(at=Max("created_at"))["at"],
        inbox=_inbox_items(repository).backlog(),
        outbox=outbox.items.filter(repository=repository).backlog(),
        is_summarising=repository.pending_updates.exists(),
        is_stalled=_is_stalled(repository),
        refused_files=repository.refused_files.count(),
        last_refusal=repository.refused_files.order_by("-pk").values_list("reason", flat=True).first() or "",
    )


def parked_items(repository: Repository, queue_name: str, *, include_shared: bool) -> WorkItemQuerySet[Any]:
    """Return the repository's parked items in one of QUEUES.

    `include_shared` adds the items of no repository, such as a webhook about a new one. They are for admins.
    """
    belongs = Q(repository=repository)
    if include_shared:
        belongs |= Q(repository=None)
    return QUEUES[queue_name].items.parked().filter(belongs)


def fetch_again(file: RefusedFile) -> None:
    """Queue the download of a refused file again, and forget the refusal. A new one is recorded anew."""
    with transaction.atomic():
        inbox.put(file.kind, file.key, file.repository, file.payload, priority=InboxItem.Priority.FAILED_JOBS)
        file.delete()


def _inbox_items(repository: Repository) -> WorkItemQuerySet[InboxItem]:
    """Return the repository's inbox items, except those that wait to store hints.

    Every answer is right without stored hints, and storing them may wait for hours behind a backfill.
    """
    return inbox.items.filter(repository=repository).exclude_waiting(kind=hints.KIND)


def _is_stalled(repository: Repository) -> bool:
    """Return True if urgent work is overdue while no worker is working.

    A backfill's items don't count: they rightly wait for hours, with no worker on them in between.
    """
    is_urgent = Q(priority__lte=InboxItem.Priority.SUMMARY) | ~Q(kind__in=GITHUB_KINDS)
    overdue = _inbox_items(repository).overdue(by=STALLED_AFTER).filter(is_urgent)
    return overdue.exists() and not inbox.items.leased().exists()
