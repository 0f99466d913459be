"""What `flakeboard why` shows."""

import re
from collections.abc import Iterator
from typing import Any

from django.core.management import CommandError

from analysis.wording import one_line, printable
from bot.short_traces import short_trace
from bot.summary import Summary, of_pull, of_run
from history import links
from history.commands import find_repository
from history.models import Repository, Run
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

# /acme/shop/actions/runs/123/job/4, /r/acme/shop/runs/123, /acme/shop/pull/7/files, /r/acme/shop/pulls/7
_RUN_OR_PULL_PATH = re.compile(
    r"/(?P<repository>[\w.-]+/[\w.-]+?)/(?:(?:actions/)?runs/(?P<run>[\w.-]+)|pulls?/(?P<pull>\d{1,9})\b)",
    re.ASCII,
)


def find(text: str) -> Summary:
    """`text` is a run's id, or the address of a run, job or pull request on GitHub or here."""
    text = printable(text).strip()
    if text.startswith("#"):
        raise CommandError(f"For pull request {text}, give its URL, or OWNER/NAME/pull/{text[1:]}.")
    if "/" not in text:
        return _find_run(text)

    address = _RUN_OR_PULL_PATH.search(_path_of(text))
    if not address:
        raise CommandError(f"{text!r} names no run: give a run's id, or a run's or pull request's URL.")
    repository = find_repository(address["repository"])
    if address["run"]:
        return _find_run(address["run"], repository)
    pull = repository.pulls.filter(number=address["pull"]).first()
    if pull is None:
        raise CommandError(f"There is no pull request {address['pull']} here: run `flakeboard sync` first.")
    return of_pull(pull)


def _path_of(address: str) -> str:
    """Drop the scheme, the host and the query, where the address has them."""
    host_and_path = address.partition("://")[2]
    path = host_and_path.partition("/")[2] or address
    return "/" + path.partition("?")[0]


def _find_run(key: str, repository: Repository | None = None) -> Summary:
    runs = Run.objects.select_related("repository", "pull").filter(key=key)
    if repository:
        runs = runs.filter(repository=repository)
    matches = list(runs[:2])
    if not matches:
        raise CommandError(f"There is no run {key} here: run `flakeboard sync` or `flakeboard import` first.")
    if len(matches) > 1:
        example = f"{matches[0].repository.full_name}/runs/{key}"
        raise CommandError(f"Several repositories have a run {key}: name one, as in {example}.")
    return of_run(matches[0])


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
