import io
from datetime import UTC, datetime, timedelta

import pytest
from django.core.management import call_command
from django.db.models import Q
from django.utils import timezone

from analysis import grouping
from analysis.grouping import Part, fingerprints
from analysis.logs.runners import pytest_sections
from history import regrouping, retention, triage
from history.models import Cluster, Failure, Fingerprint, Quarantine, Run
from history.queries.period_stats import PeriodStats
from history.queries.scope import RunScope
from history.regrouping import regroup
from ingest import upgrades
from ingest.files import submit
from ingest.inbox import inbox
from ingest.upload_metadata import UploadMetadata
from tests.builders import KEY_ERROR, TIMEOUT, junit, quiet_pytest_log, trace

BY = {"by": "admin"}
REFUSED, RESET = (trace(f"OSError: link {how}", "send", "link.send()") for how in ("refused", "reset"))


@pytest.fixture
def upgrade(monkeypatch):
    """Makes a new algorithm, in which fingerprints leave out one part and may gain others."""
    parts = fingerprints.trace_parts

    def upgrade(without="source", more=lambda trace: []):
        def changed(trace, normalised):
            return [part for part in parts(trace, normalised) if part.label != without] + more(trace)

        monkeypatch.setattr(fingerprints, "trace_parts", changed)
        monkeypatch.setattr(grouping, "VERSION", grouping.VERSION + 1)

    return upgrade


def fail(history, text):
    attempt = history.pull(1, {"test_pay": text})
    history.summarise()
    return Failure.objects.get(job__attempt=attempt)


def cluster_of(failure):
    return Cluster.objects.get(fingerprints__failures=failure)


def quarantine(history):
    expiry = timezone.now() + timedelta(days=7)
    triage.quarantine(history.test(), owner="@acme/shop", reason="Slow", expires_at=expiry, **BY)
    return Quarantine.objects.get()


def test_a_flake_is_known_again_once_its_history_is_regrouped(history, upgrade):
    history.flake(clean=3)
    cluster = cluster_of(history.test().first_failure)
    triage.set_note(cluster, "Gateway", **BY)
    held = quarantine(history)
    upgrade()
    since = fail(history, TIMEOUT)
    assert history.verdicts(since.job.attempt) == ["new"]

    result = regroup(history.repository)
    assert (result.failures, result.moved, result.narrowed) == (3, 3, [])
    assert history.verdicts(since.job.attempt) == ["known_flake"]
    assert (cluster_of(since), cluster_of(since).note) == (cluster, "Gateway")
    assert list(held.fingerprints.all()) == list(Fingerprint.objects.all()) == [since.fingerprint]
    assert regroup(history.repository).failures == 0


def upload(history, body):
    """Stores a file as the service does, and returns its verdicts. No worker regroups meanwhile."""
    key = f"upload-{Run.objects.count()}"
    submit(history.repository, UploadMetadata(run=key, job="test", pr=9), [("output", io.BytesIO(body))])
    inbox.work_one(Q(kind="files"))
    return history.verdicts(Run.objects.get(key=key).attempts.get())


def test_a_flake_that_splits_stays_known_before_the_worker_gets_to_it(history, upgrade):
    texts = [trace(f"TimeoutError: no reply in {seconds}s") for seconds in (1, 2)]
    for text in texts:
        history.flake(text=text, times=1, clean=2)
    history.pull(1, {"test_cart": KEY_ERROR})
    upgrade(more=lambda trace: [Part("raw", trace.message)])
    assert [upload(history, junit({"test_pay": text})) for text in texts] == [["known_flake"]] * 2
    assert [old.exception for old in regrouping.outdated(history.repository)] == ["KeyError"]


def test_so_do_flakes_that_join_with_their_quarantine(history, upgrade):
    for text in (REFUSED, RESET):
        history.flake(text=text, times=1, clean=2)
    held = quarantine(history)
    upgrade(without="message")
    assert upload(history, junit({"test_pay": RESET})) == ["known_flake"]
    assert list(held.fingerprints.all()) == [Fingerprint.objects.get()]


def test_so_does_a_flake_that_was_stored_without_its_child_processs_error(history, upgrade, monkeypatch):
    def log(child_error):
        error = trace("subprocess.CalledProcessError: Command 'export' returned non-zero exit status 1.")
        return quiet_pytest_log({"test_pay": f"{error}\n----- Captured stderr call -----\n{child_error}"})

    history.now = datetime(2026, 1, 1, tzinfo=UTC)  # before the times in the log
    with monkeypatch.context() as old_reader:
        old_reader.setattr(pytest_sections, "find_child_error", lambda lines: "")
        history.main(times=2)
        history.rerun(history.main(jobs={"test": log("fatal: the lock is held")}))
    upgrade(without="nothing")
    assert upload(history, log("fatal: the lock is held")) == ["known_flake"]
    assert upload(history, log("fatal: no such column")) == ["new"]


def test_merges_and_splits_stay_and_can_still_be_undone(history, upgrade):
    timeout, bug, refused, reset = (fail(history, text) for text in (TIMEOUT, KEY_ERROR, REFUSED, RESET))
    apart = cluster_of(bug)
    merge = triage.merge(cluster_of(timeout), apart, **BY)
    split = triage.split(cluster_of(reset), [reset.fingerprint_id], **BY)
    before = [cluster_of(each) for each in (timeout, bug, refused, reset)]
    upgrade()
    fail(history, RESET)
    assert regroup(history.repository).moved == 4
    assert [cluster_of(each) for each in (timeout, bug, refused, reset)] == before
    assert cluster_of(fail(history, RESET)) == before[3]

    triage.undo(merge, **BY)
    triage.undo(split, **BY)
    assert (cluster_of(bug), cluster_of(reset)) == (apart, before[2])


def test_a_quarantine_holds_when_the_new_rules_see_a_stray_failure_as_its_flake(history, upgrade):
    history.flake(text=REFUSED, clean=3)
    stray = fail(history, RESET)
    held = quarantine(history)
    upgrade(without="message")
    assert regroup(history.repository).narrowed == []
    stray.refresh_from_db()
    assert list(held.fingerprints.all()) == [stray.fingerprint]


def test_a_quarantine_never_grows_to_cover_a_likely_bug(history, upgrade):
    history.flake(text=REFUSED, clean=3)
    history.flake(clean=3)
    fail(history, RESET)
    fail(history, RESET)
    held = quarantine(history)
    upgrade(without="message")
    assert regroup(history.repository).narrowed == [held]
    assert [way.exception for way in held.fingerprints.all()] == ["TimeoutError"]


def test_a_finer_algorithm_leaves_all_the_pieces_in_quarantine(history, upgrade):
    for seconds in (1, 2):
        history.flake(text=trace(f"TimeoutError: no reply in {seconds}s"), times=1, clean=3)
    held = quarantine(history)
    assert held.fingerprints.count() == 1
    upgrade(more=lambda trace: [Part("raw", trace.message)])
    regroup(history.repository)
    assert held.fingerprints.count() == 2


def test_when_two_fingerprints_become_one_never_excuse_survives(history, upgrade):
    refused, reset = fail(history, REFUSED), fail(history, RESET)
    triage.split(cluster_of(reset), [reset.fingerprint_id], **BY)
    emptied = cluster_of(refused)
    triage.set_never_excuse(emptied, True, **BY)
    upgrade(without="message")
    regroup(history.repository)
    emptied.refresh_from_db()
    assert cluster_of(refused) == cluster_of(reset) == emptied.merged_into
    assert cluster_of(reset).never_excuse


def test_it_carries_on_where_it_was_stopped(history, upgrade, monkeypatch):
    for text in (TIMEOUT, TIMEOUT, TIMEOUT, KEY_ERROR):
        fail(history, text)
    upgrade()
    compute_signature, allowed = grouping.compute_signature, [True] * 2

    def interrupted(failure):
        if not allowed:
            raise KeyboardInterrupt
        return allowed.pop() and compute_signature(failure)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(regrouping, "FAILURES_AT_ONCE", 2)
        patch.setattr(grouping, "compute_signature", interrupted)
        regroup(history.repository)
    assert regroup(history.repository).moved == 2
    assert sorted(each.failures.count() for each in Fingerprint.objects.all()) == [1, 3]


def test_days_past_retention_follow_too(history, upgrade):
    old = fail(history, TIMEOUT)
    Run.objects.update(received_at=timezone.now() - timedelta(days=100))
    history.now += timedelta(days=3)
    history.main()
    history.summarise()
    retention.prune(50)
    history.repository.refresh_from_db()
    upgrade()
    regroup(history.repository)
    history.summarise()
    old.refresh_from_db()
    assert PeriodStats(RunScope(history.repository)).failures["fingerprint"].tolist() == [old.fingerprint_id]


def test_the_command_regroups_and_summarises(history, upgrade, capsys):
    fail(history, TIMEOUT)
    upgrade(without="nothing")
    call_command("regroup")
    call_command("regroup", "acme/shop")
    assert capsys.readouterr().out.splitlines() == [
        "acme/shop: regrouped 1 failure; 0 of them moved.",
        "All failures are already grouped by the present rules.",
    ]
    assert not history.repository.pending_updates.exists()


def test_a_worker_regroups_by_itself_a_turn_at_a_time(history, upgrade, monkeypatch):
    history.flake(clean=3)
    fail(history, KEY_ERROR)
    upgrade()
    since = fail(history, TIMEOUT)
    monkeypatch.setattr(regrouping, "FINGERPRINTS_AT_ONCE", 1)
    monkeypatch.setattr(upgrades, "REGROUPING_SECONDS", 0)

    upgrades.schedule_upgrades()
    left = []
    while inbox.items.filter(kind="regroup").retry():
        inbox.work_one()
        left.append(regrouping.outdated(history.repository).count())
    assert left == [1, 0]
    assert history.verdicts(since.job.attempt) == ["known_flake"]
