"""Markdown helpers. A stranger's text only ever stands in code, where it can't mention, link or format."""

from collections.abc import Iterable
from urllib.parse import quote

from analysis.wording import backticks_for, one_line, printable

LONGEST_LINE = 160


def code(text: str, longest: int = LONGEST_LINE) -> str:
    """Inline code, on one line."""
    line = one_line(text, longest) or "…"
    if "`" not in line:
        return f"`{line}`"
    ticks = backticks_for(line, 1)
    return f"{ticks} {line} {ticks}"


def fenced(lines: Iterable[str], longest: int = LONGEST_LINE, language: str = "text") -> str:
    """A block of code, whose lines are cut at `longest` characters."""
    text = "\n".join(_printable_line(line, longest) for line in lines)
    ticks = backticks_for(text, 3)
    return f"{ticks}{language}\n{text}\n{ticks}"


def link(label: str, url: str) -> str:
    """`label` is Markdown already. If `url` is no web address, the label is returned without a link."""
    if not url.startswith(("https://", "http://")):
        return label
    return f"[{label}]({quote(url, safe=':/?#&=%+@,;')})"


def folded(title: str, body: str) -> str:
    return f"<details>\n<summary>{title}</summary>\n\n{body}\n\n</details>"


def _printable_line(line: str, longest: int) -> str:
    start = line[: longest * 2]  # a line may be megabytes long
    start = printable(start.expandtabs(4)).rstrip()
    if len(start) <= longest:
        return start
    return f"{start[: longest - 1]}…"
