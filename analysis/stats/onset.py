"""Finds the commits with which a failure began. See docs/reference/insights.md.

A commit is given as its index among the branch's commits, oldest first. A job on a change counts at the
change's base. A job from before the oldest commit that we know has the index -1.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaln, logsumexp

from analysis.stats.episodes import SHORT_EPISODE
from analysis.stats.jobs import JobRun
from analysis.stats.observations import Observation
from analysis.stats.passes import NO_BRANCH, Passes

CERTAINTY = 0.99  # that the suspects include the start
# Jeffreys' prior for a rate: it lets a flake be very rare, and a breakage be total.
PRIOR = 0.5
# Only the rate near the start says how long a flake could hide. More would tighten the range very little.
EARLY_FAILURES = 15
# Passes after the last failure count for this many usual gaps. Beyond that, it may have been fixed.
TRAILING_GAPS = 2

Ints = NDArray[np.int64]


class Onset(NamedTuple):
    """The range of suspect commits."""

    first: int | None  # None: it may be older than the history
    last: int
    merge: int | None = None  # a later commit, whose pull request showed it before anything else did


class _Failure(NamedTuple):
    commit: int
    job: JobRun
    flaked: bool


class _Streak(NamedTuple):
    """Failures in a row in one variant. One that goes on sorts first, and then the oldest."""

    is_over: bool
    first_commit: int
    variant: int


def find_onset(
    failures: Iterable[Observation],
    passes: Passes,
    commit_times: Sequence[float],
    merges: Mapping[int, int],
    absent_at: float | None = None,
) -> Onset | None:
    """Return the commits among which it began, or None if nothing shows that it is on this branch.

    `merges` gives the commit that merged each pull request, by its number. `absent_at` is the time of the
    last commit on which the test did not exist yet.
    """
    placed_failures = []
    for failure in failures:
        commit = bisect_right(commit_times, failure.job.commit_time) - 1
        placed_failures.append(_Failure(commit, failure.job, failure.flaked))
    placed_failures.sort(key=attrgetter("commit", "job.finished"))

    # Where a change's base is a guess it may be older, so a pass there clears no commit.
    passes = passes.select(passes.base_branch != NO_BRANCH)
    pass_commits = np.searchsorted(commit_times, passes.commit_time, "right") - 1
    added_in = None
    if absent_at is not None:
        added_in = bisect_right(commit_times, absent_at)

    onset = _onset_of_breakage(placed_failures, passes, pass_commits, added_in)
    if onset is None:
        onset = _onset_of_flake(placed_failures, passes, pass_commits, added_in, merges)
    if onset is None or onset.last >= 0:
        return onset
    # It was first seen before the oldest commit that we know, so only a merge can be named.
    if onset.merge is None:
        return None
    return Onset(None, onset.merge, onset.merge)


def log_likelihood(failures: ArrayLike, passes: ArrayLike) -> NDArray[np.float64]:
    """Return the log of the chance of these results at one unknown rate."""
    return np.asarray(betaln(np.add(failures, PRIOR), np.add(passes, PRIOR)) - betaln(PRIOR, PRIOR))


def _onset_of_breakage(
    failures: list[_Failure], passes: Passes, pass_commits: Ints, added_in: int | None
) -> Onset | None:
    """A test that fails every time can't hide, so it broke after its last pass. None if it didn't break."""
    failures_by_variant = defaultdict(list)
    for failure in failures:
        if failure.job.is_tracked:
            failures_by_variant[failure.job.variant].append(failure)
    streaks = []
    for variant, own_failures in failures_by_variant.items():
        is_own = (passes.variant == variant) & (passes.branch != NO_BRANCH)
        streaks += _long_streaks(own_failures, pass_commits[is_own], passes.first_finished[is_own])
    if not streaks:
        return None
    streak = min(streaks)
    if streak.is_over and any(failure.flaked for failure in failures):
        return None  # the flake matters more than a breakage that has been mended

    start = streak.first_commit
    passed_before = pass_commits[(passes.variant == streak.variant) & (pass_commits < start)]
    if len(passed_before):
        return Onset(int(passed_before.max()) + 1, start)
    if added_in is not None:
        return Onset(min(added_in, start), start)
    return Onset(None, start)


def _long_streaks(
    failures: list[_Failure], pass_commits: Ints, pass_finished: NDArray[np.float64]
) -> list[_Streak]:
    """Return one variant's streaks that have too many failures, other than flakes, to be chance."""
    # Put passes and failures in one order, by commit and then by time.
    commits = np.concatenate([pass_commits, [failure.commit for failure in failures]])
    finished = np.concatenate([pass_finished, [failure.job.finished for failure in failures]])
    is_pass = np.lexsort((finished, commits)) < len(pass_commits)
    passes_before_each_failure = is_pass.cumsum()[~is_pass].tolist()

    # Failures with the same number of passes before them have none between them.
    failures_by_passes_before = defaultdict(list)
    for failure, passes_before in zip(failures, passes_before_each_failure, strict=True):
        failures_by_passes_before[passes_before].append(failure)
    streaks = []
    for passes_before, in_a_row in failures_by_passes_before.items():
        real_failures = [failure for failure in in_a_row if not failure.flaked]
        if len(real_failures) > SHORT_EPISODE:
            is_over = passes_before < len(pass_commits)
            streaks.append(_Streak(is_over, in_a_row[0].commit, in_a_row[0].job.variant))
    return streaks


def _onset_of_flake(
    failures: list[_Failure],
    passes: Passes,
    pass_commits: Ints,
    added_in: int | None,
    merges: Mapping[int, int],
) -> Onset | None:
    sightings = [failure for failure in failures if failure.flaked]
    if not sightings:
        # A change's failure that was no flake may be that change's own bug.
        sightings = [failure for failure in failures if failure.job.is_tracked]
    if not sightings:
        return None

    first = sightings[0]
    first_elsewhere = None  # on the branch itself, or on another change
    for sighting in sightings:
        if sighting.job.is_tracked or sighting.job.change != first.job.change:
            first_elsewhere = sighting
            break
    merge = _suspect_merge(first, first_elsewhere, merges)
    if first_elsewhere is None and merge is None:
        return None

    variants = {sighting.job.variant for sighting in sightings}
    passed_on = np.sort(pass_commits[np.isin(passes.variant, list(variants))])
    failed_on = [sighting.commit for sighting in sightings]
    return Onset(_earliest_suspect(failed_on, passed_on, added_in), first.commit, merge)


def _suspect_merge(
    first: _Failure, first_elsewhere: _Failure | None, merges: Mapping[int, int]
) -> int | None:
    """Return the merge commit of the pull request that showed it first, if it may have brought it."""
    if first.job.is_tracked or first.job.pull is None:
        return None
    merge = merges.get(first.job.pull)
    if merge is None or merge <= first.commit:
        return None
    if first_elsewhere is not None and first_elsewhere.commit < merge:
        return None
    return merge


def _earliest_suspect(failed_on: list[int], passed_on: Ints, added_in: int | None) -> int | None:
    """Return the oldest commit of a flake's range, or None if that may be older than the history.

    The arguments give the commit of each failure and of each pass, rising. Every commit starts out as
    likely a start as any other, and becomes less likely with each pass since.
    """
    first_failed = failed_on[0]
    if added_in is not None:
        oldest = min(added_in, first_failed)
    elif len(passed_on):
        oldest = min(int(passed_on[0]), first_failed)
    else:
        oldest = first_failed

    commits = np.arange(first_failed, oldest - 1, -1)  # newest first
    passes_until_first_failure = passed_on.searchsorted(first_failed) - passed_on.searchsorted(commits)
    passes = passes_until_first_failure + _passes_among_early_failures(failed_on, passed_on)
    log_weights = log_likelihood(min(len(failed_on), EARLY_FAILURES), passes)
    if added_in is None:
        # The oldest commit stands for all that is older than the history. We take the flake to have had
        # as many commits to begin in as we have seen it last for.
        log_weights[-1] += np.log(failed_on[-1] - first_failed + 1)

    probability_so_far = np.exp(log_weights - logsumexp(log_weights)).cumsum()
    index = min(int(probability_so_far.searchsorted(CERTAINTY)), len(commits) - 1)
    if added_in is None and commits[index] == oldest:
        return None
    return int(commits[index])


def _passes_among_early_failures(failed_on: list[int], passed_on: Ints) -> float:
    """Count the passes that, with the early failures, tell the flake's rate."""
    early = failed_on[:EARLY_FAILURES]
    up_to_last = int(passed_on.searchsorted(early[-1], "right"))
    between = up_to_last - int(passed_on.searchsorted(early[0]))
    if len(failed_on) > EARLY_FAILURES:
        return between

    after_last = len(passed_on) - up_to_last
    if len(early) == 1:
        return between + after_last
    usual_gap = (between + len(early)) / (len(early) - 1)
    return between + min(after_last, TRAILING_GAPS * usual_gap)
