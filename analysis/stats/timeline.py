"""One test's tries, as the other modules want to ask about them. Times are seconds since the epoch."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from analysis.results import Cause

FOREVER = math.inf


@dataclass(frozen=True, slots=True, eq=False)
class Site:
    """The job in which a try ran."""

    job: int
    job_name: str
    variant: int
    run: str
    attempt: int
    finished: float
    attempt_finished: float  # a verdict on this job looks no further
    sha: str  # the commit, or a change's head
    branch: str  # the tracked branch that it is on, or aims at
    position: float  # along that branch: of its commit, or of a change's base
    is_tracked: bool
    change: str  # names the pull request, branch or commit; a merge is named after its pull request
    pull: int | None = None
    is_on_default: bool = True  # `branch` is the default one
    head_branch: str = ""  # of a pull request that is no fork's
    tested_sha: str = ""  # where its log tells
    knows_base: bool = True  # otherwise `position` is a guess from the time
    is_fork: bool = False
    merged: float = FOREVER
    is_matched: bool = True  # False for a report that fits no job
    is_incident: bool = False
    has_history: bool = True  # another run of this variant had finished


@dataclass(frozen=True, slots=True, eq=False)
class Fault:
    """How a try failed."""

    id: int
    fingerprint: int
    cause: Cause = Cause.TEST
    is_generic: bool = False
    passed_on_retry: bool = False
    failed_tries: int = 1
    never_excuse: bool = False
    fixed_at: float | None = None  # the position of the commit that a person named as the fix


class Basis(Enum):
    """How we know of a pass."""

    NAMED = "named"
    IMPLIED = "implied"  # the log names only failures, and its runner reached the summary
    ASSUMED = "assumed"  # the job was green, and we haven't read it


@dataclass(frozen=True, slots=True, eq=False)
class Pass:
    site: Site
    basis: Basis = Basis.NAMED


@dataclass(frozen=True, slots=True, eq=False)
class Fail:
    site: Site
    fault: Fault


Try = Pass | Fail
_IN_ORDER = attrgetter("site.finished", "site.run", "site.attempt", "site.job_name")


class Timeline:
    """Tries in the order that they finished. For failures with no test, a try is a whole job."""

    def __init__(self, passes: Iterable[Pass], fails: Iterable[Fail], reverts: Sequence[float] = ()) -> None:
        """`reverts` are the positions of commits that undo another, rising."""
        self.fails = sorted(fails, key=lambda fail: (_IN_ORDER(fail), fail.fault.id))
        self._reverts = reverts
        self._fails_by_run: defaultdict[str, list[Fail]] = defaultdict(list)
        for fail in self.fails:
            self._fails_by_run[fail.site.run].append(fail)
        sound = [each for each in passes if each.site.run not in self._fails_by_run or self._is_sound(each)]
        self.tries: list[Try] = sorted([*sound, *self.fails], key=_IN_ORDER)

    def _is_sound(self, passed: Pass) -> bool:
        """Beside a failure, a pass may be another shard's or another job's of the same name."""
        site = passed.site
        beside = [fail.site for fail in self._fails_by_run[site.run] if fail.site.variant == site.variant]
        if any(other.attempt == site.attempt for other in beside):
            return False
        earlier = {other.job_name for other in beside if other.attempt < site.attempt}
        return passed.basis is Basis.NAMED or not earlier or site.job_name in earlier

    @cached_property
    def first_tries(self) -> list[Try]:
        """The first of each run and variant. Rates count these, so that re-runs don't sway them."""
        firsts: dict[tuple[str, int], Try] = {}
        for each in self.tries:
            firsts.setdefault((each.site.run, each.site.variant), each)
        return list(firsts.values())

    def on_same_code(self, fail: Fail) -> list[Try]:
        return self._by_failing_code[fail.site.sha or fail.site.run]

    @cached_property
    def _by_failing_code(self) -> dict[str, list[Try]]:
        found: dict[str, list[Try]] = {fail.site.sha or fail.site.run: [] for fail in self.fails}
        for each in self.tries:
            if (code := each.site.sha or each.site.run) in found:
                found[code].append(each)
        return found

    @cached_property
    def tracked(self) -> dict[str, list[Try]]:
        """By tracked branch, the tries that we really saw."""
        branches: defaultdict[str, list[Try]] = defaultdict(list)
        for each in self.tries:
            if each.site.is_tracked and is_seen(each):
                branches[each.site.branch].append(each)
        return dict(branches)

    def ancestors(self, branch: str, position: float) -> Iterable[Try]:
        """Tries of the branch's commits up to a position, the nearest first."""
        line = self._lines.get(branch, [])
        end = bisect_right(line, position, key=attrgetter("site.position"))
        return (line[index] for index in range(end - 1, -1, -1))

    @cached_property
    def _lines(self) -> dict[str, list[Try]]:
        return {name: sorted(line, key=attrgetter("site.position")) for name, line in self.tracked.items()}

    def has_revert(self, after: float, up_to: float) -> bool:
        return bisect_right(self._reverts, up_to) > bisect_right(self._reverts, after)

    def runs(self, variants: Collection[int], until: float) -> int:
        """How many first tries had finished."""
        return int(self._columns(variants)[0].searchsorted(until, "right"))

    def last_run(self, variants: Collection[int], until: float) -> float:
        runs = self.runs(variants, until)
        return float(self._columns(variants)[0, runs - 1]) if runs else -FOREVER

    @cached_property
    def variants(self) -> frozenset[int]:
        return frozenset(each.site.variant for each in self.tries)

    def clean_runs(
        self, variants: Collection[int], after: tuple[float, float], until: float, base: float
    ) -> NDArray[np.float64]:
        """When the first tries finished that passed after a position and time, up to `base`."""
        finished, position, passed = self._columns(variants)
        later = (position > after[0]) | ((position == after[0]) & (finished > after[1]))
        return np.asarray(finished[later & (passed > 0) & (finished <= until) & (position <= base)])

    def _columns(self, variants: Collection[int]) -> NDArray[np.float64]:
        chosen = frozenset(variants)
        if chosen not in self._columns_by_variants:
            self._columns_by_variants[chosen] = self._table[1:, np.isin(self._table[0], list(chosen))]
        return self._columns_by_variants[chosen]

    @cached_property
    def _columns_by_variants(self) -> dict[frozenset[int], NDArray[np.float64]]:
        return {}

    @cached_property
    def _table(self) -> NDArray[np.float64]:
        rows = [
            (each.site.variant, each.site.finished, each.site.position, isinstance(each, Pass))
            for each in self.first_tries
        ]
        return np.array(rows, np.float64).reshape(-1, 4).T


def is_seen(each: Try) -> bool:
    return isinstance(each, Fail) or each.basis is not Basis.ASSUMED


def ended_red(each: Try) -> bool:
    return isinstance(each, Fail) and not each.fault.passed_on_retry
