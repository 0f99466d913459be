"""Finds the lines of a step's output that match the table in `error_patterns`."""

import re
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

from analysis.logs.error_patterns import ErrorPattern, Kind
from analysis.results import Cause

LINE_CHARACTERS = 1000  # the rest of a longer line isn't searched

# A command that is only being shown, or a warning: "+ make test", "#9 [2/4] RUN make" or "npm warn …"
_NOT_AN_ERROR = re.compile(
    r" *+(?:\d++ \| (?:>>>|   )|#\d++ \[|> \[|\+ |\[command\]|\[info\] |\[warn|warning:? |npm warn |info )"
)
# A log line below the error level, or a line of code in a trace: "W: Failed to fetch" or "  raise OSError"
_WARNING_OR_CODE = re.compile(
    r"^\W{0,4}(?:npm |yarn )?(?:warn|w: |info\b|debug\b|ign:)|\[warn|warning:|^ *+(?:at |raise |except )"
)
RETRYING = re.compile(r"(?i)retrying|will retry|trying again|retry in|tries remaining|retries left")
# A server on this machine is the project's own.
LOCAL_ADDRESS = re.compile(r"localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]|::1:|unix:|\.sock\b")


class ErrorMatch(NamedTuple):
    line_index: int  # in the list of lines that was searched
    cause: Cause
    kind: Kind


def find_error_matches(lines: list[str], patterns: Iterable[ErrorPattern]) -> list[ErrorMatch]:
    """Return a match for each line and each pattern that it fits, in the order of the lines."""
    # One search of the whole text for each phrase is much faster than one for each line.
    text = "\n".join([line[:LINE_CHARACTERS] for line in lines]).lower() + "\n"
    matches: list[ErrorMatch] = []
    for pattern in patterns:
        if pattern.phrase in text:
            matches += _find_pattern(text, pattern)
    return sorted(matches, key=attrgetter("line_index"))


def _find_pattern(text: str, pattern: ErrorPattern) -> Iterator[ErrorMatch]:
    line_index = 0
    line_start = 0
    position = text.find(pattern.phrase)
    while position >= 0:
        line_index += text.count("\n", line_start, position)
        line_start = text.rfind("\n", 0, position) + 1
        line_end = text.index("\n", position)
        line = text[line_start:line_end].rstrip()
        fits = pattern.regex is None or pattern.regex.search(line)
        if fits and not _is_harmless(line, pattern):
            yield ErrorMatch(line_index, pattern.cause, pattern.kind)
        position = text.find(pattern.phrase, line_end)


def _is_harmless(line: str, pattern: ErrorPattern) -> bool:
    """Return True if a line has an error's words but doesn't mean that the step failed for it."""
    if pattern.kind is not Kind.MACHINE:
        # Prettier fails with no more than a warning.
        return bool(_NOT_AN_ERROR.match(line)) and "code style issues" not in line
    if pattern.cause is Cause.NETWORK and LOCAL_ADDRESS.search(line):
        return True
    # The warning about its last retry is all that pip says about why it then finds no versions.
    if "retry(total=0," in line:
        return False
    return bool(_NOT_AN_ERROR.match(line) or _WARNING_OR_CODE.search(line) or RETRYING.search(line))
