"""Counts and sentences that the answer, its one-line form and the comment share."""

from analysis.wording import count
from verdicts.display import DisplayVerdict
from verdicts.failures import FailureGroup
from verdicts.run_status import RunAssessment

PROBABLY_A_FLAKE = "Probably a flake: re-run to confirm"
# What we count failures as, the most urgent first.
NOUNS = {
    DisplayVerdict.YOURS: "failure",
    DisplayVerdict.NEW: "new failure",
    DisplayVerdict.UNKNOWN: "unexplained failure",
    DisplayVerdict.TOUCHED_FLAKE: "known flake",
    DisplayVerdict.NEW_FLAKE: "possible new flake",
    DisplayVerdict.PROBABLE_FLAKE: "probable flake",
    DisplayVerdict.BROKEN_ON_BASE: "base-branch failure",
    DisplayVerdict.KNOWN_FLAKE: "known flake",
    DisplayVerdict.INFRASTRUCTURE: "infrastructure failure",
}


def groups_shown_as(assessment: RunAssessment, shown_as: DisplayVerdict) -> list[FailureGroup]:
    """The failures that are listed under one of `NOUNS`."""
    if shown_as is DisplayVerdict.NEW_FLAKE:
        return assessment.suspect_flakes
    return assessment.failing_shown_as(shown_as)


def count_by_verdict(assessment: RunAssessment) -> str:
    """For example "1 new failure, 2 known flakes"."""
    counts = []
    for shown_as in NOUNS:
        groups = groups_shown_as(assessment, shown_as)
        if groups:
            counts.append(count_failures(len(groups), shown_as))
    return ", ".join(counts)


def count_failures(number: int, shown_as: DisplayVerdict) -> str:
    counted = count(number, NOUNS[shown_as])
    if shown_as is DisplayVerdict.TOUCHED_FLAKE:
        return f"{counted} in changed code"
    return counted


def tested_code(assessment: RunAssessment) -> str:
    return "this commit" if assessment.is_on_tracked_branch else "this change"


def describe_confirmed_flakes(assessment: RunAssessment) -> str:
    """A sentence on the new flakes that lean not yours, or an empty one."""
    confirmed = len(assessment.new_flakes) - len(assessment.suspect_flakes)
    if not confirmed:
        return ""
    code = tested_code(assessment)
    return f"{count(confirmed, 'flake')}, probably not from {code}, went away when tried again."


def describe_harmless_failures(assessment: RunAssessment) -> str:
    """A sentence on the failures of a green run, as when the gate let them through."""
    return f"{count(len(assessment.failing), 'known failure')} didn't fail the build."


def describe_unexplained_recoveries(assessment: RunAssessment) -> str:
    return f"{count(len(assessment.unexplained_recoveries), 'failure')} that we couldn't judge went away"
