"""A stretch of whole days, in UTC."""

from dataclasses import dataclass
from datetime import date, timedelta

from django.db.models import Q
from django.utils import timezone


@dataclass(frozen=True)
class Period:
    days: int | None  # the last day and this many days before it; None for all time
    last_day: date | None = None  # None for today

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
