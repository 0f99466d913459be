from datetime import timedelta

import pytest

from analysis import blind_spots
from analysis.logs.runners.table import RUNNERS
from history.queries.blind_spots import list_blind_spots
from tests.builders import TIMEOUT, History, job_log, quiet_pytest_log

QUIET = quiet_pytest_log()
LINT = job_log("ruff check", "All checks passed!", red=False)


@pytest.fixture
def history(db):
    return History()


def cures(history):
    return [(found.jobs, found.spot.cure) for found in list_blind_spots(history.repository)]


def test_quiet_jobs_get_their_flag_in_place_of_an_empty_list(history, see):
    go = job_log("go test ./...", "ok  \tgithub.com/acme/shop/cart\t0.01s", red=False)
    history.main(jobs={"py (3.11)": QUIET, "py (3.12)": QUIET, "<b>go</b>": go, "lint": LINT})
    page = see("/tests")
    assert "No tests here" not in page.html
    assert page.root.xpath("//*[@id='blind-spots']//b/text()") == [
        "<b>go</b>",
        "py (3.11), py (3.12)",
        "lint",
    ]
    assert "Run pytest with <code>-v</code>" in page.html
    assert "#blind-spots" in see().html


def test_the_advice_ends_once_it_is_taken(history, see):
    history.main(jobs={"test": QUIET, "lint": LINT})
    history.main(jobs={"test": {}, "lint": LINT})
    history.main(jobs={"test": job_log("pip install .", "ERROR: No matching distribution found for x")})
    assert cures(history) == [(["lint"], blind_spots.NO_TESTS.cure)]
    assert "blind-spots" not in see("/tests").html


def test_after_a_week_only_the_status_page_has_it(history, see):
    history.main(jobs={"test": quiet_pytest_log({"test_pay": TIMEOUT})})
    history.repository.added_at -= timedelta(days=8)
    history.repository.save()
    assert ["blind-spots" in see(path).html for path in ("", "/tests", "/status")] == [False, False, True]


def test_hidden_retries_and_missing_traces_have_flags_of_their_own(history):
    history.main(jobs={"test": QUIET.replace(b"2 passed", b"2 passed, 1 rerun")})
    history.main(jobs={"test": quiet_pytest_log({"test_pay": ""})})
    assert [cure for _, cure in cures(history)] == [
        "Run pytest with `-v`, and without `-q`.",
        "Add `-rfER` to pytest.",
        "Run pytest with `--tb=short`.",
    ]


def test_every_flag_is_for_a_runner_that_we_read():
    names = {runner.name for runner in RUNNERS}
    assert names >= blind_spots._TO_NAME_PASSES.keys() | blind_spots._TO_PRINT_TRACES.keys()
