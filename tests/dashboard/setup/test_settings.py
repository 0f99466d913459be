import re

from django.test import Client

from history import store
from history.models import Failure, Repository
from ingest import tokens
from ingest.inbox import inbox
from tests.builders import TIMEOUT, History
from tests.fake_github.fixtures import install_app, sync

PAGE = "/r/acme/shop/settings"
API = "/api/v1/repos/acme/shop/tests"
DEFAULTS = {"check_mode": "off", "rerun_mode": "off", "reruns_per_run": 1, "reruns_per_day": 20}


def saved(client, **changes):
    client.post(PAGE, DEFAULTS | changes)
    return Repository.objects.get()


def test_making_a_repository_public_and_private_again(history, admin_client, client):
    saved(admin_client, is_public="on")
    assert client.get(API).status_code == 200
    saved(admin_client)
    assert client.get(API).status_code == 401


def test_comments_begin_when_turned_on_and_saving_again_keeps_that_moment(history, admin_client):
    since = saved(admin_client, comments="on").comment_since
    assert since
    assert saved(admin_client, comments="on", rerun_mode="dry_run").comment_since == since
    assert saved(admin_client).comment_since is None


def test_modes_and_budgets_are_saved_only_when_all_are_valid(history, admin_client):
    assert saved(admin_client, rerun_mode="on", reruns_per_day=-1).rerun_mode == "off"
    assert saved(admin_client, unproven_rerun_mode="dry_run").unproven_rerun_mode == "dry_run"
    after = saved(admin_client, rerun_mode="on", check_mode="dry_run", reruns_per_run=2, reruns_per_day=5)
    assert [getattr(after, name) for name in DEFAULTS] == ["dry_run", "on", 2, 5]


def test_a_token_is_shown_once_and_works_until_revoked(history, admin_client):
    made = admin_client.post(f"{PAGE}/tokens", {"label": "<b>Jenkins</b>"})
    secret = re.search(r"flakeboard_[0-9a-f]{40}", made.text)[0]
    ci = Client(headers={"Authorization": f"Bearer {secret}"})
    assert ci.get(API).status_code == 200
    page = admin_client.get(PAGE).text
    assert secret not in page
    assert "&lt;b&gt;Jenkins" in page
    admin_client.post(f"{PAGE}/tokens/{history.repository.tokens.get().pk}/revoke")
    assert "revoked" in ci.get(API).json()["detail"]


def test_a_token_is_revoked_only_through_its_own_repository(history, admin_client):
    other = store.add_repository("acme/other")
    tokens.create(other)
    assert admin_client.post(f"{PAGE}/tokens/{other.tokens.get().pk}/revoke").status_code == 404


def test_deleting_takes_the_name_and_spares_other_repositories(history, admin_client):
    other = History("acme/other")
    for each in (history, other):
        each.main({"test_pay": TIMEOUT})
        each.summarise()
    assert "Nothing was deleted" in admin_client.post(f"{PAGE}/delete", {"name": "shop"}, follow=True).text
    admin_client.post(f"{PAGE}/delete", {"name": "acme/shop"})
    while inbox.work_one():
        pass
    assert Repository.objects.get() == Failure.objects.get().repository == other.repository


def test_the_default_branch_can_be_set_until_github_tells_it(history, admin_client):
    run = history.push("trunk").run
    assert 'name="default_branch" value="main"' in admin_client.get(PAGE).text
    assert saved(admin_client, default_branch=" trunk ").runs.get(is_tracked=True) == run
    assert saved(admin_client, default_branch="two words").default_branch == "trunk"
    Repository.objects.update(github_id=1)
    assert "Default branch" not in admin_client.get(PAGE).text
    assert saved(admin_client, default_branch="other").default_branch == "trunk"


def test_a_check_that_a_token_cannot_post_is_pointed_out(github, admin_client):
    warning = "No check is being posted"
    shop = github.add_repository("acme/shop")
    sync(shop)
    assert warning not in admin_client.get(PAGE).text
    saved(admin_client, check_mode="on")
    assert warning in admin_client.get(PAGE).text
    install_app(github, shop)
    sync(shop)
    assert warning not in admin_client.get(PAGE).text
