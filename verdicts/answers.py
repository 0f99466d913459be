"""The answer to "is it mine?" in words: in full for the pages and the API, and in one line for the bot."""

from dataclasses import dataclass
from typing import NamedTuple

from analysis.stats.enums import Verdict
from analysis.wording import count
from verdicts.failures import FailureGroup
from verdicts.outcomes import RunOutcome
from verdicts.run_status import MissingData, RunAssessment, RunStatus, group_by_failure_mode

# What a failure with each verdict is called, the most urgent first.
NOUNS = {
    Verdict.NEW: "new failure",
    Verdict.UNKNOWN: "unexplained failure",
    Verdict.NEW_FLAKE: "possible new flake",
    Verdict.BROKEN_ON_BASE: "base-branch failure",
    Verdict.KNOWN_FLAKE: "known flake",
    Verdict.INFRASTRUCTURE: "infrastructure failure",
}
# How "1 failure" and "2 failures" go on, for each verdict that excuses them.
_EXCUSES = {
    Verdict.KNOWN_FLAKE: ("is a known flake", "are known flakes"),
    Verdict.INFRASTRUCTURE: ("comes from the infrastructure", "come from the infrastructure"),
    Verdict.BROKEN_ON_BASE: ("also happens without this change", "also happen without this change"),
}


class _MissingDataWords(NamedTuple):
    noun: str  # what is counted
    phrase: str  # {} stands for the count with its noun, such as "2 jobs"
    advice: str


_RERUN_WHAT_WAS_CANCELLED = "What was cancelled may hide a failure, so re-run it."
_MISSING_DATA = {
    MissingData.CANCELLED_JOB: _MissingDataWords("job", "{} didn't finish", _RERUN_WHAT_WAS_CANCELLED),
    MissingData.CANCELLED_RUN: _MissingDataWords("run", "{} didn't finish", _RERUN_WHAT_WAS_CANCELLED),
    MissingData.AWAITED_LOG: _MissingDataWords(
        "red job",
        "we haven't read the log of {} yet",
        "Another step may have failed too. Reload in a moment.",
    ),
    MissingData.UNREAD_FILE: _MissingDataWords(
        "file",
        "{} couldn't be read",
        "There may be failures that we haven't seen. The run's attempts say what went wrong.",
    ),
    MissingData.MISSING_JOB: _MissingDataWords(
        "usual job",
        "{} never reported",
        "A missing job may have failed. If it was removed, have CI say when a run is finished.",
    ),
    MissingData.STOPPED_EARLY: _MissingDataWords(
        "job",
        "{} stopped before running every test",
        "The tests that never ran may hide a failure, so re-run it.",
    ),
    MissingData.SILENT_RUN: _MissingDataWords(
        "run",
        "{} ended with no result that we could read",
        "A workflow may not have started, or a job's log hasn't reached us.",
    ),
}


@dataclass(frozen=True)
class Answer:
    status: RunStatus
    headline: str
    advice: str


def answer_to(assessment: RunAssessment) -> Answer:
    match assessment.status:
        case RunStatus.NEW:
            return _new(assessment)
        case RunStatus.UNSURE:
            return _unsure(assessment)
        case RunStatus.RUNNING:
            return _running(assessment)
        case RunStatus.NEW_FLAKE:
            return _new_flake(assessment)
        case RunStatus.EXCUSED:
            return _answer(assessment, "Probably not yours", *_advice_when_excused(assessment))
        case RunStatus.PASSED:
            return _passed(assessment)


def one_line_answer(assessment: RunAssessment, is_being_rerun: bool = False) -> str:
    """The headline of the comment, the check run and `why`. It has no advice below it, so it says more."""
    if assessment.is_green:
        return "All green"
    counts = count_by_verdict(assessment)
    counts_so_far = f"{counts} so far" if assessment.is_waiting else counts
    match assessment.status:
        case RunStatus.UNSURE if assessment.failing_as(Verdict.UNKNOWN):
            return f"We can't tell if it is yours: {counts_so_far}"
        case RunStatus.UNSURE if counts:
            return f"{counts}, but {_why_unsure(assessment)}"
        case RunStatus.UNSURE:
            return f"We can't tell: {_why_unsure(assessment)}"
        case RunStatus.RUNNING if counts:
            return f"Still running: {counts_so_far}"
        case RunStatus.RUNNING:
            return "Waiting for the runs to finish"
        case RunStatus.EXCUSED if assessment.failing_as(Verdict.BROKEN_ON_BASE):
            return f"Nothing here looks like yours: {counts}"
        case RunStatus.EXCUSED if is_being_rerun:
            return f"Nothing here looks like yours: {counts}, being re-run"
        case RunStatus.EXCUSED:
            return f"Nothing here looks like yours: {counts}, safe to re-run"
        case _:
            return counts_so_far


def groups_shown_as(assessment: RunAssessment, verdict: Verdict) -> list[FailureGroup]:
    """The failures that are listed under one of `NOUNS`."""
    if verdict is Verdict.NEW_FLAKE:
        return assessment.new_flakes
    return assessment.failing_as(verdict)


def count_by_verdict(assessment: RunAssessment) -> str:
    """For example "1 new failure, 2 known flakes"."""
    counts = []
    for verdict, noun in NOUNS.items():
        groups = groups_shown_as(assessment, verdict)
        if groups:
            counts.append(count(len(groups), noun))
    return ", ".join(counts)


def describe_missing_data(assessment: RunAssessment) -> list[str]:
    """A phrase for each kind of missing data, such as "2 jobs didn't finish"."""
    phrases = []
    for kind, words in _MISSING_DATA.items():
        if kind in assessment.missing_data:
            phrases.append(words.phrase.format(count(assessment.missing_data[kind], words.noun)))
    return phrases


def describe_unexplained_recoveries(assessment: RunAssessment) -> str:
    return f"{count(len(assessment.unexplained_recoveries), 'failure')} that we couldn't judge went away"


def _why_unsure(assessment: RunAssessment) -> str:
    if assessment.missing_data:
        return describe_missing_data(assessment)[0]
    return describe_unexplained_recoveries(assessment)


def _answer(assessment: RunAssessment, headline: str, *sentences: str) -> Answer:
    """Empty sentences are left out."""
    return Answer(assessment.status, headline, " ".join(filter(None, sentences)))


def _new(assessment: RunAssessment) -> Answer:
    new = len(assessment.failing_as(Verdict.NEW))
    unknown = len(assessment.failing_as(Verdict.UNKNOWN))
    them = "it" if new == 1 else "them"
    advice = [
        f"Nothing in the history excuses {them}, so start there.",
        _list_excuses(assessment, "other failure"),
    ]
    if unknown:
        advice.append(f"We can't judge {count(unknown, 'other failure')}.")
    if assessment.is_waiting:
        advice.append("Some jobs are still running.")
    return _answer(assessment, f"This may be yours: {count(new, 'new failure')}", *advice)


def _unsure(assessment: RunAssessment) -> Answer:
    unknown = len(assessment.failing_as(Verdict.UNKNOWN))
    if unknown:
        headline = f"We can't tell: {count(unknown, 'failure')} couldn't be judged"
        advice = "Read the log, and treat it as a real failure until you know better."
        return _answer(assessment, headline, advice, _list_excuses(assessment, "other failure"))
    if assessment.missing_data:
        return _data_is_missing(assessment)

    went_away = f"{describe_unexplained_recoveries(assessment)} when tried again."
    if assessment.has_passed:
        headline = f"{_how_it_passed(assessment)}, but we can't tell why it failed first"
        return _answer(assessment, headline, went_away)
    headline = "We can't tell why it failed first"
    return _answer(assessment, headline, went_away, _list_excuses(assessment, "other failure"))


def _data_is_missing(assessment: RunAssessment) -> Answer:
    kind = next(kind for kind in MissingData if kind in assessment.missing_data)
    number = assessment.missing_data[kind]
    advice = _MISSING_DATA[kind].advice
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
    if not assessment.has_passed:
        headline = "The red jobs are explained, but this change may have brought a flake"
        return _answer(assessment, headline, *_advice_when_excused(assessment))
    failures = count(len(assessment.new_flakes), "failure")
    headline = f"{_how_it_passed(assessment)}, but this change may have brought a flake"
    advice = f"{failures} went away when tried again, but had no history of flaking."
    return _answer(assessment, headline, advice)


def _advice_when_excused(assessment: RunAssessment) -> list[str]:
    if assessment.failing_as(Verdict.BROKEN_ON_BASE):
        next_step = "Rebase once the base is mended: a broken test can't check this change."
    else:
        next_step = "Re-run the failed jobs to be sure."
    return [_list_excuses(assessment), next_step]


def _passed(assessment: RunAssessment) -> Answer:
    recovered = group_by_failure_mode(assessment.recovered)
    advice = []
    if assessment.failing:
        advice.append(f"{count(len(assessment.failing), 'known failure')} blocked nothing.")
    if recovered:
        advice.append(f"{count(len(recovered), 'known failure')} went away when tried again.")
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
    for verdict, (for_one, for_several) in _EXCUSES.items():
        number = len(assessment.failing_as(verdict))
        if number == 1:
            clauses.append(f"{count(number, noun)} {for_one}")
        elif number > 1:
            clauses.append(f"{count(number, noun)} {for_several}")
    if not clauses:
        return ""
    return ", and ".join(clauses) + "."
