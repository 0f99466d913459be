"""Flake rates, and how surprising a number of failures is at a given rate."""

import math
from collections.abc import Sequence
from typing import NamedTuple

Z = 1.96  # for a 95% interval
LUCK = 0.01  # a flake is resolved once its silence would be luck less often than this


class Rate(NamedTuple):
    flakes: int
    runs: int

    @classmethod
    def total(cls, rates: Sequence["Rate"]) -> "Rate":
        return cls(sum(rate.flakes for rate in rates), sum(rate.runs for rate in rates))

    @property
    def value(self) -> float:
        if not self.runs:
            return 0.0
        return min(self.flakes / self.runs, 1.0)

    @property
    def low(self) -> float:
        """The lower end of the 95% Wilson interval. The rules use it as a cautious estimate."""
        if not self.flakes:
            return 0.0
        return max(self._wilson_bound(sign=-1), 0.0)

    @property
    def high(self) -> float:
        """The upper end of the 95% Wilson interval."""
        if self.flakes >= self.runs:
            return 1.0
        return min(self._wilson_bound(sign=1), 1.0)

    def _wilson_bound(self, sign: int) -> float:
        if not self.runs:
            return 0.0
        share = self.value
        spread = Z * Z / self.runs
        margin = math.sqrt(spread * share * (1 - share) + spread * spread / 4)
        return (share + spread / 2 + sign * margin) / (1 + spread)


def runs_to_see(rate: float, luck: float = LUCK) -> int:
    """Return the fewest runs in which a flake of this rate stays hidden less often than `luck`."""
    if rate >= 1:
        return 1
    return math.floor(math.log(luck) / math.log1p(-rate)) + 1


def chance_of_as_many(failures: int, tries: int, rate: float) -> float:
    """Return the chance of at least `failures` failures in `tries` tries, given that there is one.

    The condition matters because we only ever ask after a failure.
    """
    if failures <= 1 or rate >= 1:
        return 1.0
    if rate <= 0:
        return 0.0
    as_many = 0.0
    for number in range(failures, tries + 1):
        as_many += _chance_of_exactly(number, tries, rate)
    at_least_one = 1 - (1 - rate) ** tries
    return min(as_many / at_least_one, 1.0)


def _chance_of_exactly(failures: int, tries: int, rate: float) -> float:
    """Return the binomial probability. Logarithms keep large numbers of tries from overflowing."""
    passes = tries - failures
    log_combinations = math.lgamma(tries + 1) - math.lgamma(failures + 1) - math.lgamma(passes + 1)
    return math.exp(log_combinations + failures * math.log(rate) + passes * math.log1p(-rate))
