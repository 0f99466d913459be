"""Small help with the sentences that we show to people."""

import re


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def percent(share: float) -> str:
    """Never rounds something to nothing, or nearly all to all."""
    if 0 < share < 0.0005:
        return "<0.1%"
    if 0.995 <= share < 1:
        return ">99%"
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"


def printable(text: str) -> str:
    """Without what could move a cursor, break a line or reverse the text around it."""
    return "".join(character if character.isprintable() else " " for character in text)


def one_line(text: str, longest: int = 200) -> str:
    line = " ".join(printable(text[: longest * 10]).split())
    return line if len(line) <= longest else f"{line[: longest - 1]}…"


def ticks_around(text: str, least: int) -> str:
    """A run of backticks that nothing in the text can close, for Markdown code."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
