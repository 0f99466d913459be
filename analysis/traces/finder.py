"""Runs the readers of all languages over a text, and ranks the traces that they find."""

import re
from collections.abc import Sequence
from operator import attrgetter

from analysis.traces.model import Role, Trace
from analysis.traces.table import LANGUAGES

_MAX_LINE_LENGTH = 2000  # longer lines are cut, which bounds the time that a pattern can take
# \x1b[1;31m
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]{0,30}[A-Za-z]")
# ____ test_total ____
# ==== short test summary info ====
# ---- Captured stderr call ----
_PYTEST_HEADING = re.compile(r"(?:_{3,}+|={3,}+) |-{3,}+ Captured \w")
# The log record of an error, in Python's default layout, in glog's, or in any with a time and a level:
# ERROR:shop.mail:Could not send
# E0501 10:15:00.123456 mail.py:12] Could not send
# 2024-05-01 10:15:00 [main] WARN Could not send
_LOG_RECORD = re.compile(
    r"^(?:ERROR|WARNING):[\w.]++:|^--- Logging error|^[EW]\d{4} \d\d:"
    r"|\d\d:\d\d:\d\d.{0,60}\b(?:ERROR|WARN|WARNING|SEVERE)\b"
)


def without_colour(text: str) -> str:
    """Returns the text without a terminal's colour codes."""
    if "\x1b" not in text:
        return text
    return _COLOUR_CODE.sub("", text)


def find_traces(text: str) -> list[Trace]:
    """Returns every trace in the text, in order. An exception with its causes is one trace."""
    text = without_colour(text).replace("\N{NO-BREAK SPACE}", " ")  # as in a trace copied from a web page
    languages = [language for language in LANGUAGES if language.may_be_in(text)]
    if not languages:
        return []

    lines = [line[:_MAX_LINE_LENGTH].rstrip() for line in text.split("\n")]
    traces: list[Trace] = []
    for language in languages:
        traces.extend(language.read(lines))
    traces.sort(key=attrgetter("first_line"))

    # A trace that the program only logged, or that a test only printed, is unlikely to be the failure.
    captured_lines: set[int] = set()
    if "- Captured " in text:
        captured_lines = _captured_output_lines(lines)
    for trace in traces:
        if trace.role <= Role.LOGGED:
            continue
        if trace.error_line in captured_lines or _follows_log_record(lines, trace):
            trace.role = Role.LOGGED
    return traces


def main_trace(traces: Sequence[Trace]) -> Trace | None:
    """Returns the trace that is most likely the failure, or None if there are no traces.

    The highest role wins. Among traces that a test runner reported, the first is taken. Among those
    of any other role, the last is.
    """
    if not traces:
        return None
    highest_role = max(trace.role for trace in traces)
    candidates = [trace for trace in traces if trace.role is highest_role]
    if highest_role is Role.REPORTED:
        return candidates[0]
    if highest_role is Role.DUMP:
        # Of the threads in a dump, prefer one that was running the project's code.
        for trace in reversed(candidates):
            if any(frame.own for frame in trace.frames):
                return trace
    return candidates[-1]


def _captured_output_lines(lines: list[str]) -> set[int]:
    """Returns the indexes of the lines in pytest's "Captured" sections, which hold a test's output."""
    captured = set()
    in_captured_section = False
    for index, line in enumerate(lines):
        if _PYTEST_HEADING.match(line):
            in_captured_section = line.startswith("-")
        if in_captured_section:
            captured.add(index)
    return captured


def _follows_log_record(lines: list[str], trace: Trace) -> bool:
    """True if the line above the trace is a log record, as `logger.exception` writes it."""
    if trace.role is Role.REPORTED or trace.first_line == 0:
        return False
    line_above = lines[trace.first_line - 1]
    return bool(_LOG_RECORD.search(line_above[:200]))
