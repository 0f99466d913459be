"""A form that outlives its session is not carried out. We say so, and give back what was entered."""

from urllib.parse import urlsplit

import pytest
from django.contrib.sessions.models import Session

from dashboard import links, unsent_forms
from dashboard.models import User
from history.models import Test
from tests.dashboard.browsing import browser_of, form_in, open_form

PASSWORD = "correct horse battery"
NOTE = 'Ask <payments>\r\nabout the "retry"'


@pytest.fixture
def admin(admin):
    admin.set_password(PASSWORD)
    admin.save()
    return admin


@pytest.fixture
def note_form(history, admin):
    history.main()
    return open_form(browser_of(admin), f"/r/acme/shop/tests/{Test.objects.first().pk}/triage/note")


def send_signed_out(form, **values):
    """Return the page to which that leads."""
    Session.objects.all().delete()
    return form.client.get(form.send(**values)["Location"])


def sign_in(page):
    response = form_in(page, page.wsgi_request.get_full_path()).send(username="admin", password=PASSWORD)
    return page.client.get(response["Location"])


def notes():
    return list(Test.objects.exclude(note="").values_list("note", flat=True))


def test_a_note_is_given_back_after_signing_in(note_form):
    page = send_signed_out(note_form, note=NOTE)
    assert "You were signed out, so nothing was done." in page.text
    assert "payments" not in str(Session.objects.get().get_decoded())
    page = sign_in(page)
    assert "Ask &lt;payments&gt;" in page.text
    assert notes() == []
    form_in(page, note_form.action).send()
    assert notes() == [NOTE.replace("\r\n", "\n")]


def test_a_form_that_was_sent_again_is_not_offered_a_third_time(note_form):
    page = sign_in(send_signed_out(note_form, note=NOTE))
    form_in(page, note_form.action).send()
    assert page.client.get("/unsent-form")["Location"] == "/"


def test_it_is_given_back_after_signing_in_by_a_link(note_form):
    send_signed_out(note_form, note=NOTE)
    assert open_form(note_form.client, urlsplit(links.make_link()).path).send()["Location"] == "/unsent-form"


def test_a_button_says_that_it_did_nothing_and_leads_back_to_its_page(admin, member):
    page = send_signed_out(open_form(browser_of(admin), "/people", f"/people/{member.pk}/remove"))
    assert "nothing was done" in page.text
    assert sign_in(page).wsgi_request.path == "/people"
    assert User.objects.count() == 2


def test_a_secret_is_not_kept(history, admin):
    form = open_form(browser_of(admin), "/r/acme/shop/settings/channels")
    page = sign_in(send_signed_out(form, label="#payments", address="https://example.com/hunter2"))
    assert "#payments" in page.text
    assert "hunter2" not in page.text
    assert "Send it again" not in page.text


def test_a_stranger_cannot_have_much_stored(note_form):
    send_signed_out(note_form, note="x" * unsent_forms.MOST_CHARACTERS)
    assert not Session.objects.exists()


def test_a_note_survives_signing_in_again_in_another_tab(note_form):
    Session.objects.all().delete()
    sign_in(note_form.client.get("/sign-in"))
    refused = note_form.send(note="Ask payments")
    assert (refused.status_code, notes()) == (403, [])
    form_in(refused, note_form.action).send()
    assert notes() == ["Ask payments"]


def test_another_sites_form_is_never_offered(note_form):
    values = {"csrfmiddlewaretoken": "x", "note": "planted"}
    response = note_form.client.post(note_form.action, values, headers={"Origin": "https://example.com"})
    assert response.status_code == 403
    assert "planted" not in response.text


@pytest.mark.parametrize(
    ("referrer", "next_path"),
    [
        ("http://testserver/r/acme/shop/tests", "/r/acme/shop/tests"),
        ("https://example.com/r/acme/shop/tests", "/"),
        ("http://testserver//example.com", "/"),
    ],
)
def test_htmx_comes_back_to_the_page_if_it_is_ours(history, client, referrer, next_path):
    response = client.get("/r/acme/shop/status", headers={"HX-Request": "true", "Referer": referrer})
    assert response["HX-Redirect"] == f"/sign-in?next={next_path}"
