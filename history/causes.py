"""Groups a repository's flakes and breakages by cause. "Fix these first" and issues go by causes.

A cause is a cluster, with any other clusters in which one of its tests fails in the same way. That happens
when code has moved, or a test has been renamed. Like a cluster, a cause excuses nothing.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from analysis.stats.enums import State
from history.expressions import Among
from history.models import FailureMode, Fingerprint, Repository

_EVER_UNHEALTHY = [state.value for state in State if state is not State.HEALTHY]


class CauseMode(NamedTuple):
    """What a cause needs of a `FailureMode`."""

    test_id: int
    state: State
    flakes: int
    error: str
    fingerprint_id: int  # the one that the pages show
    cluster_id: int  # of that fingerprint
    fingerprint_ids: frozenset[int]
    cluster_ids: frozenset[int]


@dataclass(frozen=True)
class Cause:
    modes: tuple[CauseMode, ...]

    @property
    def main_mode(self) -> CauseMode:
        """The one that flaked most, of those that still do."""
        return max(
            self.modes, key=lambda mode: (mode.state is State.FLAKY, mode.flakes, -mode.fingerprint_id)
        )

    @property
    def cluster_ids(self) -> set[int]:
        return set().union(*(mode.cluster_ids for mode in self.modes))

    @property
    def fingerprint_ids(self) -> set[int]:
        return set().union(*(mode.fingerprint_ids for mode in self.modes))

    @property
    def test_ids(self) -> list[int]:
        """The test that flaked most comes first."""
        flakes: Counter[int] = Counter()
        for mode in self.modes:
            flakes[mode.test_id] += mode.flakes
        return [test_id for test_id, _ in flakes.most_common()]

    @property
    def present(self) -> "Cause":
        """The cause without the tests in which it is resolved, skipped or removed, if that leaves any."""
        modes = tuple(mode for mode in self.modes if mode.state in (State.FLAKY, State.BROKEN))
        return Cause(modes or self.modes)

    @property
    def is_broken(self) -> bool:
        return any(mode.state is State.BROKEN for mode in self.modes)

    @property
    def is_flaky(self) -> bool:
        return any(mode.state is State.FLAKY for mode in self.modes)

    @property
    def is_over(self) -> bool:
        """True if it is resolved in each test that still exists. Skipping a test fixes nothing."""
        return all(mode.state in (State.RESOLVED, State.REMOVED) for mode in self.modes)


def load_causes(repository: Repository) -> list[Cause]:
    """Return the causes of all that flakes or is broken, and of what once flaked."""
    modes = _load_modes(repository)
    # Modes that share a link have one cause.
    modes_by_link = defaultdict(list)
    for mode in modes:
        for link in _links_of(mode):
            modes_by_link[link].append(mode)

    causes = []
    seen = set()
    for first in modes:
        members = []
        waiting = [first]
        while waiting:
            mode = waiting.pop()
            if mode in seen:
                continue
            seen.add(mode)
            members.append(mode)
            for link in _links_of(mode):
                waiting += modes_by_link.pop(link, [])
        if members:
            causes.append(Cause(tuple(members)))
    return causes


def _links_of(mode: CauseMode) -> list[object]:
    """Return what joins it to other modes: each of its clusters, and its test together with its error."""
    return [*mode.cluster_ids, (mode.test_id, mode.error)]


def _load_modes(repository: Repository) -> list[CauseMode]:
    stored = FailureMode.objects.filter(test__repository=repository, test__state__in=_EVER_UNHEALTHY)
    stored = stored.exclude(state=State.HEALTHY, flakes=0).order_by("test", "fingerprint", "first_at")
    rows = list(
        stored.values_list(
            "test",
            "test__state",
            "state",
            "flakes",
            "fingerprint__title",
            "fingerprint",
            "fingerprint__cluster",
            "other_fingerprint_ids",
        )
    )
    other_ids = set().union(*(row[-1] for row in rows))
    cluster_of = dict(Fingerprint.objects.filter(Among("pk", other_ids)).values_list("pk", "cluster"))

    modes = []
    for test_id, test_state, mode_state, flakes, error, fingerprint_id, cluster_id, others in rows:
        # Regrouping may have deleted a fingerprint since the mode was stored.
        other_clusters = [cluster_of[other] for other in others if other in cluster_of]
        mode = CauseMode(
            test_id=test_id,
            state=_state_of_mode(State(mode_state), State(test_state)),
            flakes=flakes,
            error=error,
            fingerprint_id=fingerprint_id,
            cluster_id=cluster_id,
            fingerprint_ids=frozenset([fingerprint_id, *others]),
            cluster_ids=frozenset([cluster_id, *other_clusters]),
        )
        modes.append(mode)
    return modes


def _state_of_mode(stored: State, of_test: State) -> State:
    """Return a mode's state, given that its test may since have been skipped, removed or resolved."""
    if stored is not State.RESOLVED and of_test in (State.SKIPPED, State.REMOVED):
        return of_test
    if stored is State.HEALTHY:  # it only came and went, so it has no state of its own
        return State.RESOLVED if of_test is State.RESOLVED else State.FLAKY
    return stored
