"""What a runner is: a small state machine that is shown a step's lines and says what the tests did.

    class Tap(Runner):
        name = "tap"
        markers = ("TAP version ",)

        def read(self, line: str) -> None:
            if line.startswith("ok "):
                self.record(from_parts("", line[3:], runner=self.name), Outcome.PASSED)
            elif line.startswith("not ok "):
                self.section = self.add_failure(from_parts("", line[7:], runner=self.name))
            elif line.startswith("1.."):
                self.finish(unnamed_passes=False)
            elif self.section:
                self.section.add(line)

A runner is created when a line holds one of its `markers`. It is then shown every line from there to
the end of the step, other tools' output included. Lines come clean: no timestamp, colour, line end or
prefix (BuildKit, compose, Ray, task runners), with their indentation, and at most 64 KB long.
GitHub's `##[error]` and the like are taken off the front of a line.

An *invocation* is one run of the test tool, and a step may hold several. A *try* is one execution of
one test. A *section* is the text that the tool printed about one failure.

`read` is the hot path. Turn most lines away with `startswith` or `in` before any pattern, and keep
patterns linear. Redaction, excerpts, limits, hangs, and whether the job is red are not a runner's concern.
"""

from math import nan
from typing import ClassVar

from analysis.logs.collector import Invocation, ResultCollector
from analysis.logs.sections import Section
from analysis.results import Outcome, TestName

__all__ = ["Runner", "Section"]

_NOT_ENDED = 2**62  # the last line of captured output whose end hasn't been seen yet
_MAX_CAPTURED_RANGES = 5_000


class Runner:
    name: ClassVar[str]
    # Literal text, of 4 characters or more, that other tools rarely print. Every log is searched for
    # each, so have few. One that starts with "\n" matches only at the start of a line.
    markers: ClassVar[tuple[str, ...]]
    # How many lines before the marker to be shown too, for a runner that is known only by its summary.
    # They come from the same step, and from its last megabyte.
    lookback: ClassVar[int] = 0

    def __init__(self, collector: ResultCollector) -> None:
        self.line_number = 0  # of the line being read
        self.section: Section | None = None  # for the subclass: where the lines being read belong
        self.captured_lines: list[range] = []  # see `set_captured`
        self._collector = collector
        self._invocation: Invocation | None = None

    def read(self, line: str) -> None:
        """Read the step's next line."""
        raise NotImplementedError

    def end(self) -> None:
        """Report whatever is still buffered. The step is over, perhaps in the middle of a test."""

    def begin(self, *, is_retry: bool = False) -> None:
        """Begin an invocation. This is optional: a `record` after `finish` begins one too.

        An invocation that never reaches `finish` says nothing about the tests that it didn't name. With
        `is_retry`, the tool says that it is running the earlier invocation's failures again.
        """
        self._invocation = self._collector.begin(self.name, self.line_number, is_retry=is_retry)

    def set_captured(self, *, is_captured: bool) -> None:
        """Say whether the lines from here on are output that the tool captured from a test.

        A test may print another tool's output, so the runners below this one in the table are not shown it.
        """
        was_captured = bool(self.captured_lines) and self.captured_lines[-1].stop == _NOT_ENDED
        if is_captured and not was_captured:
            self.captured_lines.append(range(self.line_number, _NOT_ENDED))
        elif was_captured and not is_captured:
            self.captured_lines[-1] = range(self.captured_lines[-1].start, self.line_number)
            del self.captured_lines[:-_MAX_CAPTURED_RANGES]

    def record(self, test: TestName, outcome: Outcome, seconds: float = nan) -> None:
        """Record one try. Call it once for each, however often the tool mentions it.

        FAILED and then PASSED are two tests with one name. For a retry, say RETRIED or call `mark_retried`.
        """
        self.current_invocation().record(test, outcome, seconds, self.line_number)

    def mark_retried(self, test: TestName) -> None:
        """Change the test's last try to RETRIED, if it is FAILED and in this invocation."""
        self._latest_invocation().mark_retried(test)

    def add_failure(self, test: TestName, section: Section | None = None) -> Section:
        """Give the test a section, by default a new one that starts at the line being read, and return it.

        This records a FAILED try unless the invocation has a failed or retried one, so it serves for both
        details and summaries, also after `finish`. Of a test's sections, the first that has text is kept;
        one opened after a later try beats those before. Empty fields are filled from the others.
        """
        invocation = self._latest_invocation()
        return invocation.add_failure(test, section or self.new_section())

    def new_section(self) -> Section:
        """Return a section whose test isn't known yet. It counts once it is given to `add_failure`."""
        return self._collector.sections.open(self.line_number)

    def correct_outcome(self, test: TestName, outcome: Outcome) -> None:
        """Change the test's last try to FAILED or RETRIED, as when it passed and its teardown fails."""
        self._latest_invocation().correct_outcome(test, outcome, self.line_number)

    def last_outcome(self, test: TestName) -> Outcome | None:
        """Return how the test's last try in this invocation ended, or None if it had none."""
        if self._invocation is None:
            return None
        return self._invocation.last_outcome(test)

    def mark_running(self, test: TestName | None, *, since: int = 0) -> None:
        """Note that a test has started. It is blamed if the job hangs before its try is recorded.

        None says that no test is running. `since` is the line where it started, if not this one.
        """
        self.current_invocation().mark_running(test, since or self.line_number)

    def finish(self, *, unnamed_passes: int, stopped_early: bool = False) -> None:
        """Note that the tool reached its summary. Call it for each, if there are several, as Maven prints.

        `unnamed_passes`: how many tests passed that were not recorded, or just True.
        `stopped_early`: some never ran, as after --bail, a crash or a package that didn't compile.
        """
        invocation = self._latest_invocation()
        invocation.finish(self.line_number, unnamed_passes=unnamed_passes, stopped_early=stopped_early)

    def note_folder(self, folder: str) -> None:
        """Note the folder from which the tool says that it names its tests. Call it before `record`."""
        self.current_invocation().note_folder(folder)

    def note_aborted(self) -> None:
        """Note that the tool says that it gave up before the last test, as after --bail or a crash.

        `stopped_early` alone is for a guess, or for a few tests that a failed hook kept from running.
        """
        self._latest_invocation().note_aborted()

    @property
    def recorded_passes(self) -> int:
        """How many passes this invocation has recorded, to compare with the summary's count."""
        if self._invocation is None:
            return 0
        return self._invocation.recorded_passes

    @property
    def has_room(self) -> bool:
        """Whether passes are still kept by name. In a huge log, a runner may save itself the work."""
        return self._collector.has_room

    @property
    def failed_test_count(self) -> int:
        """How many of this invocation's tests have had a try that failed."""
        if self._invocation is None:
            return 0
        return len(self._invocation.last_failed_try)

    @property
    def in_progress(self) -> bool:
        """Whether an invocation has begun and not yet finished."""
        return self._invocation is not None and not self._invocation.finished

    def current_invocation(self) -> Invocation:
        """Return the invocation that is in progress. If there is none, begin one."""
        if self._invocation is None or self._invocation.finished:
            self._invocation = self._collector.begin(self.name, self.line_number)
        return self._invocation

    def _latest_invocation(self) -> Invocation:
        """Return the last invocation, even if it has finished. If there is none, begin one."""
        return self._invocation or self.current_invocation()
