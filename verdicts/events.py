"""Records what has changed, and has the bot bring the comments and checks that it affects up to date."""

import logging
from collections.abc import Collection

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from history import outbox
from history.expressions import Among
from history.models import Event, Failure, Quarantine, Repository

logger = logging.getLogger(__name__)


def record(repository: Repository, events: list[Event], reworded: Collection[int] = ()) -> None:
    """Call it in the transaction that makes the changes, so that a crash can't separate them.

    `reworded` are the ids of failures that got their first verdict, or another reason or clue. That is
    no event, but a comment may quote it.
    """
    Event.objects.bulk_create(events, batch_size=100)

    failure_ids = set(reworded)
    test_ids = set()
    for event in events:
        if event.failure_id:
            failure_ids.add(event.failure_id)
        if event.test_id:
            test_ids.add(event.test_id)
            fields = {"repository": repository.full_name, "test": event.test_id}
            logger.info(event.get_kind_display(), extra={**fields, "old": event.old, "new": event.new})

    if failure_ids:
        outbox.failures_changed(repository, Failure.objects.filter(Among("pk", failure_ids)))
    if test_ids:
        tests_and_old_names = repository.tests.filter(
            Q(Among("pk", test_ids)) | Q(Among("joined_to", test_ids))
        )
        outbox.failures_changed(repository, Failure.objects.filter(test__in=tests_and_old_names))


def notice_expired_quarantines() -> None:
    """Nothing is stored when a quarantine runs out, so a periodic task calls this."""
    expired = Quarantine.objects.filter(
        released_at=None, expires_at__lte=timezone.now(), is_expiry_noticed=False
    )
    for quarantine in expired.select_related("test__repository"):
        repository = quarantine.test.repository
        with transaction.atomic():
            # The UPDATE finds no row if another worker was quicker.
            if expired.filter(pk=quarantine.pk).update(is_expiry_noticed=True):
                event = Event(repository=repository, kind=Event.Kind.QUARANTINE_EXPIRED, test=quarantine.test)
                record(repository, [event])
