import io
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from django.contrib import auth
from django.core.management import CommandError, call_command
from django.db.models import F
from django.test import Client
from django.utils.html import strip_tags

from dashboard import links, throttle
from dashboard.models import SignInLink, SignInTry, User

PASSWORD = "correct horse battery"
pytestmark = pytest.mark.django_db


def printed_link(*arguments):
    out = io.StringIO()
    call_command("login", *arguments, stdout=out)
    (line,) = out.getvalue().splitlines()
    return urlsplit(line).path


def who(client):
    return auth.get_user(client).get_username()


def sign_in(client, name="member", password=PASSWORD, **extra):
    return client.post("/sign-in", {"username": name, "password": password}, **extra)


@pytest.fixture
def member(member):
    member.set_password(PASSWORD)
    member.save()
    return member


def test_the_first_link_makes_an_admin_who_then_chooses_a_name_and_password(client):
    assert client.post(printed_link())["Location"] == "/account"
    assert client.post("/account", {"username": "Ops", "new_password": PASSWORD})["Location"] == "/start"
    assert who(client) == "Ops"
    later = Client()
    sign_in(later, "ops")
    assert auth.get_user(later).is_admin


def test_a_preview_neither_uses_a_link_up_nor_signs_in(client):
    link = printed_link()
    assert [client.get(link).status_code, client.head(link).status_code] == [200, 200]
    assert not User.objects.exists()
    client.post(link)
    assert who(client) == "admin"


def test_a_link_works_once(client, admin):
    link = printed_link()
    client.post(link)
    second = Client()
    assert second.post(link).status_code == 410
    assert (who(client), who(second)) == ("admin", "")


def test_of_two_racing_requests_only_one_gets_in(admin):
    secret = links.make_link().rpartition("/")[2]
    first, second = links.find_link(secret), links.find_link(secret)
    assert (links.use_link(first), links.use_link(second)) == (admin, None)


def test_a_link_expires(client):
    link = printed_link()
    SignInLink.objects.update(expires_at=F("expires_at") - links.LIFETIME)
    assert client.post(link).status_code == 410


def test_the_database_holds_no_usable_link(client):
    secret = printed_link().rpartition("/")[2]
    assert secret not in str(list(SignInLink.objects.values()))
    assert client.post(f"/{links.PATH}{SignInLink.objects.get().digest}").status_code == 410


def test_older_first_admin_links_die_once_there_is_one(client):
    in_a_log, used = printed_link(), printed_link()
    client.post(used)
    assert Client().post(in_a_log).status_code == 410


def test_a_link_can_lead_to_a_page(client):
    assert client.post(printed_link("--next", "/r/acme/shop?days=90"))["Location"] == "/r/acme/shop?days=90"


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        (["--next", "https://example.com/"], "path on this site"),
        (["--next", "//example.com/"], "path on this site"),
        (["--user", "nobody"], "Nobody here is called"),
    ],
)
def test_login_refuses_what_it_cannot_do(arguments, cure):
    with pytest.raises(CommandError, match=cure):
        printed_link(*arguments)


def test_a_link_lets_one_replace_a_forgotten_password_once(client, member):
    client.post(printed_link("--user", "MEMBER"))
    assert client.post("/account", {"username": "member", "new_password": "a second one"}).status_code == 302
    assert client.post("/account", {"username": "member", "new_password": "a third one!"}).status_code == 200
    assert User.objects.get().check_password("a second one")


def test_a_new_password_needs_the_old_one_and_signs_other_browsers_out(client, member):
    elsewhere = Client()
    sign_in(client), sign_in(elsewhere)
    change = {"username": "member", "new_password": "a second one"}
    assert "not your current" in client.post("/account", change | {"current_password": "guess"}).text
    client.post("/account", change | {"current_password": PASSWORD})
    assert (who(client), who(elsewhere)) == ("member", "")


@pytest.mark.parametrize(
    ("name", "password", "complaint"),
    [
        ("admin", "short", "too short"),
        ("admin", "1234567890", "too common"),
        ("Member", PASSWORD, "has this name already"),
        ("two words", PASSWORD, "no spaces"),
    ],
)
def test_a_poor_password_or_a_taken_name_is_refused(client, member, name, password, complaint):
    client.post(printed_link())
    assert complaint in client.post("/account", {"username": name, "new_password": password}).text
    assert not User.objects.get(is_admin=True).has_usable_password()


def test_signing_in_leads_back_to_the_page_but_never_to_another_site(client, member, history):
    asked = client.get("/r/acme/shop/tests?days=7")["Location"]
    credentials = {"username": "member", "password": PASSWORD}
    assert client.post(asked, credentials)["Location"] == "/r/acme/shop/tests?days=7"
    assert Client().post("/sign-in?next=https://example.com/", credentials)["Location"] == "/"


def test_htmx_is_sent_to_sign_in_as_a_whole_page(client, history):
    assert client.get("/r/acme/shop/tests", headers={"HX-Request": "true"})["HX-Redirect"] == "/sign-in"


def test_signing_out_takes_a_post(member_client):
    member_client.get("/sign-out")
    assert who(member_client) == "member"
    member_client.post("/sign-out")
    assert who(member_client) == ""


def test_guessing_one_name_is_stopped_from_any_address_until_the_window_has_passed(client, member):
    for number in range(throttle.TRIES_PER_NAME):
        assert "is wrong" in sign_in(client, "Member", "guess", REMOTE_ADDR=f"192.0.2.{number}").text
    assert sign_in(client).status_code == 429
    SignInTry.objects.update(at=F("at") - throttle.WINDOW - timedelta(seconds=1))
    assert sign_in(client).status_code == 302


def test_a_right_password_clears_the_count(client, member):
    for _ in range(throttle.TRIES_PER_NAME - 1):
        sign_in(client, password="guess")
    assert [sign_in(Client()).status_code for _ in range(2)] == [302, 302]


def test_a_link_gets_past_the_throttle(client, member):
    for _ in range(throttle.TRIES_PER_NAME):
        sign_in(client, password="guess")
    client.post(printed_link("--user", "member"))
    assert who(client) == "member"


@pytest.mark.parametrize(("behind_proxy", "status_of_another"), [(True, 302), (False, 429)])
def test_guessing_many_names_stops_that_address(
    member, settings, monkeypatch, behind_proxy, status_of_another
):
    monkeypatch.setattr(throttle, "TRIES_PER_ADDRESS", 3)
    settings.SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if behind_proxy else None
    for number in range(3):
        sign_in(Client(), f"name-{number}", headers={"X-Forwarded-For": f"198.51.100.{number}, 192.0.2.1"})
    assert sign_in(Client(), headers={"X-Forwarded-For": "192.0.2.1"}).status_code == 429
    assert sign_in(Client(), headers={"X-Forwarded-For": "192.0.2.2"}).status_code == status_of_another


def test_signing_out_without_a_password_warns_first_and_then_says_how_to_come_back(client):
    client.post(printed_link())
    assert "You have no password yet" in client.post("/sign-out").text
    assert who(client) == "admin"
    page = client.post("/sign-out", {"anyway": "yes"}, follow=True)
    assert who(client) == ""
    assert "flakeboard login</code> there and open the link" in page.text
    shown_to_strangers = strip_tags(Client().get("/sign-in").text)

    client.post(printed_link())
    client.post("/account", {"username": "admin", "new_password": PASSWORD})
    client.post("/sign-out")
    assert who(client) == ""
    assert "flakeboard login" in shown_to_strangers
    assert strip_tags(Client().get("/sign-in").text) == shown_to_strangers
