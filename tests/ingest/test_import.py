import gzip
import io
import zipfile
from datetime import UTC, datetime, timedelta

import pytest
from django.core.management import CommandError, call_command

from history.models import Repository, Run
from history.retention import delete_repository
from ingest import batches, files
from ingest.files import store_files
from ingest.inbox import inbox
from ingest.models import Chunk, InboxItem, RefusedFile
from tests.builders import TIMEOUT, junit, quiet_pytest_log, snapshot
from work_queue import queue

pytestmark = pytest.mark.django_db
START = datetime(2026, 3, 1, tzinfo=UTC)
PASSES, FAILS = junit({"test_pay": None}, START), junit({"test_pay": TIMEOUT}, START)
COVERAGE = b'<?xml version="1.0"?><coverage line-rate="0.9"/>'


@pytest.fixture
def write(tmp_path):
    def write(name, body):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(body)
        return str(tmp_path / name)

    return write


def run_import(*arguments, repo="acme/shop"):
    call_command("import", "--repo", repo, *map(str, arguments))
    return snapshot(Repository.objects.get())


def only_test(seen):
    [(state, rate, _)] = seen["tests"].values()
    return state, tuple(rate)


def test_a_history_is_dated_by_its_reports_and_named_by_its_entries(write, tmp_path):
    for day in range(9):
        report = junit({"test_pay": TIMEOUT if day % 3 == 1 else None}, START + timedelta(days=day))
        write(f"runs/{9 - day}-{day:040x}{'/junit' * (day % 2)}.xml", report)
    first = run_import("--history", tmp_path / "runs")
    assert only_test(first) == ("flaky", (3, 9))
    assert Repository.objects.get().tests.get().first_failure.job.attempt.run.sha == f"{1:040x}"
    assert run_import("--history", tmp_path / "runs") == first
    assert not (InboxItem.objects.exists() or Chunk.objects.exists())


def test_attempts_of_one_run_prove_a_flake_in_either_order(write):
    run_import(write("second.xml", PASSES), "--run", "7", "--attempt", "2")
    assert only_test(run_import(write("first.xml", FAILS), "--run", "7")) == ("flaky", (1, 1))


def test_one_report_is_one_run_however_it_is_packed(write):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("out/junit.xml", FAILS)
        archive.writestr("out/coverage.xml", COVERAGE)
    for name, body in (("a.xml", FAILS), ("a.xml.gz", gzip.compress(FAILS)), ("a.zip", packed.getvalue())):
        assert only_test(run_import(write(name, body))) == ("healthy", (0, 1))


def test_a_log_and_a_report_of_one_job_give_one_failure(write, tmp_path):
    write("out/junit.xml", FAILS)
    write("out/job.log", quiet_pytest_log({"test_pay": TIMEOUT}))
    write("out/README.md", b"Traceback (most recent call last):")
    assert len(run_import(tmp_path / "out", repo="https://github.com/acme/shop.git")["failures"]) == 1
    assert Repository.objects.get().full_name == "acme/shop"


def test_a_truncated_report_is_named_and_no_green_run_while_the_others_go_in(write, capsys):
    with pytest.raises(CommandError, match="1 file couldn't be read"):
        run_import(write("good.xml", PASSES), write("cut.xml", FAILS[:-30]))
    assert "cut.xml" in capsys.readouterr().err
    assert Run.objects.get().attempts.get().is_red
    assert only_test(snapshot(Repository.objects.get())) == ("healthy", (0, 1))
    assert "cut.xml" in RefusedFile.objects.get().name


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["{}/coverage.xml"], "Nothing was imported"),
        (["{}/empty"], "no files in"),
        (["{}/missing.xml"], "no file or folder"),
        ([], "either the files of one run"),
        (["--history", "{}/coverage.xml"], "takes a folder"),
        (["{}/coverage.xml", "--commit", "main"], "--commit must be a commit's SHA"),
        (["{}/coverage.xml", "--repo", "shop"], "OWNER/NAME"),
    ],
)
def test_a_mistake_names_its_cure_and_leaves_nothing_behind(write, tmp_path, arguments, message):
    write("coverage.xml", COVERAGE)
    (tmp_path / "empty").mkdir()
    with pytest.raises(CommandError, match=message):
        run_import(*(argument.format(tmp_path) for argument in arguments))
    assert not Repository.objects.exists()


def test_nothing_real_goes_into_the_demo(write):
    Repository.objects.create(full_name="acme/shop", is_simulated=True)
    with pytest.raises(CommandError, match="is the demo"):
        run_import(write("junit.xml", PASSES))


def write_history(write, runs):
    for day in range(runs):
        at = START + timedelta(days=day)
        write(f"runs/{day:02}/pay.xml", junit({"test_pay": TIMEOUT if day % 3 == 1 else None}, at))
        write(f"runs/{day:02}/ship.xml", junit({f"test_ship_{day}": None}, at))


@pytest.mark.parametrize(("limit", "value"), [("MOST_RUNS", 1), ("MOST_RUNS", 4), ("MOST_BYTES", 1000)])
def test_a_history_is_the_same_however_it_is_batched(write, tmp_path, monkeypatch, limit, value):
    write_history(write, 9)
    in_one = run_import("--history", tmp_path / "runs")
    assert [len(run.attempts.get().jobs.get().reports.all()) for run in Run.objects.all()] == [2] * 9
    delete_repository(Repository.objects.get())
    monkeypatch.setattr(batches, limit, value)
    assert run_import("--history", tmp_path / "runs") == in_one


def test_a_run_that_cant_be_stored_is_named_and_kept_while_the_others_go_in(
    write, tmp_path, monkeypatch, capsys
):
    def store_all_but_one(repository, origin, *rest):
        if origin.label == "01":
            raise ValueError("A fault of ours")
        return store_files(repository, origin, *rest)

    write_history(write, 3)
    write("runs/02/cut.xml", FAILS[:-30])
    with monkeypatch.context() as patch:
        patch.setattr(files, "store_files", store_all_but_one)
        patch.setattr(queue, "RETRY_SECONDS", ())
        with pytest.raises(CommandError, match="everything else was imported"):
            run_import("--history", tmp_path / "runs")
    said = capsys.readouterr().err
    assert "01/pay.xml was not stored. ValueError: A fault of ours" in said
    assert "02/cut.xml" in said
    assert Run.objects.count() == 2
    inbox.items.parked().retry()
    assert inbox.work_one()
    assert Run.objects.count() == 3
