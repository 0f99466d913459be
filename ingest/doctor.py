"""What `flakeboard doctor` checks: settings, services, the work queues and GitHub."""

import tempfile
import uuid
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import redis
from django.conf import settings
from django.db import DatabaseError, connection, transaction
from django.utils import timezone

from analysis.wording import count
from history import disk, regrouping, stored_secrets
from history.models import Repository
from history.outbox import outbox
from ingest.github import health
from ingest.github.health import Finding
from ingest.inbox import inbox
from ingest.staleness import staleness_of_all

LOW_DISK_BYTES = 1024**3  # one archive may unpack to this much
TRIAL_BYTES = 1024**2
NAMES_LISTED = 3
OVERDUE_AFTER = timedelta(minutes=2)
UPGRADE_ADVICE = "leave a worker running, or run `flakeboard regroup`"


def examine() -> Iterator[Finding]:
    """Run every check, and yield what each one found."""
    database = _check_database()
    yield database
    yield from _check_temporary_files()
    yield _check_redis()
    yield _check_address()
    yield _check_queues()
    if stored_secrets.is_pending():
        yield Finding("Secrets", "warning", f"Stored text is still being redacted again: {UPGRADE_ADVICE}.")
    elif regrouping.outdated_repositories().exists():
        yield Finding("Grouping", "warning", f"Older failures are still being regrouped: {UPGRADE_ADVICE}.")
    if database.level == "error":
        return  # asking GitHub writes to the database
    yield from health.checks()
    yield from _check_staleness()


def _check_database() -> Finding:
    if connection.vendor == "postgresql":
        return _check_postgresql()
    return _check_sqlite()


def _check_postgresql() -> Finding:
    try:
        with transaction.atomic():
            inbox.items.create(kind="doctor", key=uuid.uuid4().hex)
            transaction.set_rollback(True)
    except DatabaseError as error:
        cause = str(error).strip().splitlines()[0]
        return Finding("Database", "error", f"PostgreSQL can't store anything ({cause}): check its disk.")
    if settings.SECRET_KEY_IS_LOCAL:
        advice = "if processes run on several machines, give them all one FLAKEBOARD_SECRET_KEY"
        return Finding(
            "Database", "warning", f"PostgreSQL answers, but the secret key is a local file: {advice}."
        )
    return Finding("Database", "ok", "PostgreSQL answers.")


def _check_sqlite() -> Finding:
    free_bytes = disk.free_bytes()
    where = f"SQLite, in {settings.HOME}, with {free_bytes / 1024**3:,.1f} GB free"
    if disk.is_full():
        return Finding("Database", "error", f"{where}. The disk is full, so nothing is stored: make room.")
    # A quota can stop us on a disk that has room.
    write_error = _try_writing(settings.HOME)
    if write_error:
        return Finding("Database", "error", f"{where}. We can't write there ({write_error}): make room.")
    if free_bytes < LOW_DISK_BYTES:
        return Finding("Database", "warning", f"{where}: make room, or uploads will be refused.")
    return Finding("Database", "ok", f"{where}.")


def _check_temporary_files() -> Iterator[Finding]:
    write_error = _try_writing(folder=None)
    if write_error:
        message = f"Uploads need them, and we can't write one ({write_error}): make room, or set TMPDIR."
        yield Finding("Temporary files", "error", message)


def _try_writing(folder: Path | None) -> str:
    """Return why a file can't be written in this folder, or in the temporary one. Empty if it can."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(bytes(TRIAL_BYTES))
    except OSError as error:
        return error.strerror or str(error)
    return ""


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
    retrying = 0
    is_busy = False
    for queue in (inbox, outbox):
        overdue += queue.items.overdue(by=OVERDUE_AFTER).count()
        parked += queue.items.parked().count()
        retrying += queue.items.waiting().failing().count()
        if queue.items.leased_since(timezone.now() - OVERDUE_AFTER).exists():
            is_busy = True
    if overdue and not is_busy:
        advice = "start `flakeboard serve`, or a Celery worker and beat"
        return Finding("Work", "error", f"Nothing is working on {count(overdue, 'overdue item')}: {advice}.")
    if parked:
        return Finding("Work", "warning", f"{count(parked, 'item')} kept failing: see the Status page.")
    if retrying:
        return Finding("Work", "warning", f"We are retrying {count(retrying, 'item')}: see the Status page.")
    return Finding("Work", "ok", "Nothing is overdue or parked.")


def _check_staleness() -> Iterator[Finding]:
    """Yield one finding for each reason why some repositories' pages warn of stale data."""
    repositories = list(Repository.objects.order_by("full_name"))
    stale_by_id = staleness_of_all(repositories)
    repositories_by_cause: dict[str, list[Repository]] = {}
    for repository in repositories:
        if repository.pk in stale_by_id:
            repositories_by_cause.setdefault(stale_by_id[repository.pk].cause, []).append(repository)

    for cause, affected in repositories_by_cause.items():
        names = ", ".join(repository.full_name for repository in affected[:NAMES_LISTED])
        if len(affected) > NAMES_LISTED:
            names += f" and {len(affected) - NAMES_LISTED:,} more"
        stale = stale_by_id[affected[0].pk]
        message = "New results may be missing"
        if stale.since:
            message += f" since {stale.since:%Y-%m-%d %H:%M} UTC"
        message += f". {cause}"
        if stale.resumes_at:
            message += f" Reading goes on at {stale.resumes_at:%H:%M} UTC."
        # The other causes end by themselves, or have an error of their own above.
        yield Finding(names, "error" if stale.can_retry else "warning", message)
