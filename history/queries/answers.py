"""A situation in the words of the pages and the API."""

from dataclasses import dataclass

from analysis.stats.enums import Verdict
from analysis.wording import count
from history.queries.runs import Outcome
from history.queries.standing import Doubt, Situation, Standing, rows_of

_Words = tuple[str, str]  # a headline and advice

_EXCUSES = {
    Verdict.KNOWN_FLAKE: ("is a known flake", "are known flakes"),
    Verdict.INFRASTRUCTURE: ("comes from the infrastructure", "come from the infrastructure"),
    Verdict.BROKEN_ON_BASE: ("also happens without this change", "also happen without this change"),
}


@dataclass(frozen=True)
class Answer:
    standing: Standing
    headline: str
    advice: str


def answer_to(situation: Situation) -> Answer:
    word = {
        Standing.NEW: _new,
        Standing.UNSURE: _unsure,
        Standing.RUNNING: _running,
        Standing.NEW_FLAKE: _new_flake,
        Standing.EXCUSED: _excused,
        Standing.PASSED: _passed,
    }[situation.standing]
    headline, advice = word(situation)
    return Answer(situation.standing, headline, " ".join(advice.split()))


def _new(situation: Situation) -> _Words:
    new = len(situation.failing_as(Verdict.NEW))
    advice = [
        f"Nothing in the history excuses {'it' if new == 1 else 'them'}, so start there.",
        _explained(situation, "other failure"),
    ]
    if unknown := len(situation.failing_as(Verdict.UNKNOWN)):
        advice.append(f"We can't judge {count(unknown, 'other failure')}.")
    if situation.is_waiting:
        advice.append("Some jobs are still running.")
    return f"This may be yours: {count(new, 'new failure')}", " ".join(advice)


def _unsure(situation: Situation) -> _Words:
    if unknown := len(situation.failing_as(Verdict.UNKNOWN)):
        advice = "Read the log, and treat it as a real failure until you know better."
        headline = f"We can't tell: {count(unknown, 'failure')} couldn't be judged"
        return headline, f"{advice} {_explained(situation, 'other failure')}"
    if situation.doubts:
        headline, advice = _doubt(situation, *situation.listed_doubts[0])
        return headline, f"{advice} {_explained(situation)}"
    gone = f"{count(len(situation.mysteries), 'failure')} that we couldn't judge went away when tried again."
    if situation.has_passed:
        return f"{_how_it_passed(situation)}, but we can't tell why it failed first", gone
    return "We can't tell why it failed first", f"{gone} {_explained(situation, 'other failure')}"


def _doubt(situation: Situation, doubt: Doubt, number: int) -> _Words:
    runs = _runs(situation, number)
    match doubt:
        case Doubt.CANCELLED_JOB | Doubt.CANCELLED_RUN:
            what = count(number, "job") if doubt is Doubt.CANCELLED_JOB else runs
            advice = "What was cancelled may hide a failure, so re-run it."
            return f"We can't tell: {what} didn't finish", advice
        case Doubt.AWAITED_LOG:
            advice = "Another step may have failed too. Reload in a moment."
            return f"We can't tell yet: we haven't read the log of {count(number, 'red job')}", advice
        case Doubt.UNREAD_FILE:
            advice = "There may be failures that we haven't seen. The run's attempts say what went wrong."
            return f"We can't tell: {count(number, 'file')} couldn't be read", advice
        case Doubt.MISSING_JOB:
            advice = "A missing job may have failed. If it was removed, have CI say when a run is finished."
            return f"We can't tell: {count(number, 'usual job')} never reported", advice
        case Doubt.STOPPED_EARLY:
            advice = "The tests that never ran may hide a failure, so re-run it."
            return f"We can't tell: {count(number, 'job')} stopped before running every test", advice
        case Doubt.SILENT_RUN if Outcome.UNREAD in situation.outcomes:
            advice = "They may still be on their way. The Status page shows what is waiting."
            return f"We can't tell: we have none of the jobs of {runs}", advice
        case Doubt.SILENT_RUN:
            advice = "A workflow may not have started, or a job's log hasn't reached us."
            return f"We can't tell: {runs} failed, and we found no failure", advice


def _running(situation: Situation) -> _Words:
    running = situation.outcomes.count(Outcome.RUNNING)
    if not running:
        advice = "Come back when its workflows have finished."
        return "Too early to tell: we have no run of its newest commit", advice
    verb = "hasn't" if running == 1 else "haven't"
    advice = f"More jobs may still fail, so come back when they have finished. {_explained(situation)}"
    return f"Too early to tell: {_runs(situation, running)} {verb} finished", advice


def _new_flake(situation: Situation) -> _Words:
    if not situation.has_passed:
        return "The red jobs are explained, but this change may have brought a flake", _excused(situation)[1]
    gone = count(len(situation.new_flakes), "failure")
    headline = f"{_how_it_passed(situation)}, but this change may have brought a flake"
    return headline, f"{gone} went away when tried again, but had no history of flaking."


def _excused(situation: Situation) -> _Words:
    if situation.failing_as(Verdict.BROKEN_ON_BASE):
        advice = "Rebase once the base is mended: a broken test can't check this change."
    else:
        advice = "Re-run the failed jobs to be sure."
    return "Probably not yours", f"{_explained(situation)} {advice}"


def _passed(situation: Situation) -> _Words:
    fates = {"blocked nothing": situation.failing, "went away when tried again": rows_of(situation.gone)}
    said = [f"{count(len(rows), 'known failure')} {fate}." for fate, rows in fates.items() if rows]
    return _how_it_passed(situation), " ".join(said) or "Nothing failed."


def _how_it_passed(situation: Situation) -> str:
    return "Passed on a re-run" if Outcome.PASSED_ON_RERUN in situation.outcomes else "Passed"


def _runs(situation: Situation, number: int) -> str:
    return "this run" if len(situation.outcomes) == 1 else count(number, "run")


def _explained(situation: Situation, noun: str = "failure") -> str:
    numbers = ((len(situation.failing_as(verdict)), words) for verdict, words in _EXCUSES.items())
    said = [f"{count(number, noun)} {words[number != 1]}" for number, words in numbers if number]
    return f"{', and '.join(said)}." if said else ""
