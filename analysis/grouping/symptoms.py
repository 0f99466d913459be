"""A trace, reduced to what stays the same each time that the failure happens."""

import re
from functools import lru_cache
from typing import NamedTuple

from analysis.grouping.messages import gist, is_stock, shape
from analysis.traces import Frame, Trace

# No name at all is a failed check too: Go's t.Errorf, GoogleTest and xUnit print none.
_ASSERTION = re.compile(r"[Aa]ssert|Comparison|Expectation|Failures?Error|^Failed$|^$")
_HELPER = re.compile(r"(?i)_*+(?:assert|check|verify|expect|fail|raise|wait_?(?:for|until)|await|eventually)")
# Compilers number closures in order, so the numbers move with every edit.
_CLOSURE = re.compile(
    r"\.(?:func|gowrap)\d[\d.]*+$|::\{\{closure\}\}|^block (?:\(\d++ levels\) )?in |\$\d++|lambda\$"
    r"|^<(?:lambda|genexpr|(?:list|dict|set)comp)>$"  # which pytest's long style doesn't name
)
# JUnit's wording. The value that it wanted stands in the source, and unlike a line it doesn't drift.
# A lone word, such as true or OK, is wanted by too many checks to tell them apart.
_COMPARED = re.compile(r"expected: ?<(?![A-Za-z_]++>)(.*?)(?:> but was|$)", re.MULTILINE)
_LITERAL = re.compile(r"-?\d{1,3}")
_COMMON_FILES = ("__init__.py", "index.", "mod.rs", "conftest.py")
_STANDARD = re.compile(r"/(?:_pytest|pluggy|unittest)/|/lib/python[\d.]*+/(?!site-|dist-)|^<")


class Symptom(NamedTuple):
    exception: str
    gist: str
    shape: str
    is_stock: bool  # the message is an assertion library's wording, not an author's
    stack: tuple[Frame, ...]  # the own frames, or the best stand-ins; outermost first
    trail: tuple[Frame, ...]  # the stack, with the frames of Python's installed packages
    site: Frame | None  # the top own frame; of a failed check, the one that called the helpers
    is_check: bool  # the test found something wrong, as against the code raising an error
    needs_line: bool  # nothing but its line tells this check from its neighbours
    expected: str  # the number that such a check wanted, where that tells it from them


def symptom_of(trace: Trace) -> Symptom:
    said = gist(trace.message)
    # Jest leaves out a plain "Error" in the log, and not in the report.
    exception = "" if trace.exception == "Error" else trace.exception
    stack = _own_frames(trace)
    form = shape(said)
    # Go has no assertion library of its own, so every word of a t.Errorf is its author's.
    stock = is_stock(said, said if trace.language == "go" and not exception else form)
    is_check = bool(_ASSERTION.search(trace.exception)) or (stock and trace.exception in ("Error", "panic"))
    site = stack[-1] if stack else None
    if site and (is_check or "Timeout" in exception):
        site = next((frame for frame in reversed(stack) if not _HELPER.match(function_name(frame))), site)
    is_bare = is_check and stock and site is not None and not site.source
    compared = _COMPARED.match(trace.message) if is_bare else None
    expected = compared[1] if compared and _LITERAL.fullmatch(compared[1]) else ""
    needs_line = is_bare and not compared
    trail = _installed_frames(trace) or stack
    return Symptom(exception, said, form, stock, stack, trail, site, is_check, needs_line, expected)


def _own_frames(trace: Trace) -> tuple[Frame, ...]:
    """A project that is tested as an installed package has no own frames, and neither has a worker thread."""
    for link in trace.chain:
        if own := tuple(frame for frame in link.frames if frame.own):
            return own
    return _installed_frames(trace)


def _installed_frames(trace: Trace) -> tuple[Frame, ...]:
    if trace.language != "python":
        return ()
    return tuple(frame for frame in trace.frames if frame.own or not _STANDARD.search(frame.path))


def file_name(frame: Frame) -> str:
    """The folders above a file differ between machines, and between a log and a report."""
    folder, _, name = frame.path.rpartition("/")
    if name.startswith(_COMMON_FILES) and "/" in (frame.repository_path or frame.path):
        return f"{folder.rpartition('/')[2]}/{name}"
    return name


def function_name(frame: Frame) -> str:
    """Without its class, module or package."""
    return _last_name(frame.function)


@lru_cache(maxsize=2048)
def _last_name(function: str) -> str:
    return _CLOSURE.sub("", function).rpartition(".")[2].rpartition("::")[2].rpartition("#")[2].strip()


def place(frame: Frame) -> str:
    file, function = file_name(frame), function_name(frame)
    return f"{function} in {file}" if file and function else file or frame.function
