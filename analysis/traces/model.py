"""What a trace is, whatever its language. Line indexes count from 0 in `text.split("\\n")`."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

MESSAGE_LINES = 12


class Frame(NamedTuple):
    path: str  # as printed, with forward slashes
    function: str  # empty when it wasn't printed
    line: int  # in the source file; 0 when it wasn't printed
    source: str  # the line of code; empty when it wasn't printed
    own: bool  # the project's code, not a library's
    repository_path: str  # of an own frame; empty when the path doesn't tell
    text_line: int  # the index of the line that names this frame


class Role(IntEnum):
    """Why a trace was printed. The higher, the likelier that it is the failure."""

    CLEANUP = 0  # from a destructor or an exit handler
    DUMP = 1  # where a thread happened to be
    LOGGED = 2  # caught, and written to a log
    UNCAUGHT = 3
    REPORTED = 4  # the test runner's own account of a failure


@dataclass(slots=True)
class Trace:
    language: str
    exception: str  # empty when the trace was cut off before it, or the language has none
    message: str
    frames: tuple[Frame, ...]  # outermost first
    first_line: int  # with `last_line`, spans the causes and members too
    last_line: int
    error_line: int  # the line that names the error
    role: Role = Role.UNCAUGHT
    cause: "Trace | None" = None
    members: tuple["Trace", ...] = ()  # of an exception group, or a test's further failed checks

    @property
    def is_cleanup(self) -> bool:
        return self.role is Role.CLEANUP

    @property
    def chain(self) -> list["Trace"]:
        """This trace, its cause, and so on to the root cause."""
        chain = [self]
        while cause := chain[-1].cause:
            chain.append(cause)
        return chain


def join_message(lines: list[str]) -> str:
    return "\n".join(line.rstrip() for line in lines[:MESSAGE_LINES]).strip()


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())


def role_at(lines: list[str], head: int) -> Role:
    """A runner's account of a failure opens with the error, below a title at most."""
    return Role.REPORTED if head <= 6 and sum(map(bool, lines[:head])) <= 2 else Role.UNCAUGHT


def as_one(checks: list[Trace]) -> list[Trace]:
    """The failed checks of a test that carried on after the first, as one trace with members."""
    if len(checks) > 1:
        checks[0].members, checks[0].last_line = tuple(checks[1:]), checks[-1].last_line
    return checks[:1]
