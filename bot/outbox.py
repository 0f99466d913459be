"""The outbox that ingest and triage write to, with the bot's handlers."""

from work_queue.models import OutboxItem
from work_queue.queue import Queue

outbox = Queue(OutboxItem, {"pull": "bot.publishing.publish", "attempt": "bot.reruns.consider"})
