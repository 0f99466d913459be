"""Stretches in which a test failed on a tracked branch."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from analysis.stats.jobs import JobRun
from analysis.stats.timeline import FailedTry, Timeline, Try, ended_red

# Two failures in a row happen to any flake now and then; three are usually a breakage.
SHORT_EPISODE = 2
# A variant that has failed and not run for this long was renamed or removed.
FORGET_SECONDS = 14 * 24 * 3600


@dataclass
class Episode:
    failures: list[FailedTry] = field(default_factory=list)
    ended_by: JobRun | None = None  # None while it lasts, or if its variants stopped running
    was_reverted: bool = False

    @property
    def is_short(self) -> bool:
        """It came and went by itself. A commit that fails in two variants looks like a breakage."""
        indexes = {(failure.job.commit_time, failure.job.variant) for failure in self.failures}
        return (
            self.ended_by is not None
            and not self.was_reverted
            and len(self.failures) <= SHORT_EPISODE
            and len(indexes) == len({commit_time for commit_time, _ in indexes})
        )

    @property
    def longest_streak(self) -> int:
        return max(Counter(failure.job.variant for failure in self.failures).values())

    def covers(self, job: JobRun) -> bool:
        first, last = self.failures[0].job, self.failures[-1].job
        return job.branch == first.branch and first.commit_time <= job.commit_time <= last.commit_time


def find_episodes(timeline: Timeline) -> list[Episode]:
    branches = dict.fromkeys(failure.job.branch for failure in timeline.failures if failure.job.is_tracked)
    return [episode for branch in branches for episode in _along(timeline, branch)]


def _along(timeline: Timeline, branch: str) -> Iterator[Episode]:
    """Reads forward in time only, so what finishes later never changes an episode that has ended."""
    episode = Episode()
    failing: dict[int, JobRun] = {}
    for each in _transitions(timeline, branch):
        job = each.job
        if failing:
            failing = {
                v: last for v, last in failing.items() if job.finished - last.finished < FORGET_SECONDS
            }
            if not failing:
                yield episode
                episode = Episode()
        if isinstance(each, FailedTry) and ended_red(each):
            episode.failures.append(each)
            failing[job.variant] = job
        elif failing.pop(job.variant, None) and not failing:
            episode.ended_by = job
            episode.was_reverted = timeline.job_index.has_revert(
                episode.failures[0].job.commit_time, job.commit_time
            )
            yield episode
            episode = Episode()
    if episode.failures:
        yield episode


def _transitions(timeline: Timeline, branch: str) -> Iterator[Try]:
    """The branch's failures, and after each the next try of its variant: no other begins or ends one.

    A re-run of an old commit says nothing of the branch's tip, and an incident nothing of one test.
    """
    job_index, seen = timeline.job_index, timeline.seen_on(branch)
    seen = seen[job_index.is_ordinary[seen]]
    transitions: list[int] = []
    for variant in set(job_index.variant[seen[timeline.failed[seen]]].tolist()):
        own = seen[job_index.variant[seen] == variant]
        at_tip = own[job_index.commit_time[own] >= np.maximum.accumulate(job_index.commit_time[own])]
        failed = timeline.failed[at_tip]
        transitions += at_tip[failed | np.append(False, failed[:-1])].tolist()
    return (each for index in sorted(transitions) for each in timeline.at(index))
