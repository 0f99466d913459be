"""Works through backfills in this process, beside any workers."""

import time
from collections.abc import Callable, Sequence

from django.db.models import Q
from django.utils import timezone

from github_api.errors import OUTAGE, Refused, Unavailable
from github_api.models import Connection
from history.models import Repository
from ingest.github.progress import BACKFILL
from ingest.inbox import inbox
from ingest.summaries import summarise_now

REPORT_EVERY_SECONDS = 0.5
FIRST_SUMMARY_SECONDS = 5
SUMMARY_SHARE = 0.1  # of our time, at most
MOST_ATTEMPTS = 4  # the waits between later ones are too long to sit through
MOST_FAILING = 10  # items at once; then the fault is GitHub's or the network's


def work_through(repositories: Sequence[Repository], report: Callable[[], None]) -> None:
    """Returns once all is analysed, but for what is parked. `report` is called every so often.

    Raises `GitHubError` if the rest can't be read for now. What was read is summarised all the same.
    """
    ours = BACKFILL & Q(repository__in=repositories)
    failing = inbox.items.filter(ours, parked_at=None, attempts__gt=0)
    report_at, summary_at = 0.0, time.monotonic() + FIRST_SUMMARY_SECONDS
    while True:
        if not inbox.work_one(ours):
            if not _is_worth_waiting(repositories):
                break
            time.sleep(0.1)
        if time.monotonic() >= summary_at:
            started = time.monotonic()
            _summarise(repositories)
            summary_at = time.monotonic() + max(
                (time.monotonic() - started) / SUMMARY_SHARE, FIRST_SUMMARY_SECONDS
            )
        if time.monotonic() >= report_at:
            report()
            report_at = time.monotonic() + REPORT_EVERY_SECONDS
            if failing.filter(error__startswith=OUTAGE).count() >= MOST_FAILING:
                break
    _summarise(repositories)
    report()
    if shut_out := Connection.objects.filter(repository__in=repositories).exclude(problem="").first():
        raise Refused(shut_out.problem)
    if failed := failing.exclude(error="").first():
        cause = failed.error.removeprefix(OUTAGE).rstrip(".")
        raise Unavailable(f"{cause}. Nothing is lost: run the same command to go on.")


def _is_worth_waiting(repositories: Sequence[Repository]) -> bool:
    """For a worker, a rate limit or a retry, but not for what only a person can mend."""
    waiting = inbox.items.filter(
        BACKFILL, repository__in=repositories, repository__connection__problem="", parked_at=None
    )
    return waiting.filter(Q(attempts__lt=MOST_ATTEMPTS) | Q(leased_until__gt=timezone.now())).exists()


def _summarise(repositories: Sequence[Repository]) -> None:
    for repository in repositories:
        if repository.pending_updates.exists():
            summarise_now(repository)
