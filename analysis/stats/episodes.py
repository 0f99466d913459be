"""Stretches in which a test failed on a tracked branch."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from analysis.stats.timeline import Fail, Site, Timeline, Try, ended_red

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
    if not any(fail.site.is_tracked for fail in timeline.fails):
        return []
    return [episode for line in timeline.tracked.values() for episode in _along(line, timeline)]


def _along(line: Sequence[Try], timeline: Timeline) -> Iterator[Episode]:
    """Reads forward in time only, so what finishes later never changes an episode that has ended."""
    episode = Episode()
    failing: dict[int, Site] = {}
    for each in _newest_code_only(line):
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
            episode.was_reverted = timeline.has_revert(episode.fails[0].site.position, site.position)
            yield episode
            episode = Episode()
    if episode.fails:
        yield episode


def _newest_code_only(line: Sequence[Try]) -> Iterator[Try]:
    """A re-run of an old commit says nothing of the branch's tip, and an incident nothing of one test."""
    tips: dict[int, float] = {}
    for each in line:
        site = each.site
        if (
            site.position >= tips.get(site.variant, site.position)
            and site.is_matched
            and not site.is_incident
        ):
            tips[site.variant] = site.position
            yield each
