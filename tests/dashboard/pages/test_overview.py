from datetime import timedelta

from django.utils import timezone

from history.models import Attempt, AutomationEvent
from ingest.models import Connection
from tests.builders import KEY_ERROR, RETRIED, TIMEOUT
from tests.dashboard.pages.reading import SHOP, Page, words


def test_the_totals_count_what_flakes_cost(history, flaky, see):
    history.rerun(history.pull(1, {"test_pay": TIMEOUT}))
    history.pull(2, {"test_cart": KEY_ERROR})
    history.main({"test_cart": RETRIED})
    page = see()
    assert page.stat("Runs that a flake turned red") == "27% (9.7–57%) 3 of 11 runs"
    assert page.stat("Pull requests blocked").startswith("1 ")
    assert page.stat("CI minutes lost").startswith("15 and 3 re-runs")
    assert page.stat("Hidden by retries").startswith("1 run ")
    assert page.names[0] == "test_pay"


def test_only_a_difference_beyond_chance_is_called_better(history, see):
    history.flake(times=5, clean=1)
    history.now += timedelta(days=15)
    history.main()
    page = see(days=12)
    assert "the difference could be chance" in page.text
    assert set(page.root.xpath("//*[starts-with(@class, 'change')]/@class")) == {"change plain"}
    history.main(times=9)
    page = see(days=12)
    assert "Getting better" in page.text
    assert page.stat("Runs that a flake turned red").endswith("Down from 50%")
    assert page.root.xpath("//*[starts-with(@class, 'change')]/@class")[0] == "change good"


def test_rescued_builds_are_those_really_let_through(history, flaky, see):
    def intervene(kind, *, then_green=False, passed=True, is_dry_run=False, conclusion="success"):
        attempt = history.pull(1, {"test_pay": TIMEOUT})
        Attempt.objects.filter(pk=attempt.pk).update(conclusion=conclusion)
        history.rerun(attempt, {} if then_green else {"test_pay": TIMEOUT})
        for _ in range(2):
            AutomationEvent.objects.create(
                repository=history.repository,
                run=attempt.run,
                attempt_number=1,
                kind=kind,
                passed=passed,
                is_dry_run=is_dry_run,
                reason="It is in quarantine.",
            )
        return attempt.run

    intervene("gate", is_dry_run=True)
    intervene("gate", passed=False)
    intervene("gate", conclusion="failure")
    intervene("rerun", conclusion="failure")
    assert see().stat("Builds rescued").startswith("0 ")
    intervene("rerun", then_green=True, conclusion="failure")
    run = intervene("gate")
    assert see().stat("Builds rescued").startswith("2 ")
    assert "The gate passed attempt 1 It is in quarantine." in see(f"/runs/{run.key}").text


def test_each_bar_leads_to_just_as_many_runs(history, flaky, see):
    history.pull(1, {"test_pay": TIMEOUT})
    history.now += timedelta(days=2)
    history.pull(2, {"test_pay": TIMEOUT, "test_cart": KEY_ERROR})
    history.pull(3, {"test_pay": TIMEOUT})
    bars = see().charts["verdicts"]["data"]
    assert {bar["name"]: sum(bar["y"]) for bar in bars} == {"New": 2, "Known flake": 3}
    for bar in bars:
        for height, address in zip(bar["y"], bar["customdata"], strict=True):
            assert len(see(address).rows) == height


def test_the_rate_chart_leads_to_the_runs_that_flakes_turned_red(history, flaky, see):
    history.pull(1, {"test_cart": KEY_ERROR})
    line = see().charts["rate"]["data"][1]
    assert "22%: 2 of 9 runs" in line["hovertext"][-1]
    assert len(see(line["customdata"][-1]).rows) == 2


def test_new_and_resolved_flakes_are_listed(history, see):
    history.flake("test_cart", times=4, clean=1)
    history.now += timedelta(days=17)
    history.main(times=20)
    history.flake("test_pay", times=1, clean=1)
    page = see()
    assert "test_pay" in words(page.card("New this week"))
    assert "test_cart" in words(page.card("Recently resolved"))
    assert page.names == ["test_pay"]


def test_a_period_with_no_runs_says_so_and_offers_all_time(history, see):
    assert "No runs yet" in see().text
    history.main()
    for path in ("", "/tests", "/clusters", "/runs"):
        page = see(path, days=7, workflow="ci.yml")
        assert "No runs in the last 7 days" in page.text
        assert page.link("Show all time") == "?days=all"
    assert see(days="all").stat("Runs that a flake turned red").endswith("0 of 1 run")


def test_runs_that_are_not_summed_up_yet_do_not_look_like_none(history, member_client):
    history.main()
    assert "aren't summed up yet" in Page(member_client.get(SHOP)).text


def test_filters_narrow_the_figures_and_follow_every_link(history, flaky, see):
    history.pull(1)
    page = see(branch=":changes", days=90)
    assert page.stat("Runs that a flake turned red").endswith("0 of 1 run")
    assert page.link("Clusters") == f"{SHOP}/clusters?days=90&branch=%3Achanges"
    assert page.root.xpath("//option[@selected]/text()") == ["Last 90 days", "Pull requests"]
    assert "No runs" in see(workflow="nightly.yml").text


def test_the_latest_run_that_is_still_red_is_a_click_away(history, flaky, see):
    assert "Is it mine?" not in see().text
    history.pull(1, {"test_cart": KEY_ERROR})
    red = history.pull(2, {"test_cart": KEY_ERROR}).run
    history.rerun(history.pull(3, {"test_pay": TIMEOUT}))
    link = see().root.xpath("//p[starts-with(., 'Is it mine?')]/a/@href")[0]
    assert link == f"{SHOP}/runs/{red.key}"


def test_a_connection_that_cannot_read_is_not_passed_off_as_no_runs(history, see):
    Connection.objects.create(repository=history.repository, since=timezone.now(), problem="It is hidden.")
    page = see()
    assert "New results may be missing" in page.text
    assert "No runs yet" not in page.text
    assert page.link("See its status") == f"{SHOP}/status"
