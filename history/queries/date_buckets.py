"""Divides a period into the days, weeks or months that a chart shows."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Self

import numpy as np
from django.db.models import Max, Min, QuerySet
from django.utils import timezone
from numpy.typing import ArrayLike

from history.models import DailyRollup
from history.packing import Ints
from history.queries.period import DateRange, Period
from history.queries.scope import RunScope

# The sizes that a bucket can have, in days, with their names.
_UNITS = {1: "day", 7: "week", 28: "4 weeks", 91: "quarter", 364: "year"}
MOST_BUCKETS = 92  # so that three months are still shown day by day
# One day has too few runs for a rate, so a point of a rolling rate adds up this many buckets.
_BUCKETS_PER_POINT = {"day": 7, "week": 4}


@dataclass(frozen=True)
class DateBuckets:
    """Date ranges of equal length. They are counted back from the last day, so the newest one is whole."""

    first_day: date
    last_day: date
    days_per_bucket: int

    @classmethod
    def for_scope(cls, scope: RunScope, most_buckets: int = MOST_BUCKETS) -> Self:
        return cls.for_period(scope.period, scope.rollups(), most_buckets)

    @classmethod
    def for_period(cls, period: Period, rollups: QuerySet[DailyRollup], most_buckets: int) -> Self:
        """Divide a period into the smallest buckets that keep within `most_buckets`.

        All time reaches from the first of the `rollups` to the last.
        """
        if period.dates:
            return cls.between(*period.dates, most_buckets)
        today = timezone.now().date()
        stored = rollups.aggregate(first_day=Min("day"), last_day=Max("day"))
        return cls.between(stored["first_day"] or today, stored["last_day"] or today, most_buckets)

    @classmethod
    def between(cls, first_day: date, last_day: date, most_buckets: int) -> Self:
        day_count = (last_day - first_day).days + 1
        for days_per_bucket in _UNITS:
            if day_count <= days_per_bucket * most_buckets:
                return cls(first_day, last_day, days_per_bucket)
        return cls(first_day, last_day, max(_UNITS))

    @property
    def unit(self) -> str:
        return _UNITS[self.days_per_bucket]

    @property
    def period(self) -> Period:
        return Period.between(self.first_day, self.last_day)

    @property
    def buckets_per_point(self) -> int:
        return _BUCKETS_PER_POINT.get(self.unit, 1)

    @property
    def lead_in(self) -> "DateBuckets":
        """The buckets that the first point of a rolling rate adds up.

        They begin before the period does. The last of them is the period's first bucket, made whole.
        """
        last_day = self.ranges[0].last_day
        day_count = self.buckets_per_point * self.days_per_bucket
        return DateBuckets(last_day - timedelta(days=day_count - 1), last_day, self.days_per_bucket)

    @cached_property
    def ranges(self) -> list[DateRange]:
        """The buckets, oldest first."""
        bucket_count = (self.last_day - self.first_day).days // self.days_per_bucket + 1
        ranges = []
        for buckets_back in reversed(range(bucket_count)):
            end = self.last_day - timedelta(days=buckets_back * self.days_per_bucket)
            start = end - timedelta(days=self.days_per_bucket - 1)
            ranges.append(DateRange(max(start, self.first_day), end))
        return ranges

    def count(self, days: ArrayLike) -> list[int]:
        """Return, for each bucket, how many of these days fall in it."""
        counts = np.bincount(self.indexes_of(days), minlength=len(self.ranges))
        return list(counts.tolist())

    def sum(self, days: ArrayLike, amounts: ArrayLike) -> list[int]:
        """Return, for each bucket, the sum of the amounts whose days fall in it."""
        weights = np.asarray(amounts, np.float64)
        sums = np.bincount(self.indexes_of(days), weights, minlength=len(self.ranges))
        return list(sums.astype(np.int64).tolist())

    def indexes_of(self, days: ArrayLike) -> Ints:
        """Return each day's index in `ranges`. A day outside the period goes to the nearest bucket."""
        days_back = (np.datetime64(self.last_day) - np.asarray(days, "datetime64[D]")).astype(np.int64)
        last_index = len(self.ranges) - 1
        return np.asarray(np.clip(last_index - days_back // self.days_per_bucket, 0, last_index))
