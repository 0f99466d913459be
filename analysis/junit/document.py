"""A report as it was written, before anything is made of it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from analysis.limits import cut_middle
from analysis.redaction import redact

# Each case of a suite may inherit its name, so a huge one would cost time over and over.
LONGEST_SUITE_NAME = 2000


def shorten_suite_name(name: str) -> str:
    """Cut the middle out of a long name. It is redacted first, since half a secret may not look like one."""
    if len(name) <= LONGEST_SUITE_NAME:
        return name
    return cut_middle(redact(name), LONGEST_SUITE_NAME)


@dataclass(slots=True)
class Problem:
    """A `<failure>` or an `<error>`, or a failed try such as `<flakyFailure>`."""

    is_retry: bool = False
    message: str = ""
    exception: str = ""
    text: str = ""


@dataclass(slots=True, eq=False)
class Suite:
    """A `<testsuite>` or a `<testsuites>`."""

    name: str
    parent: "Suite | None"
    layout: str  # the names of its attributes, in order, which gives away most producers
    file: str = ""
    declared_tests: str = ""
    case_layout: str = ""  # likewise, of its first case
    has_go_version: bool = False
    output: str = ""  # kept only if a failure in it has no text

    @property
    def lineage(self) -> list["Suite"]:
        """From the root down to this suite."""
        return [*self.parent.lineage, self] if self.parent else [self]


class Stretch(NamedTuple):
    """Cases that follow one another in one suite."""

    suite: Suite
    cases: range


@dataclass(slots=True)
class Document:
    """Cases are held in columns, since there may be a million and nearly all of them pass."""

    classnames: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    outcomes: bytearray = field(default_factory=bytearray)
    problems: dict[int, list[Problem]] = field(default_factory=dict)  # by the case's position
    stretches: list[Stretch] = field(default_factory=list)
    suite_problems: dict[Suite, list[Problem]] = field(default_factory=dict)
    started_at: datetime | None = None
    failure_limit: int = 0  # Surefire's skipAfterFailureCount, where the report's properties give it
