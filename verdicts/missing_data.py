"""The words for each kind of data that a run may lack, and what to do about it."""

from typing import NamedTuple

from analysis.wording import count
from verdicts.run_status import MissingData, RunAssessment


class _Words(NamedTuple):
    noun: str  # what is counted
    phrase: str  # {} stands for the count with its noun, such as "2 jobs"
    advice: str


_RERUN_WHAT_WAS_CANCELLED = "What was cancelled may hide a failure, so re-run it."
_MISSING_DATA = {
    MissingData.CANCELLED_JOB: _Words("job", "{} didn't finish", _RERUN_WHAT_WAS_CANCELLED),
    MissingData.CANCELLED_RUN: _Words("run", "{} didn't finish", _RERUN_WHAT_WAS_CANCELLED),
    MissingData.AWAITED_LOG: _Words(
        "red job",
        "we haven't read the log of {} yet",
        "Another step may have failed too. Reload in a moment.",
    ),
    MissingData.UNREAD_FILE: _Words(
        "file",
        "{} couldn't be read",
        "There may be failures that we haven't seen. The run's page says what went wrong.",
    ),
    MissingData.MISSING_JOB: _Words(
        "expected job",
        "{} never reported",
        "A missing job may have failed. If it was removed, send finished=true with a run's last upload.",
    ),
    MissingData.STOPPED_EARLY: _Words(
        "job",
        "{} stopped before running every test",
        "The tests that never ran may hide a failure, so re-run the job.",
    ),
    MissingData.SILENT_RUN: _Words(
        "run",
        "{} ended with no result that we could read",
        "A workflow may not have started, or a job's log hasn't reached us.",
    ),
}


def describe_missing_data(assessment: RunAssessment) -> list[str]:
    """A phrase for each kind of missing data, such as "2 jobs didn't finish"."""
    phrases = []
    for kind, words in _MISSING_DATA.items():
        if kind in assessment.missing_data:
            phrases.append(words.phrase.format(count(assessment.missing_data[kind], words.noun)))
    return phrases


def advice_on_missing_data(kind: MissingData) -> str:
    return _MISSING_DATA[kind].advice
