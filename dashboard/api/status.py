from datetime import datetime

from django.http import HttpRequest
from ninja import Field, Path, Router, Schema

from dashboard.api.auth import repository_of
from dashboard.status import status_of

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


class Intake(Schema):
    is_busy: bool = Field(description="Something has come in that the other routes don't show yet.")
    needs_attention: bool
    newest_run_at: datetime | None
    waiting: int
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
        newest_run_at=status.newest_run_at,
        waiting=status.inbox.waiting + status.outbox.waiting,
        parked=status.parked,
        refused_files=[RefusedFile.model_validate(file) for file in refused],
        github=github,
    )
