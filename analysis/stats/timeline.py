"""One test's tries, as the other modules want to ask about them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from analysis.results import Cause
from analysis.stats.course import FOREVER, Course, Mask, Places, Site

NO_PASS = 0  # in place of a `Basis`


@dataclass(slots=True, eq=False)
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


class Basis(IntEnum):
    """How we know of a pass."""

    NAMED = 1
    IMPLIED = 2  # the log names only failures, and its runner reached the summary
    ASSUMED = 3  # the job was green, and we haven't read it


@dataclass(slots=True, eq=False)
class Pass:
    site: Site
    basis: Basis = Basis.NAMED


@dataclass(slots=True, eq=False)
class Fail:
    site: Site
    fault: Fault


Try = Pass | Fail


class Timeline:
    """Tries in the order that they finished. For failures with no test, a try is a whole job."""

    def __init__(self, course: Course, passes: NDArray[np.int8], fails: Iterable[Fail]) -> None:
        """`passes` holds a `Basis` or `NO_PASS` for each place of the course, on which all `fails` lie."""
        self.course = course
        self.fails = sorted(fails, key=lambda fail: (course.place_of[fail.site.job], fail.fault.id))
        self._fails_at: dict[int, list[Fail]] = {}
        for fail in self.fails:
            self._fails_at.setdefault(course.place_of[fail.site.job], []).append(fail)
        self.failed: Mask = np.zeros(len(passes), bool)
        self.failed[list(self._fails_at)] = True
        self._passes = np.where(self.failed, NO_PASS, passes)
        self._passes[list(self._unsound_passes())] = NO_PASS
        self._passed: Mask = self._passes != NO_PASS
        self._by_code: dict[str, list[Try]] = {}
        self._lines: dict[str, tuple[Places, NDArray[np.float64]]] = {}
        self._columns_by_variants: dict[frozenset[int], NDArray[np.float64]] = {}

    def _unsound_passes(self) -> Iterator[int]:
        """Beside a failure, a pass may be another shard's or another job's of the same name."""
        failed_in = defaultdict(list)
        for fail in self.fails:
            failed_in[fail.site.run, fail.site.variant].append(fail.site)
        for code in {fail.site.code for fail in self.fails}:
            for place in self.course.by_code[code]:
                site, basis = self.course.sites[place], self._passes.item(place)
                if basis != NO_PASS and (beside := failed_in.get((site.run, site.variant))):
                    earlier = {other.job_name for other in beside if other.attempt < site.attempt}
                    is_its_own = basis == Basis.NAMED or not earlier or site.job_name in earlier
                    if not is_its_own or any(other.attempt == site.attempt for other in beside):
                        yield place

    def at(self, place: int) -> Sequence[Try]:
        """A pass, a failure for each way in which it failed there, or nothing."""
        if basis := self._passes.item(place):
            return [Pass(self.course.sites[place], Basis(basis))]
        return self._fails_at.get(place, ())

    @cached_property
    def tries(self) -> list[Try]:
        """All of them, which is slow where history is long."""
        return [
            each for place in np.flatnonzero(self._passed | self.failed).tolist() for each in self.at(place)
        ]

    def passed_in(self, *, only_first_tries: bool = False) -> list[Site]:
        chosen = self._passed & self._is_first if only_first_tries else self._passed
        return [self.course.sites[place] for place in np.flatnonzero(chosen).tolist()]

    def is_first_try(self, fail: Fail) -> bool:
        """Of its run and variant. Rates count these, so that re-runs don't sway them."""
        place = self.course.place_of[fail.site.job]
        return self._fails_at[place][0] is fail and bool(self._is_first[place])

    @cached_property
    def _is_first(self) -> Mask:
        return self.course.firsts_among(self._passed | self.failed)

    def on_same_code(self, fail: Fail) -> list[Try]:
        if (code := fail.site.code) not in self._by_code:
            self._by_code[code] = [each for place in self.course.by_code[code] for each in self.at(place)]
        return self._by_code[code]

    def seen_on(self, branch: str) -> Places:
        """The places of a tracked branch at which we really saw a try."""
        places = self.course.by_tracked_branch.get(branch, np.empty(0, np.intp))
        is_real: Mask = self.failed | (self._passed & (self._passes != Basis.ASSUMED))
        return places[is_real[places]]

    def ancestors(self, branch: str, position: float) -> Iterator[Try]:
        """Tries of the branch's commits up to a position, the nearest first."""
        if branch not in self._lines:
            places = self.seen_on(branch)
            places = places[self.course.position[places].argsort(kind="stable")]
            self._lines[branch] = places, self.course.position[places]
        places, positions = self._lines[branch]
        for place in places[: positions.searchsorted(position, "right")][::-1]:
            yield from reversed(self.at(place))

    def runs(self, variants: Collection[int], until: float) -> int:
        """How many first tries had finished."""
        return int(self._columns(variants)[0].searchsorted(until, "right"))

    def last_run(self, variants: Collection[int], until: float) -> float:
        runs = self.runs(variants, until)
        return float(self._columns(variants)[0, runs - 1]) if runs else -FOREVER

    @cached_property
    def variants(self) -> frozenset[int]:
        return frozenset(np.unique(self.course.variant[self._is_first]).tolist())

    def clean_runs(
        self, variants: Collection[int], after: tuple[float, float], until: float, base: float
    ) -> NDArray[np.float64]:
        """When the first tries finished that passed after a position and time, up to `base`."""
        finished, position, passed = self._columns(variants)
        later = (position > after[0]) | ((position == after[0]) & (finished > after[1]))
        return np.asarray(finished[later & (passed > 0) & (finished <= until) & (position <= base)])

    def _columns(self, variants: Collection[int]) -> NDArray[np.float64]:
        """Of the first tries in these variants: when they finished, their positions, and if they passed."""
        if (wanted := frozenset(variants)) not in self._columns_by_variants:
            course = self.course
            chosen = (
                self._is_first
                if wanted >= self.variants
                else self._is_first & np.isin(course.variant, list(wanted))
            )
            columns = course.finished, course.position, self._passed
            self._columns_by_variants[wanted] = np.array([column[chosen] for column in columns])
        return self._columns_by_variants[wanted]


def is_seen(each: Try) -> bool:
    return isinstance(each, Fail) or each.basis is not Basis.ASSUMED


def ended_red(each: Try) -> bool:
    return isinstance(each, Fail) and not each.fault.passed_on_retry
