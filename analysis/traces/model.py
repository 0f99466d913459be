"""What a trace is, whatever its language. Line indexes count from 0 in `text.split("\\n")`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple


class Frame(NamedTuple):
    """One call in a stack."""

    path: str  # as printed, with forward slashes
    function: str  # empty when it wasn't printed
    line: int  # in the source file; 0 when it wasn't printed
    source: str  # the line of code; empty when it wasn't printed
    own: bool  # True for the project's own code, False for a library's
    repository_path: str  # where an own frame's file is in the repository; empty when `path` doesn't tell
    text_line: int  # the index of the line of text that names this frame


class Role(IntEnum):
    """Why a trace was printed. The higher the value, the more likely that the trace is the failure."""

    CLEANUP = 0  # raised in a destructor or an exit handler
    DUMP = 1  # no error: it shows where a thread happened to be
    LOGGED = 2  # caught, and written to a log
    UNCAUGHT = 3  # nothing caught it
    REPORTED = 4  # the test runner printed it as the reason why a test failed


@dataclass(slots=True)
class Trace:
    """An error with its stack, and where it stands in the text."""

    language: str
    exception: str  # empty when the trace was cut off before it, or the language has none
    message: str
    frames: tuple[Frame, ...]  # outermost first
    first_line: int  # the lines from here to `last_line` include the causes and members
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
        cause = self.cause
        while cause:
            chain.append(cause)
            cause = cause.cause
        return chain

    def with_frames_rewritten(self, rewrite: Callable[[Frame], Frame]) -> "Trace":
        """Returns a copy in which `rewrite` has replaced every frame, also of the causes and members."""
        *wrappers, root_cause = self.chain
        copy = root_cause._rewritten(rewrite, cause=None)
        for error in reversed(wrappers):
            copy = error._rewritten(rewrite, cause=copy)
        return copy

    def _rewritten(self, rewrite: Callable[[Frame], Frame], cause: "Trace | None") -> "Trace":
        frames = tuple(rewrite(frame) for frame in self.frames)
        members = tuple(member.with_frames_rewritten(rewrite) for member in self.members)
        return replace(self, frames=frames, cause=cause, members=members)
