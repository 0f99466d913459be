from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
from django.utils import timezone

from history import triage
from history.models import Cluster, Failure, OutboxItem, Quarantine, Test
from history.triage import TriageError
from tests.builders import KEY_ERROR, TIMEOUT, History, trace

BY = {"by": "admin"}
# One stack, so one cluster, but three fingerprints.
REFUSED, RESET, CLOSED = (
    trace(f"OSError: link {how}", "send", "link.send()") for how in ("refused", "reset", "closed")
)


def failure(history, text, name="test_pay"):
    attempt = history.pull(1, {name: text})
    history.summarise()
    return Failure.objects.get(job__attempt=attempt)


def cluster_of(failure):
    return Cluster.objects.get(fingerprints__failures=failure)


def quarantine(test, **fields):
    usual = {
        "owner": "@acme/shop",
        "reason": "Slow gateway",
        "expires_at": timezone.now() + timedelta(days=7),
    }
    return triage.quarantine(test, **usual | fields, **BY)


def test_a_merge_keeps_both_notes_and_is_undone_whole(history):
    ours, theirs = failure(history, TIMEOUT), failure(history, REFUSED)
    cluster, other = cluster_of(ours), cluster_of(theirs)
    triage.set_note(cluster, "one", **BY)
    triage.set_note(other, "two", **BY)
    action = triage.merge(cluster, other, **BY)
    since = failure(history, RESET)
    assert cluster_of(theirs) == cluster_of(since) == cluster
    assert cluster_of(ours).note == "one\n\ntwo"

    triage.undo(action, by="other")
    assert cluster_of(theirs) == cluster_of(since) == cluster_of(failure(history, CLOSED)) == other
    assert (cluster_of(ours).note, cluster_of(theirs).note, cluster_of(theirs).merged_into) == (
        "one",
        "two",
        None,
    )
    assert (action.by, action.undone_by) == ("admin", "other")
    with pytest.raises(TriageError, match="already undone"):
        triage.undo(action, **BY)


def test_a_merge_keeps_the_title_of_the_cluster_that_survives(history):
    earlier, later = failure(history, TIMEOUT), failure(history, REFUSED)
    title = cluster_of(later).title
    action = triage.merge(cluster_of(later), cluster_of(earlier), **BY)
    history.summarise()
    assert cluster_of(earlier).label == title

    triage.undo(action, **BY)
    assert (cluster_of(later).name, cluster_of(later).title) == ("", title)


def test_merging_with_a_flakes_cluster_excuses_nothing(history):
    history.flake(clean=3)
    bug = failure(history, KEY_ERROR)
    triage.merge(cluster_of(history.test().first_failure), cluster_of(bug), **BY)
    assert history.verdicts(bug.job.attempt) == ["new"]


def test_impossible_merges_and_splits_are_refused(history):
    one = failure(history, TIMEOUT)
    cluster, other = cluster_of(one), cluster_of(failure(history, REFUSED))
    foreign = cluster_of(failure(History("acme/other"), TIMEOUT))
    for act, why in [
        (lambda: triage.merge(cluster, cluster, **BY), "itself"),
        (lambda: triage.merge(cluster, foreign, **BY), "different repositories"),
        (lambda: triage.split(cluster, [], **BY), "Choose"),
        (lambda: triage.split(cluster, [one.fingerprint_id], **BY), "must stay"),
        (lambda: triage.split(other, [one.fingerprint_id], **BY), "not in this cluster"),
    ]:
        with pytest.raises(TriageError, match=why):
            act()
    triage.merge(cluster, other, **BY)
    with pytest.raises(TriageError, match="has been merged"):
        triage.merge(other, cluster, **BY)


def test_a_split_outlasts_new_failures_and_keeps_never_excuse(history):
    stays, goes = failure(history, REFUSED), failure(history, RESET)
    cluster = cluster_of(stays)
    triage.set_never_excuse(cluster, True, **BY)
    action = triage.split(cluster, [goes.fingerprint_id], **BY)
    other = cluster_of(failure(history, RESET))
    assert other != cluster
    assert (other.title, other.never_excuse, other.first_failure) == ("OSError: link reset", True, goes)

    triage.undo(action, **BY)
    other.refresh_from_db()
    assert cluster_of(goes) == other.merged_into == cluster
    assert not cluster.fingerprints.filter(is_pinned=True)


def test_undo_names_the_later_action_in_its_way(history):
    cluster, other = cluster_of(failure(history, TIMEOUT)), cluster_of(failure(history, REFUSED))
    note = triage.set_note(other, "Seen on Mondays", **BY)
    first, second = triage.rename(other, "One", **BY), triage.rename(other, "Two", **BY)
    with pytest.raises(TriageError, match="Renamed it to “Two”"):
        triage.undo(first, **BY)
    triage.undo(note, **BY)
    merge = triage.merge(cluster, other, **BY)
    with pytest.raises(TriageError, match="Merged cluster"):
        triage.undo(second, **BY)
    for action in (merge, second, first):
        triage.undo(action, **BY)
    assert list(Cluster.objects.values_list("name", "note")) == [("", "")] * 2


@pytest.mark.parametrize("on_cluster", [False, True])
def test_never_excuse_changes_verdicts_and_tells_open_pull_requests(history, on_cluster):
    history.flake(clean=3)
    history.repository.comment_since = history.now
    history.repository.save()
    flake = failure(history, TIMEOUT)
    history.pull(2)
    history.repository.pulls.update(is_followed=True)
    action = triage.set_never_excuse(cluster_of(flake) if on_cluster else history.test(), True, **BY)
    assert history.verdicts(flake.job.attempt) == ["new"]
    assert [item.key for item in OutboxItem.objects.all()] == [str(flake.job.attempt.run.pull_id)]
    triage.undo(action, **BY)
    assert history.verdicts(flake.job.attempt) == ["known_flake"]


@pytest.mark.parametrize(
    "url",
    ["javascript:alert(1)", "ftp://example.com/1", "//example.com", "https://", "https://a b", "https://["],
)
def test_an_issue_must_be_a_web_address(history, url):
    with pytest.raises(TriageError, match="web address"):
        triage.link_issue(history.test(), url, **BY)


def test_text_is_tidied_and_bounded(history):
    triage.link_issue(history.test(), " http://tracker/browse/SHOP-1\n", **BY)
    triage.set_note(history.test(), "one\r\ntw\0o ", **BY)
    assert (history.test().issue_url, history.test().note) == ("http://tracker/browse/SHOP-1", "one\ntwo")
    with pytest.raises(TriageError, match="the most is 10,000"):
        triage.set_note(history.test(), "x" * 10_001, **BY)


def test_a_new_issue_quotes_names_as_code(db):
    history = History(tests=["test_x[``` @all]"])
    history.main({"test_x[``` @all]": TIMEOUT})
    test = history.test("test_x[``` @all]")
    assert triage.new_issue_url(test) == ""
    test.repository.web_url = "https://example.com/acme/shop"
    url = urlsplit(triage.new_issue_url(test))
    [body] = parse_qs(url.query)["body"]
    assert url.path == "/acme/shop/issues/new"
    assert body.startswith(f"````\n{test.name}\n````")
    assert body.endswith(f"/r/acme/shop/tests/{test.pk}")


def test_a_fix_is_found_by_the_start_of_its_sha_on_a_tracked_branch(history):
    unmerged = history.pull(1).run.sha
    for commit, why in [("main", "as its SHA"), ("0000", "2 commits start"), (unmerged, "no commit")]:
        with pytest.raises(TriageError, match=why):
            triage.name_fix(history.test(), commit, **BY)
    triage.name_fix(history.test(), f"https://example.com/acme/shop/commit/{history.tip[:9].upper()}", **BY)
    assert history.test().fix_sha == history.tip


def test_after_its_named_fix_a_flake_is_not_excused(history):
    history.flake(clean=3)
    fix, attempt = history.main().run.sha, history.pull(1, {"test_pay": TIMEOUT})
    assert history.verdicts(attempt) == ["known_flake"]
    triage.name_fix(history.test(), fix, **BY)
    assert history.verdicts(attempt) == ["new"]


def test_a_renamed_test_takes_over_its_history_and_quarantine_until_undone(history):
    history.flake(clean=3)
    quarantine(history.test())
    history.passing = {"test_charge": None}
    history.main()
    attempt = history.pull(1, {"test_charge": TIMEOUT})
    action = triage.join(history.test("test_charge"), history.test(), **BY)
    assert history.verdicts(attempt) == ["known_flake"]
    assert (history.test("test_charge").state, Quarantine.objects.get().test.title) == (
        "flaky",
        "test_charge",
    )

    triage.undo(action, **BY)
    assert history.verdicts(attempt) == ["new"]
    assert (history.test("test_charge").state, history.test().state) == ("healthy", "flaky")
    assert Quarantine.objects.get().test == history.test()


def test_joins_stay_flat_and_keep_never_excuse(db):
    history = History(tests=("test_a", "test_b", "test_c"))
    history.main()
    first, second, third = Test.objects.order_by("title")
    triage.set_never_excuse(first, True, **BY)
    triage.join(second, first, **BY)
    action = triage.join(third, second, **BY)
    assert Test.objects.joined_in(history.repository) == {first.pk: third.pk, second.pk: third.pk}
    assert history.test("test_c").never_excuse
    with pytest.raises(TriageError, match="has been joined"):
        triage.join(first, third, **BY)
    triage.undo(action, **BY)
    assert Test.objects.joined_in(history.repository) == {first.pk: second.pk}
    assert not history.test("test_c").never_excuse


def test_only_known_ways_of_flaking_can_be_quarantined(history):
    history.rerun(history.pull(9, {"test_pay": REFUSED}, fork=True))
    history.rerun(history.main({"test_pay": "exit code 1"}))
    bug = failure(history, KEY_ERROR)
    with pytest.raises(TriageError, match="no known way"):
        quarantine(history.test())
    history.flake(clean=3)
    for fields, why in [
        ({"fingerprint_ids": [bug.fingerprint_id]}, "known to be flakes"),
        ({"owner": " "}, "needs an owner"),
        ({"expires_at": timezone.now()}, "in the future"),
    ]:
        with pytest.raises(TriageError, match=why):
            quarantine(history.test(), **fields)
    quarantine(history.test())
    assert [way.exception for way in Quarantine.objects.get().fingerprints.all()] == ["TimeoutError"]


def test_a_quarantine_falls_due_is_renewed_and_released(history):
    def listed():
        return [
            (each.quarantine.owner, each.is_overdue) for each in triage.quarantine_list(history.repository)
        ]

    history.flake(clean=3)
    quarantine(history.test(), owner="first")
    Quarantine.objects.update(expires_at=timezone.now())
    assert listed() == [("first", True)]
    renewal = quarantine(history.test(), owner="second")
    assert listed() == [("second", False)]
    release = triage.release(history.test(), **BY)
    assert listed() == []
    with pytest.raises(TriageError, match="not in quarantine"):
        triage.release(history.test(), **BY)
    with pytest.raises(TriageError, match="Released it"):
        triage.undo(renewal, **BY)
    triage.undo(release, **BY)
    triage.undo(renewal, **BY)
    assert listed() == [("first", True)]
