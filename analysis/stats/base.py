"""How a test fared on the code that a failure's change is built on."""

from collections.abc import Iterator
from itertools import groupby, islice, takewhile

from analysis.stats.timeline import FailedTry, Timeline, Try, ended_red

ANCESTORS_TO_SEARCH = 50  # commits with results; a failure further back says little about the base


class Base:
    def __init__(self, failure: FailedTry, timeline: Timeline) -> None:
        self._job, self._fingerprint, self._timeline = failure.job, failure.info.fingerprint, timeline

    def same_failure(self) -> FailedTry | None:
        """At the nearest ancestor with a result. If this variant didn't run there, any other may speak."""
        for distance, tries in enumerate(self._commits()):
            latest = {each.job.variant: each for each in reversed(tries)}
            if self._job.variant in latest:
                return self._if_alike(latest[self._job.variant])
            if not distance and (alike := next(filter(None, map(self._if_alike, latest.values())), None)):
                return alike
        return None

    def failures_in_a_row(self, variant: int) -> int:
        tries = (each for tries in self._commits() for each in tries if each.job.variant == variant)
        return len(list(takewhile(self._if_alike, tries)))

    def _commits(self) -> Iterator[list[Try]]:
        job = self._job
        known = (
            each
            for each in self._timeline.ancestors(job.branch, job.commit_time)
            if each.job.finished <= job.attempt_finished
            and not (job.is_tracked and each.job.commit_time == job.commit_time)
        )
        commits = (list(tries) for _, tries in groupby(known, lambda each: each.job.commit_time))
        return islice(commits, ANCESTORS_TO_SEARCH)

    def _if_alike(self, each: Try) -> FailedTry | None:
        if isinstance(each, FailedTry) and ended_red(each) and each.info.fingerprint == self._fingerprint:
            return each
        return None
