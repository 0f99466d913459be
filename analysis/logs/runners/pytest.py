"""pytest at any verbosity and in any --tb style, with xdist, rerunfailures, subtests and pytest-timeout."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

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
_LATE_RESULT = re.compile(rf"{_WORD}(?: \(.*\))?{_PROGRESS}")
_WORKER_RESULT = re.compile(rf"\[gw\d++\] (?:\[[ \d%/]++\] |[\d.]++[mu]?s )?{_WORD} (\S.*)")
_DOTS = re.compile(r"(\S+\.py) ")
_SUMMARY = re.compile(
    rf"(?:{_WORD}|SUBFAIL(?:ED)? ?[\[(].{{0,300}}?[\])]) ((?:{_ADDRESS}|[^\s:]+\.py(?= - | *+$)).*)"
)
_FRAME = re.compile(r"[=!]|\d++ [a-z]|no tests ran|INTERNALERROR")
_BANNER = re.compile(r"=++ (.+) =++ *+$")
_TOTALS = re.compile(r"(=++ )?((?:\d++ [a-z][a-z ]{3,20}, )*+\d++ [a-z ]{4,20}|no tests ran) in [\d.]++ ?s")
_COUNT = re.compile(r"(\d{1,9}) ([a-z]++)")
_COUNTED = frozenset({"passed", "failed", "error", "errors", "skipped", "deselected", "xfailed", "xpassed"})
_INTERRUPTION = re.compile(r"!++ .+ !++ *+$|INTERNALERROR>")
_DUMP = re.compile(r"Fatal Python error|Windows fatal exception|\+\+\+ Timeout \+")
_DUMP_LINES = 600
_MOST_RUNNING = 1000

_Part = Literal["progress", "failures", "passes", "summary", "other"]


@dataclass(slots=True)
class _Session:
    sections: SectionReader
    has_banner: bool = False  # -q leaves it out
    part: _Part = "progress"
    is_verbose: bool = False
    stopped_early: bool = False
    nested: int = 0  # a plugin's tests print whole sessions of their own
    current: str = ""  # the node id that awaits its result
    started: dict[str, int] = field(default_factory=dict)  # with xdist, several do; each with its line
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
        session, frame = self._session, _FRAME.match(line)
        if (frame and self._read_frame(line)) or session.nested:
            return
        if session.part == "progress":
            self._read_progress(line)
        elif session.part == "failures":
            session.sections.read(line)
        elif session.part == "summary":
            self._read_summary(line)

    def end(self) -> None:
        self._report_running()
        self._blame_dump()
        self._name_sections()
        self._session = _Session(SectionReader(self.draft))

    def _read_frame(self, line: str) -> bool:
        """The banners that divide a session or interrupt it, and the totals that end it."""
        session = self._session
        if totals := _TOTALS.match(line):
            if session.nested:
                session.nested -= 1
            elif totals[1] or not session.has_banner:
                self._finish(Counter({word: int(count) for count, word in _COUNT.findall(totals[2])}))
        elif banner := _BANNER.match(line):
            self._read_banner(banner[1])
        elif _INTERRUPTION.match(line):
            session.stopped_early |= not session.nested
        else:
            return False
        return True

    def _read_banner(self, title: str) -> None:
        session = self._session
        in_output = session.sections.is_captured or session.part == "passes"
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
        if session.current and ("ED" in line or "R" in line or "X" in line) and (late := _late_result(line)):
            self._record(session.current, late)
        elif session.dump:
            if len(session.dump) < _DUMP_LINES:
                session.dump.append(line)
        elif line.startswith(("___", "run-last-failure: rerun")):
            self._read_notice(line)
        elif ".py " in line or "atal " in line or "+++" in line:
            self._read_dots(line)

    def _read_notice(self, line: str) -> None:
        if line.startswith("run-last-failure"):
            self._open().is_retry = True
        elif (heading := HEADING.match(line)) and heading[1].startswith(("test", "Test", "ERROR ")):
            self._session.part = "failures"  # an excerpt, whose banner was cut off
            self._session.sections.read(line)

    def _read_dots(self, line: str) -> None:
        if dots := _DOTS.match(line):
            self._session.file = dots[1].replace("\\", "/")
        if dump := _DUMP.search(line):
            self._session.dump, self.section = [line[dump.start() :]], self.draft()

    def _read_test(self, line: str) -> bool:
        """Whether nothing more is to be learnt from the line."""
        session = self._session
        if result := _WORKER_RESULT.match(line):
            self._record(split_node_id(result[2])[0], result[1])
        elif result := _RESULT.match(line):
            self._record(result[1], result[2])
        elif _STARTED.match(line) and self.is_under_way:
            session.current, rest = split_node_id(line.rstrip())
            session.nested += "= test session starts =" in rest
            if len(session.started) >= _MOST_RUNNING:
                session.started.clear()
            session.started[session.current] = self.line_number
            return not rest
        elif not session.has_banner and _SUMMARY.match(line):
            self._read_summary(line)
        else:
            return False
        return True

    def _record(self, node_id: str, word: str) -> None:
        session = self._session
        session.current, session.is_verbose = "", True
        session.started.pop(node_id, None)
        session.dump.clear()
        if word == "PASSED" and not self.has_room:
            return
        test = from_pytest(node_id)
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
        session.started.pop(node_id, None)
        if word == "PASSED" and not self.has_room:
            return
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
        self._report_running()
        self._name_sections()
        named = sum(map(len, session.problems.values()))
        unnamed_failures = counts["failed"] + counts["error"] + counts["errors"] > named
        self._open()
        self.finish(
            unnamed_passes=counts["passed"] > self.passes,
            stopped_early=session.stopped_early or not ran or (unnamed_failures and not counts["subtests"]),
        )
        self._session = _Session(SectionReader(self.draft))

    def _report_running(self) -> None:
        for node_id, line_number in self._session.started.items():
            self.running(from_pytest(node_id), since=line_number)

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
        if not (session.dump and self.section and session.part == "progress"):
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


def _late_result(line: str) -> str | None:
    """It stands alone, or runs on from output that had no line end. "status: FAILED" is only output."""
    found = _LATE_RESULT.search(line, max(len(line) - 200, 0))
    if found is None or (
        found.start() and (line[found.start() - 1] in " _" or line[found.start() - 1].isupper())
    ):
        return None
    return found[1]


def _part_called(title: str, current: _Part, *, in_output: bool) -> _Part | None:
    """None for a banner that is only some test's output."""
    if title in ("FAILURES", "ERRORS"):
        return "failures"
    if title.endswith("test summary info"):
        return "summary"
    if title in ("PASSES", "XFAILURES", "XPASSES", "RERUNS"):
        return "passes"
    if title.startswith(("warnings summary", "slowest ", "tests coverage")):
        return "other"
    return None if in_output or current == "progress" else "other"
