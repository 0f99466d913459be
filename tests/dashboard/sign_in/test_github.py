from contextlib import closing

import pytest
from django.core import serializers
from django.test import Client

from dashboard.links import make_link
from dashboard.models import Admission, Provider, SignInLink, User
from dashboard.sign_in import admissions
from github_api import credentials
from github_api.models import Quota
from history.backup import _our_models
from history.models import Repository
from tests.dashboard.sign_in.steps import (
    add_repository,
    authorize,
    create_app,
    let_pass,
    name_of,
    readable,
    sign_in,
    signed_in,
    turn_on_github,
    with_personal_token,
)
from tests.fake_github import FakeGitHub, bad_gateway, rate_limit


@pytest.fixture
def shop(github_on):
    add_repository(github_on, "acme/payroll")
    return add_repository(github_on, "acme/shop")


@pytest.fixture
def ada(github_on, shop):
    return github_on.people.add("ada", access={shop.id: "write"})


def test_the_app_prepares_sign_in_but_only_an_admin_turns_it_on(github, admin_client, client):
    create_app(github, admin_client)
    assert "with GitHub" not in client.get("/sign-in").text
    assert client.post("/sign-in/with/github").status_code == 404
    assert client.get("/sign-in/with/github/callback").status_code == 404
    for organizations in ("", ",", "acme/shop"):
        assert turn_on_github(github, admin_client, organizations).context["github"]["form"].errors
    turn_on_github(github, admin_client)
    assert "Sign in with GitHub" in client.get("/sign-in").text


def test_on_enterprise_server(settings, admin_client):
    with closing(FakeGitHub("/api/v3")) as server:
        settings.GITHUB_API_URL = server.url
        create_app(server, admin_client)
        turn_on_github(server, admin_client)
        shop = add_repository(server, "acme/shop")
        client = signed_in(server, server.people.add("ada", access={shop.id: "read"}))
        let_pass(hours=9)
        assert readable(client) == ["acme/shop"]
    assert server.offences == []


def test_access_is_by_id_through_every_page_of_the_listing(github, shop, ada):
    others = [github.add_repository(f"acme/r{number}") for number in range(120)]
    github.app.repositories[:0] = others
    ada.access |= {repo.id: "read" for repo in others}
    Repository.objects.create(full_name="acme/r1", github_id=1)  # another repository, which had the name
    Repository.objects.create(full_name="acme/r2")  # only uploads
    client = signed_in(github, ada)
    assert readable(client) == ["acme/shop"]
    Repository.objects.create(full_name="acme/r3", github_id=others[3].id)
    assert readable(client) == ["acme/r3", "acme/shop"]


def test_only_active_members_of_a_chosen_organization_get_in(github, admin_client, ada):
    turn_on_github(github, admin_client, "acme, acme-labs")
    for organizations in ({}, {"acme": "pending"}, {"other": "active"}):
        github.people.in_browser = github.people.add("eve", organizations, ada.access)
        client, page = sign_in("github")
        assert "show eve as a member of an organization" in page
        assert name_of(client) is None
    assert not User.objects.filter(username="eve").exists()
    assert name_of(signed_in(github, github.people.add("bo", {"acme-labs": "active"}))) == "bo"
    del github.app.permissions["members"]
    assert name_of(signed_in(github, ada)) is None


def test_a_change_on_github_arrives_within_the_hour(github, shop, ada):
    client = signed_in(github, ada)
    laptop = with_personal_token(client)
    assert client.post("/r/acme/shop/status/retry").status_code == 302
    ada.access[shop.id] = "read"
    asked = len(github.requests)
    let_pass(minutes=29)
    assert readable(client) == ["acme/shop"]
    assert len(github.requests) == asked
    let_pass(minutes=2)
    refusal = client.post("/r/acme/shop/status/retry")
    assert (refusal.status_code, "needs write access" in refusal.text) == (403, True)
    ada.access.clear()
    let_pass(minutes=31)
    assert readable(laptop) == readable(client) == []
    assert "No repositories for you" in client.get("/").text


@pytest.mark.parametrize("cause", ["left", "revoked", "refresh token expired"])
def test_an_ended_access_ends_sessions_and_tokens_even_of_an_admin(github, ada, cause):
    client = signed_in(github, ada)
    laptop = with_personal_token(client)
    User.objects.filter(username="ada").update(is_admin=True)
    if cause == "left":
        ada.organizations.clear()
    else:
        github.people.tokens.clear()
        github.people.refresh_tokens.clear()
    let_pass(hours=9 if cause == "refresh token expired" else 1)
    assert readable(laptop) == readable(client) == 401
    assert not Admission.objects.exists()

    ada.organizations["acme"] = "active"
    signed_in(github, ada)
    assert "acme/shop" in readable(laptop)
    assert name_of(client) is None


@pytest.mark.parametrize("tokens_expire", [True, False])
def test_an_expiring_token_is_renewed_again_and_again(github, ada, tokens_expire):
    github.people.tokens_expire = tokens_expire
    client = signed_in(github, ada)
    for _ in range(2):
        if tokens_expire:
            github.people.tokens.clear()
        let_pass(hours=9)
        assert readable(client) == ["acme/shop"]
    assert Quota.objects.filter(key__startswith="user:").count() == 1


def test_while_github_is_down_its_answer_holds_for_the_hour_and_no_longer(github, ada):
    client = signed_in(github, ada)
    laptop = with_personal_token(client)
    github.inject("GET /user/installations/.*", bad_gateway, times=100)
    let_pass(minutes=59)
    assert readable(client) == ["acme/shop"]
    let_pass(minutes=2)
    assert (readable(client), readable(laptop)) == (401, 503)
    asked = len(github.requests)
    assert "GitHub can&#x27;t confirm your access" in client.get("/r/acme/shop", follow=True).text
    assert len(github.requests) == asked

    github.clear_faults()
    let_pass(minutes=1)
    assert readable(client) == readable(laptop) == ["acme/shop"]


def test_a_rate_limit_is_not_taken_for_leaving_and_stops_nobody_else(github, ada):
    client = signed_in(github, ada)
    laptop = with_personal_token(client)
    github.inject("GET /user/memberships/.*", rate_limit())
    let_pass(hours=2)
    assert readable(laptop) == 503
    assert name_of(signed_in(github, github.people.add("bo"))) == "bo"


def test_a_request_waits_for_the_check_that_another_has_begun(github, ada, monkeypatch):
    client = signed_in(github, ada)
    let_pass(hours=9)
    admission = Admission.objects.get()
    assert admissions._claim_check(admission)
    assert not admissions._claim_check(admission)
    monkeypatch.setattr(
        admissions.time, "sleep", lambda _: admissions._check_with_github(admission, admission.user)
    )
    assert readable(client) == ["acme/shop"]


def test_a_name_never_decides_who_someone_is(github, ada):
    assert name_of(signed_in(github, github.people.add("Admin"))) == "Admin-2"
    assert not User.objects.get(username="Admin-2").is_admin

    client = signed_in(github, ada)
    ada.login = "lovelace"
    newcomer = signed_in(github, github.people.add("ada"))
    assert (name_of(newcomer), readable(newcomer)) == ("ada-2", [])
    let_pass(hours=1)
    assert (name_of(client), readable(client)) == ("lovelace", ["acme/shop"])
    assert name_of(signed_in(github, ada)) == "lovelace"


def test_an_invited_member_connects_github_and_keeps_their_access(github, ada, member_client, admin_client):
    github.people.in_browser = ada
    member_client.get(authorize(member_client, "/account/connect/github"))
    client = signed_in(github, ada)
    assert (name_of(client), readable(client)) == ("member", ["acme/payroll", "acme/shop"])
    assert not Admission.objects.exists()

    page = admin_client.get(authorize(admin_client, "/account/connect/github"), follow=True).text
    assert "already signs in member" in page
    client.post("/account/disconnect/github")
    assert name_of(signed_in(github, ada)) == "ada"


def test_someone_whom_github_manages_gets_no_other_way_in(github, oidc_on, ada, admin, admin_client):
    client = signed_in(github, ada)
    user = User.objects.get(username="ada")
    client.post("/account", {"username": "ada", "new_password": "a long enough password"})
    assert not User.objects.get(pk=user.pk).has_usable_password()
    assert client.post("/account/connect/oidc").status_code == 404
    admin_client.post(f"/people/{user.pk}/link")
    assert not SignInLink.objects.exists()

    admin_client.post(f"/people/{user.pk}/role", {"role": "admin"})
    for path in ("/people/sign-in/github/off", "/start/app/remove"):
        assert "you would be locked out" in client.post(path, follow=True).text
    admin.delete()
    operator = Client()
    operator.post(make_link())
    assert name_of(operator) == "admin"


def test_a_callback_counts_only_once_and_in_the_browser_that_began(github, ada, client):
    github.people.in_browser = ada
    callback = authorize(client, "/sign-in/with/github", next="/r/acme/shop")
    other = Client()
    assert "begun in another browser" in other.get(callback, follow=True).text
    assert name_of(other) is None
    assert client.get(callback)["Location"] == "/r/acme/shop"
    client.post("/sign-out")
    client.get(callback)
    assert name_of(client) is None
    assert client.get(authorize(client, "/sign-in/with/github", next="//example.com"))["Location"] == "/"


def test_what_an_admin_takes_away_ends_at_once(github, ada, admin_client):
    client = signed_in(github, ada)
    turn_on_github(github, admin_client, "acme other")
    assert name_of(client) == "ada"
    turn_on_github(github, admin_client, "other")
    assert name_of(client) is None

    for path in ("/people/sign-in/github/off", "/start/app/remove"):
        turn_on_github(github, admin_client)
        client = signed_in(github, ada)
        assert name_of(client) == "ada"
        admin_client.post(path)
        assert name_of(client) is None
        assert not Admission.objects.exists()
    assert not Provider.objects.exists()


def test_an_admin_removes_the_token_and_the_app(github, settings, shop, admin_client):
    settings.GITHUB_TOKEN = ""
    credentials.save_token(github.token)
    assert "Remove the token" in admin_client.get("/start").text
    admin_client.post("/start/token/remove")
    assert (credentials.describe().token_login, credentials.describe().app_slug) == ("", github.app.slug)
    admin_client.post("/start/app/remove")
    assert not credentials.describe().exist
    assert readable(admin_client) == ["acme/payroll", "acme/shop"]


def test_no_secret_is_stored_readable_or_shown_again(github, oidc_on, ada, admin_client):
    client = signed_in(github, ada)
    personal_token = client.post("/account/tokens").context["secret"]
    text = admin_client.get("/people/sign-in").text + client.get("/account/tokens").text
    for model in _our_models():
        text += serializers.serialize("json", model._base_manager.all())
    text += str(dict(client.session))
    tokens = [*github.people.tokens, *github.people.refresh_tokens, personal_token]
    assert len(tokens) == 3
    for secret in (*tokens, github.app.client_secret, oidc_on.client_secret):
        assert secret not in text


def test_another_secret_key_gives_a_clear_error(github_on, settings, client):
    settings.SECRET_KEY = "another"
    assert "an admin must enter it again" in client.post("/sign-in/with/github", follow=True).text
