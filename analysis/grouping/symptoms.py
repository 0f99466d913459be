"""A trace, reduced to what stays the same each time that the failure happens."""

import re
from typing import NamedTuple

from analysis.grouping.messages import gist, is_stock
from analysis.traces import Frame, Trace

# No name at all is a failed check too: Go's t.Errorf, GoogleTest and xUnit print none.
_ASSERTION = re.compile(r"[Aa]ssert|Comparison|Expectation|Failures?Error|^Failed$|^$")
_HELPER = re.compile(r"(?i)_*+(?:assert|check|verify|expect|fail|raise|wait_?(?:for|until)|await|eventually)")
# Compilers number closures in order, so the numbers move with every edit.
_CLOSURE = re.compile(r"\.(?:func|gowrap)\d[\d.]*+$|::\{\{closure\}\}|^block (?:\(\d++ levels\) )?in |\$\d++|lambda\$")
_COMMON_FILES = ("__init__.py", "index.", "mod.rs", "conftest.py")
_STANDARD = re.compile(r"/(?:_pytest|pluggy|unittest)/|/lib/python[\d.]*+/(?!site-|dist-)|^<")


class Symptom(NamedTuple):
    exception: str
    gist: str
    stack: tuple[Frame, ...]  # the own frames, or the best stand-ins; outermost first
    site: Frame | None  # the top own frame; of a failed check, the one that called the helpers
    is_check: bool  # the test found something wrong, as against the code raising an error
    needs_line: bool  # nothing but its line tells this check from its neighbours


def symptom_of(trace: Trace) -> Symptom:
    said = gist(trace.message)
    # Jest leaves out a plain "Error" in the log, and not in the report.
    exception = "" if trace.exception == "Error" else trace.exception
    stack = _own_frames(trace)
    stock = is_stock(said)
    is_check = bool(_ASSERTION.search(trace.exception)) or (stock and trace.exception in ("Error", "panic"))
    site = stack[-1] if stack else None
    if site and (is_check or "Timeout" in exception):
        site = next((frame for frame in reversed(stack) if not _HELPER.match(function_name(frame))), site)
    needs_line = is_check and stock and site is not None and not site.source
    return Symptom(exception, said, stack, site, is_check, needs_line)


def _own_frames(trace: Trace) -> tuple[Frame, ...]:
    """A project that is tested as an installed package has no own frames, and neither has a worker thread."""
    for link in trace.chain:
        if own := tuple(frame for frame in link.frames if frame.own):
            return own
    if trace.language == "python":
        return tuple(frame for frame in trace.frames if not _STANDARD.search(frame.path))
    return ()


def file_name(frame: Frame) -> str:
    """The folders above a file differ between machines, and between a log and a report."""
    folder, _, name = frame.path.rpartition("/")
    if name.startswith(_COMMON_FILES) and "/" in (frame.repository_path or frame.path):
        return f"{folder.rpartition('/')[2]}/{name}"
    return name


def function_name(frame: Frame) -> str:
    function = frame.function
    if function.isidentifier():
        return function
    return _CLOSURE.sub("", function).rpartition(".")[2].rpartition("::")[2].rpartition("#")[2]


def place(frame: Frame) -> str:
    file, function = file_name(frame), function_name(frame)
    return f"{function} in {file}" if file and function else file or frame.function
