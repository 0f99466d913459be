import json
from datetime import timedelta

import pytest
from django.utils import timezone

from github_api import credentials
from github_api.connections import client_for
from github_api.errors import GitHubError
from ingest.github import health, progress, repositories
from ingest.models import Credential, InstallationToken, Quota
from tests.fake_github import job, rate_limit
from tests.fake_github.fixtures import deliver, install_app, poll, sync

MINTS = "POST /app/installations/.*/access_tokens"


@pytest.fixture(autouse=True)
def nothing_in_the_environment(github, settings):
    settings.GITHUB_TOKEN = settings.GITHUB_WEBHOOK_SECRET = ""
    settings.SITE_URL = "https://flakes.example.com"


def form(**options):
    return credentials.app_form(state="a b", redirect_url="https://example.com/a", setup_url="", **options)


def findings():
    return {(each.subject, each.level): each.message for each in health.checks() if each.level != "ok"}


def test_a_token_is_checked_before_it_is_stored(github, shop):
    with pytest.raises(GitHubError, match="doesn't accept the token"):
        credentials.save_token("wrong")
    assert not credentials.describe().exist
    assert credentials.save_token(f" {github.token}\n") == credentials.describe().token_login == github.login
    assert sync(shop).github_id == shop.id


def test_a_person_is_told_of_a_pause(github, db):
    github.inject(".*", rate_limit(60))
    with pytest.raises(GitHubError, match="Try again after"):
        credentials.save_token(github.token)


def test_no_secret_is_stored_in_the_clear(github, shop):
    credentials.save_token(github.token)
    app = install_app(github, shop)
    sync(shop)
    stored = str([list(model.objects.values()) for model in (Credential, InstallationToken, Quota)])
    for secret in (github.token, "PRIVATE KEY", app.webhook_secret, *app.tokens):
        assert secret not in stored


def test_another_secret_key_is_named_as_the_problem(github, shop, settings):
    credentials.save_token(github.token)
    repository = sync(shop)
    settings.SECRET_KEY = "another"
    poll()
    assert "FLAKEBOARD_SECRET_KEY" in progress.status(repository).problem


def test_a_new_token_wakes_what_a_revoked_one_left_waiting(github, shop):
    credentials.save_token(github.token)
    repository = sync(shop)
    github.token = "second-token"
    shop.push(job())
    poll()
    assert "expired or revoked" in progress.status(repository).problem
    credentials.save_token(github.token)
    poll()
    assert (progress.status(repository).problem, repository.runs.count()) == ("", 1)


@pytest.mark.parametrize(
    ("address", "has_webhook"),
    [
        ("https://flakes.example.com", True),
        ("http://127.0.0.1:8000", False),
        ("http://localhost:8000", False),
        ("http://[::1]:8000", False),
        ("http://192.168.1.5", False),
        ("http://buildbox", False),
        ("https://flakes.internal", False),
    ],
)
def test_the_app_has_a_webhook_only_where_github_can_reach_us(github, db, settings, address, has_webhook):
    settings.SITE_URL = address
    assert form().has_webhook == ("hook_attributes" in json.loads(form().manifest)) == has_webhook
    credentials.save_app(github.create_app(form().manifest))
    assert credentials.describe().has_webhook_secret == has_webhook


@pytest.mark.parametrize(
    ("api", "web"),
    [
        ("https://api.github.com", "https://github.com"),
        ("https://api.acme.ghe.com", "https://acme.ghe.com"),
        ("https://api.example.com/api/v3", "https://api.example.com"),
    ],
)
def test_the_form_goes_to_the_web_host(settings, api, web):
    settings.GITHUB_API_URL = api  # only ever turned into text
    assert form().url == f"{web}/settings/apps/new?state=a+b"
    assert form(organization="acme").url.startswith(f"{web}/organizations/acme/settings/apps/new")


def test_a_code_works_once(github, db):
    code = github.create_app(form().manifest)
    credentials.save_app(code)
    assert github.app.slug in credentials.install_url()
    with pytest.raises(GitHubError, match="create the App again"):
        credentials.save_app(code)


def test_an_installation_token_is_shared_and_renewed(github, shop):
    app = install_app(github, shop)
    shop.push(job("test", {"test_pay": None}))
    repository = sync(shop)
    assert (progress.status(repository).uses_app, len(github.asked(MINTS))) == (True, 1)
    InstallationToken.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    client_for(repository).get("")
    app.tokens.clear()
    assert client_for(repository).get("")["id"] == shop.id
    assert len(github.asked(MINTS)) == 3


def test_a_repository_moves_to_the_app_and_back_as_it_is_installed_and_removed(github, shop):
    credentials.save_token(github.token)
    repository = sync(shop)
    app = install_app(github, shop)
    deliver(github, None, "installation", "created")
    assert progress.status(repository).uses_app
    app.repositories.clear()
    poll()
    poll(scan=True)
    poll()
    assert (progress.status(repository).uses_app, progress.status(repository).problem) == (False, "")


def test_a_suspended_installation_is_named(github, shop):
    app = install_app(github, shop)
    repository = sync(shop)
    app.is_suspended = True
    poll()
    assert "suspended or removed" in progress.status(repository).problem


def test_the_picker_offers_what_the_app_and_the_token_may_read(github, shop):
    github.add_repository("acme/Site")
    install_app(github, shop)
    repositories.connect("acme/shop")
    assert repositories.available() == [repositories.Choice("acme/shop", True, True)]
    credentials.save_token(github.token)
    assert [(it.full_name, it.is_connected) for it in repositories.available()] == [
        ("acme/shop", True),
        ("acme/Site", False),
    ]


def test_health_checks_say_what_to_fix(github, shop):
    assert "set GITHUB_TOKEN" in findings()["GitHub", "warning"]
    credentials.save_token(github.token)
    repositories.connect("acme/shop")
    assert findings() == {}
    github.denied = {"actions: read", "checks: read"}
    app = install_app(github)
    found = findings()
    assert "Actions: read" in found["acme/shop", "error"] and "Checks: read" in found["acme/shop", "warning"]
    assert "isn't installed yet" in found["GitHub App", "warning"]
    app.repositories.append(shop)
    app.permissions["checks"] = "read"
    assert "checks: write" in findings()["GitHub App", "warning"]


@pytest.mark.parametrize("is_address_stored", [True, False])
def test_the_install_link_is_under_the_apps_own_page(github, db, is_address_stored):
    app = install_app(github)
    if not is_address_stored:
        Credential.objects.update(html_url="")
    for _ in range(2):
        assert credentials.install_url() == f"{app.description()['html_url']}/installations/new"
    assert len(github.asked("GET /app")) == (0 if is_address_stored else 1)


def test_the_install_link_is_guessed_while_github_does_not_answer(github, db):
    app = install_app(github)
    Credential.objects.update(html_url="")
    github.inject("GET /app", rate_limit(60))
    assert credentials.install_url() == f"{github.url}/apps/{app.slug}/installations/new"


def test_a_repository_that_the_app_is_not_installed_on_asks_for_a_token(github, shop):
    install_app(github, shop)
    github.add_repository("pallets/flask")
    with pytest.raises(GitHubError, match="add a token") as raised:
        repositories.connect("pallets/flask")
    assert "suspended" not in str(raised.value)
