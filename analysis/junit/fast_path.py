"""Reads sequences of simple passed cases without the XML parser. They are most of a large report.

A simple case has a class, a name, a time and nothing else:

    <testcase classname="shop.CartTest" name="total" time="0.012"/>

The XML parser calls into Python twice for each element. Splitting a sequence of such cases at its
quotes costs a quarter of that. The pattern matches only what is well-formed and needs no unescaping.
"""

import re
from typing import NamedTuple

_VALUE = r'"[^"<&\t\r\n]*+"'
_SPACE = r"[ \t\r\n]*+"


def _sequence_pattern(first_attribute: str, second_attribute: str) -> str:
    """Returns a pattern for three cases or more, without the opening "<testcase " of the first."""
    attributes = f"{first_attribute}={_VALUE} {second_attribute}={_VALUE} time={_VALUE}"
    case = f"{attributes}(?: ?/>|>{_SPACE}</testcase>)"
    return f"{case}(?>{_SPACE}<testcase {case}){{2,}}+"


_CLASS_FIRST = _sequence_pattern("classname", "name")
_NAME_FIRST = _sequence_pattern("name", "classname")
# The search is quick only if the pattern starts with fixed text. A match may lie inside a comment or
# CDATA, which only the XML parser can tell.
SIMPLE_CASES = re.compile(f"<testcase (?:{_CLASS_FIRST}|{_NAME_FIRST})".encode())


class SimpleCases(NamedTuple):
    layout: str  # the names of the attributes, in order
    classnames: list[str]
    names: list[str]
    times: list[str]


def read_simple_cases(xml: bytes) -> SimpleCases:
    """Returns the attributes of the cases that `SIMPLE_CASES` matched."""
    # Each case has six quotes, so every sixth piece is a value of the same attribute.
    pieces = xml.decode().split('"')
    first_values = pieces[1::6]
    second_values = pieces[3::6]
    times = pieces[5::6]
    if xml.startswith(b"<testcase name"):
        return SimpleCases("name classname time", classnames=second_values, names=first_values, times=times)
    return SimpleCases("classname name time", classnames=first_values, names=second_values, times=times)
