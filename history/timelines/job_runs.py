"""Turns stored jobs into the `JobRun`s of `analysis.stats`."""

from collections.abc import Collection
from datetime import UTC, datetime, time
from functools import cached_property
from typing import NamedTuple

from django.db.models import OuterRef, QuerySet, Subquery

from analysis.stats.jobs import FOREVER, JobRun
from analysis.stats.tries import PassSource
from history.expressions import Among, Seconds
from history.models import Job, Repository
from history.timelines.runs import RunLoader

_UNNAMED_PASSES: dict[int, PassSource] = {
    Job.ImpliedPasses.OTHERS_PASSED: PassSource.IMPLIED,
    Job.ImpliedPasses.OTHERS_ASSUMED: PassSource.ASSUMED,
}


class JobRow(NamedTuple):
    pk: int
    name: str
    variant_id: int
    attempt_id: int
    tested_sha: str
    is_incident: bool
    test_set_id: int | None
    implied_passes: int
    is_red: bool
    conclusion: str
    run_id: int
    attempt_number: int
    finished: float
    attempt_finished: float | None

    @property
    def unnamed_passes(self) -> PassSource | None:
        """How we know that the variant's tests which the job doesn't name have passed, if we do."""
        return _UNNAMED_PASSES.get(self.implied_passes)

    @property
    def finished_well(self) -> bool:
        """True if every step ran and passed. For failures that have no test, that is a pass."""
        return not self.is_red and bool(
            self.conclusion == "success" or self.test_set_id or self.implied_passes
        )


class _VariantRow(NamedTuple):
    """A variant, with enough of its first two runs to say whether it had run before any given run."""

    is_matched: bool
    first_run: str
    first_finished: float | None
    second_finished: float | None  # of the first job that is in another run

    def had_another_run(self, run: str, until: float) -> bool:
        finished = self.second_finished if run == self.first_run else self.first_finished
        return finished is not None and finished <= until


def read_job_rows(jobs: QuerySet[Job]) -> list[JobRow]:
    """Return the rows of these jobs, less those that were dismissed."""
    rows = jobs.exclude(stop=Job.Stop.DISMISSED).values_list(
        *JobRow._fields[:-4],
        "attempt__run_id",
        "attempt__number",
        Seconds("finished_at"),
        Seconds("attempt__finished_at"),
    )
    return list(map(JobRow._make, rows))


class JobRunLoader:
    """Keeps what it has loaded, so that each job has one `JobRun`."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.runs = RunLoader(repository)
        self.by_job: dict[int, JobRun] = {}
        self.pruned: set[int] = set()  # jobs whose passes retention has deleted
        self._variants: dict[int, _VariantRow] = {}

    def load(self, job_ids: Collection[int]) -> list[JobRun]:
        """Return these jobs, less those that were dismissed or are gone."""
        missing = set(job_ids).difference(self.by_job)
        if missing:
            self.add(read_job_rows(Job.objects.filter(Among("pk", missing))))
        return [self.by_job[pk] for pk in job_ids if pk in self.by_job]

    def add(self, rows: list[JobRow]) -> None:
        """Add the jobs of these rows to `by_job`."""
        self.runs.load(row.run_id for row in rows)
        self._load_variants({row.variant_id for row in rows}.difference(self._variants))
        kept_since = self.kept_since.timestamp() if self.kept_since else -FOREVER
        for row in rows:
            is_gone = row.run_id not in self.runs.by_id or row.variant_id not in self._variants
            if is_gone or row.pk in self.by_job:
                continue
            self.by_job[row.pk] = self._job_run(row)
            if self.runs.by_id[row.run_id].created < kept_since:
                self.pruned.add(row.pk)

    def variants_with_history(self, variant_ids: Collection[int], job: JobRun) -> list[int]:
        """Return those of the variants that had finished another run when the job's attempt did."""
        self._load_variants(set(variant_ids).difference(self._variants))
        found = []
        for variant_id in variant_ids:
            variant = self._variants.get(variant_id)
            if variant and variant.had_another_run(job.run, job.attempt_finished):
                found.append(variant_id)
        return found

    @cached_property
    def kept_since(self) -> datetime | None:
        """Retention has deleted the passes of the runs created before this."""
        if not self.repository.pruned_before:
            return None
        return datetime.combine(self.repository.pruned_before, time.min, UTC)

    def _load_variants(self, variant_ids: set[int]) -> None:
        if not variant_ids:
            return
        jobs = Job.objects.counted().filter(variant=OuterRef("pk")).order_by("finished_at")
        in_other_runs = jobs.exclude(attempt__run__key=OuterRef("first_run"))
        variants = self.repository.variants.filter(Among("pk", variant_ids)).annotate(
            first_run=Subquery(jobs.values("attempt__run__key")[:1]),
            first_finished=Subquery(jobs.values_list(Seconds("finished_at"))[:1]),
            second_finished=Subquery(in_other_runs.values_list(Seconds("finished_at"))[:1]),
        )
        for row in variants.values_list("pk", *_VariantRow._fields):
            self._variants[row[0]] = _VariantRow._make(row[1:])

    def _job_run(self, row: JobRow) -> JobRun:
        run = self.runs.by_id[row.run_id]
        variant = self._variants[row.variant_id]
        attempt_finished = max(row.finished, row.attempt_finished or row.finished)
        return JobRun(
            id=row.pk,
            job_name=row.name,
            variant=row.variant_id,
            run=run.key,
            attempt=row.attempt_number,
            finished=row.finished,
            attempt_finished=attempt_finished,
            sha=run.sha,
            branch=run.branch,
            commit_time=run.commit_time,
            is_tracked=run.is_tracked,
            change=run.change,
            pull=run.pull.number if run.pull else None,
            is_on_default=run.branch == self.repository.default_branch,
            head_branch=run.head_branch,
            tested_sha=row.tested_sha,
            knows_base=run.knows_base,
            is_fork=run.is_fork,
            merged=run.merged,
            is_matched=variant.is_matched,
            is_incident=row.is_incident,
            has_history=variant.had_another_run(run.key, attempt_finished),
            run_id=row.run_id,
            attempt_id=row.attempt_id,
        )
