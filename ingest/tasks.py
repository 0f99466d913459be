"""Celery's side of the inbox. A task carries no work: losing or repeating one is harmless."""

from celery import shared_task
from django.conf import settings
from django.db.models import Q

from history import retention
from ingest.github import credentials, polling
from ingest.github.handlers import HANDLERS
from ingest.inbox import inbox
from ingest.summaries import schedule_summaries
from work_queue.queue import LANES

SLICE_SECONDS = 1  # then the worker looks at its other queues
# Embedded, the backfill shares one process with live work and must leave it room.
MOST_WORKERS = {"live": 16, "backfill": 16} if settings.REDIS_URL else {"live": 3, "backfill": 1}


@shared_task
def dispatch() -> None:
    schedule_summaries()
    doable = _doable()
    for queue, most in MOST_WORKERS.items():
        for _ in range(inbox.workers_wanted(LANES[queue] & doable, most)):
            work.apply_async([queue], queue=queue, expires=SLICE_SECONDS * 2)


@shared_task
def work(queue: str) -> None:
    inbox.work_for(SLICE_SECONDS, LANES[queue] & _doable())


@shared_task
def poll() -> None:
    polling.schedule_polls()


@shared_task
def prune() -> None:
    retention.prune(settings.RETENTION_DAYS)


def _doable() -> Q:
    """Without a credential we leave GitHub's items alone: a `sync` beside us may have one."""
    return Q() if credentials.describe().exist else ~Q(kind__in=HANDLERS)
