"""Does the `sync` command's backfills in its own process. Any workers that are running help it."""

import time
from collections.abc import Callable, Sequence

from django.db.models import Q

from github_api.errors import Refused, Unavailable
from github_api.models import Connection
from history.models import Repository
from ingest.github import work
from ingest.github.progress import BACKFILL
from ingest.inbox import inbox
from ingest.summaries import summarise_now

REPORT_EVERY_SECONDS = 0.5
REPORT_SHARE = 0.03  # of our time, at most
SUMMARISE_EVERY_SECONDS = 5  # so that the pages are useful before the backfill ends
SUMMARY_SHARE = 0.1  # of our time, at most
CHECK_OUTAGE_EVERY_SECONDS = 0.5
IDLE_SECONDS = 0.1
MOST_ATTEMPTS = 4  # the waits between later ones are too long to sit through
MOST_FAILING = 10  # with this many items failing at once, GitHub or the network is down


def work_through(repositories: Sequence[Repository], report: Callable[[], None]) -> None:
    """Handle these repositories' backfills until only parked items are left. Calls `report` now and then.

    Raises `GitHubError` if the rest can't be read for now. What was read is summarised all the same.
    """
    ours = BACKFILL & Q(repository__in=repositories)
    items = inbox.items.filter(ours)
    failing = items.waiting().failed()
    # We wait for a worker, a rate limit or a retry, but not for a problem that only a person can fix.
    worth_waiting_for = items.filter(repository__connection__problem="").still_trying(MOST_ATTEMPTS)

    report_at = 0.0
    check_outage_at = 0.0
    summarise_at = time.monotonic() + SUMMARISE_EVERY_SECONDS
    while True:
        if not inbox.work_one(ours):
            if not worth_waiting_for.exists():
                break
            time.sleep(IDLE_SECONDS)
        if time.monotonic() >= summarise_at:
            started = time.monotonic()
            _summarise(repositories)
            summarise_at = _next_time(started, SUMMARY_SHARE, SUMMARISE_EVERY_SECONDS)
        if time.monotonic() >= report_at:
            started = time.monotonic()
            report()
            report_at = _next_time(started, REPORT_SHARE, REPORT_EVERY_SECONDS)
        if time.monotonic() >= check_outage_at:
            check_outage_at = time.monotonic() + CHECK_OUTAGE_EVERY_SECONDS
            if failing.failed_with(Unavailable).count() >= MOST_FAILING:
                break
    _summarise(repositories)
    report()

    for repository in repositories:
        if not Repository.objects.filter(pk=repository.pk).exists():
            raise Refused(f"{repository.full_name} was deleted while it was being read.")
    blocked = Connection.objects.filter(repository__in=repositories).exclude(problem="").first()
    if blocked:
        raise Refused(blocked.problem)
    failed_item = failing.first()
    if failed_item:
        cause = work.outage_message(failed_item) or failed_item.error
        raise Unavailable(f"{cause.rstrip('.')}. Nothing is lost: run the same command to go on.")


def _next_time(started: float, share: float, least_seconds: float) -> float:
    """Return when to repeat a chore that has just ended, so that it takes at most this share of our time."""
    now = time.monotonic()
    return now + max((now - started) / share, least_seconds)


def _summarise(repositories: Sequence[Repository]) -> None:
    # Ask again, to leave out any that has been deleted meanwhile.
    for repository in Repository.objects.filter(pk__in=[repository.pk for repository in repositories]):
        if repository.pending_updates.exists():
            summarise_now(repository)
