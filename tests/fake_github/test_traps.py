"""The fake must be as awkward as GitHub is, or tests against it prove little."""

import json
from contextlib import closing
from datetime import timedelta

import pytest
import requests

from tests.fake_github import FakeGitHub, job, rate_limit, server
from tests.fake_github.app import App

HEADERS = {
    "Authorization": f"Bearer {FakeGitHub.token}",
    "User-Agent": "Flakeboard",
    "Accept": "application/vnd.github+json",
    "X-GitHub-Api-Version": "2022-11-28",
}
RED = {"test_pay": "E   KeyError: 'rate'"}


@pytest.fixture
def fake():
    with closing(FakeGitHub()) as fake:
        yield fake


@pytest.fixture
def shop(fake):
    return fake.add_repository()


@pytest.fixture
def http():
    with requests.Session() as session:
        session.trust_env = False
        yield session


@pytest.fixture
def ask(fake, shop, http):
    def ask(path, body=None, headers=HEADERS):
        method, url = "GET" if body is None else "POST", f"{fake.url}/repos/acme/shop/{path}"
        return http.request(method, url, json=body, headers=headers, allow_redirects=False)

    return ask


def test_a_filter_caps_the_listing_and_may_be_stale(fake, shop, ask):
    for _ in range(1001):
        shop.run(job())
    assert len(ask("actions/runs?per_page=100&page=11").json()["workflow_runs"]) == 1
    assert ask("actions/runs?per_page=100&page=11&branch=main").json()["workflow_runs"] == []
    fake.index_lag = timedelta(days=7)
    assert ask("actions/runs?created=>=2020-01-01").json()["total_count"] == 0


def test_a_rerun_keeps_its_place_copies_jobs_and_repeats_or_deletes_artifacts(shop, ask):
    run, newer = shop.push(job("a", RED), job("b")), shop.push(job())
    run.rerun(job("a", RED))
    assert [each["id"] for each in ask("actions/runs").json()["workflow_runs"]] == [newer.id, run.id]
    first, copy = (
        next(it for it in ask(f"actions/runs/{run.id}/attempts/{n}/jobs").json()["jobs"] if it["name"] == "b")
        for n in (1, 2)
    )
    assert {key for key in first if first[key] != copy[key]} == {"id", "run_attempt", "created_at"}
    listing = f"actions/runs/{run.id}/artifacts"
    assert [each["name"] for each in ask(listing).json()["artifacts"]] == ["junit-a"] * 2
    run.rerun(job("a"), job("b"), everything=True)
    assert ask(listing).json()["artifacts"] == []


def test_a_run_names_no_pull_of_a_fork_and_none_that_is_merged(shop, ask):
    merged = shop.open_pull()
    runs = [
        shop.open_pull().push(job()),
        shop.open_pull("main", fork="visitor").push(job()),
        merged.push(job()),
    ]
    merged.merge()
    shown = [ask(f"actions/runs/{run.id}").json() for run in runs]
    assert [len(each["pull_requests"]) for each in shown] == [1, 0, 0]
    assert shown[1]["head_branch"] == "main"


def test_writes_have_githubs_limits(shop, ask):
    run = shop.open_pull().push(job(conclusion=None))
    assert [ask("issues/1/comments", {"body": "é" * size}).status_code for size in (65_536, 65_537)] == [
        201,
        422,
    ]
    assert ask("check-runs", {"name": "Flakeboard", "head_sha": run.sha}).status_code == 403
    assert ask(f"actions/runs/{run.id}/rerun-failed-jobs", {}).status_code == 403
    run.finish(job("test", RED))
    assert (ask(f"actions/runs/{run.id}/rerun-failed-jobs", {}).status_code, len(run.attempts)) == (201, 2)


def test_an_old_name_redirects(shop, ask):
    shop.rename("acme/store")
    assert (ask("pulls").status_code, ask("issues", {"body": "Hello"}).status_code) == (301, 307)


def test_offences_are_noted(fake, shop, ask, http, monkeypatch):
    monkeypatch.setattr(server, "ON_ITS_WAY_SECONDS", -1)
    link = ask(f"actions/jobs/{shop.push(job()).attempts[0].jobs[0].id}/logs").headers["Location"]
    assert fake.offences == []
    assert http.get(link, headers=HEADERS).status_code == 403
    ask("pulls", headers=HEADERS | {"X-GitHub-Api-Version": ""})
    fake.inject(".*", rate_limit(60))
    ask("pulls")
    ask("pulls")
    assert fake.offences == [
        "The token was sent to storage.",
        "GET pulls lacks X-GitHub-Api-Version.",
        "GET pulls came during a pause.",
    ]


@pytest.mark.parametrize(
    "flaw",
    [
        {"default_events": ["installation"]},
        {"default_events": ["pull_request"]},
        {"hook_attributes": {"active": False}},
        {"hook_attributes": {"url": "http://localhost:8000/hook"}},
    ],
)
def test_a_flawed_manifest_is_rejected(flaw):
    sound = {
        "url": "https://example.com",
        "default_permissions": {"actions": "read"},
        "hook_attributes": {"url": "https://example.com/hook"},
    }
    assert App(json.dumps(sound)).webhook_secret
    with pytest.raises(ValueError):
        App(json.dumps(sound | flaw))
