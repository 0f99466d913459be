"""Says whether flakes turn more or fewer runs red than in the period before."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from analysis.stats.rates import Rate, Z
from analysis.wording import percent


@dataclass(frozen=True)
class Comparison:
    now: Rate
    before: Rate

    @property
    def has_changed(self) -> bool:
        """True if the two shares differ by more than chance explains. This is a two-proportion z-test."""
        if not self.now.runs or not self.before.runs:
            return False
        pooled = Rate.total([self.now, self.before]).value
        variance = pooled * (1 - pooled) * (1 / self.now.runs + 1 / self.before.runs)
        return abs(self.now.value - self.before.value) > Z * math.sqrt(variance)

    @property
    def direction(self) -> str:
        """A sentence that says whether CI is getting better."""
        if not self.before.runs:
            return "The period before has no runs to compare this one with."
        if not self.has_changed:
            return "About as flaky as in the period before: the difference could be chance."
        if self.now.value < self.before.value:
            return "Getting better: flakes turn fewer runs red than in the period before."
        return "Getting worse: flakes turn more runs red than in the period before."


class LikeForLike:
    """Compares only the repositories that had runs in both periods.

    Otherwise, adding a calm repository would look like progress.
    """

    def __init__(self, by_repository: Sequence[Comparison]) -> None:
        active = [pair for pair in by_repository if pair.now.runs or pair.before.runs]
        in_both = [pair for pair in active if pair.now.runs and pair.before.runs]
        self._compared = len(in_both)
        self._is_of_all = len(in_both) == len(active)
        now = Rate.total([pair.now for pair in in_both])
        before = Rate.total([pair.before for pair in in_both])
        self._comparison = Comparison(now, before)

    @property
    def has_changed(self) -> bool:
        """True if the totals of all the repositories can be compared, and differ by more than chance."""
        return self._is_of_all and self._comparison.has_changed

    @property
    def direction(self) -> str:
        if self._is_of_all:
            return self._comparison.direction
        if not self._compared:
            return "No repository has runs both in this period and in the one before, so we can't compare."
        which = "the one repository" if self._compared == 1 else f"the {self._compared:,} repositories"
        shares = f"{percent(self._comparison.before.value)} then, {percent(self._comparison.now.value)} now"
        return f"{self._comparison.direction} That is of {which} with runs in both: {shares}."
