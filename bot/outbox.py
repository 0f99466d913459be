"""The outbox that ingest and triage write to, with the bot's handlers."""

from history.mailbox import Mailbox
from history.models import OutboxItem

outbox = Mailbox(OutboxItem, {"pull": "bot.publishing.publish", "attempt": "bot.reruns.consider"})
