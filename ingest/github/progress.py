"""Reports a connected repository's status, and how far its backfill has come. It never calls GitHub."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.db.models import Min, Q, Sum
from django.utils import timezone

from github_api import budget, permissions
from github_api.auth import InstallationAuth, auth_for
from github_api.errors import BadCredential
from github_api.models import Connection, Quota
from history.models import Job, Repository, Run
from ingest.github import work
from ingest.github.handlers import CHANGE_DIFF, COMMIT_DIFFS, COMMITS, LISTING, MERGE_QUEUE, REPOSITORY, RUN
from ingest.inbox import inbox

# The inbox items that make up a backfill.
_BACKFILL_KINDS = (REPOSITORY, LISTING, COMMITS, COMMIT_DIFFS, CHANGE_DIFF, RUN, MERGE_QUEUE)
BACKFILL = Q(kind__in=_BACKFILL_KINDS, priority__gt=work.Priority.LIVE)
REQUESTS_PER_JOB = 1.5  # a log, and now and then an artifact
REQUESTS_PER_RUN = 2.5  # its jobs, its artifacts, and often a diff
RUNS_TO_ESTIMATE_FROM = 50


@dataclass(frozen=True)
class Progress:
    """How far the latest backfill has come."""

    runs_done: int = 0
    runs_begun: int = 0  # not yet done, but their failures are stored
    runs_total: int = 0  # it still grows while `is_listing`
    is_listing: bool = False
    is_done: bool = True
    time_left: timedelta | None = None  # an estimate; None until there is something to go by
    waiting_until: datetime | None = None  # set while all that is left must wait, as for the rate limit
    given_up: int = 0  # items that are parked

    @property
    def share(self) -> float:
        """The share that is done, from 0 to 1. A run that is begun counts as half read."""
        return (self.runs_done + self.runs_begun / 2) / max(self.runs_total, 1)

    @property
    def percent(self) -> int:
        if self.is_done:
            return 100
        return min(99, int(100 * self.share))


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
    problem: str  # why nothing can be read, and how to fix it; or empty
    progress: Progress


def of(repository: Repository) -> Progress:
    return of_all([repository.pk])


def of_all(repository_ids: list[int]) -> Progress:
    """Return the joint progress of these repositories' backfills. It takes a fixed number of queries."""
    connections = Connection.objects.filter(repository__in=repository_ids)
    totals = connections.aggregate(runs=Sum("backfill_runs"), started_at=Min("backfill_started_at"))
    if totals["started_at"] is None:
        return Progress()

    items = inbox.items.filter(BACKFILL, repository__in=repository_ids)
    runs_left = items.waiting().filter(kind=RUN).count()
    next_due_at = items.next_due_at()
    runs_total = max(totals["runs"], runs_left)
    progress = Progress(
        runs_done=runs_total - runs_left,
        runs_total=runs_total,
        is_listing=items.waiting().filter(kind=LISTING).exists(),
        is_done=next_due_at is None,
        waiting_until=_if_in_future(next_due_at),
        given_up=items.parked().count(),
    )
    if not runs_left:
        return progress
    # A run is stored when its item first runs, so those stored beyond the ones that are done have begun.
    runs_stored = Run.objects.filter(repository__in=repository_ids, received_at__gte=totals["started_at"])
    runs_begun = min(max(runs_stored.count() - progress.runs_done, 0), runs_left)
    progress = replace(progress, runs_begun=runs_begun)
    return replace(progress, time_left=_estimate_time_left(repository_ids, totals["started_at"], progress))


def status(repository: Repository) -> Status | None:
    """Return the repository's status, or None if it isn't read from GitHub."""
    connection = Connection.objects.filter(repository=repository).first()
    if connection is None:
        return None
    problem = connection.problem
    uses_app = False
    try:
        uses_app = isinstance(auth_for(connection.installation_id), InstallationAuth)
    except BadCredential as error:
        problem = str(error)
    missing_permissions = {}
    for name in connection.missing_permissions:
        missing_permissions[name] = permissions.NEEDED_FOR.get(name, "reading the repository")
    quota = _quota(connection)
    return Status(
        uses_app=uses_app,
        since=connection.since,
        synced_at=connection.synced_at,
        webhook_at=connection.webhook_at,
        rate_limit=_rate_limit(quota),
        paused_until=_if_in_future(quota.paused_until),
        missing_permissions=missing_permissions,
        problem=problem,
        progress=of(repository),
    )


def _estimate_time_left(
    repository_ids: list[int], started_at: datetime, progress: Progress
) -> timedelta | None:
    """Return the longer of two estimates: one from our pace so far, and one from the rate limit."""
    newest_runs = Run.objects.filter(repository__in=repository_ids, from_github=True).order_by("-created_at")
    run_ids = list(newest_runs.values_list("pk", flat=True)[:RUNS_TO_ESTIMATE_FROM])
    jobs = Job.objects.filter(attempt__run__in=run_ids).count()
    if not jobs:
        return None

    now = timezone.now()
    estimates = []
    if progress.share:
        elapsed = now - started_at
        estimates.append(elapsed * (1 / progress.share - 1))
    # Repositories that are synced together have one owner, and so as a rule one credential.
    connection = Connection.objects.filter(repository__in=repository_ids).earliest("pk")
    limit = _rate_limit(_quota(connection))
    if limit:
        runs_left = (1 - progress.share) * progress.runs_total
        requests_needed = runs_left * (REQUESTS_PER_RUN + REQUESTS_PER_JOB * jobs / len(run_ids))
        usable_this_hour = max(limit.remaining - budget.RESERVE * limit.limit, 0)
        usable_each_hour = (1 - budget.RESERVE) * limit.limit
        if requests_needed > usable_this_hour:
            further_hours = (requests_needed - usable_this_hour) / usable_each_hour
            estimates.append(limit.resets_at - now + budget.WINDOW * further_hours)
    return max(estimates, default=None)


def _quota(connection: Connection) -> Quota:
    """Return what we know of the rate limit that the connection uses. It is blank if we know nothing."""
    try:
        auth = auth_for(connection.installation_id)
    except BadCredential:
        return Quota()
    return Quota.objects.filter(key=auth.key).first() or Quota()


def _rate_limit(quota: Quota) -> RateLimit | None:
    resets_at = _if_in_future(quota.resets_at)
    if not quota.limit or resets_at is None:
        return None
    return RateLimit(quota.limit, quota.remaining or 0, resets_at)


def _if_in_future(time: datetime | None) -> datetime | None:
    if time and time > timezone.now():
        return time
    return None
