"""Prints text that came from logs, or from a server, so that it can't command the terminal."""

import sys
from typing import TextIO

from analysis.wording import printable


def harmless(text: str) -> str:
    """Return the text with its line breaks, but with a space for every other control character."""
    return "\n".join(printable(line) for line in text.split("\n"))


def write(text: str, stream: TextIO | None = None) -> None:
    """Print the text and a line break, by default on standard output."""
    stream = stream or sys.stdout
    # A test's name may hold what the terminal's encoding lacks.
    encoding = getattr(stream, "encoding", None) or "utf-8"
    stream.write(harmless(text).encode(encoding, "replace").decode(encoding) + "\n")
    stream.flush()
