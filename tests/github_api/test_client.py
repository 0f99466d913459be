from contextlib import closing
from datetime import timedelta

import pytest
from django.utils import timezone

from github_api import budget, transport
from github_api.connections import client_for, identity_for
from github_api.errors import GitHubError, MissingPermission, NotFound, Paused, Refused, Unavailable
from ingest.github import progress
from ingest.github.repositories import connect
from ingest.models import Quota
from tests.fake_github import FakeGitHub, bad_gateway, job, lost_reply, rate_limit, time_out
from tests.fake_github.fixtures import install_app, sync
from tests.fake_github.wire import Reply

COMMENTS = "issues/1/comments"


@pytest.fixture
def repository(shop):
    shop.open_pull()
    return connect("acme/shop")


@pytest.fixture
def client(repository):
    return client_for(repository)


def pause_of(client):
    with pytest.raises(Paused) as raised:
        client.get("")
    return round((raised.value.until - timezone.now()).total_seconds(), -1)


@pytest.mark.parametrize("fault", [bad_gateway, lost_reply])
def test_a_read_is_tried_again_and_a_post_never(github, client, fault):
    github.inject("GET pulls/1", fault)
    assert client.get("pulls/1")["number"] == 1
    github.inject(f"POST {COMMENTS}", fault)
    with pytest.raises(Unavailable):
        client.post(COMMENTS, {"body": "Hello"})
    assert len(github.asked("POST .*")) == 1


def test_silence_ends_in_a_time_out(github, client, monkeypatch):
    monkeypatch.setattr(transport, "TIMEOUT_SECONDS", (10, 0.05))
    github.inject(".*", time_out, times=3)
    with pytest.raises(Unavailable, match="took too long"):
        client.get("")


def test_pages_are_followed_to_the_end(shop, client):
    shop.pulls[0].comments += [{"id": number} for number in range(250)]
    assert [comment["id"] for comment in client.pages(COMMENTS)] == list(range(250))


def test_each_kind_of_no_has_its_error(github, shop, repository, client):
    running = shop.push(job(conclusion=None))
    with pytest.raises(NotFound):
        client.get("pulls/9")
    with pytest.raises(Refused, match="already running") as raised:
        client.post(f"actions/runs/{running.id}/rerun-failed-jobs")
    assert type(raised.value) is Refused
    github.denied = {"pull_requests: write"}
    with pytest.raises(MissingPermission, match="Pull requests: write"):
        client.post(COMMENTS, {"body": "Hello"})
    assert progress.status(repository).missing_permissions == {"Pull requests: write": "the comment"}
    github.denied = set()
    client.post(COMMENTS, {"body": "Hello"})
    assert progress.status(repository).missing_permissions == {}


def test_a_pause_lasts_as_github_asks_or_else_a_minute_and_growing(github, repository):
    waits = []
    for fault in (rate_limit(), rate_limit(), rate_limit(30, status=429)):
        github.inject(".*", fault)
        client, other_worker = client_for(repository), client_for(repository)
        waits.append(pause_of(client))
        assert pause_of(client) == pause_of(other_worker) == waits[-1]
        Quota.objects.update(paused_until=timezone.now())
        github.set_quota(5000)
    assert waits == [60, 120, 30]


def test_a_quota_that_others_have_spent_is_waited_out(github, client):
    github.set_quota(5000, seconds=600)
    github.remaining = 0
    assert pause_of(client) == 600


def test_writes_keep_their_distance(client, monkeypatch):
    waits = []
    monkeypatch.setattr(budget, "WRITE_GAP", timedelta(minutes=10))
    monkeypatch.setattr(budget.time, "sleep", waits.append)
    for _ in range(3):
        client.post(COMMENTS, {"body": "Hello"})
    assert [round(wait / 600) for wait in waits] == [0, 1, 2]


def test_the_token_never_follows_a_redirect_away_from_the_api(github, client):
    github.inject("GET ", lambda _: Reply({}, 301, {"Location": f"{github.storage_url}/blob"}))
    with pytest.raises(GitHubError, match="check GITHUB_API_URL"):
        client.get("")


def test_storage_gets_nothing_from_netrc_and_its_link_stays_secret(
    github, shop, client, tmp_path, monkeypatch
):
    (tmp_path / "netrc").write_text("default login someone password something")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    path = f"actions/jobs/{shop.push(job(log=b'text')).attempts[0].jobs[0].id}/logs"
    with client.download(path, 100) as file:
        assert file.read() == b"text"
    github.inject("STORAGE", lost_reply)
    with pytest.raises(Unavailable) as raised, client.download(path, 100):
        pass
    assert "sig" not in str(raised.value) and raised.value.__suppress_context__


def test_we_know_our_own_comments(github, shop, repository, client):
    by_user, as_user = client.post(COMMENTS, {"body": "Hello"}), identity_for(repository)
    install_app(github, shop)
    connect("acme/shop")
    by_app, as_app = client_for(repository).post(COMMENTS, {"body": "Hello"}), identity_for(repository)
    assert (as_user.is_app, as_user.wrote(by_user), as_user.wrote(by_app)) == (False, True, False)
    assert (as_app.is_app, as_app.wrote(by_user), as_app.wrote(by_app)) == (True, False, True)


def test_enterprise_server_works_and_a_wrong_root_says_so(db, settings):
    with closing(FakeGitHub(root="/api/v3")) as server:
        shop = server.add_repository()
        shop.push(job("test", {"test_pay": None}))
        settings.GITHUB_API_URL, settings.GITHUB_TOKEN = server.host, server.token
        with pytest.raises(GitHubError, match="ends in /api/v3"):
            connect("acme/shop")
        settings.GITHUB_API_URL = server.url
        repository = sync(shop)
    assert (repository.tests.count(), progress.status(repository).rate_limit, server.offences) == (
        1,
        None,
        [],
    )
