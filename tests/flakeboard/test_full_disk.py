"""What commands, workers and the log do when nothing more can be stored."""

import errno
import logging
import os
import sqlite3

import pytest
from django.core.management import CommandError, call_command
from django.db import OperationalError, connection

from dashboard.models import User
from flakeboard import tasks
from flakeboard.logs import RepeatedErrorFilter
from history import disk, store
from ingest import doctor, tokens
from ingest.inbox import inbox


def sqlite_full_error():
    """Return the error of a real SQLite that may not grow, as Django raises it."""
    database = sqlite3.connect(":memory:")
    database.execute("PRAGMA max_page_count = 1")
    with pytest.raises(sqlite3.OperationalError) as raised:
        database.execute("CREATE TABLE rows (text)")
    database.close()
    return OperationalError(*raised.value.args)


def no_space_error():
    return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def raising(error):
    def fail(*args, **options):
        raise error

    return fail


@pytest.mark.parametrize("make_error", [sqlite_full_error, no_space_error])
def test_a_command_says_in_one_line_that_the_disk_is_full(db, monkeypatch, make_error):
    monkeypatch.setattr(tokens, "create", raising(make_error()))
    with pytest.raises(CommandError, match="is full: make room"):
        call_command("token", "acme/shop")


def test_a_page_says_that_the_disk_is_full(db, client, monkeypatch):
    store.add_repository("acme/shop")
    client.force_login(User.objects.create(username="admin", is_admin=True))
    client.raise_request_exception = False
    monkeypatch.setattr(inbox, "put", raising(sqlite_full_error()))
    response = client.post("/r/acme/shop/status/backtest/start")
    assert response.status_code == 503
    assert "disk is full" in response.text


def test_other_errors_are_not_blamed_on_the_disk(db, monkeypatch):
    monkeypatch.setattr(tokens, "create", raising(OperationalError("no such table")))
    with pytest.raises(OperationalError):
        call_command("token", "acme/shop")


def test_doctor_fails_when_nothing_can_be_stored(db, monkeypatch, capsys):
    if connection.vendor == "sqlite":
        monkeypatch.setattr(disk, "free_bytes", lambda: 4096)
    else:
        connection.cursor().execute("SET TRANSACTION READ ONLY")
    with pytest.raises(CommandError, match="1 problem"):
        call_command("doctor")
    assert "error   Database" in capsys.readouterr().out


def test_doctor_fails_when_no_temporary_file_can_be_written(db, monkeypatch, capsys):
    monkeypatch.setattr(doctor.tempfile, "TemporaryFile", raising(no_space_error()))
    with pytest.raises(CommandError):
        call_command("doctor")
    assert "set TMPDIR" in capsys.readouterr().out


def test_a_worker_that_cannot_write_does_not_call_itself_again(db, monkeypatch):
    inbox.put("files", "1", store.add_repository("acme/shop"))
    messages = []
    monkeypatch.setattr(tasks.work, "apply_async", lambda *args, **options: messages.append(args))
    monkeypatch.setattr(inbox, "work_one", raising(sqlite_full_error()))
    with pytest.raises(OperationalError):
        tasks.work("live")
    assert messages == []


def test_work_waits_for_room_without_using_up_its_attempts(db, monkeypatch):
    inbox.put("files", "1", store.add_repository("acme/shop"))
    messages = []
    monkeypatch.setattr(tasks.work, "apply_async", lambda *args, **options: messages.append(args))
    for is_full in (True, False):
        monkeypatch.setattr(disk, "is_full", lambda is_full=is_full: is_full)
        tasks.dispatch()
        assert bool(messages) != is_full


def test_the_same_error_is_logged_once_a_minute_with_a_count():
    def record(second, error=None):
        exc_info = (type(error), error, None) if error else None
        return logging.makeLogRecord({"name": "worker", "created": second, "exc_info": exc_info})

    log_filter = RepeatedErrorFilter()
    records = [record(second, no_space_error()) for second in range(61)]
    first, second = filter(log_filter.filter, records)
    assert (first.created, second.created, second.repeats_left_out) == (0, 60, 59)
    assert log_filter.filter(record(61, ValueError("another")))
    assert log_filter.filter(record(61)) and log_filter.filter(record(61))
