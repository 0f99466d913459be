"""Small helpers that the readers of all languages share.

In the readers, a *header* is the line that names the error, such as "KeyError: 'tea'".
"""

from analysis.traces.model import Frame, Role, Trace

MAX_MESSAGE_LINES = 12
# What may stand above an error that a test runner reports: a title, and blank lines.
_MAX_LINES_ABOVE_REPORT = 6
_MAX_TITLE_LINES = 2


def join_message(lines: list[str]) -> str:
    """Joins lines into an error's message. A long one keeps both ends: the cause often comes last."""
    if len(lines) > 2 * MAX_MESSAGE_LINES:
        lines = [*lines[:MAX_MESSAGE_LINES], "…", *lines[-MAX_MESSAGE_LINES:]]
    return "\n".join(map(str.rstrip, lines)).strip()


def strip_lines(lines: list[str]) -> list[str]:
    return [line.strip() for line in lines]


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())


def outermost_first(innermost_first: list[Frame]) -> tuple[Frame, ...]:
    """Puts frames in the order that a `Trace` keeps. Most languages print the innermost first."""
    return tuple(reversed(innermost_first))


def role_by_position(lines: list[str], header_index: int) -> Role:
    """Returns REPORTED if the error opens the text, below a title at most, and otherwise UNCAUGHT.

    A test runner starts its text about a failure with the error.
    """
    if header_index > _MAX_LINES_ABOVE_REPORT:
        return Role.UNCAUGHT
    title_lines = [line for line in lines[:header_index] if line]
    if len(title_lines) > _MAX_TITLE_LINES:
        return Role.UNCAUGHT
    return Role.REPORTED


def merge_checks(checks: list[Trace]) -> Trace:
    """Returns the first of a test's failed checks, with the later ones as its members.

    In Go and GoogleTest a test carries on after a check fails, so it can have several.
    """
    first = checks[0]
    if len(checks) > 1:
        first.members = tuple(checks[1:])
        first.last_line = max(check.last_line for check in checks)
    return first
