"""What `flakeboard why` shows."""

from collections.abc import Iterator
from typing import Any

from analysis.wording import one_line, printable
from bot.commit_results import CommitResults, of_pull
from bot.short_traces import short_trace
from history import links
from history.models import Repository
from history.queries.failures import headline
from verdicts.display import DisplayVerdict
from verdicts.failures import FailureGroup, FailureVerdict
from verdicts.flake_rates import describe_rate
from verdicts.missing_data import describe_missing_data
from verdicts.phrases import NOUNS, tested_code
from verdicts.run_status import group_by_failure_mode

FAILURES_SHOWN = 20  # of each verdict
LONGEST_NAME = 300
LONGEST_TRACE_LINE = 200

_LABELS = NOUNS | {
    DisplayVerdict.YOURS: "probably yours",
    DisplayVerdict.TOUCHED_FLAKE: "known flake, in changed code",
    DisplayVerdict.PROBABLE_FLAKE: "probably a flake",
}


def as_commented(results: CommitResults) -> CommitResults:
    """Widen a run's results to its pull request's, if the comment there speaks of that run."""
    if results.pull or not results.runs:
        return results
    run = results.runs[0].run
    if run.pull is None:
        return results
    pull_results = of_pull(run.pull)
    if any(detail.run == run for detail in pull_results.runs):
        return pull_results
    return results


def as_json(results: CommitResults) -> dict[str, Any]:
    failures = []
    for detail in results.runs:
        for attempt in detail.attempts:
            for group in attempt.groups:
                for judged in group.members:
                    failures.append(_failure_as_json(results.repository, judged, group.is_blocking))
    return {
        "repository": results.repository.full_name,
        "commit": results.sha,
        "pull": results.pull.number if results.pull else None,
        "answer": results.headline,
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


def as_lines(results: CommitResults) -> Iterator[str]:
    # Logs come from strangers, and a control character could rewrite the screen.
    for line in _lines(results):
        yield printable(line).rstrip()


def _lines(results: CommitResults) -> Iterator[str]:
    assessment = results.assessment
    first_line = results.headline
    yield first_line
    if assessment.is_green and assessment.suspect_flakes:
        yield f"But {tested_code(assessment)} may have brought a flake."
    for phrase in describe_missing_data(assessment):
        if phrase not in first_line:
            yield f"{phrase.capitalize()}."

    for shown_as in DisplayVerdict:
        yield from _section_lines(results, assessment.failing_shown_as(shown_as))
    yield from _section_lines(results, group_by_failure_mode(assessment.recovered))

    yield ""
    for detail in results.runs:
        yield links.to_attempt(results.repository, detail.run.key, detail.last_attempt_number)


def _section_lines(results: CommitResults, groups: list[FailureGroup]) -> Iterator[str]:
    for group in groups[:FAILURES_SHOWN]:
        yield ""
        yield from _failure_lines(results, group)
    if len(groups) > FAILURES_SHOWN:
        yield ""
        yield f"And {len(groups) - FAILURES_SHOWN:,} more: --json lists them all."


def _failure_lines(results: CommitResults, group: FailureGroup) -> Iterator[str]:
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
        yield f"  Since then: {judged.later}"
    rate = results.flake_rates.get(judged.failure.pk)
    if rate:
        yield f"  {describe_rate(rate)}."
    for link in judged.all_links:
        yield f"  Evidence ({link.label}): {links.to_attempt(results.repository, link.run, link.attempt)}"

    trace = []
    if group.is_blocking and not judged.shown_as.is_all_clear:
        trace = short_trace(judged.failure)
    for line in trace or [headline(judged.failure)]:
        yield f"  | {line[:LONGEST_TRACE_LINE].expandtabs(4)}"
