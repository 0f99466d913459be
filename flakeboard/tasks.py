"""The Celery tasks. The work itself waits in the database, so losing or repeating a message is harmless."""

import logging
from dataclasses import dataclass
from typing import Any

from celery import signals
from django.conf import settings
from django.db.models import Q
from django.utils.module_loading import import_string

from bot.outbox import outbox
from flakeboard.celery import app
from github_api import credentials
from history import disk, issues, retention
from ingest.deletion import resume_deletions
from ingest.github import schedule
from ingest.github.handlers import HANDLERS as GITHUB_HANDLERS
from ingest.github.work import try_new_credential
from ingest.inbox import inbox
from ingest.summaries import schedule_summaries
from ingest.upgrades import schedule_upgrades
from notifications import deliveries
from notifications.digests import schedule_digests
from notifications.queue import notification_queue
from verdicts import events
from verdicts.news.quarantines import record_expiring_quarantines
from work_queue.queue import LANES, Queue

SLICE_SECONDS = 1  # a worker stays in one lane this long, and then looks at the others
MESSAGE_EXPIRES_SECONDS = 60

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Lane:
    """A part of a queue that has workers of its own, so that other work can't hold it up."""

    queue: Queue[Any]
    items: Q
    celery_queue: str
    most_workers: int


def _lanes() -> dict[str, Lane]:
    # Without a credential we leave GitHub's items alone: a `sync` beside us may have one.
    doable = Q()
    if not credentials.describe().exist:
        doable = ~Q(kind__in=GITHUB_HANDLERS)

    if settings.REDIS_URL:
        # GitHub asks for few writes at a time, so more workers on the outbox would only wait.
        live_workers, backfill_workers, outbox_workers = 16, 16, 4
    else:
        # Under `serve`, the backfill shares one process with live work and must leave it room.
        live_workers, backfill_workers, outbox_workers = 3, 1, 1
    return {
        "live": Lane(inbox, LANES["live"] & doable, "live", live_workers),
        "backfill": Lane(inbox, LANES["backfill"] & doable, "backfill", backfill_workers),
        "outbox": Lane(outbox, Q(), "live", outbox_workers),
        # One worker keeps messages in order, and leaves the backfill the rest if a receiver hangs.
        "notifications": Lane(notification_queue, Q(), "backfill", 1),
    }


@app.task
def dispatch() -> None:
    """Send a `work` message for each worker that a lane could keep busy."""
    if disk.is_full():
        # Trying would only use up the items' attempts.
        logger.error("The disk is full, so all work waits")
        return
    schedule_summaries()
    for name, lane in _lanes().items():
        for _ in range(lane.queue.workers_wanted(lane.items, lane.most_workers)):
            work.apply_async([name], queue=lane.celery_queue, expires=MESSAGE_EXPIRES_SECONDS)


@app.task
def work(lane_name: str) -> None:
    """Handle the lane's due items for `SLICE_SECONDS`, and then dispatch again."""
    lane = _lanes()[lane_name]
    # Several dispatches may have seen the same items before any worker took them.
    if lane.queue.workers_wanted(lane.items, lane.most_workers) <= 0:
        return
    # An error here is the database's own, as on a full disk. Dispatching again would only repeat it
    # without a pause, so that is left to beat.
    lane.queue.work_for(SLICE_SECONDS, lane.items)
    dispatch()  # for whatever is left when the time is up


@app.task
def poll() -> None:
    schedule.schedule_polls()


@app.task
def resume_reading() -> None:
    try_new_credential()
    schedule.schedule_polls()


@app.task
def upgrade() -> None:
    schedule_upgrades()


@app.task
def expire_quarantines() -> None:
    events.notice_expired_quarantines()
    record_expiring_quarantines()


@app.task
def digest() -> None:
    schedule_digests()


@app.task
def plan_issues() -> None:
    issues.plan_issues()


@app.task
def prune() -> None:
    retention.prune(settings.RETENTION_DAYS)
    deliveries.prune()
    resume_deletions()


@signals.worker_init.connect
def _load_outbox_handlers(**_: Any) -> None:
    """Import the bot when a worker starts, so that the first comment doesn't wait for slow imports."""
    for path in outbox.handlers.values():
        import_string(path)


@signals.worker_ready.connect
def _look_for_waiting_work(**_: Any) -> None:
    resume_reading.delay()
    upgrade.delay()
    dispatch.delay()
