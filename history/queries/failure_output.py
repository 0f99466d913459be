"""Prepares a failure's trace, and the log around it, to be shown line by line."""

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple
from urllib.parse import quote

from analysis import results
from analysis.traces import Frame, Trace, find_traces, main_trace
from history.models import Failure, Repository
from history.queries.failures import shorten

MOST_LINES = 1000
LONGEST_LINE = 2000
_CONTEXT_LINES = 4  # stay in view on each side of an error, or of a frame in the project's code
_FEWEST_FOLDED_LINES = 10
_LINES_ABOVE_TRACE = 20  # kept above the main trace, when a text is too long to show whole


class Line(NamedTuple):
    number: int
    text: str
    role: str = ""  # "error", "own" (a frame in the project's code) or "library"
    url: str = ""  # of an own frame's source, at the commit that failed


class Section(NamedTuple):
    is_folded: bool
    lines: list[Line]


@dataclass(frozen=True)
class FailureOutput:
    failure: Failure
    message: str
    step: str
    trace: list[Line]
    lines_left_out: int
    log: list[Line]  # empty when none was kept; its "error" line is the one to point to

    @property
    def has_own_frames(self) -> bool:
        return any(line.role == "own" for line in self.trace)

    @property
    def trace_sections(self) -> list[Section]:
        """The trace in sections. Long ones far from any error or own frame, like thread dumps, are folded."""
        in_view: set[int] = set()
        for line in self.trace:
            if line.role in ("error", "own"):
                in_view.update(range(line.number - _CONTEXT_LINES, line.number + _CONTEXT_LINES + 1))

        sections = []
        for is_in_view, group in groupby(self.trace, key=lambda line: line.number in in_view):
            lines = list(group)
            is_folded = bool(in_view) and not is_in_view and len(lines) >= _FEWEST_FOLDED_LINES
            sections.append(Section(is_folded, lines))
        return sections


def load_failure_output(repository: Repository, failure: Failure, with_log: bool = True) -> FailureOutput:
    parsed = failure.as_read
    texts = []
    if parsed.text.strip():
        texts = parsed.text.strip("\n").split("\n")
    trace = _trace_lines(repository, failure, texts)
    log = []
    if with_log:
        log = _log_lines(parsed.excerpt or _excerpt_of_duplicate(failure))
    return FailureOutput(
        failure=failure,
        message=shorten(parsed.message, LONGEST_LINE),
        step=parsed.step,
        trace=trace,
        lines_left_out=len(texts) - len(trace),
        log=log,
    )


def _trace_lines(repository: Repository, failure: Failure, texts: list[str]) -> list[Line]:
    """Give each line its role and link. Of a very long text, return the part with the main trace."""
    traces = find_traces("\n".join(texts))
    frames = _frames_by_line(traces)
    start = 0
    error_lines = set()
    main = main_trace(traces)
    if main:
        error_lines = {trace.error_line for trace in _with_nested_traces(main)}
        if main.last_line >= MOST_LINES:
            start = max(main.first_line - _LINES_ABOVE_TRACE, 0)

    lines = []
    for index, text in enumerate(texts[start : start + MOST_LINES], start):
        role = ""
        url = ""
        frame = frames.get(index)
        if frame:
            role = "own" if frame.own else "library"
            url = _source_url(repository, failure, frame)
        if index in error_lines:
            role = "error"
        lines.append(Line(index + 1, shorten(text, LONGEST_LINE), role, url))
    return lines


def _frames_by_line(traces: list[Trace]) -> dict[int, Frame]:
    frames = {}
    for outer_trace in traces:
        for trace in _with_nested_traces(outer_trace):
            for frame in trace.frames:
                frames[frame.text_line] = frame
    return frames


def _with_nested_traces(trace: Trace) -> list[Trace]:
    """Return the trace, its causes, and the members of any exception group among them."""
    traces = []
    for chained in trace.chain:
        traces.append(chained)
        traces.extend(chained.members)
    return traces


def _source_url(repository: Repository, failure: Failure, frame: Frame) -> str:
    sha = failure.job.tested_sha or failure.job.attempt.run.sha
    if not (repository.web_url and sha and frame.own and frame.repository_path):
        return ""
    # A browser would follow ".." out of the repository.
    folders = frame.repository_path.split("/")
    if "." in folders or ".." in folders:
        return ""
    url = f"{repository.web_url}/blob/{quote(sha)}/{quote(frame.repository_path)}"
    if frame.line:
        url += f"#L{frame.line}"
    return url


def _excerpt_of_duplicate(failure: Failure) -> results.Excerpt | None:
    """Find log lines for a failure that came from a report, which holds none.

    The job's log has the same failure, or at least that of its step, stored as an uncounted duplicate.
    """
    duplicates = failure.job.failures.filter(is_counted=False).exclude(packed_excerpt=b"")
    duplicate = duplicates.filter(test=failure.test_id).first() or duplicates.filter(test=None).first()
    if duplicate is None:
        return None
    return duplicate.as_read.excerpt


def _log_lines(excerpt: results.Excerpt | None) -> list[Line]:
    if not excerpt:
        return []
    lines = []
    for number, text in enumerate(excerpt.text.rstrip("\n").split("\n"), excerpt.first_line):
        role = "error" if number == excerpt.cause_line else ""
        lines.append(Line(number, shorten(text, LONGEST_LINE), role))
    return lines
