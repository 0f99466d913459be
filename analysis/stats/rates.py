"""Rates, and how surprising a streak is at a rate."""

import math
from typing import NamedTuple

Z = 1.96  # for a 95% interval
LUCK = 0.01  # a flake is resolved once its silence would be luck less often than this


class Rate(NamedTuple):
    flakes: int
    runs: int

    @property
    def value(self) -> float:
        return min(self.flakes / self.runs, 1.0) if self.runs else 0.0

    @property
    def low(self) -> float:
        """The lower end of the Wilson interval: our cautious estimate."""
        return max(self._wilson(-1), 0.0) if self.flakes else 0.0

    @property
    def high(self) -> float:
        return min(self._wilson(1), 1.0) if self.flakes < self.runs else 1.0

    def _wilson(self, side: int) -> float:
        if not self.runs:
            return 0.0
        share, spread = self.value, Z * Z / self.runs
        margin = math.sqrt(spread * share * (1 - share) + spread * spread / 4)
        return (share + spread / 2 + side * margin) / (1 + spread)


def runs_to_see(rate: float, luck: float = LUCK) -> int:
    """The fewest runs in which a flake of this rate stays hidden less often than `luck`."""
    return 1 if rate >= 1 else math.floor(math.log(luck) / math.log1p(-rate)) + 1


def chance_of_as_many(failures: int, tries: int, rate: float) -> float:
    """The chance of `failures` or more in `tries`, given that there is one: we only ask after a failure."""
    if failures <= 1 or rate >= 1:
        return 1.0
    if rate <= 0:
        return 0.0

    def exactly(count: int) -> float:
        ways = math.lgamma(tries + 1) - math.lgamma(count + 1) - math.lgamma(tries - count + 1)
        return math.exp(ways + count * math.log(rate) + (tries - count) * math.log1p(-rate))

    return min(sum(map(exactly, range(failures, tries + 1))) / (1 - (1 - rate) ** tries), 1.0)
