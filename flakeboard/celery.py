"""The Celery app. Messages only wake workers: the work itself waits in the database."""

import os
from typing import Any

from celery import Celery, signals
from django.conf import settings
from django.db import close_old_connections

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "flakeboard.settings")
# Django's checks would load every page's libraries into each worker.
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")

# Adding work sends a message. This only finds what a lost message or a dead worker left behind.
SAFETY_NET_SECONDS = 5
REDIS_OPTIONS = {
    "socket_connect_timeout": 2,
    # A lost message loses no work. With this on, a worker that holds one can crash when Redis restarts.
    "ack_emulation": False,
}


def _every(seconds: float, task: str) -> dict[str, Any]:
    return {"task": task, "schedule": seconds, "options": {"expires": seconds}}


app = Celery("flakeboard")
app.conf.update(
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    task_queues={"live": {}, "backfill": {"exchange": "backfill", "routing_key": "backfill"}},
    task_default_queue="live",
    task_ignore_result=True,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    beat_scheduler="celery.beat:Scheduler",  # in memory: beat keeps no file
    beat_schedule={
        "dispatch": _every(SAFETY_NET_SECONDS, "flakeboard.tasks.dispatch"),
        "poll": _every(15, "flakeboard.tasks.poll"),
        "upgrade": _every(60, "flakeboard.tasks.upgrade"),
        "expire_quarantines": _every(15, "flakeboard.tasks.expire_quarantines"),
        "digest": _every(300, "flakeboard.tasks.digest"),
        "plan_issues": _every(300, "flakeboard.tasks.plan_issues"),
        "prune": _every(1800, "flakeboard.tasks.prune"),
    },
)
if settings.REDIS_URL:
    app.conf.update(
        broker_url=settings.REDIS_URL,
        broker_transport_options=REDIS_OPTIONS,
        worker_prefetch_multiplier=1,
    )
else:
    app.conf.update(
        broker_url="memory://localhost/",
        broker_transport_options={"polling_interval": 0.05},
        worker_prefetch_multiplier=0,
        worker_enable_remote_control=False,
    )
# Celery would reconnect to the database around every task; `_check_connection` keeps a kept one sound.
app.conf["CELERY_DB_REUSE_MAX"] = 10_000
app.autodiscover_tasks(["flakeboard"])


@signals.setup_logging.connect
def _keep_django_logging(**_: Any) -> None:
    """Connecting anything here stops Celery from replacing the handlers of `LOGGING`."""


@signals.task_prerun.connect
def _check_connection(**_: Any) -> None:
    close_old_connections()
