"""The outbox with the bot's handlers, for the workers. `history.outbox` puts items in the same table."""

from work_queue.models import OutboxItem
from work_queue.queue import Queue

outbox = Queue(
    OutboxItem,
    {
        "pull": "bot.publishing.publish",
        "attempt": "bot.reruns.consider",
        "issue": "bot.issues.publishing.publish",
    },
)
