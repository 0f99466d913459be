"""A job may reach us twice: through an upload, and from GitHub. It counts once."""

from collections import Counter
from datetime import timedelta

from history.models import Failure, Job, Report

CLOCKS_DIFFER_BY = timedelta(seconds=5)  # ours and GitHub's


def adopt_uploads(jobs: list[Job], reports: list[Report]) -> bool:
    """Move what an attempt's stand-in jobs hold to the real jobs that they stand for. True if any did."""
    real = [job for job in jobs if job.github_id]
    moved = False
    for stand_in in (job for job in jobs if not job.github_id):
        own = [report for report in reports if report.job_id == stand_in.pk]
        if twin := _twin(stand_in, own, jobs if not stand_in.variant.is_matched else real, reports):
            held = {report.digest for report in reports if report.job_id == twin.pk}
            fresh = [report for report in own if report.digest not in held]
            Failure.objects.filter(report__in=fresh).update(job=twin)
            Report.objects.filter(pk__in=[report.pk for report in fresh]).update(job=twin)
            for report in fresh:
                report.job_id = twin.pk
            stand_in.delete()
            moved = True
    return moved


def _twin(stand_in: Job, own: list[Report], jobs: list[Job], reports: list[Report]) -> Job | None:
    candidates = [
        job
        for job in jobs
        if job.pk and job is not stand_in and job.variant.is_matched and not _ran_elsewhere(job, stand_in)
    ]
    # One file in common proves nothing: a linter's empty report is the same in every job.
    digests = {report.digest for report in own}
    shared = Counter(report.job_id for report in reports if report.digest in digests)
    artifacts = set() if stand_in.variant.is_matched else set(stand_in.artifact_ids)
    for fitting in (
        [job for job in candidates if artifacts and artifacts <= set(job.artifact_ids)],
        [job for job in candidates if digests and shared[job.pk] == len(digests)],
        [job for job in candidates if _shares_runner(job, stand_in, CLOCKS_DIFFER_BY)],
        [job for job in candidates if job.name == stand_in.name],
        [job for job in candidates if _shares_runner(job, stand_in, timedelta())],
    ):
        if len(fitting) == 1:
            return fitting[0]
    return None


def _ran_elsewhere(job: Job, stand_in: Job) -> bool:
    """A sender may name the runner, or the machine that it is on."""
    are_known = bool(stand_in.runner_name and job.runner_name)
    return are_known and stand_in.runner_name not in (job.runner_name, job.runner_host)


def _shares_runner(job: Job, stand_in: Job, slack: timedelta) -> bool:
    """A runner does one job at a time, and the upload was a step of it."""
    same_runner = bool(stand_in.runner_name) and job.runner_name == stand_in.runner_name
    overlap = min(job.finished_at, stand_in.finished_at) - max(job.started_at, stand_in.started_at)
    return same_runner and overlap >= -slack
