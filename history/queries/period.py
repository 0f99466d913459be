"""A stretch of whole days, in UTC."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple, Self

from django.db.models import Q
from django.utils import timezone

EARLIEST_DAY = date(1970, 1, 1)  # an earlier one is a typing mistake, such as the year 26 for 2026


class BadDates(ValueError):
    """Its message says what is wrong with the dates that somebody asked for."""


class DateRange(NamedTuple):
    first_day: date
    last_day: date

    def __str__(self) -> str:
        """Return "9 Mar 2026", "3 Mar to 9 Mar 2026", or "28 Dec 2025 to 3 Jan 2026"."""
        first, last = self
        if first == last:
            return _describe_day(last)
        if first.year == last.year:
            return f"{first.day} {first:%b} to {_describe_day(last)}"
        return f"{_describe_day(first)} to {_describe_day(last)}"


@dataclass(frozen=True)
class Period:
    days: int | None  # the last day and this many days before it; None for all time
    last_day: date | None = None  # None for today

    @classmethod
    def between(cls, first_day: date, last_day: date) -> Self:
        return cls((last_day - first_day).days, last_day)

    @classmethod
    def from_request(cls, since: date | None, until: date | None) -> Self:
        """Return the period that somebody asked for, or raise `BadDates`."""
        if since is None or until is None:
            raise BadDates('Give both dates, "since" and "until".')
        if min(since, until) < EARLIEST_DAY:
            raise BadDates(f"The dates must be in {EARLIEST_DAY.year} or later.")
        if since > until:
            raise BadDates(
                f"The first day, {_describe_day(since)}, is after the last, {_describe_day(until)}."
            )
        today = timezone.now().date()
        if since > today:
            raise BadDates(f"The first day, {_describe_day(since)}, is in the future. Days are in UTC.")
        # Days that are yet to come would make the period before longer than this one.
        return cls.between(since, min(until, today))

    @property
    def is_all_time(self) -> bool:
        return self.days is None

    @property
    def has_fixed_dates(self) -> bool:
        """False for "the last 30 days" and for all time, which move with today."""
        return self.last_day is not None

    @property
    def dates(self) -> DateRange | None:
        """None for all time."""
        if self.first_day is None:
            return None
        return DateRange(self.first_day, self.last_day or timezone.now().date())

    @property
    def first_day(self) -> date | None:
        if self.days is None:
            return None
        last_day = self.last_day or timezone.now().date()
        return last_day - timedelta(days=self.days)

    @property
    def before(self) -> "Period | None":
        """The period of the same length that ends the day before this one begins. None for all time."""
        if self.first_day is None:
            return None
        return Period(self.days, last_day=self.first_day - timedelta(days=1))

    def rollup_filter(self) -> Q:
        within = Q()
        if self.first_day:
            within &= Q(day__gte=self.first_day)
        if self.last_day:
            within &= Q(day__lte=self.last_day)
        return within


def _describe_day(day: date) -> str:
    return f"{day.day} {day:%b %Y}"
