import csv
import io
from datetime import timedelta

import pytest
from django.db.models import F
from django.test import Client
from django.utils import timezone

from analysis.stats.rates import Rate
from github_api.models import Connection
from history import store, triage
from history.models import Job, Quarantine, Repository
from history.queries.comparison import Comparison, LikeForLike
from ingest import tokens
from tests.builders import KEY_ERROR, RETRIED, TIMEOUT, History
from tests.dashboard.pages.reading import Page, words

TREND = "Share of runs that a flake turned red, over time"


def flaky_repository(name, codeowners="", days_ago=20, **fields):
    """Two runs, of which test_pay turns one red as a flake: that of pull request 1."""
    history = History(name, days_ago=days_ago)
    Repository.objects.filter(pk=history.repository.pk).update(codeowners=codeowners, **fields)
    history.main()
    history.rerun(history.pull(1, {"test_pay": TIMEOUT}))
    history.summarise()
    return history


def quarantine(test, owner):
    return triage.quarantine(
        test, owner=owner, reason="Slow.", expires_at=timezone.now() + timedelta(9), by="ada"
    )


def csv_rows(response):
    return list(csv.DictReader(io.StringIO(response.text)))


def gauges(client):
    lines = client.get("/metrics").text.splitlines()
    return {line.split()[0]: float(line.split()[1]) for line in lines if "{repository=" in line}


@pytest.fixture
def visit(member_client):
    return lambda path, **query: Page(member_client.get(path, query))


def test_an_admin_with_no_repository_is_led_to_the_first_run(admin_client, visit):
    assert admin_client.get("/")["Location"] == "/start"
    assert "An admin can add one" in visit("/").text


def test_the_flakiest_comes_first_and_what_is_missing_is_never_a_zero(visit, member_client):
    flaky_repository("acme/shop")
    calm, old, silent = History("acme/calm"), History("acme/old", days_ago=100), History("acme/silent")
    calm.main()
    old.main()
    silent.main(jobs={"build": b"Done."})
    for history in (calm, old, silent):
        history.summarise()
    History("acme/waiting").main()
    empty = store.add_repository("acme/empty")
    Connection.objects.create(repository=empty, since=timezone.now(), problem="It is hidden.")

    page = visit("/")
    assert page.rows == [
        f"acme/shop 50% (9.5–91%) 1 of 2 runs Nothing to compare {TREND} 5 1 0",
        f"acme/calm 0% (0–79%) 0 of 1 run Nothing to compare {TREND} 0 0 0",
        "acme/empty Out of date No runs yet",
        "acme/old No runs in the last 30 days 0 0",
        f"acme/silent 0% (0–79%) 0 of 1 run Nothing to compare {TREND} 0 No tests named",
        "acme/waiting Its runs aren't summed up yet",
    ]
    assert page.link("acme/old") == "/r/acme/old?days=all"
    assert page.stat("Flaky tests now") == "1 and 0 broken; not known in 3 repositories"
    assert "may be missing from 1 of these repositories" in visit("/owners/none").text
    assert "No runs to add up in the last 7 days" in visit("/", days=7).text

    exported = {row["repository"]: row for row in csv_rows(member_client.get("/repositories.csv"))}
    assert list(exported["acme/shop"].values())[1:] == [
        "no",
        "2",
        "1",
        "0.5",
        "0",
        "",
        "",
        "1",
        "5",
        "1",
        "0",
        "0",
    ]
    assert list(exported["acme/empty"].values())[2:] == ["0", "", "", "0", "", "", "", "", "", "", ""]
    known = gauges(member_client)
    assert known['flakeboard_flaky_run_ratio{repository="acme/shop",simulated="false"}'] == 0.5
    assert known['flakeboard_flaky_tests{repository="acme/shop",simulated="false"}'] == 1
    assert {name for name in known if "acme/empty" in name or "acme/waiting" in name} == {
        'flakeboard_stale{repository="acme/empty"}',
        'flakeboard_stale{repository="acme/waiting"}',
    }
    assert [name for name in known if "acme/old" in name and "run" in name] == []


def test_the_totals_and_an_owner_of_everything_agree_with_the_overview(visit):
    history = flaky_repository("acme/shop", "* @acme/all", days_ago=40)
    history.now += timedelta(days=20)
    history.rerun(history.pull(2, {"test_pay": TIMEOUT, "test_cart": TIMEOUT}))
    history.pull(2, {"test_pay": TIMEOUT, "test_tax": KEY_ERROR})
    history.rerun(history.pull(3, {"test_cart": TIMEOUT}))
    history.pull(4, {"test_cart": RETRIED})
    history.summarise()

    for days in (30, 90, "all"):
        overview = visit("/r/acme/shop", days=days)
        first = visit("/", days=days)
        owner = visit("/owner-figures/@acme/all", days=days)
        share = overview.stat("Runs that a flake turned red")
        assert first.stat("Runs that a flake turned red").replace(", in 1 repository", "") == share
        assert owner.stat("Runs that their flakes turned red") == share
        for label in ("CI minutes lost", "Hidden by retries"):
            assert first.stat(label) == overview.stat(label)
        assert owner.stat("CI minutes lost").split()[0] == overview.stat("CI minutes lost").split()[0]
        pulls = overview.stat("Pull requests blocked")
        assert visit("/owner-table", days=days).stat("Pull requests blocked") == pulls
        assert owner.stat("Pull requests blocked").replace("their flakes", "a flake") == pulls
        for page in (first, owner):
            assert page.charts["rate"]["data"][1]["y"] == overview.charts["rate"]["data"][1]["y"]
    assert visit("/").charts["rate"]["data"][2]["y"] == [0.5, 0.5]


def test_an_owner_is_added_up_across_repositories(visit, member_client):
    shop = flaky_repository("acme/shop", "/tests/ @Acme/Pay @ada")
    flaky_repository("acme/api", "* @acme/pay\n/docs/ @acme/docs")
    site = flaky_repository("acme/site")
    quarantine(shop.test(), owner="Someone")
    quarantine(site.test(), owner="@ada")
    Quarantine.objects.filter(test=site.test()).update(expires_at=timezone.now())

    table = visit("/owner-table", days=90)
    assert table.rows == [
        "@acme/pay 50% (15–85%) 2 of 4 runs Nothing to compare 2 10 2 0 1",
        "@ada 50% (9.5–91%) 1 of 2 runs Nothing to compare 1 5 1 0 1 overdue 2",
        "No owner 17% (3.0–56%) 1 of 6 runs Nothing to compare 1 5 1 0 1 overdue 1",
    ]
    assert table.stat("Pull requests blocked").startswith("3 ")
    assert "no CODEOWNERS file for 1 repository" in table.text

    page = visit(table.link("@acme/pay").partition("?")[0], days=90)
    assert "in 2 repositories" in page.text
    figures = Page(member_client.get(page.root.xpath("//@hx-get")[0]))
    assert figures.link("test_pay") == f"/r/acme/shop/tests/{shop.test().pk}?days=90"
    assert words(figures.card("Tests to fix")).count("Flaky 1 1 1 5") == 2
    assert "Slow. acme/shop Someone" in words(figures.card("Quarantines"))
    assert "acme/site @ada Overdue" in words(visit("/owner-figures/@ADA").card("Quarantines"))
    assert "We know of no flaky or broken test of theirs" in visit("/owner-figures/@acme/docs").text
    for path in ("/owners/@acme", "/owner-figures/@acme", "/owners/%00"):
        assert member_client.get(path).status_code == 404


def test_an_owner_who_gains_a_calm_repository_is_not_shown_as_better(visit):
    flaky_repository("acme/shop", "* @acme/pay", days_ago=40)
    calm = flaky_repository("acme/calm", "* @acme/pay")
    calm.repository.rollups.update(runs=500)
    assert visit("/owner-table").root.xpath("//td/span[starts-with(@class, 'change')]/@class") == [
        "change plain"
    ]
    assert "we can't compare" in visit("/owner-figures/@acme/pay").text


def test_an_owners_page_counts_a_tests_flakes_as_its_rate_does(visit):
    history = flaky_repository("acme/shop", "* @acme/pay")
    history.rerun(history.rerun(history.pull(2, {"test_pay": TIMEOUT}), {"test_pay": TIMEOUT}))
    history.summarise()
    assert history.repository.failures.counted().filter(is_flake=True).count() == 3
    assert "2 of 3 runs" in visit(f"/r/acme/shop/tests/{history.test().pk}").stat("Flake rate")
    assert "Flaky 2 2 2 15" in words(visit("/owner-figures/@acme/pay").card("Tests to fix"))


def test_a_renamed_test_is_its_new_owners(visit):
    history = flaky_repository("acme/shop", "* @old\n/new.py @new")
    renamed = history.test("test_cart")
    history.repository.tests.filter(pk=renamed.pk).update(file="new.py")
    history.repository.tests.filter(title="test_pay").update(joined_to=renamed)
    assert visit("/owner-table").rows == ["@new 50% (9.5–91%) 1 of 2 runs Nothing to compare 1 5 0 0 0"]


def test_time_that_no_report_gave_is_not_zero_minutes(visit):
    history = History()
    red = history.pull(1, {"test_pay": TIMEOUT})
    history.rerun(red)
    Job.objects.update(finished_at=F("started_at"))
    history.summarise()
    for path in ("/", "/owner-figures/none"):
        assert visit(path).stat("CI minutes lost").startswith("Not known")


def test_simulated_figures_are_labelled_and_never_join_real_ones(visit, member_client):
    flaky_repository("demo/shop", "* @demo", is_simulated=True)
    assert "These figures are simulated" in visit("/").text
    assert visit("/owners/@demo").all("simulated") == ["Simulated data"]
    assert "owners-simulated.csv" in member_client.get("/owners.csv")["Content-Disposition"]
    assert all('simulated="true"' in name for name in gauges(member_client))

    flaky_repository("acme/shop", "* @acme/pay")
    page = visit("/")
    assert "leave out the simulated repository" in page.text
    assert "1 of 2 runs" in page.stat("Runs that a flake turned red")
    assert visit("/owner-table").names == ["@acme/pay"]
    assert [row["simulated"] for row in csv_rows(member_client.get("/repositories.csv"))] == ["no", "yes"]
    assert not [name for name in gauges(member_client) if "demo" in name]


def test_only_what_the_visitor_may_read_is_counted(db, client):
    flaky_repository("acme/open", "* @acme/pay", is_public=True)
    private = flaky_repository("acme/private", "* @acme/pay @acme/secret")
    quarantine(private.test(), owner="@acme/pay")

    assert "1 of 2 runs" in Page(client.get("/")).stat("Runs that a flake turned red")
    assert Page(client.get("/owner-table")).rows == [
        "@acme/pay 50% (9.5–91%) 1 of 2 runs Nothing to compare 1 5 1 0 0"
    ]
    for path in ("/owner-figures/@acme/pay", "/owners.csv", "/repositories.csv"):
        text = client.get(path).text
        assert ("private" in text, "secret" in text) == (False, False)
    assert client.get("/owners/@acme/secret").status_code == 404
    with_token = Client(headers={"Authorization": f"Bearer {tokens.create(private.repository)}"})
    assert {name.split('"')[1] for name in gauges(with_token)} == {"acme/private"}


def test_an_owners_name_stays_text(visit, member_client):
    owner = '=1+1<marquee>"@example.com'
    flaky_repository("acme/shop", f"* {owner} @ada")
    assert [row["owner"] for row in csv_rows(member_client.get("/owners.csv"))] == [f"'{owner}", "'@ada"]
    table = visit("/owner-table")
    for page in (table, visit(table.link(owner))):
        assert (owner in page.text, "<marquee" in page.html) == (True, False)


def test_adding_a_calm_repository_is_not_progress():
    steady = Comparison(now=Rate(20, 100), before=Rate(20, 100))
    added = Comparison(now=Rate(0, 900), before=Rate(0, 0))
    mended = Comparison(now=Rate(0, 900), before=Rate(200, 900))
    assert not LikeForLike([steady, added]).has_changed
    assert LikeForLike([steady, added]).direction == (
        "About as flaky as in the period before: the difference could be chance."
        " That is of the one repository with runs in both: 20% then, 20% now."
    )
    assert "we can't compare" in LikeForLike([added]).direction
    assert LikeForLike([steady, mended]).has_changed
    assert LikeForLike([steady, mended]).direction.startswith("Getting better")
