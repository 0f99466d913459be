"""Which circumstances go with a flake more than chance would have it. See docs/insights.md."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from analysis.stats.observations import Observation
from analysis.stats.rates import Rate
from analysis.wording import percent

# The most that a flake of pure chance risks getting any hint. A false one costs somebody a day.
FALSE_HINTS = 0.002
LEAST_RATIO = 2  # of the two rates; a smaller difference explains too little to chase
# Trials are compared only within stretches of this many runs, so that a runner or an image isn't blamed
# for having arrived in a bad week. It costs about a twentieth of the evidence.
STRETCH_RUNS = 20
MOST_HINTS = 3

UNKNOWN, ABSENT, PRESENT = -1, 0, 1
Ints = NDArray[np.int64]
Exposure = NDArray[np.int8]


class Factor(StrEnum):
    OS = "os"
    MATRIX = "matrix"
    RUNNER = "runner"
    SHARED_HOST = "shared_host"
    CONCURRENCY = "concurrency"
    IMAGE = "image"
    ORDER = "order"


@dataclass(frozen=True)
class Candidate:
    factor: Factor
    value: str
    wording: str  # completes "It flaked in 22% of 190 runs …"
    exposure: Exposure  # for each trial: PRESENT, ABSENT or UNKNOWN
    comparisons: int = 1  # it was picked as the best of this many
    groups: Ints | None = None  # within which trials compare; None for their variants


@dataclass(frozen=True)
class Hint:
    factor: Factor
    value: str
    present: Rate  # flakes and runs with the circumstance
    absent: Rate  # and without it, in the same variants
    sentence: str


def find_hints(observations: Sequence[Observation], candidates: Sequence[Candidate]) -> list[Hint]:
    """The strongest first. Each holds among trials that are alike in all the stronger ones."""
    flaked = np.array([observation.flaked for observation in observations], bool)
    variants = np.array([observation.job.variant for observation in observations], np.int64)
    stretches = _stretches(observations)
    left = [
        each for each in candidates if (each.exposure == PRESENT).any() and (each.exposure == ABSENT).any()
    ]
    # Each factor has an equal share of the risk, so that a hundred runners don't drown out the rest.
    tried = Counter(each.factor for each in left for _ in range(each.comparisons))
    hints: list[Hint] = []
    alike = np.zeros(len(observations), np.int64)
    while len(hints) < MOST_HINTS:
        found = []
        for each in left:
            groups = variants if each.groups is None else each.groups
            strata = _cross(groups, alike, stretches if each.groups is not None else _within(groups))
            chance = chance_of_link(flaked, each.exposure, strata)
            if chance * tried[each.factor] * len(tried) <= FALSE_HINTS:
                hint = _hint(each, flaked, groups)
                if hint.present.value >= LEAST_RATIO * hint.absent.value:
                    found.append((chance, hint, each))
        if not found:
            break
        _, hint, best = min(found, key=lambda it: it[0])
        hints.append(hint)
        alike = _cross(alike, best.exposure.astype(np.int64) - UNKNOWN)
        left = [each for _, _, each in found if each is not best]
    return hints


def chance_of_link(flaked: NDArray[np.bool_], exposure: Exposure, strata: Ints) -> float:
    """The chance that as many flakes fall on exposed trials, were they dealt at random in each stratum.

    This is the exact, one-sided Cochran-Mantel-Haenszel test.
    """
    known = exposure != UNKNOWN
    strata, flaked, exposed = strata[known], flaked[known], exposure[known] == PRESENT
    counts = np.array([np.bincount(strata, of) for of in (None, exposed, flaked, exposed & flaked)], np.int64)
    runs, present, flakes, _ = counts
    counts = counts[:, (flakes > 0) & (present > 0) & (present < runs)]
    runs, present, flakes, both = counts
    if both.sum() <= (flakes * present / runs).sum():
        return 1.0  # no more than expected, so not worth the sum
    some = np.arange(flakes.max() + 1)[:, None]
    chances = np.exp(_ways(present, some) + _ways(runs - present, flakes - some) - _ways(runs, flakes))
    total = np.ones(1)
    for column, most in zip(chances.T, flakes, strict=True):
        total = np.convolve(total, column[: most + 1])
    return min(float(total[both.sum() :].sum()), 1.0)


def _ways(of: Ints, chosen: Ints) -> NDArray[np.float64]:
    """The log of a binomial coefficient; minus infinity where there is no way."""
    return np.asarray(gammaln(of + 1) - gammaln(chosen + 1) - gammaln(of - chosen + 1))


def _stretches(observations: Sequence[Observation]) -> Ints:
    numbers: dict[str, int] = {}
    runs = [numbers.setdefault(observation.job.run, len(numbers)) for observation in observations]
    return np.array(runs, np.int64) // STRETCH_RUNS


def _within(variants: Ints) -> Ints:
    """Stretches of each variant's own runs: a nightly job has few among the others'."""
    order = variants.argsort(kind="stable")
    ranks = np.empty_like(variants)
    ranks[order] = np.arange(len(order)) - variants[order].searchsorted(variants[order])
    return ranks // STRETCH_RUNS


def _cross(*labels: Ints) -> Ints:
    """One small number for each combination."""
    combined = np.ravel_multi_index(labels, [int(each.max()) + 1 for each in labels])
    return np.unique(combined, return_inverse=True)[1]


def _hint(candidate: Candidate, flaked: NDArray[np.bool_], groups: Ints) -> Hint:
    is_present, is_absent = candidate.exposure == PRESENT, candidate.exposure == ABSENT
    # A variant in which it never flaked, or that has only one side, would just dilute the counts.
    telling = np.isin(groups, list(set(groups[flaked]) & set(groups[is_present]) & set(groups[is_absent])))
    present, absent = (
        Rate(int((flaked & side & telling).sum()), int((side & telling).sum()))
        for side in (is_present, is_absent)
    )
    if candidate.factor is Factor.ORDER:
        # Reports are sampled around failures, so rates would mislead.
        passes = present.runs - present.flakes, absent.runs - absent.flakes
        sentence = (
            f"It ran {candidate.wording} in {present.flakes} of {present.flakes + absent.flakes} "
            f"sampled flakes, and in {passes[0]} of {sum(passes)} sampled passes."
        )
    else:
        sentence = (
            f"It flaked in {percent(present.value)} of {present.runs:,} runs {candidate.wording}, "
            f"and in {percent(absent.value)} of {absent.runs:,} otherwise."
        )
    return Hint(candidate.factor, candidate.value, present, absent, sentence)
