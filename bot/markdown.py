"""Markdown in which a stranger's text can't mention, link or format anything: it only ever stands in code."""

from collections.abc import Iterable
from urllib.parse import quote

from analysis.wording import one_line, printable, ticks_around

LONGEST_LINE = 160


def code(text: str, longest: int = LONGEST_LINE) -> str:
    line = one_line(text, longest) or "…"
    ticks = ticks_around(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def fenced(lines: Iterable[str]) -> str:
    text = "\n".join(_cut(printable(line[: LONGEST_LINE * 2].expandtabs(4)).rstrip()) for line in lines)
    ticks = ticks_around(text, 3)
    return f"{ticks}text\n{text}\n{ticks}"


def link(label: str, url: str) -> str:
    """`label` is Markdown already. Without a web address, it stands alone."""
    if not url.startswith(("https://", "http://")):
        return label
    return f"[{label}]({quote(url, safe=':/?#&=%+@,;')})"


def folded(title: str, body: str) -> str:
    return f"<details>\n<summary>{title}</summary>\n\n{body}\n\n</details>"


def _cut(line: str) -> str:
    return line if len(line) <= LONGEST_LINE else f"{line[: LONGEST_LINE - 1]}…"
