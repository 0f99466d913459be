"""The Status page's files that couldn't be read: naming them, fetching them again, and dismissing them."""

import pytest

from ingest.inbox import inbox
from ingest.models import RefusedFile
from tests.builders import KEY_ERROR, junit
from tests.dashboard.pages.reading import SHOP, Page
from tests.fake_github import bad_gateway, forbidden, job
from tests.fake_github.fixtures import post, sync, work
from tests.fake_github.jobs import zipped

API = "/api/v1/repos/acme/shop"
ARTIFACT = "GET actions/artifacts/.*/zip"
LISTING = "GET actions/runs/.*/artifacts"
LOG = "GET actions/jobs/.*/logs"
UNREAD = "We couldn't read <b>"


@pytest.fixture
def refuse(github, db):
    """Returns a function that syncs a red run, of which GitHub refuses what is named."""

    def refuse(pattern, **job_fields):
        shop = github.add_repository("acme/shop")
        run = shop.push(job("test", {"test_pay": KEY_ERROR}, **job_fields))
        github.inject(pattern, forbidden, times=10)
        sync(shop)
        github.clear_faults()
        return run

    return refuse


def fetch_again(client):
    client.post(f"{SHOP}/status/files/{RefusedFile.objects.get().pk}/retry")


def listed(client):
    return Page(client.get(f"{SHOP}/status/files")).text


@pytest.mark.parametrize(("refused", "report"), [(ARTIFACT, True), (LOG, True), (LISTING, False)])
def test_a_file_that_is_read_at_last_leaves_no_trace(github, refuse, member_client, refused, report):
    run = refuse(refused, report=report)
    fetch_again(member_client)
    assert "Fetching again" in listed(member_client)
    post(*github.webhook("workflow_run", run))  # this replaces the payload of the run's item
    github.requests.clear()
    work()
    assert github.asked(refused)
    assert not RefusedFile.objects.exists()
    assert UNREAD not in member_client.get(f"{SHOP}/runs/{run.id}").text


def test_a_broken_report_that_can_be_read_now_replaces_its_error(refuse, member_client):
    report = junit({"test_pay": KEY_ERROR})
    run = refuse("nothing", artifacts={"junit": zipped({"junit.xml": report[:120]})})
    fetch_again(member_client)
    work()
    assert "Fetching again failed" in listed(member_client)
    assert UNREAD in member_client.get(f"{SHOP}/runs/{run.id}").text

    run.artifacts[0].content = zipped({"junit.xml": report})
    fetch_again(member_client)
    work()
    assert not RefusedFile.objects.exists()
    assert UNREAD not in member_client.get(f"{SHOP}/runs/{run.id}").text


@pytest.mark.parametrize("refused", [ARTIFACT, LISTING, LOG])
def test_a_file_that_is_refused_again_says_so(github, refuse, member_client, refused):
    refuse(refused)
    github.inject(refused, forbidden, times=10)
    fetch_again(member_client)
    work()
    assert "Fetching again failed GitHub answered 403" in listed(member_client)
    assert member_client.get(f"{API}/status").json()["refused_files"][0]["refetch"] == "failed"


@pytest.mark.parametrize("gone", ["artifact", "run"])
def test_a_file_that_is_gone_stays_listed_and_missing(refuse, member_client, gone):
    run = refuse(ARTIFACT)
    if gone == "artifact":
        run.artifacts[0].is_expired = True
    else:
        run.repository.runs.remove(run)
    fetch_again(member_client)
    work()
    assert "Fetching again failed GitHub no longer offers it" in listed(member_client)
    assert UNREAD in member_client.get(f"{SHOP}/runs/{run.id}").text


def test_an_outage_while_fetching_again_is_shown_and_loses_no_request(github, refuse, member_client):
    refuse(ARTIFACT)
    github.inject(ARTIFACT, bad_gateway, times=10)
    fetch_again(member_client)
    inbox.work_one()
    assert "Fetching again failed GitHub answered 502" in listed(member_client)
    github.clear_faults()
    inbox.items.retry()
    work()
    assert not RefusedFile.objects.exists()


def test_fetching_again_keeps_a_waiting_live_run_live(github, refuse, member_client):
    post(*github.webhook("workflow_run", refuse(ARTIFACT)))
    fetch_again(member_client)
    assert inbox.items.get(kind="github.run").payload["live"]


def upload_broken_report(token_client, query):
    token_client.post(f"{API}/uploads?{query}", junit({"test_pay": None})[:80], content_type="text/xml")
    work()
    return RefusedFile.objects.latest("pk")


def test_a_refused_upload_is_named_and_can_be_dismissed(token_client, member_client):
    file = upload_broken_report(token_client, "run=41&job=unit&branch=fix")
    page = Page(member_client.get(f"{SHOP}/status"))
    assert "upload from job unit, run 41, branch fix" in page.text
    assert page.link("See the run") == f"{SHOP}/runs/41"

    member_client.post(f"{SHOP}/status/files/{file.pk}/dismiss")
    assert member_client.get(f"{API}/status").json()["refused_files"] == []
    assert UNREAD in member_client.get(f"{SHOP}/runs/41").text


def test_dismissing_all_spares_what_came_after_the_page_was_opened(token_client, member_client):
    files = [upload_broken_report(token_client, f"run={run}") for run in range(3)]
    member_client.post(f"{SHOP}/status/files/{files[1].pk}/dismiss", {"and_older": "1"})
    assert list(RefusedFile.objects.all()) == files[2:]
