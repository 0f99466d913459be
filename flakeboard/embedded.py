"""The worker and scheduler that `serve` runs in a child process."""

import os
import signal
import sys
import threading
import warnings
from typing import Any

import django
from celery import signals
from celery.beat import EmbeddedService
from celery.exceptions import SecurityWarning

from flakeboard import wakeups
from flakeboard.celery import app
from work_queue.wakeups import work_added

THREADS = 7  # one for each worker that `tasks` gives a lane, and one for the periodic tasks


def _relay_wakeups() -> None:
    """Send a message for each line from `serve`, which holds the seconds until some work falls due.

    `serve` keeps our standard input open, so it ends when `serve` does, however that happens.
    """
    try:
        for line in sys.stdin:
            wakeups.send_message(in_seconds=float(line))
    finally:
        os._exit(0)


def _leave_on_interrupt(**_: Any) -> None:
    signal.signal(signal.SIGINT, lambda *_: os._exit(0))


def main() -> None:
    # Ctrl-C reaches us too, and no work is lost by leaving at once.
    signals.worker_ready.connect(_leave_on_interrupt)
    warnings.simplefilter("ignore", SecurityWarning)  # its advice for root names a flag that `serve` lacks
    django.setup()
    work_added.connect(wakeups.send_message)
    threading.Thread(target=_relay_wakeups, daemon=True).start()
    worker = app.Worker(
        pool="threads",
        concurrency=THREADS,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )
    EmbeddedService(app, thread=True, scheduler_cls=app.conf.beat_scheduler).start()
    worker.start()


if __name__ == "__main__":
    main()
