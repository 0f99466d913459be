"""Cuts a period into the days, weeks or months that a chart shows."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from django.db.models import Max, Min
from django.utils import timezone
from numpy.typing import ArrayLike

from history.packing import Ints
from history.queries.window import Scope

# A step's length in days, and its name. The first that gives few enough points is taken.
_STEPS = ((1, "day"), (7, "week"), (28, "4 weeks"), (91, "quarter"), (364, "year"))


class Span(NamedTuple):
    first_day: date
    last_day: date


@dataclass(frozen=True)
class Steps:
    """Equal spans, counted back from the last day so that the newest one is whole."""

    first_day: date
    last_day: date
    length: int
    unit: str

    @classmethod
    def over(cls, scope: Scope, most: int = 92) -> Self:
        first, last = scope.first_day, scope.last_day or timezone.now().date()
        if first is None:
            ends = scope.rollups().aggregate(first=Min("day"), last=Max("day"))
            first, last = ends["first"] or last, ends["last"] or last
        days = (last - first).days + 1
        length, unit = next((step for step in _STEPS if days <= step[0] * most), _STEPS[-1])
        return cls(first, last, length, unit)

    @cached_property
    def spans(self) -> list[Span]:
        count = (self.last_day - self.first_day).days // self.length + 1
        ends = (self.last_day - timedelta(back * self.length) for back in reversed(range(count)))
        return [Span(max(end - timedelta(self.length - 1), self.first_day), end) for end in ends]

    def sums(self, days: ArrayLike, amounts: ArrayLike | None = None) -> list[int]:
        """For each span, the sum of the amounts on its days; without amounts, how many of the days."""
        weights = None if amounts is None else np.asarray(amounts, np.float64)
        return list(np.bincount(self._places(days), weights, len(self.spans)).astype(np.int64).tolist())

    def _places(self, days: ArrayLike) -> Ints:
        back = (np.datetime64(self.last_day) - np.asarray(days, "datetime64[D]")).astype(np.int64)
        return np.asarray(np.clip(len(self.spans) - 1 - back // self.length, 0, len(self.spans) - 1))
