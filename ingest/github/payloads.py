"""The parts of GitHub's JSON that we use."""

from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import PurePosixPath
from typing import Self

from github_api.client import Json
from history.models import Job

LONGEST_TEXT = 300
# A fork's run that awaits approval is "completed" too, but has yet to start.
_AWAITS_APPROVAL = "action_required"
_CONCLUSIONS_WITHOUT_JOBS = ("skipped", "startup_failure")


@dataclass(frozen=True)
class RunFacts:
    """A run, as of one attempt. Its fields are plain JSON values, since it is stored in inbox items."""

    id: int
    attempt: int
    has_started: bool
    conclusion: str  # empty until the attempt is complete
    workflow_id: int
    workflow: str
    title: str
    event: str
    sha: str
    branch: str
    head_repository_id: int | None  # None if the fork has been deleted
    head_owner: str
    is_fork: bool
    pull_numbers: list[int]
    created: str
    started: str
    updated: str
    is_own_workflow: bool = True  # items that an older version queued don't say

    @classmethod
    def from_github(cls, run: Json, is_over: bool = False) -> Self:
        """Read a run object. With `is_over`, the attempt counts as complete whatever its status says."""
        repository_id = run["repository"]["id"]
        head_repository = run.get("head_repository") or {}

        has_started = True
        conclusion = ""
        if run["status"] == "completed" and run["conclusion"] == _AWAITS_APPROVAL and not is_over:
            has_started = False
        elif run["status"] == "completed" or is_over:
            conclusion = run["conclusion"] or "neutral"

        pull_numbers = []
        for pull in run.get("pull_requests") or ():
            if pull["base"]["repo"]["id"] == repository_id:
                pull_numbers.append(pull["number"])

        # GitHub adds the ref to the path of a workflow from another repository.
        workflow_path = (run.get("path") or "").partition("@")[0]
        return cls(
            id=run["id"],
            attempt=run.get("run_attempt") or 1,
            has_started=has_started,
            conclusion=conclusion,
            workflow_id=run["workflow_id"],
            workflow=clean_text(PurePosixPath(workflow_path).name or str(run["workflow_id"])),
            title=clean_text(run.get("display_title")),
            event=run["event"],
            sha=run["head_sha"],
            branch=clean_text(run.get("head_branch")),
            head_repository_id=head_repository.get("id"),
            head_owner=(head_repository.get("full_name") or "").partition("/")[0],
            is_fork=head_repository.get("id") != repository_id,
            pull_numbers=pull_numbers,
            created=run["created_at"],
            started=run.get("run_started_at") or run["created_at"],
            updated=run["updated_at"],
            is_own_workflow=_is_own_workflow(run),
        )

    def as_json(self) -> Json:
        return asdict(self)

    @property
    def created_at(self) -> datetime:
        return datetime.fromisoformat(self.created)

    @property
    def started_at(self) -> datetime:
        return datetime.fromisoformat(self.started)

    @property
    def updated_at(self) -> datetime:
        return datetime.fromisoformat(self.updated)

    @property
    def may_have_jobs(self) -> bool:
        return self.has_started and self.conclusion not in _CONCLUSIONS_WITHOUT_JOBS

    @property
    def is_red(self) -> bool:
        return self.conclusion in Job.RED_CONCLUSIONS


def _is_own_workflow(run: Json) -> bool:
    """True if the run's workflow file is in the repository itself."""
    # A required workflow may have a path like ours. Its address then tells: …/actions/required_workflows/7
    if "/actions/required_workflows/" in (run.get("workflow_url") or ""):
        return False
    # Or its path does: acme/policies/.github/workflows/ci.yml@main
    path = run.get("path") or ""
    return path.startswith(".github/workflows/") and "@" not in path


def parse_time(timestamp: str | None) -> datetime | None:
    if not timestamp:
        return None
    return datetime.fromisoformat(timestamp)


def clean_text(text: str | None) -> str:
    """Return GitHub's text as a database can hold it: short, with no NUL and no lone surrogate."""
    shortened = (text or "")[:LONGEST_TEXT]
    return shortened.replace("\0", "").encode(errors="replace").decode()
