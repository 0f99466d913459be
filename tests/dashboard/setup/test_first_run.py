import json
from urllib.parse import parse_qs, urlsplit

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from dashboard.setup import start
from github_api import credentials
from history.models import Repository
from ingest import demo
from ingest.inbox import inbox
from tests.builders import TIMEOUT, junit
from tests.fake_github import bad_gateway, job
from tests.fake_github.fixtures import work

PICKER = "/start/repositories"


@pytest.fixture
def github(github, settings):
    """With acme/shop, and no credential given to us yet."""
    settings.GITHUB_TOKEN = ""
    github.add_repository("acme/shop").push(job("test", {"test_pay": None}))
    return github


def drop(client, repository="acme/shop", **files):
    reports = [SimpleUploadedFile(f"{name}.xml", body) for name, body in files.items()]
    return client.post("/start/files", {"repository": repository, "reports": reports}, follow=True)


def begin_app(client, **fields):
    """The manifest that the browser would post, and the state that GitHub would send back."""
    form = client.post("/start/app", fields).context["app"]
    return form.manifest, parse_qs(urlsplit(form.url).query)["state"][0]


def test_a_token_leads_to_the_picker_and_on_to_live_progress(github, admin_client):
    assert admin_client.post("/start/token", {"token": f" {github.token}\n"})["Location"] == PICKER
    assert 'value="acme/shop"' in admin_client.get(f"{PICKER}/choices").text
    page = admin_client.post(PICKER, {"repository": "acme/shop", "days": 30}, follow=True).text
    assert ("every 2s" in page, github.token in page) == (True, False)
    work()
    done = admin_client.get("/start/progress").text
    assert ("Up to date" in done, "every 2s" in done) == (True, False)
    assert Repository.objects.get().runs.count() == 1


def test_a_bad_token_is_not_stored_and_the_page_says_why(github, admin_client):
    page = admin_client.post("/start/token", {"token": "wrong"}, follow=True).text
    assert 'class="notice error"' in page
    assert not credentials.describe().exist


def test_a_repository_that_is_refused_does_not_stop_the_others(github, admin_client):
    credentials.save_token(github.token)
    chosen = {"repository": "acme/gone", "typed": "https://github.com/acme/shop/actions", "days": 7}
    assert "acme/gone wasn&#x27;t added" in admin_client.post(PICKER, chosen, follow=True).text
    assert Repository.objects.get().full_name == "acme/shop"


@pytest.mark.parametrize(("typed", "cure"), [("", "Tick a repository"), ("shop", "Write it as OWNER/NAME")])
def test_the_picker_asks_for_a_repository(github, admin_client, typed, cure):
    assert cure in admin_client.post(PICKER, {"typed": typed, "days": 30}).text


def test_the_picker_says_when_github_is_down(github, admin_client):
    credentials.save_token(github.token)
    github.inject(".*", bad_gateway, times=10)
    assert "502" in admin_client.get(f"{PICKER}/choices").text


def test_an_app_is_made_installed_and_offered_in_the_picker(github, admin_client):
    manifest, state = begin_app(admin_client, organization="acme")
    addresses = json.loads(manifest)
    back = admin_client.get(addresses["redirect_url"], {"code": github.create_app(manifest), "state": state})
    assert back["Location"] == f"{github.app.description()['html_url']}/installations/new"
    github.app.repositories += github.repositories
    assert admin_client.get(addresses["setup_url"])["Location"] == PICKER
    assert 'value="acme/shop"' in admin_client.get(f"{PICKER}/choices").text


@pytest.mark.parametrize("has_begun", [True, False])
def test_an_app_that_this_browser_did_not_begin_is_ignored(github, admin_client, has_begun):
    if has_begun:
        begin_app(admin_client)
    manifest = credentials.app_form(state="", redirect_url="", setup_url="").manifest
    admin_client.get("/start/app/created", {"code": github.create_app(manifest), "state": ""})
    assert not credentials.describe().exist


def test_dropped_files_are_one_run_and_a_broken_one_is_pointed_out(admin_client):
    drop(
        admin_client,
        unit=junit({"test_pay": TIMEOUT}),
        web=junit({"test_cart": None}),
        cut=junit({"a": None})[:70],
    )
    work()
    shop = Repository.objects.get()
    assert (shop.runs.count(), shop.tests.count()) == (1, 2)
    assert "1 file couldn't be read" in admin_client.get("/start").text


def test_a_drop_that_is_wrong_says_why_and_adds_nothing(admin_client, monkeypatch):
    monkeypatch.setattr(start, "UPLOAD_BYTES", 10)
    assert "Choose a file" in drop(admin_client).text
    assert "Write it as OWNER/NAME" in drop(admin_client, "shop", unit=b"<a/>").text
    assert "at most 100 MB" in drop(admin_client, one=b"123456", two=b"123456").text
    assert not Repository.objects.exists()


def test_the_demo_is_started_once_labelled_and_can_be_deleted_while_it_loads(admin_client):
    pages = [admin_client.post("/start/demo", follow=True).text for _ in range(2)]
    assert "Simulated data" in pages[1]
    assert inbox.items.count() == 1
    name = demo.find().full_name
    assert "choose another name" in drop(admin_client, name, unit=b"<a/>").text
    admin_client.post(f"/r/{name}/settings/delete", {"name": name})
    assert not Repository.objects.exists()
