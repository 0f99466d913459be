"""Takes off what a log's viewer adds to the lines that a person copies from it."""

import re

from analysis.logs.decoding import Cleaner

# A colour whose escape character was lost in copying: [1;31m
_BARE_COLOUR = re.compile(r"\[\d{1,2}(?>;\d{1,3})*+m")
_DATE = r"\d{4}-\d\d-\d\d[T ]|[A-Z][a-z]{2}, \d\d [A-Z][a-z]{2} \d{4} "
# [2026-01-06T08:12:35.123Z], 08:12:35 or Tue, 06 Jan 2026 08:12:35 GMT
_TIMESTAMP = re.compile(
    rf"\[?(?:{_DATE})?\d\d:\d\d:\d\d(?:[.,]\d++)?(?:Z| GMT| UTC|[+-]\d\d:?\d\d)?\]?(?: |$)"
)
# GitHub's mark on an error, as stored and as shown; BuildKit's and compose's prefixes; pytest's marks
_LINE_PREFIX = re.compile(r"^(?>##\[error\]|#\d++ \d++\.\d++ |[\w.-]+-\d++ ++\| |(?:Error:|E|>) | |\t)++")


def clean(text: str) -> str:
    """Returns the text without colours and timestamps, and without empty lines at its ends."""
    text = _BARE_COLOUR.sub("", Cleaner().clean("\n" + text))
    lines = text.strip("\n").split("\n")
    # A selection may start after the first line's timestamp. A time on only some lines is the test's own.
    for line in lines[1:]:
        if line.strip() and not _TIMESTAMP.match(line):
            return "\n".join(lines)

    without_timestamps = []
    for line in lines:
        timestamp = _TIMESTAMP.match(line)
        without_timestamps.append(line[timestamp.end() :] if timestamp else line)
    return "\n".join(without_timestamps)


def bare_lines(text: str) -> list[str]:
    """Returns the lines that have a letter, each once, and without the marks that a log puts before them."""
    lines = []
    for line in text.split("\n"):
        if any(map(str.isalpha, line)):
            lines.append(_LINE_PREFIX.sub("", line).strip())
    return list(dict.fromkeys(lines))
