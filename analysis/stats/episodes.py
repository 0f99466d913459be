"""Finds episodes: stretches of time in which a test kept failing on a tracked branch."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from analysis.stats.jobs import FOREVER, JobRun
from analysis.stats.passes import Passes, branch_number
from analysis.stats.timeline import Timeline
from analysis.stats.tries import FailedTry, PassedTry, Try, ended_red, in_order, is_seen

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
    passes = timeline.load(passes_that_may_end_episodes(timeline))
    episodes = []
    for branch in branches:
        episodes += _episodes_in(_tries_at_tip(timeline, branch, passes), timeline)
    return episodes


def _episodes_in(tries: list[Try], timeline: Timeline) -> list[Episode]:
    """Read forward in time only, so that what finishes later never changes an episode that has ended."""
    episodes: list[Episode] = []
    episode = Episode()
    for current in tries:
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


def _tries_at_tip(timeline: Timeline, branch: str, passes: list[PassedTry]) -> list[Try]:
    """Return the branch's tries that can begin or end an episode, in order.

    A re-run of an old commit says nothing of the branch's tip, and an incident nothing of one test.
    """
    tips: dict[int, float] = {}  # the newest commit that each variant has tested
    at_tip = []
    for tried in sorted([*timeline.tries_on_failed_commits, *passes], key=in_order):
        job = tried.job
        if job.branch != branch or not _counts_for_episodes(tried):
            continue
        if job.commit_time >= tips.get(job.variant, -FOREVER):
            tips[job.variant] = job.commit_time
            at_tip.append(tried)
    return at_tip


def _counts_for_episodes(tried: Try) -> bool:
    job = tried.job
    return job.is_tracked and job.is_matched and not job.is_incident and is_seen(tried)


def passes_that_may_end_episodes(timeline: Timeline) -> Passes:
    """Return the few passes that `find_episodes` has to load."""
    failed_commits = defaultdict(set)
    for failure in timeline.failures:
        if ended_red(failure) and _counts_for_episodes(failure):
            failed_commits[failure.job.branch, failure.job.variant].add(failure.job.commit_time)
    if not failed_commits:
        return Passes.of([])

    variants = {variant for _branch, variant in failed_commits}
    passes = timeline.passes(variants, since=min(map(min, failed_commits.values())))
    parts = []
    for (branch, variant), commit_times in failed_commits.items():
        is_candidate = passes.is_seen & (passes.variant == variant) & (passes.branch == branch_number(branch))
        parts.append(_passes_after(passes.select(is_candidate), np.array(sorted(commit_times))))
    return Passes.concatenate(parts)


def _passes_after(passes: Passes, failed_commits: NDArray[np.float64]) -> Passes:
    """Of one variant's passes on a branch, return those that may be the next after one of its failures.

    The first certain pass of a newer commit settles the matter. If it came after the failure, the next try
    is no later. If it came before, the failure was not at the tip. So nothing that finished later is needed.
    """
    certain = passes.select(passes.is_certain)
    by_commit = certain.commit_time.argsort()
    finished = np.append(certain.last_finished[by_commit], FOREVER)
    earliest_from_here_on = np.minimum.accumulate(finished[::-1])[::-1]
    first_newer = certain.commit_time[by_commit].searchsorted(failed_commits, "right")
    settled_at = earliest_from_here_on[first_newer]

    nearest_failure = failed_commits.searchsorted(passes.commit_time, "right") - 1
    return passes.select((nearest_failure >= 0) & (passes.first_finished <= settled_at[nearest_failure]))
