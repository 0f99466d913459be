"""Finds when a test did not run on the default branch: before it was added, while skipped, once removed.

A quiet log implies a pass for every test that it doesn't name, but not for one that is absent. Two things
tell of an absence: a commit's diff, and runs that name all their tests. All times are commit times.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from enum import IntEnum, StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from analysis.stats.jobs import FOREVER

# A report may get lost, and a test may skip itself now and then. So one or two runs without it say little.
RUNS_TO_BE_ABSENT = 3
# Where CI runs only the tests that a change affects, long gaps are normal. It takes this many times as long
# a gap as any that the test has come back from.
TIMES_THE_LONGEST_GAP = 3


class Reason(StrEnum):
    """The values are stored."""

    NOT_ADDED = "not_added"
    SKIPPED = "skipped"
    REMOVED = "removed"


class Absence(NamedTuple):
    reason: Reason
    since: float  # the first commit without the test
    until: float  # the first commit that has it again, or FOREVER

    @property
    def known_from(self) -> float:
        """The earliest commit that tells of it."""
        return self.since if self.since > -FOREVER else self.until


class Happening(IntEnum):
    """What a commit did to a test. Of several in one commit, the last one stands. The values are stored."""

    MAYBE_UNSKIPPED = 1  # a skip that had a condition was taken away
    UNSKIPPED = 2
    ADDED = 3
    MAYBE_SKIPPED = 4  # the skip has a condition, so it counts only if fewer tests run from then on
    SKIPPED = 5
    REMOVED = 6


class NamedResults(NamedTuple):
    """One test in one variant's runs, the oldest commit first."""

    commit_time: NDArray[np.float64]
    has_run: NDArray[np.bool_]  # the run names it as passed or failed
    is_skipped: NDArray[np.bool_]
    names_all_tests: NDArray[np.bool_]
    is_quiet: NDArray[np.bool_]  # its log says that the tests which it doesn't name passed


def absences_from_diffs(
    happenings: Iterable[tuple[float, Happening]], ran_at: Sequence[float]
) -> list[Absence]:
    """`ran_at` are the commits, rising, on which the test is known to have run. They outrank any diff."""
    absences = []
    reason = None
    since = -FOREVER
    first_run = _first_run_since(-FOREVER, ran_at)
    has_been_there = False  # as far as an earlier diff shows; its file may be older than the test
    for at, happening in sorted(happenings):
        if reason and (_first_run_since(since, ran_at) < at or _ends(reason, happening)):
            absences.append(Absence(reason, since, min(at, _first_run_since(since, ran_at))))
            reason = None
        if happening in _BEFORE_THE_FIRST and not has_been_there and at <= first_run:
            absences = [Absence(_BEFORE_THE_FIRST[happening], -FOREVER, at)]
        if reason is None and happening in _STARTS:
            reason = _STARTS[happening]
            since = at
        if happening is not Happening.ADDED:
            has_been_there = True
    if reason:
        absences.append(Absence(reason, since, _first_run_since(since, ran_at)))
    return [absence for absence in absences if absence.since < absence.until]


_STARTS = {Happening.SKIPPED: Reason.SKIPPED, Happening.REMOVED: Reason.REMOVED}
_BEFORE_THE_FIRST = {Happening.ADDED: Reason.NOT_ADDED, Happening.UNSKIPPED: Reason.SKIPPED}


def _ends(reason: Reason, happening: Happening) -> bool:
    if reason is Reason.REMOVED:
        return happening is Happening.ADDED
    return happening is not Happening.SKIPPED


def _first_run_since(since: float, ran_at: Sequence[float]) -> float:
    index = bisect_left(ran_at, since)
    return ran_at[index] if index < len(ran_at) else FOREVER


def absences_from_names(results: NamedResults) -> list[Absence]:
    """Return the stretches in which one variant's runs skipped the test, or left it out."""
    has_run = results.has_run
    if (results.is_skipped & results.is_quiet).any():
        # These quiet logs name what they skip, so one that doesn't name the test has stopped skipping it.
        has_run = has_run | (results.is_quiet & ~results.is_skipped)
    is_telling = has_run | results.is_skipped
    # A test that no complete list ever had may be of another runner, which names only its failures.
    if (is_telling & results.names_all_tests).any():
        is_telling |= results.names_all_tests
    times = results.commit_time[is_telling]
    is_skipped = results.is_skipped[is_telling]
    runs = np.flatnonzero(has_run[is_telling])
    if not len(times):
        return []

    last_reason = Reason.SKIPPED if is_skipped[-1] else Reason.REMOVED
    if not len(runs):
        return [Absence(last_reason, float(times[0]), FOREVER)]

    absences = []
    gaps = np.diff(runs) - 1
    longest_gap = int(gaps.max(initial=0))
    if runs[0] > TIMES_THE_LONGEST_GAP * longest_gap:
        absences.append(Absence(Reason.NOT_ADDED, -FOREVER, float(times[runs[0]])))
    for index in np.flatnonzero(gaps >= RUNS_TO_BE_ABSENT).tolist():
        start = runs[index] + 1
        reason = Reason.SKIPPED if is_skipped[start] else Reason.REMOVED
        absences.append(Absence(reason, float(times[start]), float(times[runs[index + 1]])))
    last_gap = len(times) - runs[-1] - 1
    if last_gap >= max(RUNS_TO_BE_ABSENT, TIMES_THE_LONGEST_GAP * longest_gap):
        absences.append(Absence(last_reason, float(times[runs[-1] + 1]), FOREVER))
    return absences


def in_both(first: Iterable[Absence], second: Sequence[Absence]) -> list[Absence]:
    """Return the stretches in which a test was absent from two variants."""
    shared = []
    for one in first:
        for other in second:
            since = max(one.since, other.since)
            until = min(one.until, other.until)
            if since < until:
                shared.append(Absence(one.reason, since, until))
    return shared


def is_absent_at(absences: Iterable[Absence], times: ArrayLike) -> NDArray[np.bool_]:
    times = np.asarray(times)
    is_absent = np.zeros(times.shape, bool)
    for absence in absences:
        is_absent |= (times >= absence.since) & (times < absence.until)
    return is_absent


def current_absence(absences: Iterable[Absence]) -> Absence | None:
    """Return why the test, which the default branch once had, doesn't run there now."""
    lasting = [absence for absence in absences if absence.until == FOREVER]
    for reason in (Reason.REMOVED, Reason.SKIPPED):
        with_reason = [absence for absence in lasting if absence.reason is reason]
        if with_reason:
            return min(with_reason)
    return None
