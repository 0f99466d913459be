"""Deletes a repository in the background, since a long history takes minutes.

One short transaction hides it, frees its name, and stops all that feeds it. A worker then removes its rows.
So the same repository can be added again at once, and starts empty.
"""

from datetime import timedelta

from django.apps import apps
from django.db import transaction
from django.utils import timezone

from github_api.models import Connection
from history import retention
from history.commands import LONGEST_FULL_NAME
from history.models import Repository
from ingest.inbox import inbox
from ingest.models import InboxItem
from work_queue.items import WorkItemQuerySet
from work_queue.models import WorkItem
from work_queue.queue import Postponed

KIND = "delete"
SLICE_SECONDS = 2  # then other repositories' summarising gets its turn
NEVER = timedelta(days=36500)


@transaction.atomic
def start_deletion(repository: Repository) -> None:
    """Hide the repository from everything, and queue the removal of its rows."""
    Repository.objects.filter(pk=repository.pk).update(
        deleted_at=timezone.now(),
        full_name=f"{repository.pk}:{repository.full_name}"[:LONGEST_FULL_NAME],  # no real name has a colon
        github_id=None,
        # Work that is under way may still wake the bot, which then has nothing to do.
        comment_since=None,
        issues_since=None,
        check_mode=Repository.Mode.OFF,
        rerun_mode=Repository.Mode.OFF,
        unproven_rerun_mode=Repository.Mode.OFF,
    )
    Connection.objects.filter(repository=repository).delete()
    repository.tokens.all().delete()
    repository.channels.all().delete()
    for items in _queued_work(repository):
        # A worker whose item is gone drops it, whatever error it meets.
        items.leased().delete()
        # A backfill has too many items to delete while somebody waits.
        items.postpone(timezone.now() + NEVER)
    _queue_removal(repository)


def resume_deletions() -> None:
    """Queue each unfinished deletion again, in case its item was given up."""
    for repository in Repository.objects.being_deleted():
        _queue_removal(repository)


def delete_item(item: InboxItem) -> None:
    """Remove some of a hidden repository's rows, and come back until it is gone.

    If work that was under way adds a row meanwhile, the database refuses our step, and the queue retries it.
    """
    repository = Repository.objects.being_deleted().filter(pk=int(item.key)).first()
    if repository is None:
        return
    for items in _queued_work(repository):
        items.delete()
    if not retention.delete_repository(repository, SLICE_SECONDS):
        raise Postponed(timezone.now())


def _queue_removal(repository: Repository) -> None:
    # The item belongs to no repository, or it would be deleted along with the others.
    inbox.put(KIND, str(repository.pk), None, priority=InboxItem.Priority.FAILED_JOBS)


def _queued_work(repository: Repository) -> list[WorkItemQuerySet[WorkItem]]:
    """Return the repository's items in each queue, including the queues of the packages above this one."""
    querysets = []
    for model in apps.get_models():
        if issubclass(model, WorkItem):
            querysets.append(WorkItemQuerySet[WorkItem](model).filter(repository=repository))
    return querysets
