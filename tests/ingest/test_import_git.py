"""`import --git`, on clones that the real git makes."""

import os
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from django.core.management import CommandError, call_command

from analysis.diffs import FileStatus
from history.diffs import diffs_of_runs
from history.models import Repository, Run
from tests.builders import TIMEOUT, junit

pytestmark = pytest.mark.django_db
START = datetime(2026, 3, 1, tzinfo=UTC)
CART = "".join(f"line {number}\n" for number in range(20))


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.clone = folder / "clone"
        self.clone.mkdir()
        self.git("init", "--initial-branch=main")
        self.first = self.commit({"cart.py": CART, "logo.png": "\0one"})

    def git(self, *arguments):
        person = ["-c", "user.name=Ada", "-c", "user.email=ada@example.com"]
        environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_COMMITTER_DATE": START.isoformat()}
        command = ["git", "-C", self.clone, *person, *arguments]
        return subprocess.run(
            command, check=True, capture_output=True, text=True, env=environment
        ).stdout.strip()

    def commit(self, files, title="Change"):
        for name, text in files.items():
            (self.clone / name).write_text(text, encoding="utf-8")
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", title)
        return self.git("rev-parse", "HEAD")

    def report(self, sha, day=1):
        path = self.folder / "runs" / f"{sha}.xml"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(junit({"test_pay": TIMEOUT}, START + timedelta(days=day)))
        return path


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def run_import(*arguments):
    call_command("import", "--repo", "acme/shop", *map(str, arguments))


def diff_of(sha):
    run = Run.objects.get(sha=sha)
    return diffs_of_runs(run.repository, [run]).get(run.pk)


def test_a_history_gets_its_order_and_diffs_from_a_bare_clone(project, capsys):
    untested = project.commit({"logo.png": "\0two"}, "Redraw the logo")
    project.git("mv", "cart.py", "my café.py")
    moved = project.commit({"my café.py": "# A comment\n" + CART})
    empty = project.commit({})
    project.git("switch", "--create", "side", project.first)
    project.commit({"side.py": "a = 1\n"})
    project.git("switch", "main")
    project.git("merge", "side")
    merge = project.git("rev-parse", "HEAD")
    project.git("clone", "--bare", ".", "../bare.git")
    # The runs are dated against the order of their commits.
    for day, sha in enumerate([merge, empty, moved, project.first, "f" * 40]):
        project.report(sha, day)

    run_import("--history", project.folder / "runs")
    run_import("--history", project.folder / "runs", "--git", project.folder / "bare.git")

    commits = Repository.objects.get().commits.order_by("landed_at")
    assert [commit.sha for commit in commits] == [project.first, untested, moved, empty, merge]
    assert (commits[1].title, commits[1].author) == ("Redraw the logo", "Ada")
    logo, cart = diff_of(moved).files
    assert (logo.path, logo.hunks) == ("logo.png", None)
    assert (cart.old_path, cart.path, cart.status) == ("cart.py", "my café.py", FileStatus.RENAMED)
    assert cart.follow_line(7) == 8
    assert (diff_of(empty).files, diff_of(empty).is_complete) == ((), True)
    assert [file.path for file in diff_of(merge).files] == ["side.py"]
    assert diff_of(project.first) is None
    assert "The clone lacks 1 commit, such as fffffff" in capsys.readouterr().err


def test_a_pull_request_is_compared_with_its_merge_base(project, capsys):
    project.git("switch", "--create", "change")
    project.commit({"one.py": "a = 1\n"})
    head = project.commit({"two.py": "a = 2\n"})
    project.git("switch", "main")
    project.commit({"elsewhere.py": "a = 3\n"})

    run_import(project.report(head), "--pr", 7, "--commit", head[:9], "--git", project.clone)

    assert [file.path for file in diff_of(head).files] == ["one.py", "two.py"]
    assert capsys.readouterr().err == ""


def test_a_merged_change_needs_its_base_named(project, capsys):
    head = project.commit({"one.py": "a = 1\n"})
    arguments = [project.report(head), "--branch", "change", "--commit", head, "--git", project.clone]

    run_import(*arguments)
    assert diff_of(head) is None
    assert "--base" in capsys.readouterr().err

    run_import(*arguments, "--base", project.first)
    assert [file.path for file in diff_of(head).files] == ["one.py"]


def test_a_mistake_is_named_before_anything_is_stored(project):
    report = project.report(project.first)
    commit = ["--commit", project.first]
    mistakes = {
        "needs each run's commit": ["--git", project.clone],
        "Git can't read": [*commit, "--git", project.folder / "nowhere"],
        "has no branch or commit develop": [*commit, "--git", project.clone, "--base", "develop"],
        "give --git too": ["--base", "main"],
    }
    for message, arguments in mistakes.items():
        with pytest.raises(CommandError, match=message):
            run_import(report, *arguments)
    assert not Repository.objects.exists()
