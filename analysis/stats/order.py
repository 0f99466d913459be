"""Finds the earlier test that goes with a flake. Only reports give the order, so we look at a sample."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from analysis.stats.hints import UNKNOWN, Candidate, Factor, Flags, Ints
from analysis.stats.observations import Observation

# Enough to single out one polluter among thousands of shuffled tests.
SAMPLED_FLAKES = 25
NEIGHBOURS = 2  # runs on each side of a flake: they have much the same tests to choose from
LEAST_FLAKES = 4  # fewer can't reach the bar for a hint


class _EarlierTest(NamedTuple):
    id: int
    score: float  # how much more often it ran before a flake than overall, in standard deviations
    has_run: Flags  # for each sampled observation
    comparisons: int  # it is the best of this many


def sample_for_order(observations: Sequence[Observation]) -> list[int]:
    """Return the indexes of the newest flakes, and of the observations around them in their variants."""
    flake_indexes = []
    indexes_by_variant = defaultdict(list)
    for index, observation in enumerate(observations):
        indexes_by_variant[observation.job.variant].append(index)
        if observation.flaked:
            flake_indexes.append(index)
    if len(flake_indexes) < LEAST_FLAKES:
        return []

    sample: set[int] = set()
    for index in flake_indexes[-SAMPLED_FLAKES:]:
        in_variant = indexes_by_variant[observations[index].job.variant]
        position = in_variant.index(index)
        sample.update(in_variant[max(position - NEIGHBOURS, 0) : position + NEIGHBOURS + 1])
    return sorted(sample)


def order_candidates(
    observations: Sequence[Observation], earlier_tests: Mapping[int, Ints], name_of: Callable[[int], str]
) -> dict[int, Candidate]:
    """Return up to two candidates by test id: the best test to run at any time before, and right before.

    `earlier_tests` gives, by an observation's index, the ids of the tests that ran before ours, in order.
    """
    sample = sorted(earlier_tests)
    flaked = np.array([observations[index].flaked for index in sample], bool)
    if flaked.all() or not flaked.any():
        return {}
    all_before = [earlier_tests[index] for index in sample]
    if all(np.array_equal(test_ids, all_before[0]) for test_ids in all_before):
        return {}  # the order never changes
    right_before = [test_ids[-1:] for test_ids in all_before]

    candidates = {}
    scores: dict[int, float] = {}
    for wording, test_lists in (("after", all_before), ("right after", right_before)):
        test = _most_linked_test(test_lists, flaked)
        if test is None or test.score <= scores.get(test.id, -np.inf):
            continue
        exposure = np.full(len(observations), UNKNOWN, np.int8)
        exposure[sample] = test.has_run
        name = name_of(test.id)
        candidates[test.id] = Candidate(Factor.ORDER, name, f"{wording} {name}", exposure, test.comparisons)
        scores[test.id] = test.score
    return candidates


def _most_linked_test(test_lists: Sequence[Ints], flaked: Flags) -> _EarlierTest | None:
    """Return the test whose presence in the lists goes best with flaking. None if no test's varies."""
    test_ids, has_run = _presence_table(test_lists)
    varies = has_run.any(axis=1) & ~has_run.all(axis=1)
    if not varies.any():
        return None
    test_ids = test_ids[varies]
    has_run = has_run[varies]

    share_overall = has_run.mean(axis=1)
    share_before_flakes = has_run[:, flaked].mean(axis=1)
    scores = (share_before_flakes - share_overall) / np.sqrt(share_overall * (1 - share_overall))
    best = int(scores.argmax())
    # Tests that always run together are one guess, not many.
    distinct_rows = {row.tobytes() for row in np.packbits(has_run, axis=1)}
    return _EarlierTest(int(test_ids[best]), scores[best], has_run[best], len(distinct_rows))


def _presence_table(test_lists: Sequence[Ints]) -> tuple[Ints, Flags]:
    """Return the ids that are in any list, and for each a row that says which lists have it."""
    is_in_any = np.bincount(np.concatenate(test_lists)) > 0
    row_of_id = is_in_any.cumsum() - 1
    by_list = np.zeros((len(test_lists), is_in_any.sum()), bool)
    for index, test_ids in enumerate(test_lists):
        by_list[index, row_of_id[test_ids]] = True
    return np.flatnonzero(is_in_any), by_list.T
