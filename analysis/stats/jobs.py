"""A job, as the statistics see it. All times are seconds since the epoch."""

import math
from dataclasses import dataclass

FOREVER = math.inf


@dataclass(slots=True, eq=False)  # never changed; a frozen one takes four times as long to make
class JobRun:
    """One execution of a CI job, with what we know of the code that it tested."""

    id: int
    job_name: str
    variant: int
    run: str  # the run's key, as links show it
    attempt: int  # its number
    finished: float
    attempt_finished: float  # a verdict on this job looks no further
    sha: str  # the commit, or a change's head
    branch: str  # the tracked branch that it is on, or aims at
    commit_time: float  # when its commit, or a change's base, landed on that branch; it orders commits
    is_tracked: bool  # it tested a commit of a tracked branch, not a change
    change: str  # names the pull request, branch or commit; a merge is named after its pull request
    pull: int | None = None
    is_on_default: bool = True  # `branch` is the default one
    head_branch: str = ""  # of a pull request that is no fork's
    tested_sha: str = ""  # what was checked out, where its log tells: often a merge of `sha`
    knows_base: bool = True  # otherwise `commit_time` is a guess from the run's time
    is_fork: bool = False
    merged: float = FOREVER  # when its pull request was merged
    is_matched: bool = True  # False for a report that fits no job
    is_incident: bool = False  # so many of its tests failed that they probably share one outside cause
    has_history: bool = True  # another run of this variant had finished
    run_id: int = 0
    attempt_id: int = 0

    @property
    def tested_commit(self) -> str:
        """A key that is equal for jobs of the same commit. It goes by `sha`, not by `tested_sha`."""
        return self.sha or self.run

    @property
    def order(self) -> tuple[float, str, int, str, int]:
        """A key that sorts jobs by when they finished, in whatever order they reached us."""
        return self.finished, self.run, self.attempt, self.job_name, self.id

    @property
    def code_in_words(self) -> str:
        """What a sentence calls the code that the job tested."""
        return "this commit" if self.is_tracked else "this change"

    @property
    def change_in_words(self) -> str:
        """What a sentence calls all that `shares_change_with` this job."""
        if self.is_tracked and self.pull:
            return "this commit and its pull request"
        return self.code_in_words

    def shares_change_with(self, other: "JobRun") -> bool:
        """True if the other job tested the change that this one tests."""
        if other.change == self.change:
            return True
        if other.sha and other.sha == self.sha:
            return True
        # A pull request's own branch is tracked if it is long-lived, as `develop` is.
        return other.is_tracked and other.branch == self.head_branch

    def may_learn_from(self, other: "JobRun") -> bool:
        """True if what happened in the other job may speak for this one.

        A change can't vouch for itself, and a stranger's unmerged fork could plant any result.
        """
        is_unmerged_fork = other.is_fork and other.merged > self.attempt_finished
        return not is_unmerged_fork and not self.shares_change_with(other)
