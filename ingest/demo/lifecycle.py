"""Adds, follows and removes the simulated repository."""

from datetime import timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from history.models import Repository
from history.retention import delete_repository
from ingest.demo.content import read_text
from ingest.demo.schedule import WORKING_DAYS
from ingest.inbox import inbox
from ingest.models import InboxItem

NAME = "demo/simulated-shop"
KIND = "demo"
FRESH_FOR = timedelta(days=1)  # after that, its "today" is no longer today
STORING_SHARE = 0.85  # of the whole load; the rest is summarising


class Progress(NamedTuple):
    percent: int
    error: str = ""  # why the last attempt at loading failed

    @property
    def is_done(self) -> bool:
        return self.percent == 100


def find() -> Repository | None:
    return Repository.objects.filter(is_simulated=True, github_id=None, full_name__startswith=NAME).first()


def is_fresh(repository: Repository) -> bool:
    return timezone.now() - repository.added_at < FRESH_FOR


def is_loaded() -> bool:
    """True if there is a demo that `start` would leave as it is."""
    repository = find()
    return repository is not None and is_fresh(repository) and progress(repository).is_done


def start(working_days: int = WORKING_DAYS) -> Repository:
    """Queue the demo for loading, and return its repository at once. A demo over a day old is replaced."""
    repository = find()
    if repository:
        loading = inbox.items.filter(kind=KIND, repository=repository)
        loading.failed().retry()
        if is_fresh(repository):
            return repository
        remove()
    with transaction.atomic():
        repository, is_new = Repository.objects.get_or_create(
            full_name=_free_name(), is_simulated=True, defaults={"codeowners": read_text("CODEOWNERS")}
        )
        if is_new:
            payload = {"working_days": working_days}
            inbox.put(KIND, str(repository.pk), repository, payload, priority=InboxItem.Priority.FAILED_JOBS)
    return repository


def progress(repository: Repository) -> Progress:
    item = inbox.items.filter(kind=KIND, repository=repository).first()
    if item is None:
        return Progress(100)
    return Progress(int(100 * STORING_SHARE * item.payload.get("stored", 0)), item.error)


def wait_for(repository: Repository) -> None:
    """Return once the demo is loaded, by this process or a worker. Raises PermanentError on failure."""
    demo_item = Q(kind=KIND, repository=repository)
    inbox.work_until(lambda: not inbox.items.filter(demo_item).exists(), demo_item)


def remove() -> bool:
    """Delete the demo. Returns False if there was none."""
    repository = find()
    if repository is None:
        return False
    with transaction.atomic():
        inbox.items.filter(repository=repository).delete()  # a load under way stops when it sees this
        # Should the removal be cut short, `start` must not take what is left for a fresh demo.
        Repository.objects.filter(pk=repository.pk).update(added_at=repository.added_at - FRESH_FOR)
    delete_repository(repository)
    return True


def _free_name() -> str:
    """Return NAME, with a number added if a real repository has that name."""
    name = NAME
    number = 1
    while Repository.objects.named(name).exclude(is_simulated=True, github_id=None).exists():
        number += 1
        name = f"{NAME}-{number}"
    return name
