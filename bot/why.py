"""What `flakeboard why` shows."""

from collections.abc import Iterator
from typing import Any

from analysis.wording import one_line, printable
from bot.short_traces import short_trace
from bot.summary import Summary, of_pull
from history import links
from history.models import Repository
from history.queries.failures import headline
from verdicts.answers import NOUNS, describe_missing_data
from verdicts.display import DisplayVerdict
from verdicts.failures import FailureGroup, FailureVerdict
from verdicts.flake_rates import describe_rate
from verdicts.run_status import group_by_failure_mode

FAILURES_SHOWN = 20  # of each verdict
LONGEST_NAME = 300
LONGEST_TRACE_LINE = 200

_LABELS = NOUNS | {
    DisplayVerdict.YOURS: "probably yours",
    DisplayVerdict.TOUCHED_FLAKE: "known flake, in code that you changed",
    DisplayVerdict.PROBABLE_FLAKE: "probably a flake",
}


def as_commented(summary: Summary) -> Summary:
    """Widen a run's summary to its pull request's, if the comment there speaks of that run."""
    if summary.pull or not summary.runs:
        return summary
    run = summary.runs[0].run
    if run.pull is None:
        return summary
    pull_summary = of_pull(run.pull)
    if any(detail.run == run for detail in pull_summary.runs):
        return pull_summary
    return summary


def as_json(summary: Summary) -> dict[str, Any]:
    failures = []
    for detail in summary.runs:
        for attempt in detail.attempts:
            for group in attempt.groups:
                for judged in group.members:
                    failures.append(_failure_as_json(summary.repository, judged, group.is_blocking))
    return {
        "repository": summary.repository.full_name,
        "commit": summary.sha,
        "pull": summary.pull.number if summary.pull else None,
        "answer": summary.headline,
        "failures": failures,
    }


def _failure_as_json(repository: Repository, judged: FailureVerdict, is_blocking: bool) -> dict[str, Any]:
    attempt = judged.failure.job.attempt
    evidence = []
    for link in judged.links:
        evidence.append({"label": link.label, "url": links.to_attempt(repository, link.run, link.attempt)})
    return {
        "run": attempt.run.key,
        "attempt": attempt.number,
        "job": judged.failure.job.name,
        "test": judged.test.name if judged.test else None,
        "verdict": judged.verdict.value,
        "reason": judged.reason,
        "lean": judged.lean.value,
        "clues": [clue.sentence for clue in judged.clues],
        "later": judged.later or None,
        "cluster": judged.fingerprint.cluster_id,
        "error": judged.fingerprint.title,
        "message": headline(judged.failure),
        "still_failing": is_blocking,
        "evidence": evidence,
    }


def as_lines(summary: Summary) -> Iterator[str]:
    # Logs come from strangers, and a control character could rewrite the screen.
    for line in _lines(summary):
        yield printable(line).rstrip()


def _lines(summary: Summary) -> Iterator[str]:
    assessment = summary.assessment
    first_line = summary.headline
    yield first_line
    for phrase in describe_missing_data(assessment):
        if phrase not in first_line:
            yield f"{phrase.capitalize()}."

    for shown_as in DisplayVerdict:
        yield from _section_lines(summary, assessment.failing_shown_as(shown_as))
    yield from _section_lines(summary, group_by_failure_mode(assessment.recovered))

    yield ""
    for detail in summary.runs:
        yield links.to_attempt(summary.repository, detail.run.key, detail.last_attempt_number)


def _section_lines(summary: Summary, groups: list[FailureGroup]) -> Iterator[str]:
    for group in groups[:FAILURES_SHOWN]:
        yield ""
        yield from _failure_lines(summary, group)
    if len(groups) > FAILURES_SHOWN:
        yield ""
        yield f"And {len(groups) - FAILURES_SHOWN:,} more: --json lists them all."


def _failure_lines(summary: Summary, group: FailureGroup) -> Iterator[str]:
    judged = group.first
    first_job, *other_jobs = group.jobs
    label = _LABELS[judged.shown_as].upper()
    if not group.is_blocking:
        label += " (earlier try)"
    name = judged.test.name if judged.test else first_job.name
    yield f"{label}  {one_line(name, LONGEST_NAME)}"

    where = one_line(first_job.name)
    if other_jobs:
        where += f" and {len(other_jobs):,} more"
    yield f"  in {where}, attempt {first_job.attempt.number}"
    for clue in judged.sentences:
        yield f"  {clue.sentence}"
    if judged.later:
        yield f"  {judged.later}"
    rate = summary.flake_rates.get(judged.failure.pk)
    if rate:
        yield f"  {describe_rate(rate)}."
    for link in judged.all_links:
        yield f"  {link.label}: {links.to_attempt(summary.repository, link.run, link.attempt)}"

    trace = []
    if group.is_blocking and not judged.shown_as.is_all_clear:
        trace = short_trace(judged.failure)
    for line in trace or [headline(judged.failure)]:
        yield f"  | {line[:LONGEST_TRACE_LINE].expandtabs(4)}"
