"""Small help with the sentences that we show to people."""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def printable(text: str) -> str:
    """Without what could move a cursor, break a line or reverse the text around it."""
    return "".join(character if character.isprintable() else " " for character in text)


def one_line(text: str, longest: int = 200) -> str:
    line = " ".join(printable(text[: longest * 10]).split())
    return line if len(line) <= longest else f"{line[: longest - 1]}…"
