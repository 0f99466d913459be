"""pytest at any verbosity and in any --tb style, with xdist, rerunfailures, subtests and pytest-timeout."""

import re
from collections import Counter
from collections.abc import Callable

from analysis.identity import from_pytest
from analysis.logs.runners import pytest_names
from analysis.logs.runners.base import Runner
from analysis.logs.runners.pytest_names import Draft, split_node_id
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
_ADDRESS = r"[^\s:\[]++(?:::[^\s:\[]++)++"
_PROGRESS = r" *+(?:\[ *+\d++(?:%|/\d++)\]|[\d.]++[mu]?s)? *+$"
# "tests/test_cart.py::test_total[2] PASSED [ 50%]". With -s or live logs, the word comes on a later line.
_RESULT = re.compile(rf"({_ADDRESS}(?:\[.*\])?)(?: <- \S++)? {_WORD}(?: \(|{_PROGRESS})")
_STARTED = re.compile(rf"({_ADDRESS}(?:\[.*?\])?)(?: |$)")
_LATE_RESULT = re.compile(rf"{_WORD}(?: \(.{{0,300}}\))?{_PROGRESS}")
_WORKER_RESULT = re.compile(rf"\[gw\d++\] (?:\[[ \d%/]++\] |[\d.]++[mu]?s )?{_WORD} (\S.*)")
_DOTS = re.compile(r"(\S+\.py) [.sxXFER]*+")
_SUMMARY = re.compile(
    rf"(?:{_WORD}|(SUBFAIL)(?:ED)? ?[\[(].{{0,300}}?[\])]) ((?:{_ADDRESS}|[^\s:]+\.py(?= - |$)).*)"
)
_BANNER = re.compile(r"=++ (.+) =++$")
_HEADING = re.compile(r"_++ (?!_ )(.+) _++$")
_CAPTURED = re.compile(r"-++ (?:Captured |generated |coverage: |benchmark)|-{10,}+ .+ -{10,}+$")
_TOTALS = re.compile(
    r"(?:=++ )?((?:\d++ [a-z ]{4,20}(?:, )?)+|no tests ran) in [\d.]++ ?s(?:econds)?(?: [(=]|$)"
)
_COUNT = re.compile(r"(\d++) ([a-z]++)")
_ONE_LINE = re.compile(r"(?:[A-Za-z]:)?[^\s:]++:\d++: (.*)")
_WORKER_HEADER = re.compile(r"\[gw\d++\] \w++ -- Python ")
_DUMP_LINES = 400


class Pytest(Runner):
    name = "pytest"
    markers = (
        " test session starts ",
        ".py::",
        "= FAILURES =",
        "= ERRORS =",
        "  [100%]",
        "___ test_",
        "___ Test",
        "Fatal Python error",
        "+++ Timeout +++",
    )

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        self._reset()

    def _reset(self) -> None:
        self.section = None
        self._read: Callable[[str], None] = self._read_progress
        self._drafts: list[Draft] = []
        self._part = ""  # the last banner
        self._seen: dict[str, dict[str, None]] = {"FAILED": {}, "ERROR": {}}  # node ids, in order
        self._messages: dict[str, str] = {}
        self._current = self._file = ""
        self._error: list[str] = []  # the "E" lines being read
        self._dump: list[str] = []
        self._nested = 0
        self._is_verbose = self._stopped_early = False

    def read(self, line: str) -> None:
        if line[:1] == "=" or " in " in line[-40:]:
            if self._read_frame(line):
                return
        if not self._nested:
            self._read(line)

    def end(self) -> None:
        self._blame_dump()
        self._name_sections()

    def _read_frame(self, line: str) -> bool:
        """The banners that divide a session, and the totals that end it."""
        if totals := _TOTALS.match(line):
            if self._nested:
                self._nested -= 1
            elif (
                self._read != self._read_failure or line[0] == "=" or self.section is None or not self._error
            ):
                self._finish(Counter({word: int(count[:9]) for count, word in _COUNT.findall(totals[1])}))
            else:
                return False
            return True
        banner = _BANNER.match(line.rstrip())
        if banner is None:
            return False
        title = banner[1]
        # A test of a plugin prints whole sessions in its captured output.
        is_captured = self._read == self._read_captured and not self._nested
        if title == "test session starts" and (is_captured or self._nested):
            self._nested += 1
        elif is_captured and title == self._part == "FAILURES":
            self._nested += 1
        elif not self._nested:
            self._enter(title)
        return True

    def _enter(self, title: str) -> None:
        if title == "test session starts":
            self.end()
            self._reset()
            self.begin()
        elif title in ("FAILURES", "ERRORS"):
            self._part, self.section, self._read = title, None, self._read_failure
        elif title.endswith("test summary info"):
            self._part, self.section, self._read = title, None, self._read_summary
        elif title in ("PASSES", "XFAILURES", "XPASSES", "RERUNS"):
            self._part, self.section, self._read = title, None, self._read_captured
        elif self._part and (
            self._read != self._read_captured or title.startswith(("warnings s", "slowest"))
        ):
            self._part, self.section, self._read = title, None, self._read_other

    def _read_progress(self, line: str) -> None:
        if self._dump and len(self._dump) < _DUMP_LINES:
            self._dump.append(line)
        if "::" in line and self._read_test(line):
            return
        if self._current and (late := _LATE_RESULT.search(line[-400:])):
            if (
                late.start() == 0
                or line.endswith("]")
                or (late[1] != "ERROR" and line[late.start() - 1] != " ")
            ):
                self._result(self._current, late[1])
                return
        if ".py " in line and (dots := _DOTS.match(line)):
            self._file = dots[1].replace("\\", "/")
        if "Fatal Python error" in line or "+ Timeout +" in line or "Windows fatal exception" in line:
            self._dump = [line]
            self.section = self.draft()
        elif line.startswith(("___", "!", "run-last-failure: rerun", "INTERNALERROR>", "ERROR ")):
            self._read_notice(line)

    def _read_notice(self, line: str) -> None:
        if line.startswith("run-last-failure"):
            self._open().is_retry = True
        elif line.startswith("___"):
            if (heading := _HEADING.match(line)) and heading[1].startswith(("test", "Test", "ERROR ")):
                self._enter("FAILURES")
                self._read(line)
        elif not line.startswith("ERROR "):
            self._read_other(line)

    def _read_test(self, line: str) -> bool:
        if result := _RESULT.match(line):
            self._result(result[1], result[2])
        elif result := _WORKER_RESULT.match(line):
            self._result(result[2].rstrip().partition(" <- ")[0], result[1])
        elif _SUMMARY.match(line) and not self._current:
            self._read_summary(line)
        elif (started := _STARTED.match(line)) and ".py::" in started[1] and self._invocation:
            self._current = started[1]
            self.running(from_pytest(started[1]))
            if line.endswith(("PASSED", "FAILED")) or "Fatal" in line or "+ Timeout +" in line:
                return False
        else:
            return False
        return True

    def _result(self, node_id: str, word: str) -> None:
        test = from_pytest(node_id)
        self._current, self._is_verbose = "", True
        if self._dump:
            self._dump = []
        if word in self._seen:
            self._seen[word][node_id] = None
        if word == "ERROR" and self._is_open and self.outcome(test) not in (None, Outcome.RETRIED):
            self.overrule(test, Outcome.FAILED)  # in its teardown
        else:
            self.record(test, _OUTCOMES[word])

    def _read_failure(self, line: str) -> None:
        first = line[:1]
        if first == "_" and self._read_heading(line):
            return
        if first == "-" and _CAPTURED.match(line):
            self._read = self._read_captured
        elif first == "!" and line.startswith("!!!"):
            self._read_other(line)
        elif self._drafts and self._drafts[-1].heading and self.section:
            self._add(line)
        elif first == "E" or self.section or _ONE_LINE.match(line):
            self._read_one_line_style(line)

    def _read_heading(self, line: str) -> bool:
        heading = _HEADING.match(line.rstrip())
        if heading is None or not heading[1].strip("_ ") or heading[1].startswith("coverage: "):
            return False
        self.section, self._error, self._read = self.draft(), [], self._read_failure
        self._drafts.append(Draft(heading[1], self.section, heading[1].startswith("ERROR ")))
        return True

    def _read_one_line_style(self, line: str) -> None:
        """Under --tb=line a section has no heading, and ends with "path:line: message"."""
        if self.section is None:
            self.section, self._error = self.draft(), []
            self._drafts.append(Draft("", self.section, is_error=False))
        if ending := _ONE_LINE.match(line):
            if not self.section.text:
                self.section.add(line)
            self.section.message = ending[1]
            self.section, self._read = None, self._read_failure
        else:
            self.section.add(line)

    def _add(self, line: str) -> None:
        assert self.section
        if not line.startswith("E "):
            self._error = []
        elif len(self._error) < 20:
            self._error.append(line[1:1000])
            margin = len(self._error[0]) - len(self._error[0].lstrip())
            self.section.message = "\n".join(part[margin:] for part in self._error)
        self.section.add(line)

    def _read_captured(self, line: str) -> None:
        if self._part not in ("FAILURES", "ERRORS") or (line[:1] == "_" and self._read_heading(line)):
            return
        if line.startswith("!!!"):
            self._read_other(line)
        elif self.section and self._drafts and not self._drafts[-1].heading and _ONE_LINE.match(line):
            self._read_one_line_style(line)

    def _read_summary(self, line: str) -> None:
        summary = _SUMMARY.match(line)
        if summary is None:
            self._read_other(line)
            return
        word = summary[1] or "FAILED"
        node_id, message = split_node_id(summary[3])
        test = from_pytest(node_id)
        if word in self._seen:
            self._seen[word][node_id] = None
            self._stopped_early |= "::" not in node_id
            if not self._is_open or self.outcome(test) is Outcome.RETRIED or self.outcome(test) is None:
                self.record(test, Outcome.FAILED)
            elif self.outcome(test) is not Outcome.FAILED:
                self.overrule(test, Outcome.FAILED)
            if message:
                self._messages.setdefault(node_id, message[:1000])
        elif not self._is_verbose and word != "SKIPPED" and word != "XFAIL":
            self._read_summarised_try(node_id, _OUTCOMES[word])
        elif not self._is_verbose:
            self.record(
                from_pytest(_STARTED.match(node_id + " ")[1] if "::" in node_id else node_id), Outcome.SKIPPED
            )

    def _read_summarised_try(self, node_id: str, outcome: Outcome) -> None:
        test = from_pytest(node_id)
        before = self.outcome(test) if self._is_open else None
        if before is None or before is Outcome.RETRIED:
            self.record(test, outcome)

    def _read_other(self, line: str) -> None:
        self._stopped_early |= line.startswith("INTERNALERROR>") or (
            line.startswith("!") and line.endswith("!") and "! " in line
        )

    def _finish(self, counts: Counter[str]) -> None:
        if not counts.keys() & {"passed", "failed", "error", "errors", "skipped", "deselected", "xfailed"}:
            if not self._is_open:
                return
            self._stopped_early = True
        self._dump = []
        self._name_sections()
        named = len(self._seen["FAILED"]) + len(self._seen["ERROR"])
        unnamed_failures = (
            counts["failed"] + counts["error"] + counts["errors"] > named and not counts["subtests"]
        )
        if not self._is_open:
            self.begin()
        self.finish(
            unnamed_passes=counts["passed"] > self.passes,
            stopped_early=self._stopped_early or unnamed_failures,
        )
        self._reset()

    def _name_sections(self) -> None:
        if self._drafts and not self._is_open:
            self.begin()
        for node_id, section in pytest_names.pair(self._drafts, *map(list, self._seen.values())):
            self._seen["FAILED"].setdefault(node_id) if node_id not in self._seen["ERROR"] else None
            self._stopped_early |= "::" not in node_id
            self.failure(from_pytest(node_id), section)
        for node_id, message in self._messages.items():
            self.failure(from_pytest(node_id)).message = message
        self._drafts, self._messages = [], {}

    def _blame_dump(self) -> None:
        """The interpreter crashed, or pytest-timeout ended it, and the session never went on."""
        if not self._dump or self.section is None or self._part:
            return
        is_timeout = "+ Timeout +" in self._dump[0]
        node_id = self._current or pytest_names.in_stack(
            self._dump, innermost_first=not is_timeout, file=self._file
        )
        if node_id is None or not (self._is_open or any("_pytest" in line for line in self._dump)):
            return
        start = re.search(r"Fatal Python error|Windows fatal exception|\++ Timeout", self._dump[0])
        self._dump[0] = self._dump[0][start.start() if start else 0 :]
        for line in self._dump:
            self.section.add(line)
        self.section.message = "Timeout" if is_timeout else self._dump[0]
        self.section.cause = Cause.TIMEOUT if is_timeout else Cause.TEST
        self.record(from_pytest(node_id), Outcome.FAILED)
        self.failure(from_pytest(node_id), self.section)
