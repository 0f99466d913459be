from datetime import timedelta

import pytest
from django.db import connection
from django.db.models import Q
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from dashboard.status import status_of
from history import retention, store, triage
from history.models import Run, StoredHints
from history.queries import insights
from history.queries.insights import stored_hints
from history.queries.window import Scope
from ingest.inbox import inbox
from ingest.summaries import schedule_summaries, summarise_now
from tests.builders import KEY_ERROR, TIMEOUT, History


@pytest.fixture
def history(db):
    """`test_pay` flakes whenever it runs on the runner "slow"."""
    history = History()
    for number in range(20):
        if number % 2:
            history.rerun(history.main({"test_pay": TIMEOUT}, runner_name="slow"))
        else:
            history.main(runner_name="fast")
    return history


def run_workers():
    schedule_summaries()
    while inbox.work_one():
        pass


def read_hints(history, subject=None):
    """Return the hints' sentences, and whether they had to be worked out."""
    repository = history.repository
    repository.refresh_from_db()
    subject = subject or repository.tests.get(title="test_pay")
    with CaptureQueriesContext(connection) as queries:
        hints = insights.Insights(subject, Scope(repository)).hints
    return [hint.sentence for hint in hints], any("history_job" in query["sql"] for query in queries)


def on_slow_runner(flakes, passes=0):
    share = f"{flakes / (flakes + passes):.0%}"
    return f"It flaked in {share} of {flakes + passes} runs on slow, and in 0% of 9 otherwise."


def cluster_of(history, name="test_pay"):
    return history.test(name).first_failure.fingerprint.cluster


def test_workers_store_what_a_request_would_work_out_and_newer_passes_leave_it(history):
    summarise_now(history.repository)
    assert not inbox.items.exists()  # a command leaves nothing for a worker
    worked_out = insights.of_test(history.test(), Scope(history.repository)).hints
    assert read_hints(history) == ([on_slow_runner(10)], True)

    history.main()
    run_workers()
    assert insights.of_test(history.test(), Scope(history.repository)).hints == worked_out
    assert read_hints(history, cluster_of(history)) == ([on_slow_runner(10)], False)

    rows = set(StoredHints.objects.values_list("pk", flat=True))
    history.main(runner_name="slow")
    run_workers()
    assert set(StoredHints.objects.values_list("pk", flat=True)) == rows
    assert read_hints(history) == ([on_slow_runner(10)], False)


def test_a_new_flake_and_a_backfilled_pass_count_at_once(history):
    run_workers()
    history.rerun(history.main({"test_pay": TIMEOUT}, runner_name="slow"))
    assert read_hints(history) == ([on_slow_runner(11)], True)
    history.summarise()
    assert read_hints(history) == ([on_slow_runner(11)], True)
    stored_hints.store_hints(history.repository, seconds=60)

    history.now -= timedelta(minutes=100)
    history.main(sha=history.tip, runner_name="slow")
    history.summarise()
    assert read_hints(history) == ([on_slow_runner(11, passes=1)], True)


def test_a_merge_a_join_and_a_new_format_outdate_the_rows(history, monkeypatch):
    history.pull(1, {"test_cart": KEY_ERROR})
    run_workers()
    cluster = cluster_of(history)
    triage.merge(cluster, cluster_of(history, "test_cart"), by="admin")
    assert read_hints(history, cluster)[1]
    assert not read_hints(history)[1]

    with monkeypatch.context() as patch:
        patch.setattr(stored_hints, "FORMAT_VERSION", stored_hints.FORMAT_VERSION + 1)
        assert read_hints(history)[1]

    triage.join(history.test(), history.test("test_cart"), by="admin")
    history.summarise()
    assert not StoredHints.objects.exists()


def test_retention_and_deletion_leave_no_old_hints(history):
    run_workers()
    Run.objects.update(received_at=timezone.now() - timedelta(days=100))
    retention.prune(10)
    assert read_hints(history) == ([], True)
    retention.delete_repository(history.repository)
    assert not StoredHints.objects.exists()


def test_hints_are_not_stored_if_the_history_changed_while_they_were_worked_out(history, monkeypatch):
    history.summarise()
    find_causes = stored_hints.find_causes

    def overtaken(subject_history):
        causes = find_causes(subject_history)
        with store.updating_attempt(history.repository.runs.earliest("created_at").attempts.get()):
            pass
        history.summarise()
        return causes

    monkeypatch.setattr(stored_hints, "find_causes", overtaken)
    stored_hints.store_hints(history.repository, seconds=60)
    assert not StoredHints.objects.exists()


def test_only_the_flakiest_are_stored_a_slice_at_a_time_and_nobody_waits_for_them(history, monkeypatch):
    history.flake("test_cart", text=KEY_ERROR, times=2, clean=1)
    monkeypatch.setattr(stored_hints, "MOST_STORED", 1)
    monkeypatch.setattr("ingest.hints.SLICE_SECONDS", 0)
    schedule_summaries()
    inbox.work_one(Q(kind="summarise"))
    assert not status_of(history.repository).is_busy

    inbox.work_one()
    assert StoredHints.objects.count() == 1
    run_workers()
    assert set(StoredHints.objects.values_list("test", "cluster")) == {
        (history.test().pk, None),
        (None, cluster_of(history).pk),
    }
    assert not inbox.items.exists()
