"""pytest's tracebacks, in the styles long, short, auto and line. `--tb=native` is read by `python.py`.

A frame in the short style has its location above the code:

    tests/test_cart.py:21: in test_total
        assert total("tea") == 9

A frame in the long style quotes the whole function, and has its location below:

        def total(item):
    >       return prices[item]
    E       KeyError: 'tea'

    shop/cart.py:12: KeyError
"""

import re

from analysis.traces.model import Frame, Role, Trace
from analysis.traces.parsing import MAX_MESSAGE_LINES, indent_of, join_message
from analysis.traces.paths import make_frame
from analysis.traces.python import CHAIN_LINES, HEADER

# tests/test_cart.py:21: in test_total
# shop/cart.py:12: KeyError
_LOCATION = re.compile(r"(?P<path>(?:[A-Za-z]:)?[^\s:>][^:=]{0,300}+):(?P<line>\d{1,9}):(?: (?P<rest>.*))?$")
# The end of: shop/cart.py, <string>
_FILE_ENDING = re.compile(r"(?:\.\w{1,8}|>)$")
#     async def total(item):
_FUNCTION_DEFINITION = re.compile(r">?\s*+(?:async )?def (?P<name>\w+)")
# What follows the location with --tb=line: KeyError: 'tea'
_ONE_LINE_ERROR = re.compile(r"assert |Failed: |[\w.]*(?:Error|Exception|Exit)(?::|$)")
# 012     >>> total("tea")
_DOCTEST_EXAMPLE = re.compile(r"[\d?]{3,}+ ++>>> ")
# ____ test_total ____
_HEADING = re.compile(r"(?:_{3,}+|={3,}+|-{3,}+) ")
_ERROR_PREFIX = "E   "
_NEXT_ERROR = (_ERROR_PREFIX, *CHAIN_LINES)
# How far below the error a long frame's location is looked for. --showlocals prints variables between.
_MAX_LINES_TO_LOCATION = 500


def read(lines: list[str]) -> list[Trace]:
    reader = _Reader(lines)
    index = 0
    while index < len(lines):
        index = reader.read_at(index) + 1
    return reader.traces


class _Reader:
    """Collects frames until the lines marked "E" complete a trace."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.traces: list[Trace] = []
        self.follows_cause = False  # the previous trace is the cause of the one being read
        self._start_trace(0)

    def _start_trace(self, first_line: int) -> None:
        self.frames: list[Frame] = []
        self.first_line = first_line
        # Of the long frame being read, whose location is still to come:
        self.function = ""
        self.source = ""

    def read_at(self, index: int) -> int:
        """Reads what starts at this line, and returns the index of the last line that it used."""
        line = self.lines[index]
        if not line:
            return index
        if line.startswith(_ERROR_PREFIX):
            return self._read_error(index)
        # A report strips the indent from its first line, so quoted code may start with "def".
        if line.startswith((" ", ">", "def ", "async def ")):
            self._read_quoted_code(line)
        elif line.startswith(CHAIN_LINES):
            self.follows_cause = bool(self.traces)
            self._start_trace(index + 1)
        elif _HEADING.match(line):
            self.follows_cause = False
            self._start_trace(index + 1)
        else:
            location = _match_location(line)
            if location:
                self._read_location(location, index)
        return index

    def _read_quoted_code(self, line: str) -> None:
        """Notes a long frame's function, and the line marked ">" that was running."""
        if not self.function and not self.source:
            definition = _FUNCTION_DEFINITION.match(line)
            if definition:
                self.function = definition["name"]
        if line.startswith(">   "):
            self.source = line[1:].strip()

    def _read_location(self, location: re.Match[str], index: int) -> None:
        rest = location["rest"] or ""
        if rest.startswith("in "):
            self._add_short_frame(location, index)
        elif rest == "DocTestFailure":
            self._add_doctest_failure(location, index)
        elif self.source:
            self._add_long_frame(location, index)
        elif location["path"].endswith(".py") and _ONE_LINE_ERROR.match(rest):
            self._add_one_line_trace(location, index)
        self.function = ""
        self.source = ""

    def _add_short_frame(self, location: re.Match[str], index: int) -> None:
        if not self.frames:
            self.first_line = index
        source = ""
        if index + 1 < len(self.lines) and self.lines[index + 1].startswith("    "):
            source = self.lines[index + 1].strip()
        function = location["rest"].removeprefix("in ")
        self.frames.append(make_frame(location["path"], location["line"], index, function, source))

    def _add_long_frame(self, location: re.Match[str], index: int) -> None:
        self.frames.append(make_frame(location["path"], location["line"], index, self.function, self.source))

    def _add_one_line_trace(self, location: re.Match[str], index: int) -> None:
        exception, message = _split_error([location["rest"]])
        trace = Trace(
            language="python",
            exception=exception,
            message=message,
            frames=(make_frame(location["path"], location["line"], index),),
            first_line=index,
            last_line=index,
            error_line=index,
            role=Role.REPORTED,
        )
        self.traces.append(trace)

    def _add_doctest_failure(self, location: re.Match[str], index: int) -> None:
        """pytest quotes the examples down to the one that failed, then its output, then the location."""
        example_index = max(index - 1, 0)
        for candidate in reversed(range(self.first_line, index)):
            if _DOCTEST_EXAMPLE.match(self.lines[candidate]):
                example_index = candidate
                break
        source = self.lines[example_index].lstrip("0123456789? ")
        output = " ".join(self.lines[example_index + 1 : index][:MAX_MESSAGE_LINES])
        trace = Trace(
            language="python",
            exception="DocTestFailure",
            message=" ".join(output.split()),
            frames=(make_frame(location["path"], location["line"], index, source=source),),
            first_line=example_index,
            last_line=index,
            error_line=example_index,
            role=Role.REPORTED,
        )
        self.traces.append(trace)
        self._start_trace(index + 1)

    def _read_error(self, error_line: int) -> int:
        """Completes a trace with the lines marked "E" that start here, and returns its last line."""
        lines = self.lines
        last_line = error_line
        while last_line + 1 < len(lines) and lines[last_line + 1][:2] in ("E ", "E"):
            last_line += 1
        exception, message = _split_error([line[1:] for line in lines[error_line : last_line + 1]])
        if self.source or not self.frames:
            last_line = self._read_location_below(last_line)

        trace = Trace(
            language="python",
            exception=exception,
            message=message,
            frames=tuple(self.frames),
            first_line=self.first_line if self.frames else error_line,
            last_line=last_line,
            error_line=error_line,
            role=Role.REPORTED,
        )
        if self.follows_cause:
            trace.cause = self.traces.pop()
            trace.first_line = trace.cause.first_line
        self.traces.append(trace)
        self.follows_cause = False
        self._start_trace(last_line + 1)
        return last_line

    def _read_location_below(self, last_error_line: int) -> int:
        """Adds the long frame whose location follows the error, if any. Returns the trace's last line."""
        # If no code was quoted, only the very next line can be the location.
        reach = _MAX_LINES_TO_LOCATION if self.source else 2
        for index in range(last_error_line + 1, min(len(self.lines), last_error_line + reach)):
            line = self.lines[index]
            if line.startswith(_NEXT_ERROR) or _HEADING.match(line):
                break
            location = _match_location(line)
            if location and not (location["rest"] or "").startswith("in "):
                self._add_long_frame(location, index)
                return index
        return last_error_line


def _match_location(line: str) -> re.Match[str] | None:
    location = _LOCATION.match(line)
    if location and _FILE_ENDING.search(location["path"]):
        return location
    return None


def _split_error(error_lines: list[str]) -> tuple[str, str]:
    """Returns the exception and its message, given the error's lines without their "E"."""
    header_index = 0
    # A SyntaxError first quotes the code, indented further than the line that names it.
    if error_lines[0].lstrip().startswith('File "'):
        for index, line in enumerate(error_lines):
            if indent_of(line) < indent_of(error_lines[0]):
                header_index = index
                break

    margin = indent_of(error_lines[header_index])
    message_lines = [line[min(margin, indent_of(line)) :] for line in error_lines[header_index:]]
    if message_lines[0].startswith("assert "):
        return "AssertionError", join_message(message_lines)
    header = HEADER.match(message_lines[0])
    if not header:
        return "", join_message(message_lines)
    message_lines[0] = header["message"] or ""
    return header["exception"], join_message(message_lines)
