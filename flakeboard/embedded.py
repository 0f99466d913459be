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

from flakeboard.celery import app

THREADS = 6


def _exit_with_parent() -> None:
    """The parent holds our standard input open, so this returns however the parent ends."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _leave_on_interrupt(**_: Any) -> None:
    signal.signal(signal.SIGINT, lambda *_: os._exit(0))


def main() -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # Ctrl-C reaches us too, and no work is lost by leaving at once.
    signals.worker_ready.connect(_leave_on_interrupt)
    warnings.simplefilter("ignore", SecurityWarning)  # its advice for root names a flag that `serve` lacks
    django.setup()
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
