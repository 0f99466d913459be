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


def reading(first, names, dice):
    seconds = np.random.default_rng(dice.getrandbits(32)).lognormal(-3, 1, len(names))
    found = ParsedFile(names, bytearray(len(names)), seconds)
    for place in range(0, len(names), 50):
        if text := failure_text(first + place, dice):
            found.outcomes[place] = Outcome.FAILED
            found.failures.append(Failure(names[place], Cause.TEST, text))
    return found


def fill(runs, jobs):
    """Every other run is a pull request's."""
    migrate()
    repository, dice, now = store.add_repository(REPOSITORY), random.Random(1), datetime.now(UTC)
    tests = [from_report(classname(test), f"test_case_{test}", runner="pytest") for test in range(TESTS)]
    commits, size = [], TESTS // len(jobs)
    for number in range(1, runs + 1):
        at, sha = now - timedelta(days=(runs + 1 - number) / RUNS_A_DAY), f"{dice.getrandbits(160):040x}"
        if number % 2:
            commits.append(store.CommitFacts(sha, commits[-1].sha if commits else "", at))
            where = {"branch": "main"}
        else:
            pull = store.record_pull(repository, number, head_sha=sha, base_branch="main")
            where = {"event": "pull_request", "pull": pull, "base_sha": commits[-1].sha}
        run = store.record_run(repository, str(number), created_at=at, sha=sha, workflow="ci.yml", **where)
        attempt = store.record_attempt(run, 1, started_at=at, conclusion="failure")
        with store.updating_attempt(attempt):
            for job, first in zip(jobs, range(0, TESTS, size), strict=True):
                times = {"started_at": at, "finished_at": at + timedelta(minutes=9)}
                row = store.record_job(attempt, job, runner_name=f"host-{dice.randrange(8)}", **times)
                found = reading(first, tests[first : first + size], dice)
                store.record_file(row, FileResult("junit.xml", sha, found, None))
    store.record_commits(repository, "main", commits[-1].sha, commits)
    summarise_now(repository)
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM")  # as autovacuum would have, over these months


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="each has 100,000 results")
    parser.add_argument("--shape", choices=SHAPES, default="jobs", help="ten jobs, ten shards or one job")
    options = parser.parse_args()
    fill(options.runs, SHAPES[options.shape])
