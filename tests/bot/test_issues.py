from datetime import timedelta

import pytest
from django.utils import timezone

from bot.issues import text
from dashboard.models import User
from dashboard.setup.issues import IssueSettingsForm
from github_api.models import Connection
from history import issues, triage
from history.models import Issue, Repository
from tests.bot.helpers import as_read, outside_code, work_outbox
from tests.builders import KEY_ERROR, TIMEOUT, History, trace
from tests.fake_github import bad_gateway, lost_reply, rate_limit
from tests.fake_github.wire import Reply, error
from work_queue.models import OutboxItem

HOSTILE = "test_`@everyone` @acme/all #1 <img src=x>"


@pytest.fixture
def shop(github):
    return github.add_repository("acme/shop")


@pytest.fixture
def history(db, shop):
    """Issues are on, and `test_pay` has flaked on main within the last day."""
    history = History(days_ago=0.5)
    Repository.objects.update(
        github_id=shop.id, issues_since=history.now, codeowners="tests/ @acme/payments\n"
    )
    history.repository.refresh_from_db()
    history.flake(times=1, clean=1)
    history.summarise()
    return history


def cluster_of(history, error="TimeoutError"):
    return history.repository.fingerprints.filter(exception=error).earliest("pk").cluster


def click(history, error="TimeoutError"):
    history.summarise()
    issues.request_issue(cluster_of(history, error), by="ann")
    return work_outbox()


def tick(history):
    """What the periodic task and the workers do."""
    history.summarise()
    issues.plan_issues()
    return work_outbox()


def a_day_passes(history):
    Issue.objects.update(checked_at=timezone.now() - timedelta(days=1))
    return tick(history)


def resolve(history):
    while history.test().state != "resolved":
        history.main(times=8)
    return tick(history)


def comes_back(history):
    history.flake(times=1, clean=1)
    return tick(history)


def states(shop):
    return [issue["state"] for issue in shop.issues]


def comments(shop, number=1):
    return [comment["body"].split(".")[0].split("\n")[0] for comment in shop.issue_comments[number]]


def test_one_click_opens_it_and_it_follows_the_flake(client, github, shop, history):
    client.force_login(User.objects.create(username="ann"))
    test_page = f"/r/acme/shop/tests/{history.test().pk}"
    assert "Open an issue" in client.get(test_page).text
    for _ in range(2):
        clicked = client.post(
            f"/r/acme/shop/clusters/{cluster_of(history).pk}/issue", {"test": history.test().pk}
        )
    assert clicked.url == test_page
    assert work_outbox() == []
    (issue,) = shop.issues
    assert issue["title"] == f"Flaky test: `{history.test().name}`"
    assert "Owner: @acme/payments" in as_read(issue["body"])
    assert cluster_of(history).issue_url == issue["html_url"]
    assert "Issue #1</a> is open" in client.get(test_page).text

    github.requests.clear()
    history.pull(7, {"test_pay": TIMEOUT})
    tick(history)
    assert github.requests == []
    a_day_passes(history)
    assert "1 pull request turned red" in issue["body"]
    assert comments(shop) == []

    github.inject(r"POST issues/1/comments", lost_reply)
    assert resolve(history)
    assert work_outbox() == []
    assert (issue["state"], issue["state_reason"]) == ("closed", "completed")
    comes_back(history)
    assert states(shop) == ["open"]
    assert comments(shop) == [
        "Closing this, since the flake is resolved",
        "Reopening this, since the flake is back",
    ]


def test_a_lost_reply_and_a_lagging_listing_make_no_second_issue(github, shop, history):
    github.issue_listing_lag = timedelta(minutes=8)
    github.inject("POST issues", lost_reply)
    assert click(history)
    assert click(history) == ["What we posted earlier may yet appear on GitHub."]
    github.issue_listing_lag = None
    assert work_outbox() == []
    assert (len(shop.issues), Issue.objects.get().number) == (1, 1)


def test_a_post_that_never_arrived_is_repeated_after_the_wait(github, shop, history):
    github.inject("POST issues", bad_gateway)
    click(history)
    work_outbox()
    assert shop.issues == []
    Issue.objects.update(posting_since=timezone.now() - timedelta(minutes=16))
    assert (work_outbox(), len(shop.issues)) == ([], 1)


def test_a_restored_database_finds_its_issue_and_not_a_strangers_copy(shop, history):
    click(history)
    shop.issues.append(shop.issues[0] | {"id": 2, "number": 2, "user": {"id": 666}})
    Issue.objects.all().delete()
    history.repository.clusters.update(issue_url="")
    click(history)
    assert (len(shop.issues), Issue.objects.get().number) == (2, 1)


def test_a_refusal_is_shown_and_a_pause_is_kept(github, shop, history):
    github.inject("POST issues", lambda serve: error(410, "Issues are disabled for this repo"))
    click(history)
    assert Issue.objects.get().problem == "GitHub answered 410: Issues are disabled for this repo"
    github.inject("POST issues", rate_limit(60))
    assert click(history) == work_outbox() == ["GitHub has asked for a pause."]
    assert (shop.issues, Issue.objects.get().posting_since) == ([], None)


def test_the_threshold_opens_the_worst_first_within_the_cap(shop, history):
    Repository.objects.update(issue_threshold=2, issues_per_day=1)
    history.flake("test_cart", KEY_ERROR, times=1, clean=1)
    history.pull(1, {"test_pay": TIMEOUT, "test_cart": KEY_ERROR})
    tick(history)
    assert shop.issues == []
    history.pull(2, {"test_pay": TIMEOUT, "test_cart": KEY_ERROR})
    history.pull(3, {"test_cart": KEY_ERROR})
    tick(history)
    tick(history)
    assert ["test_cart" in issue["title"] for issue in shop.issues] == [True]
    Issue.objects.update(opened_at=timezone.now() - timedelta(hours=25))
    tick(history)
    assert len(shop.issues) == 2


@pytest.mark.parametrize("why", ["off", "old history", "linked"])
def test_nothing_opens_by_itself_when(github, history, why):
    history.pull(1, {"test_pay": TIMEOUT})
    Repository.objects.update(issue_threshold=1)
    if why == "linked":
        triage.link_issue(history.test(), "https://jira.example.com/PAY-1", by="ann")
    else:
        Repository.objects.update(issues_since=None if why == "off" else timezone.now())
    tick(history)
    assert (github.requests, Issue.objects.count()) == ([], 0)
    if why != "old history":
        with pytest.raises(issues.IssueError):
            click(history)


def test_merged_clusters_keep_one_issue_and_an_undo_brings_the_other_back(shop, history):
    history.flake("test_cart", KEY_ERROR, times=1, clean=1)
    click(history)
    click(history, "KeyError")
    merge = triage.merge(cluster_of(history, "KeyError"), cluster_of(history), by="ann")
    assert tick(history) == []
    assert (states(shop), comments(shop, 2)) == (["open", "closed"], ["Duplicate of #1"])
    assert cluster_of(history).issue_url == shop.issues[0]["html_url"]
    a_day_passes(history)
    assert "It strikes 2 tests" in shop.issues[0]["body"]

    triage.undo(merge, by="ann")
    assert tick(history) == []
    assert states(shop) == ["open", "open"]
    assert cluster_of(history, "KeyError").issue_url == shop.issues[1]["html_url"]


def test_a_merge_keeps_the_open_issue_if_a_person_has_closed_the_older(shop, history):
    history.flake("test_cart", KEY_ERROR, times=1, clean=1)
    click(history)
    click(history, "KeyError")
    shop.issues[0]["state"] = "closed"
    triage.merge(cluster_of(history), cluster_of(history, "KeyError"), by="ann")
    tick(history)
    tick(history)
    assert (states(shop), comments(shop, 1), comments(shop, 2)) == (["closed", "open"], [], [])


def test_a_renamed_test_keeps_its_issue_though_it_is_in_another_cluster(shop, history):
    def in_test(name):
        return f"tests/test_shop.py:9: in {name}\n    assert paid == 12\nE   assert 0 == 12"

    history.flake("test_cart", in_test("test_cart"), times=1, clean=1)
    old = history.test("test_cart")
    issues.request_issue(old.failures.get().fingerprint.cluster, by="ann")
    work_outbox()
    history.passing = {"test_pay": None, "test_basket": None}
    history.flake("test_basket", in_test("test_basket"), times=1, clean=1)
    history.pull(1, {"test_basket": in_test("test_basket")})
    new = history.test("test_basket")
    fingerprint = new.failures.first().fingerprint
    triage.split(fingerprint.cluster, [fingerprint.pk], by="ann")
    triage.join(new, old, by="ann")
    Repository.objects.update(issue_threshold=1)
    tick(history)
    assert states(shop) == ["open"]
    assert [tracked.issue.number for tracked in issues.causes_of(new)] == [1]


def test_what_a_person_wrote_or_decided_stands(github, shop, history):
    click(history)
    (issue,) = shop.issues
    issue["body"] = edited = f"I am on it.\r\n{issue['body']}"
    history.pull(1, {"test_pay": TIMEOUT})
    a_day_passes(history)
    issue |= {"state": "closed", "state_reason": "completed"}
    a_day_passes(history)
    resolve(history)
    issue["state_reason"] = "not_planned"
    comes_back(history)
    assert (issue["body"], states(shop), github.asked("PATCH .*")) == (edited, ["closed"], [])

    # Closed as fixed, it is reopened if the flake was resolved and has returned.
    issue["state_reason"] = "completed"
    Issue.objects.update(state="resolved")
    tick(history)
    assert (issue["body"], states(shop)) == (edited, ["open"])


def test_a_deleted_issue_comes_back_only_by_a_click(shop, history):
    Repository.objects.update(issue_threshold=1)
    history.pull(1, {"test_pay": TIMEOUT})
    tick(history)
    shop.issues[0]["is_deleted"] = True
    a_day_passes(history)
    tick(history)
    assert (len(shop.issues), cluster_of(history).issue_url) == (1, "")
    click(history)
    assert cluster_of(history).issue_url == shop.issues[1]["html_url"]


def test_a_transferred_issue_is_linked_and_left_alone(github, shop, history):
    click(history)
    moved_to = "https://github.example.com/acme/payments/issues/40"
    github.inject("GET issues/1", lambda serve: Reply({"id": 40, "state": "open", "html_url": moved_to}))
    a_day_passes(history)
    assert (cluster_of(history).issue_url, github.asked("PATCH .*")) == (moved_to, [])
    with pytest.raises(issues.IssueError, match="already has an issue"):
        click(history)


def test_strangers_text_mentions_nobody_and_the_body_fits(monkeypatch, shop, history):
    history.passing[HOSTILE] = None
    loud = trace("ValueError: ``` @acme/all " + "@everyone " * 9000, "shout", "``` @octocat")
    history.flake(HOSTILE, loud, times=1, clean=1)
    triage.set_note(history.test(HOSTILE), "Only for us", by="ann")
    assert click(history, "ValueError") == []
    (issue,) = shop.issues
    assert "@" not in issue["title"] + outside_code(issue["body"])
    assert "Only for us" not in issue["body"]

    monkeypatch.setattr(text, "MOST_CHARACTERS", 500)
    a_day_passes(history)
    assert "Flakeboard has the rest." in as_read(issue["body"])


def test_an_admin_turns_issues_on_and_off(client, db):
    repository = History().repository
    client.force_login(User.objects.create(username="admin", is_admin=True))
    url = "/r/acme/shop/settings/issues"
    assert (
        client.post(url, {"issues": "on", "issue_threshold": "0", "issues_per_day": "2"}).status_code == 200
    )
    client.post(url, {"issues": "on", "issue_threshold": "4", "issues_per_day": "2"})
    repository.refresh_from_db()
    assert (bool(repository.issues_since), repository.issue_threshold) == (True, 4)
    client.post(url, {"issues_per_day": "2"})
    assert Repository.objects.values_list("issues_since", "issue_threshold").get() == (None, None)


def test_a_comment_on_an_issue_counts_under_the_issues_permission(github, shop, history):
    connection = Connection.objects.create(
        repository=history.repository, since=history.now, missing_permissions=["Pull requests: write"]
    )
    click(history)
    github.denied.add("issues: write")
    resolve(history)
    connection.refresh_from_db()
    assert connection.missing_permissions == ["Issues: write", "Pull requests: write"]

    github.denied.clear()
    OutboxItem.objects.all().delete()
    assert tick(history) == []
    connection.refresh_from_db()
    assert (states(shop), len(comments(shop))) == (["closed"], 1)
    assert connection.missing_permissions == ["Pull requests: write"]


def test_a_threshold_with_issues_left_off_is_refused_but_turning_them_off_keeps_it(history):
    repository = history.repository
    fields = {"issue_threshold": "3", "issues_per_day": "3"}
    assert "issue_threshold" in IssueSettingsForm(repository, fields).errors
    repository.issue_threshold = 3
    assert IssueSettingsForm(repository, fields).is_valid()
