"""What the evidence says about a flake: its rate, whether it is over, and what it can explain."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from analysis.stats.enums import Proof
from analysis.stats.episodes import FORGET_SECONDS, SHORT_EPISODE
from analysis.stats.evidence import Evidence
from analysis.stats.fixes import FixCheck, check_fix
from analysis.stats.jobs import FOREVER, JobRun
from analysis.stats.rates import Rate, chance_of_as_many, runs_to_see
from analysis.stats.timeline import Timeline
from analysis.stats.tries import FailedTry, ended_red, is_seen

# Runs before the first flake that count toward its rate. With none, two early flakes would make a rare
# one look common; with all, a young flake in an old test would look too rare ever to be resolved.
LEAD_IN_RUNS = 100
# If the chance that the flake alone caused a streak of failures is below this, we take them for a real bug.
PLAUSIBLE = 0.05


class Progress(NamedTuple):
    """Clean runs since a flake was last seen, or since its named fix."""

    clean_runs: int
    needed: int

    @property
    def is_resolved(self) -> bool:
        return self.clean_runs >= self.needed


class Streak(NamedTuple):
    """Failures in a row on one commit, and the chance that the flake alone would give as many."""

    failures: int
    tries: int
    chance: float

    @property
    def is_plausible(self) -> bool:
        return self.chance >= PLAUSIBLE


class Moment(NamedTuple):
    """A point in a branch's history. Moments are ordered by commit, and within a commit by time."""

    commit_time: float
    finished: float


@dataclass(frozen=True)
class Flake:
    """A test's flaking, as far as some of its evidence shows: often that of one failure mode."""

    timeline: Timeline
    evidence: Sequence[Evidence]  # not empty
    until: float = FOREVER  # nothing that finished later is looked at

    @cached_property
    def fix_check(self) -> FixCheck:
        return check_fix(self.evidence, self.timeline.modes, self.until)

    @cached_property
    def variants(self) -> frozenset[int]:
        """The variants in which it has flaked."""
        return frozenset(job.variant for job in self._jobs)

    @cached_property
    def fingerprints(self) -> frozenset[int]:
        """The fingerprints with which it has flaked."""
        return frozenset(evidence.failure.info.fingerprint for evidence in self.evidence)

    @cached_property
    def last_seen(self) -> Moment:
        """The newest commit on which it flaked, and when it last did so there."""
        newest = max(self._jobs, key=attrgetter("commit_time", "finished"))
        return Moment(newest.commit_time, newest.finished)

    @cached_property
    def fixed_at(self) -> float | None:
        """The commit time of the fix that a person named. None if there is none, or it didn't hold."""
        fix_times = []
        for evidence in self._counted_evidence:
            fix_time = evidence.failure.info.fixed_at
            if fix_time is None or fix_time <= self.last_seen.commit_time:
                return None
            fix_times.append(fix_time)
        return max(fix_times)

    @cached_property
    def rate(self) -> Rate:
        """The share of runs that have evidence, in its variants, up to the last time that it flaked."""
        flakes = len({(job.run, job.variant) for job in self._jobs})
        first = self._jobs[0].finished
        last = self._jobs[-1].finished
        up_to_first = self.timeline.runs_until(self.variants, first, at_most=LEAD_IN_RUNS + 1)
        after_first = self.timeline.runs_between(self.variants, first, last)
        if not up_to_first:
            # Retention has deleted the runs of its time, so all that we know is that it happened.
            up_to_first = LEAD_IN_RUNS + flakes
        runs = up_to_first + after_first
        return Rate(flakes, max(runs, flakes))

    def progress(self) -> Progress:
        return Progress(len(self._all_clean_runs), self._clean_runs_needed)

    def resolved_at(self) -> float | None:
        """Return when the last of the clean runs that it needed finished. None if it isn't resolved."""
        if not self.progress().is_resolved:
            return None
        return float(self._all_clean_runs[self._clean_runs_needed - 1])

    def is_over_at(self, commit_time: float) -> bool:
        """True if, as of this commit, it had been fixed or had stayed away for long enough."""
        if commit_time < self.last_seen.commit_time:
            return False
        if self.fixed_at is not None and commit_time >= self.fixed_at:
            return True
        return self.has_stayed_away_at(commit_time)

    def has_stayed_away_at(self, commit_time: float) -> bool:
        """True if there had been enough clean runs by this commit to call it resolved."""
        if not self.progress().is_resolved:
            return False
        return len(self._clean_runs(up_to_commit=commit_time)) >= self._clean_runs_needed

    def streak(self, failure: FailedTry) -> Streak:
        """Count how often this failure's commit has failed the same way, over all attempts and variants."""
        in_a_row = self._failures_in_a_row_by_variant(failure)
        failures = in_a_row.total()
        passing_variants = list(in_a_row.values()).count(0)
        tries = failures + passing_variants
        if failures <= 1:
            return Streak(failures, tries, chance=1.0)
        rate = self.rate.low
        chance_overall = chance_of_as_many(failures, tries, rate)
        # Many variants that pass must not hide one that fails every time.
        chance_in_worst_variant = rate ** (max(in_a_row.values()) - 1)
        return Streak(failures, tries, min(chance_overall, chance_in_worst_variant))

    def explains_in_a_row(self, failures: int) -> bool:
        """True if the flake could well strike this many commits in a row."""
        return failures <= SHORT_EPISODE or self.rate.value ** (failures - 1) >= PLAUSIBLE

    def _failures_in_a_row_by_variant(self, failure: FailedTry) -> Counter[int]:
        """Count each variant's failures on this commit since its last pass. A variant that passed has 0."""
        in_a_row: Counter[int] = Counter()
        for other in self.timeline.on_same_commit(failure):
            variant = other.job.variant
            if other.job.finished > self.until or not is_seen(other):
                continue
            if isinstance(other, FailedTry) and ended_red(other):
                if self.timeline.modes.match(other, failure, self.until):
                    in_a_row[variant] += other.info.failed_tries if self._retries_are_independent else 1
            elif variant in self.variants or variant in in_a_row:
                in_a_row[variant] = 0
        return in_a_row

    @cached_property
    def _counted_evidence(self) -> Sequence[Evidence]:
        """Its evidence, less the flakes that are not enough to overturn its fix."""
        inconclusive = set(self.fix_check.inconclusive)
        if not inconclusive:
            return self.evidence
        return [evidence for evidence in self.evidence if evidence not in inconclusive]

    @cached_property
    def _jobs(self) -> list[JobRun]:
        """The jobs in which it flaked, in the order that they finished."""
        jobs = [evidence.failure.job for evidence in self._counted_evidence]
        return sorted(jobs, key=attrgetter("finished"))

    @cached_property
    def _retries_are_independent(self) -> bool:
        """True if a retry inside the job is a fresh chance to pass, as it was each time that this flaked.

        Some flakes last for a whole job, so that its retries fail too. Those count as one failure.
        """
        return all(evidence.proof is Proof.RETRY for evidence in self.evidence)

    @cached_property
    def _clean_runs_needed(self) -> int:
        return runs_to_see(self.rate.low)

    @cached_property
    def _all_clean_runs(self) -> NDArray[np.float64]:
        return self._clean_runs(up_to_commit=FOREVER)

    def _clean_runs(self, up_to_commit: float) -> NDArray[np.float64]:
        """Return when the first tries finished that passed since it was last seen, or was fixed."""
        start = self.last_seen
        if self.fixed_at is not None:
            start = Moment(self.fixed_at, -FOREVER)
        return self.timeline.clean_runs(self._variants_for_clean_runs, start, self.until, up_to_commit)

    @cached_property
    def _variants_for_clean_runs(self) -> frozenset[int]:
        """The variants whose passes count as clean runs.

        They are the flake's own. If those have stopped running, as when a job is renamed, all count.
        """
        all_variants = self.timeline.variants
        if all_variants <= self.variants:
            return self.variants
        last_own_run = self.timeline.last_run(self.variants, self._jobs[0].finished, self.until)
        if self.timeline.has_run_between(last_own_run + FORGET_SECONDS, self.until):
            return all_variants
        return self.variants
