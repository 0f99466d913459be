"""The answer to "is it mine?" as a headline and advice, for the pages and the API."""

from dataclasses import dataclass

from analysis.stats.enums import Lean
from analysis.wording import count
from verdicts.display import DisplayStatus, DisplayVerdict
from verdicts.missing_data import advice_on_missing_data, describe_missing_data
from verdicts.outcomes import RunOutcome
from verdicts.phrases import (
    PROBABLY_A_FLAKE,
    count_failures,
    describe_confirmed_flakes,
    describe_harmless_failures,
    describe_unexplained_recoveries,
    tested_code,
)
from verdicts.run_status import MissingData, RunAssessment, RunStatus, group_by_failure_mode

# How "1 failure" and "2 failures" go on, for those that the author needn't start with.
_EXCUSES = {
    DisplayVerdict.PROBABLE_FLAKE: ("is probably a flake", "are probably flakes"),
    DisplayVerdict.KNOWN_FLAKE: ("is a known flake", "are known flakes"),
    DisplayVerdict.INFRASTRUCTURE: ("comes from the infrastructure", "come from the infrastructure"),
    DisplayVerdict.BROKEN_ON_BASE: ("also happens without this change", "also happen without this change"),
}
_EXCUSES_ON_TRACKED_BRANCH = _EXCUSES | {
    DisplayVerdict.BROKEN_ON_BASE: ("began before this run", "began before this run"),
}
_QUEUE_IT_AGAIN = "If the merge queue has removed the pull request, queue it again: a re-run won't do that."


@dataclass(frozen=True)
class Answer:
    status: RunStatus
    shown_as: DisplayStatus
    lean: Lean | None
    headline: str
    advice: str


def answer_to(assessment: RunAssessment) -> Answer:
    match assessment.shown_as:
        case DisplayStatus.YOURS:
            return _yours(assessment)
        case DisplayStatus.NEW:
            return _new(assessment)
        case DisplayStatus.UNSURE:
            return _unsure(assessment)
        case DisplayStatus.RUNNING:
            return _running(assessment)
        case DisplayStatus.NEW_FLAKE:
            return _new_flake(assessment)
        case DisplayStatus.PROBABLE_FLAKE:
            return _probable_flake(assessment)
        case DisplayStatus.EXCUSED:
            return _answer(assessment, "Probably not yours", *_advice_when_excused(assessment))
        case DisplayStatus.PASSED:
            return _passed(assessment)


def _answer(assessment: RunAssessment, headline: str, *sentences: str) -> Answer:
    """Empty sentences are left out."""
    advice = " ".join(filter(None, sentences))
    return Answer(assessment.status, assessment.shown_as, assessment.lean, headline, advice)


def _yours(assessment: RunAssessment) -> Answer:
    yours = len(assessment.failing_shown_as(DisplayVerdict.YOURS))
    suspect = "the changes since the run before" if assessment.is_on_tracked_branch else "this change"
    advice = [f"The clues point at {suspect}, so start there."]
    new = len(assessment.failing_shown_as(DisplayVerdict.NEW))
    if new:
        advice.append(f"Also look at {count(new, 'new failure')} that we can't explain.")
    return _answer(assessment, f"Probably yours: {count(yours, 'failure')}", *advice, *_the_rest(assessment))


def _new(assessment: RunAssessment) -> Answer:
    new = len(assessment.failing_shown_as(DisplayVerdict.NEW))
    them = "it" if new == 1 else "them"
    advice = f"Nothing in the history excuses {them}, so treat {them} as real."
    return _answer(
        assessment, f"This may be yours: {count(new, 'new failure')}", advice, *_the_rest(assessment)
    )


def _the_rest(assessment: RunAssessment) -> list[str]:
    """Sentences on what is less urgent than a new failure."""
    sentences = [_list_excuses(assessment, "other failure"), _mention_touched_flakes(assessment)]
    unknown = len(assessment.failing_shown_as(DisplayVerdict.UNKNOWN))
    if unknown:
        sentences.append(f"We can't judge {count(unknown, 'other failure')}.")
    if assessment.is_waiting:
        sentences.append("Some jobs are still running.")
    return sentences


def _mention_touched_flakes(assessment: RunAssessment) -> str:
    touched = len(assessment.failing_shown_as(DisplayVerdict.TOUCHED_FLAKE))
    if not touched:
        return ""
    return f"The code of {count(touched, 'known flake')} was changed."


def _unsure(assessment: RunAssessment) -> Answer:
    others = _list_excuses(assessment, "other failure")
    unknown = len(assessment.failing_shown_as(DisplayVerdict.UNKNOWN))
    if unknown:
        headline = f"We can't tell: {count(unknown, 'failure')} couldn't be judged"
        advice = "Read the log, and treat it as a real failure until you know better."
        return _answer(assessment, headline, advice, others, _mention_touched_flakes(assessment))
    touched = len(assessment.failing_shown_as(DisplayVerdict.TOUCHED_FLAKE))
    if touched:
        headline = f"We can't tell: {count_failures(touched, DisplayVerdict.TOUCHED_FLAKE)}"
        advice = "A bug there could look just like the flake. Read the error, and re-run the job to find out."
        return _answer(assessment, headline, advice, others)
    if assessment.missing_data:
        return _data_is_missing(assessment)

    went_away = f"{describe_unexplained_recoveries(assessment)} when tried again."
    if assessment.has_passed:
        headline = f"{_how_it_passed(assessment)}, but we can't tell why it failed first"
        return _answer(assessment, headline, went_away)
    headline = "We can't tell why it failed first"
    return _answer(assessment, headline, went_away, others)


def _data_is_missing(assessment: RunAssessment) -> Answer:
    kind = next(kind for kind in MissingData if kind in assessment.missing_data)
    number = assessment.missing_data[kind]
    advice = advice_on_missing_data(kind)
    if kind is MissingData.CANCELLED_RUN:
        headline = f"We can't tell: {_name_runs(assessment, number)} didn't finish"
    elif kind is MissingData.AWAITED_LOG:
        headline = f"We can't tell yet: we haven't read the log of {count(number, 'red job')}"
    elif kind is MissingData.SILENT_RUN and RunOutcome.UNREAD in assessment.outcomes:
        headline = f"We can't tell: we have none of the jobs of {_name_runs(assessment, number)}"
        advice = "They may still be on their way. The Status page shows what is waiting."
    elif kind is MissingData.SILENT_RUN:
        headline = f"We can't tell: {_name_runs(assessment, number)} failed, and we found no failure"
    else:
        headline = f"We can't tell: {describe_missing_data(assessment)[0]}"
    return _answer(assessment, headline, advice, _list_excuses(assessment))


def _running(assessment: RunAssessment) -> Answer:
    running = assessment.outcomes.count(RunOutcome.RUNNING)
    if not running:
        headline = "Too early to tell: we have no run of its newest commit"
        return _answer(assessment, headline, "Come back when its workflows have finished.")
    verb = "hasn't" if running == 1 else "haven't"
    headline = f"Too early to tell: {_name_runs(assessment, running)} {verb} finished"
    advice = "More jobs may still fail, so come back when they have finished."
    return _answer(assessment, headline, advice, _list_excuses(assessment))


def _new_flake(assessment: RunAssessment) -> Answer:
    warning = f"{tested_code(assessment)} may have brought a flake"
    if not assessment.has_passed:
        headline = f"The red jobs are explained, but {warning}"
        return _answer(assessment, headline, *_advice_when_excused(assessment))
    failures = count(len(assessment.suspect_flakes), "failure")
    headline = f"{_how_it_passed(assessment)}, but {warning}"
    advice = f"{failures} went away when tried again, but had no history of flaking."
    return _answer(assessment, headline, advice)


def _probable_flake(assessment: RunAssessment) -> Answer:
    advice = "Nothing is proven yet. If it fails the same way again, treat it as real."
    if assessment.fails_only_in_merge_queue:
        advice += f" {_QUEUE_IT_AGAIN}"
    if len(assessment.failing) == 1:
        return _answer(assessment, PROBABLY_A_FLAKE, advice)
    return _answer(assessment, PROBABLY_A_FLAKE, _list_excuses(assessment), advice)


def _advice_when_excused(assessment: RunAssessment) -> list[str]:
    is_base_broken = bool(assessment.failing_shown_as(DisplayVerdict.BROKEN_ON_BASE))
    if is_base_broken and assessment.is_on_tracked_branch:
        next_step = "The branch was already broken, and a re-run won't help until that is fixed."
    elif is_base_broken:
        next_step = "Rebase once the base branch is fixed: a broken test can't check this change."
    elif assessment.fails_only_in_merge_queue:
        next_step = _QUEUE_IT_AGAIN
    else:
        next_step = "Re-run the failed jobs to be sure."
    return [_list_excuses(assessment), next_step]


def _passed(assessment: RunAssessment) -> Answer:
    known = len(group_by_failure_mode(assessment.recovered)) - len(assessment.new_flakes)
    advice = []
    if assessment.failing:
        advice.append(describe_harmless_failures(assessment))
    if known:
        advice.append(f"{count(known, 'known failure')} went away when tried again.")
    if assessment.new_flakes:
        advice.append(describe_confirmed_flakes(assessment))
    if not advice:
        advice.append("Nothing failed.")
    return _answer(assessment, _how_it_passed(assessment), *advice)


def _how_it_passed(assessment: RunAssessment) -> str:
    if RunOutcome.PASSED_ON_RERUN in assessment.outcomes:
        return "Passed on a re-run"
    return "Passed"


def _name_runs(assessment: RunAssessment, number: int) -> str:
    if len(assessment.outcomes) == 1:
        return "this run"
    return count(number, "run")


def _list_excuses(assessment: RunAssessment, noun: str = "failure") -> str:
    """For example "1 failure is a known flake, and 2 failures come from the infrastructure."."""
    clauses = []
    excuses = _EXCUSES_ON_TRACKED_BRANCH if assessment.is_on_tracked_branch else _EXCUSES
    for shown_as, (for_one, for_several) in excuses.items():
        number = len(assessment.failing_shown_as(shown_as))
        if number == 1:
            clauses.append(f"{count(number, noun)} {for_one}")
        elif number > 1:
            clauses.append(f"{count(number, noun)} {for_several}")
    if not clauses:
        return ""
    return ", and ".join(clauses) + "."
