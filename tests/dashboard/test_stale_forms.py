"""A page that was opened before somebody saved must not undo that, nor lose what was typed into it."""

import pytest

from dashboard.models import Provider
from notifications import channels
from tests.dashboard.browsing import browser_of, form_in, open_form

SETTINGS = "/r/acme/shop/settings"
STALE = "has changed since you opened the page"


def two_tabs(user, url, action=None):
    client = browser_of(user)
    return open_form(client, url, action), open_form(client, url, action)


def test_a_stale_tab_does_not_make_a_repository_public_again(history, admin):
    shop = history.repository
    shop.is_public = True
    shop.save()
    stale, fresh = two_tabs(admin, SETTINGS)
    fresh.send(is_public=None)

    refused = stale.send(reruns_per_day="7")
    shop.refresh_from_db()
    assert STALE in refused.text
    assert not shop.is_public
    assert shop.reruns_per_day != 7

    assert form_in(refused, SETTINGS).send().status_code == 302
    shop.refresh_from_db()
    assert (shop.is_public, shop.reruns_per_day) == (False, 7)


def test_where_both_changed_a_value_the_second_sees_the_first_and_may_insist(history, admin):
    stale, fresh = two_tabs(admin, SETTINGS)
    fresh.send(rerun_mode="dry_run")
    refused = stale.send(rerun_mode="on")
    assert "changed meanwhile to: Dry run" in refused.text
    form_in(refused, SETTINGS).send()
    history.repository.refresh_from_db()
    assert history.repository.rerun_mode == "on"


def test_two_who_save_the_same_values_do_not_conflict(history, admin):
    first, second = two_tabs(admin, SETTINGS)
    assert first.send(is_public="on").status_code == 302
    assert second.send(is_public="on").status_code == 302


def test_a_form_with_a_mistake_is_still_checked_when_it_is_corrected(history, admin):
    stale, fresh = two_tabs(admin, SETTINGS)
    mistaken = form_in(stale.send(reruns_per_run="99"), SETTINGS)
    fresh.send(comments="on")
    assert STALE in mistaken.send(reruns_per_run="2").text


@pytest.fixture
def provider_tabs(admin):
    client = browser_of(admin)
    values = {"github-allowed": "acme, labs", "github-client_id": "id", "github-client_secret": "first"}
    assert open_form(client, "/people/sign-in", "/people/sign-in/github").send(**values).status_code == 302
    return two_tabs(admin, "/people/sign-in", "/people/sign-in/github")


def test_a_stale_tab_does_not_let_an_organization_back_in_and_keeps_the_typed_secret(provider_tabs):
    stale, fresh = provider_tabs
    fresh.send(**{"github-allowed": "acme"})
    refused = stale.send(**{"github-client_secret": "second"})
    again = form_in(refused, stale.action)
    assert (again.values["github-allowed"], again.values["github-client_secret"]) == (["acme"], ["second"])
    assert "no-store" in refused["Cache-Control"]
    assert Provider.objects.get().allowed == ["acme"]


def test_a_stale_tab_does_not_turn_a_provider_back_on(provider_tabs):
    stale, fresh = provider_tabs
    open_form(fresh.client, "/people/sign-in", "/people/sign-in/github/off").send()
    assert "It has been turned off." in stale.send().text
    assert not Provider.objects.get().is_on


def test_a_stale_role_button_does_not_toggle(admin, member):
    stale, fresh = two_tabs(admin, "/people", f"/people/{member.pk}/role")
    fresh.send()
    stale.send()
    assert stale.send(role="").status_code == 400
    member.refresh_from_db()
    assert member.is_admin


def test_a_button_for_something_that_is_gone_says_so(admin, member):
    form = open_form(browser_of(admin), "/people", f"/people/{member.pk}/role")
    member.delete()
    assert "Someone may have removed it" in form.send().text


def test_a_stale_tab_does_not_turn_issues_back_on(history, admin):
    open_form(browser_of(admin), SETTINGS, f"{SETTINGS}/issues").send(issues="on")
    stale, fresh = two_tabs(admin, SETTINGS, f"{SETTINGS}/issues")
    fresh.send(issues=None)
    refused = stale.send(issues_per_day="9")
    assert STALE in refused.text
    form_in(refused, stale.action).send()
    history.repository.refresh_from_db()
    assert (history.repository.issues_since, history.repository.issues_per_day) == (None, 9)


def test_a_stale_tab_does_not_undo_a_channels_filters(history, admin):
    channel = channels.save_channel(history.repository, "https://example.com/hook").channel
    stale, fresh = two_tabs(admin, f"{SETTINGS}/channels/{channel.pk}")
    one_event = stale.values["event_types"][:1]
    assert fresh.send(event_types=one_event, owners="@acme/payments").status_code == 302
    refused = stale.send(label="Payments")
    assert STALE in refused.text
    form_in(refused, stale.action).send()
    channel.refresh_from_db()
    assert (channel.label, channel.owners, channel.event_types) == ("Payments", ["@acme/payments"], one_event)


def test_a_stale_tab_shows_the_newer_note_as_text_and_keeps_its_own(history, member):
    history.main()
    test = history.repository.tests.first()
    stale, fresh = two_tabs(member, f"/r/acme/shop/tests/{test.pk}/triage/note")
    fresh.send(note="<b>Newer</b>\r\n100%")
    refused = stale.send(note="Older")
    test.refresh_from_db()
    assert test.note == "<b>Newer</b>\n100%"
    assert '"note-text">This was changed meanwhile to: &lt;b&gt;Newer&lt;/b&gt;\n100%' in refused.text
    assert form_in(refused, stale.action).values["note"] == ["Older"]


def test_extending_a_quarantine_to_a_flake_that_is_gone_is_refused_on_its_own_page(history, member_client):
    history.flake(times=2, clean=3)
    history.summarise()
    test = history.repository.tests.get(title="test_pay")
    response = member_client.post(f"/r/acme/shop/tests/{test.pk}/triage/extend-quarantine", {"ways": "0"})
    assert response.status_code == 400
    assert "Choose from those listed" in response.text
