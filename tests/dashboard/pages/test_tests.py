import csv
import io
import re
from datetime import timedelta

import pytest

from history import triage
from tests.builders import KEY_ERROR, SKIP, TIMEOUT, History, quiet_pytest_log
from tests.dashboard.pages.reading import SHOP, Page, words


@pytest.fixture
def mixed(history, flaky):
    """test_pay is flaky, test_cart broken, and test_idle healthy."""
    history.pull(1, {"test_pay": TIMEOUT})
    history.main({"test_cart": KEY_ERROR, "test_idle": None}, times=4)


def exported(client, **query):
    text = client.get(f"{SHOP}/tests.csv", query).getvalue().decode()
    return list(csv.DictReader(io.StringIO(text, newline="")))


def test_a_row_has_the_rate_with_its_counts_and_interval(mixed, see):
    page = see("/tests")
    assert page.names == ["test_cart", "test_pay", "test_idle"]
    assert "Broken No flakes 4 failures, 13 runs" in page.rows[0]
    assert "Flaky 23% (8.2–50%) 3 of 13 runs 1" in page.rows[1]
    assert page.all("segments") == ["All Flaky 1 Broken 1 Resolved 0 Others 1"]


def test_page_and_csv_follow_search_state_and_order(mixed, see, member_client):
    for query, names in [
        ({"sort": "rate"}, ["test_pay", "test_cart", "test_idle"]),
        ({"sort": "pulls", "state": "flaky"}, ["test_pay"]),
        ({"sort": "recent", "q": "shop A"}, ["test_cart", "test_pay"]),
        ({"state": "healthy"}, ["test_idle"]),
        ({"state": "healthy", "q": "pay"}, []),
        ({"q": "%"}, []),
    ]:
        assert see("/tests", **query).names == names
        assert [row["name"].rpartition("::")[2] for row in exported(member_client, **query)] == names


def test_the_csv_has_the_figures_of_the_page(history, flaky, member_client):
    row = exported(member_client)[0]
    assert [row[name] for name in ("state", "runs", "flakes", "flake_rate")] == ["flaky", "8", "2", "0.25"]
    assert row["first_seen_commit"] == flaky.first_failure.job.attempt.run.sha


def test_owners_are_shown_and_can_be_searched(history, flaky, see):
    history.repository.codeowners = "tests/ @acme/Payments"
    history.repository.save()
    assert see("/tests").rows[0].endswith("@acme/Payments")
    assert see("/tests", q="@acme/payments").names == ["test_pay"]
    assert see("/tests", q="@acme/search").names == []


def test_paging_shows_every_test_once(history, see):
    names = [f"test_{number:03}" for number in range(110)]
    history.main(dict.fromkeys(names))
    history.pull(1, {"test_070": KEY_ERROR})
    pages = [see("/tests", page=number) for number in (1, 2, 3, 4)]
    listed = [name for page in pages for name in page.names]
    assert (listed[0], sorted(listed)) == ("test_070", [*names, "test_cart", "test_pay"])
    assert "51–100 of 112" in pages[1].text
    assert pages[3].link("First page") == "?page=1"


def test_a_strip_has_only_the_runs_that_had_the_test(history, see):
    history.main()
    history.rerun(history.main({"test_pay": TIMEOUT}))
    history.main({"test_pay": SKIP})
    history.main(jobs={"lint": None})
    history.main(jobs={"test": quiet_pytest_log()})
    history.pull(1, {"test_pay": KEY_ERROR})
    [strip] = see("/tests", q="test_pay").root.xpath("//td/span[@class='strip']")
    assert [mark.get("class") for mark in strip] == ["passed", "flaked", "passed", "failed"]
    assert strip.get("aria-label") == "Last 4 runs: 2 passed, 1 flaked, 1 failed"


def test_a_tests_page_tells_its_ways_of_failing_apart(history, flaky, see):
    history.pull(1, {"test_pay": KEY_ERROR})
    page = see(f"/tests/{flaky.pk}")
    assert page.stat("Flake rate") == "22% (6.3–55%) 2 of 9 runs counted once for each job variant"
    timeout, key_error = map(words, page.card("How it fails").xpath(".//tbody/tr[th]"))
    assert ("TimeoutError: no reply" in timeout, "Flaky 2 times" in timeout) == (True, True)
    assert ("KeyError: 'rate'" in key_error, "Not a known flake 1 time" in key_error) == (True, True)
    assert len(see(page.charts["rate"]["data"][1]["customdata"][-1]).rows) == 3


def test_a_cell_of_the_grid_opens_its_try(history, see):
    history.main(jobs={"linux": {}, "windows": {}})
    history.main(jobs={"linux": {}})
    red = history.pull(1, jobs={"linux": {}, "windows": {"test_pay": KEY_ERROR}})
    grid = see(f"/tests/{history.test().pk}").card("By commit and variant")
    rows = {
        row[0].text: [cell.xpath("string(a/@title)") for cell in row[1:]] for row in grid.xpath(".//tbody/tr")
    }
    assert rows == {"linux": ["passed"] * 3, "windows": ["passed", "", "failed"]}
    path, _, anchor = grid.xpath(".//a[@title='failed']/@href")[0].partition("#")
    assert path == f"{SHOP}/runs/{red.run.key}"
    assert see(path).root.get_element_by_id(anchor)[0].get("title") == "Failed after 5 min"


def test_insights_give_a_hint_as_a_correlation_and_the_progress_of_a_fix(history, see):
    for number in range(24):
        results = {"test_pay": TIMEOUT} if number % 2 else {}
        attempt = history.main(jobs={"test (ubuntu)": {}, "test (windows)": results})
        if results:
            history.rerun(attempt, jobs={"test (windows)": {}})
    page = see(f"/tests/{history.test().pk}")
    page = see(page.root.xpath("//@hx-get")[0])
    for expected in (
        "on Windows",
        "a correlation",
        "clean runs needed",
        "A timeout.",
        "60 CI minutes",
        "pytest",
    ):
        assert expected in page.text
    assert "test (windows) 50% (31–69%), 12 of 24 runs" in page.text
    assert set(page.charts["duration"]["data"][0]["y"]) == {0.25}


def test_a_test_that_did_not_run_in_the_period_offers_all_time(history, flaky, see):
    history.now += timedelta(days=19)
    history.main({"test_pay": SKIP})
    page = see(f"/tests/{flaky.pk}", days=7)
    assert "didn't run in the last 7 days" in page.text
    assert (page.link("Show all time"), page.charts) == ("?days=all", {})


def test_a_test_that_never_failed_has_a_page_too(history, member_client):
    history.main()
    test = history.test()
    assert "never seen it fail" in Page(member_client.get(f"{SHOP}/tests/{test.pk}")).text
    assert "Median 250 ms" in Page(member_client.get(f"{SHOP}/tests/{test.pk}/insights")).text


def test_another_repositorys_things_are_not_found_here(history, member_client):
    other = History("acme/other")
    attempt = other.pull(1, {"test_pay": TIMEOUT})
    [judged] = other.judged(attempt)
    test, cluster, failure = judged.test.pk, judged.fingerprint.cluster_id, judged.failure.pk
    paths = [
        *(f"tests/{test}", f"tests/{test}/insights", f"tests/{test}/triage/note", f"tests/{10**30}"),
        *(f"clusters/{cluster}", f"clusters/{cluster}/insights", f"clusters/{cluster}/triage/note"),
        *(f"failures/{failure}", f"failures/{failure}/output", f"runs/{attempt.run.key}", "pulls/1"),
    ]
    assert {member_client.get(f"{SHOP}/{path}").status_code for path in paths} == {404}


def test_a_test_that_fails_without_flaking_does_not_read_as_healthy(history, see):
    history.main()
    history.pull(1, {"test_cart": KEY_ERROR})
    failing, passing = see("/tests").rows
    assert "Not flaky No flakes 1 failure" in failing
    assert "Healthy" in passing
    assert see(f"/tests/{history.test('test_cart').pk}").all("badge")[0] == "Not flaky"


@pytest.fixture
def renamed(history):
    """test_pay became test_paying. It has 11 runs on each of two variants, and most don't name it."""

    def logs(linux_failures=None):
        return {"linux": quiet_pytest_log(linux_failures), "windows": quiet_pytest_log()}

    history.main(jobs={"linux": {}, "windows": {}})
    history.rerun(history.main(jobs=logs({"test_pay": TIMEOUT})), jobs={"linux": quiet_pytest_log()})
    history.passing = {"test_paying": None, "test_cart": None}
    history.main(jobs={"linux": {}, "windows": {}})
    history.rerun(history.main(jobs=logs({"test_paying": TIMEOUT})), jobs={"linux": quiet_pytest_log()})
    history.main(jobs=logs(), times=7)
    triage.join(history.test("test_paying"), history.test("test_pay"), by="ann")
    return history.test("test_paying")


def test_a_joined_test_has_one_count_of_runs_wherever_it_is_given(renamed, see, member_client):
    page = see(f"/tests/{renamed.pk}")
    header = re.search(r"(\d+) of (\d+) runs", page.stat("Flake rate"))
    flakes, runs = int(header[1]), int(header[2])
    assert flakes == 2
    assert header[0] in page.charts["rate"]["data"][1]["hovertext"][-1]
    assert header[0] in see("/tests", q="test_paying").rows[0]
    assert header[0] in words(see().card("Fix these first"))

    [row] = exported(member_client, q="test_paying")
    assert (row["flakes"], row["runs"]) == (str(flakes), str(runs))
    answer = member_client.get(f"/api/v1/repos/acme/shop/tests/{renamed.pk}").json()
    assert (answer["flakes"], answer["runs"]) == (flakes, runs)

    by_variant = re.findall(
        r"(?:linux|windows) [^,]*, (\d+) of (\d+) runs", see(f"/tests/{renamed.pk}/insights").text
    )
    assert by_variant == [("2", "11"), ("0", "11")]
    assert runs == 22
