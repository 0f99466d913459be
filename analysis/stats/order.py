"""Which earlier test goes with a flake. The order of tests is in reports, so only a sample is looked at."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from analysis.stats.hints import UNKNOWN, Candidate, Factor, Ints
from analysis.stats.observations import Observation

# Enough to single out one polluter among thousands of shuffled tests.
SAMPLED_FLAKES = 25
NEIGHBOURS = 2  # runs on each side of a flake: they have much the same tests to choose from
LEAST_FLAKES = 4  # fewer can't reach the bar for a hint


def sample_for_order(observations: Sequence[Observation]) -> list[int]:
    """The indexes of the newest flakes, and of the trials around them in their variants."""
    flakes = [index for index, observation in enumerate(observations) if observation.flaked][-SAMPLED_FLAKES:]
    if len(flakes) < LEAST_FLAKES:
        return []
    by_variant = defaultdict(list)
    for index, observation in enumerate(observations):
        by_variant[observation.job.variant].append(index)
    chosen: set[int] = set()
    for index in flakes:
        own = by_variant[observations[index].job.variant]
        place = own.index(index)
        chosen.update(own[max(place - NEIGHBOURS, 0) : place + NEIGHBOURS + 1])
    return sorted(chosen)


def order_candidates(
    observations: Sequence[Observation], earlier: Mapping[int, Ints], name_of: Callable[[int], str]
) -> dict[int, Candidate]:
    """By test id: the best for having run at any time before, and the best for having run just before.

    `earlier` gives, by the index of a trial, the ids of the tests before ours, in the order that they ran.
    """
    indexes = sorted(earlier)
    flaked = np.array([observations[index].flaked for index in indexes], bool)
    if flaked.all() or not flaked.any() or len({earlier[index].tobytes() for index in indexes}) == 1:
        return {}
    found: dict[int, tuple[float, Candidate]] = {}
    for wording, tail in (("after", slice(None)), ("right after", slice(-1, None))):
        ids, ran = _table([earlier[index][tail] for index in indexes])
        varies = ran.any(axis=1) & ~ran.all(axis=1)
        ids, ran = ids[varies], ran[varies]
        if not len(ids):
            continue
        share = ran.mean(axis=1)
        scores = (ran[:, flaked].mean(axis=1) - share) / np.sqrt(share * (1 - share))
        best = int(scores.argmax())
        test, exposure = int(ids[best]), np.full(len(observations), UNKNOWN, np.int8)
        exposure[indexes] = ran[best]
        # Tests that always run together are one guess, not many.
        comparisons = len({row.tobytes() for row in np.packbits(ran, axis=1)})
        if test not in found or scores[best] > found[test][0]:
            name = name_of(test)
            found[test] = (
                scores[best],
                Candidate(Factor.ORDER, name, f"{wording} {name}", exposure, comparisons),
            )
    return {test: candidate for test, (_, candidate) in found.items()}


def _table(lists: Sequence[Ints]) -> tuple[Ints, NDArray[np.bool_]]:
    """The ids, and for each a row that says which lists hold it."""
    is_held = np.bincount(np.concatenate(lists)) > 0
    row_of = is_held.cumsum() - 1
    ran = np.zeros((len(lists), is_held.sum()), bool)
    for column, each in zip(ran, lists, strict=True):
        column[row_of[each]] = True
    return np.flatnonzero(is_held), ran.T
