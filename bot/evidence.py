"""What stands beside a failure: a short trace for a new one, and a known flake's record."""

import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Q

from analysis.stats.rates import Rate
from analysis.traces import find_traces, main_trace
from history.models import Failure, Repository
from history.queries.verdicts import Judged
from history.queries.window import Scope, Window

TRACE_LINES = 12
RATE_DAYS = 30
_COLOUR = re.compile(r"\x1b\[[\d;]{0,30}[A-Za-z]")


class Record(NamedTuple):
    rate: Rate | None  # None if its test hasn't flaked lately
    first_sha: str
    issue_url: str

    @property
    def rate_in_words(self) -> str:
        if not self.rate:
            return f"no flake in the last {RATE_DAYS} days"
        rate = self.rate
        counts = f"{rate.flakes:,} of {rate.runs:,} in {RATE_DAYS} days"
        return f"flakes in {rate.value:.1%} of runs ({counts}; likely {rate.low:.1%} to {rate.high:.1%})"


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
    """The lines around the error, on the side where its frames are."""
    read = failure.as_read
    text = _COLOUR.sub("", read.text if read.text.strip() else read.message)
    lines = text.split("\n")
    start, end = 0, len(lines)
    if trace := main_trace(find_traces(text)):
        start, end = trace.first_line, trace.last_line + 1
        if trace.error_line >= start + TRACE_LINES - 3:
            end = min(end, trace.error_line + 4)
            start = max(start, end - TRACE_LINES)
    shown = [line for line in lines[start:end] if line.strip()][:TRACE_LINES]
    return textwrap.dedent("\n".join(shown)).split("\n") if shown else []
