"""The same history gives the same result, however it reaches us."""

import io
from datetime import UTC, datetime, timedelta

import pytest
from django.db import transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.files import read_file
from history import store
from tests.builders import KEY_ERROR, RETRIED, TIMEOUT, junit, quiet_pytest_log, snapshot
from verdicts.summarising import summarise

START = datetime(2026, 3, 1, tzinfo=UTC)
FAILS = st.sampled_from([None, None, TIMEOUT, TIMEOUT, KEY_ERROR, RETRIED])
ATTEMPT = st.tuples(FAILS, st.sampled_from([None, None, TIMEOUT]))  # on Linux, on Windows
RUN = st.tuples(st.sampled_from([None, None, 1, 2, 3]), st.lists(ATTEMPT, min_size=1, max_size=2))


def arrivals(runs):
    """A function for each job, commit line and merge, in the order that they happened."""
    commits = [store.CommitFacts("0" * 40, "", START)]
    for number, (pull, attempts) in enumerate(runs, 1):
        at, sha = START + timedelta(hours=9 * number), f"{number:040x}"
        if not pull:
            commits.append(store.CommitFacts(sha, commits[-1].sha, at))
        for attempt, (linux, windows) in enumerate(attempts, 1):
            # Re-runs come so late that they overlap the next run.
            start = at + timedelta(hours=10 * (attempt - 1))
            report = junit({"test_pay": linux, "test_cart": None})
            log = quiet_pytest_log({"test_pay": windows} if windows else {})
            for name, body in (("linux", report), ("windows", log)):
                yield job_arrival(str(number), sha, pull, commits[-1].sha, at, attempt, start, name, body)
    yield lambda repository: store.record_commits(repository, "main", commits[-1].sha, commits)
    yield lambda repository: store.record_pull(repository, 1, merged_at=START + timedelta(hours=40))


def job_arrival(key, sha, pull, base, created, number, start, name, body):
    def arrive(repository):
        where = {"branch": "main"}
        if pull:
            where = {"event": "pull_request", "pull": store.record_pull(repository, pull), "base_sha": base}
        run = store.record_run(repository, key, created_at=created, sha=sha, **where)
        attempt = store.record_attempt(run, number, started_at=start)
        with store.updating_attempt(attempt):
            job = store.record_job(
                attempt, name, started_at=start, finished_at=start + timedelta(minutes=len(name))
            )
            for file in read_file(name, io.BytesIO(body)):
                store.record_file(job, file)

    return arrive


def outcome(steps, summarise_after=()):
    with transaction.atomic():
        repository = store.add_repository("acme/shop")
        for place, arrive in enumerate(steps):
            arrive(repository)
            if place in summarise_after:
                summarise(repository)
        summarise(repository)
        found = snapshot(repository)
        transaction.set_rollback(True)
    return found


@pytest.mark.django_db
@settings(max_examples=8)
@given(st.lists(RUN, min_size=5, max_size=8), st.randoms(use_true_random=True))
def test_arrival_order_and_repeats_never_change_a_verdict_or_a_count(runs, dice):
    steps = list(arrivals(runs))
    shuffled = steps + dice.sample(steps, 3)
    dice.shuffle(shuffled)
    assert outcome(shuffled, dice.sample(range(len(shuffled)), 6)) == outcome(steps)


@pytest.mark.django_db
@settings(max_examples=5)
@given(st.lists(RUN, min_size=6, max_size=8))
def test_the_future_never_changes_a_verdict(runs):
    steps = list(arrivals(runs))
    jobs_of_four_runs = sum(2 * len(attempts) for _, attempts in runs[:4])
    early = outcome(steps[:jobs_of_four_runs] + steps[-2:])["verdicts"]
    final = outcome(steps)["verdicts"]
    # The fourth run's re-run ends after the fifth run, so it alone may know more.
    settled = {key: verdict for key, verdict in early.items() if key[:2] != ("4", 2)}
    assert settled.items() <= final.items()
