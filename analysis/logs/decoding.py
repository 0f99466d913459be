"""Turns a stream of bytes into blocks of clean lines: no timestamps, colour, NULs or progress bars.

In a block every line is *preceded* by "\\n", so that "\\n" in a pattern means the start of a line.
Work is done on whole blocks, since a Python call for each line would cost more than all the rest.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import chain
from typing import BinaryIO

from analysis.limits import KB, LOG_BYTES, LOG_LINE_BYTES, MB
from analysis.results import Unreadable
from analysis.text import decode_chunks

BLOCK_BYTES = 128 * KB
_SAMPLE_BYTES = 4 * KB  # at least this much is looked at to tell how lines end
# How much of a line that spans blocks is kept. Cleaning shortens it, so this is above the limit.
_MAX_UNFINISHED_LINE = 2 * LOG_LINE_BYTES

# 2026-01-06T08:12:35.0000000Z
STAMP = r"2...-..-..T..:..:..\........Z"  # dots match a third faster than digits
_TIMESTAMP = re.compile(rf"\n{STAMP} ?", re.ASCII)
# `gh run view --log` puts the job and the step first: test<TAB>Run pytest<TAB>2026-01-06T08:12:35.0000000Z
_COLUMNS_AND_TIMESTAMP = re.compile(rf"\n[^\t\n]++\t[^\t\n]++\t(?:{STAMP} ?)?", re.ASCII)
_FIRST_TIMESTAMP = re.compile(rf"\n(?P<columns>[^\t\n]++\t[^\t\n]++\t)?(?P<time>{STAMP})", re.ASCII)
# ESC[1;31m. Nearly all escape sequences are colours, and this pattern is twice as fast as the general one.
_COLOUR = re.compile(r"\x1b\[[0-9;]*+m")
# Terminal escape sequences, by their first character. Copying a log can turn ESC into "^[" or U+FFFD.
_ESCAPE_SEQUENCES = {
    # ESC[2K
    "\x1b": re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[()][A-Z\d]|[78])"),
    # ^[[1;31m
    "^": re.compile(r"\^\[\[[\d;?]*+[A-Za-z]"),
    "\ufffd": re.compile(r"\ufffd\[[\d;]*+[mK]"),
}


def read_blocks(stream: BinaryIO) -> Iterator[str]:
    """Yields the log as blocks of whole lines, which are yet to be cleaned."""
    unfinished_line = "\n"
    for chunk in _read_text(stream):
        text = unfinished_line + chunk
        last_newline = text.rfind("\n")
        unfinished_line = _shorten_unfinished_line(text[last_newline:])
        if last_newline > 0:
            yield text[:last_newline]
    if unfinished_line != "\n":
        yield unfinished_line


def _read_text(stream: BinaryIO) -> Iterator[str]:
    """Yields the log as pieces of text without NULs. A piece may end in the middle of a line."""
    chunks = _read_bytes(stream)
    sample = b""
    for chunk in chunks:
        sample += chunk
        if len(sample) >= _SAMPLE_BYTES:
            break
    # A whole block without a newline is more likely to be a progress bar.
    lines_end_with_carriage_return = b"\n" not in sample and len(sample) < BLOCK_BYTES
    for text in decode_chunks(chain([sample], chunks)):
        if lines_end_with_carriage_return:
            text = text.replace("\r", "\n")
        if "\0" in text:
            text = text.replace("\0", "")
        yield text


def _read_bytes(stream: BinaryIO) -> Iterator[bytes]:
    size = 0
    while True:
        chunk = stream.read(BLOCK_BYTES)
        if not chunk:
            return
        size += len(chunk)
        if size > LOG_BYTES:
            raise Unreadable(f"The log is larger than the limit of {LOG_BYTES // MB} MB.")
        yield chunk


class Cleaner:
    """Cleans the blocks of one job's log. Afterwards, `started_at` holds its first timestamp."""

    def __init__(self) -> None:
        self.started_at: datetime | None = None
        self._timestamp_pattern: re.Pattern[str] | None = None

    def clean(self, text: str) -> str:
        """Cleans a block. Each `in` test spares a slower pass over a block that doesn't need it."""
        if "\ufeff" in text:  # logs that were joined together keep their byte-order marks
            text = text.replace("\ufeff", "")
        text = remove_escape_sequences(text)
        if "\xa0" in text:
            text = "\n".join([_restore_spaces(line) for line in text.split("\n")])
        text = self._remove_timestamps(text)
        if "\r" in text:
            text = text.replace("\r\n", "\n").removesuffix("\r")
        text = _remove_padding(text)
        if "\r" in text:
            text = "\n".join([_last_redraw(line) for line in text.split("\n")])
        return _cut_long_lines(text)

    def _remove_timestamps(self, text: str) -> str:
        """Removes each line's timestamp. The log's first one decides the layout and sets `started_at`."""
        if self._timestamp_pattern is None:
            first = _FIRST_TIMESTAMP.search(text)
            if first is None:
                return text
            self.started_at = _parse_time(first["time"])
            self._timestamp_pattern = _COLUMNS_AND_TIMESTAMP if first["columns"] else _TIMESTAMP
        return self._timestamp_pattern.sub("\n", text)


def remove_escape_sequences(text: str) -> str:
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    for first_character, pattern in _ESCAPE_SEQUENCES.items():
        if first_character in text:
            text = pattern.sub("", text)
    return text


def _parse_time(timestamp: str) -> datetime | None:
    try:
        return datetime.fromisoformat(timestamp)
    except ValueError:
        return None


def _restore_spaces(line: str) -> str:
    """Makes no-break spaces ordinary, in a line that has no others.

    Copying from a web page makes all of a line's spaces no-break. Where a line has both kinds, they
    may be meant, as part of a test's name.
    """
    if " " in line:
        return line
    return line.replace("\xa0", " ")


def _remove_padding(text: str) -> str:
    """Removes the spaces that copying from a terminal adds to the end of each line.

    A runner's own are kept where they can be told apart, so that the log reads exactly like the original.
    """
    if not _most_lines_end_with_a_space(text):
        return text
    text = text.replace(" \n", "\n").removesuffix(" ")
    if not _most_lines_end_with_a_space(text):
        return text
    # The lines were filled up to the width of the window.
    return "\n".join([line.rstrip(" ") for line in text.split("\n")])


def _most_lines_end_with_a_space(text: str) -> bool:
    padded_lines = text.count(" \n")
    if text.endswith(" "):
        padded_lines += 1
    return padded_lines > 0 and padded_lines > text.count("\n") / 2


def _last_redraw(line: str) -> str:
    """Returns the last state of a line that a progress bar redrew after each carriage return."""
    return line.rstrip("\r").rpartition("\r")[2]


def _shorten_unfinished_line(line: str) -> str:
    """Keeps a line that spans many blocks from growing without limit. The line starts with a newline."""
    if len(line) <= _MAX_UNFINISHED_LINE:
        return line
    shortened = "\n" + _last_redraw(line[1:])[:_MAX_UNFINISHED_LINE]
    if line.endswith("\r"):
        shortened += "\r"  # the next block may redraw the line
    return shortened


def _cut_long_lines(text: str) -> str:
    """Cuts each line of a block to the limit, jumping ahead by that limit so as not to visit every line."""
    line_start = 0  # the position of the newline before a line
    while len(text) - line_start > LOG_LINE_BYTES + 1:
        limit = line_start + LOG_LINE_BYTES + 1
        last_newline = text.rfind("\n", line_start + 1, limit + 1)
        if last_newline > 0:
            line_start = last_newline
            continue
        line_end = text.find("\n", limit)
        if line_end < 0:
            return text[:limit]
        text = text[:limit] + text[line_end:]
        line_start = limit
    return text
