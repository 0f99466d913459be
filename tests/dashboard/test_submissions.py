"""A double click or a reload sends a form twice. It is carried out once, and both get the same answer."""

import copy
import re
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from django.contrib import auth
from django.db.models import F

from dashboard import links, submissions
from dashboard.models import FormSubmission, PersonalToken, User
from history.models import Test, TriageAction
from tests.dashboard.browsing import browser_of, open_form

PASSWORD = "correct horse battery"
pytestmark = pytest.mark.django_db


def double_click(form, first_cookies_arrive=False, **values):
    """Return the second response. A browser drops the first, with or without its cookies."""
    cookies = copy.deepcopy(form.client.cookies)
    form.send(**values)
    if not first_cookies_arrive:
        form.client.cookies = cookies
    return form.send(**values)


def let_pass(time):
    FormSubmission.objects.update(finished_at=F("finished_at") - time, expires_at=F("expires_at") - time)


def who(client):
    return auth.get_user(client).get_username()


def personal_token_in(response):
    return re.search(r"fbp_\w+", response.text)[0]


@pytest.fixture
def link(admin):
    return urlsplit(links.make_link()).path


@pytest.fixture
def token_form(member):
    return open_form(browser_of(member), "/account/tokens")


@pytest.mark.parametrize("first_cookies_arrive", [False, True])
def test_a_double_click_on_a_link_signs_in(link, first_cookies_arrive):
    form = open_form(browser_of(), link)
    assert double_click(form, first_cookies_arrive)["Location"] == "/account"
    assert who(form.client) == "admin"
    assert form.client.cookies["flakeboard_session"]["httponly"]


def test_the_link_is_used_up_for_another_browser_even_with_the_same_form(link):
    form = open_form(browser_of(), link)
    other = open_form(browser_of(), link)
    form.send()
    assert other.send().status_code == 410
    assert other.send(**form.values).status_code == 403
    assert who(other.client) == ""


def test_the_link_is_used_up_for_the_same_browser_a_moment_later(link):
    form = open_form(browser_of(), link)
    cookies = copy.deepcopy(form.client.cookies)
    form.send()
    let_pass(submissions.REPLAY_REDIRECT_FOR)
    form.client.cookies = cookies
    assert form.send().status_code == 410


def test_a_double_click_on_a_new_password_stays_signed_in(link):
    client = browser_of()
    open_form(client, link).send()
    response = double_click(open_form(client, "/account"), new_password=PASSWORD)
    assert "are saved" in client.get(response["Location"]).text
    assert who(client) == "admin"


def test_a_double_click_on_save_says_that_it_worked(history, member):
    history.main()
    test = Test.objects.first()
    client = browser_of(member)
    form = open_form(client, f"/r/acme/shop/tests/{test.pk}/triage/note")
    page = client.get(double_click(form, note="Ask payments")["Location"])
    assert [str(message) for message in page.context["messages"]] == ["Wrote a note."]
    assert TriageAction.objects.count() == 1


def test_a_double_click_on_remove_is_no_404(admin, member):
    form = open_form(browser_of(admin), "/people", f"/people/{member.pk}/remove")
    assert "member is removed" in form.client.get(double_click(form)["Location"]).text


def test_a_reload_shows_the_same_token_which_is_not_stored_in_clear(token_form):
    secret = personal_token_in(token_form.send())
    let_pass(timedelta(minutes=1))
    again = token_form.send()
    assert personal_token_in(again) == secret
    assert "no-store" in again["Cache-Control"]
    assert PersonalToken.objects.count() == 1
    assert secret not in str(list(FormSubmission.objects.values()))


def test_a_late_reload_neither_shows_the_token_nor_makes_another(token_form):
    token_form.send()
    let_pass(timedelta(days=1))
    page = token_form.client.get(token_form.send()["Location"])
    assert "nothing new was made" in page.text
    assert "fbp_" not in page.text
    assert PersonalToken.objects.count() == 1
    assert FormSubmission.objects.get().sealed_response == ""


def test_a_reload_after_signing_out_shows_no_token(token_form):
    token_form.send()
    open_form(token_form.client, "/account/tokens", "/sign-out").send()
    assert token_form.send()["Location"].startswith("/sign-in")


def test_other_values_or_a_new_page_make_another_token(token_form):
    token_form.send(label="Laptop")
    token_form.send(label="Desktop")
    open_form(token_form.client, "/account/tokens").send(label="Laptop")
    assert PersonalToken.objects.count() == 3


@pytest.mark.parametrize("is_invitation", [True, False])
def test_a_reload_keeps_the_link_that_was_shown(admin, member, is_invitation):
    action = "/people" if is_invitation else f"/people/{member.pk}/link"
    form = open_form(browser_of(admin), "/people", action)
    first, second = form.send(username="new"), form.send(username="new")
    assert second.text == first.text
    assert links.find_link(first.context["link"].rpartition("/")[2])


def test_a_refused_form_can_be_sent_again(admin, member):
    form = open_form(browser_of(admin), "/people")
    assert "has this name already" in form.send(username="member").text
    member.delete()
    form.send(username="member")
    assert User.objects.filter(username="member").exists()


def test_the_second_click_waits_for_the_first(token_form, monkeypatch):
    secret = personal_token_in(token_form.send())
    finished = FormSubmission.objects.get()
    FormSubmission.objects.update(finished_at=None, sealed_response="")
    monkeypatch.setattr(submissions.time, "sleep", lambda seconds: finished.save())
    assert personal_token_in(token_form.send()) == secret


def test_it_says_so_if_the_first_takes_too_long(token_form, monkeypatch):
    token_form.send()
    FormSubmission.objects.update(finished_at=None, sealed_response="")
    monkeypatch.setattr(submissions, "LONGEST_WAIT_SECONDS", 0.01)
    response = token_form.send()
    assert (response.status_code, PersonalToken.objects.count()) == (409, 1)
    assert "still being carried out" in response.text


def test_a_reload_makes_no_second_token_for_a_repository(history, admin):
    form = open_form(browser_of(admin), "/r/acme/shop/settings", "/r/acme/shop/settings/tokens")
    first = form.send()
    let_pass(timedelta(minutes=1))
    assert first.context["secret"] in form.send().text
    assert history.repository.tokens.count() == 1


def test_a_reload_shows_a_channels_signing_secret_again(history, admin):
    form = open_form(browser_of(admin), "/r/acme/shop/settings/channels")
    first = form.send(address="https://example.com/hook")
    let_pass(timedelta(minutes=1))
    assert first.context["secret"] in form.send(address="https://example.com/hook").text


def test_opening_a_forms_address_explains_itself(admin_client, member):
    response = admin_client.get(f"/people/{member.pk}/link")
    assert (response.status_code, response["Allow"]) == (405, "POST")
    assert "only takes a form" in response.text
