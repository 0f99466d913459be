"""Fills the configured database with a large simulated history: 100,000 tests a run.

    FLAKEBOARD_HOME=… python -m benchmarks.large_history [--runs 1000] [--shape jobs]

It goes through the real store and summaries, and skips only the XML.
"""

import argparse
import os
import random
from datetime import UTC, datetime, timedelta

import django
import numpy as np

os.environ["DJANGO_SETTINGS_MODULE"] = "flakeboard.settings"
django.setup()

from django.db import connection

from analysis.files import FileResult
from analysis.identity import from_report
from analysis.results import Cause, Failure, Outcome, ParsedFile
from benchmarks.generator import classname, failure_text
from history import store
from history.commands import migrate
from ingest.summaries import summarise_now

REPOSITORY = "big/suite"
TESTS = 100_000
RUNS_A_DAY = 11
# The names of the jobs that share a run's tests.
SHAPES = {
    "jobs": [f"suite-{job}" for job in range(10)],
    "shards": [f"suite (shard {job + 1}/10)" for job in range(10)],
    "single": ["suite"],
}


def simulate_report(first_test, names, rng):
    """Return a parsed report of these tests. `first_test` is the number of the first in the whole suite."""
    seconds = np.random.default_rng(rng.getrandbits(32)).lognormal(-3, 1, len(names))
    report = ParsedFile(names, bytearray(len(names)), seconds)
    for index in range(0, len(names), 50):  # no other test ever fails
        text = failure_text(first_test + index, rng)
        if text:
            report.outcomes[index] = Outcome.FAILED
            report.failures.append(Failure(names[index], Cause.TEST, text))
    return report


def record_jobs(run, job_names, tests, rng):
    """Store the run's only attempt, with the tests shared out equally among the jobs."""
    started_at = run.created_at
    finished_at = started_at + timedelta(minutes=9)
    tests_per_job = len(tests) // len(job_names)
    attempt = store.record_attempt(run, 1, started_at=started_at, conclusion="failure")
    with store.updating_attempt(attempt):
        for index, name in enumerate(job_names):
            runner = f"host-{rng.randrange(8)}"
            job = store.record_job(
                attempt, name, runner_name=runner, started_at=started_at, finished_at=finished_at
            )
            first_test = index * tests_per_job
            report = simulate_report(first_test, tests[first_test : first_test + tests_per_job], rng)
            store.record_file(job, FileResult("junit.xml", run.sha, report, None))


def fill(run_count, job_names):
    """Store runs that end today. They are by turns of main and of a pull request."""
    migrate()
    repository = store.add_repository(REPOSITORY)
    rng = random.Random(1)
    now = datetime.now(UTC)
    tests = [from_report(classname(test), f"test_case_{test}", runner="pytest") for test in range(TESTS)]
    commits = []
    main_sha = ""
    for number in range(1, run_count + 1):
        at = now - timedelta(days=(run_count + 1 - number) / RUNS_A_DAY)
        sha = f"{rng.getrandbits(160):040x}"
        if number % 2:
            commits.append(store.CommitFacts(sha, main_sha, at))
            main_sha = sha
            origin = {"branch": "main"}
        else:
            pull = store.record_pull(repository, number, head_sha=sha, base_branch="main")
            origin = {"event": "pull_request", "pull": pull, "base_sha": main_sha}
        run = store.record_run(repository, str(number), created_at=at, sha=sha, workflow="ci.yml", **origin)
        record_jobs(run, job_names, tests, rng)
    store.record_commits(repository, "main", main_sha, commits)
    summarise_now(repository)
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM")  # as autovacuum would have, over these months


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="each has 100,000 results")
    parser.add_argument("--shape", choices=SHAPES, default="jobs", help="ten jobs, ten shards or one job")
    options = parser.parse_args()
    fill(options.runs, SHAPES[options.shape])
