"""Lists keep to the workflow and the branch that are chosen, and show what they are sorted by."""

from datetime import timedelta

import pytest

from history import triage
from tests.builders import KEY_ERROR, TIMEOUT, quiet_pytest_log
from tests.dashboard.pages.reading import SHOP, words


@pytest.fixture
def two_workflows(history):
    """test_pay turned flaky in ci.yml this week, and test_export in nightly.yml."""
    history.now += timedelta(days=17)
    history.flake(times=1, clean=1)
    history.workflow = "nightly.yml"
    history.passing = {"test_export": None, "test_import": None}
    history.flake("test_export", KEY_ERROR, times=1, clean=1)


def test_a_workflow_has_only_its_own_tests(two_workflows, see, member_client):
    nightly = {"workflow": "nightly.yml"}
    page = see("/tests", **nightly)
    assert page.names == ["test_export", "test_import"]
    assert page.all("segments") == ["All Flaky 1 Broken 0 Resolved 0 Others 1"]
    assert see("/tests", state="healthy", **nightly).names == ["test_import"]
    assert see("/tests", q="pay", **nightly).names == []
    assert b"test_pay" not in member_client.get(page.link("CSV")).getvalue()

    new = words(see(**nightly).card("New this week"))
    assert ("test_export" in new, "test_pay" in new) == (True, False)
    assert member_client.get("/api/v1/repos/acme/shop/tests", nightly).json()["count"] == 2
    assert member_client.get("/api/v1/repos/acme/shop", nightly).json()["states"]["flaky"] == 1


def test_a_test_s_page_names_the_filter_that_hides_its_runs(two_workflows, history, see):
    path = f"/tests/{history.test().pk}"
    page = see(path, workflow="nightly.yml", days=90)
    assert "We have never seen this test run in nightly.yml." in page.text
    assert page.link("Show all branches and workflows") == "?days=90"
    assert "Show all time" not in page.text
    assert (
        "didn't run since yesterday in ci.yml on main."
        in see(path, workflow="ci.yml", branch="main", days=1).text
    )


def test_a_branch_has_only_the_tests_that_have_run_on_it(history, see):
    history.main({"test_only_on_main": None})
    history.pull(1, {"test_proposed": KEY_ERROR})
    assert set(see("/tests", branch="main").names) == {"test_pay", "test_cart", "test_only_on_main"}
    assert set(see("/tests", branch=":changes").names) == {"test_pay", "test_cart", "test_proposed"}


def test_a_flaky_test_stays_listed_though_it_did_not_run_this_week(history, flaky, see):
    history.now += timedelta(days=17)
    history.main(jobs={"lint": None})
    assert see("/tests", workflow="ci.yml", branch="main", days=7, state="flaky").names == ["test_pay"]


def test_a_pass_that_a_log_does_not_name_counts_as_running(history, see):
    history.main(jobs={"logged": quiet_pytest_log({"test_quiet": TIMEOUT})})
    history.now += timedelta(days=2)
    day = history.pull(1, jobs={"logged": quiet_pytest_log()}).run.created_at.date()
    assert see("/tests", branch=":changes").names == ["test_quiet"]
    assert see("/tests", since=day, until=day).names == ["test_quiet"]


def test_a_renamed_test_is_listed_where_its_old_name_ran(history, see):
    history.passing = {}
    history.main({"test_old": None})
    history.pull(1, {"test_new": None})
    triage.join(history.test("test_new"), history.test("test_old"), by="member")
    assert see("/tests", branch="main").names == ["test_new"]


@pytest.mark.parametrize(
    ("order", "heading"),
    [
        ("", "State"),
        ("rate", "Flake rate"),
        ("failures", "Failures"),
        ("pulls", "PRs hit"),
        ("recent", "Last failed"),
    ],
)
def test_the_list_of_tests_shows_the_column_that_it_is_sorted_by(history, see, order, heading):
    history.main({"test_pay": TIMEOUT})
    page = see(f"{SHOP}/tests", sort=order)
    assert page.root.xpath("//th[@aria-sort]/text()") == [heading]
    assert len(page.root.xpath("//thead/tr/*")) == len(page.root.xpath("//tbody/tr[1]/*"))
