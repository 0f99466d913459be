"""Builds one test's history by hand, with no database."""

import itertools
from dataclasses import replace

from analysis.results import Cause
from analysis.stats.assessment import Assessment
from analysis.stats.jobs import JobRun
from analysis.stats.passes import Passes
from analysis.stats.timeline import Timeline
from analysis.stats.tries import FailedTry, FailureInfo, PassedTry, PassSource
from analysis.stats.verdicts import OtherTests, judge

MINUTE = 60
DAY = 24 * 3600
LINUX, WINDOWS, MACOS = 1, 2, 3

# What a job says of the test.
PASSED = PassSource.NAMED
ABSENT = None
TIMEOUT = FailureInfo(0, fingerprint=1)
KEY_ERROR = FailureInfo(0, fingerprint=2)
NETWORK = FailureInfo(0, fingerprint=3, cause=Cause.NETWORK)
RETRIED = replace(TIMEOUT, passed_on_retry=True)


class ListedPasses:
    """A `PassStore` that holds its passes in a list."""

    def __init__(self, passes, variants, now):
        self.variants = frozenset(variants)
        self.now = now
        self._passes = passes

    def summaries(self, variants, since, until):
        return Passes.of([passed for passed in self._passes if passed.job.variant in variants])

    def variants_with_history(self, job):
        return self.variants

    def load(self, passes):
        wanted = set(zip(passes.attempt_id, passes.variant, strict=True))
        return [passed for passed in self._passes if (passed.job.attempt_id, passed.job.variant) in wanted]

    def load_change(self, job, since):
        return self._passes


class HandMade:
    """Each attempt finishes ten minutes after the last. A result is Linux's, or a dict by variant."""

    def __init__(self):
        self.now = 1_000_000.0
        self.tip = self.now
        self.reverts = []
        self._results = {}
        self._failures = {}
        self._ids = itertools.count(1)

    def commit(self):
        """Land a commit on main without running it."""
        self.now += MINUTE
        self.tip = self.now
        return self.tip

    def main(self, results=PASSED, times=1, commit=None, **fields):
        """Land a commit and run it, `times` times over. Returns the last attempt's first job."""
        for _ in range(times):
            commit_time = commit or self.commit()
            sha = f"{int(commit_time):07d}"
            job = self._first_attempt(results, sha, commit_time, True, f"commit {sha}", fields)
        return job

    def pull(self, number, results=PASSED, base=None, **fields):
        """Push to a pull request and run it."""
        sha = f"head-{next(self._ids)}"
        return self._first_attempt(
            results, sha, base or self.tip, False, f"pull {number}", {"pull": number, **fields}
        )

    def rerun(self, job, results=PASSED, **fields):
        return self._attempt(replace(job, attempt=job.attempt + 1, **fields), results)

    def flake(self, times=3, clean=9, failure=TIMEOUT):
        """On main it fails one run in `clean` + 1, and passes when re-run."""
        for _ in range(times):
            if clean:
                self.main(times=clean)
            self.rerun(self.main(failure))

    def assessment(self):
        passes = [
            PassedTry(job, result) for job, result in self._results.items() if isinstance(result, PassSource)
        ]
        failed_commits = {job.tested_commit for job in self._failures}
        on_failed_commits = [passed for passed in passes if passed.job.tested_commit in failed_commits]
        store = ListedPasses(passes, {job.variant for job in self._results}, self.now)
        return Assessment(Timeline(self._failures.values(), on_failed_commits, store, self.reverts), self.now)

    def failure(self, job):
        return self._failures[job]

    def judgement(self, job, other_tests_hit=0):
        return judge(self.failure(job), self.assessment(), lambda: OtherTests(other_tests_hit, "test_mail"))

    def verdict(self, job):
        return self.judgement(job).verdict

    def proofs(self):
        return [evidence.proof for evidence in self.assessment().evidence]

    def _first_attempt(self, results, sha, commit_time, is_tracked, change, fields):
        run_id = next(self._ids)
        job = JobRun(
            id=0,
            job_name="test",
            variant=LINUX,
            run=str(run_id),
            run_id=run_id,
            attempt=1,
            finished=0,
            attempt_finished=0,
            sha=sha,
            branch="main",
            commit_time=commit_time,
            is_tracked=is_tracked,
            change=change,
        )
        return self._attempt(replace(job, **fields), results)

    def _attempt(self, template, results):
        self.now += 10 * MINUTE
        template = replace(template, attempt_id=next(self._ids))
        if not isinstance(results, dict):
            results = {LINUX: results}
        jobs = []
        for variant, result in results.items():
            job = replace(
                template, id=next(self._ids), variant=variant, finished=self.now, attempt_finished=self.now
            )
            self._results[job] = result
            if isinstance(result, FailureInfo):
                self._failures[job] = FailedTry(job, replace(result, id=job.id))
            jobs.append(job)
        return jobs[0]
