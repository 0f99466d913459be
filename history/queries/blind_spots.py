"""Lists what we can't see in a repository's jobs, going by the latest of each."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from operator import attrgetter
from typing import NamedTuple

from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from analysis.blind_spots import NO_TESTS, BlindSpot, JobOutput, find_blind_spots
from analysis.junit.hidden_failures import FileRunners
from analysis.wording import count, one_line
from history.expressions import Among
from history.models import Failure, Job, Report, Repository

RUNS_SEARCHED = 100
JOBS_NAMED = 12
NEW_FOR = timedelta(days=7)  # after that, a team has had its chance to mend them


@dataclass(frozen=True)
class JobsBlindSpot:
    """A blind spot, and the jobs that have it. The jobs of a matrix mostly share theirs."""

    spot: BlindSpot
    jobs: list[str]

    @property
    def job_names(self) -> str:
        names = ", ".join(one_line(name, 100) for name in self.jobs[:JOBS_NAMED])
        if len(self.jobs) > JOBS_NAMED:
            names += f" and {count(len(self.jobs) - JOBS_NAMED, 'other job')}"
        return names

    @property
    def may_be_harmless(self) -> bool:
        return self.spot == NO_TESTS


class _JobRow(NamedTuple):
    pk: int
    variant_id: int
    test_set_id: int | None
    implied_passes: int
    log: str
    github_id: int | None
    name: str
    workflow: str
    is_matched: bool

    @property
    def is_quiet(self) -> bool:
        return self.implied_passes == Job.ImpliedPasses.OTHERS_PASSED

    @property
    def has_tests(self) -> bool:
        return self.is_quiet or self.test_set_id is not None


def list_blind_spots(repository: Repository) -> list[JobsBlindSpot]:
    """Return them with the harmless one last. It takes the same few queries for any number of jobs."""
    run_ids = list(repository.runs.order_by("-created_at").values_list("pk", flat=True)[:RUNS_SEARCHED])
    recent_jobs = Job.objects.counted().filter(attempt__run__in=run_ids)
    jobs = _latest_of_each_variant(recent_jobs)
    outputs = _load_outputs(jobs)
    with_retries = Report.objects.filter(job__in=recent_jobs, unnamed_retries__gt=0)
    retrying_variants = set(with_retries.values_list("job__variant", flat=True))
    generic_variants = _variants_with_only_generic_failures(repository, recent_jobs)

    has_several_workflows = len({job.workflow for job in jobs}) > 1
    names_by_spot = defaultdict(list)
    for job in jobs:
        if job.pk not in outputs:
            continue
        output = outputs[job.pk]
        output.has_unnamed_retries = job.is_quiet and job.variant_id in retrying_variants
        output.has_only_generic_failures = job.variant_id in generic_variants
        name = f"{job.workflow} / {job.name}" if has_several_workflows and job.workflow else job.name
        for spot in find_blind_spots(output):
            names_by_spot[spot].append(name)
    spots = [JobsBlindSpot(spot, sorted(names)) for spot, names in names_by_spot.items()]
    return sorted(spots, key=attrgetter("may_be_harmless", "jobs"))


def _latest_of_each_variant(jobs: QuerySet[Job]) -> list[_JobRow]:
    """Return the newest job that got as far as its tests, or else the newest that we have tried to read."""
    tried = jobs.exclude(log=Job.Log.UNREAD, github_id__isnull=False, test_set=None)
    fields = (*_JobRow._fields[:-3], "variant__name", "variant__workflow", "variant__is_matched")
    latest: dict[int, _JobRow] = {}
    for job in map(_JobRow._make, tried.order_by("finished_at", "pk").values_list(*fields)):
        earlier = latest.get(job.variant_id)
        if job.has_tests or earlier is None or not earlier.has_tests:
            latest[job.variant_id] = job
    return list(latest.values())


def _load_outputs(jobs: list[_JobRow]) -> dict[int, JobOutput]:
    """Return them by job id, less those of jobs that only check other jobs."""
    outputs = {}
    for job in jobs:
        outputs[job.pk] = JobOutput(
            has_tests=job.has_tests,
            is_quiet=job.is_quiet,
            is_log_missing=job.log == Job.Log.MISSING,
            is_uploaded=job.github_id is None,
            is_matched=job.is_matched,
        )
    files = Report.objects.filter(Among("job", outputs))
    summary_job_ids = set()
    for file in files.values_list("job", "is_log", "runners", "error", "is_summary_job", named=True):
        if file.is_summary_job:
            summary_job_ids.add(file.job)
        if file.error:
            outputs[file.job].has_unreadable_file = True
        else:
            outputs[file.job].files.append(FileRunners(set(file.runners), file.is_log))
    return {job_id: output for job_id, output in outputs.items() if job_id not in summary_job_ids}


def _variants_with_only_generic_failures(repository: Repository, jobs: QuerySet[Job]) -> set[int]:
    generic = repository.fingerprints.filter(is_generic=True)
    if not Failure.objects.filter(fingerprint__in=generic, test__isnull=False).exists():
        return set()  # the usual case, and far quicker to tell
    failures = Failure.objects.counted().filter(job__in=jobs, test__isnull=False, passed_on_retry=False)
    by_variant = failures.values("job__variant").annotate(
        telling=Count("pk", Q(fingerprint__is_generic=False))
    )
    return set(by_variant.filter(telling=0).values_list("job__variant", flat=True))


def blind_spots_for_newcomers(repository: Repository) -> list[JobsBlindSpot]:
    """Return the blind spots while the repository is new or has no tests, unless they are all harmless."""
    if not repository.tests.exists():
        return list_blind_spots(repository)
    if timezone.now() - repository.added_at > NEW_FOR:
        return []
    spots = list_blind_spots(repository)
    if all(spot.may_be_harmless for spot in spots):
        return []
    return spots


def describe_for_terminal(spots: list[JobsBlindSpot]) -> list[str]:
    lines = []
    for spot in spots:
        lines += [f"  {spot.job_names}: {spot.spot.problem}", f"    {spot.spot.cure}"]
    return lines
