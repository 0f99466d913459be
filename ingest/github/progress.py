"""How reading a repository from GitHub stands. Nothing here calls GitHub."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Count, Min, Q
from django.utils import timezone

from history.models import Repository
from ingest.github import budget, permissions, work
from ingest.github.auth import InstallationAuth, auth_for
from ingest.github.errors import BadCredential
from ingest.github.handlers import LINE, LISTING, REPOSITORY, RUN
from ingest.models import Connection, Quota

BACKFILL = Q(kind__in=(REPOSITORY, LISTING, LINE, RUN), priority__gt=work.Priority.LIVE)
REQUESTS_PER_JOB = 1.5  # a log, and now and then an artifact
REQUESTS_PER_RUN = 2  # its jobs, and its artifacts


@dataclass(frozen=True)
class Progress:
    """Of the latest backfill."""

    runs_done: int = 0
    runs_total: int = 0  # it still grows while `is_listing`
    is_listing: bool = False
    is_done: bool = True
    time_left: timedelta | None = None  # an estimate; None until there is something to go by
    waiting_until: datetime | None = None  # set while all that is left must wait, as for the rate limit
    given_up: int = 0  # items that are parked

    @property
    def percent(self) -> int:
        return 100 if self.is_done else min(99, 100 * self.runs_done // max(self.runs_total, 1))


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


def rate_limits() -> dict[str, RateLimit]:
    """This hour's, by a name for the credential that holds no secret."""
    return {quota.key: limit for quota in Quota.objects.all() if (limit := _rate_limit(quota))}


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
    return Progress(
        runs_done=done,
        runs_total=total,
        is_listing=bool(left["listings"]),
        is_done=left["next_at"] is None,
        time_left=_estimate(repository, connection, done, left["runs"]) if left["runs"] else None,
        waiting_until=_if_ahead(left["next_at"]),
        given_up=left["parked"],
    )


def _estimate(repository: Repository, connection: Connection, done: int, left: int) -> timedelta | None:
    """The longer of what our pace so far says, and what the rate limit allows."""
    recent = repository.runs.filter(from_github=True).order_by("-created_at").values_list("pk", flat=True)
    seen = repository.runs.filter(pk__in=list(recent[:50])).aggregate(
        runs=Count("pk", distinct=True), jobs=Count("attempts__jobs")
    )
    if not seen["jobs"]:
        return None
    now = timezone.now()
    # A run that has been begun is about half read.
    begun = repository.runs.filter(received_at__gte=connection.backfill_started_at).count()
    half_done = min(max(begun - done, 0), left) / 2
    to_do, estimates = left - half_done, []
    if done + half_done:
        estimates.append((now - connection.backfill_started_at) * to_do / (done + half_done))
    if limit := _rate_limit(_quota(connection)):
        requests = to_do * (REQUESTS_PER_RUN + REQUESTS_PER_JOB * seen["jobs"] / seen["runs"])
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
