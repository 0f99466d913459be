"""Which steps and tests a job's result is put down to."""

import pytest

from analysis.results import Cause, NotTestOutput
from tests.analysis.logs.jobs import (
    CANCELLED,
    EXIT,
    HOOK,
    HOOK_EXIT,
    TRACE,
    blamed,
    job,
    read,
    session,
    step,
    tries,
)

RED = session(passed=["test_add"], failed=["test_pay"])
GREEN = session(passed=["test_add", "test_pay"])
LINT = step("ruff check", "cart.py:1:8: F401 `os` imported but unused", EXIT)


def test_a_job_with_no_failed_step_is_green_whatever_it_printed():
    log = read(job(step("pytest || true", RED, TRACE, "##[error]cart.ts(1,1): error TS2307: no module")))
    assert (log.failures, log.log.red) == ([], False)
    assert tries(log) == {"test_add": "PASSED", "test_pay": "SKIPPED"}


def test_the_jobs_conclusion_outranks_a_step_that_may_fail():
    log = read(job(step("pytest", RED, EXIT)), failed=False)
    assert log.failures == []
    assert tries(log)["test_pay"] == "SKIPPED"


def test_a_red_job_has_a_failure_even_if_its_log_shows_none():
    assert blamed(read(job(step("./deploy", "done")), failed=True)) == [(None, Cause.UNKNOWN)]


def test_an_action_that_got_over_an_error_did_not_fail():
    checkout = step("actions/checkout@v4", "##[error]fatal: early EOF", "[command]/usr/bin/git fetch")
    assert read(job(checkout)).failures == []


def test_a_script_that_could_not_start_failed():
    error = "An error occurred trying to start process '/usr/bin/bash' with working directory 'web'."
    assert [failure.message for failure in read(job(step("./ci", f"##[error]{error}"))).failures] == [error]


def test_an_actions_own_error_is_the_line_to_point_to():
    [failure] = read(job(step("shop/publish@v1", "Uploading", "##[error]Version 2 exists already"))).failures
    assert (failure.message, failure.step) == ("Version 2 exists already", "Run shop/publish@v1")


def test_a_step_that_fails_beside_tests_is_a_failure_too():
    log = read(job(LINT, step("pytest", RED, EXIT)))
    assert blamed(log) == [("test_pay", Cause.TEST), (None, Cause.LINT)]


def test_lint_after_tests_in_one_step_is_a_failure_too():
    log = read(
        job(step("tox", RED, "  py311: FAIL code 1 (2.1 seconds)", "  lint: FAIL code 1 (1 seconds)", EXIT))
    )
    assert blamed(log) == [("test_pay", Cause.TEST), (None, Cause.LINT)]


def test_a_second_session_that_dies_is_a_failure_too():
    log = read(job(step("tox", RED, "=== test session starts ===", "tests/test_cart.py ..", EXIT)))
    assert blamed(log) == [("test_pay", Cause.TEST), (None, Cause.UNKNOWN)]


@pytest.mark.parametrize("last", [step("exit 1", EXIT), step("dorny/test-reporter@v1", "##[error]Failed")])
def test_a_step_that_passes_on_the_tests_result_is_no_failure_of_its_own(last):
    assert blamed(read(job(step("pytest || true", RED), last))) == [("test_pay", Cause.TEST)]


def test_tests_printed_by_a_step_that_passed_are_not_blamed_for_another():
    assert blamed(read(job(step("./selftest", RED), LINT))) == [(None, Cause.LINT)]


def test_a_group_that_a_script_opens_is_no_step():
    log = read(job(step("./ci", "##[group]Run the tests", RED, "##[endgroup]", EXIT)))
    assert [failure.step for failure in log.failures] == ["Run ./ci"]


def test_a_script_is_not_its_own_output():
    log = read(job(step("grep 'No space left on device' build.log", EXIT)))
    assert [(f.cause, f.message) for f in log.failures] == [(Cause.UNKNOWN, EXIT.removeprefix("##[error]"))]


def test_being_cancelled_does_not_hide_what_had_failed():
    assert blamed(read(job(LINT), stopped=Cause.CANCELLED)) == [(None, Cause.LINT), (None, Cause.CANCELLED)]


def test_a_timeout_outside_tests_blames_none():
    log = read(job(step("pytest", GREEN), step("./deploy", CANCELLED)), stopped=Cause.TIMEOUT)
    assert blamed(log) == [(None, Cause.TIMEOUT)]


def test_passing_in_another_environment_is_no_retry():
    log = read(job(step("tox", RED, GREEN, EXIT)))
    assert tries(log)["test_pay"] == "FAILED PASSED"
    assert blamed(log) == [("test_pay", Cause.TEST)]


def test_the_same_command_with_other_settings_is_no_retry():
    log = read(job(step("pytest", RED, EXIT, env="DB: mysql"), step("pytest", GREEN, env="DB: sqlite")))
    assert blamed(log) == [("test_pay", Cause.TEST)]


@pytest.mark.parametrize("second", [GREEN, session(passed=["test_add", "test_pay"], verbose=False)])
def test_a_repeated_command_is_a_retry(second):
    again = job(step("pytest", RED, EXIT), step("pytest", second))
    wrapped = job(step("nick-fields/retry@v3", RED, "##[warning]Attempt 1 failed. Reason: exit 1", second))
    for log in map(read, (again, wrapped)):
        assert tries(log)["test_pay"] == "RETRIED PASSED"
        assert [(f.passed_on_retry, f.message) for f in log.failures] == [(True, "OSError: declined")]
        assert not log.log.red


def test_a_repeat_makes_up_for_nothing_in_a_job_that_failed():
    log = read(job(step("pytest", RED, EXIT), step("pytest", GREEN)), failed=True)
    assert blamed(log) == [("test_pay", Cause.TEST)]


def test_unnamed_passes_count_only_in_a_job_that_ran_its_course():
    dots = step("pytest", session(passed=["test_add"], verbose=False))
    assert read(job(dots)).others_passed
    assert not read(job(dots, ends=False)).others_passed
    assert not read(job(dots, step("make integration", EXIT))).others_passed


def test_in_console_output_a_traceback_is_a_failure_unless_tests_then_passed():
    [failure] = read(f"loading\n{TRACE}\n").failures
    assert (failure.message, failure.excerpt.cause_line) == ("KeyError: 'tea'", 5)
    assert TRACE in failure.text
    assert read(f"{TRACE}\n{GREEN}").failures == []


@pytest.mark.parametrize("text", ["", "\n\n", "Dear diary,\nall is well.\n"])
def test_other_text_is_never_a_green_run(text):
    with pytest.raises(NotTestOutput, match="no test results"):
        read(text)


def test_the_log_tells_of_its_commit_machine_and_artifacts():
    head, base, merge = "a" * 40, "b" * 40, "c" * 40
    log = read(
        job(
            "Runner name: 'large-3'\nMachine name: 'ci-host'",
            "##[group]Runner Image Provisioner\nHosted Compute Agent\nVersion: 20260101.1\n##[endgroup]",
            "##[group]Operating System\nMicrosoft Windows Server 2022\n##[endgroup]",
            "##[group]Runner Image\nImage: windows-2022\nVersion: 20260215.3.0\n##[endgroup]",
            step(
                "actions/checkout@v4",
                f"HEAD is now at ccccccc Merge {head} into {base}",
                f"[command]git log -1 --format='%H'\n'{merge}'",
            ),
            step("echo", "Artifact ID is 666", f"HEAD is now at ccccccc Merge {head} into {head}"),
            step("actions/upload-artifact@v4", "Final size is 7 bytes. Artifact ID is 42"),
        )
    )
    facts = log.log
    assert (facts.runner_name, facts.runner_host, facts.os) == ("large-3", "ci-host", "windows")
    assert (facts.base_sha, facts.tested_sha, facts.artifact_ids) == (base, merge, [42])
    assert facts.image_version == "20260215.3.0"
    assert log.started_at.isoformat() == "2026-03-01T10:00:00.123456+00:00"


@pytest.mark.parametrize("hook", [HOOK, HOOK.replace("k8s/index", "hooks/wrapper")])
def test_a_container_hook_is_part_of_the_step_above_it(hook):
    head, base = "a" * 40, "b" * 40
    log = read(
        job(
            "Runner name: 'pod-3'",
            hook,
            step("actions/checkout@v4", hook, f"HEAD is now at ccccccc Merge {head} into {base}"),
            step("pytest", hook, RED, HOOK_EXIT),
            step("npm run lint", hook, "cart.js: not sorted", HOOK_EXIT),
            step("actions/upload-artifact@v4", hook, "Artifact ID is 42"),
            "Post job cleanup.",
            hook,
            hook,
        )
    )
    assert [(f.step, f.cause, f.message) for f in log.failures] == [
        ("Run pytest", Cause.TEST, "OSError: declined"),
        ("Run npm run lint", Cause.LINT, "cart.js: not sorted"),
    ]
    assert (log.log.runner_name, log.log.base_sha, log.log.artifact_ids) == ("pod-3", base, [42])


def test_two_commands_under_one_container_hook_are_no_retry():
    log = read(job(step("pytest a", HOOK, RED, HOOK_EXIT), step("pytest b", HOOK, GREEN)))
    assert blamed(log) == [("test_pay", Cause.TEST)]


def test_a_pod_that_never_starts_is_the_runners_fault():
    [failure] = read(job(HOOK, "##[error]Error: pod failed to come online", EXIT)).failures
    assert (failure.step, failure.cause) == ("Initialize containers", Cause.RUNNER)


def test_a_local_action_may_be_in_any_folder_and_a_script_may_be_under_dot_github():
    action = "##[group]Run ./tools/publish\nwith:\n  tag: v2\n##[endgroup]\n##[error]Version 2 exists"
    assert [failure.message for failure in read(job(action)).failures] == ["Version 2 exists"]
    assert read(job(step("./.github/lint.sh", "##[error]only an annotation"))).failures == []


def test_a_machine_that_shuts_down_is_a_lost_runner():
    shutdown = "##[error]Operating system is shutting down for computer 'ci-3'"
    assert blamed(read(job(step("./ci", shutdown, CANCELLED)))) == [(None, Cause.RUNNER)]
