"""How a test fared on the code that a failure's change is built on."""

from collections.abc import Iterator
from itertools import groupby, islice, takewhile

from analysis.stats.timeline import Fail, Timeline, Try, ended_red

ANCESTORS_TO_SEARCH = 50  # commits with results; a failure further back says little about the base


class Base:
    def __init__(self, fail: Fail, timeline: Timeline) -> None:
        self._site, self._fingerprint, self._timeline = fail.site, fail.fault.fingerprint, timeline

    def same_failure(self) -> Fail | None:
        """At the nearest ancestor with a result. If this variant didn't run there, any other may speak."""
        for distance, tries in enumerate(self._commits()):
            latest = {each.site.variant: each for each in reversed(tries)}
            if self._site.variant in latest:
                return self._if_alike(latest[self._site.variant])
            if not distance and (alike := next(filter(None, map(self._if_alike, latest.values())), None)):
                return alike
        return None

    def failures_in_a_row(self, variant: int) -> int:
        tries = (each for tries in self._commits() for each in tries if each.site.variant == variant)
        return len(list(takewhile(self._if_alike, tries)))

    def _commits(self) -> Iterator[list[Try]]:
        site = self._site
        known = (
            each
            for each in self._timeline.ancestors(site.branch, site.position)
            if each.site.finished <= site.attempt_finished
            and not (site.is_tracked and each.site.position == site.position)
        )
        commits = (list(tries) for _, tries in groupby(known, lambda each: each.site.position))
        return islice(commits, ANCESTORS_TO_SEARCH)

    def _if_alike(self, each: Try) -> Fail | None:
        if isinstance(each, Fail) and ended_red(each) and each.fault.fingerprint == self._fingerprint:
            return each
        return None
