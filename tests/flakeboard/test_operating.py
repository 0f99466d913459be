"""Backups, the move to PostgreSQL, `doctor` and /metrics."""

import io
import json
from datetime import timedelta

import psycopg
import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from history.models import Repository
from ingest import tokens
from ingest.files import submit
from ingest.inbox import inbox
from ingest.upload_metadata import UploadMetadata
from tests.builders import junit
from tests.instances import Instance, free_port, wait_until

FILL = "(history := History()).flake(times=2, clean=1) or history.summarise()"


def dump(instance):
    return instance.run("dumpdata", "history", "ingest", "bot", "dashboard", "notifications").stdout


@pytest.mark.services
def test_a_backup_moves_to_postgresql_and_loses_nothing(instance, database_url, tmp_path):
    instance.run("token", "acme/shop")
    instance.evaluate(FILL)
    backup = instance.run("backup", tmp_path / "backup.sqlite3", FLAKEBOARD_LOG_LEVEL="info")
    assert "Wrote a backup" in backup.stderr

    moved = Instance(tmp_path / "moved", DATABASE_URL=database_url)
    restore = moved.run("restore", tmp_path / "backup.sqlite3", FLAKEBOARD_LOG_LEVEL="info")
    assert "Restored a backup" in restore.stderr
    assert json.loads(dump(moved)) == json.loads(dump(instance))
    assert moved.evaluate("History('acme/new').main().run.pk") > 4, "new rows get new ids"
    assert "isn't empty" in moved.run("restore", tmp_path / "backup.sqlite3", status=1).stderr


@pytest.mark.services
def test_postgresql_gets_statistics_of_the_tables_that_an_import_filled(database_url, tmp_path):
    (tmp_path / "junit.xml").write_bytes(junit({f"test_{number}": None for number in range(5000)}))
    instance = Instance(tmp_path / "home", DATABASE_URL=database_url)
    instance.run("import", "--repo", "acme/shop", tmp_path / "junit.xml")
    with psycopg.connect(database_url, autocommit=True) as database:
        query = "SELECT relname FROM pg_stat_user_tables WHERE last_analyze IS NOT NULL"
        assert wait_until(lambda: database.execute(query).fetchall(), 10) == [("history_test",)]


def test_a_backup_never_overwrites_and_a_restore_takes_only_backups(instance, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    said = instance.run("backup", tmp_path / "notes.txt", status=1).stderr
    assert said == f"{tmp_path / 'notes.txt'} exists already: name a new file.\n"
    assert "not a Flakeboard backup" in instance.run("restore", tmp_path / "notes.txt", status=1).stderr
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.fixture
def waiting(db):
    """An upload that has waited ten minutes."""
    repository = Repository.objects.create(full_name="acme/shop")
    submit(repository, UploadMetadata(is_live=True), [("junit.xml", io.BytesIO(b"<testsuite/>"))])
    inbox.items.update(due_at=timezone.now() - timedelta(minutes=10))
    return repository


def test_doctor_is_content_with_a_new_installation(db, capsys):
    call_command("doctor")
    assert "Nothing is overdue" in capsys.readouterr().out


def test_doctor_says_what_to_start(waiting, settings, capsys):
    settings.REDIS_URL = f"redis://127.0.0.1:{free_port()}"
    with pytest.raises(CommandError, match="2 problems"):
        call_command("doctor")
    said = capsys.readouterr().out
    assert "correct REDIS_URL" in said
    assert "start `flakeboard serve`" in said


def test_metrics_show_the_queue_to_a_token_only(waiting, client):
    assert client.get("/metrics").status_code == 401
    answer = client.get("/metrics", headers={"Authorization": f"Bearer {tokens.create(waiting)}"})
    values = dict(line.split() for line in answer.text.splitlines() if not line.startswith("#"))
    assert float(values['flakeboard_queue_depth{queue="live"}']) == 1
    assert float(values['flakeboard_queue_age_seconds{queue="live"}']) >= 600
    assert float(values['flakeboard_queue_depth{queue="backfill"}']) == 0
