"""Fills and measures one history for `benchmarks.many_jobs`, which runs this module.

Green jobs are written straight to the tables. Red runs, and all that is derived, go the real way.
"""

import io
import json
import os
import resource
import statistics
import sys
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta

import django
import numpy as np

os.environ["DJANGO_SETTINGS_MODULE"] = "flakeboard.settings"
django.setup()

from django.db import connection, transaction
from django.test import Client

from analysis.files import read_file
from bot import comment, commit_results
from history import bulk, store
from history.commands import migrate
from history.models import Attempt, Commit, Job, PullRequest, Repository, Run, Test, TestSet
from history.packing import IdSet
from ingest import gate
from ingest.summaries import summarise_now
from ingest.upload_metadata import UploadMetadata
from tests.builders import TIMEOUT, junit

REPOSITORY = "busy/shop"
JOBS_A_RUN = 30
RUN_EVERY = timedelta(minutes=6)
JOB_TAKES = timedelta(minutes=5)
TESTS = ["test_pay"] + [f"test_case_{number}" for number in range(299)]  # the first is the one that flakes
ROUNDS = 7


def job_name(shape, number):
    if shape == "shards":
        return f"test (shard {number + 1}/{JOBS_A_RUN})"
    return f"test ({number})"


def tests_of(shape, number):
    """Return the tests of a job that sends a real report."""
    if shape == "shards":
        return TESTS[number::JOBS_A_RUN]
    return TESTS


def report(shape, number, fails):
    results = dict.fromkeys(tests_of(shape, number))
    if fails:
        results["test_pay"] = TIMEOUT
    return io.BytesIO(junit(results))


class Filler:
    """Every other run is on main. The rest are pull requests, which are then merged."""

    def __init__(self, shape, runs):
        self.shape = shape
        self.repository = store.add_repository(REPOSITORY)
        self.start = datetime.now(UTC) - RUN_EVERY * (runs + 3)
        self.test_ids = []
        self.random = np.random.default_rng(1)

    def add_runs(self, numbers):
        commits = []
        pulls = {}
        runs = []
        for number in numbers:
            at = self.start + RUN_EVERY * number
            run = Run(repository=self.repository, key=str(number), workflow="ci.yml", created_at=at)
            run.sha = sha_of(number)
            if number % 2:
                pulls[number] = PullRequest(repository=self.repository, number=number, base_branch="main")
                pulls[number].head_branch = run.branch = f"change-{number}"
                pulls[number].merge_sha = sha_of(number + 1)
                pulls[number].merged_at = pulls[number].closed_at = at + RUN_EVERY
                run.event, run.pull, run.base_sha = "pull_request", pulls[number], sha_of(number - 1)
            else:
                run.branch, run.is_tracked = "main", True
                times = {"committed_at": at, "landed_at": at}
                commits.append(Commit(repository=self.repository, branch="main", sha=run.sha, **times))
            runs.append(run)
        Commit.objects.bulk_create(commits)
        PullRequest.objects.bulk_create(pulls.values())
        return Run.objects.bulk_create(runs)

    def add_reports(self, run, attempt_number, job_numbers, fails):
        start = run.created_at + JOB_TAKES * (attempt_number - 1)
        attempt = store.record_attempt(run, attempt_number, started_at=start)
        with store.updating_attempt(attempt):
            for number in job_numbers:
                name = job_name(self.shape, number)
                job = store.record_job(attempt, name, started_at=start, finished_at=start + JOB_TAKES)
                for file in read_file("junit.xml", report(self.shape, number, fails)):
                    store.record_file(job, file)
        return attempt

    def add_green_jobs(self, runs, models, flaky_runs):
        """Add jobs like `models`. In a flaky run, the first job fails and passes when re-run."""
        attempts = []
        for run in runs:
            times = {"started_at": run.created_at, "finished_at": run.created_at + JOB_TAKES}
            attempts.append(Attempt(run=run, number=1, **times))
        Attempt.objects.bulk_create(attempts)
        stamp = connection.ops.adapt_datetimefield_value
        rows = []
        for attempt in attempts:
            is_flaky = int(attempt.run.key) in flaky_runs
            test_sets = [job.test_set_id for job in models]
            if self.shape == "shards" and not is_flaky:
                test_sets = self.deal_tests(attempt)
            for number in range(1 if is_flaky else 0, JOBS_A_RUN):
                job = models[number]
                times = [stamp(attempt.started_at), stamp(attempt.finished_at - timedelta(seconds=number))]
                rows.append([attempt.pk, job.key, job.variant_id, job.name, test_sets[number], *times])
        names = ["attempt_id", "key", "variant_id", "name", "test_set_id", "started_at", "finished_at"]
        bulk.insert(Job, rows, names, conclusion="success")
        for run in runs:
            if int(run.key) in flaky_runs:
                self.add_reports(run, 1, [0], fails=True)
                self.add_reports(run, 2, [0], fails=False)

    def deal_tests(self, attempt):
        """Return the ids of a new test set for each shard."""
        test_sets = []
        for number, test_ids in enumerate(self.random.permutation(self.test_ids).reshape(JOBS_A_RUN, -1)):
            ran = IdSet.of(test_ids).pack()
            test_sets.append(TestSet(repository=self.repository, digest=f"{attempt.pk}/{number}", ran=ran))
        return [test_set.pk for test_set in TestSet.objects.bulk_create(test_sets)]

    def fill(self, runs, flaky_runs):
        [first_run] = self.add_runs([0])
        models = list(self.add_reports(first_run, 1, range(JOBS_A_RUN), fails=False).jobs.order_by("pk"))
        self.test_ids = list(self.repository.tests.values_list("pk", flat=True))
        for numbers in bulk.batches(range(1, runs)):
            with transaction.atomic():
                self.add_green_jobs(self.add_runs(numbers), models, flaky_runs)


def sha_of(run_number):
    return f"{run_number + 1:040x}"


def fill(shape, flake, jobs):
    migrate()
    runs = int(jobs) // JOBS_A_RUN
    flaky_runs = {
        "recent": {runs - 30, runs - 20, runs - 10},
        "always": set(range(runs - 1, 0, -99)),  # an odd step hits main and pull requests in turn
        "old": {10, 20, 30},
    }
    filler = Filler(shape, runs)
    filler.fill(runs, flaky_runs[flake])
    Repository.objects.update(is_public=True)
    filler.repository.pending_updates.create(is_everything=True)
    started = clock()
    summarise_now(filler.repository)
    return {"summarising everything (ms)": clock() - started}


def clock():
    """Return milliseconds. With SQLite this process does all the work, and its CPU time is steadier."""
    seconds = time.process_time() if connection.vendor == "sqlite" else time.perf_counter()
    return seconds * 1000


def measure(shape):
    repository = Repository.objects.get()
    test = Test.objects.get(title="test_pay")
    times = defaultdict(list)

    def timed(name, work, *arguments):
        started = clock()
        result = work(*arguments)
        times[f"{name} (ms)"].append(clock() - started)
        return result

    def write_comment(number):
        return comment.render(commit_results.of_pull(repository.pulls.get(number=number)))

    for number in range(10**7, 10**7 + ROUNDS):
        metadata = UploadMetadata(
            f"new-{number}", job=job_name(shape, 0), workflow="ci.yml", commit=sha_of(number), pr=number
        )
        files = [("junit.xml", report(shape, 0, fails=True))]
        decision = timed("the gate", gate.decide, repository, gate.GateRequest(metadata), files)
        assert not decision.passes
        assert "test_pay" in timed("a comment", write_comment, number)
        timed("summarising the red run", summarise_now, repository)
        address = f"/api/v1/repos/{REPOSITORY}/tests/{test.pk}"
        response = timed("a test with its insights", Client(SERVER_NAME="localhost").get, address)
        assert response.status_code == 200, response.content
    figures = {name: statistics.median(values) for name, values in times.items()}
    figures["memory (MB)"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return figures


if __name__ == "__main__":
    shape, step, *arguments = sys.argv[1:]
    print(json.dumps({"fill": fill, "measure": measure}[step](shape, *arguments)))
