"""What is sent, and what isn't: from stored results to a webhook's receiver."""

import io
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from history import triage
from history.models import Quarantine
from ingest import files
from notifications import channels
from tests.builders import KEY_ERROR, SKIP, TIMEOUT, job_log, junit, trace
from verdicts.news.quarantines import record_expiring_quarantines

COMPILE_ERROR = job_log("make", "shop/cart.c:3:1: error: expected ';' before 'return'")


def types(payloads):
    return [payload["type"] for payload in payloads]


def titles(payloads):
    return [payload["data"]["title"].removeprefix("acme/shop: ") for payload in payloads]


def flake(history, name="test_pay", text=TIMEOUT, times=1):
    for _ in range(times):
        history.rerun(history.main({name: text}))


def test_a_new_flake_is_told_once_with_its_cost_its_owner_and_its_evidence(history, news):
    history.main(times=3)
    red = history.pull(7, {"test_pay": TIMEOUT})
    assert news() == []

    history.rerun(red)
    [payload] = news()
    test = history.test()
    data = payload["data"]
    assert (payload["type"], data["title"]) == ("test.flaky", f"acme/shop: {test.name} became flaky")
    assert data["url"].endswith(f"/r/acme/shop/tests/{test.pk}")
    for words in (
        "It failed in pull request 7, and passed when the same commit was re-run.",
        "TimeoutError: no reply",
        "It flakes in 25% of runs (1 of 4",
        "1 pull request blocked, 5 CI minutes",
        "Owner: @acme/payments",
    ):
        assert words in data["text"]

    flake(history)
    assert news() == []


def test_a_backfill_is_no_news_even_beside_live_results_or_when_judged_again(history, news):
    history.is_live = False
    flake(history)
    history.main({"test_cart": KEY_ERROR}, times=3)
    history.main()
    history.is_live = True
    history.main()
    assert news() == []

    history.repository.tests.update(state="healthy")  # as an earlier version might have left it
    history.repository.pending_updates.create(is_everything=True)
    call_command("regroup", stdout=io.StringIO())
    assert news() == []
    assert history.test().state == "flaky"


@pytest.mark.parametrize(("is_live", "expected"), [(True, ["test.flaky"]), (False, [])])
def test_an_upload_is_news_and_an_import_of_the_same_fresh_files_is_not(history, news, is_live, expected):
    for attempt, result in ((1, TIMEOUT), (2, None), (1, TIMEOUT), (2, None)):
        metadata = files.UploadMetadata(run="7", attempt=attempt, commit="f" * 40, is_live=is_live)
        report = io.BytesIO(junit({"test_pay": result}))
        files.wait_for(files.submit(history.repository, metadata, [("junit.xml", report)]))
        history.summarise()
    assert types(news()) == expected


def test_live_results_that_are_days_late_are_no_news(history, news):
    history.now -= timedelta(days=2)
    flake(history)
    assert news() == []


def test_a_fork_cannot_send_a_message_nor_keep_one_from_being_sent(history, news):
    history.rerun(history.pull(1, {"test_pay": TIMEOUT}, fork=True))
    assert news() == []
    history.main(sha=history.merge(1))
    assert news() == []
    flake(history)
    assert types(news()) == ["test.flaky"]


def test_one_cause_in_many_tests_is_one_message_across_batches(history, news):
    history.passing = {f"test_{number}": None for number in range(600)}
    history.rerun(history.main({f"test_{number}": TIMEOUT for number in range(110)}))
    [payload] = news()
    data = payload["data"]
    assert (data["title"], data["count"]) == ("acme/shop: 110 tests became flaky", 110)
    assert "/clusters/" in data["url"]
    assert "and 105 more" in data["text"]


def test_a_cause_that_reaches_one_test_after_another_is_told_twice_at_most(history, news):
    history.passing = dict.fromkeys(["test_a", "test_b", "test_c", "test_d"])
    counts = []
    for name, text in (("a", TIMEOUT), ("b", TIMEOUT), ("c", TIMEOUT), ("d", KEY_ERROR)):
        flake(history, f"test_{name}", text)
        counts.append(len(news()))
    assert counts == [1, 1, 0, 1]


def test_many_causes_at_once_are_one_message_too(history, news):
    failures = {f"test_{word}": trace(f"{word}Error: no", word) for word in "ABCDEF"}
    history.passing = dict.fromkeys(failures)
    history.rerun(history.main(failures))
    [payload] = news()
    assert payload["data"]["count"] == 6
    assert "Error:" not in payload["data"]["text"]


def test_a_commit_that_breaks_two_tests_is_one_message_and_mending_one_is_no_all_clear(history, news):
    both = {"test_pay": TIMEOUT, "test_cart": KEY_ERROR}
    history.main()
    first = history.main(both, title="Round prices")
    history.main(both)
    assert news() == []
    history.main(both)
    [payload] = news()
    assert (payload["type"], titles([payload])) == ("branch.broken", ["main is broken"])
    assert "2 tests failed in 3 runs" in payload["data"]["text"]
    assert f"First red commit: {first.run.sha[:7]} (Round prices)." in payload["data"]["text"]

    history.main({"test_cart": KEY_ERROR})
    assert titles(news()) == ["main is partly fixed, and still broken"]
    history.main()
    assert titles(news()) == ["main is fixed"]
    history.main()
    assert news() == []


def test_skipping_a_broken_test_is_not_called_mending_it(history, news):
    history.main()
    history.main({"test_pay": KEY_ERROR}, times=3)
    assert titles(news()) == ["main is broken"]
    history.main({"test_pay": SKIP}, times=5)
    assert titles(news()) == ["what broke main no longer runs"]


@pytest.mark.parametrize("output", [COMPILE_ERROR, {f"test_{number}": KEY_ERROR for number in range(40)}])
def test_main_also_breaks_with_no_one_test_to_blame(history, news, output):
    history.main(jobs={"linux": {}, "mac": {}})
    history.main(jobs={"linux": output, "mac": output}, times=2)
    assert news() == []
    history.main(jobs={"linux": output, "mac": output})
    [payload] = news()
    assert payload["type"] == "branch.broken"
    assert "2 jobs failed in 3 runs" in payload["data"]["text"]

    history.main(jobs={"linux": output, "mac": output})
    assert news() == []
    history.main(jobs={"linux": {}, "mac": {}})
    assert titles(news()) == ["main is fixed"]


def test_a_flake_is_resolved_and_comes_back(history, news):
    flake(history, times=3)
    assert types(news()) == ["test.flaky"]
    history.main(times=9)
    [payload] = news()
    assert payload["type"] == "test.resolved"
    assert "9 clean runs" in payload["data"]["text"]

    flake(history)
    assert titles(news()) == [f"{history.test().name} is flaky again"]


def test_a_fix_that_does_not_hold_is_told_once(history, news):
    history.flake(times=2, clean=2)
    news()
    triage.name_fix(history.test(), history.main().run.sha, by="ada")
    flake(history, text=KEY_ERROR)  # the fix was for another error
    assert news() == []
    flake(history)
    assert types(news()) == ["fix.failed"]
    flake(history)
    assert "fix.failed" not in types(news())


def test_a_flake_that_becomes_much_flakier_is_told_once(history, news):
    history.is_live = False
    history.flake(times=2, clean=15)
    news()
    history.is_live = True
    flake(history, times=6)
    [payload] = news()
    assert payload["type"] == "test.flakier"
    assert payload["data"]["items"][0]["before"] == {"flakes": 1, "runs": 31}
    flake(history)
    assert news() == []


@pytest.fixture
def quarantine(history, news):
    history.flake(times=2, clean=2)
    news()
    until = timezone.now() + timedelta(days=9)
    triage.quarantine(history.test(), owner="@ada", reason="Slow", expires_at=until, by="ada")
    Quarantine.objects.update(created_at=history.now)


def test_a_quarantine_warns_once_before_it_expires(quarantine, news):
    record_expiring_quarantines()
    assert news() == []
    Quarantine.objects.update(expires_at=timezone.now() + timedelta(days=2))
    record_expiring_quarantines()
    [payload] = news()
    assert (payload["type"], payload["data"]["owners"]) == ("quarantine.expiring", ["@acme/payments", "@ada"])
    record_expiring_quarantines()
    assert news() == []


def test_a_quarantined_test_that_fails_in_a_new_way_is_told_once(history, quarantine, news):
    flake(history)
    history.main({"test_cart": KEY_ERROR})
    assert news() == []
    history.main({"test_pay": KEY_ERROR})
    [payload] = news()
    assert payload["type"] == "quarantine.new_failure"
    assert "KeyError" in payload["data"]["text"]
    history.pull(3, {"test_pay": KEY_ERROR})
    assert news() == []


def test_channels_are_filtered_by_event_and_by_owner(history, receiver, work):
    for path, filters in {
        "theirs": {"owners": ["@ACME/Payments", "@ada"]},
        "short": {"owners": ["@payments"]},
        "others": {"owners": ["@acme/search"]},
        "flaky": {"event_types": ["test.flaky"]},
        "broken": {"event_types": ["branch.broken"]},
    }.items():
        channels.save_channel(history.repository, f"{receiver.url}/{path}", **filters)
    flake(history)
    history.summarise()
    work()
    assert [request.path for request in receiver.requests] == ["/theirs", "/short", "/flaky"]


def test_a_new_channel_hears_nothing_of_what_came_before_it(history, receiver, work):
    flake(history)
    history.summarise()
    channels.save_channel(history.repository, receiver.url)
    flake(history, "test_cart", KEY_ERROR)
    history.summarise()
    work()
    [request] = receiver.requests
    assert "test_cart" in request.json["data"]["title"]
