from datetime import datetime
from typing import Literal

from django.http import HttpRequest
from ninja import Field, Path, Router, Schema

from dashboard.api.auth import repository_of
from dashboard.status import status_of
from ingest import models

router = Router(tags=["repositories"])

FILES_LISTED = 20


class GitHub(Schema):
    synced_at: datetime | None
    webhook_at: datetime | None
    backfill_percent: int
    requests_left: int | None = Field(description="Of this hour's rate limit.")
    missing_permissions: list[str]
    problem: str | None = Field(description="Why nothing can be read, and the cure.")


class RefusedFile(Schema):
    name: str
    reason: str
    at: datetime
    run: str | None = Field(description="The id of its run, if one was stored.")
    origin: str = Field(description="What an upload said of itself: its job, run, branch and so on.")
    refetch: Literal["pending", "failed"] | None = Field(description="Null unless it was asked for again.")


class Stale(Schema):
    cause: str
    since: datetime | None = Field(description="What happened after this may be missing.")
    resumes_at: datetime | None = Field(description="When reading goes on by itself, if that is known.")


class Intake(Schema):
    is_busy: bool = Field(description="Something has come in that the other routes don't show yet.")
    needs_attention: bool
    stale: Stale | None = Field(description="Why new results may be missing. Null if none should be.")
    newest_run_at: datetime | None
    waiting: int
    retrying: int = Field(description="Of the waiting work, what has failed and will be tried again.")
    parked: int = Field(description="Work that kept failing, and waits to be retried on the Status page.")
    refused_files: list[RefusedFile] = Field(description=f"The newest {FILES_LISTED} that couldn't be read.")
    github: GitHub | None = Field(description="Null for a repository that isn't read from GitHub.")


@router.get("/status", response=Intake)
def get_status(request: HttpRequest, owner: Path[str], name: Path[str]) -> Intake:
    repository = repository_of(request)
    status = status_of(repository)
    github = None
    if status.github:
        rate_limit = status.github.rate_limit
        github = GitHub(
            synced_at=status.github.synced_at,
            webhook_at=status.github.webhook_at,
            backfill_percent=status.github.progress.percent,
            requests_left=rate_limit.remaining if rate_limit else None,
            missing_permissions=list(status.github.missing_permissions),
            problem=status.github.problem or None,
        )
    refused = repository.refused_files.order_by("-pk")[:FILES_LISTED]
    return Intake(
        is_busy=status.is_busy,
        needs_attention=status.needs_attention,
        stale=Stale.model_validate(status.stale) if status.stale else None,
        newest_run_at=status.newest_run_at,
        waiting=status.inbox.waiting + status.outbox.waiting,
        retrying=status.retrying,
        parked=status.parked,
        refused_files=[_describe_file(file) for file in refused],
        github=github,
    )


def _describe_file(file: models.RefusedFile) -> RefusedFile:
    refetch: Literal["pending", "failed"] | None = None
    if file.is_being_fetched:
        refetch = "pending"
    elif file.retry == file.Retry.FAILED:
        refetch = "failed"
    return RefusedFile(
        name=file.name,
        reason=file.reason,
        at=file.at,
        run=file.run_key or None,
        origin=file.origin,
        refetch=refetch,
    )
