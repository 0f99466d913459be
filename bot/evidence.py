"""What stands beside a failure: a short trace for a new one, and a known flake's record."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Q

from analysis.stats.rates import Rate
from analysis.traces import Trace, find_traces, main_trace, without_colour
from history.models import Failure, Repository
from history.queries.verdicts import Judged
from history.queries.window import Scope, Window

TRACE_LINES = 12
TRACE_FRAMES = 3
RATE_DAYS = 30


class Record(NamedTuple):
    rate: Rate | None  # None if its test hasn't flaked lately
    first_sha: str
    issue_url: str


def records_of(repository: Repository, flakes: Sequence[Judged]) -> list[Record]:
    tests = [each.test.pk for each in flakes if each.test]
    rates = Window(Scope(repository, RATE_DAYS)).rates(tests) if tests else {}
    return [_record(each, rates[each.test.pk] if each.test else None) for each in flakes]


def _record(judged: Judged, rate: Rate | None) -> Record:
    test = judged.test
    alike = Failure.objects.counted().filter(
        Q(test=test) | Q(test__joined_to=test) if test else Q(test=None), fingerprint=judged.fingerprint
    )
    first_sha = alike.order_by("at").values_list("job__attempt__run__sha", flat=True).first()
    issue_url = (test and test.issue_url) or judged.fingerprint.cluster.issue_url
    return Record(rate if rate and rate.flakes else None, first_sha or "", issue_url)


def short_trace(failure: Failure) -> list[str]:
    """As it was printed, or if that is long, the project's innermost frames and the error."""
    read = failure.as_read
    text = without_colour(read.text if read.text.strip() else read.message)
    lines = text.split("\n")
    if trace := main_trace(find_traces(text)):
        lines = lines[trace.first_line : trace.last_line + 1]
        if len(lines) > TRACE_LINES and (trace.exception or trace.message):
            return _outline(trace)
    shown = [line for line in lines if line.strip()][:TRACE_LINES]
    return textwrap.dedent("\n".join(shown)).split("\n") if shown else []


def _outline(trace: Trace) -> list[str]:
    lines = []
    for frame in ([each for each in trace.frames if each.own] or trace.frames)[-TRACE_FRAMES:]:
        place = (frame.repository_path or frame.path) + f":{frame.line}" * bool(frame.line)
        lines.append(f"{place} in {frame.function}" if frame.function else place)
        lines += [f"    {frame.source.strip()}"] * bool(frame.source)
    lines += _error(trace)[: TRACE_LINES - len(lines)]
    if trace.cause:
        lines.append(f"Caused by {_error(trace.chain[-1])[0]}")
    return lines


def _error(trace: Trace) -> list[str]:
    return ": ".join(filter(None, (trace.exception, trace.message))).split("\n")
