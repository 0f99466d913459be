"""The shapes of the lines that pytest and its plugins print."""

import re
from typing import Literal

from analysis.logs.runners.pytest_names import split_node_id
from analysis.results import Outcome

Part = Literal["progress", "failures", "passes", "summary", "results", "other"]

OUTCOMES = {
    "PASSED": Outcome.PASSED,
    "XPASS": Outcome.PASSED,
    "FAILED": Outcome.FAILED,
    "ERROR": Outcome.FAILED,
    "SKIPPED": Outcome.SKIPPED,
    "XFAIL": Outcome.SKIPPED,
    "RERUN": Outcome.RETRIED,
    "RETRY": Outcome.RETRIED,
}
_TIME = r"(?: \[[\d.]++s\])?"
_WORD = rf"(?:\(')?({'|'.join(OUTCOMES)})(?:', \{{[^}}]*+\}}\))?{_TIME}"  # at times, a tuple with its colour
_ADDRESS = r"(?=[^\s:\[.]*+\.)[^\s:\[]++(?:::[^\s:\[]++)++"
_PROGRESS = r" *+(?:\[ *+\d++(?:%|/\d++)\]|[\d.]++[mu]?s)? *+$"
# "tests/test_cart.py::test_total[2] PASSED [ 50%]". With -s or live logs, the word comes on a later line.
RESULT = re.compile(rf"({_ADDRESS}(?:\[.*\])?)(?: <- \S++)? {_WORD}(?: ?\(|{_PROGRESS})")
STARTED = re.compile(rf"(?=[^\s:]*\.py::){_ADDRESS}")
WORKER_RESULT = re.compile(rf"\[gw\d++\] (?:\[[ \d%/]++\] |[\d.]++[mu]?s )?{_WORD} (\S.*)")
DOTS = re.compile(r" ?(\S+\.py) ")
FRAME = re.compile(r"[=!]|\d++ [a-z]|no tests ran|INTERNALERROR|Results \(|FAIL Required")
BANNER = re.compile(r"=++ (.+) =++ *+$")
TOTALS = re.compile(r"(=++ )?((?:\d++ [a-z][a-z ]{3,20}, )*+\d++ [a-z ]{4,20}|no tests ran) in [\d.]++ ?s")
# pytest-sugar and pytest-pretty give the totals a line each, below this one.
RESULTS = re.compile(r"Results \([\d.]++s[^\n]{0,20}\):")
COUNT = re.compile(r"(\d{1,9}) ([a-z]++)")
COUNTED = frozenset({"passed", "failed", "error", "errors", "skipped", "deselected", "xfailed", "xpassed"})
INTERRUPTION = re.compile(r"!++ .+ !++ *+$|INTERNALERROR>")
DUMP = re.compile(r"Fatal Python error|Windows fatal exception|\+\+\+ Timeout \+")

_LATE_RESULT = re.compile(rf"{_WORD}(?: \(.*\))?{_PROGRESS}")
_SUBTEST = r"(?:[\[(].{0,300}?[\])] )?SUBFAIL(?:ED)?(?: ?[\[(].{0,300}?[\])])?"
_SUMMARY = re.compile(rf"(?:{_WORD}|{_SUBTEST}) ((?:{_ADDRESS}|[\w./\\-]++(?= - )|[^\s:]+\.py *+$).*)")
# A folder's name may have spaces, and so may a notebook's cell or a case in a YAML file.
_SPACED = re.compile(r"(FAILED|ERROR) (?=[^\s\[]*+ (?!- ))([^:\[]{1,300}\.\w++::[^\[]{1,300}?)(?: - (.*))?$")


def summary(line: str) -> tuple[str, str, str] | None:
    """The word, the node id and the message."""
    line = line.rstrip()
    if spaced := _SPACED.match(line):
        return spaced[1], spaced[2], spaced[3] or ""
    if found := _SUMMARY.match(line):
        node_id, rest = split_node_id(found[2])
        return found[1] or "FAILED", node_id, rest.removeprefix("- ")
    return None


def is_progress(line: str) -> bool:
    return bool(RESULT.match(line) or WORKER_RESULT.match(line) or DOTS.match(line))


def late_result(line: str) -> str | None:
    """It stands alone, or runs on from output that had no line end. "status: FAILED" is only output."""
    found = _LATE_RESULT.search(line, max(len(line) - 200, 0))
    if found is None or (
        found.start() and (line[found.start() - 1] in " _" or line[found.start() - 1].isupper())
    ):
        return None
    return found[1]


def part_called(title: str, current: Part, *, in_output: bool) -> Part | None:
    """None for a banner that is only some test's output."""
    if title in ("FAILURES", "ERRORS"):
        return "failures"
    if title.endswith("test summary info"):
        return "summary"
    if title in ("PASSES", "XFAILURES", "XPASSES", "RERUNS"):
        return "passes"
    if title.startswith(("warnings summary", "slowest ", "tests coverage")):
        return "other"
    return None if in_output or current == "progress" else "other"
