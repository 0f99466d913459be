"""A message, apart from how any service shows it. All of its text is plain: none of it is ever markup."""

from dataclasses import asdict, dataclass, field
from datetime import date
from enum import StrEnum
from typing import Any, Self

from analysis.wording import one_line

Json = dict[str, Any]

LONGEST_TITLE = 200
LONGEST_LINE = 300
LONGEST_NAME = 120  # of a test, job or owner in a sentence
OWNERS_SHOWN = 5
MOST_IN_PAYLOAD = 100  # entries of each list in a webhook's data


class Tone(StrEnum):
    BAD = "bad"
    WARNING = "warning"
    GOOD = "good"
    INFO = "info"


@dataclass
class Line:
    text: str
    url: str = ""  # one of our own pages; its link follows the text
    link_label: str = "Open"  # always our own words
    is_heading: bool = False

    def __post_init__(self) -> None:
        self.text = one_line(self.text, LONGEST_LINE)


@dataclass
class Message:
    title: str
    tone: Tone
    lines: list[Line]
    data: Json = field(default_factory=dict)  # the facts behind the words, for a webhook

    def __post_init__(self) -> None:
        self.title = one_line(self.title, LONGEST_TITLE)

    def as_json(self) -> Json:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        lines = [Line(**line) for line in stored["lines"]]
        return cls(stored["title"], Tone(stored["tone"]), lines, stored["data"])

    def as_text(self) -> str:
        """Return the lines as an email shows them."""
        parts = []
        for line in self.lines:
            if line.is_heading:
                parts.append(f"\n{line.text}:")
            elif line.url and line.text:
                parts.append(f"{line.text}\n  {line.url}")
            elif line.url:
                parts.append(f"\n{line.link_label}: {line.url}")
            else:
                parts.append(line.text)
        return "\n".join(parts).strip()


def day_in_words(day: date) -> str:
    """For example "6 January"."""
    return f"{day.day} {day:%B}"


def describe_owners(owners: list[str]) -> str:
    if not owners:
        return "Owner: none in CODEOWNERS."
    shown = ", ".join(owners[:OWNERS_SHOWN])
    if len(owners) > OWNERS_SHOWN:
        shown += f" and {len(owners) - OWNERS_SHOWN} more"
    return f"Owner: {shown}" if len(owners) == 1 else f"Owners: {shown}"


def short_name(name: str) -> str:
    """Shorten a long name from the front, since a test's own name comes after its path."""
    if len(name) <= LONGEST_NAME:
        return name
    return f"…{name[1 - LONGEST_NAME :]}"
