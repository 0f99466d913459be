"""What `flakeboard doctor` checks: settings, services, the work queues and GitHub."""

import shutil
from collections.abc import Iterator
from datetime import timedelta

import redis
from django.conf import settings
from django.db import connection
from django.utils import timezone

from analysis.wording import count
from history import regrouping, stored_secrets
from history.outbox import outbox
from ingest.github import health
from ingest.github.health import Finding
from ingest.inbox import inbox

LOW_DISK_BYTES = 1024**3  # one archive may unpack to this much
OVERDUE_AFTER = timedelta(minutes=2)
UPGRADE_ADVICE = "leave a worker running, or run `flakeboard regroup`"


def examine() -> Iterator[Finding]:
    """Run every check, and yield what each one found."""
    yield _check_database()
    yield _check_redis()
    yield _check_address()
    yield _check_queues()
    if stored_secrets.is_pending():
        yield Finding("Secrets", "warning", f"Stored text is still being redacted again: {UPGRADE_ADVICE}.")
    elif regrouping.outdated_repositories().exists():
        yield Finding("Grouping", "warning", f"Older failures are still being regrouped: {UPGRADE_ADVICE}.")
    yield from health.checks()


def _check_database() -> Finding:
    if connection.vendor == "postgresql":
        if settings.SECRET_KEY_IS_LOCAL:
            advice = "if processes run on several machines, give them all one FLAKEBOARD_SECRET_KEY"
            return Finding(
                "Database", "warning", f"PostgreSQL answers, but the secret key is a local file: {advice}."
            )
        return Finding("Database", "ok", "PostgreSQL answers.")
    free_bytes = shutil.disk_usage(settings.HOME).free
    where = f"SQLite, in {settings.HOME}, with {free_bytes / 1024**3:,.1f} GB free"
    if free_bytes < LOW_DISK_BYTES:
        return Finding("Database", "warning", f"{where}: make room, or uploads will be refused.")
    return Finding("Database", "ok", f"{where}.")


def _check_redis() -> Finding:
    if not settings.REDIS_URL:
        return Finding("Redis", "ok", "Not used: `flakeboard serve` runs the worker itself.")
    try:
        with redis.Redis.from_url(settings.REDIS_URL, socket_connect_timeout=3, socket_timeout=3) as client:
            client.ping()
    except redis.RedisError as error:
        return Finding("Redis", "error", f"It doesn't answer ({error}): start it, or correct REDIS_URL.")
    return Finding("Redis", "ok", "It answers.")


def _check_address() -> Finding:
    if settings.CONFIGURED_URL:
        return Finding("Address", "ok", f"Links lead to {settings.SITE_URL}.")
    advice = "set FLAKEBOARD_URL before other people follow them"
    return Finding("Address", "warning", f"Links lead to {settings.SITE_URL}: {advice}.")


def _check_queues() -> Finding:
    overdue = 0
    parked = 0
    is_busy = False
    for queue in (inbox, outbox):
        overdue += queue.items.overdue(by=OVERDUE_AFTER).count()
        parked += queue.items.parked().count()
        if queue.items.leased_since(timezone.now() - OVERDUE_AFTER).exists():
            is_busy = True
    if overdue and not is_busy:
        advice = "start `flakeboard serve`, or a Celery worker and beat"
        return Finding("Work", "error", f"Nothing is working on {count(overdue, 'overdue item')}: {advice}.")
    if parked:
        return Finding("Work", "warning", f"{count(parked, 'item')} kept failing: see the Status page.")
    return Finding("Work", "ok", "Nothing is overdue or parked.")
