"""Finds episodes: stretches of time in which a test kept failing on a tracked branch."""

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
    """Begins with a failure, and ends once every variant that failed has passed again."""

    failures: list[FailedTry] = field(default_factory=list)
    ended_by: JobRun | None = None  # None while it lasts, or if its variants stopped running
    was_reverted: bool = False
    unmended: dict[int, FailedTry] = field(default_factory=dict)  # the last failure of each failing variant

    @property
    def is_short(self) -> bool:
        """True if the failure came and went by itself, as a flake does."""
        if self.ended_by is None or self.was_reverted or len(self.failures) > SHORT_EPISODE:
            return False
        # A commit that fails in two variants looks like a breakage.
        variant_by_commit: dict[float, int] = {}
        for failure in self.failures:
            first_variant = variant_by_commit.setdefault(failure.job.commit_time, failure.job.variant)
            if failure.job.variant != first_variant:
                return False
        return True

    @property
    def longest_streak(self) -> int:
        """The most failures that any one variant had."""
        failures_by_variant = Counter(failure.job.variant for failure in self.failures)
        return max(failures_by_variant.values())

    def covers(self, job: JobRun) -> bool:
        """True if the job tested one of the episode's commits, or a change that is based on one."""
        first = self.failures[0].job
        last = self.failures[-1].job
        return job.branch == first.branch and first.commit_time <= job.commit_time <= last.commit_time


def find_episodes(timeline: Timeline) -> list[Episode]:
    """Return the test's episodes on all tracked branches."""
    branches = []
    for failure in timeline.failures:
        if failure.job.is_tracked and failure.job.branch not in branches:
            branches.append(failure.job.branch)
    episodes = []
    for branch in branches:
        episodes += _episodes_on(timeline, branch)
    return episodes


def _episodes_on(timeline: Timeline, branch: str) -> list[Episode]:
    """Read forward in time only, so that what finishes later never changes an episode that has ended."""
    episodes: list[Episode] = []
    episode = Episode()
    for current in _transitions(timeline, branch):
        job = current.job
        for variant, failure in list(episode.unmended.items()):
            if job.finished - failure.job.finished >= FORGET_SECONDS:
                del episode.unmended[variant]

        if isinstance(current, FailedTry) and ended_red(current):
            if not episode.unmended:
                episode = Episode()
                episodes.append(episode)
            episode.failures.append(current)
            episode.unmended[job.variant] = current
        elif job.variant in episode.unmended:
            del episode.unmended[job.variant]
            if not episode.unmended:
                episode.ended_by = job
                episode.was_reverted = timeline.has_revert(
                    episode.failures[0].job.commit_time, job.commit_time
                )
    return episodes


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
