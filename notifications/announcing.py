"""Turns news into deliveries: one for each cause, to each channel that wants it."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from history.expressions import Among
from history.models import NewsItem, Repository
from history.queries.insights import owners_of
from notifications.deliveries import queue_delivery
from notifications.messages import Message
from notifications.models import Channel, Delivery, NotificationItem, UnannouncedNews
from notifications.news_messages import NewsWriter
from notifications.queue import GATHER_FOR
from verdicts.news.branches import is_broken
from work_queue.queue import Postponed

Kind = NewsItem.Kind

LONGEST_WAIT = timedelta(seconds=30)  # for summarising, which never rests in a busy repository
MOST_MESSAGES = 5  # of one kind at once; beyond that, one message lists them all
CAUSE_REMEMBERED_FOR = timedelta(days=7)


@dataclass(frozen=True)
class _Group:
    """News of one kind that makes one message."""

    kind: str
    cause: str  # empty if there are several
    items: list[NewsItem]

    @property
    def run_key(self) -> str:
        failure = self.items[0].failure
        return failure.job.attempt.run.key if failure else ""


def announce_item(item: NotificationItem) -> None:
    repository = item.repository
    assert repository
    unannounced = UnannouncedNews.objects.filter(item__repository=repository)
    news_ids = list(unannounced.values_list("pk", flat=True))
    related = ("test__joined_to", "failure__fingerprint", "failure__job__attempt__run__pull")
    news = list(NewsItem.objects.filter(Among("id", news_ids)).select_related(*related).order_by("pk"))
    if not news:
        return
    # Summarising may yet find more tests with the same cause, and it rebuilds the rates that we quote.
    is_summarising = repository.pending_updates.filter(is_live=True).exists()
    if is_summarising and timezone.now() - news[0].at < LONGEST_WAIT:
        raise Postponed(timezone.now() + GATHER_FOR / 2)

    messages = _write_messages(repository, news)
    with transaction.atomic():
        deleted, _ = UnannouncedNews.objects.filter(Among("item", news_ids)).delete()
        if deleted < len(news_ids):
            raise Postponed(timezone.now())  # we stalled, and another worker has announced some of it
        for channel, group, message in messages:
            about = {"cause": group.cause, "run_key": group.run_key, "test_count": len(group.items)}
            queue_delivery(channel, group.kind, message, **about)


def _write_messages(repository: Repository, news: list[NewsItem]) -> list[tuple[Channel, _Group, Message]]:
    owners_by_test = owners_of(repository, [item.test.current for item in news if item.test])
    writer = NewsWriter(repository, owners_by_test)
    messages = []
    for channel in repository.channels.order_by("pk"):
        wanted = []
        for item in news:
            if channel.wants_type(item.kind) and channel.wants_owners(writer.owners_of(item)):
                wanted.append(item)
        groups = [group for group in _group_by_cause(wanted) if not _was_announced(channel, group)]
        for group in _merge_if_many(groups):
            messages.append((channel, group, writer.write(group.items)))
    return messages


def _group_by_cause(news: list[NewsItem]) -> list[_Group]:
    by_cause = defaultdict(list)
    for item in news:
        by_cause[item.kind, _cause_of(item)].append(item)
    return [_Group(kind, cause, items) for (kind, cause), items in by_cause.items()]


def _cause_of(item: NewsItem) -> str:
    details = item.details
    if item.failure is None:
        return f"quarantine:{details['quarantine_owner']}:{details['expires_at'][:10]}"
    if item.kind in (Kind.BROKEN, Kind.MENDED):
        # One commit can break many tests, each with an error of its own.
        commit = details["commit"] or item.failure.job.attempt.run.key
        return f"commit:{details['branch']}:{commit}:{details.get('how', '')}"
    if item.failure.fingerprint.is_generic:
        return f"test:{item.test_id}"
    return f"cluster:{item.failure.fingerprint.cluster_id}"


def _was_announced(channel: Channel, group: _Group) -> bool:
    """True if the channel has heard of this cause, which has merely reached more tests since."""
    recent = channel.deliveries.filter(created_at__gte=timezone.now() - CAUSE_REMEMBERED_FOR)
    same_cause = recent.filter(event_type=group.kind, cause=group.cause)
    earlier = list(same_cause.exclude(status=Delivery.Status.FAILED).defer("message"))
    if not earlier or group.kind == Kind.QUARANTINE_EXPIRING:
        return False
    if group.kind == Kind.BROKEN:
        return True
    if group.kind == Kind.MENDED:
        # The earlier message said that something was still broken, so the all-clear must follow.
        return is_broken(channel.repository, group.items[0].details["branch"])
    if any(delivery.run_key == group.run_key for delivery in earlier):
        return True  # another job of the same run
    # A second test is news, as it shows that the cause is shared. A third is not.
    is_known_to_be_shared = sum(delivery.test_count for delivery in earlier) > 1
    return group.kind in (Kind.FLAKY, Kind.FLAKIER) and is_known_to_be_shared


def _merge_if_many(groups: list[_Group]) -> list[_Group]:
    by_kind = defaultdict(list)
    for group in groups:
        by_kind[group.kind].append(group)
    merged = []
    for kind, of_kind in by_kind.items():
        # Breakages are rare, and a message about one names its commit.
        if len(of_kind) <= MOST_MESSAGES or kind in (Kind.BROKEN, Kind.MENDED):
            merged += of_kind
            continue
        items = []
        for group in of_kind:
            items += group.items
        merged.append(_Group(kind, "", items))
    return merged
