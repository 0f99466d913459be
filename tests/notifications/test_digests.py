from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from history import triage
from history.models import Quarantine
from history.queries.period_stats import PeriodStats
from history.queries.scope import RunScope
from history.queries.worst_causes import worst_causes
from notifications import channels
from notifications.digest_messages import write_digest
from notifications.digests import last_digest_time, schedule_digests
from notifications.models import Channel
from tests.builders import KEY_ERROR, TIMEOUT, trace


@pytest.mark.parametrize(("day", "hour", "monday"), [(12, 6, 5), (12, 7, 12), (18, 23, 12)])
def test_digests_fall_due_on_monday_morning(day, hour, monday):
    now = datetime(2026, 1, day, hour, tzinfo=UTC)
    assert last_digest_time(now) == datetime(2026, 1, monday, 7, tzinfo=UTC)


def test_a_digest_is_sent_once_a_week_and_an_empty_week_is_no_all_clear(history, receiver, news):
    channels.save_channel(history.repository, f"{receiver.url}/other", event_types=["test.flaky"])
    Channel.objects.update(last_digest_at=timezone.now() - timedelta(weeks=3))
    schedule_digests()
    [payload] = news()
    assert payload["type"] == "digest.weekly"
    assert "we can't say" in payload["data"]["text"]
    schedule_digests()
    assert news() == []


def test_a_digest_has_the_trend_the_costliest_the_fixed_and_the_overdue(history, settings):
    history.passing = dict.fromkeys(["test_pay", "test_refund", "test_cart", "test_old"])
    history.now = timezone.now() - timedelta(days=10)
    for _ in range(3):
        history.rerun(history.main({"test_old": trace("OSError: busy", "lock")}))
    history.now = timezone.now() - timedelta(days=4)
    history.main(times=5)
    history.rerun(history.pull(1, {"test_cart": KEY_ERROR}))
    for number in (2, 3):
        history.rerun(history.pull(number, {"test_pay": TIMEOUT, "test_refund": TIMEOUT}))
    until = timezone.now() + timedelta(days=1)
    triage.quarantine(history.test("test_cart"), owner="@bo, @ada", reason="Slow", expires_at=until, by="ada")
    Quarantine.objects.update(expires_at=timezone.now())

    def digest(*owners):
        return write_digest(Channel(repository=history.repository, owners=list(owners)))

    def names(entries):
        return [entry.get("test", entry)["name"].rpartition(":")[2] for entry in entries]

    whole = digest()
    print(whole.title, whole.as_text(), sep="\n")
    assert whole.lines[0].text == (
        "Flakes turned 38% of runs red (3 of 8), against 100% (3 of 3) the week before."
        " The difference could be chance."
    )
    costliest = whole.data["costliest"]
    assert names(costliest) == ["test_pay", "test_cart"]
    assert (costliest[0]["count"], costliest[0]["pulls_blocked"], costliest[0]["minutes_lost"]) == (2, 2, 10)
    assert (names(whole.data["fixed"]), names(whole.data["overdue"])) == (["test_old"], ["test_cart"])

    theirs = digest("@Acme/payments")
    owner_url = f"{settings.SITE_URL}/owners/@Acme/payments"
    assert theirs.data == {**whole.data, "owners": ["@Acme/payments"], "owner_urls": [owner_url]}
    assert f"{owner_url}?since={whole.data['first_day']}&until={whole.data['last_day']}" in theirs.as_text()
    full_url = f"{settings.SITE_URL}/owners/@acme/payments"
    assert digest("@payments").data == {**whole.data, "owners": ["@payments"], "owner_urls": [full_url]}
    assert digest("@ada").lines[0].text == "CODEOWNERS doesn't name @ada, so no test is theirs."
    assert "0%" not in digest("@ada").as_text()
    adas = digest("@ada").data
    assert (adas["runs_hit"], adas["costliest"], adas["fixed"], len(adas["overdue"])) == (0, [], [], 1)


def test_a_digest_ranks_causes_as_the_overview_does_and_an_owners_has_only_their_tests(history):
    history.now = timezone.now() - timedelta(days=4)
    history.passing = dict.fromkeys(["test_pay", "test_refund"])
    history.main()
    history.rerun(history.pull(1, {"test_pay": KEY_ERROR}))
    for number in (2, 3):
        history.rerun(history.pull(number, {"test_pay": TIMEOUT, "test_refund": TIMEOUT}))
    history.summarise()
    history.repository.codeowners = "* @acme/payments\n/refunds.py @acme/refunds"
    history.repository.tests.filter(title="test_refund").update(file="refunds.py")

    def ranked(*owners):
        costliest = write_digest(Channel(repository=history.repository, owners=list(owners))).data[
            "costliest"
        ]
        return [(flake["error"], flake["count"], flake["pulls_hit"]) for flake in costliest]

    on_the_page = worst_causes(PeriodStats(RunScope(history.repository)), limit=5)
    assert ranked() == [(row.cluster.label, row.tests_hit, row.pulls_hit) for row in on_the_page]
    assert ranked() == [("TimeoutError: no reply", 2, 2), ("KeyError: 'rate'", 1, 1)]
    assert ranked("@acme/refunds") == [("TimeoutError: no reply", 1, 2)]
    assert ranked("@acme/refunds", "@acme/payments") == ranked()
