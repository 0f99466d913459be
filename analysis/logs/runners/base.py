"""What a runner is: a small state machine that is shown a step's lines and says what the tests did.

    class Tap(Runner):
        name = "tap"
        markers = ("TAP version ",)

        def read(self, line: str) -> None:
            if line.startswith("ok "):
                self.record(from_parts("", line[3:], runner=self.name), Outcome.PASSED)
            elif line.startswith("not ok "):
                self.section = self.failure(from_parts("", line[7:], runner=self.name))
            elif line.startswith("1.."):
                self.finish(unnamed_passes=False)
            elif self.section:
                self.section.add(line)

A runner sleeps until a line holds one of its `markers`. A new instance is then shown every line from
there to the end of the step, other tools' output included. Lines come clean: no timestamp, colour, line
end or prefix (BuildKit, compose, Ray, task runners), with their indentation, and at most 64 KB long.
GitHub's `##[error]` and the like are taken off the front of a line.

`read` is the hot path. Turn most lines away with `startswith` or `in` before any pattern, and keep
patterns linear. Redaction, excerpts, limits, hangs, and whether the job is red are not a runner's concern.
"""

from math import nan
from typing import ClassVar

from analysis.logs.sections import Section
from analysis.logs.tally import Invocation, Tally
from analysis.results import Outcome, TestName

__all__ = ["Runner", "Section"]

_UNENDED = 2**62
_MOST_QUOTES = 5_000


class Runner:
    name: ClassVar[str]
    # Literal text, of 4 characters or more, that other tools rarely print. Every log is searched for
    # each, so have few. One that starts with "\n" matches only at the start of a line.
    markers: ClassVar[tuple[str, ...]]
    # How many lines before the marker to be shown too, for a runner that is known only by its summary.
    # They come from the same step, and from its last megabyte.
    lookback: ClassVar[int] = 0

    def __init__(self, tally: Tally) -> None:
        self.line_number = 0  # of the line being read
        self.section: Section | None = None  # for the subclass: where the lines being read belong
        self.quoted: list[range] = []  # see `quote`
        self._tally = tally
        self._invocation: Invocation | None = None

    def read(self, line: str) -> None:
        raise NotImplementedError

    def end(self) -> None:
        """The step is over, perhaps in mid-run. Report whatever was held back."""

    def begin(self, *, is_retry: bool = False) -> None:
        """The tool was started (again). Optional: a `record` after `finish` begins an invocation too.

        An invocation that never reaches `finish` vouches for no test that it didn't name. With
        `is_retry`, the tool says that it is running the earlier invocation's failures again.
        """
        self._invocation = self._tally.begin(self.name, self.line_number, is_retry=is_retry)

    def quote(self, *, is_quoting: bool) -> None:
        """From this line on is, or no longer is, some test's own output, which may be another tool's.

        The runners below this one in the table are not shown it.
        """
        was_quoting = bool(self.quoted) and self.quoted[-1].stop == _UNENDED
        if is_quoting and not was_quoting:
            self.quoted.append(range(self.line_number, _UNENDED))
        elif was_quoting and not is_quoting:
            self.quoted[-1] = range(self.quoted[-1].start, self.line_number)
            del self.quoted[:-_MOST_QUOTES]

    def record(self, test: TestName, outcome: Outcome, seconds: float = nan) -> None:
        """One try. Call it once a try, however often the tool mentions it.

        FAILED and then PASSED are two tests with one name, and no retry: say RETRIED, or call `retrying`.
        """
        self._open().record(test, outcome, seconds, self.line_number)

    def retrying(self, test: TestName) -> None:
        """The test's last try, if it is FAILED in this invocation, turns out to be RETRIED."""
        self._latest().retrying(test)

    def failure(self, test: TestName, draft: Section | None = None) -> Section:
        """A new section for what is printed about a failure, starting at the line being read.

        Records a FAILED try unless this invocation has a failed or retried one, so it serves for both
        details and summaries, also after `finish`. Of a test's sections, the first that has text is kept;
        one opened after a later try beats those before. Empty fields are filled from the others.
        """
        return self._latest().failure(test, draft or self.draft())

    def draft(self) -> Section:
        """A section whose test isn't known yet. It counts once it is given to `failure`."""
        return self._tally.sections.open(self.line_number)

    def overrule(self, test: TestName, outcome: Outcome) -> None:
        """The test's last try was FAILED or RETRIED after all, as when its teardown fails."""
        self._latest().correct(test, outcome, self.line_number)

    def outcome(self, test: TestName) -> Outcome | None:
        """How the test's last try in this invocation ended."""
        return self._invocation.outcome(test) if self._invocation else None

    def running(self, test: TestName | None, *, since: int = 0) -> None:
        """This test has started, and is blamed if the job hangs before its try is recorded.

        None says that no test is running. `since` is the line where it started, if not this one.
        """
        self._open().start(test, since or self.line_number)

    def finish(self, *, unnamed_passes: int, stopped_early: bool = False) -> None:
        """The tool reached its summary. It may be called for each of several, as for Maven's modules.

        `unnamed_passes`: how many tests passed that were not recorded, or just True.
        `stopped_early`: some never ran, as after --bail, a crash or a package that didn't compile.
        """
        self._latest().finish(self.line_number, unnamed_passes=unnamed_passes, stopped_early=stopped_early)

    def note_aborted(self) -> None:
        """The tool says that it gave up before the last test, as after --bail or a crash.

        `stopped_early` alone is for a guess, or for a few tests that a failed hook kept from running.
        """
        self._latest().note_aborted()

    @property
    def passes(self) -> int:
        """How many passes this invocation has recorded, to compare with the summary's count."""
        return self._invocation.passes if self._invocation else 0

    @property
    def has_room(self) -> bool:
        """Whether passes are still kept by name. In a huge log, a runner may save itself the work."""
        return self._tally.has_room

    @property
    def failed_tests(self) -> int:
        """How many of this invocation's tests have had a try that failed."""
        return len(self._invocation.last_bad_try) if self._invocation else 0

    @property
    def is_under_way(self) -> bool:
        """Whether an invocation has begun and not yet finished."""
        return self._invocation is not None and not self._invocation.finished

    def _latest(self) -> Invocation:
        return self._invocation or self._open()

    def _open(self) -> Invocation:
        if self._invocation is None or self._invocation.finished:
            self._invocation = self._tally.begin(self.name, self.line_number)
        return self._invocation
