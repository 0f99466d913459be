"""Finds the time at which a flake's rate stepped up. See docs/reference/insights.md."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from analysis.stats.onset import TRAILING_GAPS, log_likelihood
from analysis.stats.rates import Rate

# A steady rate gives such odds for a rise less than one time in that many.
ODDS_FOR_A_RISE = 100
LEAST_RISE = 2  # times the old rate; a smaller one is no news
FLAKES_FOR_A_RISE = 4  # fewer may be one bad afternoon


class RateStep(NamedTuple):
    at: float  # when the first flake at the new rate finished
    before: Rate
    since: Rate


def find_rate_step(flaked_at: Sequence[float], passed_at: NDArray[np.float64]) -> RateStep | None:
    """Return the likeliest step up in the flake rate, if the odds are that there was one.

    The arguments give when each first try finished, rising.
    """
    flakes = len(flaked_at)
    if flakes < FLAKES_FOR_A_RISE:
        return None
    # Where each flake stands among all the tries.
    positions = passed_at.searchsorted(flaked_at) + np.arange(flakes)
    usual_gap = (positions[-1] - positions[0]) // (flakes - 1)
    runs = min(len(passed_at) + flakes, int(positions[-1] + 1 + TRAILING_GAPS * usual_gap))

    # Each of these has an entry for every place at which the step could be.
    runs_before = np.arange(1, runs)
    runs_since = runs - runs_before
    flakes_before = positions.searchsorted(runs_before)
    flakes_since = flakes - flakes_before
    has_enough_flakes = flakes_since >= FLAKES_FOR_A_RISE
    is_rise = has_enough_flakes & (flakes_since / runs_since >= LEAST_RISE * flakes_before / runs_before)
    if not is_rise.any():
        return None

    stepped = log_likelihood(flakes_before, runs_before - flakes_before)
    stepped += log_likelihood(flakes_since, runs_since - flakes_since)
    steady = log_likelihood(flakes, runs - flakes)
    log_odds = np.where(is_rise, stepped - steady, -np.inf)
    average_log_odds = logsumexp(log_odds) - np.log(len(log_odds))
    if average_log_odds < np.log(ODDS_FOR_A_RISE):
        return None

    old_flakes = int(flakes_before[log_odds.argmax()])
    old_runs = int(positions[old_flakes])
    before = Rate(old_flakes, old_runs)
    since = Rate(flakes - old_flakes, runs - old_runs)
    return RateStep(flaked_at[old_flakes], before, since)
