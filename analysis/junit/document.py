"""The contents of a report as it was written, before retries and test names are worked out."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from analysis.limits import cut_middle
from analysis.redaction import redact

# Each case of a suite may inherit its name, so a huge one would cost time over and over.
_MAX_SUITE_NAME = 2000


def shorten_suite_name(name: str) -> str:
    """Cut the middle out of a long name. It is redacted first, since half a secret may not look like one."""
    if len(name) <= _MAX_SUITE_NAME:
        return name
    return cut_middle(redact(name), _MAX_SUITE_NAME)


@dataclass(slots=True)
class FailureElement:
    """A `<failure>` or an `<error>`, or a failed try such as `<flakyFailure>`."""

    is_retry: bool = False
    is_stderr: bool = False  # of a failed test, in which only its child process's error counts
    message: str = ""
    exception: str = ""
    text: str = ""


@dataclass(slots=True, eq=False)
class Suite:
    """A `<testsuite>` or a `<testsuites>`."""

    name: str
    parent: "Suite | None"
    layout: str  # the names of its attributes, in order, which tells most runners apart
    file: str = ""
    declared_tests: str = ""  # its `tests` attribute
    case_layout: str = ""  # the same for its first case
    has_go_version: bool = False
    counts_flakes_as_passes: bool = False  # so a case with flaky="true" passed in the end, as in Flank
    output: str = ""  # kept only if a failure in it has no text

    @property
    def path_from_root(self) -> list["Suite"]:
        """The suites around this one, outermost first, and then this one."""
        if self.parent is None:
            return [self]
        return [*self.parent.path_from_root, self]


class CaseRange(NamedTuple):
    """Cases that follow one another in one suite."""

    suite: Suite
    cases: range  # their indexes in the document


@dataclass(slots=True)
class Document:
    """A whole report. A case is an index into the first five fields.

    Cases are held in columns, since there may be a million and nearly all of them pass.
    """

    classnames: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    outcomes: bytearray = field(default_factory=bytearray)
    case_failures: dict[int, list[FailureElement]] = field(default_factory=dict)  # by the case's index
    flaky_cases: set[int] = field(default_factory=set)  # marked as having passed on a retry
    case_ranges: list[CaseRange] = field(default_factory=list)
    suite_failures: dict[Suite, list[FailureElement]] = field(default_factory=dict)
    started_at: datetime | None = None
    host: str = ""
    failure_limit: int = 0  # Surefire's skipAfterFailureCount, where the report's properties give it
