"""Sends the Celery message that wakes the workers. If one is lost, beat's next round finds the work."""

import logging
import time
from typing import Any

# A backfill adds work many times a second, and one message serves all that came before it.
SHORTEST_GAP_SECONDS = 0.1
# Workers hold a delayed message in memory, so work that is further off is left to beat.
LONGEST_DELAY_SECONDS = 300

logger = logging.getLogger(__name__)
_last_dispatch_at = 0.0  # when the last prompt message of this process ran, or will run


def send_message(in_seconds: float, **_: Any) -> None:
    """The receiver of `work_queue.wakeups.work_added` in a process that has a broker."""
    global _last_dispatch_at
    if in_seconds > LONGEST_DELAY_SECONDS:
        return
    if not in_seconds:
        now = time.monotonic()
        if now < _last_dispatch_at:
            return
        _last_dispatch_at = max(now, _last_dispatch_at + SHORTEST_GAP_SECONDS)
        in_seconds = _last_dispatch_at - now

    # Imported here, so that commands which add no work don't have to load Celery.
    from kombu.exceptions import OperationalError

    from flakeboard.celery import app

    try:
        # A webhook must be answered even while Redis is down, so we try only once.
        with app.connection_for_write(transport_options={"max_retries": 0}) as broker:
            app.send_task("flakeboard.tasks.dispatch", countdown=in_seconds, connection=broker, retry=False)
    except OperationalError as error:
        logger.warning("Couldn't wake the workers; beat will", extra={"error": error})
