"""Ruby's backtraces, as the interpreter prints them:

    lib/cart.rb:12:in `total': no price (KeyError)
        from checkout.rb:5:in `<main>'

As RSpec does:

    Failure/Error: expect(cart.total).to eq(9)
      expected: 9
           got: 10
    # ./spec/cart_spec.rb:21:in `block (2 levels) in <top (required)>'

And as Minitest does:

    CartTest#test_total [test/cart_test.rb:21]:
    Expected: 9
      Actual: 10
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from analysis.traces.model import Frame, Role, Trace
from analysis.traces.parsing import join_message, outermost_first, role_by_position, strip_lines
from analysis.traces.paths import make_frame

# from checkout.rb:5:in `<main>'
# lib/cart.rb:12:in `total': no price (KeyError)
_FRAME = re.compile(
    r"\s*+(?:# |from )?(?P<path>(?:[A-Za-z]:)?[^\s:]++):(?P<line>\d{1,9})"
    r":in [`'](?P<function>[^']*+)'(?:: (?P<error>.*))?$"
)
# no price (KeyError)
_UNCAUGHT_ERROR = re.compile(r"(?P<message>.*) \((?P<exception>[A-Z][\w:]*+)\)$")
# KeyError: no price
_HEADER = re.compile(r"\s*+(?P<exception>(?>[A-Z]\w*+::)*+[A-Z]\w*+):(?: (?P<message>.*))?$")
# Net::ReadTimeout, KeyError, IOError or OutOfStock, but not the "Expected" of "Expected: 9"
_EXCEPTION_NAME = re.compile(r"::|[a-z](?:Error|Exception)$|^[A-Z]+Error$|^Exception$|^[A-Z][a-z]+[A-Z]")
# CartTest#test_total [test/cart_test.rb:21]:
_MINITEST_LOCATION = re.compile(r"\[(?P<path>(?:[A-Za-z]:)?[^\s:\[]+\.rb):(?P<line>\d{1,9})\]:$")
_RSPEC_LABEL = "Failure/Error:"
_RSPEC_ASSERTION = "RSpec::Expectations::ExpectationNotMetError"  # the console leaves this name out
_MAX_LINES_ABOVE_FRAMES = 200  # how far up the header is looked for


class _QuotedCode(NamedTuple):
    """The failing code, which RSpec quotes above the message."""

    source: str
    label_index: int  # of the line with "Failure/Error:"
    message_start: int


def read(lines: list[str]) -> Iterator[Trace]:
    previous_end = 0
    index = 0
    while index < len(lines):
        frame_line = _FRAME.match(lines[index])
        trace: Trace | None
        if frame_line is None:
            trace = _read_minitest_assertion(lines, index)
        elif frame_line["error"]:
            trace = _read_uncaught(lines, index, frame_line["error"])
        else:
            trace = _read_reported(lines, max(previous_end, index - _MAX_LINES_ABOVE_FRAMES), index)

        if trace:
            yield trace
            index = previous_end = trace.last_line + 1
        else:
            index += 1


def _match_header(line: str) -> re.Match[str] | None:
    """Matches a line that names an exception, such as "KeyError: no price"."""
    header = _HEADER.match(line)
    if header and _EXCEPTION_NAME.search(header["exception"]):
        return header
    return None


def _read_minitest_assertion(lines: list[str], start: int) -> Trace | None:
    """Reads the failed Minitest assertion that starts at this line, if one does."""
    if not lines[start].endswith("]:"):
        return None
    location = _MINITEST_LOCATION.search(lines[start])
    if not location:
        return None
    # Minitest's reports put this line above an exception's backtrace too.
    if start + 1 < len(lines) and _match_header(lines[start + 1]):
        return None

    last_line = start
    while last_line + 1 < len(lines) and lines[last_line + 1]:
        last_line += 1
    return Trace(
        language="ruby",
        exception="",
        message=join_message(lines[start + 1 : last_line + 1]),
        frames=(make_frame(location["path"], location["line"], start),),
        first_line=start,
        last_line=last_line,
        error_line=min(start + 1, last_line),
        role=Role.REPORTED,
    )


def _read_frames(lines: list[str], first_frame: int) -> list[Frame]:
    frames: list[Frame] = []
    for index in range(first_frame, len(lines)):
        match = _FRAME.match(lines[index])
        # A later frame with an error beside it starts another trace.
        if not match or (match["error"] and frames):
            break
        frames.append(make_frame(match["path"], match["line"], index, match["function"]))
    return frames


def _read_uncaught(lines: list[str], first_frame: int, error: str) -> Trace:
    """Reads the interpreter's backtrace. `error` is what stands beside its first frame."""
    frames = _read_frames(lines, first_frame)
    exception = ""
    message = error
    match = _UNCAUGHT_ERROR.match(error)
    if match:
        exception = match["exception"]
        message = match["message"]
    return Trace(
        language="ruby",
        exception=exception,
        message=message,
        frames=outermost_first(frames),
        first_line=first_frame,
        last_line=frames[-1].text_line,
        error_line=first_frame,
    )


def _read_reported(lines: list[str], search_start: int, first_frame: int) -> Trace:
    """Reads the frames from `first_frame` down, and the error above them, up to `search_start`."""
    frames = _read_frames(lines, first_frame)
    # Frames with no error above them only show where a thread was.
    trace = Trace(
        language="ruby",
        exception="",
        message="",
        frames=outermost_first(frames),
        first_line=first_frame,
        last_line=frames[-1].text_line,
        error_line=first_frame,
        role=Role.DUMP,
    )

    code = _find_quoted_code(lines, search_start, first_frame)
    if code:
        search_start = code.message_start
    for index in range(search_start, first_frame):
        header = _match_header(lines[index])
        if header:
            lines_below = strip_lines(lines[index + 1 : first_frame])
            trace.exception = header["exception"]
            trace.message = join_message([header["message"] or "", *lines_below])
            trace.first_line = trace.error_line = index
            trace.role = role_by_position(lines, index)
            break

    if code and code.source:
        trace.frames = outermost_first(_with_source(frames, code.source))
        trace.first_line = code.label_index
        trace.role = Role.REPORTED
        if not trace.exception:
            trace.exception = _RSPEC_ASSERTION
            trace.message = join_message(strip_lines(lines[code.message_start : first_frame]))
            trace.error_line = code.label_index
    return trace


def _find_quoted_code(lines: list[str], search_start: int, first_frame: int) -> _QuotedCode | None:
    for index in reversed(range(search_start, first_frame)):
        line = lines[index].strip()
        if not line.startswith(_RSPEC_LABEL):
            continue
        source = line.removeprefix(_RSPEC_LABEL).strip()
        end = index + 1
        if not source:
            # Code of several lines stands below the label, down to a blank line.
            while end < first_frame and lines[end]:
                end += 1
            source = " ".join(strip_lines(lines[index + 1 : end]))
        return _QuotedCode(source, label_index=index, message_start=end)
    return None


def _with_source(innermost_first: list[Frame], source: str) -> list[Frame]:
    """Returns the frames with the quoted code on the innermost own frame, where RSpec took it from."""
    frames = list(innermost_first)
    for position, frame in enumerate(frames):
        if frame.own:
            frames[position] = frame._replace(source=source)
            break
    return frames
