import uuid
from collections.abc import Iterable

from django.db import models
from django.utils import timezone

from analysis.codeowners import includes_owner
from history.models import NewsItem, Repository
from notifications.messages import Message
from work_queue.models import WorkItem

DIGEST = "digest.weekly"
TEST_MESSAGE = "channel.test"  # from the "Send a test" button
# What a channel can choose from: each type, with its label.
EVENT_TYPES = {**dict(NewsItem.Kind.choices), DIGEST: "The weekly digest"}


def _quoted_labels(event_types: Iterable[str]) -> str:
    return ", ".join(f"“{EVENT_TYPES[event_type]}”" for event_type in event_types)


class Channel(models.Model):
    """Where some of a repository's notifications go."""

    class Service(models.TextChoices):
        SLACK = "slack"
        TEAMS = "teams"
        DISCORD = "discord"
        EMAIL = "email"
        WEBHOOK = "webhook"

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="channels")
    service = models.TextField(choices=Service)
    label = models.TextField(default="")
    # Whoever has the address can post to it, so it is encrypted, and never shown.
    sealed_address = models.TextField()
    sealed_secret = models.TextField(default="")  # that signs a webhook's deliveries
    event_types = models.JSONField(default=list)  # empty for all, including those of later versions
    owners = models.JSONField(default=list)  # as in CODEOWNERS; empty for every test
    added_at = models.DateTimeField(default=timezone.now)
    last_digest_at = models.DateTimeField(default=timezone.now)

    @property
    def name(self) -> str:
        if self.label:
            return f"{self.label} ({self.get_service_display()})"
        return f"{self.get_service_display()} channel {self.pk}"

    @property
    def filters_in_words(self) -> str:
        """For example "All events but “The weekly digest”, for @acme/payments"."""
        left_out = [event_type for event_type in EVENT_TYPES if not self.wants_type(event_type)]
        if not left_out:
            events = "All events"
        elif len(left_out) < len(self.event_types):
            events = f"All events but {_quoted_labels(left_out)}"
        else:
            events = _quoted_labels(self.event_types)
        if self.owners:
            return f"{events}, for {' and '.join(self.owners)}"
        return events

    def wants_type(self, event_type: str) -> bool:
        return not self.event_types or event_type in self.event_types

    def wants_owners(self, owners: Iterable[str]) -> bool:
        """True if the channel is for every test, or for one of these owners."""
        return not self.owners or includes_owner(self.owners, owners)


class Delivery(models.Model):
    """One message for one channel. It is written once, so every attempt sends the same."""

    class Status(models.TextChoices):
        WAITING = "waiting"
        SENT = "sent"
        FAILED = "failed"

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="deliveries")
    # Unlike the row's id, it is never used again after a restore, so receivers can drop repeats by it.
    uuid = models.UUIDField(default=uuid.uuid4)
    event_type = models.TextField()
    message = models.JSONField()  # a `notifications.messages.Message`
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    # What it was about, so that `notifications.announcing` doesn't say it again.
    cause = models.TextField(default="")
    run_key = models.TextField(default="")
    test_count = models.IntegerField(default=0)

    status = models.TextField(choices=Status, default=Status.WAITING)
    attempts = models.IntegerField(default=0)
    error = models.TextField(default="")  # of the last attempt

    @property
    def public_id(self) -> str:
        return f"msg_{self.uuid.hex}"

    @property
    def text(self) -> str:
        return Message.from_json(self.message).as_text()


class UnannouncedNews(models.Model):
    """News that has yet to be turned into deliveries."""

    item = models.OneToOneField(NewsItem, models.CASCADE, primary_key=True, related_name="+")


class NotificationItem(WorkItem):
    """News to announce, a digest to write, or a delivery to attempt."""
