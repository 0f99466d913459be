"""When a failure began, and when its rate rose. See docs/insights.md."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaln, logsumexp

from analysis.stats.episodes import SHORT_EPISODE
from analysis.stats.observations import Observation, fair_observations, where_it_flaked
from analysis.stats.rates import Rate

CERTAINTY = 0.99  # that the suspects hold the start
# Jeffreys' prior for a rate: it lets a flake be very rare, and a breakage be total.
PRIOR = 0.5
# Only the rate near the start says how long a flake could hide. More would tighten the range very little.
EARLY_FAILURES = 15
# After the last failure, silence counts for this many usual gaps; beyond that it may have been fixed.
TRAILING_GAPS = 2
# A steady rate gives such odds for a rise less than one time in that many.
ODDS_FOR_A_RISE = 100
LEAST_RISE = 2  # times the old rate; a smaller one is no news
FLAKES_FOR_A_RISE = 4  # fewer are a bad afternoon


class Onset(NamedTuple):
    """Indexes into a line of commits."""

    first: int | None  # None: it may be older than the history
    last: int
    merge: int | None = None  # a later commit, whose pull request showed it before anything else did


class Rise(NamedTuple):
    at: float  # when the first flake at the new rate finished
    before: Rate
    since: Rate


class _Placed(NamedTuple):
    commit: int  # the trial's own, or its base; -1 before the line
    observation: Observation


def find_onset(
    observations: Iterable[Observation],
    line: Sequence[float],
    merges: Mapping[int, int],
    absent_at: float | None = None,
) -> Onset | None:
    """The commits that hold the start. None if nothing shows that it is on this branch at all.

    `line` holds the branch's positions, `merges` the index at which each pull request landed, and
    `absent_at` the last position at which the test did not exist yet.
    """
    placed = sorted(
        (
            _Placed(bisect_right(line, observation.job.commit_time) - 1, observation)
            for observation in observations
            # Where the base is a guess it may be older, so a pass there clears no commit.
            if observation.failed or observation.job.knows_base
        ),
        key=lambda each: each.commit,
    )
    floor = None if absent_at is None else bisect_right(line, absent_at)
    onset = _of_breakage(placed, floor) or _of_flake(placed, merges, floor)
    if onset is None or onset.last >= 0:
        return onset
    # It was first seen before the oldest commit that we know, so only a merge can be named.
    if onset.merge is None:
        return None
    return Onset(None, onset.merge, onset.merge)


def _of_breakage(placed: list[_Placed], floor: int | None) -> Onset | None:
    """A steady failure hides nowhere: it began after the last pass. One that lasts goes before older ones."""
    tracked = [each for each in placed if each.observation.job.is_tracked]
    streaks: list[tuple[bool, int, int]] = []
    for variant in {each.observation.job.variant for each in tracked if each.observation.failed}:
        own = [each for each in tracked if each.observation.job.variant == variant]
        for failed, group in groupby(own, lambda each: each.observation.failed):
            streak = list(group)
            if failed and sum(not each.observation.flaked for each in streak) > SHORT_EPISODE:
                streaks.append((streak[-1] is not own[-1], streak[0].commit, variant))
    if not streaks:
        return None
    is_over, start, variant = min(streaks)
    if is_over and any(each.observation.flaked for each in placed):
        return None
    passes = [
        each.commit
        for each in placed
        if each.commit < start and each.observation.job.variant == variant and not each.observation.failed
    ]
    return Onset(passes[-1] + 1 if passes else floor if floor is None else min(floor, start), start)


def _of_flake(placed: list[_Placed], merges: Mapping[int, int], floor: int | None) -> Onset | None:
    # A change's failure that was no flake may be that change's own bug.
    flaked = [each for each in placed if each.observation.flaked]
    hits = flaked or [each for each in placed if each.observation.failed and each.observation.job.is_tracked]
    if not hits:
        return None
    start, pioneer = hits[0].commit, hits[0].observation.job
    others = [
        each
        for each in hits
        if each.observation.job.is_tracked or each.observation.job.change != pioneer.change
    ]
    merge = None if pioneer.is_tracked or pioneer.pull is None else merges.get(pioneer.pull)
    if merge is not None and (merge <= start or (others and others[0].commit < merge)):
        merge = None
    if not others and merge is None:
        return None

    variants = {each.observation.job.variant for each in hits}
    passes = [
        each.commit
        for each in placed
        if not each.observation.failed and each.observation.job.variant in variants
    ]
    first = _earliest_start(np.array(passes, np.int64), [each.commit for each in hits], floor)
    return Onset(first, start, merge)


def _earliest_start(passes: NDArray[np.int64], hits: list[int], floor: int | None) -> int | None:
    """Every commit is as likely a start as any other, until the passes since then are weighed."""
    start, early = hits[0], hits[:EARLY_FAILURES]
    before, through = passes.searchsorted(start), passes.searchsorted(early[-1], "right")
    lived = float(through - before)
    if len(early) == len(hits):
        gap = (lived + len(hits)) / (len(hits) - 1) if len(hits) > 1 else np.inf
        lived += min(float(len(passes) - through), TRAILING_GAPS * gap)

    oldest_known = min(start, passes[0]) if len(passes) else start
    # Newest first. The last stands for all that is older than the history, unless the test was new then.
    commits = np.arange(start, (oldest_known if floor is None else min(floor, start)) - 1, -1)
    weights = _evidence(len(early), lived + before - passes.searchsorted(commits))
    if floor is None:
        # Take it to have had as long to begin before our history as we have seen it live.
        weights[-1] += np.log(hits[-1] - start + 1)
    held = np.exp(weights - logsumexp(weights)).cumsum()
    enough = min(int(held.searchsorted(CERTAINTY)), len(commits) - 1)
    return None if floor is None and enough == len(commits) - 1 else int(commits[enough])


def find_rise(observations: Iterable[Observation]) -> Rise | None:
    """The likeliest time at which the flake rate stepped up, if the odds are that it did."""
    fair = where_it_flaked(fair_observations(observations))
    hits = np.flatnonzero([observation.flaked for observation in fair])
    if len(hits) < FLAKES_FOR_A_RISE:
        return None
    gap = (hits[-1] - hits[0]) // (len(hits) - 1)
    runs, flakes = min(len(fair), int(hits[-1] + 1 + TRAILING_GAPS * gap)), len(hits)
    splits = np.arange(1, runs)
    earlier = hits.searchsorted(splits)
    later = flakes - earlier
    is_rise = (later >= FLAKES_FOR_A_RISE) & (later / (runs - splits) >= LEAST_RISE * earlier / splits)
    if not is_rise.any():
        return None
    stepped = _evidence(earlier, splits - earlier) + _evidence(later, runs - splits - later)
    odds = np.where(is_rise, stepped - _evidence(flakes, runs - flakes), -np.inf)
    if logsumexp(odds) - np.log(len(splits)) < np.log(ODDS_FOR_A_RISE):
        return None
    count = int(earlier[odds.argmax()])
    split = int(hits[count])
    return Rise(fair[split].job.finished, Rate(count, split), Rate(flakes - count, runs - split))


def _evidence(failures: ArrayLike, passes: ArrayLike) -> NDArray[np.float64]:
    """The log of the chance of these results at one unknown rate."""
    return np.asarray(betaln(np.add(failures, PRIOR), np.add(passes, PRIOR)) - betaln(PRIOR, PRIOR))
