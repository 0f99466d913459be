"""Runs action.yml's steps as a runner would, against a live server."""

import io
import json
import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from analysis.logs import read_log
from dashboard.api.uploads import Described
from history.diffs import diffs_of_runs
from history.models import Job, Report, Run
from ingest import tokens
from ingest.inbox import inbox
from ingest.models import InboxItem
from tests.builders import job_log, junit, trace
from tests.fake_github import FakeGitHub, bad_gateway
from tests.flaky_suite import SUITE, flaky_history, quarantine, run_suite

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
HEAD = "c" * 40
BASE = "github.event.pull_request.base.sha || github.event.merge_group.base_sha"
CONTEXT = {
    "github.repository": "acme/shop",
    "github.event.pull_request.number": "5",
    "github.event.pull_request.head.sha": HEAD,
    "join(matrix.*, ', ')": "",
    "toJSON(matrix)": "null",
    "github.token": "",
    BASE: "",
    "github.event.before": "",
    "github.event.repository.default_branch": "main",
    "job.status": "success",
    "strategy.job-index": "0",
}
RUNNER = {
    "GITHUB_ACTION_PATH": str(ROOT),
    "GITHUB_EVENT_NAME": "pull_request",
    "GITHUB_HEAD_REF": "fix/café & co",
    "GITHUB_JOB": "test",
    "GITHUB_REF_NAME": "5/merge",
    "GITHUB_RUN_ATTEMPT": "2",
    "GITHUB_RUN_ID": "77",
    "GITHUB_SHA": "d" * 40,
    "GITHUB_WORKFLOW_REF": "acme/shop/.github/workflows/ci.yml@refs/pull/5/merge",
    "LANG": "C.UTF-8",
    "RUNNER_NAME": "GitHub Actions 12",
    "RUNNER_OS": "Linux",
}
ON_MAIN = {"GITHUB_HEAD_REF": "", "GITHUB_REF_NAME": "main"}
NO_PULL = {"github.event.pull_request.number": "", "github.event.pull_request.head.sha": ""}


@pytest.fixture
def history(transactional_db):
    return flaky_history()


@pytest.fixture
def act(history, live_server, tmp_path):
    token = tokens.create(history.repository)

    def act(reports, *, context=None, runner=None, **inputs):
        for name, body in reports.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(body)
        values = CONTEXT | (context or {})

        def fill(text):
            return re.sub(r"\$\{\{ (.+?) \}\}", lambda found: values[found[1]], text)

        inputs = {"url": live_server.url, "token": token, "files": "*.xml"} | inputs
        for name, declared in ACTION["inputs"].items():
            values[f"inputs.{name}"] = inputs.get(name.replace("-", "_"), fill(declared.get("default", "")))
        outputs = tmp_path / "outputs"
        env = RUNNER | {
            "PATH": os.environ["PATH"],
            "RUNNER_TEMP": str(tmp_path),
            "GITHUB_OUTPUT": str(outputs),
        }

        def run_step(step):
            return subprocess.run(
                [shutil.which("sh"), "-e", "-c", step["run"]],
                env=env | (runner or {}) | {name: fill(value) for name, value in step["env"].items()},
                cwd=tmp_path / fill(step.get("working-directory", ".")),
                capture_output=True,
                text=True,
                check=False,
            )

        test_step, send_step = ACTION["runs"]["steps"]
        test_output = outcome = log = ""
        if values["inputs.run"]:
            tests = run_step(test_step)
            test_output = tests.stdout + tests.stderr
            outcome = "failure" if tests.returncode else "success"
            log = outputs.read_text().splitlines()[-1].removeprefix("log=")
        values["inputs.run != '' && steps.tests.outcome || ''"] = outcome
        values["steps.tests.outputs.log"] = log
        done = run_step(send_step)
        done.stdout = test_output + done.stdout
        assert token not in done.stdout + done.stderr
        while inbox.work_one():
            pass
        return done

    return act


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def commands_in(output):
    """The workflow commands that a runner would obey."""
    obeyed, resume = [], None
    for line in map(str.strip, output.splitlines()):
        if resume:
            resume = None if line == resume else resume
        elif line.startswith("::stop-commands::"):
            resume = f"::{line.rpartition('::')[2]}::"
        elif line.startswith("::") or "##[" in line:
            obeyed.append(re.split("[ :]", line[2:])[0])
    assert not resume
    return obeyed


def test_an_upload_says_where_it_came_from(act):
    matrix = {"join(matrix.*, ', ')": "ubuntu, 3.11"}
    done = act({"junit.xml": run_suite("flake").report}, context=matrix, path_prefix="services/api")
    assert (done.returncode, commands_in(done.stdout), done.stderr) == (0, [], "")
    job = Job.objects.get(attempt__run__key="77")
    assert job.failures.get().test.root == "services/api"
    run = job.attempt.run
    assert (job.name, job.runner_name, job.attempt.number) == ("test (ubuntu, 3.11)", "GitHub Actions 12", 2)
    assert (run.workflow, run.sha, run.branch, run.pull.number) == ("ci.yml", HEAD, "fix/café & co", 5)
    assert job.failures.get().test.title == "test_pay"


@pytest.mark.parametrize(("event", "is_tracked"), [("push", True), ("issue_comment", False)])
def test_only_what_tests_main_counts_as_main(act, event, is_tracked):
    act({"junit.xml": run_suite().report}, context=NO_PULL, runner=ON_MAIN | {"GITHUB_EVENT_NAME": event})
    run = Run.objects.get(key="77")
    assert (run.is_tracked, run.sha, run.pull) == (is_tracked, "d" * 40, None)


@pytest.mark.parametrize(
    ("files", "runner"),
    [
        ("out/**/*.xml\n", {}),
        ("out/**/*.xml", {"BASH_FUNC_shopt%%": "() { false; }"}),  # macOS's bash has no globstar
        ("out\\*.xml\r\n\r\n  out\\a b\\c\\*.xml\r\n", {"RUNNER_OS": "Windows"}),
    ],
)
def test_patterns_find_files_whatever_their_names(act, files, runner):
    names = ["out/one.xml", 'out/a b/c/x;type=y,"z".xml', "out/a b/c/$(touch hacked) [1].xml", "other.xml"]
    done = act({name: junit({name: None}) for name in names}, files=files, runner=runner)
    assert commands_in(done.stdout) == []
    assert Report.objects.filter(job__attempt__run__key="77").count() == 3


def test_more_files_than_one_request_takes_go_as_an_archive(act):
    reports = {f"TEST-{number}.xml": junit({f"test_{number}": None}) for number in range(2)}
    reports |= {f"notes-{number}.txt": b"Nothing." for number in range(500)}
    assert commands_in(act(reports, files="*.xml\n*.txt").stdout) == []
    assert Report.objects.filter(job__attempt__run__key="77").count() == 2


def test_a_fork_skips_quietly(act):
    done = act({"junit.xml": run_suite().report}, token="")
    assert (done.returncode, commands_in(done.stdout)) == (0, [])
    assert not Run.objects.filter(key="77").exists()


def test_no_trouble_changes_the_builds_own_result(act, closed_port):
    quarantine(Run.objects.first().repository)
    for trouble in (
        {"url": closed_port},
        {"token": "revoked"},
        {"repository": "acme/else"},
        {"files": "none.xml"},
    ):
        for mode, outcome, wanted in [
            ("upload", "failure", (0, ["warning"])),
            ("gate", "success", (0, ["warning"])),
            ("gate", "failure", (1, ["error"])),
        ]:
            done = act({"junit.xml": run_suite("flake").report}, mode=mode, outcome=outcome, **trouble)
            assert (done.returncode, commands_in(done.stdout)) == wanted, (trouble, done.stdout)
    assert not InboxItem.objects.exists()


def test_the_gate_passes_a_quarantined_flake_and_blocks_the_rest(act, history):
    def gate(report, run, **inputs):
        runner = {"GITHUB_RUN_ID": run}
        head = {"github.event.pull_request.head.sha": run * 40}
        return act(
            {"junit.xml": report}, mode="gate", outcome="failure", runner=runner, context=head, **inputs
        )

    flake = run_suite("flake").report
    assert gate(flake, "1").returncode == 1
    assert gate(flake, "1", trust="known_flake").returncode == 0
    quarantine(history.repository)
    passed = gate(flake, "1")
    assert (passed.returncode, commands_in(passed.stdout)) == (0, [])
    assert re.search(r"PASSES .*test_pay\n.*TimeoutError.*\n.*quarantined until", passed.stdout)
    assert gate(flake, "1", dry_run="true").returncode == 1
    assert gate(flake, "1", token="").returncode == 1
    assert gate(flake, "1", files="junit.xml\nintegration.xml").returncode == 1

    blocked = gate(run_suite("bug").report, "2")
    assert blocked.returncode == 1
    assert re.search(r"BLOCKS .*test_pay\n.*\n.*never failed this way", blocked.stdout)
    assert gate(run_suite("", "-k", "nothing").report, "3").returncode == 1
    assert gate(run_suite().report, "4").returncode == 1


def test_a_tests_text_never_becomes_a_workflow_command(act):
    report = junit({"a\n::add-mask::b": trace("ValueError: ##[group]c\n::notice::d")})
    done = act({"junit.xml": report}, mode="gate", outcome="failure")
    assert "::add-mask::b" in done.stdout
    assert commands_in(done.stdout) == ["error"]


@pytest.mark.parametrize(
    "inputs", [{"mode": "gates"}, {"mode": "gate"}, {"mode": "gate", "outcome": "skipped"}]
)
def test_a_mistake_in_the_workflow_opens_no_gate(act, inputs):
    done = act({"junit.xml": run_suite().report}, **inputs)
    assert (done.returncode, commands_in(done.stdout)) == (1, ["error"])


PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 '{sys.executable}' -m pytest --junitxml=junit.xml"


def test_it_runs_the_tests_and_gates_on_their_output_too(act, history):
    quarantine(history.repository)
    suite = {"test_shop.py": SUITE.encode()}
    passed = act(suite, mode="gate", run=f"env\nMISHAP=flake {PYTEST}")
    assert (passed.returncode, commands_in(passed.stdout)) == (0, [])
    assert "1 failed, 11 passed" in passed.stdout
    reports = Report.objects.filter(job__attempt__run__key="77")
    assert sorted(reports.values_list("is_log", flat=True)) == [False, True]

    head = {"github.event.pull_request.head.sha": "e" * 40}
    stopped = act(
        suite, mode="gate", run=f"MISHAP=flake {PYTEST} -x", runner={"GITHUB_RUN_ID": "78"}, context=head
    )
    assert stopped.returncode == 1
    assert "stopped before it had run every test" in stopped.stdout


@pytest.mark.parametrize(("command", "status"), [("cat out.txt", 0), ("false | cat\necho never", 1)])
def test_an_upload_keeps_the_result_of_the_command_that_it_ran(act, closed_port, command, status):
    files = {"web/out.txt": b"All is well."}
    for trouble in ({}, {"url": closed_port}, {"token": ""}):
        done = act(files, run=command, working_directory="web", **trouble)
        assert (done.returncode, "never" in done.stdout) == (status, False)
    assert Job.objects.get(attempt__run__key="77").is_red == bool(status)


def test_matrix_legs_with_object_values_get_names_of_their_own(act):
    legs = [
        {"node": 20, "target": {"os": "ubuntu", "flags": ["-a", 'say "b": c'], "none": None}},
        {"node": 20, "target": {"os": "windows", "flags": [], "fast": True}},
        {"node": 20, "target": {"script": "x" * 400 + "1"}},
        {"node": 20, "target": {"script": "x" * 400 + "2"}},
    ]
    for leg in legs:
        context = {"join(matrix.*, ', ')": "20, Object", "toJSON(matrix)": json.dumps(leg, indent=2)}
        act({"junit.xml": run_suite().report}, context=context)
    names = list(Job.objects.filter(attempt__run__key="77").order_by("pk").values_list("name", flat=True))
    assert names[:2] == ['test (20, ubuntu, -a, say \\"b\\": c)', "test (20, windows, true)"]
    assert len(set(names)) == 4


@pytest.mark.parametrize("missing", ["curl", "bash"])
def test_it_names_a_missing_tool_and_keeps_the_builds_own_result(act, tmp_path, missing):
    (tmp_path / "bin").mkdir()
    for tool in {"sh", "bash", "curl", "mktemp", "head", "tee", "cat"} - {missing}:
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    for inputs, wanted in [
        ({"mode": "upload", "outcome": "failure"}, (0, ["warning"])),
        ({"mode": "gate", "outcome": "success"}, (0, ["warning"])),
        ({"mode": "gate", "outcome": "failure"}, (1, ["error"])),
        ({"mode": "upload", "run": "true"}, (0, ["warning"])),
        ({"mode": "upload", "run": "false"}, (1, ["error"])),
    ]:
        done = act({"junit.xml": run_suite().report}, runner={"PATH": str(tmp_path / "bin")}, **inputs)
        assert (done.returncode, commands_in(done.stdout)) == wanted
        assert f"needs {missing}" in done.stdout


@pytest.mark.parametrize("files", ["", "*.xml"])
def test_it_can_say_that_the_run_is_finished(act, files):
    act({"junit.xml": run_suite().report})
    assert not Run.objects.get(key="77").attempts.get().is_declared_finished
    done = act({}, files=files, finished="true", job="last")
    assert (done.returncode, commands_in(done.stdout)) == (0, [])
    assert Run.objects.get(key="77").attempts.get().is_declared_finished


def failures_in_job_log(test_output, done):
    """What the log reader makes of a job in which the tests failed and then the action ran."""
    action_output = done.stdout.replace("::error title=Flakeboard::", "##[error]") + done.stderr
    action_command = ACTION["runs"]["steps"][-1]["run"]
    log = test_output.removesuffix(b"Cleaning up orphan processes\n") + b"\n"
    log += job_log(action_command, *action_output.splitlines())
    reading = read_log(io.BytesIO(log), failed=True)
    return [failure.test.title if failure.test else "the gate" for failure in reading.failures]


def test_the_log_reader_knows_what_the_gate_prints(act, history, closed_port):
    flake = run_suite("flake")

    def gate(report=flake.report, run="1", **inputs):
        runner = {"GITHUB_RUN_ID": run}
        done = act({"junit.xml": report}, mode="gate", outcome="failure", runner=runner, **inputs)
        assert done.returncode == 1
        return failures_in_job_log(flake.log, done)

    assert gate() == ["test_pay"]
    assert gate(token="") == ["test_pay"]
    assert gate(trust="known_flake", dry_run="true") == ["test_pay"]
    assert gate(url=closed_port) == ["test_pay", "the gate"]
    assert gate(files="junit.xml\nmissing.xml") == ["test_pay", "the gate"]
    assert gate(run_suite("both").report, "2") == ["test_pay", "the gate"]
    assert gate(run_suite("flake", "-k", "pay").report, "3") == ["test_pay", "the gate"]


def test_what_changed_is_sent_if_github_and_the_server_allow(act, monkeypatch):
    """One test for all the cases, since each live server costs a second."""
    run_ids = iter(range(100, 200))

    def sent(head, context=(), runner=()):
        run_id = str(next(run_ids))
        runner = {"GITHUB_RUN_ID": run_id, "GITHUB_SHA": head, **of_github, **dict(runner)}
        context = {"github.token": github.token, "github.event.pull_request.head.sha": head, **dict(context)}
        done = act({"junit.xml": junit({"test_pay": None})}, context=context, runner=runner)
        assert (done.returncode, commands_in(done.stdout), done.stderr) == (0, [], "")
        assert github.token not in done.stdout
        run = Run.objects.get(key=run_id)
        diff = diffs_of_runs(run.repository, [run]).get(run.pk)
        return diff and [file.path for file in diff.files]

    def commit(branch, path):
        return shop.commit(branch, files={path: ("a = 1", "a = 2")})

    with closing(FakeGitHub()) as github:
        shop = github.add_repository("acme/shop")
        of_github = {"GITHUB_API_URL": github.url, "GITHUB_REPOSITORY": "acme/shop"}
        pull = {BASE: shop.branches["main"]}
        push = {"GITHUB_EVENT_NAME": "push", "GITHUB_HEAD_REF": ""}

        assert sent(commit("change", "one.py"), pull) == ["one.py"]
        branch_push = push | {"GITHUB_REF_NAME": "change"}
        assert sent(commit("change", "two.py"), NO_PULL, branch_push) == ["one.py", "two.py"]
        before = NO_PULL | {"github.event.before": shop.branches["main"]}
        assert sent(commit("main", "main.py"), before, push | ON_MAIN) == ["main.py"]

        later_job = pull | {"strategy.job-index": "3"}
        assert sent(commit("green", "a.py"), later_job) is None
        assert "b.py" in sent(commit("red", "b.py"), later_job | {"job.status": "failure"})

        github.inject("GET compare/.*", bad_gateway)
        assert sent(commit("unlucky", "c.py"), pull) is None

        monkeypatch.delitem(Described.model_fields, "diff_of")  # so it is refused, as by an older server
        assert sent(commit("older", "d.py"), pull) is None
