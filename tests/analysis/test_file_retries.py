"""Retries that span files, and logs that hold several jobs."""

import io
from pathlib import Path

import pytest

from analysis.files import link_retries, read_file
from analysis.results import Outcome
from tests.analysis.logs.jobs import EXIT, job, session, step

FIXTURES = Path(__file__).parents[1] / "fixtures" / "retries"
FIRST = (FIXTURES / "pytest-first.xml").read_text(encoding="utf-8")
LAST_FAILED = (FIXTURES / "pytest-last-failed.xml").read_text(encoding="utf-8")


def read(files):
    results = []
    for name, text in files.items():
        results += read_file(name, io.BytesIO(text.encode()))
    link_retries(results)
    link_retries(results)  # which must change nothing
    return results


def failures(files):
    found = []
    for result in read(files):
        found += [(f.test.title, f.failed_tries, f.passed_on_retry) for f in result.reading.failures]
    return sorted(found)


def report(**failed_by_name):
    cases = ""
    for name, has_failed in failed_by_name.items():
        body = "<failure>the link is down</failure>" if has_failed else ""
        cases += f'<testcase classname="Dial" name="{name}">{body}</testcase>'
    return f'<testsuite name="Dial">{cases}</testsuite>'


def test_the_two_reports_of_pytest_and_its_last_failures():
    files = {"b.xml": LAST_FAILED, "a.xml": FIRST}
    assert failures(files) == [("test_b", 1, True), ("test_pulls", 1, True)]
    assert list(read(files)[1].reading.outcomes) == [Outcome.PASSED, Outcome.RETRIED, Outcome.RETRIED]


def test_a_test_that_fails_in_both_reports_is_one_failure():
    again = LAST_FAILED.replace(" /></testsuite>", "><failure>no</failure></testcase></testsuite>")
    assert failures({"a.xml": FIRST, "b.xml": again}) == [("test_b", 2, False), ("test_pulls", 1, True)]


PASSING_CASE = '<testcase classname="test_s" name="test_a" time="0.000" />'


@pytest.mark.parametrize(
    ("first", "second"),
    [
        pytest.param(FIRST, LAST_FAILED.replace("</testsuite>", f"{PASSING_CASE}</testsuite>"), id="all ran"),
        pytest.param(FIRST.replace(PASSING_CASE, ""), LAST_FAILED, id="nothing else to run"),
        pytest.param(FIRST, LAST_FAILED.replace('hostname="runner"', 'hostname="other"'), id="another host"),
        pytest.param(FIRST, LAST_FAILED.replace('timestamp="20', 'timestamp="19'), id="it ran before"),
    ],
)
def test_other_pairs_of_reports_are_no_retry(first, second):
    assert failures({"a.xml": first, "b.xml": second}) == [("test_b", 1, False), ("test_pulls", 1, False)]


def test_bazels_attempts():
    files = {
        "logs/dial_test/test.xml": report(opens=False, closes=True, waits=True),
        "logs/dial_test/test_attempts/attempt_1.xml": report(opens=True, closes=True, waits=False),
        "logs/dial_test/test_attempts/attempt_2.xml": report(opens=True, closes=True, waits=False),
    }
    assert failures(files) == [("closes", 3, False), ("opens", 2, True), ("waits", 1, False)]


@pytest.mark.parametrize(
    ("last_name", "last_fails", "has_passed"),
    [("a/test.xml", False, True), ("a/test.xml", True, False), ("b/test.xml", False, False)],
)
def test_a_crashed_attempt_passed_on_retry_only_if_its_whole_target_did(last_name, last_fails, has_passed):
    files = {"a/test_attempts/attempt_1.xml": report(dial_test=True), last_name: report(opens=last_fails)}
    assert ("dial_test", 1, has_passed) in failures(files)


def test_bazels_runs_per_test_are_no_retry():
    files = {"a/run_1_of_2/test.xml": report(opens=True), "a/run_2_of_2/test.xml": report(opens=False)}
    assert failures(files) == [("opens", 1, False)]


RED = job(step("pytest", session(failed=["test_pay"]), EXIT))
GREEN = job(step("pytest", session(passed=["test_pay"])))


def as_gh_prints(name, log):
    return "".join(f"{name}\tUNKNOWN STEP\t{line}\n" for line in f"\ufeff{log}".splitlines())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_whole_runs_log_is_split_into_its_jobs(encoding):
    long_green = job(
        step("./warm", *["warming up " * 20] * 1000), step("pytest", session(passed=["test_pay"]))
    )
    text = as_gh_prints("test (a)", long_green) + as_gh_prints("test (b)", RED) + as_gh_prints("test", GREEN)
    results = list(read_file("run.log", io.BytesIO(text.encode(encoding)), in_folder=True))

    assert [(result.name, result.job, list(result.reading.outcomes)) for result in results] == [
        ("run.log/test (a)", "test (a)", [Outcome.PASSED]),
        ("run.log/test (b)", "test (b)", [Outcome.FAILED]),
        ("run.log/test", "test", [Outcome.PASSED]),
    ]
    assert len({result.digest for result in results}) == 3


@pytest.mark.parametrize(
    "text", [as_gh_prints("test", RED), job(step("gh run view --log", as_gh_prints("a", RED), "b\tc\td"))]
)
def test_one_jobs_log_stays_whole(text):
    assert [(result.name, result.job) for result in read({"job.log": text})] == [("job.log", "")]


@pytest.mark.parametrize("spelling", ["test\xa0(a)", "\x1b[1mtest (a)\x1b[0m", "\ufefftest (a)"])
def test_a_jobs_name_may_be_spelt_differently_on_some_lines(spelling):
    text = as_gh_prints("test (a)", RED).replace("test (a)", spelling, 7) + as_gh_prints("test (b)", GREEN)
    assert [result.job for result in read({"run.log": text})] == ["test (a)", "test (b)"]
