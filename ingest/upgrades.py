"""Work that a new release does by itself on what is stored: redacting it again, and then regrouping it.

It goes through the inbox a few seconds at a time, so the service starts at once and other work gets turns.
"""

import logging
from collections.abc import Iterable
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from analysis.files import FileResult
from history import links, regrouping, stored_secrets
from history.models import Repository
from history.store.tests import ids_of
from ingest.inbox import inbox
from ingest.models import InboxItem
from work_queue.queue import Postponed

REDACTING_SECONDS = 5
# Longer, because the whole repository is summarised again after each turn.
REGROUPING_SECONDS = 30
PAUSE = timedelta(seconds=1)

logger = logging.getLogger(__name__)


def schedule_upgrades() -> None:
    """Queue whatever is left to do. Regrouping waits for redaction, which may give it more to do."""
    if stored_secrets.is_pending():
        _schedule("redact", "all", None)
        return
    for repository in regrouping.outdated_repositories():
        _schedule("regroup", str(repository.pk), repository)


def take_regrouping_turn(repository: Repository) -> None:
    """Regroup for one turn in this process, for those who use commands and never start a worker."""
    schedule_upgrades()
    inbox.work_one(Q(kind="regroup", repository=repository))


def regroup_before_storing(repository: Repository, files: Iterable[FileResult]) -> None:
    """Regroup what these files' failures will be compared with, if the worker hasn't got to it yet.

    Otherwise a known flake would be called new, since its fingerprint would differ from the stored one.
    """
    failures = []
    for file in files:
        if file.reading:
            failures += file.reading.failures
    if not failures or not regrouping.outdated(repository).exists():
        return
    test_ids = ids_of(repository, [failure.test for failure in failures if failure.test])
    causes = {failure.cause.value for failure in failures if failure.test is None}
    _log_narrowed(repository, regrouping.regroup_earlier_failures(repository, test_ids.tolist(), causes))


def redact_item(item: InboxItem) -> None:
    """Redact stored text for one turn. The item comes back until there is none left."""
    stored_secrets.redact_stored_text(REDACTING_SECONDS)
    if stored_secrets.is_pending():
        raise Postponed(timezone.now() + PAUSE)
    schedule_upgrades()


def regroup_item(item: InboxItem) -> None:
    """Regroup a repository's failures for one turn. The item comes back until there are none left."""
    repository = item.repository
    assert repository
    _log_narrowed(repository, regrouping.regroup(repository, REGROUPING_SECONDS))
    if regrouping.outdated(repository).exists():
        raise Postponed(timezone.now() + PAUSE)


def _log_narrowed(repository: Repository, result: regrouping.Regrouped) -> None:
    for quarantine in result.narrowed:
        logger.warning("%s: %s", regrouping.NARROWED, links.to_test(repository, quarantine.test_id))


def _schedule(kind: str, key: str, repository: Repository | None) -> None:
    # Putting it again would reset its attempts, and one that keeps failing would never be parked.
    if not inbox.items.filter(kind=kind, key=key).exists():
        inbox.put(kind, key, repository, priority=InboxItem.Priority.SUMMARY)
