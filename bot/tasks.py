"""Celery's side of the outbox. A task carries no work: losing or repeating one is harmless."""

from typing import Any

from celery import shared_task, signals
from django.conf import settings
from django.utils.module_loading import import_string

from bot.outbox import outbox
from work_queue.queue import LANES

SLICE_SECONDS = 1  # then the worker looks at its other work
# GitHub asks for few writes at a time, so more workers would only wait.
MOST_WORKERS = 4 if settings.REDIS_URL else 1


@shared_task
def dispatch() -> None:
    for _ in range(outbox.workers_wanted(LANES["live"], MOST_WORKERS)):
        work.apply_async(queue="live", expires=SLICE_SECONDS * 2)


@shared_task
def work() -> None:
    outbox.work_for(SLICE_SECONDS, LANES["live"])


@signals.worker_init.connect
def _load_handlers(**_: Any) -> None:
    """They need pandas, whose import the first comment shouldn't wait for."""
    for path in outbox.handlers.values():
        import_string(path)
