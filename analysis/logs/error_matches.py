"""Finds the lines of a step's output that match the table in `error_patterns`."""

import re
from typing import NamedTuple

from ahocorasick_rs import BytesAhoCorasick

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


class ErrorMatcher:
    """Searches for the phrases of many patterns in one pass."""

    def __init__(self, patterns: list[ErrorPattern]) -> None:
        self._patterns = patterns
        self._automaton = BytesAhoCorasick([pattern.phrase.encode() for pattern in patterns])

    def find(self, lines: list[str]) -> list[ErrorMatch]:
        """Return a match for each line and each pattern that it fits, by line and then by pattern."""
        matches = []
        for line_index, line in enumerate(lines):
            lower_case = line[:LINE_CHARACTERS].lower()
            phrases = self._automaton.find_matches_as_indexes(
                lower_case.encode(errors="replace"), overlapping=True
            )
            if not phrases:
                continue
            for pattern_index in sorted({index for index, _, _ in phrases}):
                pattern = self._patterns[pattern_index]
                if _is_error(lower_case.rstrip(), pattern):
                    matches.append(ErrorMatch(line_index, pattern.cause, pattern.kind))
        return matches


def _is_error(line: str, pattern: ErrorPattern) -> bool:
    """Return True if a line that has the pattern's phrase really shows that error."""
    if pattern.regex and not pattern.regex.search(line):
        return False
    return not _is_harmless(line, pattern)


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
