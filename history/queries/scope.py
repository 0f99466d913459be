"""Selects the runs that a page or an API route is about."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta

from django.db.models import Q, QuerySet

from history.models import DailyRollup, Repository
from history.models.runs import RunQuerySet
from history.queries.period import Period

DEFAULT_DAYS = 30
# In place of a branch, this selects all runs outside the tracked branches. No real name has a colon.
CHANGES = ":changes"


@dataclass(frozen=True)
class RunScope:
    """A repository's runs in a period, optionally of one branch or one workflow."""

    repository: Repository
    days: int | None = DEFAULT_DAYS  # the last day and this many days before it; None for all time
    branch: str = ""  # a tracked branch, CHANGES, or empty for all
    workflow: str = ""
    last_day: date | None = None  # None for today

    @property
    def period(self) -> Period:
        return Period(self.days, self.last_day)

    @property
    def first_day(self) -> date | None:
        return self.period.first_day

    @property
    def before(self) -> "RunScope | None":
        """The same runs in the period before. None for all time."""
        if self.period.before is None:
            return None
        return self.during(self.period.before)

    def during(self, period: Period) -> "RunScope":
        """Return the same branch and workflow in another period."""
        return replace(self, days=period.days, last_day=period.last_day)

    def rollups(self) -> QuerySet[DailyRollup]:
        rollups = self.repository.rollups.filter(self.period.rollup_filter())
        if self.workflow:
            rollups = rollups.filter(workflow=self.workflow)
        if self.branch == CHANGES:
            rollups = rollups.filter(branch="")
        elif self.branch:
            rollups = rollups.filter(branch=self.branch)
        return rollups

    def runs(self) -> RunQuerySet:
        return self.repository.runs.filter(self.run_filter())

    def run_filter(self, path: str = "") -> Q:
        """Return this scope as a filter for a model whose run is at `path`, such as "job__attempt__run__"."""
        lookups: dict[str, object] = {}
        if self.first_day:
            lookups["created_at__gte"] = _start_of(self.first_day)
        if self.last_day:
            lookups["created_at__lt"] = _start_of(self.last_day + timedelta(days=1))
        if self.workflow:
            lookups["workflow"] = self.workflow
        if self.branch == CHANGES:
            lookups["is_tracked"] = False
        elif self.branch:
            lookups["is_tracked"] = True
            lookups["branch"] = self.branch
        return Q(**{path + name: value for name, value in lookups.items()})


def _start_of(day: date) -> datetime:
    return datetime.combine(day, time.min, UTC)
