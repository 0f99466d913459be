"""Prepares a log's text to be stored: redacted, and cut to size."""

from analysis.limits import FAILURE_CHARACTERS, KB, cut_middle
from analysis.logs.window import Lines
from analysis.redaction import redact, redact_start
from analysis.results import Excerpt

# How much of the log an excerpt shows around a failure.
LINES_BEFORE = 60
LINES_AFTER = 40

_EXCERPT_LINE_CHARACTERS = KB


def make_excerpt(source: Lines, cause_line: int, characters: int = FAILURE_CHARACTERS) -> Excerpt:
    """Return the lines nearest to `cause_line` that fit in about so many characters, redacted."""
    cause_index = max(0, min(cause_line - source.first_line, len(source.lines) - 1))
    cause_line = source.first_line + cause_index

    nearest_first = source.lines[:cause_index]
    nearest_first.reverse()
    lines_above = _take_lines(nearest_first, characters // 2)
    lines_above.reverse()
    lines_below = _take_lines(source.lines[cause_index:], characters // 2)

    # The two halves are redacted apart: a private key's lines become one, and the cause must keep its number.
    above = redact("".join(f"{line}\n" for line in _drop_end_of_private_key(lines_above)))
    # With its line end, even one last line of a private key is known for one.
    below = redact("\n".join(lines_below) + "\n").removesuffix("\n")
    return Excerpt(above + below, cause_line - above.count("\n"), cause_line)


def redact_and_cut(text: str, characters: int = FAILURE_CHARACTERS) -> str:
    """Return the text redacted, with its middle cut out if it is too long."""
    return cut_middle(redact(text), characters)


def shorten(line: str, characters: int) -> str:
    """Cut a long line between words. It is redacted first, since half a secret may not look like one."""
    if len(line) <= characters:
        return line
    line = redact_start(line, characters)
    last_space = line.rfind(" ", 0, characters)
    shortest = min(characters, 16)
    return line[: max(last_space, shortest)] + " …"


def _take_lines(lines: list[str], characters: int) -> list[str]:
    """Return the first lines, up to about so many characters in all. Long ones are shortened."""
    taken = []
    longest = min(characters, _EXCERPT_LINE_CHARACTERS)
    for line in lines:
        if characters <= 0:
            break
        shortened = shorten(line, longest)
        taken.append(shortened)
        characters -= len(shortened) + 1
    return taken


def _drop_end_of_private_key(lines: list[str]) -> list[str]:
    """Drop the lines of a private key that began above them, since redaction looks for its first line."""
    for index, line in enumerate(lines):
        if "PRIVATE KEY" in line:
            if "-----END" in line and "-----BEGIN" not in line:
                return lines[index:]
            break
    return lines
