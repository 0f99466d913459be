"""A runner written as rules: a pattern, a line that it matches, and the method that takes its groups.

    class Tap(RuledRunner):
        @on(r"ok \\d++ - (.+)", "ok 1 - adds prices")
        def _passed(self, title: str) -> None: ...

The first rule to match the whole line wins, and a line that none matches goes to `other`. The rules are
joined into one pattern, so a line costs one call. A test checks that each sample reaches its own rule.
"""

import re
from collections.abc import Callable, Iterable, Sized
from math import nan
from typing import ClassVar, NamedTuple, TypeVar

from analysis.identity import from_parts
from analysis.limits import NAME_CHARACTERS
from analysis.logs.runners.base import Runner, Section
from analysis.logs.tally import Tally
from analysis.results import Outcome, TestName

_Handler = TypeVar("_Handler", bound=Callable[..., None])

_AMOUNT = re.compile(r"(?<![\d.])(\d{1,9}(?:\.\d{1,9})?) ?(ms|s|m|h)")
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_COUNT = re.compile(r"(?<!\d)(\d{1,9}) ([a-z]++)")
_MOST_HELD_CHARACTERS = 200_000
# Results that a runner may keep back. Passes beyond them go unnamed.
MOST_HELD_RESULTS = 60_000


class Rule(NamedTuple):
    pattern: re.Pattern[str]
    samples: tuple[str, ...]
    handler: Callable[..., None]


def on(pattern: str, *samples: str) -> Callable[[_Handler], _Handler]:
    """Calls the method for lines that match. A group that took no part arrives as an empty string."""

    def mark(handler: _Handler) -> _Handler:
        vars(handler)["rule"] = Rule(re.compile(pattern), samples, handler)
        return handler

    return mark


class Held:
    """Output that is dropped if its test passes. Of a great many lines, the first and the last stay."""

    def __init__(self, line_number: int) -> None:
        self.line_number = line_number
        self.lines: list[str] = []
        self._size = 0

    def add(self, line: str) -> None:
        self.lines.append(line)
        self._size += len(line) + 1
        if self._size > _MOST_HELD_CHARACTERS:
            quarter = len(self.lines) // 4
            del self.lines[quarter : len(self.lines) - quarter]
            self._size = sum(map(len, self.lines)) + len(self.lines)


class RuledRunner(Runner):
    rules: ClassVar[dict[int, Rule]]  # by the number of the group that encloses each in `joined`
    joined: ClassVar[re.Pattern[str]]

    def __init_subclass__(cls) -> None:
        members = [member for owner in cls.__mro__ for member in vars(owner).values()]
        cls.rules, group = {}, 1
        for rule in (member.rule for member in members if hasattr(member, "rule")):
            cls.rules[group] = rule
            group += 1 + rule.pattern.groups
        cls.joined = re.compile("|".join(f"({rule.pattern.pattern})" for rule in cls.rules.values()))

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        self.line = ""
        self.finished = False
        self.runs_under_way = self._finished_at = 0
        self.margin = ""  # what the runner indents the open section by

    def read(self, line: str) -> None:
        found = self.joined.fullmatch(line)
        if found is None or found.lastindex is None:
            self.other(line)
            return
        self.line, first = line, found.lastindex
        rule = self.rules[first]
        rule.handler(self, *found.groups("")[first : first + rule.pattern.groups])

    def other(self, line: str) -> None:
        if self.section:
            self.section.add(line.removeprefix(self.margin))

    def test(self, container: str, title: str, file: str = "") -> TestName:
        return from_parts(container, title, file, self.name)

    def begin(self, *, is_retry: bool = False) -> None:
        super().begin(is_retry=is_retry)
        self.section, self.finished = None, False

    def announce(self) -> None:
        """A run has started. Others may be under way, as in a parallel build, so it may share theirs."""
        self.resume()
        self.runs_under_way += 1

    def sum_up(self, *, unnamed_passes: int, stopped_early: bool = False) -> None:
        """A run that was announced has reached its summary."""
        self.runs_under_way = max(0, self.runs_under_way - 1)
        self.finish(unnamed_passes=unnamed_passes, stopped_early=stopped_early)

    def end(self) -> None:
        if self.runs_under_way and self.finished:
            self.stop_early()

    def stop_early(self) -> None:
        """Some tests never ran, although there was a summary."""
        self.finish(unnamed_passes=False, stopped_early=True, at=self._finished_at)

    def resume(self) -> None:
        """For tools that don't announce a start: what comes after a summary is another invocation."""
        if self.finished:
            self.begin()

    def finish(self, *, unnamed_passes: int, stopped_early: bool = False, at: int = 0) -> None:
        """`at` is the run's last line, if that was earlier. Errors after it are the step's own."""
        here, self.line_number = self.line_number, at or self.line_number
        super().finish(unnamed_passes=unnamed_passes, stopped_early=stopped_early)
        self._finished_at, self.line_number = self.line_number, here
        self.section, self.finished = None, True

    def claim_line(self) -> None:
        """This line follows the summary, but is still about the tests."""
        if self.finished:
            super().finish(unnamed_passes=False)
            self._finished_at = self.line_number

    def fail(self, test: TestName, seconds: float = nan, *, margin: int = 0) -> Section:
        """Opens the section of a test's last try, which is recorded unless it has been."""
        if not self.finished and self.outcome(test) is not Outcome.FAILED:
            self.record(test, Outcome.FAILED, seconds)
        self.section, self.margin = self.failure(test), " " * margin
        return self.section

    def explain(self, test: TestName, held: Held) -> Section:
        """Hands over held lines as the text of a failure, at the place where they were printed."""
        here, self.line_number = self.line_number, held.line_number
        section = self.failure(test)
        self.line_number = here
        for line in held.lines:
            section.add(line)
        return section


class Outline:
    """The titles of the suites that are open, in output that nests them by indentation."""

    def __init__(self) -> None:
        self._open: list[tuple[int, str]] = []

    def enter(self, indent: str, title: str) -> None:
        self.close(indent)
        self._open.append((len(indent), title))

    def close(self, indent: str) -> str | None:
        """Leaves the suites at this indentation or deeper, and gives the title of the one at it."""
        title = None
        while self._open and self._open[-1][0] >= len(indent):
            depth, last = self._open.pop()
            title = last if depth == len(indent) else None
        return title

    def around(self, indent: str) -> str:
        """The suites around a test at this indentation."""
        self.close(indent)
        return join_titles(title for _, title in self._open)


def may_hold(held: Sized, name: str) -> bool:
    """Whether one more pass may be kept back. Otherwise it goes unnamed."""
    return len(held) < MOST_HELD_RESULTS and len(name) <= NAME_CHARACTERS


def join_titles(titles: Iterable[str]) -> str:
    return " › ".join(filter(None, titles))


def duration(text: str) -> float:
    """Seconds, from "12ms", "0.5 sec" or "1 m 2 s". NaN when there is none."""
    amounts = _AMOUNT.findall(text)
    return sum(float(amount) * _UNITS[unit] for amount, unit in amounts) if amounts else nan


def counts(summary: str) -> dict[str, int]:
    """The numbers of "3 failed, 1 skipped, 7 total", by their words."""
    return {word: int(number) for number, word in _COUNT.findall(summary)}
