"""Decides, from what we have stored, whether a finished attempt deserves a re-run."""

from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import OuterRef, Subquery
from django.utils import timezone

from analysis.stats.enums import Verdict
from history.models import Attempt, Repository, Run
from verdicts.phrases import count_by_verdict
from verdicts.run_detail import load_pull, load_run
from verdicts.run_status import RunAssessment
from work_queue.queue import Postponed

Mode = Repository.Mode

# A run that a label starts ends within minutes. One that awaits approval may never start.
OTHER_RUN_AWAITED_FOR = timedelta(hours=1)
RECHECK_AFTER = timedelta(minutes=1)
# Whoever starts a run by hand may be making a release, and can re-run it too.
_AUTOMATIC_EVENTS = ("push", "schedule")


class RerunDecision(NamedTuple):
    reason: str
    is_dry_run: bool


def decide(attempt: Attempt, queued_at: datetime) -> RerunDecision | None:
    """Return None if the attempt deserves no re-run. Raises Postponed if it does, but not yet."""
    run = attempt.run
    # A cancelled run was stopped on purpose, and a merge queue has moved on by now.
    if attempt.conclusion != "failure" or run.is_in_merge_queue:
        return None
    if run.is_tracked and run.repository.unproven_rerun_mode != Mode.OFF:
        return _decide_for_tracked_branch(attempt, queued_at)
    if run.pull and not run.pull.closed_at:
        return _decide_for_pull(attempt, queued_at)
    return None


def _decide_for_pull(attempt: Attempt, queued_at: datetime) -> RerunDecision | None:
    run = attempt.run
    assert run.pull
    assessment = None
    is_other_run_under_way = False
    for detail in load_pull(run.repository, run.pull).runs:
        is_same_workflow = detail.run.workflow == run.workflow and detail.run.event == run.event
        if is_same_workflow and detail.assessment.is_waiting:
            is_other_run_under_way = True
        if detail.run == run and detail.last_attempt_number == attempt.number:
            assessment = detail.assessment
    if assessment is None:
        return None

    modes = set()  # of the settings that call for a re-run
    if assessment.deserves_rerun:
        modes.add(run.repository.rerun_mode)
    if assessment.probably_deserves_rerun:
        modes.add(run.repository.unproven_rerun_mode)
    if modes <= {Mode.OFF}:
        return None
    if is_other_run_under_way:
        _wait_for_other_run(queued_at)
        return None
    return RerunDecision(f"Nothing failed but {count_by_verdict(assessment)}.", Mode.ON not in modes)


def _decide_for_tracked_branch(attempt: Attempt, queued_at: datetime) -> RerunDecision | None:
    """A second try tells a flake from a breakage, whichever way the failures lean."""
    run = attempt.run
    if attempt.number > 1 or run.event not in _AUTOMATIC_EVENTS or _follows_red_run(run):
        return None
    detail = load_run(run.repository, run)
    if detail.last_attempt_number > 1 or not _is_worth_a_second_try(detail.assessment):
        return None
    same_commit = run.repository.runs.filter(sha=run.sha, workflow=run.workflow, branch=run.branch)
    if same_commit.filter(attempts__is_complete=False).exists():
        _wait_for_other_run(queued_at)
        return None
    reason = f"This is the first red run of {run.branch}, and a re-run shows whether it is a flake."
    return RerunDecision(reason, run.repository.unproven_rerun_mode == Mode.DRY_RUN)


def _follows_red_run(run: Run) -> bool:
    """True if the workflow's last run on the branch that came to an end stayed red."""
    last_attempt = Attempt.objects.filter(run=OuterRef("pk")).order_by("-number")
    earlier = run.repository.runs.filter(
        workflow=run.workflow, branch=run.branch, is_tracked=True, created_at__lt=run.created_at
    ).annotate(conclusion=Subquery(last_attempt.values("conclusion")[:1]))
    ended = earlier.filter(conclusion__in=("success", "failure")).order_by("-created_at")
    return ended.values_list("conclusion", flat=True).first() == "failure"


def _is_worth_a_second_try(assessment: RunAssessment) -> bool:
    """True if tests failed, and nothing else that may be unsafe to repeat, such as a deployment."""
    if assessment.has_unread_data:
        return False
    for judged in assessment.blocking:
        if judged.is_never_excused or not (judged.test or judged.verdict is Verdict.INFRASTRUCTURE):
            return False
    return any(judged.test for judged in assessment.blocking)


def _wait_for_other_run(queued_at: datetime) -> None:
    """In a concurrency group, a re-run would cancel that run. Raises Postponed, until we give up."""
    if timezone.now() - queued_at <= OTHER_RUN_AWAITED_FOR:
        raise Postponed(timezone.now() + RECHECK_AFTER, "Another run of this workflow is under way.")
