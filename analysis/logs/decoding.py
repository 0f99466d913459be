"""Turns a stream of bytes into blocks of clean lines: no timestamps, colour, NULs or progress bars.

In a block every line is *preceded* by "\\n", so that "\\n" in a pattern means the start of a line.
Work is done on whole blocks, since a Python call for each line would cost more than all the rest.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from itertools import chain
from typing import BinaryIO

from analysis.limits import KB, LOG_BYTES, LOG_LINE_BYTES, MB
from analysis.results import Unreadable
from analysis.text import decode_chunks

BLOCK_BYTES = 128 * KB

_STAMP = r"2...-..-..T..:..:..\........Z"  # dots match a third faster than digits
_TIMESTAMP = re.compile(rf"\n{_STAMP} ?", re.ASCII)
# `gh run view --log` puts the job and the step first.
_COLUMNS = re.compile(rf"\n[^\t\n]++\t[^\t\n]++\t(?:{_STAMP} ?)?", re.ASCII)
_FIRST_STAMP = re.compile(rf"\n([^\t\n]++\t[^\t\n]++\t)?({_STAMP})", re.ASCII)
# Colour, then the two ways that its escape character is spoilt by copying.
_ESCAPES = (
    ("\x1b", re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[()][A-Z\d]|[78])")),
    ("^", re.compile(r"\^\[\[[\d;?]*+[A-Za-z]")),
    ("\ufffd", re.compile(r"\ufffd\[[\d;]*+[mK]")),
)


class Decoder:
    def __init__(self, stream: BinaryIO) -> None:
        self.started_at: datetime | None = None
        self._stream = stream
        self._timestamp: re.Pattern[str] | None = None

    def blocks(self) -> Iterator[str]:
        unended = "\n"
        for text in self._texts():
            text = unended + text
            last = text.rfind("\n")
            unended = _shorten_unended(text[last:])
            if last:
                yield self._clean(text[:last])
        if unended != "\n":
            yield self._clean(unended)

    def _texts(self) -> Iterator[str]:
        chunks = self._chunks()
        first = next(chunks, b"")
        while len(first) < 4 * KB and (more := next(chunks, b"")):
            first += more
        old_mac = b"\n" not in first and len(first) < BLOCK_BYTES
        for text in decode_chunks(chain([first], chunks)):
            text = text.replace("\0", "")
            yield text.replace("\r", "\n") if old_mac else text

    def _chunks(self) -> Iterator[bytes]:
        size = 0
        for chunk in iter(partial(self._stream.read, BLOCK_BYTES), b""):
            size += len(chunk)
            if size > LOG_BYTES:
                raise Unreadable(f"The log is larger than the limit of {LOG_BYTES // MB} MB.")
            yield chunk

    def _clean(self, text: str) -> str:
        text = text.replace("\ufeff", "") if "\ufeff" in text else text
        for sign, escape in _ESCAPES:
            if sign in text:
                text = escape.sub("", text)
        if "\xa0" in text:
            text = "\n".join([_with_plain_spaces(line) for line in text.split("\n")])
        if self._timestamp is None and (first := _FIRST_STAMP.search(text)):
            self._timestamp = _COLUMNS if first[1] else _TIMESTAMP
            self.started_at = _time(first[2])
        if self._timestamp:
            text = self._timestamp.sub("\n", text)
        if "\r" in text:
            text = text.replace("\r\n", "\n").removesuffix("\r")
        if "\r" in text:
            text = "\n".join([_as_last_drawn(line) for line in text.split("\n")])
        return _cut_long_lines(text)


def _time(stamp: str) -> datetime | None:
    try:
        return datetime.fromisoformat(stamp)
    except ValueError:
        return None


def _with_plain_spaces(line: str) -> str:
    """Copying from a web page makes all of a line's spaces no-break. A test's name may mean a few."""
    return line if " " in line else line.replace("\xa0", " ")


def _as_last_drawn(line: str) -> str:
    """A progress bar redraws its line after each carriage return."""
    return line.rstrip("\r").rpartition("\r")[2]


def _shorten_unended(line: str) -> str:
    """Keeps a line that spans blocks from growing. Room is left for what cleaning takes out."""
    if len(line) <= 2 * LOG_LINE_BYTES:
        return line
    return "\n" + _as_last_drawn(line[1:])[: 2 * LOG_LINE_BYTES] + "\r" * line.endswith("\r")


def _cut_long_lines(text: str) -> str:
    start = 0
    while len(text) - start > LOG_LINE_BYTES + 1:
        limit = start + LOG_LINE_BYTES + 1
        if (last := text.rfind("\n", start + 1, limit + 1)) > 0:
            start = last
        else:
            end = text.find("\n", limit)
            text, start = text[:limit] + (text[end:] if end > 0 else ""), limit
    return text
