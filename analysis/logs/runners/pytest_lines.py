"""The patterns of the lines that pytest and its plugins print, for `pytest.py`."""

import re
from typing import Literal, NamedTuple

from analysis.logs.runners.pytest_names import split_node_id
from analysis.results import Outcome

# The parts of a session's output. "counts" is the list of totals that pytest-sugar and pytest-pretty print.
Part = Literal["progress", "failures", "passes", "summary", "counts", "other"]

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
# Totals with one of these words are pytest's, and show that it ran.
WORDS_IN_TOTALS = frozenset(
    {"passed", "failed", "error", "errors", "skipped", "deselected", "xfailed", "xpassed"}
)

# PASSED, or PASSED [0.01s], or at times a tuple with its colour: ('RERUN', {'yellow': True})
_STATUS = rf"(?:\(')?(?P<status>{'|'.join(OUTCOMES)})(?:', \{{[^}}]*+\}}\))?(?: \[[\d.]++s\])?"
# A node id without its parameters: tests/test_cart.py::TestCart::test_total
_ADDRESS = r"(?=[^\s:\[.]*+\.)[^\s:\[]++(?>::[^\s:\[]++)++"
# The end of a line, which may be [ 50%], [3/6] or 1.2ms
_PROGRESS = r" *+(?:\[ *+\d++(?:%|/\d++)\]|[\d.]++[mu]?s)? *+$"
# [tea] SUBFAIL, or SUBFAILED(count=2)
_SUBTEST_STATUS = r"(?:[\[(].{0,300}?[\])] )?SUBFAIL(?:ED)?(?: ?[\[(].{0,300}?[\])])?"

# tests/test_cart.py::test_total[2] PASSED [ 50%]
RESULT = re.compile(rf"(?P<node_id>{_ADDRESS}(?:\[.*\])?)(?: <- \S++)? {_STATUS}(?: ?\(|{_PROGRESS})")
# tests/test_cart.py::test_total[2]
# With -s, live logs or xdist, the status comes on a later line.
TEST_START = re.compile(rf"(?=[^\s:]*\.py::){_ADDRESS}")
# PASSED [ 50%]
_LATE_STATUS = re.compile(rf"{_STATUS}(?: \(.*\))?{_PROGRESS}")
_MAX_LATE_STATUS_LENGTH = 200
# [gw0] [ 50%] PASSED tests/test_cart.py::test_total[2]
WORKER_RESULT = re.compile(rf"\[gw\d++\] (?:\[[ \d%/]++\] |[\d.]++[mu]?s )?{_STATUS} (?P<rest>\S.*)")
# tests/test_cart.py ..F.
FILE_PROGRESS = re.compile(r" ?(?P<file>\S+\.py) ")
# Fatal Python error: Segmentation fault
# +++++++ Timeout +++++++
DUMP_START = re.compile(r"Fatal Python error|Windows fatal exception|\+\+\+ Timeout \+")

# A quick test for the lines that are about the whole session: the four below, and pytest-cov's verdict.
MAYBE_SESSION_LINE = re.compile(r"[=!]|\d++ [a-z]|no tests ran|INTERNALERROR|Results \(|FAIL Required")
# ======= FAILURES =======
BANNER = re.compile(r"=++ (?P<title>.+) =++ *+$")
# ======= 1 failed, 2 passed in 0.12s =======
TOTALS = re.compile(
    r"(?P<border>=++ )?(?P<counts>(?>\d++ [a-z][a-z ]{3,20}, )*+\d++ [a-z ]{4,20}|no tests ran)"
    r" in [\d.]++ ?s"
)
# !!!!!!! stopping after 1 failures !!!!!!!
INTERRUPTION = re.compile(r"!++ .+ !++ *+$|INTERNALERROR>")
# Results (0.12s):
COUNTS_HEADING = re.compile(r"Results \([\d.]++s[^\n]{0,20}\):")
# 2 passed
COUNT = re.compile(r"(?P<number>\d{1,9}) (?P<word>[a-z]++)")

# FAILED tests/test_cart.py::test_total[2] - assert 10 == 9
# ERROR tests/test_tax.py
_SUMMARY_ENTRY = re.compile(
    rf"(?:{_STATUS}|{_SUBTEST_STATUS}) (?P<rest>(?:{_ADDRESS}|[\w./\\-]++(?= - )|[^\s:]+\.py *+$).*)"
)
# A folder's name may have spaces, and so may a notebook's cell or a case in a YAML file:
# FAILED docs/cart.ipynb::Cell 3 - KeyError
_SUMMARY_ENTRY_WITH_SPACES = re.compile(
    r"(?P<status>FAILED|ERROR) (?=[^\s\[]*+ (?!- ))(?P<node_id>[^:\[]{1,300}\.\w++::[^\[]{1,300}?)"
    r"(?: - (?P<message>.*))?$"
)


class SummaryEntry(NamedTuple):
    """A line of the "short test summary info"."""

    status: str
    node_id: str
    message: str


def parse_summary_entry(line: str) -> SummaryEntry | None:
    line = line.rstrip()
    entry = _SUMMARY_ENTRY_WITH_SPACES.match(line)
    if entry:
        return SummaryEntry(entry["status"], entry["node_id"], entry["message"] or "")
    entry = _SUMMARY_ENTRY.match(line)
    if entry:
        node_id, message = split_node_id(entry["rest"])
        status = entry["status"] or "FAILED"  # a failed subtest has a word of its own
        return SummaryEntry(status, node_id, message.removeprefix("- "))
    return None


def parse_totals(counts: str) -> dict[str, int]:
    """Returns the numbers of "1 failed, 2 passed", by their words."""
    return {word: int(number) for number, word in COUNT.findall(counts)}


def is_progress(line: str) -> bool:
    return bool(RESULT.match(line) or WORKER_RESULT.match(line) or FILE_PROGRESS.match(line))


def parse_late_status(line: str) -> str | None:
    """Returns the status of a test that was named on an earlier line, if this line ends with one.

    It stands alone, or runs on from output that had no line end. "status: FAILED" is only output.
    """
    match = _LATE_STATUS.search(line, max(len(line) - _MAX_LATE_STATUS_LENGTH, 0))
    if match is None:
        return None
    if match.start() > 0:
        character_before = line[match.start() - 1]
        if character_before in " _" or character_before.isupper():
            return None
    return match["status"]


def part_after_banner(title: str, current: Part, *, in_test_output: bool) -> Part | None:
    """Returns the part that a banner starts, or None if it is only something that a test printed."""
    if title in ("FAILURES", "ERRORS"):
        return "failures"
    if title.endswith("test summary info"):
        return "summary"
    if title in ("PASSES", "XFAILURES", "XPASSES", "RERUNS"):
        return "passes"
    if title.startswith(("warnings summary", "slowest ", "tests coverage")):
        return "other"
    if in_test_output or current == "progress":
        return None
    return "other"
