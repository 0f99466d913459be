"""Has the workers store hints when they have nothing else to do."""

from django.utils import timezone

from analysis.stats.enums import State
from history.models import Repository
from ingest.inbox import inbox
from ingest.models import InboxItem
from work_queue.queue import Postponed

KIND = "hints"
SLICE_SECONDS = 1  # after this long, more urgent work gets its turn


def schedule_hints(repository: Repository) -> None:
    if repository.tests.filter(state=State.FLAKY).exists():
        inbox.put(KIND, str(repository.pk), repository, priority=InboxItem.Priority.SPARE)


def store_hints_item(item: InboxItem) -> None:
    # Imported here because it needs pandas and SciPy, which a command that only summarises shouldn't load.
    from history.queries.insights.stored_hints import store_hints

    assert item.repository
    if item.repository.pending_updates.exists():
        return  # summarising will schedule us again
    if not store_hints(item.repository, SLICE_SECONDS):
        raise Postponed(timezone.now())
