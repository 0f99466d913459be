"""Finds the stack traces in a text, and picks the one that is the failure."""

import re
from collections.abc import Sequence

from analysis.traces.model import Frame, Role, Trace
from analysis.traces.table import LANGUAGES

__all__ = ["Frame", "Role", "Trace", "find_traces", "main_trace", "without_colour"]

_LONGEST_LINE = 2000
_COLOUR = re.compile(r"\x1b\[[\d;]{0,30}[A-Za-z]")
_SECTION = re.compile(r"(?:_{3,}+|={3,}+) |-{3,}+ Captured \w")
# An error's log record, in the usual layouts: Python's default, glog's, and any with a time and a level.
_LOG_RECORD = re.compile(
    r"^(?:ERROR|WARNING):[\w.]++:|^--- Logging error|^[EW]\d{4} \d\d:"
    r"|\d\d:\d\d:\d\d.{0,60}\b(?:ERROR|WARN|WARNING|SEVERE)\b"
)


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text else text


def find_traces(text: str) -> list[Trace]:
    """Every trace in the text, in order. A chain of causes is one trace."""
    text = without_colour(text)
    readers = [language.read for language in LANGUAGES if any(map(text.__contains__, language.signs))]
    if not readers:
        return []
    lines = [line[:_LONGEST_LINE].rstrip() for line in text.split("\n")]
    traces = [trace for read in readers for trace in read(lines)]
    traces.sort(key=lambda trace: trace.first_line)
    captured = _captured_lines(lines) if "- Captured " in text else set()
    for trace in traces:
        if trace.role > Role.LOGGED and (trace.error_line in captured or _follows_log_record(lines, trace)):
            trace.role = Role.LOGGED
    return traces


def main_trace(traces: Sequence[Trace]) -> Trace | None:
    """The first that a runner reported; else the last uncaught one; else the last of the next role."""
    if not traces:
        return None
    role = max(trace.role for trace in traces)
    peers = [trace for trace in traces if trace.role is role]
    if role is Role.DUMP:
        peers = [trace for trace in peers if any(frame.own for frame in trace.frames)] or peers
    return peers[0] if role is Role.REPORTED else peers[-1]


def _captured_lines(lines: list[str]) -> set[int]:
    """What pytest shows of a test's output, below the failure."""
    captured, inside = set(), False
    for at, line in enumerate(lines):
        if _SECTION.match(line):
            inside = line[0] == "-"
        if inside:
            captured.add(at)
    return captured


def _follows_log_record(lines: list[str], trace: Trace) -> bool:
    if trace.role is Role.REPORTED or not trace.first_line:
        return False
    return bool(_LOG_RECORD.search(lines[trace.first_line - 1][:200]))
