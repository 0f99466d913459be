"""Tells the workers that there is work. `flakeboard.wakeups` turns the signal into a Celery message."""

from datetime import datetime

from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

# Sent after the commit, with `in_seconds`: how long it is until the work falls due.
work_added = Signal()


def wake_workers(due_at: datetime | None = None) -> None:
    """Have the workers look for work once this transaction commits, or at `due_at` if that is later."""

    def send() -> None:
        in_seconds = 0.0
        if due_at:
            in_seconds = max((due_at - timezone.now()).total_seconds(), 0.0)
        work_added.send(sender=None, in_seconds=in_seconds)

    transaction.on_commit(send)
