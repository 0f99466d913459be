"""pytest's tracebacks, in the styles long, short, auto and line. `--tb=native` is Python's own."""

import re
from collections.abc import Iterator

from analysis.traces.model import MESSAGE_LINES, Frame, Role, Trace, indent_of, join_message
from analysis.traces.paths import frame_at
from analysis.traces.python import EXCEPTION, LINKS

# "shop/cart.py:12: in total" above a short entry; "shop/cart.py:12: KeyError" below a long one.
_LOCATION = re.compile(r"((?:[A-Za-z]:)?[^\s:>][^:=]{0,300}+):(\d{1,9}):(?: (.*))?$")
_FILE = re.compile(r"(?:\.\w{1,8}|>)$")
_DEF = re.compile(r">?\s*+(?:async )?def (\w+)")
_ONE_LINE_ERROR = re.compile(r"assert |Failed: |[\w.]*(?:Error|Exception|Exit)(?::|$)")
_EXAMPLE = re.compile(r"[\d?]{3,}+ ++>>> ")
_SECTION = re.compile(r"(?:_{3,}+|={3,}+|-{3,}+) ")


def read(lines: list[str]) -> Iterator[Trace]:
    reader = _Reader(lines)
    at = 0
    while at < len(lines):
        at = reader.take(at) + 1
    return iter(reader.traces)


class _Reader:
    """Collects frames until the lines marked "E" close a trace."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.traces: list[Trace] = []
        self.linked = False
        self._restart(0)

    def _restart(self, at: int) -> None:
        self.frames: list[Frame] = []
        self.start = at
        self.function = self.source = ""  # of the long entry being read

    def take(self, at: int) -> int:
        """Reads what starts at this line, and returns the last line that it used."""
        line = self.lines[at]
        if not line:
            return at
        if line.startswith("E   "):
            return self._error(at)
        if line[0] in " >" or line.startswith(("def ", "async def ")):  # a report strips its first line
            if not self.function and not self.source and (defined := _DEF.match(line)):
                self.function = defined[1]
            if line.startswith(">   "):
                self.source = line[1:].strip()
        elif line.startswith(LINKS):
            self.linked = bool(self.traces)
            self._restart(at + 1)
        elif _SECTION.match(line):
            self.linked = False
            self._restart(at + 1)
        elif where := _location(line):
            self._locate(where, at)
        return at

    def _locate(self, where: re.Match[str], at: int) -> None:
        path, number, rest = where[1], where[2], where[3] or ""
        if rest.startswith("in "):
            if not self.frames:
                self.start = at
            below = self.lines[at + 1] if at + 1 < len(self.lines) else ""
            source = below.strip() if below.startswith("    ") else ""
            self.frames.append(frame_at(path, rest[3:], number, at, source))
        elif rest == "DocTestFailure":
            self._doctest(path, number, at)
        elif self.source:
            self.frames.append(frame_at(path, self.function, number, at, self.source))
        elif path.endswith(".py") and _ONE_LINE_ERROR.match(rest):
            exception, message = _split([rest])
            frames = (frame_at(path, "", number, at),)
            self.traces.append(Trace("python", exception, message, frames, at, at, at, Role.REPORTED))
        self.function = self.source = ""

    def _doctest(self, path: str, number: str, at: int) -> None:
        """The examples are quoted down to the one that failed. Then comes what it printed."""
        examples = [each for each in range(self.start, at) if _EXAMPLE.match(self.lines[each])]
        last = examples[-1] if examples else max(at - 1, 0)
        said = " ".join(" ".join(self.lines[last + 1 : at][:MESSAGE_LINES]).split())
        frames = (frame_at(path, "", number, at, self.lines[last].lstrip("0123456789? ")),)
        self.traces.append(Trace("python", "DocTestFailure", said, frames, last, at, last, Role.REPORTED))
        self._restart(at + 1)

    def _error(self, first: int) -> int:
        lines, last = self.lines, first
        while last + 1 < len(lines) and lines[last + 1][:2] in ("E ", "E"):
            last += 1
        exception, message = _split([line[1:] for line in lines[first : last + 1]])
        if (self.source or not self.frames) and (below := self._location_below(last)):
            where, last = below
            self.frames.append(frame_at(where[1], self.function, where[2], last, self.source))
        start = self.start if self.frames else first
        trace = Trace("python", exception, message, tuple(self.frames), start, last, first, Role.REPORTED)
        if self.linked:
            trace.cause = self.traces.pop()
            trace.first_line = trace.cause.first_line
        self.traces.append(trace)
        self.linked = False
        self._restart(last + 1)
        return last

    def _location_below(self, last: int) -> tuple[re.Match[str], int] | None:
        """A long entry names its file after the error, and after any local variables."""
        for at in range(last + 1, min(len(self.lines), last + (500 if self.source else 2))):
            line = self.lines[at]
            if line.startswith(("E   ", *LINKS)) or _SECTION.match(line):
                break
            if (where := _location(line)) and not (where[3] or "").startswith("in "):
                return where, at
        return None


def _location(line: str) -> re.Match[str] | None:
    where = _LOCATION.match(line)
    return where if where and _FILE.search(where[1]) else None


def _split(error: list[str]) -> tuple[str, str]:
    """The exception and its message. A SyntaxError quotes the code first, indented."""
    head = 0
    if error[0].lstrip().startswith('File "'):
        head = next((at for at, line in enumerate(error) if indent_of(line) < indent_of(error[0])), 0)
    depth = indent_of(error[head])
    first, *rest = (line[min(depth, indent_of(line)) :] for line in error[head:])
    if first.startswith("assert "):
        return "AssertionError", join_message([first, *rest])
    if named := EXCEPTION.match(first):
        return named[1], join_message([named[2] or "", *rest])
    return "", join_message([first, *rest])
