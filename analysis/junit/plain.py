"""Finds runs of plain cases: passes with two names and a time, which are most of a large report.

The XML parser calls into Python twice for each element. Cutting such a run at its quotes costs a
quarter of that. The pattern takes only what is well-formed and needs no unescaping.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_VALUE = r'"[^"<&\t\r\n]*+"'
_TIME = r'time="[0-9]{1,9}+(?:\.[0-9]*+)?"'
_SPACE = r"[ \t\r\n]*+"


def _run_of(first: str, second: str) -> str:
    """Three cases or more, less their common start, which the pattern needs up front to be quick."""
    case = f"{first}={_VALUE} {second}={_VALUE} {_TIME}(?: ?/>|>{_SPACE}</testcase>)"
    return f"{case}(?:{_SPACE}<testcase {case}){{2,}}+"


_RUN = re.compile(f"<testcase (?:{_run_of('classname', 'name')}|{_run_of('name', 'classname')})".encode())


class _Seconds(dict[str, float]):
    """The same few thousand times come up in every report, and a look-up is quicker than `float`."""

    def __missing__(self, time: str) -> float:
        if len(self) > 50_000:
            self.clear()
        seconds = self[time] = float(time)
        return seconds


_seconds = _Seconds().__getitem__


class PlainCases(NamedTuple):
    layout: str
    classnames: list[str]
    names: list[str]
    seconds: list[float]


def find_runs(chunk: bytes) -> Iterator[tuple[int, int]]:
    """Where each starts and ends. It may be inside a comment or CDATA: only the parser can tell."""
    return (run.span() for run in _RUN.finditer(chunk))


def read_run(run: bytes) -> PlainCases:
    pieces = run.decode().split('"')
    first, second, seconds = pieces[1::6], pieces[3::6], list(map(_seconds, pieces[5::6]))
    if run.startswith(b"<testcase name"):
        return PlainCases("name classname time", second, first, seconds)
    return PlainCases("classname name time", first, second, seconds)
