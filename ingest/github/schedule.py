"""Decides when each repository is read again, so that idle ones cost few requests.

A listing that hasn't changed is free if we send its ETag. But an ETag holds only for one token, and an App
gets a new token every hour. So for an App, every listing that we watch costs a request an hour.
"""

import math
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from github_api.auth import stored_app
from github_api.errors import Unavailable
from github_api.models import Connection
from history.store.rows import update_changed
from ingest.github import installations, work
from ingest.github.handlers import POLL, REPOSITORY, RERUN_SCAN
from ingest.github.work import Priority

POLL_EVERY = timedelta(minutes=1)
POLL_EVERY_WITH_WEBHOOKS = timedelta(minutes=5)
WEBHOOKS_TRUSTED_FOR = timedelta(hours=1)  # after the last one came
SCAN_EVERY = timedelta(minutes=15)
IDLE_AFTER = timedelta(hours=2)  # a pull request is mostly opened sooner than this after its push
# What one installation's idle repositories may spend in an hour on pull requests and older runs.
IDLE_REQUESTS_PER_HOUR = 100
TOKENS_PER_TURN = 2  # a turn lasts an hour, so the token is replaced during it
IDLE_REFRESH_HOURS = 24  # reading a name and looking for CODEOWNERS costs four requests
# A server that is switched off every night may never reach a repository's hour of the day.
REFRESH_OVERDUE_AFTER = timedelta(days=3)
INSTALLATIONS_DELAY = timedelta(minutes=5)  # so that one listing serves all the repositories that ask


def schedule_polls() -> None:
    """Queue the polls and the scans for re-runs that are due."""
    now = timezone.now()
    connections = Connection.objects.select_related("repository")
    for connection in connections.filter(next_poll_at__lte=now):
        interval = poll_interval(connection)
        if work.items_of(connection.repository).waiting().failed_with(Unavailable).exists():
            interval = POLL_EVERY  # no webhook tells us that an outage is over
        with transaction.atomic():
            work.put(POLL, connection.repository)
            update_changed(connection, next_poll_at=now + interval)
    for connection in connections.filter(next_sweep_at__lte=now):
        with transaction.atomic():
            _start_scan(connection, now)
            update_changed(connection, next_sweep_at=now + SCAN_EVERY)


def poll_interval(connection: Connection) -> timedelta:
    if connection.webhook_at and timezone.now() - connection.webhook_at < WEBHOOKS_TRUSTED_FOR:
        return POLL_EVERY_WITH_WEBHOOKS
    return POLL_EVERY


def _start_scan(connection: Connection, now: datetime) -> None:
    """Queue a scan for re-runs, and the other upkeep that is considered as often."""
    repository = connection.repository
    items = work.items_of(repository)
    items.parked().failed_with(Unavailable).retry()
    if _needs_refresh(connection, now):
        work.put(REPOSITORY, repository, priority=Priority.FAILED_JOBS)
        # The next poll then compares the first page with what we have stored, in case we have lost a run.
        update_changed(connection, refreshed_at=now, runs_etag="")
    if may_read_all_listings(connection) and not items.waiting().filter(kind=RERUN_SCAN).exists():
        work.put(RERUN_SCAN, repository, payload={"page": 1}, priority=Priority.SUMMARY)
    # Without a webhook, nothing tells us that the App has been installed or removed.
    if (connection.problem or not connection.installation_id) and stored_app():
        installations.queue_update(due_at=now + INSTALLATIONS_DELAY)


def is_idle(connection: Connection) -> bool:
    """True if none of the repository's runs has changed lately."""
    return connection.runs_changed_at is None or timezone.now() - connection.runs_changed_at >= IDLE_AFTER


def may_read_all_listings(connection: Connection) -> bool:
    """True if we may read pull requests and older runs now. The newest runs are read in any case.

    It is false only for the idle repositories of an installation that has many. Those take turns.
    """
    if not connection.installation_id or not is_idle(connection):
        return True
    repositories = Connection.objects.filter(installation_id=connection.installation_id).count()
    listings = 1 + len(connection.scanned_pages)  # the pull requests, and each page of older runs
    requests_if_all_did = repositories * listings * TOKENS_PER_TURN
    return _has_turn(connection, every_hours=math.ceil(requests_if_all_did / IDLE_REQUESTS_PER_HOUR))


def _needs_refresh(connection: Connection, now: datetime) -> bool:
    """True if it is time to read the name, default branch and CODEOWNERS again."""
    refreshed_at = connection.refreshed_at
    if refreshed_at is None or now - refreshed_at >= REFRESH_OVERDUE_AFTER:
        return True
    # They matter only for runs, and a push that changes CODEOWNERS mostly starts one.
    if connection.runs_changed_at and connection.runs_changed_at > refreshed_at:
        return True
    return _has_turn(connection, IDLE_REFRESH_HOURS) and now - refreshed_at >= timedelta(hours=1)


def _has_turn(connection: Connection, every_hours: int) -> bool:
    """True for one hour in every so many. Each connection has another hour, which spreads the requests."""
    hour = int(timezone.now().timestamp()) // 3600
    return (hour + connection.pk) % every_hours == 0
