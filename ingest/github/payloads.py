"""The parts of GitHub's JSON that we use."""

from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import PurePosixPath
from typing import Self

from github_api.client import Json
from history.models import Attempt
from history.store.tellings import RED
from ingest.github.work import text

# A fork's run that awaits approval is "completed" too, but has yet to start.
_AWAITS_APPROVAL = "action_required"
_WITHOUT_JOBS = ("skipped", "startup_failure")


@dataclass(frozen=True)
class RunFacts:
    """A run, as of one attempt. Its fields are plain, so that it can wait in the inbox."""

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
    def of(cls, run: Json, is_over: bool = False) -> Self:
        home, head = run["repository"]["id"], run.get("head_repository") or {}
        is_complete = is_over or (run["status"] == "completed" and run["conclusion"] != _AWAITS_APPROVAL)
        # GitHub adds the ref to the path of a workflow from another repository.
        path = (run.get("path") or "").partition("@")[0]
        return cls(
            id=run["id"],
            attempt=run.get("run_attempt") or 1,
            has_started=is_complete or run["status"] != "completed",
            conclusion=(run["conclusion"] or "neutral") if is_complete else "",
            workflow_id=run["workflow_id"],
            workflow=text(PurePosixPath(path).name or str(run["workflow_id"])),
            title=text(run.get("display_title")),
            event=run["event"],
            sha=run["head_sha"],
            branch=text(run.get("head_branch")),
            head_repository_id=head.get("id"),
            head_owner=(head.get("full_name") or "").partition("/")[0],
            is_fork=head.get("id") != home,
            pull_numbers=[
                pull["number"]
                for pull in run.get("pull_requests") or ()
                if pull["base"]["repo"]["id"] == home
            ],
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
        return self.has_started and self.conclusion not in _WITHOUT_JOBS

    @property
    def is_red(self) -> bool:
        return self.conclusion in RED


def _is_own_workflow(run: Json) -> bool:
    """True if the run's workflow file is in the repository itself."""
    # A required workflow may have a path like ours. Its address then tells: …/actions/required_workflows/7
    if "/actions/required_workflows/" in (run.get("workflow_url") or ""):
        return False
    # Or its path does: acme/policies/.github/workflows/ci.yml@main
    path = run.get("path") or ""
    return path.startswith(".github/workflows/") and "@" not in path


def is_settled(attempt: Attempt) -> bool:
    """GitHub has told us how it ended, and we have all its jobs."""
    return attempt.is_complete and bool(attempt.conclusion)
