"""Is it mine? One sentence for a run or a pull request, which is never kinder than its verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from analysis.stats.words import Verdict
from analysis.wording import count
from history.queries.runs import Outcome
from history.queries.verdicts import Judged


class Standing(StrEnum):
    """The most urgent first."""

    NEW = "new"
    UNSURE = "unsure"
    RUNNING = "running"
    NEW_FLAKE = "new_flake"
    EXCUSED = "excused"
    PASSED = "passed"


@dataclass(frozen=True)
class Answer:
    standing: Standing
    headline: str
    advice: str


@dataclass(frozen=True)
class Facts:
    """What an answer rests on."""

    outcome: Outcome
    blocking: Sequence[Judged]  # no retry or re-run has mended them
    mended: Sequence[Judged]
    cancelled_jobs: int
    unread_files: int
    awaited_logs: int  # of red jobs; only a log tells whether a step besides the tests failed
    was_cancelled: bool  # a job that is cancelled in the queue never reaches us


_EXCUSES = {
    Verdict.KNOWN_FLAKE: ("is a known flake", "are known flakes"),
    Verdict.INFRASTRUCTURE: ("comes from the infrastructure", "come from the infrastructure"),
    Verdict.BROKEN_ON_BASE: ("also happens without this change", "also happen without this change"),
}


def answer_to(facts: Facts) -> Answer:
    return _new(facts) or _unsure(facts) or _excused(facts) or _passed(facts)


def most_urgent(answers: Sequence[Answer]) -> Answer:
    return min(answers, key=lambda answer: list(Standing).index(answer.standing))


def _new(facts: Facts) -> Answer | None:
    new = _distinct(facts.blocking, Verdict.NEW)
    if not new:
        return None
    rest = [_explained(facts.blocking, "other failure")]
    if unknown := _distinct(facts.blocking, Verdict.UNKNOWN):
        rest.append(f"We can't judge {count(unknown, 'other failure')}.")
    if facts.outcome is Outcome.RUNNING:
        rest.append("The run hasn't finished.")
    headline = f"This may be yours: {count(new, 'new failure')}"
    advice = f"Nothing in the history excuses {'it' if new == 1 else 'them'}, so start there."
    return Answer(Standing.NEW, headline, " ".join(filter(None, [advice, *rest])))


def _unsure(facts: Facts) -> Answer | None:
    unknown = _distinct(facts.blocking, Verdict.UNKNOWN)
    so_far = _explained(facts.blocking, "other failure" if unknown else "failure")
    if unknown:
        headline = f"We can't tell: {count(unknown, 'failure')} couldn't be judged"
        advice = "Read the log, and treat it as a real failure until you know better."
    elif facts.outcome is Outcome.RUNNING:
        advice = f"More jobs may still fail, so come back when it has finished. {so_far}"
        return Answer(Standing.RUNNING, "Too early to tell: this run hasn't finished", advice.strip())
    elif facts.outcome is Outcome.UNREAD:
        headline = "We can't tell: we have none of this run's jobs"
        advice = "They may still be on their way. The Status page shows what is waiting."
    elif facts.unread_files:
        headline = f"We can't tell: {count(facts.unread_files, 'file')} couldn't be read"
        advice = "There may be failures that we haven't seen. The jobs below say what went wrong."
    elif facts.awaited_logs:
        headline = f"We can't tell yet: we haven't read the log of {count(facts.awaited_logs, 'red job')}"
        advice = "Another step may have failed too. Reload in a moment."
    elif facts.cancelled_jobs or facts.was_cancelled:
        what = count(facts.cancelled_jobs, "job") if facts.cancelled_jobs else "this run"
        headline = f"We can't tell: {what} didn't finish"
        advice = "What was cancelled may hide a failure, so re-run it."
    elif facts.outcome is Outcome.FAILED and not facts.blocking:
        headline = "We can't tell: this run failed, and we found no failure in it"
        advice = "Its workflow may not have started, or a job's log hasn't reached us."
    else:
        return None
    return Answer(Standing.UNSURE, headline, f"{advice} {so_far}".strip())


def _excused(facts: Facts) -> Answer | None:
    if not facts.blocking:
        return None
    if _distinct(facts.blocking, Verdict.BROKEN_ON_BASE):
        advice = "Rebase once the base is mended: a broken test can't check this change."
    else:
        advice = "Re-run the failed jobs to be sure."
    if _distinct(facts.mended, Verdict.NEW_FLAKE):
        headline = "The red jobs are explained, but this change may have brought a flake"
        return Answer(Standing.NEW_FLAKE, headline, f"{_explained(facts.blocking)} {advice}")
    return Answer(Standing.EXCUSED, "Probably not yours", f"{_explained(facts.blocking)} {advice}")


def _passed(facts: Facts) -> Answer:
    how = "Passed on a re-run" if facts.outcome is Outcome.PASSED_ON_RERUN else "Passed"
    if unexplained := _distinct(facts.mended, Verdict.NEW, Verdict.NEW_FLAKE):
        advice = f"{count(unexplained, 'failure')} went away when tried again, but had no history of flaking."
        return Answer(Standing.NEW_FLAKE, f"{how}, but this change may have brought a flake", advice)
    if unknown := _distinct(facts.mended, Verdict.UNKNOWN):
        advice = f"{count(unknown, 'failure')} that we couldn't judge went away when tried again."
        return Answer(Standing.UNSURE, f"{how}, but we can't tell why it failed first", advice)
    if mended := _distinct(facts.mended, *Verdict):
        return Answer(Standing.PASSED, how, f"{count(mended, 'known failure')} went away when tried again.")
    return Answer(Standing.PASSED, how, "Nothing failed.")


def _explained(failures: Sequence[Judged], noun: str = "failure") -> str:
    numbers = ((_distinct(failures, verdict), words) for verdict, words in _EXCUSES.items())
    said = [f"{count(number, noun)} {words[number != 1]}" for number, words in numbers if number]
    return f"{', and '.join(said)}." if said else ""


def _distinct(failures: Sequence[Judged], *verdicts: Verdict) -> int:
    """One test failing one way in several jobs is one failure to a reader."""
    return len({(each.test, each.fingerprint.pk) for each in failures if each.verdict in verdicts})
