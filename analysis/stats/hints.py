"""Finds what goes with a flake more often than chance explains. See docs/reference/insights.md.

An observation is *exposed* to a circumstance if its job ran in it, for example on one runner. Observations
are only compared within a *stratum*: a group that is alike in other respects.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from analysis.stats.observations import Observation
from analysis.stats.rates import Rate
from analysis.wording import percent

# The highest chance that a purely random flake gets any hint. A false hint costs somebody a day.
FALSE_HINT_RISK = 0.002
LEAST_RATIO = 2  # of the two rates; a smaller difference explains too little to chase
# Observations are compared only within blocks of this many runs, so that a runner or an image isn't blamed
# for having arrived in a bad week. It costs about a twentieth of the evidence.
RUNS_IN_A_BLOCK = 20
MOST_HINTS = 3

UNKNOWN, ABSENT, PRESENT = -1, 0, 1
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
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
    """A circumstance that may earn a hint."""

    factor: Factor
    value: str
    wording: str  # completes "It flaked in 22% of 190 runs …"
    exposure: Exposure  # for each observation: PRESENT, ABSENT or UNKNOWN
    comparisons: int = 1  # it was picked as the best of this many
    groups: Ints | None = None  # for each observation, the group that it is compared in; None for its variant


@dataclass(frozen=True)
class Hint:
    factor: Factor
    value: str
    present: Rate  # flakes and runs with the circumstance
    absent: Rate  # and without it, in the same variants
    sentence: str


class _Link(NamedTuple):
    """A candidate that has passed the test."""

    chance: float
    hint: Hint
    candidate: Candidate


def find_hints(observations: Sequence[Observation], candidates: Sequence[Candidate]) -> list[Hint]:
    """Return the strongest hint first. Each later one holds among observations alike in all before it."""
    flaked = np.array([observation.flaked for observation in observations], bool)
    variants = np.array([observation.job.variant for observation in observations], np.int64)
    blocks_of_all_runs = _blocks_of_runs(observations)
    blocks_by_variant = _blocks_within_variants(variants)

    remaining = []
    comparisons: Counter[Factor] = Counter()
    for candidate in candidates:
        if (candidate.exposure == PRESENT).any() and (candidate.exposure == ABSENT).any():
            remaining.append(candidate)
            comparisons[candidate.factor] += candidate.comparisons

    hints: list[Hint] = []
    stronger_exposures = np.zeros(len(observations), np.int64)
    while len(hints) < MOST_HINTS:
        links = []
        for candidate in remaining:
            if candidate.groups is None:
                groups, blocks = variants, blocks_by_variant
            else:
                groups, blocks = candidate.groups, blocks_of_all_runs
            strata = _combine_labels(groups, stronger_exposures, blocks)
            chance = chance_of_link(flaked, candidate.exposure, strata)
            # Each factor has an equal share of the risk, so that a hundred runners don't drown out the rest.
            if chance * comparisons[candidate.factor] * len(comparisons) > FALSE_HINT_RISK:
                continue
            hint = _make_hint(candidate, flaked, groups)
            if hint.present.value >= LEAST_RATIO * hint.absent.value:
                links.append(_Link(chance, hint, candidate))
        if not links:
            break

        strongest = min(links, key=attrgetter("chance"))
        hints.append(strongest.hint)
        exposure_from_zero = strongest.candidate.exposure.astype(np.int64) - UNKNOWN
        stronger_exposures = _combine_labels(stronger_exposures, exposure_from_zero)
        remaining = [link.candidate for link in links if link is not strongest]
    return hints


def chance_of_link(flaked: Flags, exposure: Exposure, strata: Ints) -> float:
    """Return the chance that as many flakes would be exposed, if they fell at random in each stratum.

    This is the exact, one-sided Cochran-Mantel-Haenszel test.
    """
    is_known = exposure != UNKNOWN
    strata = strata[is_known]
    flaked = flaked[is_known]
    is_exposed = exposure[is_known] == PRESENT

    # Counts by stratum. One without flakes, or with only one side, says nothing.
    runs = np.bincount(strata)
    exposed = np.bincount(strata[is_exposed], minlength=len(runs))
    flakes = np.bincount(strata[flaked], minlength=len(runs))
    is_informative = (flakes > 0) & (exposed > 0) & (exposed < runs)
    runs = runs[is_informative]
    exposed = exposed[is_informative]
    flakes = flakes[is_informative]

    exposed_flakes = int((is_exposed & flaked & is_informative[strata]).sum())
    expected = (flakes * exposed / runs).sum()
    if exposed_flakes <= expected:
        return 1.0  # not worth working out

    # Row k holds each stratum's hypergeometric chance of having exactly k exposed flakes.
    k = np.arange(flakes.max() + 1)[:, None]
    chances = np.exp(
        _log_choose(exposed, k) + _log_choose(runs - exposed, flakes - k) - _log_choose(runs, flakes)
    )
    chance_of_total = np.ones(1)
    for stratum, most in enumerate(flakes):
        chance_of_total = np.convolve(chance_of_total, chances[: most + 1, stratum])
    return min(float(chance_of_total[exposed_flakes:].sum()), 1.0)


def _log_choose(n: Ints, k: Ints) -> NDArray[np.float64]:
    """Return the log of the binomial coefficient, which is minus infinity where k is out of range."""
    return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))


def _blocks_of_runs(observations: Sequence[Observation]) -> Ints:
    """Return the number of each observation's block, counting the runs of all variants together."""
    run_numbers: dict[str, int] = {}
    numbers = []
    for observation in observations:
        numbers.append(run_numbers.setdefault(observation.job.run, len(run_numbers)))
    return np.array(numbers, np.int64) // RUNS_IN_A_BLOCK


def _blocks_within_variants(variants: Ints) -> Ints:
    """Return block numbers that count each variant's own runs: a nightly job has few among the others'."""
    blocks = np.empty_like(variants)
    for variant in np.unique(variants):
        rows = np.flatnonzero(variants == variant)
        blocks[rows] = np.arange(len(rows)) // RUNS_IN_A_BLOCK
    return blocks


def _combine_labels(*labels: Ints) -> Ints:
    """Return one small number for each observation, which is equal where all its labels are."""
    sizes = [int(label.max()) + 1 for label in labels]
    _, numbers = np.unique(np.ravel_multi_index(labels, sizes), return_inverse=True)
    return numbers


def _make_hint(candidate: Candidate, flaked: Flags, groups: Ints) -> Hint:
    is_present = candidate.exposure == PRESENT
    is_absent = candidate.exposure == ABSENT
    # A variant in which it never flaked, or that has only one side, would just dilute the counts.
    informative_groups = set(groups[flaked]) & set(groups[is_present]) & set(groups[is_absent])
    is_counted = np.isin(groups, list(informative_groups))
    present = _rate_among(flaked, is_present & is_counted)
    absent = _rate_among(flaked, is_absent & is_counted)

    if candidate.factor is Factor.ORDER:
        # Reports are sampled around failures, so rates would mislead.
        flakes = present.flakes + absent.flakes
        passes = present.runs + absent.runs - flakes
        sentence = (
            f"It ran {candidate.wording} in {present.flakes} of {flakes} sampled flakes, "
            f"and in {present.runs - present.flakes} of {passes} sampled passes."
        )
    else:
        sentence = (
            f"It flaked in {percent(present.value)} of {present.runs:,} runs {candidate.wording}, "
            f"and in {percent(absent.value)} of {absent.runs:,} otherwise."
        )
    return Hint(candidate.factor, candidate.value, present, absent, sentence)


def _rate_among(flaked: Flags, is_chosen: Flags) -> Rate:
    return Rate(int(flaked[is_chosen].sum()), int(is_chosen.sum()))
