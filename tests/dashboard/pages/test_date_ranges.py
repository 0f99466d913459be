"""Pages of a history that is years old, with a long gap in it."""

import csv
import io
from datetime import UTC, date, datetime, timedelta

import pytest
from django.utils import timezone

from history import retention
from tests.builders import TIMEOUT
from tests.dashboard.pages.reading import SHOP, Page, words

JANUARY = {"since": "2020-01-01", "until": "2020-01-31"}
API = "/api/v1/repos"


def go_to(history, day):
    history.now = datetime.fromisoformat(f"{day} 09:00+00:00")


@pytest.fixture
def old(history):
    """A flake in 1 of 1 run in December 2019 and in 1 of 3 in January 2020. Then nothing until last week."""
    go_to(history, "2019-12-31")
    history.rerun(history.main({"test_pay": TIMEOUT}))
    go_to(history, "2020-01-01")
    history.main()
    go_to(history, "2020-01-04")
    history.main()
    go_to(history, "2020-01-31")
    history.rerun(history.main({"test_pay": TIMEOUT}))
    history.now = datetime.now(UTC) - timedelta(days=7)
    history.main({"test_added": None})
    history.summarise()


def chosen(page):
    return page.root.xpath("//select[@name='days']/option[@selected]/text()")


def test_dates_are_compared_with_as_many_days_before(old, member_client):
    for path in (SHOP, "/", "/owner-figures/none"):
        page = Page(member_client.get(path, JANUARY))
        assert "1 of 3 runs" in page.all("stat")[0], path
        assert "Down from 100%" in page.all("stat")[0], path
        assert "Period before: 1 Dec to 31 Dec 2019" in page.text, path
        assert page.charts["rate"]["data"][1]["x"][-1] == "2020-01-31", path


def test_a_single_day_is_not_taken_for_all_time(old, member_client):
    for path in (SHOP, "/", "/owner-figures/none"):
        page = Page(member_client.get(path, {"since": "2020-01-01", "until": "2020-01-01"}))
        assert "0 of 1 run" in page.all("stat")[0], path
        assert "Down from 100%" in page.all("stat")[0], path
        assert "Period before: 31 Dec 2019" in page.text, path


def test_the_csvs_and_the_api_take_dates(old, member_client):
    def first_row(path):
        return next(csv.DictReader(io.StringIO(member_client.get(path, JANUARY).getvalue().decode())))

    assert first_row(f"{SHOP}/tests.csv")["runs"] == "3"
    for path in ("/repositories.csv", "/owners.csv"):
        row = first_row(path)
        assert (row["runs"], row["runs_before"]) == ("3", "1")
    overview = member_client.get(f"{API}/acme/shop", JANUARY).json()
    assert (overview["totals"]["runs"], overview["before"]["runs"]) == (3, 1)
    assert member_client.get(f"{API}/acme/shop/runs", JANUARY).json()["count"] == 3
    assert member_client.get(API, JANUARY).json()["items"][0]["runs"] == 3


def test_only_tests_that_ran_on_those_days_are_listed(old, see):
    assert see("/tests", **JANUARY).names == ["test_pay", "test_cart"]
    assert "test_added" in see("/tests", days="all").names


def test_the_overview_lists_what_changed_on_those_days(old, history, see):
    history.repository.tests.update(state="resolved", state_since=datetime(2020, 2, 1, tzinfo=UTC))
    assert "test_pay" not in words(see(**JANUARY).card("Resolved on these days"))
    assert "test_pay" in words(see(since="2020-01-01", until="2020-02-01").card("Resolved on these days"))


def test_links_and_menus_keep_the_dates_until_another_period_is_chosen(old, history, see, member_client):
    dates = "since=2020-01-01&until=2020-01-31"
    assert Page(member_client.get("/", JANUARY)).link("acme/shop") == f"{SHOP}?{dates}"
    page = see(f"/tests/{history.test().pk}", **JANUARY)
    assert page.link("Clusters") == f"{SHOP}/clusters?{dates}"
    assert page.link("Every run in which it failed").endswith(f"runs?days=all&test={history.test().pk}")

    [menus] = see("/runs", **JANUARY).root.xpath("//form[select/@name='days']")
    assert chosen(see("/runs", **dict(menus.form_values()))) == ["1 Jan to 31 Jan 2020"]
    menus.fields["days"] = "90"
    assert chosen(see("/runs", **dict(menus.form_values()))) == ["Last 90 days"]


def test_after_a_click_on_a_chart_the_menu_names_that_point_s_dates(old, see):
    for query in ({"days": "2020-01-01..2020-01-31"}, JANUARY):
        address = see(**query).charts["rate"]["data"][1]["customdata"][0]
        page = see(address)
        assert (chosen(page), len(page.rows)) == (["26 Dec 2019 to 1 Jan 2020"], 1)


def test_dates_in_a_gap_lead_to_the_nearest_runs(old, see):
    page = see(since="2020-06-01", until="2020-06-10")
    assert "No runs from 1 Jun to 10 Jun 2020" in page.text
    assert page.link("Show 22 Jan to 31 Jan 2020") == "?since=2020-01-22&until=2020-01-31"


def test_days_that_are_yet_to_come_do_not_lengthen_the_period_before(old, see):
    today = timezone.now().date()
    page = see(since=today - timedelta(days=9), until=date.max)
    assert page.root.xpath("//input[@type='date']/@value")[1] == str(today)


def test_figures_outlive_the_runs_that_retention_deleted(old, history, see):
    history.repository.runs.update(received_at=datetime(2020, 2, 1, tzinfo=UTC))
    retention.prune(days=30)
    dates = {"since": "2020-01-02", "until": "2020-01-10"}
    assert "0 of 1 run" in see(**dates).stat("Runs that a flake turned red")
    assert "deleted to save space" in see("/runs", **dates).text


@pytest.mark.parametrize(
    ("since", "until", "cause"),
    [
        ("2020-02-01", "2020-01-01", "The first day, 1 Feb 2020, is after the last, 1 Jan 2020."),
        ("0020-01-01", "2020-01-01", "must be in 1970 or later"),
        ("9999-01-01", "9999-12-31", "is in the future"),
        ("2020-01-01", None, "Give both dates"),
        ("2020-02-30", "03/04/2020", "date"),
    ],
)
def test_bad_dates_are_explained_on_a_page_and_refused_elsewhere(history, member_client, since, until, cause):
    query = {"since": since, "until": until} if until else {"since": since}
    for path in ("/", f"{SHOP}/tests"):
        page = Page(member_client.get(path, query))
        assert cause in page.all("warning")[0]
        assert chosen(page) == ["Last 30 days"]
    assert member_client.get(page.link("CSV")).status_code == 200
    for path in (f"{SHOP}/tests.csv", "/repositories.csv", "/owners.csv", API, f"{API}/acme/shop/tests"):
        response = member_client.get(path, query)
        assert (response.status_code, cause in response.text) == (400, True), path


def test_the_first_point_of_a_rolling_rate_covers_as_many_days_as_the_others(old, history, member_client):
    for path in (SHOP, f"{SHOP}/tests/{history.test().pk}", "/", "/owner-figures/none"):
        page = Page(member_client.get(path, {"since": "2020-01-04", "until": "2020-01-04"}))
        [tooltip] = page.charts["rate"]["data"][1]["hovertext"]
        assert tooltip.startswith("<b>29 Dec 2019 to 4 Jan 2020</b><br>33%: 1 of 3 runs"), path


def test_a_first_week_that_the_period_cuts_short_is_made_whole(old, see):
    line = see(since="2020-01-04", until="2020-04-25").charts["rate"]["data"][1]
    assert line["name"] == "Rolling 4-week rate"
    assert line["hovertext"][0].startswith("<b>8 Dec 2019 to 4 Jan 2020</b><br>33%: 1 of 3 runs")


def test_a_line_crosses_a_few_idle_days_but_no_longer_gap_and_its_axis_has_the_year(old, see):
    chart = see(**JANUARY).charts["rate"]
    band, line = chart["data"]
    assert line["x"] == ["2020-01-01", "2020-01-04", None, "2020-01-31"]
    assert band["y"].count(None) == 1
    assert "%Y" in chart["layout"]["xaxis"]["tickformat"]
    assert see(days="all").charts["rate"]["data"][1]["y"].count(None) == 1


def test_the_line_of_durations_breaks_too(history, see):
    for day in ("2020-01-01", "2020-03-01"):
        go_to(history, day)
        history.main(times=10)
    page = see(f"/tests/{history.test().pk}/insights", days="all")
    assert [bool(time) for time in page.charts["duration"]["data"][0]["x"]] == [True, False, True]
