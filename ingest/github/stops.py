"""Why a job was cut short. GitHub calls a timeout, a newer push and a person's click all "cancelled".

A dismissed job is no failure and a lost runner is excused, so where we can't tell, we say nothing.
"""

from contextlib import suppress
from datetime import timedelta
from functools import cached_property

from github_api.client import Client, Json
from github_api.errors import MissingPermission, NotFound
from history.models import Job
from ingest.github.payloads import RunFacts
from ingest.github.work import moment

Stop = Job.Stop

# Fragments of annotations, whose wording drifts.
_TIMED_OUT = ("exceeded the maximum execution time",)
_RUN_CANCELLED = ("higher priority waiting request", "run was canceled by")
_SIBLING_FAILED = ("strategy configuration was canceled because", "job was canceled because")
_RUNNER_LOST = ("lost communication with the server", "received a shutdown signal", "not acquired by runner")
# "The job has exceeded the maximum execution time while awaiting a runner for 24h0m0s"
# "The job was not started because your account is locked due to a billing issue."
_NEVER_STARTED = ("while awaiting a runner", "job was not started because")
_TAKES_EFFECT_WITHIN = timedelta(seconds=60)  # a cancellation


class Inquiry:
    """Into the jobs of one attempt."""

    def __init__(self, client: Client, run: RunFacts, jobs: list[Json]) -> None:
        self.client, self.run, self.jobs = client, run, jobs
        self._cancelled_with_run: Json | None = None

    def stop_of(self, job: Json) -> Stop:
        match job["conclusion"]:
            case "timed_out":
                if not has_started(job) and _holds(_annotations(self.client, job["id"]), _NEVER_STARTED):
                    return Stop.RUNNER
                return Stop.TIMEOUT
            case "cancelled":
                return self._of_cancelled(job)
            case "failure" if not failed_step(job):
                return _told(_annotations(self.client, job["id"]), has_started(job))
        return Stop.NONE

    def _of_cancelled(self, job: Json) -> Stop:
        # One answer serves a whole matrix.
        if (known := self._cancelled_with_run) and (_ended_with(job, known) or _ended_with(known, job)):
            return Stop.DISMISSED
        said = _annotations(self.client, job["id"])
        if told := _told(said, has_started(job)):
            return told
        if _holds(said, _RUN_CANCELLED):
            self._cancelled_with_run = job
        elif not (_holds(said, _SIBLING_FAILED) or self._looks_dismissed(job)):
            return Stop.NONE
        return Stop.DISMISSED

    def _looks_dismissed(self, job: Json) -> bool:
        """It ended right after a job of its matrix failed, or right after a newer run began."""
        matrix, bracket, _ = job["name"].partition(" (")
        failed_siblings = (
            each
            for each in self.jobs
            if each["conclusion"] == "failure" and each["name"].startswith(matrix + bracket)
        )
        if bracket and any(_ended_with(job, sibling) for sibling in failed_siblings):
            return True
        return any(_soon_after(job["completed_at"], run.created) for run in self._newer_runs)

    @cached_property
    def _newer_runs(self) -> list[RunFacts]:
        """A filtered listing may be stale, but what it does show is true."""
        run, last = self.run, max(each["completed_at"] or "" for each in self.jobs)
        listed = []
        with suppress(NotFound):
            path = f"actions/workflows/{run.workflow_id}/runs"
            listed = self.client.get(path, branch=run.branch, created=f"{run.started}..{last}")[
                "workflow_runs"
            ]
        return [
            other
            for other in map(RunFacts.of, listed)
            if other.id > run.id and other.head_repository_id == run.head_repository_id
        ]


def stop_without_log(client: Client, job_id: int) -> Stop:
    """Of a failed job that left no log. A killed runner leaves no failed step, and some unfinished."""
    with suppress(NotFound):
        job = client.get(f"actions/jobs/{job_id}")
        if not failed_step(job) and any(step["status"] != "completed" for step in job.get("steps") or ()):
            return Stop.RUNNER
    return _told(_annotations(client, job_id), has_started=True)


def has_started(job: Json) -> bool:
    """True if a runner took the job."""
    return bool(job.get("runner_name") or job.get("steps"))


def failed_step(job: Json, conclusion: str = "failure") -> str:
    return next((step["name"] for step in job.get("steps") or () if step["conclusion"] == conclusion), "")


def _annotations(client: Client, job_id: int) -> str:
    """Fine-grained tokens may never read them."""
    with suppress(MissingPermission, NotFound):
        notes = client.pages(f"check-runs/{job_id}/annotations")
        # Those on a source file come from the job's own tools, and may quote anything.
        return "\n".join(note["message"] or "" for note in notes if note["path"] in (".github", "")).lower()
    return ""


def _told(said: str, has_started: bool) -> Stop:
    # A job that did start can print these words itself.
    if not has_started and _holds(said, _NEVER_STARTED):
        return Stop.RUNNER
    if _holds(said, _TIMED_OUT):
        return Stop.TIMEOUT
    if _holds(said, _RUNNER_LOST):
        return Stop.RUNNER
    return Stop.NONE


def _holds(said: str, fragments: tuple[str, ...]) -> bool:
    return any(fragment in said for fragment in fragments)


def _ended_with(job: Json, earlier: Json) -> bool:
    return _soon_after(job["completed_at"], earlier["completed_at"])


def _soon_after(later: str | None, earlier: str | None) -> bool:
    effect, cause = moment(later), moment(earlier)
    return bool(effect and cause and cause <= effect <= cause + _TAKES_EFFECT_WITHIN)
