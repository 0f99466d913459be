"""What `flakeboard why` shows."""

import re
from collections.abc import Iterator
from typing import Any

from django.core.management import CommandError

from analysis.stats.enums import Verdict
from analysis.wording import one_line, printable
from bot import evidence
from bot.summary import NOUNS, Summary, of_pull, of_run
from history import links
from history.commands import find_repository
from history.models import Run
from history.queries.standing import Row, rows_of
from history.queries.verdicts import Judged

ROWS_SHOWN = 20  # of each verdict
_ADDRESS = re.compile(
    r"/(?P<repository>[\w.-]+/[\w.-]+?)/(?:(?:actions/)?runs/(?P<run>[\w.-]+)|pulls?/(?P<pull>\d{1,9})\b)",
    re.A,
)


def find(text: str) -> Summary:
    """A run's id, or the address of a run, job or pull request on GitHub or here."""
    text, runs = printable(text).strip(), Run.objects.select_related("repository", "pull")
    if text.startswith("#"):
        raise CommandError(f"For pull request {text}, give its URL, or OWNER/NAME/pull/{text[1:]}.")
    if "/" in text:
        address = _ADDRESS.search(f"/{text.partition('://')[2].partition('/')[2] or text}".split("?")[0])
        if not address:
            raise CommandError(f"{text!r} names no run: give a run's id, or a run's or pull request's URL.")
        repository = find_repository(address["repository"])
        if address["pull"]:
            if pull := repository.pulls.filter(number=address["pull"]).first():
                return of_pull(pull)
            raise CommandError(
                f"There is no pull request {address['pull']} here: run `flakeboard sync` first."
            )
        text, runs = address["run"], runs.filter(repository=repository)
    found = list(runs.filter(key=text)[:2])
    if not found:
        raise CommandError(
            f"There is no run {text} here: run `flakeboard sync` or `flakeboard import` first."
        )
    if len(found) > 1:
        example = f"{found[0].repository.full_name}/runs/{text}"
        raise CommandError(f"Several repositories have a run {text}: name one, as in {example}.")
    return of_run(found[0])


def as_commented(summary: Summary) -> Summary:
    """The comment speaks of a run together with the others on its pull request's head."""
    run = summary.stories[0].run if summary.stories and not summary.pull else None
    whole = of_pull(run.pull) if run and run.pull else summary
    return whole if any(story.run == run for story in whole.stories) else summary


def as_json(summary: Summary) -> dict[str, Any]:
    return {
        "repository": summary.repository.full_name,
        "commit": summary.sha,
        "answer": summary.headline,
        "failures": [_failure_json(summary, each, is_failing) for each, is_failing in _every(summary)],
    }


def _failure_json(summary: Summary, judged: Judged, is_failing: bool) -> dict[str, Any]:
    attempt = judged.failure.job.attempt
    return {
        "run": attempt.run.key,
        "attempt": attempt.number,
        "job": judged.failure.job.name,
        "test": judged.test.name if judged.test else None,
        "verdict": judged.verdict.value,
        "reason": judged.reason,
        "later": judged.later or None,
        "cluster": judged.fingerprint.cluster_id,
        "error": judged.fingerprint.title,
        "still_failing": is_failing,
        "evidence": [
            {"label": each.label, "url": links.to_attempt(summary.repository, each.run, each.attempt)}
            for each in judged.links
        ],
    }


def as_lines(summary: Summary) -> Iterator[str]:
    """Safe for a terminal: logs come from strangers, and a control character could rewrite the screen."""
    return (printable(line).rstrip() for line in _lines(summary))


def _lines(summary: Summary) -> Iterator[str]:
    yield summary.headline
    yield from (f"{doubt.capitalize()}." for doubt in summary.doubts if doubt not in summary.headline)
    gone = rows_of(summary.situation.gone)
    sections = [summary.rows(verdict) for verdict in NOUNS if verdict is not Verdict.NEW_FLAKE]
    for rows, is_gone in [*((rows, False) for rows in sections), (gone, True)]:
        for row in rows[:ROWS_SHOWN]:
            yield from _row_lines(summary, row, is_gone)
        if len(rows) > ROWS_SHOWN:
            yield from ("", f"And {len(rows) - ROWS_SHOWN:,} more: --json lists them all.")
    yield ""
    for story in summary.stories:
        last = story.attempts[-1].attempt.number if story.attempts else 1
        yield links.to_attempt(summary.repository, story.run.key, last)


def _row_lines(summary: Summary, row: Row, is_gone: bool) -> Iterator[str]:
    judged, jobs = row.judged, row.jobs
    label = NOUNS[judged.verdict].upper() + " (earlier try)" * is_gone
    more = f" and {len(jobs) - 1:,} more" * (len(jobs) > 1)
    yield from ("", f"{label}  {one_line(judged.test.name if judged.test else jobs[0].name, 300)}")
    yield f"  in {one_line(jobs[0].name)}{more}, attempt {jobs[0].attempt.number}"
    yield f"  {judged.reason} {judged.later}"
    for each in judged.links:
        yield f"  {each.label}: {links.to_attempt(summary.repository, each.run, each.attempt)}"
    trace = [] if is_gone or judged.verdict.excuses else evidence.short_trace(judged.failure)
    yield from (f"  | {line[:200].expandtabs(4)}" for line in trace or [judged.fingerprint.title])


def _every(summary: Summary) -> Iterator[tuple[Judged, bool]]:
    """The failures of every attempt, each with whether it still stands."""
    for told in (told for story in summary.stories for told in story.attempts):
        for finding in told.findings:
            yield from ((each, finding.is_blocking) for each in (finding.judged, *finding.also))
