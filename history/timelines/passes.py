"""Finds the jobs in which a test passed. No report is opened: each job points to the tests that it ran."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from django.db.models import F

from analysis.stats.absences import Absence
from analysis.stats.jobs import JobRun
from analysis.stats.passes import Passes
from analysis.stats.tries import FailedTry, PassedTry, PassSource
from history import bulk
from history.executed_tests import has_run
from history.expressions import Among
from history.models import Attempt, Failure, Job, TestSet
from history.packing import NOTHING, IdSet
from history.timelines.job_runs import JobRow, JobRunLoader, read_job_rows
from history.timelines.runs import attempts_finished_since
from history.timelines.summaries import SummaryReader

# For a more recent period we read on to the newest day, which costs little and serves later questions too.
LONG_AGO_SECONDS = 7 * 24 * 3600


class JobGroup(NamedTuple):
    """Names the jobs of one variant in one attempt: one job, or the shards of one."""

    attempt_id: int
    variant: int


def groups_of(passes: Passes) -> set[JobGroup]:
    return set(map(JobGroup, passes.attempt_id.tolist(), passes.variant.tolist()))


class JobGroupLoader:
    """Loads groups of jobs with the tests that they ran, and keeps them for the next test."""

    def __init__(self, job_runs: JobRunLoader) -> None:
        self.job_runs = job_runs
        self.jobs: dict[JobGroup, list[JobRow]] = {}
        self.test_sets: dict[int | None, tuple[IdSet, IdSet]] = {}  # those that ran, and those skipped
        self.failed_tests: defaultdict[int, set[int | None]] = defaultdict(set)  # by job
        self._attempts_by_commit: dict[str, list[int]] = {}

    def load(self, groups: Iterable[JobGroup]) -> None:
        missing = set(groups).difference(self.jobs)
        if not missing:
            return
        # One number for each pair lets one query ask for them all.
        pairs = [group.attempt_id * 2**32 + group.variant for group in missing]
        jobs = Job.objects.alias(pair=F("attempt_id") * 2**32 + F("variant_id"))
        attempt_ids = {group.attempt_id for group in missing}
        rows = read_job_rows(jobs.filter(Among("attempt", attempt_ids), Among("pair", pairs)))
        for group in missing:
            self.jobs[group] = []
        if not rows:
            return

        self.job_runs.add(rows)
        for row in rows:
            if row.pk in self.job_runs.by_job and row.pk not in self.job_runs.pruned:
                self.jobs[JobGroup(row.attempt_id, row.variant_id)].append(row)
        test_set_ids = {row.test_set_id for row in rows if row.test_set_id}
        unread_test_sets = test_set_ids.difference(self.test_sets)
        if unread_test_sets:
            self.test_sets.update(TestSet.objects.unpacked(unread_test_sets))
        # A failure that came in after its test's failures were read would otherwise look like a pass.
        failures = Failure.objects.counted().filter(Among("job", [row.pk for row in rows]))
        for job_id, test_id in failures.values_list("job", "test"):
            self.failed_tests[job_id].add(test_id)

    def find_attempts_on_commits(self, jobs: Iterable[JobRun]) -> None:
        """Prepare `on_same_commits` for the failures in these jobs."""
        shas = set()
        runs_without_sha = set()
        for job in jobs:
            if job.tested_commit not in self._attempts_by_commit:
                self._attempts_by_commit[job.tested_commit] = []
                if job.sha:
                    shas.add(job.sha)
                else:
                    runs_without_sha.add(job.run_id)
        for batch in bulk.batches(shas):
            runs = self.job_runs.repository.runs.filter(sha__in=batch)
            for attempt_id, sha in Attempt.objects.filter(run__in=runs).values_list("pk", "run__sha"):
                self._attempts_by_commit[sha].append(attempt_id)
        if runs_without_sha:
            attempts = Attempt.objects.filter(Among("run", runs_without_sha))
            for attempt_id, run_id in attempts.values_list("pk", "run"):
                self._attempts_by_commit[self.job_runs.runs.by_id[run_id].key].append(attempt_id)

    def on_same_commits(self, failures: list[FailedTry], variants_failed_in: set[int]) -> set[JobGroup]:
        """Return the groups whose passes `Timeline` needs for one test's failures."""
        failed_tries: Counter[str] = Counter()
        variants_by_commit = defaultdict(set)
        failed_groups = set()
        for failure in failures:
            job = failure.job
            failed_tries[job.tested_commit] += max(failure.info.failed_tries, 1)
            variants_by_commit[job.tested_commit].add(job.variant)
            failed_groups.add(JobGroup(job.attempt_id, job.variant))
        groups = set()
        for commit, variants in variants_by_commit.items():
            if failed_tries[commit] > 1:
                variants = variants_failed_in
            for attempt_id in self._attempts_by_commit[commit]:
                for variant in variants:
                    groups.add(JobGroup(attempt_id, variant))
        # A pass beside a failure never counts, so the failed job's sibling shards needn't be read.
        return groups - failed_groups


class StoredPasses:
    """One test's `analysis.stats.passes.PassStore`."""

    def __init__(
        self,
        test_ids: list[int],
        known_in: set[int],
        failed_in: set[int],
        now: float,
        summaries: SummaryReader,
        groups: JobGroupLoader,
        absences: Sequence[Absence] = (),
    ) -> None:
        """`test_ids` are the test's ids under all its names. With none, a pass is a job that finished well.

        `known_in` and `failed_in` are the variants that are known to run it, and in which it has failed.
        """
        self.variants = frozenset(known_in | failed_in)
        self.now = now
        self._test_ids = test_ids
        self._known_in = known_in
        self._absences = absences
        self._summaries = summaries
        self._groups = groups
        self._listed_cache: dict[int | None, tuple[bool, bool]] = {}

    def summaries(self, variants: Collection[int], since: float, until: float) -> Passes:
        parts = []
        if until < self.now - LONG_AGO_SECONDS:
            tables = self._summaries.tables_between(variants, since, until)
        else:
            tables = self._summaries.tables(variants, since)
        default_branch = self._groups.job_runs.repository.default_branch
        for variant, table in tables.items():
            # Only these passes go by the branch's absences: on a commit where the test failed, it does run.
            may_have_run = ~table.is_absent(self._absences, default_branch) & (variant in self._known_in)
            parts.append(table.passes(variant, self._test_ids, may_have_run, since))
        return Passes.concatenate(parts)

    def variants_with_history(self, job: JobRun) -> Collection[int]:
        return self._groups.job_runs.variants_with_history(self.variants, job)

    def load(self, passes: Passes) -> list[PassedTry]:
        return self.load_groups(groups_of(passes))

    def load_change(self, job: JobRun, since: float) -> list[PassedTry]:
        job_runs = self._groups.job_runs
        attempts = attempts_finished_since(job_runs.repository, datetime.fromtimestamp(since, UTC))
        attempts = attempts.filter(job_runs.runs.may_share_change(job.run_id))
        return self.load_groups({JobGroup(pk, job.variant) for pk in attempts.values_list("pk", flat=True)})

    def load_groups(self, groups: set[JobGroup]) -> list[PassedTry]:
        self._groups.load(groups)
        passes = []
        for group in groups:
            for row in self._groups.jobs[group]:
                source = self._pass_source(row)
                if source:
                    passes.append(PassedTry(self._groups.job_runs.by_job[row.pk], source))
        return passes

    def _pass_source(self, job: JobRow) -> PassSource | None:
        """Return how we know that the test passed in this job, or None if it didn't."""
        failed_tests = self._groups.failed_tests.get(job.pk)
        if failed_tests and not failed_tests.isdisjoint(self._test_ids or [None]):
            return None
        if not self._test_ids:
            return PassSource.NAMED if job.finished_well else None
        is_named, is_skipped = self._listed_in(job.test_set_id)
        if is_named:
            return PassSource.NAMED
        is_known = job.variant_id in self._known_in
        is_implied = job.unnamed_passes is not None
        if has_run(is_named=False, is_skipped=is_skipped, is_known=is_known, has_implied_passes=is_implied):
            return job.unnamed_passes
        return None

    def _listed_in(self, test_set_id: int | None) -> tuple[bool, bool]:
        """Return whether a test set has this test as run, and as skipped."""
        if test_set_id not in self._listed_cache:
            ran, skipped = self._groups.test_sets.get(test_set_id, (NOTHING, NOTHING))
            is_named = bool(ran.holds(self._test_ids).any())
            is_skipped = bool(skipped) and bool(skipped.holds(self._test_ids).any())
            self._listed_cache[test_set_id] = is_named, is_skipped
        return self._listed_cache[test_set_id]
