"""Says why the merge queue removed a pull request, and whether to queue it again."""

from typing import NamedTuple

from history.models import QueueEntry
from verdicts.answers import answer_to
from verdicts.display import DisplayStatus, DisplayVerdict
from verdicts.one_line_answer import one_line_answer
from verdicts.outcomes import RunOutcome
from verdicts.phrases import NOUNS, count_by_verdict
from verdicts.run_status import RunAssessment

Reason = QueueEntry.Reason

REMOVED = "Removed from the merge queue"


class Ejection(NamedTuple):
    shown_as: DisplayStatus
    headline: str
    advice: str
    is_awaiting_failure: bool = False  # the job that caused it may yet reach us


# For the reasons that have nothing to do with a test's failure: how the headline goes on, and the advice.
_WITHOUT_FAILURE: dict[str, tuple[str, str]] = {
    Reason.CONFLICT: (
        "for a merge conflict",
        "It conflicts with the base branch, or with a pull request that was ahead of it.",
    ),
    Reason.TIMEOUT: (
        "because a required check didn't report in time",
        "Look for a job that hung, or a required workflow that doesn't run on merge_group.",
    ),
    Reason.CLEARED: ("because the queue was cleared", "That has nothing to do with this change."),
    Reason.PROTECTION: ("by a rule of the base branch", "The pull request's timeline on GitHub says more."),
    Reason.OTHER: ("by GitHub itself", "The pull request's timeline on GitHub says more."),
    Reason.FAILED_CHECKS: (
        "for a failed check, but we have seen no failure",
        "The check may come from a service whose results we don't get.",
    ),
    Reason.UNKNOWN: (
        "for a reason that we can't see",
        "We have seen no failure there. The pull request's timeline on GitHub says more.",
    ),
}
_TESTED_WITH_OTHERS = (
    "The queue tested this change together with the newest base branch and any pull requests ahead of it."
)


def explain_ejection(entry: QueueEntry, queue: RunAssessment, whole: RunAssessment) -> Ejection:
    """`queue` assesses the runs of the queue's commit, and `whole` those and the head's together."""
    has_failed = not queue.has_passed and bool(queue.failing or queue.missing_data)
    if entry.reason in QueueEntry.MAY_BE_FAILURE:
        if has_failed:
            return _for_failures(whole)
        if RunOutcome.RUNNING in queue.outcomes:
            advice = "We have seen no failure there so far."
            headline = f"{REMOVED}: waiting for its runs to tell why"
            return Ejection(DisplayStatus.RUNNING, headline, advice, is_awaiting_failure=True)

    why, advice = _WITHOUT_FAILURE[entry.reason]
    if whole.failing and not whole.is_green:
        advice += f" Its runs also show {count_by_verdict(whole)}."
    # Whatever the runs say, this is no all-clear.
    is_blamed = whole.shown_as in (DisplayStatus.YOURS, DisplayStatus.NEW)
    return Ejection(whole.shown_as if is_blamed else DisplayStatus.UNSURE, f"{REMOVED} {why}", advice)


def _for_failures(assessment: RunAssessment) -> Ejection:
    shown_as = assessment.shown_as
    if shown_as is DisplayStatus.PROBABLE_FLAKE:
        advice = "Nothing is proven yet. If it fails the same way again, treat it as real."
        return Ejection(shown_as, f"{REMOVED}, probably on a flake: queue it again to confirm", advice)
    if shown_as is DisplayStatus.RUNNING and assessment.failing:
        advice = "Other jobs are still running, and may yet fail."
        return Ejection(shown_as, f"{REMOVED} on {_failures(assessment)} so far", advice)
    if shown_as is not DisplayStatus.EXCUSED:
        headline = f"{REMOVED}. {one_line_answer(assessment)}"
        if shown_as is DisplayStatus.NEW:
            headline = f"{REMOVED} on {count_by_verdict(assessment)}"
        return Ejection(shown_as, headline, _advice_in_doubt(assessment))

    next_step = "queue it again"
    if assessment.failing_shown_as(DisplayVerdict.BROKEN_ON_BASE):
        next_step = "queue it again once the base is fixed"
    advice = "Nothing here looks like yours. A re-run won't put it back in the queue."
    return Ejection(shown_as, f"{REMOVED} on {_failures(assessment)}: {next_step}", advice)


def _advice_in_doubt(assessment: RunAssessment) -> str:
    if any(not group.shown_as.is_all_clear for group in assessment.failing):
        return f"Look at what failed before you queue it again. {_TESTED_WITH_OTHERS}"
    if assessment.shown_as is DisplayStatus.UNSURE:
        return "There may be failures that we haven't seen. Queueing it again runs everything afresh."
    return answer_to(assessment).advice


def _failures(assessment: RunAssessment) -> str:
    """For example "a known flake", or "2 known flakes, 1 infrastructure failure"."""
    if len(assessment.failing) > 1 or assessment.suspect_flakes:
        return count_by_verdict(assessment)
    noun = NOUNS[assessment.failing[0].shown_as]
    return f"an {noun}" if noun[0] in "aeiou" else f"a {noun}"
