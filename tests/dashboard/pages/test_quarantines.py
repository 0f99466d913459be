"""Changing a quarantine, and what is shown of one that "never excuse" overrules."""

import csv
import io
from datetime import timedelta

import pytest
from django.utils import timezone

from history import triage
from history.models import AutomationEvent, Cluster, NewsItem, Quarantine
from tests.builders import KEY_ERROR, TIMEOUT
from tests.dashboard.browsing import form_in, open_form
from tests.dashboard.pages.reading import SHOP, words
from verdicts.brief import write_brief
from verdicts.gate import quarantines_of
from verdicts.news.quarantines import record_expiring_quarantines

BY = {"by": "ada"}


def quarantine(test, owner="@ada"):
    expires_at = timezone.now() + timedelta(days=2)
    triage.quarantine(test, owner=owner, reason="Slow", expires_at=expires_at, **BY)
    return triage.current_quarantine(test)


def test_changing_the_owner_changes_nothing_else(flaky, member_client):
    before = quarantine(flaky)
    open_form(member_client, f"{SHOP}/tests/{flaky.pk}/triage/quarantine").send(owner="@bo")
    after = triage.current_quarantine(flaky)
    assert (after.owner, after.expires_at, after.created_at) == ("@bo", before.expires_at, before.created_at)
    assert after.excused_fingerprints == before.excused_fingerprints


def test_an_overdue_quarantine_is_offered_more_time(flaky, member_client):
    quarantine(flaky)
    Quarantine.objects.update(expires_at=timezone.now())
    open_form(member_client, f"{SHOP}/tests/{flaky.pk}/triage/quarantine").send()
    assert triage.current_quarantine(flaky).expires_at > timezone.now() + timedelta(days=29)


@pytest.mark.parametrize("had_one", [False, True])
def test_a_stale_tab_does_not_replace_a_newer_quarantine(flaky, member_client, had_one):
    if had_one:
        quarantine(flaky)
    path = f"{SHOP}/tests/{flaky.pk}/triage/quarantine"
    stale = open_form(member_client, path)
    quarantine(flaky, owner="@bo")
    refused = stale.send(owner="@cy", reason="Mine")
    assert (refused.status_code, triage.current_quarantine(flaky).owner) == (400, "@bo")
    assert "changed meanwhile to: @bo" in refused.text
    form_in(refused, path).send()
    assert triage.current_quarantine(flaky).owner == "@cy"


def test_a_stale_tab_does_not_release_a_newer_quarantine(flaky, member_client):
    quarantine(flaky)
    path = f"{SHOP}/tests/{flaky.pk}/triage/release"
    stale = open_form(member_client, f"{SHOP}/quarantine", path)
    quarantine(flaky, owner="@bo")
    refused = stale.send()
    assert "It is owned by @bo" in refused.text
    assert triage.current_quarantine(flaky)
    form_in(refused, path).send()
    assert triage.current_quarantine(flaky) is None


def test_a_release_that_is_sent_twice_shows_no_error(flaky, member_client):
    quarantine(flaky)
    form = open_form(member_client, f"{SHOP}/quarantine", f"{SHOP}/tests/{flaky.pk}/triage/release")
    assert [form.send().status_code, form.send().status_code] == [302, 302]


@pytest.mark.parametrize("marked", ["test", "cluster"])
def test_never_excuse_suspends_a_quarantine_wherever_it_is_shown(history, flaky, see, member_client, marked):
    def in_api():
        return member_client.get("/api/v1/repos/acme/shop/quarantine").json()["count"]

    def in_csv():
        row = next(csv.DictReader(io.StringIO(member_client.get("/owners.csv").text)))
        return row["quarantines"], row["suspended_quarantines"]

    history.repository.codeowners = "tests/ @ada"
    history.repository.save()
    quarantine(flaky)
    red = history.pull(1, {"test_pay": TIMEOUT})
    action = triage.set_never_excuse(flaky if marked == "test" else Cluster.objects.get(), True, **BY)

    page = see(f"/tests/{flaky.pk}")
    assert ("Its quarantine is suspended" in page.text, "In quarantine until" in page.text) == (True, False)
    assert "Suspended" in see("/quarantine").rows[0]
    assert "Suspended" in member_client.get("/owner-figures/@ada").text
    assert in_csv() == ("1", "1")
    assert "In quarantine" not in write_brief(flaky)
    assert (in_api(), quarantines_of(history.repository, history.judged(red))) == (0, {})
    record_expiring_quarantines()
    assert not NewsItem.objects.exists()

    triage.undo(action, **BY)
    assert "In quarantine until" in see(f"/tests/{flaky.pk}").text
    assert (in_api(), len(quarantines_of(history.repository, history.judged(red)))) == (1, 1)
    assert in_csv() == ("1", "0")


def test_a_suspended_quarantine_is_not_overdue_since_more_time_would_not_help(history, flaky):
    quarantine(flaky)
    Quarantine.objects.update(expires_at=timezone.now())
    triage.set_never_excuse(flaky, True, **BY)
    assert [entry.is_overdue for entry in triage.quarantine_list(history.repository)] == [False]


def test_a_quarantine_says_which_of_its_errors_is_never_excused(history, flaky, see, member_client):
    history.flake(text=KEY_ERROR, times=1, clean=1)
    quarantine(history.test())
    triage.set_never_excuse(Cluster.objects.latest("pk"), True, **BY)
    assert "KeyError: 'rate' still blocks" in see(f"/tests/{flaky.pk}").text
    [item] = member_client.get("/api/v1/repos/acme/shop/quarantine").json()["items"]
    assert item["errors"] == ["TimeoutError: no reply"]


def test_part_of_a_name_joins_nothing_until_the_test_is_confirmed(history, flaky, send):
    test = history.test("test_cart")
    path = f"/tests/{test.pk}/triage/join"
    card = send(path, status=400, old="pay").card("Is this its old name?")
    assert not test.aliases.exists()
    assert "test_pay The two have run in the same job" in words(card)
    send(path, old=card.xpath(".//button/@value")[0])
    assert test.aliases.get() == flaky


@pytest.mark.parametrize(
    ("kind", "is_dry_run", "warns"),
    [("rerun", False, True), ("gate", True, True), ("gate", False, False), ("check", False, False)],
)
def test_pages_warn_until_something_enforces_a_quarantine(flaky, member_client, kind, is_dry_run, warns):
    quarantine(flaky)
    AutomationEvent.objects.create(
        repository=flaky.repository, attempt_number=1, kind=kind, is_dry_run=is_dry_run, passed=False
    )
    for page in (f"{SHOP}/quarantine", f"{SHOP}/tests/{flaky.pk}/triage/quarantine"):
        assert ("A quarantine alone doesn't turn a build green" in member_client.get(page).text) == warns
