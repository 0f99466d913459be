"""`flakeboard repeat` with real child processes. They are shell scripts, which start quickly."""

import io
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from analysis.logs import read_log
from flakeboard.cli import run_client_command
from history.models import RepeatReport
from ingest import tokens
from tests.analysis.test_repeats import FAILS, PASSES, pytest_output
from tests.builders import History, job_log, junit

EVERY_THIRD = (
    "echo >> ../count; [ $(($(wc -l < ../count) % 3)) = 0 ] && cat ../fails && exit 1; cat ../passes"
)
LEAVES_A_CHILD = "sleep 300 & echo $! >> ../children"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder. Scripts keep their own files in the one above it."""
    (tmp_path / "passes").write_text(PASSES)
    (tmp_path / "fails").write_text(FAILS)
    (tmp_path / "skips").write_text(pytest_output("1 skipped"))
    (tmp_path / "shop").mkdir()
    monkeypatch.chdir(tmp_path / "shop")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    for name in ("FLAKEBOARD_SERVER", "CI"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "shop"


@pytest.fixture
def repeat(folder, capsys):
    def repeat(options, script=None):
        command = ["--", "sh", "-c", script] if script else []
        status = run_client_command("repeat", [*options.split(), *command])
        return status, *capsys.readouterr()

    return repeat


def wait_until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.01)
    raise AssertionError("It never happened.")


def children_have_ended():
    pids = ",".join(Path("../children").read_text().split())
    states = subprocess.run(["ps", "-o", "stat=", "-p", pids], capture_output=True, text=True).stdout
    return all(state.startswith("Z") for state in states.split())


def test_it_counts_each_way_of_failing_and_keeps_one_log_of_it(repeat):
    status, out, _ = repeat("--times 9 --json", EVERY_THIRD)
    said = json.loads(out)
    [failure] = said["failures"]
    assert (status, said["runs"], said["passed"]) == (1, 9, 6)
    assert (failure["test"], failure["count"]) == ("tests/test_shop.py::test_pay", 3)
    assert [log.read_text() for log in Path(failure["log"]).parent.iterdir()] == [FAILS]


def test_its_own_output_in_a_ci_log_is_no_test_result(repeat):
    _, out, _ = repeat("--until-failure", EVERY_THIRD)
    assert out.startswith("Stopped after 3 of 20. 1 of 3 runs failed.")
    for is_red in (True, False):
        log = read_log(io.BytesIO(job_log("flakeboard repeat", *out.splitlines(), red=is_red)), failed=is_red)
        assert not log.tests
        assert not log.others_passed


@pytest.mark.parametrize(
    ("script", "status", "words"),
    [
        ("cat ../passes", 0, "A laptop may never show a flake that CI does"),
        ("true", 0, "went by the exit status alone"),
        ("cat ../skips", 125, "In 2 runs, no test ran"),
        ("exit 7", 1, "exited with status 7"),
    ],
)
def test_the_exit_status_suits_a_bisection(repeat, script, status, words):
    found, out, _ = repeat("-n 2 -j 2", script)
    assert found == status
    assert words in out


def test_a_program_that_cannot_start_is_no_failure_and_leaves_no_logs(repeat, folder):
    status, _, error = repeat("-- ./missing")
    assert (status, error) == (125, "Can't repeat the command: ./missing: No such file or directory.\n")
    assert not list(folder.parent.glob("flakeboard-repeat-*"))


def test_an_earlier_runs_report_is_not_read(repeat, folder):
    (folder.parent / "report.xml").write_bytes(junit({"test_pay": None}))
    said = json.loads(repeat("-n 3 --json --junit . ", "[ -e report.xml ] || cp ../report.xml .")[1])
    assert (said["passed"], said["unread"]) == (1, 2)


def test_a_hang_is_a_failure_and_nothing_outlives_a_run(repeat, monkeypatch):
    monkeypatch.setattr("flakeboard.repeat.running.GRACE_SECONDS", 0)
    assert repeat("-n 1", LEAVES_A_CHILD)[0] == 0
    status, out, _ = repeat("-n 1 --timeout 0.2", f"trap '' INT; cat ../passes; {LEAVES_A_CHILD}; wait")
    assert status == 1
    assert "still running after 0.2 s" in out
    wait_until(children_have_ended)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_command_however_it_is_stopped(folder, stop):
    # One of the first two runs stays. Once the third has begun, the command has fully started both.
    script = f"mkdir ../stays || exec echo >> ../others; {LEAVES_A_CHILD}; wait"
    flakeboard = Path(sys.executable).with_name("flakeboard")
    options = ["--json", "--logs=.", "--jobs=2", "--times=3"]
    command = [flakeboard, "repeat", *options, "--", "sh", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        wait_until(lambda: Path("../children").exists() and Path("../children").read_text())
        wait_until(lambda: Path("../others").exists() and Path("../others").read_text() == "\n\n")
        process.send_signal(stop)
        out = process.stdout.read()
    wait_until(children_have_ended)
    if stop == signal.SIGINT:
        said = json.loads(out)
        assert (process.returncode, said["failures"], said["interrupted"]) == (130, [], True)
        assert said["runs"] in (1, 2)


def git(*arguments):
    identity = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *identity, *arguments], text=True).strip()


@pytest.fixture
def shop(live_server, folder, monkeypatch):
    """A clean checkout, and a server that knows `test_pay` as a flake. `pytest` here prints a pass."""
    history = History()
    history.flake(times=1, clean=2)
    history.summarise()
    monkeypatch.setenv("FLAKEBOARD_SERVER", live_server.url)
    monkeypatch.setenv("FLAKEBOARD_TOKEN", tokens.create(history.repository))
    runner = folder.parent / "pytest"
    runner.write_text('#!/bin/sh\nprintf "%s\\n" "$@" $FLAKEBOARD_TOKEN > ../arguments; cat ../passes')
    runner.chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder.parent}{os.pathsep}{os.environ['PATH']}")
    (folder / "pay.py").touch()
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Start")
    return history


def test_from_a_flake_to_a_proven_fix(shop, repeat, monkeypatch):
    assert "This is the flake that CI sees." in repeat("-n 3", EVERY_THIRD)[1]
    repeat("test_pay -n 3 --report", EVERY_THIRD)
    git("commit", "--allow-empty", "-qm", "Fix")

    monkeypatch.setattr("sys.stdin", io.StringIO("\ny\n"))
    status, _, shown = repeat("test_pay --report")
    assert (status, Path("../arguments").exists()) == (125, False)
    assert "pytest tests/test_shop.py::test_pay -rA" in shown
    status, out, _ = repeat("test_pay --report")
    assert status == 0
    assert (
        f"Reported for {git('rev-parse', 'HEAD')[:7]}: 73 of 73 passed on this commit; at its old rate" in out
    )
    assert "showed the flake in 1 of 3" in out

    shop.repository.tests.filter(title="test_pay").update(name="a.py::test_pay[$(touch pwned); x]")
    repeat("test_pay -n 1 --yes")
    assert Path("../arguments").read_text() == "a.py::test_pay[$(touch pwned); x]\n-rA\n"


def test_what_would_be_a_false_proof_is_not_reported(shop, repeat, folder, monkeypatch, settings):
    def refusal(script):
        status, _, error = repeat("test_pay -n 5 --report", script)
        assert status == 125
        return error

    assert "never saw the test run" in refusal("cat ../skips")
    assert "never saw the test run" in refusal("true")
    assert "Another commit" in refusal("git checkout -q --orphan other; cat ../passes")
    git("commit", "-qm", "Other")
    assert "changed while the test ran (pay.py)" in refusal("echo >> pay.py; cat ../passes")
    assert "differs from its commit (pay.py)" in refusal("touch ../ran")
    git("checkout", "pay.py")
    (folder / "conftest.py").touch()
    assert "differs from its commit (conftest.py)" in refusal("touch ../ran")
    git("clean", "-qf")
    settings.PUBLIC = True
    monkeypatch.delenv("FLAKEBOARD_TOKEN")
    assert "needs a token" in refusal("touch ../ran")
    assert not Path("../ran").exists()
    assert not RepeatReport.objects.exists()
