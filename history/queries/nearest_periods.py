"""Finds where a history's runs are, for a page whose period has none."""

from django.db.models import Max, Min, Q
from django.utils import timezone

from history.queries.period import EARLIEST_DAY, Period
from history.queries.scope import RunScope


def nearest_periods_with_runs(scope: RunScope) -> list[Period]:
    """Return two periods as long as the scope's: up to the last run before it, and from the first after it.

    Either is left out if there is no such run.
    """
    dates = scope.period.dates
    if dates is None:
        return []
    length = dates.last_day - dates.first_day
    all_rollups = scope.during(Period(None)).rollups()
    days = all_rollups.aggregate(
        before=Max("day", filter=Q(day__lt=dates.first_day)),
        after=Min("day", filter=Q(day__gt=dates.last_day)),
    )
    today = timezone.now().date()
    periods = []
    if days["before"]:
        periods.append(Period.between(max(days["before"] - length, EARLIEST_DAY), days["before"]))
    if days["after"] and days["after"] <= today:
        periods.append(Period.between(days["after"], min(days["after"] + length, today)))
    return periods
