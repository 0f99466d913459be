"""Finds runs of plain cases: passes with two names and a time, which are most of a large report.

The XML parser calls into Python twice for each element. Cutting such a run at its quotes costs a
quarter of that. The pattern takes only what is well-formed and needs no unescaping.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_VALUE = r'"[^"<&\t\r\n]*+"'
_SPACE = r"[ \t\r\n]*+"


def _run_of(*attributes: str) -> str:
    """Three cases or more, less their common start, which the pattern needs up front to be quick."""
    case = " ".join(f"{name}={_VALUE}" for name in attributes) + f"(?: ?/>|>{_SPACE}</testcase>)"
    return f"{case}(?:{_SPACE}<testcase {case}){{2,}}+"


_RUN = re.compile(
    f"<testcase (?:{_run_of('classname', 'name', 'time')}|{_run_of('name', 'classname', 'time')})".encode()
)


class PlainCases(NamedTuple):
    layout: str
    classnames: list[str]
    names: list[str]
    times: list[str]


def find_runs(chunk: bytes) -> Iterator[tuple[int, int]]:
    """Where each starts and ends. It may be inside a comment or CDATA: only the parser can tell."""
    return (run.span() for run in _RUN.finditer(chunk))


def read_run(run: bytes) -> PlainCases:
    pieces = run.decode().split('"')
    first, second, times = pieces[1::6], pieces[3::6], pieces[5::6]
    if run.startswith(b"<testcase name"):
        return PlainCases("name classname time", second, first, times)
    return PlainCases("classname name time", first, second, times)
