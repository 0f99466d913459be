"""A runner written as rules: a pattern, a line that it matches, and the method that takes its groups.

    class Tap(PatternRunner):
        @on(r"ok \\d++ - (.+)", "ok 1 - adds prices")
        def _passed(self, title: str) -> None: ...

The first rule to match the whole line wins, and a line that none matches goes to `read_unmatched`. The
rules are joined into one pattern, so a line costs one call. A test checks that each sample reaches its rule.
"""

import re
from collections.abc import Callable, Iterable, Sized
from math import nan
from typing import ClassVar, NamedTuple, TypeVar

from analysis.identity import from_parts
from analysis.limits import NAME_CHARACTERS
from analysis.logs.collector import ResultCollector
from analysis.logs.runners.base import Runner, Section
from analysis.results import Outcome, TestName

_Handler = TypeVar("_Handler", bound=Callable[..., None])

# "12ms" or "0.5 s"
_AMOUNT_OF_TIME = re.compile(r"(?<![\d.])(\d{1,9}(?:\.\d{1,9})?) ?(ms|s|m|h)")
_SECONDS_IN_UNIT = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
# "3 failed"
_COUNT = re.compile(r"(?<!\d)(\d{1,9}) ([a-z]++)")
_MAX_BUFFERED_CHARACTERS = 200_000
# How many results a runner may buffer before it records them. Passes beyond these go unnamed.
MAX_BUFFERED_RESULTS = 60_000


class Rule(NamedTuple):
    pattern: re.Pattern[str]
    samples: tuple[str, ...]
    handler: Callable[..., None]


def on(pattern: str, *samples: str) -> Callable[[_Handler], _Handler]:
    """Call the decorated method for each line that matches. A group that took no part arrives as ""."""

    def add_rule(handler: _Handler) -> _Handler:
        vars(handler)["rule"] = Rule(re.compile(pattern), samples, handler)
        return handler

    return add_rule


class BufferedOutput:
    """Output that is dropped if its test passes. Of a great many lines, the first and the last stay."""

    def __init__(self, line_number: int) -> None:
        self.line_number = line_number
        self.lines: list[str] = []
        self._size = 0

    def add(self, line: str) -> None:
        self.lines.append(line)
        self._size += len(line) + 1
        if self._size > _MAX_BUFFERED_CHARACTERS:
            quarter = len(self.lines) // 4
            del self.lines[quarter : len(self.lines) - quarter]
            self._size = sum(map(len, self.lines)) + len(self.lines)


class PatternRunner(Runner):
    """A runner whose `@on` methods read the lines. It also adds lines to the open section by default."""

    joined: ClassVar[re.Pattern[str]]  # "first rule()|second rule()|…"
    rules: ClassVar[dict[int, Rule]]  # by the number of the empty group that ends each in `joined`

    def __init_subclass__(cls) -> None:
        cls.rules = {}
        alternatives = []
        group_number = 0
        for owner in cls.__mro__:
            for member in vars(owner).values():
                if hasattr(member, "rule"):
                    group_number += member.rule.pattern.groups + 1
                    cls.rules[group_number] = member.rule
                    # With no group around it, `re` can rule an alternative out by its first character.
                    alternatives.append(f"(?:{member.rule.pattern.pattern})()")
        cls.joined = re.compile("|".join(alternatives))

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self.line = ""  # the last that matched a rule
        self.finished = False  # the last invocation has reached its summary
        self.parallel_runs = 0  # see `begin_parallel_run`
        self.section_indent = ""  # what the tool indents the open section by
        self._finished_at = 0  # the last line of the last invocation

    def read(self, line: str) -> None:
        match = self.joined.fullmatch(line)
        if match is None or match.lastindex is None:
            self.read_unmatched(line)
            return
        self.line = line
        rule = self.rules[match.lastindex]
        # The rule's own groups come right before the empty one.
        stop = match.lastindex - 1
        arguments = match.groups("")[stop - rule.pattern.groups : stop]
        rule.handler(self, *arguments)

    def read_unmatched(self, line: str) -> None:
        """Read a line that matches no rule."""
        if self.section:
            self.section.add(line.removeprefix(self.section_indent))

    def make_test(self, container: str, title: str, file: str = "") -> TestName:
        """Return the name of a test of this runner. `container` is its class, package or suites."""
        return from_parts(container, title, file, self.name)

    def begin(self, *, is_retry: bool = False) -> None:
        super().begin(is_retry=is_retry)
        self.section = None
        self.finished = False

    def begin_if_finished(self) -> None:
        """Begin another invocation if the last has finished. For tools that print nothing as they start."""
        if self.finished:
            self.begin()

    def begin_parallel_run(self) -> None:
        """Note that a run has started. In a parallel build, those that overlap share one invocation."""
        self.begin_if_finished()
        self.parallel_runs += 1

    def finish_parallel_run(self, *, unnamed_passes: int, stopped_early: bool = False) -> None:
        """Note that a run that was begun with `begin_parallel_run` has reached its summary."""
        self.parallel_runs = max(0, self.parallel_runs - 1)
        self.finish(unnamed_passes=unnamed_passes, stopped_early=stopped_early)

    def end(self) -> None:
        if self.parallel_runs and self.finished:
            self.mark_stopped_early()

    def mark_stopped_early(self) -> None:
        """Note that some tests never ran, although there was a summary."""
        self.finish(unnamed_passes=False, stopped_early=True, at=self._finished_at)

    def finish(self, *, unnamed_passes: int, stopped_early: bool = False, at: int = 0) -> None:
        """Finish the invocation. `at` is its last line, if earlier. Errors after that are the step's own."""
        current_line = self.line_number
        self._finished_at = at or current_line
        self.line_number = self._finished_at
        super().finish(unnamed_passes=unnamed_passes, stopped_early=stopped_early)
        self.line_number = current_line
        self.section = None
        self.finished = True

    def extend_to_this_line(self) -> None:
        """Move a finished invocation's end to this line, which follows the summary but is about the tests."""
        if self.finished:
            super().finish(unnamed_passes=False)
            self._finished_at = self.line_number

    def open_failure(self, test: TestName, seconds: float = nan, *, indent: int = 0) -> Section:
        """Record that a test failed, unless that is known, and add the lines that follow to its section."""
        if not self.finished and self.last_outcome(test) is not Outcome.FAILED:
            self.record(test, Outcome.FAILED, seconds)
        self.section = self.add_failure(test)
        self.section_indent = " " * indent
        return self.section

    def add_buffered_failure(self, test: TestName, output: BufferedOutput) -> Section:
        """Make buffered lines the text of a failure, at the place where they were printed."""
        current_line = self.line_number
        self.line_number = output.line_number
        section = self.add_failure(test)
        self.line_number = current_line
        for line in output.lines:
            section.add(line)
        return section


class SuiteStack:
    """The titles of the suites that are open, in output that nests them by indentation."""

    def __init__(self) -> None:
        self._depths: list[int] = []
        self._titles: list[str] = []

    def enter(self, indent: str, title: str) -> None:
        """Open a suite at this indentation."""
        self.close(indent)
        self._depths.append(len(indent))
        self._titles.append(title)

    def close(self, indent: str) -> str | None:
        """Leave the suites at this indentation or deeper, and return the title of the one at it."""
        while self._depths and self._depths[-1] >= len(indent):
            depth = self._depths.pop()
            title = self._titles.pop()
            if depth == len(indent):
                return title
        return None

    def path_at(self, indent: str) -> str:
        """Return the joined titles of the suites around a test at this indentation."""
        self.close(indent)
        return join_titles(self._titles)


def can_buffer(buffered: Sized, name: str) -> bool:
    """Return True if there is room to buffer one more pass. Otherwise it goes unnamed."""
    return len(buffered) < MAX_BUFFERED_RESULTS and len(name) <= NAME_CHARACTERS


def join_titles(titles: Iterable[str]) -> str:
    return " › ".join(filter(None, titles))


def parse_duration(text: str) -> float:
    """Return the seconds in "12ms", "0.5 sec" or "1 m 2 s", or NaN if the text gives no time."""
    amounts = _AMOUNT_OF_TIME.findall(text)
    if not amounts:
        return nan
    seconds = 0.0
    for amount, unit in amounts:
        seconds += float(amount) * _SECONDS_IN_UNIT[unit]
    return seconds


def parse_counts(summary: str) -> dict[str, int]:
    """Return the numbers of "3 failed, 1 skipped, 7 total", by their words."""
    return {word: int(number) for number, word in _COUNT.findall(summary)}
