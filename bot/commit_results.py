"""What the comment, the check run and `why` are about: a commit's runs, and what the bot did with them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from analysis.stats.enums import Verdict
from analysis.stats.rates import Rate
from bot.models import Rerun
from history.models import Attempt, PullRequest, Repository, Run
from history.queries.repeats import ReportedRepeats, repeats_of_commit
from verdicts.ejections import Ejection
from verdicts.failures import FailureGroup
from verdicts.flake_rates import load_flake_rates
from verdicts.one_line_answer import one_line_answer
from verdicts.run_detail import (
    RunDetail,
    load_commit,
    load_pull,
    load_queue_commit,
    load_run,
    new_flakes_of_earlier_pushes,
)
from verdicts.run_status import RunAssessment, RunStatus, combine


@dataclass(frozen=True)
class CommitResults:
    repository: Repository
    sha: str
    runs: Sequence[RunDetail]
    assessment: RunAssessment  # of all the runs together
    pull: PullRequest | None = None
    # Flakes that the pull request may have brought, and that showed only on its earlier pushes.
    earlier_flakes: list[FailureGroup] = field(default_factory=list)
    is_queued: bool = False  # we know that it is in the merge queue
    ejection: Ejection | None = None

    def of_head(self) -> "CommitResults":
        """These results without what happened in the merge queue."""
        runs = [detail for detail in self.runs if not detail.run.is_in_merge_queue]
        assessment = combine([detail.assessment for detail in runs])
        return replace(self, runs=runs, assessment=assessment, is_queued=False, ejection=None)

    @cached_property
    def rerun_attempts(self) -> list[Attempt]:
        """The attempts whose failed jobs we re-ran."""
        runs = [detail.run for detail in self.runs]
        reruns = Rerun.objects.filter(attempt__run__in=runs, state=Rerun.State.STARTED)
        return [rerun.attempt for rerun in reruns.select_related("attempt__run").order_by("at")]

    @cached_property
    def repeats(self) -> list[ReportedRepeats]:
        """What `flakeboard repeat --report` has sent for this commit."""
        return repeats_of_commit(self.repository, self.sha)

    @property
    def deserves_comment(self) -> bool:
        """True if it is worth a new comment, which notifies people. An existing one is always edited."""
        assessment = self.assessment
        if self.ejection:
            return not (assessment.awaiting_logs or self.ejection.is_awaiting_failure)
        if self.is_queued:
            # A failure there may come from a pull request ahead of it, or be one that the queue ignores.
            return self.of_head().deserves_comment
        if assessment.status is RunStatus.NEW or assessment.suspect_flakes or self.repeats:
            return True
        # GitHub emails a new comment but not its edits, so we wait for logs that may change the answer.
        if assessment.awaiting_logs and not assessment.failing_as(Verdict.UNKNOWN):
            return False
        if assessment.is_waiting:
            # An upload comes before its job has ended, and a gate may yet let the failure through.
            # So we wait for a job that has ended, and not in success.
            return any(judged.failure.job.conclusion not in ("", "success") for judged in assessment.blocking)
        return bool(assessment.blocking) and not assessment.is_green

    @property
    def is_ahead_of_stored_verdicts(self) -> bool:
        """True if a verdict or a lean has changed, and summarising has yet to store that."""
        failures = self.assessment.blocking + self.assessment.recovered
        return any(judged.replaces_stored_verdict for judged in failures)

    @cached_property
    def flake_rates(self) -> dict[int, Rate]:
        """By failure id, for the known flakes."""
        return load_flake_rates(self.repository, self.assessment.blocking + self.assessment.recovered)

    @property
    def headline(self) -> str:
        if self.ejection:
            return self.ejection.headline
        return one_line_answer(self.assessment, self._is_being_rerun())

    def _is_being_rerun(self) -> bool:
        """True if we have re-run the last attempt of each run that hasn't passed."""
        for detail in self.runs:
            if detail.assessment.has_passed:
                continue
            if not detail.attempts or detail.attempts[-1].attempt not in self.rerun_attempts:
                return False
        return True


def of_pull(pull: PullRequest) -> CommitResults:
    detail = load_pull(pull.repository, pull)
    sha = pull.head_sha
    if not sha and detail.runs:
        sha = detail.runs[0].run.sha
    earlier_flakes = new_flakes_of_earlier_pushes(pull.repository, detail)
    entry = detail.queue_entry
    # We may learn that the queue has merged it before we learn that it is closed.
    is_queued = entry is not None and (entry.removed_at is None or entry.reason == entry.Reason.MERGED)
    return CommitResults(
        pull.repository, sha, detail.runs, detail.assessment, pull, earlier_flakes, is_queued, detail.ejection
    )


def of_queue_commit(pull: PullRequest) -> CommitResults | None:
    """Return None if the merge queue has never tested the pull request."""
    runs = load_queue_commit(pull.repository, pull)
    if not runs:
        return None
    assessment = combine([detail.assessment for detail in runs])
    return CommitResults(pull.repository, runs[0].run.sha, runs, assessment, pull)


def of_run(run: Run) -> CommitResults:
    detail = load_run(run.repository, run)
    return CommitResults(run.repository, run.sha, [detail], detail.assessment)


def of_commit(repository: Repository, sha: str) -> CommitResults:
    runs = load_commit(repository, sha)
    return CommitResults(repository, sha, runs, combine([detail.assessment for detail in runs]))
