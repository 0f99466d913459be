"""What some repeats of a test on one commit say about its flake, and the sentences for that."""

from dataclasses import dataclass
from enum import StrEnum

from analysis.stats.rates import LUCK, Rate, runs_to_see
from analysis.wording import count, percent

MOST_REPEATS = 1_000_000  # of one command: more than a day, at ten a second


class Place(StrEnum):
    """Where repeats ran. The values are stored."""

    LAPTOP = "laptop"  # any machine that isn't CI's
    CI = "ci"


def rate_to_beat(in_ci: Rate, in_repeats: Rate) -> float:
    """Return a cautious rate at which an unfixed flake would show in repeats, or 0 if we know none.

    A test that runs alone often flakes less than in CI, and then takes more passes to clear.
    """
    if in_ci.flakes and in_repeats.flakes:
        return min(in_ci.low, in_repeats.value)
    return in_ci.low or in_repeats.low


@dataclass(frozen=True)
class CommitRepeats:
    """All the reported repeats of one test on one commit, added up, so that none can be left out."""

    sha: str
    passed: int
    failed: int
    not_run: int
    places: frozenset[Place]
    old_rate: Rate  # in CI
    # On the other commits where repeats in the same places showed CI's flake.
    reproduced: Rate
    has_failed_in_ci: bool  # on this very commit

    @property
    def runs(self) -> int:
        return self.passed + self.failed + self.not_run

    @property
    def needed(self) -> int | None:
        """How many passes would show a fix. None if the test isn't known to flake."""
        if not self._rate:
            return None
        return runs_to_see(self._rate)

    @property
    def shows_fix(self) -> bool:
        if self.passed < self.runs or self.has_failed_in_ci or self.needed is None:
            return False
        return self.passed >= self.needed

    @property
    def sentence(self) -> str:
        if self.failed:
            return f"{self.failed:,} of {self.runs:,} failed on this commit."
        passed = f"{self.passed:,} of {self.runs:,} passed on this commit"
        if self.not_run:
            return f"{passed}, but the test didn't run in the rest, so that shows no fix."
        if self.has_failed_in_ci:
            return f"{passed}, but the test has failed on it in CI, so that shows no fix."
        if self.needed is None:
            return f"{passed}. The test has no known flake to compare that with."
        if self.shows_fix:
            return f"{passed}; at its old rate that would happen by luck under {LUCK:.0%} of the time."
        luck = percent((1 - self._rate) ** self.passed)
        return (
            f"{passed}; at its old rate that could happen by luck up to {luck} of the time."
            f" It takes {count(self.needed, 'clean run')} to show a fix."
        )

    @property
    def caveat(self) -> str:
        """Says where they ran and, if all passed, whether repeats there are known to show the flake."""
        where = " and ".join(_PLACES[place] for place in Place if place in self.places)
        sentence = f"Repeated {where}."
        if self.passed < self.runs or self.needed is None:
            return sentence
        if self.reproduced.flakes:
            shown = f"{self.reproduced.flakes:,} of {self.reproduced.runs:,}"
            return f"{sentence} On other commits, such repeats showed the flake in {shown}."
        sentence += " No such repeat has shown the flake"
        if Place.CI in self.places:
            return f"{sentence}, which may need the whole suite around it."
        return f"{sentence}, and a laptop may never show a flake that CI does."

    @property
    def _rate(self) -> float:
        return rate_to_beat(self.old_rate, self.reproduced)


_PLACES = {Place.LAPTOP: "on a laptop", Place.CI: "in CI"}
