"""Is the data right? What the Status page, the first run's progress and the API say about intake."""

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
    github: progress.Status | None
    simulation: demo.Progress | None
    newest_run_at: datetime | None
    inbox: Backlog
    outbox: Backlog
    is_summarising: bool
    is_stalled: bool  # work is due, and no worker has any in hand
    refused_files: int
    last_refusal: str  # why the newest of them couldn't be read

    @property
    def parked(self) -> int:
        return self.inbox.parked + self.outbox.parked

    @property
    def is_busy(self) -> bool:
        backfills = self.github and not self.github.progress.is_done
        return bool(backfills or self.inbox.due_since or self.is_summarising)

    @property
    def backfill_ends_at(self) -> datetime | None:
        left = self.github.progress.time_left if self.github else None
        # Rounded up, so that it never reads as no time at all.
        return timezone.now() + left + timedelta(minutes=1) if left else None

    @property
    def needs_attention(self) -> bool:
        locked_out = self.github and (self.github.problem or self.github.missing_permissions)
        return bool(locked_out or self.parked or self.is_stalled)


def status_of(repository: Repository) -> Status:
    return Status(
        github=progress.status(repository),
        simulation=demo.progress(repository) if repository.is_simulated else None,
        newest_run_at=repository.runs.aggregate(at=Max("created_at"))["at"],
        inbox=_intake(repository).summarise(),
        outbox=outbox.items.filter(repository=repository).summarise(),
        is_summarising=repository.pending_updates.exists(),
        is_stalled=_is_stalled(repository),
        refused_files=repository.refused_files.count(),
        last_refusal=repository.refused_files.order_by("-pk").values_list("reason", flat=True).first() or "",
    )


def parked_items(repository: Repository, box: str, *, with_shared: bool) -> WorkItemQuerySet[Any]:
    """`with_shared` adds those of no repository, such as a webhook about a new one: they are for admins."""
    ours = Q(repository=repository) | Q(repository=None) if with_shared else Q(repository=repository)
    return QUEUES[box].items.parked().filter(ours)


def fetch_again(file: RefusedFile) -> None:
    """If it is refused again, it is listed again."""
    with transaction.atomic():
        inbox.put(file.kind, file.key, file.repository, file.payload, priority=InboxItem.Priority.FAILED_JOBS)
        file.delete()


def _intake(repository: Repository) -> WorkItemQuerySet[InboxItem]:
    """Every answer is right without stored hints, and storing them may wait for hours behind a backfill."""
    return inbox.items.filter(repository=repository).exclude(kind=hints.KIND, parked_at=None)


def _is_stalled(repository: Repository) -> bool:
    """A backfill's items rightly wait for hours, and workers hold no lease between two of them."""
    is_prompt = Q(priority__lte=InboxItem.Priority.SUMMARY) | ~Q(kind__in=GITHUB_KINDS)
    overdue = _intake(repository).overdue(by=STALLED_AFTER).filter(is_prompt)
    return overdue.exists() and not inbox.items.leased().exists()
