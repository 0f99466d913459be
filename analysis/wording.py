"""Formats numbers and users' text for the sentences that we show to people."""

import re

# Where a sentence names a test. The name is a stranger's text, so each medium escapes it and puts it in.
TEST = "{test}"


def count(number: int, noun: str) -> str:
    """Returns a phrase such as "1 run" or "1,200 runs"."""
    if number == 1:
        return f"{number:,} {noun}"
    return f"{number:,} {noun}s"


def first_of_tests(number: int) -> str:
    """Returns a phrase that names one of so many tests, such as "{test} and 2 more tests"."""
    if number == 1:
        return TEST
    return f"{TEST} and {count(number - 1, 'more test')}"


def percent(share: float) -> str:
    """Formats a share as a percentage. It says "0%" only for none, and "100%" only for all."""
    if 0 < share < 0.0005:
        return "<0.1%"
    if 0 < share < 0.0995:
        return f"{share:.1%}"
    if 0.995 <= share < 1:
        return ">99%"
    return f"{share:.0%}"


def printable(text: str, replacement: str = " ") -> str:
    """Replaces each character that could move a cursor, break a line or reverse the text around it."""
    characters = []
    for character in text:
        if character.isprintable():
            characters.append(character)
        else:
            characters.append(replacement)
    return "".join(characters)


def one_line(text: str, longest: int = 200) -> str:
    """Returns the start of the text as a single line of at most `longest` characters."""
    start = text[: longest * 10]  # enough to fill the line even if most of it is white space
    line = " ".join(printable(start).split())
    if len(line) <= longest:
        return line
    return f"{line[: longest - 1]}…"


def backticks_for(text: str, least: int) -> str:
    """Returns at least `least` backticks to put around Markdown code: more than the text has in a row."""
    length = least
    for backticks in re.findall("`+", text):
        length = max(length, len(backticks) + 1)
    return "`" * length
