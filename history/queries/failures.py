"""One failure as it was printed: its trace and the log around it, line by line."""

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple
from urllib.parse import quote

from django.db.models import QuerySet

from analysis import results
from analysis.grouping import compute_signature
from analysis.traces import Frame, Trace, find_traces, main_trace
from history import packing
from history.models import Failure, Repository

MOST_LINES = 1000
LONGEST_LINE = 2000
_LONGEST_HEADLINE = 180
_CONTEXT = 4  # lines that stay in view around an error or an own frame
_LEAST_FOLDED = 10
_LEAD_IN = 20  # lines kept above the main trace, when a text is too long to show


class Line(NamedTuple):
    number: int
    text: str
    role: str = ""  # "error", "own" (a frame in the project's code) or "library"
    url: str = ""  # of an own frame's source, at the commit that failed


@dataclass(frozen=True)
class Printed:
    failure: Failure
    message: str
    step: str
    trace: list[Line]
    lines_left_out: int
    log: list[Line]  # empty when none was kept; its "error" is the line to point to

    @property
    def stretches(self) -> list[tuple[bool, list[Line]]]:
        """The trace in pieces, each with whether to fold it: thread dumps and libraries bury what matters."""
        marked = [at for at, line in enumerate(self.trace) if line.role in ("error", "own")]
        near = {at + step for at in marked for step in range(-_CONTEXT, _CONTEXT + 1)}
        pieces = groupby(enumerate(self.trace), lambda each: bool(marked) and each[0] not in near)
        listed = ((is_far, [line for _, line in piece]) for is_far, piece in pieces)
        return [(is_far and len(lines) >= _LEAST_FOLDED, lines) for is_far, lines in listed]


def with_context(failures: QuerySet[Failure]) -> QuerySet[Failure]:
    return failures.select_related("job__attempt__run__pull", "test__joined_to", "fingerprint__cluster")


def latest_failures(failures: QuerySet[Failure], most: int) -> list[Failure]:
    # Sorting ids alone keeps the joins to the few rows that are wanted.
    ids = list(failures.order_by("-at", "-pk").values_list("pk", flat=True)[:most])
    return list(with_context(Failure.objects.filter(pk__in=ids)).order_by("-at", "-pk"))


def headline(failure: Failure) -> str:
    """Its fingerprint's title, but with the values that the title masks."""
    title = failure.fingerprint.title
    if "<" not in title:
        return title
    # Not `as_read`: lists of failures leave the excerpt unloaded.
    printed = packing.unpack_json(failure.packed_text)
    signature = compute_signature(results.Failure(None, results.Cause(failure.cause), **printed))
    message = signature.message.strip().partition("\n")[0]
    said = ": ".join(filter(None, (signature.exception.rpartition(".")[2], message))) if message else title
    return said if len(said) <= _LONGEST_HEADLINE else f"{said[:_LONGEST_HEADLINE]}…"


def as_printed(repository: Repository, failure: Failure) -> Printed:
    read = failure.as_read
    lines = read.text.strip("\n").split("\n") if read.text.strip() else []
    traces = find_traces("\n".join(lines))
    main = main_trace(traces)
    start = max(main.first_line - _LEAD_IN, 0) if main and main.last_line >= MOST_LINES else 0
    frames = {frame.text_line: frame for trace in traces for each in _within(trace) for frame in each.frames}
    errors = {each.error_line for each in _within(main)} if main else set()

    def line(at: int) -> Line:
        frame = frames.get(at)
        role = "error" if at in errors else ("own" if frame.own else "library") if frame else ""
        return Line(at + 1, _cut(lines[at]), role, _source_url(repository, failure, frame) if frame else "")

    trace = [line(at) for at in range(start, min(start + MOST_LINES, len(lines)))]
    log = _log(read.excerpt or _twins_excerpt(failure))
    return Printed(failure, _cut(read.message), read.step, trace, len(lines) - len(trace), log)


def _within(trace: Trace) -> list[Trace]:
    return [each for link in trace.chain for each in (link, *link.members)]


def _source_url(repository: Repository, failure: Failure, frame: Frame) -> str:
    sha = failure.job.tested_sha or failure.job.attempt.run.sha
    if not (repository.web_url and sha and frame.own and frame.repository_path):
        return ""
    if {".", ".."} & set(frame.repository_path.split("/")):
        return ""
    anchor = f"#L{frame.line}" if frame.line else ""
    return f"{repository.web_url}/blob/{quote(sha)}/{quote(frame.repository_path)}{anchor}"


def _twins_excerpt(failure: Failure) -> results.Excerpt | None:
    """A report holds no log. The job's log tells the same failure a second time, or at least its step's."""
    told = failure.job.failures.filter(is_counted=False).exclude(packed_excerpt=b"")
    twin = told.filter(test=failure.test_id).first() or told.filter(test=None).first()
    return twin.as_read.excerpt if twin else None


def _log(excerpt: results.Excerpt | None) -> list[Line]:
    if not excerpt:
        return []
    lines = enumerate(excerpt.text.rstrip("\n").split("\n"), excerpt.first_line)
    return [
        Line(number, _cut(text), "error" if number == excerpt.cause_line else "") for number, text in lines
    ]


def _cut(text: str) -> str:
    return text if len(text) <= LONGEST_LINE else f"{text[:LONGEST_LINE]}…"
