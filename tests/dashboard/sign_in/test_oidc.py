from dashboard.models import Provider, User
from history import store
from tests.dashboard.sign_in.steps import (
    let_pass,
    name_of,
    readable,
    sign_in,
    turn_on_oidc,
    with_personal_token,
)
from tests.fake_oidc import ADA


def test_someone_becomes_a_member_who_must_come_back_to_stay_one(oidc_on):
    store.add_repository("acme/shop")
    client, _ = sign_in("oidc")
    laptop = with_personal_token(client)
    assert (name_of(client), readable(laptop)) == ("ada", ["acme/shop"])
    assert client.post("/r/acme/shop/status/retry").status_code == 302
    assert client.get("/people").status_code == 403
    assert client.session.get_expiry_age() <= 24 * 3600
    let_pass(days=30)
    assert readable(laptop) == 401
    sign_in("oidc")
    assert readable(laptop) == ["acme/shop"]


def test_providers_that_differ_in_what_is_optional(oidc_on):
    oidc_on.configuration["token_endpoint_auth_methods_supported"] = ["client_secret_post"]
    del oidc_on.configuration["userinfo_endpoint"]
    del oidc_on.in_browser["preferred_username"]
    assert name_of(sign_in("oidc")[0]) == "ada@example.com"


def test_only_the_subject_decides_who_someone_is(oidc_on):
    User.objects.create(username="ada@example.com", is_admin=True)
    oidc_on.in_browser["preferred_username"] = "ada@example.com"
    assert name_of(sign_in("oidc")[0]) == "ada@example.com-2"
    oidc_on.in_browser["preferred_username"] = "Ada <b> Lovelace"
    assert name_of(sign_in("oidc")[0]) == "Ada-b-Lovelace"
    assert User.objects.filter(managed_by="oidc").count() == 1
    oidc_on.in_browser["sub"] = "00u2"
    assert name_of(sign_in("oidc")[0]) == "Ada-b-Lovelace-2"


def test_an_address_must_be_verified_and_of_a_chosen_domain(oidc_on, admin_client):
    for changes in ({"email_verified": False}, {"email": "ada@notexample.com"}, {"email": None}):
        oidc_on.in_browser = ADA | changes
        client, page = sign_in("oidc")
        assert "no verified email address" in page
        assert name_of(client) is None
    turn_on_oidc(oidc_on, admin_client, allowed="*", client_secret="")
    assert name_of(sign_in("oidc")[0]) == "ada"


def test_a_wrong_answer_signs_nobody_in(oidc_on):
    for changes in ({"aud": "other"}, {"iss": "https://example.com"}, {"exp": 1}, {"sub": "00u2"}, None):
        oidc_on.id_token_changes = changes
        assert "Signing in with Okta failed" in sign_in("oidc")[1], changes
    oidc_on.id_token_changes = {}
    oidc_on.in_browser["sub"] = "x" * 255
    assert "too long for us to store" in sign_in("oidc")[1]
    oidc_on.client_secret = "rotated"
    assert "Signing in with Okta failed" in sign_in("oidc")[1]
    oidc_on.in_browser = None
    assert "It was cancelled" in sign_in("oidc")[1]
    assert not User.objects.exclude(managed_by="").exists()


def test_a_provider_that_is_broken_is_named(oidc_on, client):
    oidc_on.configuration.clear()
    assert "with no issuer" in client.post("/sign-in/with/oidc", follow=True).text


def test_a_mistake_in_the_set_up_is_named_and_nothing_is_stored(oidc, admin_client):
    def errors(**changes):
        return str(turn_on_oidc(oidc, admin_client, **changes).context["oidc"]["form"].errors)

    assert "must begin with https://" in errors(issuer="example.okta.com")
    assert "answers 404" in errors(issuer=f"{oidc.issuer}/other")
    assert "Write domains" in errors(allowed="ada@example.com")
    assert "required" in errors(client_secret="")
    oidc.configuration["token_endpoint"] = "ftp://127.0.0.1/token"
    assert "must begin with https://" in errors()
    oidc.configuration["issuer"] = "https://example.com"
    assert "its issuer is https://example.com" in errors()
    assert not Provider.objects.exists()


def test_a_stored_secret_is_never_used_for_another_client(oidc_on, admin_client):
    assert "enter its secret" in turn_on_oidc(oidc_on, admin_client, client_id="new", client_secret="").text
