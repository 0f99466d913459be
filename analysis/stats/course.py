"""Jobs in the order that they finished. Times are seconds since the epoch."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

FOREVER = math.inf
Places = NDArray[np.intp]  # indexes into a course
Mask = NDArray[np.bool_]  # a value for each place of a course


@dataclass(slots=True, eq=False)  # never changed; a frozen one takes four times as long to make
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

    @property
    def code(self) -> str:
        """Equal for jobs that tested the same commit."""
        return self.sha or self.run


class Course:
    """The timelines of many tests share one, so that a pass costs each of them a byte and no object."""

    def __init__(self, sites: Iterable[Site], reverts: Sequence[float] = ()) -> None:
        """`reverts` are the positions of commits that undo another, rising."""
        self.sites = sorted(sites, key=attrgetter("finished", "run", "attempt", "job_name", "job"))
        self.place_of = {site.job: place for place, site in enumerate(self.sites)}
        self.variant = np.array([site.variant for site in self.sites], np.int64)
        self.finished = np.array([site.finished for site in self.sites], np.float64)
        self.position = np.array([site.position for site in self.sites], np.float64)
        self._reverts = reverts

    def has_revert(self, after: float, up_to: float) -> bool:
        return bisect_right(self._reverts, up_to) > bisect_right(self._reverts, after)

    def firsts_among(self, chosen: Mask) -> Mask:
        """The first of each run and variant."""
        places, firsts = np.flatnonzero(chosen), np.zeros_like(chosen)
        firsts[places[np.unique(self._run_and_variant[places], return_index=True)[1]]] = True
        return firsts

    @cached_property
    def _run_and_variant(self) -> NDArray[np.int64]:
        numbers: dict[tuple[str, int], int] = {}
        labels = [numbers.setdefault((site.run, site.variant), len(numbers)) for site in self.sites]
        return np.array(labels, np.int64)

    @cached_property
    def by_code(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for place, site in enumerate(self.sites):
            places[site.code].append(place)
        return dict(places)

    @cached_property
    def by_tracked_branch(self) -> dict[str, Places]:
        places = defaultdict(list)
        for place, site in enumerate(self.sites):
            if site.is_tracked:
                places[site.branch].append(place)
        return {branch: np.array(own, np.intp) for branch, own in places.items()}

    @cached_property
    def is_ordinary(self) -> Mask:
        """Neither an incident nor a report that fits no job."""
        return np.array([site.is_matched and not site.is_incident for site in self.sites], bool)
