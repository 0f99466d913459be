"""How reading a repository from GitHub stands. Nothing here calls GitHub."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.db.models import Count, Min, Q
from django.utils import timezone

from github_api import budget, permissions
from github_api.auth import InstallationAuth, auth_for
from github_api.errors import BadCredential
from github_api.models import Connection, Quota
from history.models import Repository
from ingest.github import work
from ingest.github.handlers import LINE, LISTING, REPOSITORY, RUN

BACKFILL = Q(kind__in=(REPOSITORY, LISTING, LINE, RUN), priority__gt=work.Priority.LIVE)
REQUESTS_PER_JOB = 1.5  # a log, and now and then an artifact
REQUESTS_PER_RUN = 2  # its jobs, and its artifacts


@dataclass(frozen=True)
class Progress:
    """Of the latest backfill."""

    runs_done: int = 0
    runs_begun: int = 0  # not yet done, but their failures are in
    runs_total: int = 0  # it still grows while `is_listing`
    is_listing: bool = False
    is_done: bool = True
    time_left: timedelta | None = None  # an estimate; None until there is something to go by
    waiting_until: datetime | None = None  # set while all that is left must wait, as for the rate limit
    given_up: int = 0  # items that are parked

    @property
    def share(self) -> float:
        """From 0 to 1. A run that is begun counts as half read."""
        return (self.runs_done + self.runs_begun / 2) / max(self.runs_total, 1)

    @property
    def percent(self) -> int:
        return 100 if self.is_done else min(99, int(100 * self.share))


@dataclass(frozen=True)
class RateLimit:
    limit: int
    remaining: int
    resets_at: datetime


@dataclass(frozen=True)
class Status:
    uses_app: bool
    since: datetime  # how far back we read
    synced_at: datetime | None  # when we last listed its runs
    webhook_at: datetime | None  # None if no webhook ever came
    rate_limit: RateLimit | None  # None if GitHub has named none for this hour
    paused_until: datetime | None
    missing_permissions: dict[str, str]  # such as {"Pull requests: write": "the comment"}
    problem: str  # why nothing can be read, with the cure; or empty
    progress: Progress


def of(repository: Repository) -> Progress:
    connection = Connection.objects.filter(repository=repository).first()
    return _progress(repository, connection) if connection else Progress()


def combined(each: list[Progress]) -> Progress:
    """Of several backfills that take turns."""
    busy = [it for it in each if not it.is_done]
    waits = [it.waiting_until for it in busy if it.waiting_until]
    return Progress(
        runs_done=sum(it.runs_done for it in each),
        runs_begun=sum(it.runs_begun for it in each),
        runs_total=sum(it.runs_total for it in each),
        is_listing=any(it.is_listing for it in each),
        is_done=not busy,
        time_left=max((it.time_left for it in each if it.time_left), default=None),
        waiting_until=min(waits) if waits and len(waits) == len(busy) else None,
        given_up=sum(it.given_up for it in each),
    )


def status(repository: Repository) -> Status | None:
    """None for a repository that isn't read from GitHub."""
    connection = Connection.objects.filter(repository=repository).first()
    if connection is None:
        return None
    problem, uses_app, quota = connection.problem, False, Quota()
    try:
        auth = auth_for(connection.installation_id)
        uses_app, quota = isinstance(auth, InstallationAuth), _quota(connection)
    except BadCredential as error:
        problem = str(error)
    return Status(
        uses_app=uses_app,
        since=connection.since,
        synced_at=connection.synced_at,
        webhook_at=connection.webhook_at,
        rate_limit=_rate_limit(quota),
        paused_until=_if_ahead(quota.paused_until),
        missing_permissions={
            name: permissions.NEEDED_FOR.get(name, "reading the repository")
            for name in connection.missing_permissions
        },
        problem=problem,
        progress=_progress(repository, connection),
    )


def _progress(repository: Repository, connection: Connection) -> Progress:
    is_open = Q(parked_at=None)
    left = (
        work.items_of(repository)
        .filter(BACKFILL)
        .aggregate(
            runs=Count("pk", filter=is_open & Q(kind=RUN)),
            listings=Count("pk", filter=is_open & Q(kind=LISTING)),
            parked=Count("pk", filter=~is_open),
            next_at=Min("due_at", filter=is_open),
        )
    )
    total = max(connection.backfill_runs, left["runs"])
    done = total - left["runs"]
    arrived = repository.runs.filter(received_at__gte=connection.backfill_started_at)
    so_far = Progress(
        runs_done=done,
        runs_begun=min(max(arrived.count() - done, 0), left["runs"]) if left["runs"] else 0,
        runs_total=total,
        is_listing=bool(left["listings"]),
        is_done=left["next_at"] is None,
        waiting_until=_if_ahead(left["next_at"]),
        given_up=left["parked"],
    )
    return replace(so_far, time_left=_estimate(repository, connection, so_far)) if left["runs"] else so_far


def _estimate(repository: Repository, connection: Connection, so_far: Progress) -> timedelta | None:
    """The longer of what our pace so far says, and what the rate limit allows."""
    recent = repository.runs.filter(from_github=True).order_by("-created_at").values_list("pk", flat=True)
    seen = repository.runs.filter(pk__in=list(recent[:50])).aggregate(
        runs=Count("pk", distinct=True), jobs=Count("attempts__jobs")
    )
    if not seen["jobs"]:
        return None
    now, estimates = timezone.now(), []
    if so_far.share:
        estimates.append((now - connection.backfill_started_at) * (1 / so_far.share - 1))
    if limit := _rate_limit(_quota(connection)):
        runs_left = (1 - so_far.share) * so_far.runs_total
        requests = runs_left * (REQUESTS_PER_RUN + REQUESTS_PER_JOB * seen["jobs"] / seen["runs"])
        if (beyond := requests - max(limit.remaining - budget.RESERVE * limit.limit, 0)) > 0:
            hours = beyond / ((1 - budget.RESERVE) * limit.limit)
            estimates.append(limit.resets_at - now + budget.WINDOW * hours)
    return max(estimates, default=None)


def _quota(connection: Connection) -> Quota:
    try:
        return Quota.objects.filter(key=auth_for(connection.installation_id).key).first() or Quota()
    except BadCredential:
        return Quota()


def _rate_limit(quota: Quota) -> RateLimit | None:
    resets_at = _if_ahead(quota.resets_at)
    return RateLimit(quota.limit, quota.remaining or 0, resets_at) if quota.limit and resets_at else None


def _if_ahead(moment: datetime | None) -> datetime | None:
    return moment if moment and moment > timezone.now() else None
