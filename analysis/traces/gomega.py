"""Gomega's messages, which put the real error below a heading and among dumps of Go values.

For example, this becomes "Timed out after 5.001s. Expected success, but got an error: no currency":

    Timed out after 5.001s.
    The function passed to Eventually failed at /src/shop/cart_test.go:21 with:
    Expected success, but got an error:
        <*errors.errorString | 0xc000412340>:
        no currency
        {
            s: "no currency",
        }
"""

import re
from collections.abc import Iterator

from analysis.traces.model import Frame
from analysis.traces.parsing import indent_of
from analysis.traces.paths import make_frame

#     <int>: 10
#     <*errors.errorString | 0xc000412340>: {
_VALUE = re.compile(r"\s++<(?P<type>[^|>]++)(?:\|[^>]*+)?>:(?: (?P<value>.*))?$")
# Timed out after 5.001s.
_WAIT_HEADING = re.compile(r"\s*+(?:Timed out|Failed|Context was cancelled.*) after [\d.]++s\.$")
# The function passed to Eventually failed at /src/shop/cart_test.go:21 with:
_FAILED_POLL = re.compile(r"\s*+The function passed to \w++ failed at (?P<path>\S+):(?P<line>\d{1,9}) with:$")
# The types whose dump only repeats their text: *errors.errorString, syscall.Errno
_ERROR_TYPE = re.compile(r"(?i)err|deadline")
_MAX_LINES = 12


def is_gomega_message(lines: list[str]) -> bool:
    return any(_VALUE.match(line) or _WAIT_HEADING.match(line) for line in lines)


def read_message(lines: list[str]) -> str:
    """Returns the message in one line, with an error's text in place of its dump, and no structs."""
    kept = list(_without_dumps(lines))
    return " ".join(kept[:_MAX_LINES])


def poll_frames(lines: list[str], first_line: int) -> tuple[Frame, ...]:
    """Returns the frame of the check that failed inside a polled function, if one is named."""
    for index, line in enumerate(lines, first_line):
        poll = _FAILED_POLL.match(line)
        if poll:
            return (make_frame(poll["path"], poll["line"], index),)
    return ()


def _without_dumps(lines: list[str]) -> Iterator[str]:
    dump_indent: int | None = None  # of the line that opened the struct or list that is being passed over
    for line in lines:
        text = line.strip()
        if dump_indent is not None:
            if text in ("}", "]") and indent_of(line) <= dump_indent:
                dump_indent = None
            continue

        value = _VALUE.match(line)
        opens_dump = text == "{" or bool(value and text.endswith(("{", "[")))
        if opens_dump:
            dump_indent = indent_of(line)
        if value:
            yield from _short_value(value["type"].strip(), value["value"] or "")
        elif text and not opens_dump and not _FAILED_POLL.match(line):
            yield text


def _short_value(type_name: str, value: str) -> Iterator[str]:
    """Yields a plain value with its type. Of a struct only the type is kept, and of an error nothing."""
    is_plain = bool(value) and not value.startswith(("{", "["))
    if is_plain:
        yield f"<{type_name}>: {value}"
    elif not _ERROR_TYPE.search(type_name):
        yield f"<{type_name}>"
