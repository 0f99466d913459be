"""The worker and scheduler that `serve` runs in a child process."""

import os
import sys
import threading

import django
from celery.beat import EmbeddedService

from flakeboard.celery import app

THREADS = 6


def _exit_with_parent() -> None:
    """The parent holds our standard input open, so this returns however the parent ends."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def main() -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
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
