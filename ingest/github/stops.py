"""Works out why a job was cut short. GitHub calls a timeout, a newer push and a click all "cancelled".

A dismissed job counts as no failure, and a lost runner is excused. So without evidence for either, the
answer is `Stop.NONE`, and the job stays an ordinary failure.
"""

from datetime import timedelta
from functools import cached_property

from github_api.client import Client, Json
from github_api.errors import MissingPermission, NotFound
from history.models import Job
from ingest.github.payloads import RunFacts, parse_time

Stop = Job.Stop

# Fragments of GitHub's annotations, in lower case. The rest of their wording changes from time to time.
_TIMED_OUT = ("exceeded the maximum execution time",)
_RUN_CANCELLED = ("higher priority waiting request", "run was canceled by")
_SIBLING_FAILED = ("strategy configuration was canceled because", "job was canceled because")
_RUNNER_LOST = ("lost communication with the server", "received a shutdown signal", "not acquired by runner")
# "The job has exceeded the maximum execution time while awaiting a runner for 24h0m0s"
# "The job was not started because your account is locked due to a billing issue."
_NEVER_STARTED = ("while awaiting a runner", "job was not started because")

CANCELLING_TAKES = timedelta(seconds=60)  # at most, from its cause to the end of the job


class StopClassifier:
    """Classifies the jobs of one attempt. `jobs` are all the entries of its jobs listing."""

    def __init__(self, client: Client, run: RunFacts, jobs: list[Json]) -> None:
        self.client = client
        self.run = run
        self.jobs = jobs
        self._job_cancelled_with_run: Json | None = None

    def stop_of(self, job: Json) -> Stop:
        conclusion = job["conclusion"]
        if conclusion == "timed_out":
            if not has_started(job) and _mentions(_fetch_annotations(self.client, job["id"]), _NEVER_STARTED):
                return Stop.RUNNER
            return Stop.TIMEOUT
        if conclusion == "cancelled":
            return self._stop_of_cancelled(job)
        if conclusion == "failure" and not failed_step(job):
            return _stop_in_annotations(_fetch_annotations(self.client, job["id"]), has_started(job))
        return Stop.NONE

    def _stop_of_cancelled(self, job: Json) -> Stop:
        # When a whole run is cancelled, one job's annotations answer for all that ended with it.
        other = self._job_cancelled_with_run
        if other and (
            _ended_soon_after(job, other["completed_at"]) or _ended_soon_after(other, job["completed_at"])
        ):
            return Stop.DISMISSED

        annotations = _fetch_annotations(self.client, job["id"])
        stop = _stop_in_annotations(annotations, has_started(job))
        if stop:
            return stop
        if _mentions(annotations, _RUN_CANCELLED):
            self._job_cancelled_with_run = job
            return Stop.DISMISSED
        if _mentions(annotations, _SIBLING_FAILED):
            return Stop.DISMISSED
        if self._ended_after_failed_sibling(job) or self._ended_after_newer_run(job):
            return Stop.DISMISSED
        return Stop.NONE

    def _ended_after_failed_sibling(self, job: Json) -> bool:
        """True if the job ended right after another job of its matrix failed."""
        matrix_name, bracket, _ = job["name"].partition(" (")  # "test (3.11, linux)"
        if not bracket:
            return False
        for other in self.jobs:
            is_sibling = other["name"].startswith(matrix_name + bracket)
            if (
                is_sibling
                and other["conclusion"] == "failure"
                and _ended_soon_after(job, other["completed_at"])
            ):
                return True
        return False

    def _ended_after_newer_run(self, job: Json) -> bool:
        return any(_ended_soon_after(job, run.created) for run in self._newer_runs)

    @cached_property
    def _newer_runs(self) -> list[RunFacts]:
        """The runs of this workflow and branch that began while this attempt ran."""
        # A filtered listing may be stale, but what it does show is true.
        try:
            listing = self.client.get(
                f"actions/workflows/{self.run.workflow_id}/runs",
                branch=self.run.branch,
                created=f"{self.run.started}..{last_completed_at(self.jobs)}",
            )
        except NotFound:
            return []
        newer_runs = []
        for entry in listing["workflow_runs"]:
            other = RunFacts.from_github(entry)
            if other.id > self.run.id and other.head_repository_id == self.run.head_repository_id:
                newer_runs.append(other)
        return newer_runs


def stop_of_job_without_log(client: Client, job_id: int) -> Stop:
    """Classify a failed job that has no log."""
    try:
        job = client.get(f"actions/jobs/{job_id}")
    except NotFound:
        job = {}
    # A killed runner leaves no failed step, and some that never finished.
    has_unfinished_step = any(step["status"] != "completed" for step in job.get("steps") or ())
    if has_unfinished_step and not failed_step(job):
        return Stop.RUNNER
    return _stop_in_annotations(_fetch_annotations(client, job_id), job_has_started=True)


def has_started(job: Json) -> bool:
    """True if a runner took the job."""
    return bool(job.get("runner_name") or job.get("steps"))


def failed_step(job: Json, conclusion: str = "failure") -> str:
    """Return the name of the job's first step with this conclusion, or "" if there is none."""
    for step in job.get("steps") or ():
        if step["conclusion"] == conclusion:
            return str(step["name"])
    return ""


def last_completed_at(jobs: list[Json]) -> str:
    """Return GitHub's timestamp for the end of the last job, or "" if none has ended."""
    return max((job["completed_at"] or "" for job in jobs), default="")


def _fetch_annotations(client: Client, job_id: int) -> str:
    """Return the messages of GitHub's annotations on a job, as one text in lower case."""
    try:
        annotations = list(client.pages(f"check-runs/{job_id}/annotations"))
    except (MissingPermission, NotFound):  # a fine-grained token can never read them
        return ""
    messages = []
    for annotation in annotations:
        # Those on a source file come from the job's own tools, and may quote anything.
        if annotation["path"] in (".github", ""):
            messages.append(annotation["message"] or "")
    return "\n".join(messages).lower()


def _stop_in_annotations(annotations: str, job_has_started: bool) -> Stop:
    # A job that did start can print these words itself.
    if not job_has_started and _mentions(annotations, _NEVER_STARTED):
        return Stop.RUNNER
    if _mentions(annotations, _TIMED_OUT):
        return Stop.TIMEOUT
    if _mentions(annotations, _RUNNER_LOST):
        return Stop.RUNNER
    return Stop.NONE


def _mentions(annotations: str, fragments: tuple[str, ...]) -> bool:
    return any(fragment in annotations for fragment in fragments)


def _ended_soon_after(job: Json, timestamp: str | None) -> bool:
    """True if something that happened at that time could be what cancelled the job."""
    ended_at = parse_time(job["completed_at"])
    cause_at = parse_time(timestamp)
    if ended_at is None or cause_at is None:
        return False
    return cause_at <= ended_at <= cause_at + CANCELLING_TAKES
