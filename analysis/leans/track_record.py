"""What a test's own timeline says about one of its failures, short of proof."""

from functools import cached_property

from analysis.leans.clues import Clue
from analysis.stats.assessment import Assessment
from analysis.stats.episodes import FORGET_SECONDS
from analysis.stats.evidence import repeats_the_job
from analysis.stats.links import links_to_failures, links_to_jobs
from analysis.stats.tries import FailedTry, PassedTry, ended_red, red_in_change

# Some flakes outlast one retry in the same job. Few outlast two.
TRIES_IN_ONE_JOB = 3


class TrackRecord:
    """Each property that returns a clue returns None unless what the clue says is so."""

    def __init__(self, failure: FailedTry, assessment: Assessment) -> None:
        self.failure = failure
        self.job = failure.job
        self.assessment = assessment
        self._timeline = assessment.timeline
        self._until = failure.job.attempt_finished

    @property
    def is_never_excused(self) -> bool:
        return any(other.info.never_excuse for other in self._same_failures)

    @cached_property
    def passed_on_this_commit(self) -> Clue | None:
        for other in reversed(self._timeline.on_same_commit(self.failure)):
            if not isinstance(other, PassedTry) or other.job.finished >= self.job.finished:
                continue
            if repeats_the_job(other, self.job):
                links = links_to_jobs([other.job], "passed")
                return Clue("It passed earlier on this very commit.", links=links)
        return None

    @cached_property
    def keeps_failing(self) -> Clue | None:
        """It has failed this way more than once with this change, and hasn't passed in between."""
        if not ended_red(self.failure):
            return None
        own = red_in_change(self._same_failures, self.job)
        in_a_row = []
        if len(own) > 1:  # otherwise the passes needn't be loaded
            in_a_row = self._timeline.latest_in_a_row(self.job, own)
        if len(in_a_row) > 1:
            words = f"It has failed this way {len(in_a_row)} times in a row with {self.job.change_in_words}."
            return Clue(words, links=links_to_failures(in_a_row[:-1]))
        variants = {other.job.variant for other in own if other.job.attempt_id == self.job.attempt_id}
        if len(variants) > 1:
            return Clue(f"It failed this way in {len(variants)} jobs at once.")
        if self.failure.info.failed_tries >= TRIES_IN_ONE_JOB:
            return Clue(f"It failed all {self.failure.info.failed_tries} tries in its job.")
        return None

    @cached_property
    def fails_on_base(self) -> Clue | None:
        """The test had begun to fail on the branch before this change, in any way, and hadn't stopped."""
        for episode in self.assessment.episodes:
            if episode.ended_by and episode.ended_by.finished <= self._until:
                continue
            before = [other for other in episode.failures if self._is_on_base(other)]
            if before:
                words = f"It was already failing before {self.job.code_in_words}."
                return Clue(words, links=links_to_failures(before))
        return None

    def came_and_went(self) -> list[FailedTry]:
        """Return the test's earlier failures, without this change, that a pass soon followed. In order."""
        passed_again = set()
        for evidence in self.assessment.evidence:
            if evidence.at <= self._until:
                passed_again.add(evidence.failure)
        for episode in self.assessment.episodes:
            if episode.is_short and episode.ended_by and episode.ended_by.finished <= self._until:
                passed_again.update(episode.failures)

        earlier = []
        for other in passed_again:
            fixed_at = other.info.fixed_at
            was_fixed = fixed_at is not None and other.job.commit_time < fixed_at <= self.job.commit_time
            if self.job.may_learn_from(other.job) and not was_fixed:
                earlier.append(other)
        return sorted(earlier, key=lambda other: other.job.order)

    @cached_property
    def _same_failures(self) -> list[FailedTry]:
        return self._timeline.same_failures(self.failure)

    def _is_on_base(self, other: FailedTry) -> bool:
        job = other.job
        # Failures with no test share one timeline, whatever their job does.
        if not self.failure.info.has_test and job.variant != self.job.variant:
            return False
        is_ancestor = job.branch == self.job.branch and job.commit_time <= self.job.commit_time
        is_recent = 0 <= self._until - job.finished < FORGET_SECONDS
        return is_ancestor and is_recent and not self.job.shares_change_with(job)
