import io
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import combinations, pairwise

import pytest

from analysis.files import read_file
from analysis.grouping import compute_signature, group
from analysis.results import Cause
from ingest.demo import ci, output
from ingest.demo.content import ERRORS, TESTS
from ingest.demo.schedule import Schedule

NOW = datetime(2026, 3, 4, 15, 30, tzinfo=UTC)


def simulate(now):
    return [attempt for pushes in Schedule(now).days for attempt in ci.run_day(pushes)]


@pytest.fixture(scope="module")
def attempts():
    return simulate(NOW)


@pytest.fixture(scope="module")
def jobs(attempts):
    return [job for attempt in attempts for job in attempt.jobs]


def readings(job):
    return [next(read_file(name, io.BytesIO(text.encode()))).reading for name, text in output.files_of(job)]


def first_with(error, jobs):
    return next(job for job in jobs if job.errors and all(each is ERRORS[error] for each in job.errors))


@pytest.mark.parametrize("now", ["2026-03-02T00:01Z", "2026-03-03T00:01Z", "2026-03-08T23:59Z"])
def test_the_same_things_happen_in_the_90_days_before_any_moment(attempts, now):
    def outline(simulated):
        return [(it.push.sha, it.number, [job.errors for job in it.jobs]) for it in simulated]

    now = datetime.fromisoformat(now)
    other = simulate(now)

    assert outline(other) == outline(attempts)
    assert 86 <= (now - other[0].started_at).days <= 90
    assert now - timedelta(hours=1) < max(job.finished_at for it in other for job in it.jobs) < now


def test_most_runs_are_green_and_flakes_grow_rarer(attempts):
    firsts = [attempt for attempt in attempts if attempt.number == 1]
    flaked = [any(job.errors for job in it.jobs) and not it.push.bugs for it in firsts]
    third = len(firsts) // 3

    assert sum(attempt.is_red for attempt in firsts) < third
    assert sum(flaked[-third:]) < sum(flaked[:third])


def test_commits_form_one_line_and_only_green_work_merges(attempts):
    schedule = Schedule(NOW)
    last = {it.push.sha: it for it in attempts}
    merged = [last[pull.head_sha] for pull in schedule.pulls if pull.merge]

    assert all(new.parent_sha == old.sha for old, new in pairwise(schedule.commits))
    assert len(merged) == len(schedule.commits) - 1 < len(schedule.pulls)
    assert {it.push.bugs for it in merged if it.is_red} <= {("no_address",)}  # main's own fault


def test_a_runner_does_one_job_at_a_time(jobs):
    own = [job for job in jobs if job.host]

    assert not [a for a, b in combinations(own, 2) if a.runner == b.runner and a.overlaps(b)]


def test_every_test_has_a_name_of_its_own():
    assert max(Counter(test.name for test in TESTS).values()) == 1


@pytest.mark.parametrize("error", ERRORS)
def test_every_error_happens_and_reads_alike_from_log_and_report(jobs, error):
    job = next(job for job in jobs if ERRORS[error] in job.errors)
    failing = {each.test.name for each in job.tries if each.error}

    told = [
        {failure.test.title: compute_signature(failure).fingerprint for failure in reading.failures}
        for reading in readings(job)
    ]

    assert set(told[0]) == failing
    assert told[0] == told[-1]


def test_the_stories_errors_group_as_their_causes_do(jobs):
    def grouped(*errors):
        return group(
            [compute_signature(readings(first_with(error, jobs))[0].failures[0]) for error in errors]
        )

    assert len({it.cluster for it in grouped("worker_reset", "worker_short_read", "worker_hang")}) == 1
    assert len({it.cluster for it in grouped("server_start", "server_reload")}) == 1
    assert len({it.cluster for it in grouped("empty_thumbnail", "truncated_image")}) == 2
    huge, short = grouped("scores_not_finite", "scores_divide")
    assert huge.similar == [short.cluster]


def test_an_outage_is_the_networks_fault(jobs):
    [log] = readings(next(job for job in jobs if job.is_offline))

    assert [failure.cause for failure in log.failures] == [Cause.NETWORK]
