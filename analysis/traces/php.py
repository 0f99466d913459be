"""PHP's uncaught exceptions:

    PHP Fatal error:  Uncaught RuntimeException: no price in /src/Cart.php:12
    Stack trace:
    #0 /src/checkout.php(5): Shop\\Cart->total()
    #1 {main}

And PHPUnit's failures, whose stack is a list of files and lines:

    1) Shop\\CartTest::testTotal
    RuntimeException: no price

    /src/Cart.php:12
    /tests/CartTest.php:21
"""

import re

from analysis.traces.model import Frame, Role, Trace
from analysis.traces.parsing import join_message, outermost_first
from analysis.traces.paths import make_frame

# PHP Fatal error:  Uncaught RuntimeException: no price in /src/Cart.php:12
# Next LogicException: no total in /src/Cart.php:15
_UNCAUGHT_HEADER = re.compile(
    r"(?:.{0,80}?Uncaught |Next )?(?P<exception>[A-Z][\w\\]*+)(?:: (?P<message>.*))?"
    r" in (?P<path>\S+\.php):(?P<line>\d{1,9})$"
)
# #0 /src/checkout.php(5): Shop\Cart->total()
_UNCAUGHT_CALL = re.compile(
    r"#\d++ (?:(?P<path>\S+\.php)\((?P<line>\d{1,9})\)|\[internal function\]): (?P<function>[^(]*+)"
    r"|#\d++ \{main\}"
)
# 1) Shop\CartTest::testTotal
#  ✘ Applies a discount          (with --testdox)
_PHPUNIT_TITLE = re.compile(r"(?:\d++\) )?[\w\\]++::\w++(?: with data set .*)?$|Caused by$|\s*+✘ ")
# RuntimeException: no price
_PHPUNIT_HEADER = re.compile(
    r"(?P<exception>(?>[A-Z]\w*+\\)++\w++|(?=[A-Z])\w*(?:Exception|Error)): ?(?P<message>.*)"
)
# /tests/CartTest.php:21
_PHPUNIT_FRAME = re.compile(r"[\s│]*+(?P<path>\S+\.php):(?P<line>\d{1,9})$")
_PHPUNIT_ASSERTION = "PHPUnit\\Framework\\ExpectationFailedException"  # the console leaves this name out
_MAX_LINES_ABOVE_FRAMES = 200  # how far up the title is looked for


def read(lines: list[str]) -> list[Trace]:
    traces: list[Trace] = []
    previous: Trace | None = None  # the error that was read last, which may itself be a cause
    previous_end = 0
    index = 0
    while index < len(lines):
        line = lines[index]
        header = _UNCAUGHT_HEADER.match(line) if " in " in line else None
        if header:
            trace = _read_uncaught(lines, index, header)
            # PHP prints a cause first, and then the exception that wraps it.
            if traces and line.startswith("Next "):
                trace.cause = traces.pop()
                trace.first_line = trace.cause.first_line
            traces.append(trace)
        elif _PHPUNIT_FRAME.match(line):
            trace = _read_phpunit_failure(lines, max(previous_end, index - _MAX_LINES_ABOVE_FRAMES), index)
            # PHPUnit prints them the other way round.
            if previous and trace.first_line > 0 and lines[trace.first_line - 1] == "Caused by":
                previous.cause = trace
                traces[-1].last_line = trace.last_line
            else:
                traces.append(trace)
        else:
            index += 1
            continue
        previous = trace
        index = previous_end = trace.last_line + 1
    return traces


def _read_uncaught(lines: list[str], header_index: int, header: re.Match[str]) -> Trace:
    frames = [make_frame(header["path"], header["line"], header_index)]
    last_line = header_index
    if header_index + 1 < len(lines) and lines[header_index + 1] == "Stack trace:":
        last_line += 1
    for index in range(last_line + 1, len(lines)):
        call = _UNCAUGHT_CALL.match(lines[index])
        if not call:
            break
        last_line = index
        # A line names the function that was called, which is the one that the previous frame is in.
        if call["function"] and not frames[-1].function:
            frames[-1] = frames[-1]._replace(function=call["function"])
        if call["path"]:
            frames.append(make_frame(call["path"], call["line"], index))
    return Trace(
        language="php",
        exception=header["exception"],
        message=header["message"] or "",
        frames=outermost_first(frames),
        first_line=header_index,
        last_line=last_line,
        error_line=header_index,
    )


def _read_phpunit_failure(lines: list[str], search_start: int, first_frame: int) -> Trace:
    """Reads the frames from `first_frame` down, and the error above them, up to `search_start`."""
    frames: list[Frame] = []
    for index in range(first_frame, len(lines)):
        match = _PHPUNIT_FRAME.match(lines[index])
        if not match:
            break
        frames.append(make_frame(match["path"], match["line"], index))

    header_index = _find_phpunit_header(lines, search_start, first_frame)
    message_lines = [line.lstrip(" │") for line in lines[header_index:first_frame]]
    exception = _PHPUNIT_ASSERTION
    if message_lines:
        header = _PHPUNIT_HEADER.match(message_lines[0])
        if header:
            exception = header["exception"]
            message_lines[0] = header["message"]
    return Trace(
        language="php",
        exception=exception,
        message=join_message(message_lines),
        frames=outermost_first(frames),
        first_line=header_index,
        last_line=frames[-1].text_line,
        error_line=header_index,
        role=Role.REPORTED,
    )


def _find_phpunit_header(lines: list[str], search_start: int, first_frame: int) -> int:
    """Returns the index of the first line of text below the failure's title."""
    header_index = search_start
    for index in reversed(range(search_start, first_frame)):
        if _PHPUNIT_TITLE.match(lines[index]):
            header_index = index + 1
            break
    while header_index < first_frame and not lines[header_index].strip(" │"):
        header_index += 1
    return header_index
