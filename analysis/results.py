"""What every reader returns, whether it read a report or a log."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import IntEnum, StrEnum
from typing import NamedTuple

# In a failure's text, between the errors of a test that failed more than once, as in two subtests.
ERROR_SEPARATOR = "\n\n[and also]\n\n"


class Unreadable(Exception):
    """The input is broken, past a limit, or not test output. The message is for the user."""


class NotTestOutput(Unreadable):
    """The input is another kind of file, such as a coverage report. That is normal inside an archive."""


class Outcome(IntEnum):
    """How one try ended. The values are stored."""

    PASSED = 0
    FAILED = 1
    SKIPPED = 2
    RETRIED = 3  # failed, and the runner tried it again


class EarlyStop(IntEnum):
    """Whether a test runner stopped before it had run every test. The values are stored."""

    NO = 0
    POSSIBLE = 1  # as when a failed test was the last to run: the job's usual size has to decide
    CERTAIN = 2  # the runner, or the command that started it, says so


class Cause(StrEnum):
    """What kind of problem a failure is. The values are stored."""

    TEST = "test"
    TIMEOUT = "timeout"
    OOM = "oom"
    NETWORK = "network"
    DISK = "disk"
    DEPENDENCY = "dependency"
    BUILD = "build"
    LINT = "lint"
    RUNNER = "runner"
    CANCELLED = "cancelled"
    UNKNOWN = "unknown"


class TestName(NamedTuple):
    """A test's key and display name, and the parts that they were made from. See `analysis.identity`."""

    key: str  # the same from a log and from a report
    name: str  # for people; ends with the test's own name
    file: str = ""
    classname: str = ""
    title: str = ""  # the test's own name
    runner: str = ""  # such as "pytest"; empty when the input doesn't tell
    root: str = ""  # the folder in which the runner ran, if it says. See `analysis.roots`.


@dataclass(frozen=True, slots=True)
class Excerpt:
    """The log around a failure."""

    text: str
    first_line: int  # the number, from 1, that the first line of `text` has in the whole log
    cause_line: int  # likewise, of the line that best shows the cause


@dataclass(frozen=True, slots=True)
class Failure:
    """A failed test, or a failed job with no test to blame.

    Secrets are redacted from its text. Ids, times and the like are still there: grouping masks those later.

    `analysis.grouping.compute_signature` needs nothing else, so a stored failure can be regrouped.
    """

    test: TestName | None
    cause: Cause
    text: str  # what the runner printed about it, traces included; may be empty
    message: str = ""  # a report's `message`, a runner's summary line, or the line that shows the cause
    exception: str = ""  # a report's `type`
    passed_on_retry: bool = False
    failed_tries: int = 1
    step: str = ""
    excerpt: Excerpt | None = None
    is_untitled: bool = False  # an RSpec one-liner that failed before its matcher could name it


@dataclass(slots=True)
class LogFacts:
    """What a log says about its job."""

    red: bool = False
    tested_sha: str = ""
    base_sha: str = ""  # from the "Merge … into …" line
    runner_name: str = ""
    runner_host: str = ""
    os: str = ""  # "linux", "windows" or "macos"
    image_version: str = ""
    artifact_ids: list[int] = field(default_factory=list)
    unnamed_passes: int = 0  # passes with no name in the log; a lower bound, except for pytest
    unnamed_retries: int = 0  # tries that were run again, of tests that the log doesn't name
    is_summary_job: bool = False  # it did no work, and failed only to say that other jobs had
    tells_of_other_jobs: bool = False  # and says so, unlike a bare `exit 1`
    # Of a green log: what `analysis.logs.explain` compares an unexplained failure with.
    line_hashes: bytes = b""


class Cases(NamedTuple):
    """How many cases the file lists with each outcome. Each repeat of a test counts."""

    passed: int = 0
    failed: int = 0
    skipped: int = 0


@dataclass(slots=True)
class ParsedFile:
    """What was read in one report or log.

    `tests`, `outcomes` and `seconds` have one item for each try, in the order that the tries ran.
    """

    tests: Sequence[TestName] = field(default_factory=list)  # for a huge report, each is made on access
    outcomes: bytearray = field(default_factory=bytearray)
    seconds: list[float] = field(default_factory=list)  # NaN where none was printed
    failures: list[Failure] = field(default_factory=list)  # at most one per test; the main failure first
    cases: Cases = field(default_factory=Cases)
    started_at: datetime | None = None
    host: str = ""  # the machine that wrote a report, if it says
    # True if the tests that aren't listed passed: every runner finished, and some passes had no name.
    others_passed: bool = False
    early_stop: EarlyStop = EarlyStop.NO
    # Of a report, the runners that wrote it, with "" for one that we don't recognise.
    # Of a log, those that reached their summary.
    runners: set[str] = field(default_factory=set)
    roots: dict[str, set[str]] = field(default_factory=dict)  # by runner; only those that were printed
    log: LogFacts | None = None  # None for a report


Reading = ParsedFile  # its name in the first release
