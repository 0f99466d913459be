import subprocess

import pytest

from flakeboard.cli import run_client_command


@pytest.fixture(autouse=True)
def no_server_and_no_checkout(monkeypatch, tmp_path):
    monkeypatch.delenv("FLAKEBOARD_SERVER", raising=False)
    monkeypatch.delenv("FLAKEBOARD_TOKEN", raising=False)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def flakeboard(capsys, monkeypatch):
    """Runs a command, and returns what it printed: on standard error, if `status` isn't 0."""
    monkeypatch.setattr("history.commands.open_database", lambda: None)  # the test's is ready

    def run(name, *arguments, status=0):
        assert run_client_command(name, list(map(str, arguments))) == status, capsys.readouterr()
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


@pytest.fixture
def git(tmp_path):
    """Makes the working folder a checkout with one commit."""

    def run(*arguments):
        person = ["-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *person, *arguments], cwd=tmp_path, text=True).strip()

    run("init", "--quiet", "--initial-branch=main")
    run("commit", "--quiet", "--allow-empty", "--message=Start")
    return run
