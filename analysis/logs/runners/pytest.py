"""pytest at any verbosity and in any --tb style, with xdist, rerunfailures, subtests and pytest-timeout."""

import re
from collections import Counter
from dataclasses import dataclass, field
from enum import Enum, auto

from analysis.identity import from_pytest
from analysis.logs.runners import pytest_names
from analysis.logs.runners.base import Runner
from analysis.logs.runners.pytest_names import split_node_id
from analysis.logs.runners.pytest_sections import HEADING, SectionReader
from analysis.logs.tally import Tally
from analysis.results import Cause, Outcome

_OUTCOMES = {
    "PASSED": Outcome.PASSED,
    "XPASS": Outcome.PASSED,
    "FAILED": Outcome.FAILED,
    "ERROR": Outcome.FAILED,
    "SKIPPED": Outcome.SKIPPED,
    "XFAIL": Outcome.SKIPPED,
    "RERUN": Outcome.RETRIED,
    "RETRY": Outcome.RETRIED,
}
_WORD = f"({'|'.join(_OUTCOMES)})"
_ADDRESS = r"(?=[^\s:\[.]*+\.)[^\s:\[]++(?:::[^\s:\[]++)++"
_PROGRESS = r" *+(?:\[ *+\d++(?:%|/\d++)\]|[\d.]++[mu]?s)? *+$"
# "tests/test_cart.py::test_total[2] PASSED [ 50%]". With -s or live logs, the word comes on a later line.
_RESULT = re.compile(rf"({_ADDRESS}(?:\[.*\])?)(?: <- \S++)? {_WORD}(?: ?\(|{_PROGRESS})")
_STARTED = re.compile(rf"(?=[^\s:]*\.py::){_ADDRESS}")
_LATE_RESULT = re.compile(rf"(?:^|(?<![ _A-Z])){_WORD}(?: \(.*\))?{_PROGRESS}")
_WORKER_RESULT = re.compile(rf"\[gw\d++\] (?:\[[ \d%/]++\] |[\d.]++[mu]?s )?{_WORD} (\S.*)")
_DOTS = re.compile(r"(\S+\.py) ")
_SUMMARY = re.compile(
    rf"(?:{_WORD}|SUBFAIL(?:ED)? ?[\[(].{{0,300}}?[\])]) ((?:{_ADDRESS}|[^\s:]+\.py(?= - | *+$)).*)"
)
_BANNER = re.compile(r"=++ (.+) =++ *+$")
_TOTALS = re.compile(r"(=++ )?((?:\d++ [a-z][a-z ]{3,20}, )*+\d++ [a-z ]{4,20}|no tests ran) in [\d.]++ ?s")
_COUNT = re.compile(r"(\d{1,9}) ([a-z]++)")
_COUNTED = frozenset({"passed", "failed", "error", "errors", "skipped", "deselected", "xfailed", "xpassed"})
_INTERRUPTION = re.compile(r"!++ .+ !++ *+$|INTERNALERROR>")
_DUMP = re.compile(r"Fatal Python error|Windows fatal exception|\+\+\+ Timeout \+")
_DUMP_LINES = 600


class _Part(Enum):
    PROGRESS = auto()
    FAILURES = auto()
    PASSES = auto()
    SUMMARY = auto()
    OTHER = auto()


@dataclass(slots=True)
class _Session:
    sections: SectionReader
    has_banner: bool = False  # -q leaves it out
    part: _Part = _Part.PROGRESS
    is_verbose: bool = False
    stopped_early: bool = False
    nested: int = 0  # a plugin's tests print whole sessions of their own
    current: str = ""  # the node id that awaits its result
    file: str = ""
    dump: list[str] = field(default_factory=list)
    # Node ids in order, with their summaries' messages.
    problems: dict[str, dict[str, str]] = field(default_factory=lambda: {"FAILED": {}, "ERROR": {}})


class Pytest(Runner):
    name = "pytest"
    markers = (
        " test session starts ",
        ".py::",
        "= FAILURES =",
        "= ERRORS =",
        " short test summary info ",
        "  [100%]",
        "___ test_",
        "___ Test",
        "Fatal Python error",
        "+++ Timeout +++",
    )

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        self._session = _Session(SectionReader(self.draft))

    def read(self, line: str) -> None:
        session, first = self._session, line[:1]
        if (first in "=123456789n" and self._read_frame(line)) or session.nested:
            return
        if first in "!I" and _INTERRUPTION.match(line):
            session.stopped_early = True
        elif session.part is _Part.PROGRESS:
            self._read_progress(line)
        elif session.part is _Part.FAILURES:
            session.sections.read(line)
        elif session.part is _Part.SUMMARY:
            self._read_summary(line)

    def end(self) -> None:
        self._blame_dump()
        self._name_sections()
        self._session = _Session(SectionReader(self.draft))

    def _read_frame(self, line: str) -> bool:
        """The banners that divide a session, and the totals that end it."""
        session = self._session
        if totals := _TOTALS.match(line):
            if session.nested:
                session.nested -= 1
            elif totals[1] or not session.has_banner:
                self._finish(Counter({word: int(count) for count, word in _COUNT.findall(totals[2])}))
        elif banner := _BANNER.match(line):
            self._read_banner(banner[1])
        else:
            return False
        return True

    def _read_banner(self, title: str) -> None:
        session = self._session
        in_output = session.sections.is_captured or session.part is _Part.PASSES
        if title == "test session starts":
            if in_output or session.nested or (session.current and not session.dump):
                session.nested += 1
            else:
                self.end()
                self.begin()
                self._session.has_banner = True
        elif not session.nested and (part := _part_called(title, session.part, in_output=in_output)):
            session.part, session.current = part, ""
            session.sections.close()

    def _read_progress(self, line: str) -> None:
        session = self._session
        if "::" in line and self._read_test(line):
            return
        if session.current and (late := _LATE_RESULT.search(line[-200:])):
            self._record(session.current, late[1])
        elif session.dump:
            if len(session.dump) < _DUMP_LINES:
                session.dump.append(line)
        elif line.startswith("___"):  # an excerpt, whose banner was cut off
            if (heading := HEADING.match(line)) and heading[1].startswith(("test", "Test", "ERROR ")):
                session.part = _Part.FAILURES
                session.sections.read(line)
        elif line.startswith("run-last-failure: rerun"):
            self._open().is_retry = True
        else:
            self._read_dots(line)

    def _read_dots(self, line: str) -> None:
        if ".py " in line and (dots := _DOTS.match(line)):
            self._session.file = dots[1].replace("\\", "/")
        if ("atal " in line or "+ Timeout" in line) and (dump := _DUMP.search(line)):
            self._session.dump, self.section = [line[dump.start() :]], self.draft()

    def _read_test(self, line: str) -> bool:
        """Whether nothing more is to be learnt from the line."""
        if result := _RESULT.match(line):
            self._record(result[1], result[2])
        elif result := _WORKER_RESULT.match(line):
            self._record(split_node_id(result[2])[0], result[1])
        elif _STARTED.match(line) and self.is_under_way:
            self._session.current, rest = split_node_id(line.rstrip())
            self._session.nested += "= test session starts =" in rest
            self.running(from_pytest(self._session.current))
            return not rest
        elif not self._session.has_banner and _SUMMARY.match(line):
            self._read_summary(line)
        else:
            return False
        return True

    def _record(self, node_id: str, word: str) -> None:
        session, test = self._session, from_pytest(node_id)
        session.current, session.is_verbose = "", True
        session.dump.clear()
        if word in session.problems:
            session.problems[word][node_id] = ""
        if word == "ERROR" and self.is_under_way and self.outcome(test) not in (None, Outcome.RETRIED):
            self.overrule(test, Outcome.FAILED)  # in its teardown
        else:
            self.record(test, _OUTCOMES[word])

    def _read_summary(self, line: str) -> None:
        if not (summary := _SUMMARY.match(line)):
            return
        word, session = summary[1] or "FAILED", self._session
        node_id, rest = split_node_id(summary[2].rstrip())
        test = from_pytest(node_id)
        before = self.outcome(test) if self.is_under_way else None
        if word in session.problems:
            seen = session.problems[word]
            seen[node_id] = seen.get(node_id) or rest.removeprefix("- ")[:1000]
            if before in (Outcome.PASSED, Outcome.SKIPPED):
                self.overrule(test, Outcome.FAILED)
        if before in (None, Outcome.RETRIED) and (word in session.problems or not session.is_verbose):
            self.record(test, _OUTCOMES[word])

    def _finish(self, counts: Counter[str]) -> None:
        session, ran = self._session, not _COUNTED.isdisjoint(counts)
        if not (ran or self.is_under_way):
            return
        session.dump.clear()
        self._name_sections()
        named = sum(map(len, session.problems.values()))
        unnamed_failures = counts["failed"] + counts["error"] + counts["errors"] > named
        self._open()
        self.finish(
            unnamed_passes=counts["passed"] > self.passes,
            stopped_early=session.stopped_early or not ran or (unnamed_failures and not counts["subtests"]),
        )
        self._session = _Session(SectionReader(self.draft))

    def _name_sections(self) -> None:
        session = self._session
        failed, errors = session.problems.values()
        for node_id, section in pytest_names.pair(session.sections.drafts, list(failed), list(errors)):
            self._open()
            self.failure(from_pytest(node_id), section)
            if node_id not in errors:
                failed.setdefault(node_id, "")
        for node_id, message in (errors | failed).items():
            session.stopped_early |= "::" not in node_id  # a whole file could not be collected
            if message:
                self.failure(from_pytest(node_id)).message = message

    def _blame_dump(self) -> None:
        """The interpreter crashed, or pytest-timeout ended it, and the session never went on."""
        session = self._session
        if not (session.dump and self.section and session.part is _Part.PROGRESS):
            return
        is_timeout = session.dump[0].startswith("+")
        in_stack = pytest_names.in_stack(session.dump, innermost_first=not is_timeout, file=session.file)
        node_id = session.current or in_stack
        if node_id and (self.is_under_way or any("_pytest" in line for line in session.dump)):
            for line in session.dump:
                self.section.add(line)
            self.section.message = "Timeout" if is_timeout else session.dump[0]
            self.section.cause = Cause.TIMEOUT if is_timeout else Cause.TEST
            self.record(from_pytest(node_id), Outcome.FAILED)
            self.failure(from_pytest(node_id), self.section)


def _part_called(title: str, current: _Part, *, in_output: bool) -> _Part | None:
    """None for a banner that is only some test's output."""
    if title in ("FAILURES", "ERRORS"):
        return _Part.FAILURES
    if title.endswith("test summary info"):
        return _Part.SUMMARY
    if title in ("PASSES", "XFAILURES", "XPASSES", "RERUNS"):
        return _Part.PASSES
    if title.startswith(("warnings summary", "slowest ", "tests coverage")):
        return _Part.OTHER
    return None if in_output or current is _Part.PROGRESS else _Part.OTHER
