"""pytest is really run, and its log is compared with its report."""

import shlex

import pytest

from analysis.grouping import compute_signature
from analysis.junit import read_report
from analysis.results import Cause
from tests.analysis.logs.jobs import CANCELLED, EXIT, TRACE, blamed, job, read, run_in_shop, step, tries

XDIST = "-p xdist.plugin -n 1"
RERUNS = "-p pytest_rerunfailures --reruns 2 tests/retries.py"
TIMEOUT = "-p pytest_timeout --timeout 0.3 tests/stops.py -k 'not crash'"


@pytest.fixture
def run(tmp_path):
    def run(options):
        output = run_in_shop(tmp_path, "pytest", "--junitxml=report.xml", *shlex.split(options))
        return read(job(step("pytest", output, EXIT)))

    return run


@pytest.fixture
def report(tmp_path):
    def report():
        with (tmp_path / "report.xml").open("rb") as stream:
            return read_report(stream)

    return report


def fingerprints(reading):
    return {f.test.key: compute_signature(f).fingerprint for f in reading.failures if not f.passed_on_retry}


def outcomes(reading):
    return sorted(zip((test.key for test in reading.tests), reading.outcomes, strict=True))


@pytest.mark.parametrize(
    "options",
    ["", "--tb=long -l", "--tb=short -q", "--tb=line", "--tb=native", "--color=yes -rA", "-rN -v", XDIST],
)
def test_failures_have_the_reports_identity_text_and_fingerprint(run, report, options):
    log = run(options)
    assert len(log.failures) == 5
    assert fingerprints(log) == fingerprints(report())
    assert {f.test.key: f.text for f in log.failures} == {f.test.key: f.text for f in report().failures}


@pytest.mark.parametrize("options", ["-v", "-vv -s", "-v -o log_cli=1 -rA", f"-v {XDIST}"])
def test_a_verbose_log_has_the_reports_tries(run, report, options):
    log = run(options)
    assert outcomes(log) == outcomes(report())
    assert not log.others_passed


def test_without_traces_the_summary_gives_tests_and_messages(run, report):
    log = run("--tb=no")
    assert fingerprints(log).keys() == fingerprints(report()).keys()
    assert "ValueError: no price for 'coffee'" in [failure.message for failure in log.failures]
    assert log.others_passed


def test_without_a_summary_the_trace_names_the_file(run, report):
    names = fingerprints(run("-rN")).keys()
    assert names == fingerprints(report()).keys()


def test_captured_output_is_in_the_excerpt_and_not_in_the_text(run):
    [failure] = run("tests/test_cart.py::test_unknown_item").failures
    assert "looking up coffee" not in failure.text.replace('print("looking up coffee")', "")
    lines = failure.excerpt.text.split("\n")
    assert "looking up coffee" in lines
    assert lines[failure.excerpt.cause_line - failure.excerpt.first_line].startswith("E ")
    assert failure.step == "Run pytest"


@pytest.mark.parametrize("options", ["-x", "--maxfail 2 -q", "--tb=no -rN"])
def test_a_session_that_leaves_a_doubt_vouches_for_no_test(run, options):
    assert not run(options).others_passed


def test_a_collection_error_is_a_failure_of_the_file(run, report):
    log = run("tests/broken.py tests/test_stock.py --continue-on-collection-errors")
    assert fingerprints(log) == fingerprints(report())
    assert not log.others_passed


@pytest.mark.parametrize("options", ["-v", "-rR", f"-v {XDIST}"])
def test_reruns_are_tries(run, options):
    log = run(f"{RERUNS} {options}")
    assert tries(log)["test_second_time_lucky"] == "RETRIED PASSED"
    assert tries(log)["test_never"] == "RETRIED RETRIED FAILED"
    assert [(f.test.title, f.passed_on_retry, f.failed_tries) for f in log.failures] == [
        ("test_never", False, 3),
        ("test_second_time_lucky", True, 1),
    ]


@pytest.mark.parametrize("options", ["-v", "-v -s", ""])
def test_a_nested_session_and_subtests_add_no_tests(run, options):
    log = run(f"-p pytester tests/nested.py {options}")
    assert tries(log) == {"test_plugin": "FAILED", "test_sizes": "FAILED"}
    assert "assert 2 == 1" in log.failures[1].text


@pytest.mark.parametrize("options", ["", "-v", "-q", f"-v {XDIST} -k 'not slow'"])
def test_a_crash_blames_the_running_test(run, options):
    log = run(f"tests/stops.py {options}")
    assert blamed(log) == [("test_crash", Cause.TEST)]
    assert log.failures[0].test.key.endswith("tests.stops test_crash")
    assert not log.others_passed


def test_a_timeout_by_signal_is_an_ordinary_failure(run, report):
    assert fingerprints(run(TIMEOUT)) == fingerprints(report())


@pytest.mark.parametrize("options", ["", "-v"])
def test_a_timeout_that_ends_the_process_blames_the_running_test(run, options):
    log = run(f"{TIMEOUT} --timeout-method thread {options}")
    assert blamed(log) == [("test_slow", Cause.TIMEOUT)]
    assert "time.sleep(30)" in log.failures[0].text


def test_running_the_last_failures_again_is_a_retry(tmp_path):
    first = run_in_shop(tmp_path, "pytest", "tests/retries.py", "-k", "lucky")
    (tmp_path / "conftest.py").write_text("from tests import retries\nretries.tries.append(1)\n")
    second = run_in_shop(tmp_path, "pytest", "tests/retries.py", "-k", "lucky", "--lf")
    log = read(job(step("pytest || pytest --lf", first, second)))
    assert tries(log) == {"test_second_time_lucky": "RETRIED PASSED"}
    assert log.failures[0].passed_on_retry
    assert "assert 1 > 1" in log.failures[0].text


def test_a_pasted_section_names_its_test():
    log = read(
        "___ TestCart.test_pay[a.b] ___\n\n>   pay()\nE   OSError: no\n\ntests/test_cart.py:9: OSError\n"
    )
    assert [f.test.name for f in log.failures] == ["tests/test_cart.py::TestCart::test_pay[a.b]"]


HANGING = "=== test session starts ===\ntests/test_a.py::test_one PASSED [ 50%]\ntests/test_a.py::test_two "
CLEAN_UP = """\
Exception ignored in: <function Pool.__del__ at 0x7f00>
Traceback (most recent call last):
  File "/home/runner/work/shop/shop/pool.py", line 8, in __del__
    self.close()
BrokenPipeError: [Errno 32] Broken pipe"""


def test_a_hang_has_the_last_trace_that_is_not_from_clean_up():
    log = read(job(step("pytest -vs", HANGING, TRACE, CLEAN_UP, CANCELLED)), stopped=Cause.TIMEOUT)
    assert blamed(log) == [("test_two", Cause.TIMEOUT)]
    assert log.failures[0].text == TRACE
    assert tries(log) == {"test_one": "PASSED", "test_two": "FAILED"}


def test_a_silent_hang_has_no_text():
    timeout = "##[error]The action 'Test' has timed out after 5 minutes."
    log = read(job(step("pytest -vs", TRACE, HANGING, timeout)))
    assert blamed(log) == [("test_two", Cause.TIMEOUT)]
    assert log.failures[0].text == ""


@pytest.mark.parametrize(
    ("ending", "stopped", "cause"),
    [
        (CANCELLED, None, Cause.CANCELLED),
        (CANCELLED, Cause.RUNNER, Cause.RUNNER),
        (f"##[error]The runner has received a shutdown signal.\n{CANCELLED}", None, Cause.RUNNER),
        (f"##[error]The runner has received a shutdown signal.\n{EXIT}", Cause.CANCELLED, Cause.RUNNER),
        ("", Cause.RUNNER, Cause.RUNNER),
    ],
)
def test_a_job_that_was_stopped_blames_no_test(ending, stopped, cause):
    log = read(job(step("pytest -v", HANGING, ending)), stopped=stopped)
    assert blamed(log) == [(None, cause)]
    assert tries(log) == {"test_one": "PASSED"}


def test_a_test_killed_for_its_memory_is_blamed():
    log = read(job(step("pytest -v", HANGING, "##[error]Process completed with exit code 137.")))
    assert blamed(log) == [("test_two", Cause.OOM)]


# From pytest 8.3 and pytest-rerunfailures 15 with -rR, where no line says FAILED.
ONLY_RERUNS_IN_THE_SUMMARY = """\
============================= test session starts ==============================
platform linux -- Python 3.11.17, pytest-8.3.0, pluggy-1.7.0
collected 3 items

tests/retries.py R.RRF.                                                  [100%]

=================================== FAILURES ===================================
__________________________________ test_never __________________________________

    def test_never():
>       raise TimeoutError("no reply")
E       TimeoutError: no reply

tests/retries.py:10: TimeoutError
=========================== rerun test summary info ============================
RERUN tests/retries.py::test_second_time_lucky
RERUN tests/retries.py::test_never
RERUN tests/retries.py::test_never
===================== 1 failed, 2 passed, 3 rerun in 1.69s ====================="""


def test_a_rerun_test_with_a_traceback_failed_although_the_summary_leaves_it_out():
    log = read(job(step("pytest", ONLY_RERUNS_IN_THE_SUMMARY, EXIT)))
    assert tries(log) == {"test_second_time_lucky": "RETRIED PASSED", "test_never": "RETRIED RETRIED FAILED"}
    assert [failure.passed_on_retry for failure in log.failures] == [False, True]
