import io
import re
import zipfile
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlencode

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.utils import timezone

from history.models import AutomationEvent, Cluster, Quarantine, Run
from tests.builders import job_log, junit, trace
from tests.flaky_suite import flaky_history, quarantine, run_suite

PATH = "/api/v1/repos/acme/shop/gate"
JOB = {"run": "77", "job": "test", "workflow": "ci.yml", "pr": "5", "commit": "c" * 40, "outcome": "failure"}
EMPTY = b'<testsuites><testsuite name="pytest" tests="0"/></testsuites>'


@pytest.fixture
def history(db):
    return flaky_history()


@pytest.fixture
def quarantined(history):
    return quarantine(history.repository)


@pytest.fixture
def ask(token_client):
    def ask(*bodies, accept="*/*", **parameters):
        files = [SimpleUploadedFile(f"file-{place}", body) for place, body in enumerate(bodies)]
        reply = token_client.post(
            f"{PATH}?{urlencode(parameters)}", {"file": files}, headers={"Accept": accept}
        )
        assert reply.status_code == 200, reply.content
        return reply.json() if accept == "*/*" else reply.text

    return ask


def rulings(answer):
    return [(each["test"].split("::")[-1], each["verdict"], each["blocks"]) for each in answer["failures"]]


def test_a_quarantined_flake_passes_and_is_recorded(ask, quarantined):
    answer = ask(run_suite("flake").report, **JOB)
    assert answer["pass"] is True
    assert rulings(answer) == [("test_pay", "known_flake", False)]
    ask(run_suite("flake").report, **JOB)
    recorded = AutomationEvent.objects.values_list("kind", "run__key", "passed", "is_dry_run")
    assert list(recorded) == [("gate", "77", True, False)]


def test_the_quarantined_test_failing_another_way_blocks(ask, quarantined):
    answer = ask(run_suite("bug").report, trust="known_flake", **JOB)
    assert answer["pass"] is False
    assert rulings(answer) == [("test_pay", "new", True)]
    assert "never failed this way" in answer["failures"][0]["ruling"]


def test_a_real_failure_beside_a_quarantined_flake_blocks(ask, quarantined):
    answer = ask(run_suite("both").report, **JOB)
    assert answer["pass"] is False
    assert rulings(answer) == [("test_cart[3]", "new", True), ("test_pay", "known_flake", False)]


@pytest.mark.parametrize("order", [("flake", "bug"), ("bug", "flake")])
def test_one_test_failing_both_ways_in_two_reports_blocks(ask, quarantined, order):
    answer = ask(*(run_suite(mishap).report for mishap in order), **JOB)
    assert answer["pass"] is False
    assert len(answer["failures"]) == 2


def test_a_known_flake_is_told_to_rerun_unless_trusted(ask):
    answer = ask(run_suite("flake").report, **JOB)
    assert answer["pass"] is False
    assert "re-run" in answer["failures"][0]["ruling"]
    assert ask(run_suite("flake").report, trust="known_flake", **JOB)["pass"] is True


def test_a_failure_that_passed_on_retry_passes(ask):
    report = run_suite("hiccup", "-p", "pytest_rerunfailures", "--reruns=1").report
    answer = ask(report, **JOB | {"outcome": "success"})
    assert answer["pass"] is True
    assert [each["passed_on_retry"] for each in answer["failures"]] == [True]
    assert not AutomationEvent.objects.exists()
    assert ask(report, **JOB)["pass"] is False


def test_a_quarantined_flake_that_fails_every_time_blocks(ask, quarantined):
    answers = [ask(run_suite("flake").report, attempt=number, **JOB) for number in (1, 2, 3)]
    assert (answers[0]["pass"], answers[-1]["pass"]) == (True, False)
    assert "too many for a flake" in answers[-1]["failures"][0]["ruling"]


@pytest.mark.parametrize("field", ["expires_at", "released_at"])
def test_a_quarantine_that_is_over_lets_nothing_through(ask, quarantined, field):
    Quarantine.objects.update(**{field: timezone.now() - timedelta(seconds=1)})
    assert ask(run_suite("flake").report, **JOB)["pass"] is False


@pytest.mark.parametrize("marked", ["test", "cluster"])
def test_never_excuse_outranks_quarantine_and_trust(ask, history, quarantined, marked):
    (history.repository.tests if marked == "test" else Cluster.objects).update(never_excuse=True)
    answer = ask(run_suite("flake").report, trust="known_flake", **JOB)
    assert answer["pass"] is False
    assert "never excuse" in answer["failures"][0]["ruling"]


@pytest.mark.parametrize("parameters", [{}, JOB])
def test_it_fails_closed(ask, quarantined, parameters):
    whole = run_suite("flake").report
    for bodies, reason in [
        ([EMPTY], "No test ran"),
        ([b""], "empty"),
        ([b"All is well.\n"], "no test results"),
        ([b"<coverage/>"], "coverage report"),
        ([whole[:-40]], "truncated"),
        ([whole, whole[:-40]], "truncated"),
        ([whole, EMPTY], "holds no tests"),
        ([run_suite("flake", "-x").report], "Only 1 test ran, where 12 are usual"),
    ]:
        answer = ask(*bodies, trust="known_flake", **parameters)
        assert (answer["pass"], reason in answer["reason"]) == (False, True), answer["reason"]
    assert set(AutomationEvent.objects.values_list("passed", flat=True)) == {False}


def test_a_red_step_whose_reports_show_no_failure_blocks(ask):
    assert ask(run_suite().report)["pass"] is True
    answer = ask(run_suite().report, **JOB)
    assert (answer["pass"], answer["reason"]) == (
        False,
        "The test step failed, but its reports show no failure.",
    )


def test_a_test_with_no_history_is_unknown_and_blocks(ask):
    answer = ask(junit({"test_other": trace()}), trust="known_flake", **JOB | {"job": "other"})
    assert (answer["pass"], rulings(answer)) == (False, [("test_other", "unknown", True)])


def test_a_job_need_not_know_the_name_that_github_gives_it(ask, quarantined):
    assert ask(run_suite("flake").report, **JOB | {"job": "unit-tests"})["pass"] is True


def test_a_bare_request_is_a_change_and_never_main(token_client, history):
    before = set(Run.objects.filter(is_tracked=True))
    for mishap, passes in [("flake", True), ("bug", False), ("", True)] * 2:
        reply = token_client.post(f"{PATH}?trust=known_flake", run_suite(mishap).report, "application/xml")
        assert reply.json()["pass"] is passes
    assert set(Run.objects.filter(is_tracked=True)) == before
    assert Run.objects.filter(is_tracked=False).count() == 3


def test_what_is_broken_on_main_still_blocks(ask, history):
    history.main(jobs={"test": run_suite("bug").report}, conclusion="failure")
    assert rulings(ask(run_suite("bug").report, trust="known_flake")) == [
        ("test_pay", "broken_on_base", True)
    ]


def test_only_the_files_given_are_judged(ask, quarantined):
    assert ask(run_suite("both").report, **JOB)["pass"] is False
    assert ask(run_suite().report, **JOB | {"outcome": "success"})["failures"] == []
    assert rulings(ask(run_suite("flake").report, **JOB)) == [("test_pay", "known_flake", False)]


def test_a_log_beside_its_report_adds_only_what_else_failed(ask, quarantined):
    output = run_suite("flake")
    assert rulings(ask(*output, **JOB)) == [("test_pay", "known_flake", False)]
    lint = job_log("ruff check", "shop.py:3:8: F401 [*] `os` imported but unused", "Found 1 error.")
    assert ask(output.report, lint, **JOB)["pass"] is False


def test_an_archive_is_judged_by_its_reports(ask, quarantined):
    body = io.BytesIO()
    with zipfile.ZipFile(body, "w") as archive:
        archive.writestr("junit.xml", run_suite("flake").report)
        archive.writestr("coverage.xml", "<coverage/>")
    assert ask(body.getvalue(), **JOB)["pass"] is True


def test_a_shard_is_compared_with_that_shard(ask, history):
    def shard(size):
        return junit({f"test_{size}_{number}": None for number in range(size)})

    history.main(jobs={"e2e (shard 1/2)": shard(40), "e2e (shard 2/2)": shard(8)}, times=2)
    job = JOB | {"outcome": "success"}
    assert ask(shard(8), **job | {"job": "e2e (shard 2/2)"})["pass"] is True
    assert ask(shard(8))["pass"] is True
    assert "40 are usual" in ask(shard(8), **job | {"job": "e2e (shard 1/2)"})["reason"]


def test_an_empty_report_is_fine_where_the_job_always_writes_one(ask, quarantined):
    for run in "abcd":
        ask(run_suite().report, EMPTY, run=run, job="test", workflow="ci.yml", branch="main")
    assert ask(run_suite("flake").report, EMPTY, **JOB)["pass"] is True


def test_a_dry_run_records_and_lets_nothing_through(ask, quarantined):
    answer = ask(run_suite("flake").report, dry_run=1, **JOB)
    assert (answer["pass"], answer["would_pass"]) == (False, True)
    assert list(AutomationEvent.objects.values_list("passed", "is_dry_run")) == [(True, True)]
    assert ask(run_suite().report, dry_run=1)["pass"] is True


def test_as_text_no_line_is_a_command(ask):
    report = junit({"::error::x\n::add-mask::y ##[error]z": trace("ValueError: ##[group]\r::notice::w")})
    first, *lines = ask(report, accept="text/plain", **JOB).splitlines()
    assert first == "block"
    assert any("::add-mask::y" in line for line in lines)
    assert not any(line.lstrip().startswith("::") or "##[" in line for line in lines)


def test_it_needs_a_token_and_a_trust_that_it_knows(token_client):
    assert Client().post(PATH, EMPTY, "application/xml").status_code == 401
    reply = token_client.post(f"{PATH}?trust=everything", EMPTY, "application/xml")
    assert (reply.status_code, reply.json()["detail"][:6]) == (400, "trust:")


def fixture(name):
    return (Path(__file__).parents[2] / "fixtures" / "incomplete" / name).read_bytes()


@pytest.fixture
def vitest_flake(history):
    """Vitest's test `pays` is a quarantined flake."""
    red = fixture("vitest-flake.xml")
    green = re.sub(rb"<failure.*</failure>", b"", red, flags=re.DOTALL)
    history.main(jobs={"web": green})
    history.rerun(history.main(jobs={"web": red}, conclusion="failure"), jobs={"web": green})
    history.summarise()
    quarantine(history.repository, "pays")
    return JOB | {"job": "web"}


def test_a_report_that_can_hide_a_failure_needs_the_runners_log(ask, vitest_flake):
    report = fixture("vitest-flake.xml")
    for others in ([], [run_suite().log], [job_log("vitest --reporter=junit", "JUNIT report written")]):
        answer = ask(report, *others, **vitest_flake)
        assert answer["pass"] is False
        assert "a report of vitest can leave out a failure" in answer["reason"]
        assert "tee tests.log" in answer["reason"]
    assert ask(report, **vitest_flake | {"outcome": ""})["pass"] is False
    assert ask(report, **vitest_flake | {"outcome": "success"})["pass"] is True
    assert ask(report, fixture("vitest-flake.log"), **vitest_flake)["pass"] is True


def test_an_unhandled_error_in_the_log_blocks(ask, vitest_flake):
    answer = ask(fixture("vitest-unhandled.xml"), fixture("vitest-unhandled.log"), **vitest_flake)
    assert answer["pass"] is False
    assert [each["blocks"] for each in answer["failures"]] == [True, False]
    assert "cart is undefined" in answer["failures"][0]["error"]


def test_a_test_file_that_only_jests_log_tells_of_blocks(ask):
    answer = ask(fixture("jest-load-error.xml"), fixture("jest-load-error.log"), **JOB | {"job": "web"})
    assert any("Cannot find module" in each["error"] and each["blocks"] for each in answer["failures"])


def test_a_report_of_an_unknown_runner_needs_a_log(ask, history):
    def report(failure):
        cases = f'<testcase classname="Cart" name="pays">{failure}</testcase><testcase name="ships"/>'
        return f'<testsuite name="all">{cases}</testsuite>'.encode()

    red = report(f"<failure>{trace()}</failure>")
    history.main(jobs={"own": report("")})
    history.rerun(history.main(jobs={"own": red}, conclusion="failure"), jobs={"own": report("")})
    job = JOB | {"job": "own", "trust": "known_flake"}
    assert "a runner that we don't know" in ask(red, **job)["reason"]
    assert ask(red, job_log("./run-tests", "pays: not good"), **job)["pass"] is True


def test_a_runner_that_stopped_early_blocks_however_many_tests_ran(ask, history):
    passing = {f"test_{number}": None for number in range(20)}
    whole = passing | {"test_late": None, "test_last": None}
    history.main(jobs={"long": junit(whole)})
    flaked = junit(whole | {"test_late": trace()})
    history.rerun(history.main(jobs={"long": flaked}, conclusion="failure"), jobs={"long": junit(whole)})
    job = JOB | {"job": "long", "trust": "known_flake"}
    assert ask(flaked, **job)["pass"] is True
    assert ask(junit(passing | {"test_last": None, "test_late": trace()}), **job)["pass"] is True

    stopped = junit(passing | {"test_late": trace()})
    assert "seems to have stopped at a failure: 21 tests ran, where 22" in ask(stopped, **job)["reason"]
    interrupted = flaked.replace(b"</testsuite>", b'<testcase time="0.007"/></testsuite>')
    assert "stopped before it had run every test" in ask(interrupted, **job)["reason"]


def test_the_job_may_be_described_in_the_body_but_the_terms_are_never_ignored_there(history, token_client):
    def post(**fields):
        return token_client.post(PATH, {"file": SimpleUploadedFile("report.xml", EMPTY), **fields})

    assert "belongs in the address" in post(outcome="failure").json()["detail"]
    assert post(run="77", branch="fix/#12").status_code == 200
    assert history.repository.runs.get(key="77").branch == "fix/#12"
