"""Finds a test that keeps coming and going on a tracked branch, though with different errors.

That lists the test as flaky, and counts in its rate. It is no evidence: no verdict looks at it.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import TypeAlias

from analysis.stats.enums import Proof
from analysis.stats.episodes import Episode
from analysis.stats.evidence import EPISODES_TO_INFER, Evidence

# Without diffs, each episode may be a bug and its fix, so it takes more of them.
EPISODES_WITHOUT_DIFFS = 5

# Says for each episode whether the commits that began and ended it touch the test. None if we don't know.
TouchFinder: TypeAlias = Callable[[list[Episode]], list[bool | None]]


def know_no_diffs(episodes: list[Episode]) -> list[bool | None]:
    return [None] * len(episodes)


def find_intermittent(short_episodes: list[Episode], find_touches: TouchFinder) -> list[Evidence]:
    """Return an entry, like evidence but never stored as such, for each failure that came and went by itself.

    `short_episodes` are those that no known flake explains, in order.
    """
    # Counted by branch, since one breakage and its backports would otherwise be three episodes.
    by_branch = defaultdict(list)
    for episode in short_episodes:
        by_branch[episode.failures[0].job.branch].append(episode)
    found = []
    for episodes in by_branch.values():
        if len(episodes) >= EPISODES_TO_INFER:
            found += _on_one_branch(episodes, find_touches(episodes))
    return found


def _on_one_branch(episodes: list[Episode], touches: list[bool | None]) -> list[Evidence]:
    recoveries = []
    known_untouched = 0
    enough_at = None
    for episode, is_touched in zip(episodes, touches, strict=True):
        if is_touched or episode.ended_by is None:
            continue
        recoveries.append((episode, episode.ended_by))
        if is_touched is not None:
            known_untouched += 1
        is_enough = known_untouched >= EPISODES_TO_INFER or len(recoveries) >= EPISODES_WITHOUT_DIFFS
        if is_enough and enough_at is None:
            enough_at = episode.ended_by.finished
    if enough_at is None:
        return []

    found = []
    for episode, passed_in in recoveries:
        for failure in episode.failures:
            found.append(Evidence(failure, Proof.EPISODES, max(enough_at, passed_in.finished), passed_in))
    return found
