"""Is the data right? What the Status page, the first run's progress and the API say about intake."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Count, Max, Min, Q, QuerySet
from django.utils import timezone

from history.mailbox import Mailbox
from history.models import Repository, WorkItem
from history.outbox import outbox
from ingest import demo
from ingest.github import progress
from ingest.github.handlers import HANDLERS as GITHUB_KINDS
from ingest.inbox import inbox
from ingest.models import InboxItem, RefusedFile

MAILBOXES: dict[str, Mailbox[Any]] = {"inbox": inbox, "outbox": outbox}
STALLED_AFTER = timedelta(minutes=1)  # workers look for work several times a second


@dataclass(frozen=True)
class Queue:
    waiting: int
    parked: int
    due_since: datetime | None  # of the item that has been due the longest


@dataclass(frozen=True)
class Status:
    github: progress.Status | None
    simulation: demo.Progress | None
    newest_run_at: datetime | None
    inbox: Queue
    outbox: Queue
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
    incoming, outgoing = (_queue(box.items.filter(repository=repository)) for box in (inbox, outbox))
    return Status(
        github=progress.status(repository),
        simulation=demo.progress(repository) if repository.is_simulated else None,
        newest_run_at=repository.runs.aggregate(at=Max("created_at"))["at"],
        inbox=incoming,
        outbox=outgoing,
        is_summarising=repository.stale_marks.exists(),
        is_stalled=_is_stalled(repository),
        refused_files=repository.refused_files.count(),
        last_refusal=repository.refused_files.order_by("-pk").values_list("reason", flat=True).first() or "",
    )


def parked_items(repository: Repository, box: str, *, with_shared: bool) -> QuerySet[WorkItem]:
    """`with_shared` adds those of no repository, such as a webhook about a new one: they are for admins."""
    ours = Q(repository=repository) | Q(repository=None) if with_shared else Q(repository=repository)
    return MAILBOXES[box].parked().filter(ours)


def fetch_again(file: RefusedFile) -> None:
    """If it is refused again, it is listed again."""
    with transaction.atomic():
        inbox.put(file.kind, file.key, file.repository, file.payload, priority=InboxItem.Priority.FAILED_JOBS)
        file.delete()


def _queue(items: QuerySet[WorkItem]) -> Queue:
    is_open = Q(parked_at=None)
    return Queue(
        **items.aggregate(
            waiting=Count("pk", filter=is_open),
            parked=Count("pk", filter=~is_open),
            due_since=Min("due_at", filter=is_open & Q(due_at__lte=timezone.now())),
        )
    )


def _is_stalled(repository: Repository) -> bool:
    """A backfill's items rightly wait for hours, and workers hold no lease between two of them."""
    now = timezone.now()
    is_prompt = Q(priority__lte=InboxItem.Priority.SUMMARY) | ~Q(kind__in=GITHUB_KINDS)
    overdue = inbox.due().filter(is_prompt, repository=repository, due_at__lt=now - STALLED_AFTER)
    return overdue.exists() and not inbox.items.filter(leased_until__gt=now).exists()
