"""What a body of evidence says about a flake: its rate, whether it is over, and what it can explain."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from analysis.stats.enums import Proof
from analysis.stats.episodes import FORGET_SECONDS, SHORT_EPISODE
from analysis.stats.evidence import Evidence
from analysis.stats.jobs import FOREVER
from analysis.stats.rates import Rate, chance_of_as_many, runs_to_see
from analysis.stats.timeline import FailedTry, Timeline, ended_red, is_seen

# Runs before the first flake that count toward its rate. With none, two early flakes would make a rare
# one look common; with all, a young flake in an old test would look too rare ever to be resolved.
LEAD_IN_RUNS = 100
# A streak that the flake would produce less often than this is taken for a bug in the flake's clothes.
PLAUSIBLE = 0.05


class Progress(NamedTuple):
    """Clean runs since a flake was last seen, or since its named fix."""

    clean_runs: int
    needed: int

    @property
    def is_resolved(self) -> bool:
        return self.clean_runs >= self.needed


class Streak(NamedTuple):
    """Failures in a row on one piece of code, and the chance that the flake alone would give as many."""

    failures: int
    tries: int
    chance: float

    @property
    def is_plausible(self) -> bool:
        return self.chance >= PLAUSIBLE


@dataclass(frozen=True)
class Flake:
    timeline: Timeline
    evidence: Sequence[Evidence]  # not empty
    until: float = FOREVER  # nothing that finished later is looked at

    @cached_property
    def variants(self) -> frozenset[int]:
        return frozenset(each.failure.job.variant for each in self.evidence)

    @cached_property
    def last_seen(self) -> tuple[float, float]:
        """The position and time of the newest code on which it flaked."""
        return max((each.failure.job.commit_time, each.failure.job.finished) for each in self.evidence)

    @cached_property
    def fixed_at(self) -> float | None:
        """The position of the named fix, unless the flake has been back since."""
        fixes = [each.failure.info.fixed_at for each in self.evidence]
        named = [commit_time for commit_time in fixes if commit_time is not None]
        return max(named) if len(named) == len(fixes) and min(named) > self.last_seen[0] else None

    @cached_property
    def rate(self) -> Rate:
        """Runs with evidence among runs, while it lasted, where it has been seen."""
        job_runs = [each.failure.job for each in self.evidence]
        before = self.timeline.runs(self.variants, min(job.finished for job in job_runs))
        through = self.timeline.runs(self.variants, max(job.finished for job in job_runs))
        flakes = len({(job.run, job.variant) for job in job_runs})
        # With no passes left from its time, all that we know is that it happened.
        runs = through - before + min(before, LEAD_IN_RUNS + 1) if before else through + LEAD_IN_RUNS + flakes
        return Rate(flakes, max(runs, flakes))

    def progress(self) -> Progress:
        return Progress(len(self._all_clean_runs), self._needed)

    def resolved_at(self) -> float | None:
        return float(self._all_clean_runs[self._needed - 1]) if self.progress().is_resolved else None

    @cached_property
    def _needed(self) -> int:
        return runs_to_see(self.rate.low)

    @cached_property
    def _all_clean_runs(self) -> NDArray[np.float64]:
        return self._clean_runs(FOREVER)

    def _clean_runs(self, base: float) -> NDArray[np.float64]:
        start = self.last_seen if self.fixed_at is None else (self.fixed_at, -FOREVER)
        return self.timeline.clean_runs(self._watched_variants, start, self.until, base)

    @cached_property
    def _watched_variants(self) -> frozenset[int]:
        """Its own, unless they have stopped running, as when a job is renamed: then every one."""
        every = self.timeline.variants
        if every <= self.variants:
            return self.variants
        silence = self.timeline.last_run(every, self.until) - self.timeline.last_run(
            self.variants, self.until
        )
        return every if silence >= FORGET_SECONDS else self.variants

    def is_over_at(self, base: float) -> bool:
        if base < self.last_seen[0]:
            return False
        if self.fixed_at is not None and base >= self.fixed_at:
            return True
        return self.progress().is_resolved and len(self._clean_runs(base)) >= self._needed

    def streak(self, failure: FailedTry) -> Streak:
        """How this failure's code has fared, over all attempts and variants."""
        in_a_row: Counter[int] = Counter()
        for each in self.timeline.on_same_commit(failure):
            variant = each.job.variant
            if each.job.finished > self.until or not is_seen(each):
                continue
            if isinstance(each, FailedTry) and ended_red(each):
                if each.info.fingerprint == failure.info.fingerprint:
                    in_a_row[variant] += each.info.failed_tries if self._yields_to_retries else 1
            elif variant in self.variants or variant in in_a_row:
                in_a_row[variant] = 0
        failures, longest = in_a_row.total(), max(in_a_row.values(), default=0)
        tries = failures + sum(not count for count in in_a_row.values())
        if failures <= 1:
            return Streak(failures, tries, 1.0)
        rate = self.rate.low
        # Many variants that pass must not hide one that fails every time.
        return Streak(failures, tries, min(chance_of_as_many(failures, tries, rate), rate ** (longest - 1)))

    def explains_in_a_row(self, failures: int) -> bool:
        """Of failures on one piece of code after another, each of which looks like bad luck by itself."""
        return failures <= SHORT_EPISODE or self.rate.value ** (failures - 1) >= PLAUSIBLE

    @cached_property
    def _yields_to_retries(self) -> bool:
        """Some flakes spoil a whole job, so that retries inside it are no fresh tries."""
        return all(each.proof is Proof.RETRY for each in self.evidence)
