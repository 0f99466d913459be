"""The answer to "is it mine?" in one line, for the comment, the check run and `why`."""

from verdicts.display import DisplayStatus, DisplayVerdict
from verdicts.missing_data import describe_missing_data
from verdicts.phrases import PROBABLY_A_FLAKE, count_by_verdict, describe_unexplained_recoveries
from verdicts.run_status import RunAssessment


def one_line_answer(assessment: RunAssessment, is_being_rerun: bool = False) -> str:
    """It has no advice below it, so it says more than the headline of a page does."""
    if assessment.is_green:
        return "All green"
    counts = count_by_verdict(assessment)
    counts_so_far = f"{counts} so far" if assessment.is_waiting else counts
    match assessment.shown_as:
        case DisplayStatus.YOURS:
            yours, _, the_rest = counts_so_far.partition(", ")
            return f"Probably yours: {yours} (also {the_rest})" if the_rest else f"Probably yours: {yours}"
        case DisplayStatus.UNSURE if assessment.is_in_doubt:
            return f"We can't tell if it is yours: {counts_so_far}"
        case DisplayStatus.UNSURE if counts:
            return f"{counts}, but {_why_unsure(assessment)}"
        case DisplayStatus.UNSURE:
            return f"We can't tell: {_why_unsure(assessment)}"
        case DisplayStatus.RUNNING if counts:
            return f"Still running: {counts_so_far}"
        case DisplayStatus.RUNNING:
            return "Waiting for the runs to finish"
        case DisplayStatus.PROBABLE_FLAKE:
            headline = "Probably a flake: being re-run to confirm" if is_being_rerun else PROBABLY_A_FLAKE
            return headline if len(assessment.failing) == 1 else f"{headline} ({counts})"
        case DisplayStatus.EXCUSED:
            return f"Nothing here looks like yours: {counts}{_about_rerun(assessment, is_being_rerun)}"
        case _:
            return counts_so_far


def _about_rerun(assessment: RunAssessment, is_being_rerun: bool) -> str:
    """The end of the headline of an excused run. It is empty where a re-run wouldn't help."""
    if assessment.failing_shown_as(DisplayVerdict.BROKEN_ON_BASE) or assessment.fails_only_in_merge_queue:
        return ""
    return ", being re-run" if is_being_rerun else ", safe to re-run"


def _why_unsure(assessment: RunAssessment) -> str:
    if assessment.missing_data:
        return describe_missing_data(assessment)[0]
    return describe_unexplained_recoveries(assessment)
