"""Stretches in which a test failed on a tracked branch."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from analysis.stats.course import Site
from analysis.stats.timeline import Fail, Timeline, Try, ended_red

# Two failures in a row happen to any flake now and then; three are usually a breakage.
SHORT_EPISODE = 2
# A variant that has failed and not run for this long was renamed or removed.
FORGET_SECONDS = 14 * 24 * 3600


@dataclass
class Episode:
    fails: list[Fail] = field(default_factory=list)
    ended_by: Site | None = None  # None while it lasts, or if its variants stopped running
    was_reverted: bool = False

    @property
    def is_short(self) -> bool:
        """It came and went by itself. A commit that fails in two variants looks like a breakage."""
        places = {(fail.site.position, fail.site.variant) for fail in self.fails}
        return (
            self.ended_by is not None
            and not self.was_reverted
            and len(self.fails) <= SHORT_EPISODE
            and len(places) == len({position for position, _ in places})
        )

    @property
    def longest_streak(self) -> int:
        return max(Counter(fail.site.variant for fail in self.fails).values())

    def covers(self, site: Site) -> bool:
        first, last = self.fails[0].site, self.fails[-1].site
        return site.branch == first.branch and first.position <= site.position <= last.position


def find_episodes(timeline: Timeline) -> list[Episode]:
    branches = dict.fromkeys(fail.site.branch for fail in timeline.fails if fail.site.is_tracked)
    return [episode for branch in branches for episode in _along(timeline, branch)]


def _along(timeline: Timeline, branch: str) -> Iterator[Episode]:
    """Reads forward in time only, so what finishes later never changes an episode that has ended."""
    episode = Episode()
    failing: dict[int, Site] = {}
    for each in _turns(timeline, branch):
        site = each.site
        if failing:
            failing = {
                v: last for v, last in failing.items() if site.finished - last.finished < FORGET_SECONDS
            }
            if not failing:
                yield episode
                episode = Episode()
        if isinstance(each, Fail) and ended_red(each):
            episode.fails.append(each)
            failing[site.variant] = site
        elif failing.pop(site.variant, None) and not failing:
            episode.ended_by = site
            episode.was_reverted = timeline.course.has_revert(episode.fails[0].site.position, site.position)
            yield episode
            episode = Episode()
    if episode.fails:
        yield episode


def _turns(timeline: Timeline, branch: str) -> Iterator[Try]:
    """The branch's failures, and after each the next try of its variant: no other begins or ends one.

    A re-run of an old commit says nothing of the branch's tip, and an incident nothing of one test.
    """
    course, seen = timeline.course, timeline.seen_on(branch)
    seen = seen[course.is_ordinary[seen]]
    turns: list[int] = []
    for variant in set(course.variant[seen[timeline.failed[seen]]].tolist()):
        own = seen[course.variant[seen] == variant]
        at_tip = own[course.position[own] >= np.maximum.accumulate(course.position[own])]
        failed = timeline.failed[at_tip]
        turns += at_tip[failed | np.append(False, failed[:-1])].tolist()
    return (each for place in sorted(turns) for each in timeline.at(place))
