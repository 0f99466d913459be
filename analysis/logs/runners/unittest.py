"""Python's unittest, and the runners built on it: Django's and nose."""

import re

from analysis.identity import from_parts
from analysis.logs.collector import ResultCollector
from analysis.logs.runners.base import Runner, Section
from analysis.results import Outcome, TestName

_HEAVY_RULE = "=" * 70
_LIGHT_RULE = "-" * 70
_STRAY_LINES = 50
_OUTCOMES = {
    "ok": Outcome.PASSED,
    "FAIL": Outcome.FAILED,
    "ERROR": Outcome.FAILED,
    "unexpected success": Outcome.FAILED,
    "expected failure": Outcome.SKIPPED,
}
# "test_total (shop.tests.CartTests)", with the method repeated in the brackets since Python 3.11.
_DESCRIBED = re.compile(r"([\w.]++) \(([A-Za-z_][\w.]*+)\)(?= |$)")
_DOTTED = re.compile(r"((?:\w++\.)++)(\w++(?:\(.*\))?)(?= \.\.\. |$)")  # nose
_HEADING = re.compile(r"(?:ERROR|FAIL|UNEXPECTED SUCCESS)(?: \[[\d.]++s\])?: (.+)")
_RAN = re.compile(r"Ran (\d{1,9}) tests? in [\d.]++s")
_FOUND = re.compile(r"Found (\d{1,9}) test\(s\)\.")  # Django
_VERDICT = re.compile(r"(OK|FAILED|NO TESTS RAN)(?: \((.*)\))?$")
_COUNT = re.compile(r"([a-zA-Z][a-zA-Z ]{0,30})=(\d{1,9})")
_FAIL_FAST = re.compile(r" --failfast\b|unittest\b[^\n]{0,200} -\w?f\w?\b| --stop\b")
_CAPTURED = ("Stdout:", "Stderr:", "-------------------- >> begin captured")


class Unittest(Runner):
    name = "unittest"
    markers = (
        f"\n{_HEAVY_RULE}\n",
        "==\nFAIL: ",
        "==\nERROR: ",
        f"\n{_HEAVY_RULE} ",
        "-----\nRan ",
        "---- \nRan ",
        ") ... ",
        " test(s).",
    )
    lookback = 200  # a test with a docstring is named a line before its result

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._may_fail_fast = bool(_FAIL_FAST.search(collector.step.script))
        self._previous = ""
        self._ruled_at = -_STRAY_LINES
        self._current: TestName | None = None
        self._named: tuple[TestName, int] | None = None  # on a line of its own, and that line's number
        self._explained: tuple[TestName, Section] | None = None
        self._in_heading = self._is_partial = False
        self._found = self._problems = 0
        self._ran: int | None = None

    def read(self, line: str) -> None:
        line = line.rstrip()
        previous, self._previous = self._previous, line
        if line.endswith(_HEAVY_RULE):
            self._ruled_at = self.line_number
        elif self.line_number - self._ruled_at <= _STRAY_LINES and (heading := self._heading(line)):
            self._read_heading(heading)
        elif previous.endswith(_LIGHT_RULE) and (ran := _RAN.match(line)):
            self._ran, self.section = int(ran[1]), None
        elif self._ran is not None and (verdict := _VERDICT.match(line)):
            self._finish(self._ran, {word: int(count) for word, count in _COUNT.findall(verdict[2] or "")})
        elif self.section:
            self._read_section(line)
        elif self._current or " ... " in line or line.endswith((")", "...", "(s).")):
            self._read_progress(line)

    def _heading(self, line: str) -> str:
        """What tests printed to the other stream can land below the rule. Then it takes a test's name."""
        heading = _HEADING.match(line)
        is_sure = heading and (self.line_number - self._ruled_at == 1 or _DESCRIBED.match(heading[1]))
        return heading[1] if heading and is_sure else ""

    def _read_heading(self, description: str) -> None:
        test = self._test(description) or from_parts("", description, runner=self.name)
        self._current, self._in_heading = None, True
        self._problems += 1
        self.mark_running(None)
        if self._explained and self._explained[0] == test:  # another of its subtests
            self.section = self._explained[1]
            self.section.add_next_failure()
        else:
            self.section = self.add_failure(test)
            self._explained = test, self.section

    def _read_section(self, line: str) -> None:
        assert self.section
        if self._in_heading:
            self._in_heading = not line.endswith(_LIGHT_RULE)
        elif line.startswith(_CAPTURED):
            self.section = None
        elif not line.startswith(_LIGHT_RULE):
            self.section.add(line)

    def _read_progress(self, line: str) -> None:
        description, dots, result = f"{line} ".partition(" ... ")
        if not dots:
            result = line
            if found := _FOUND.fullmatch(line):
                self._found = int(found[1])
                self.begin()
            elif _DESCRIBED.fullmatch(line) and (test := self._test(line)):
                self._named = test, self.line_number
        elif test := self._announced(description, result.strip()):
            self._current = test
            self.mark_running(test)
        result = result.strip().partition(" (")[0]  # some runners add the time
        outcome = Outcome.SKIPPED if result.startswith(("skipped ", "SKIP")) else _OUTCOMES.get(result)
        if self._current and outcome is not None:
            if not (
                line.startswith("  ") and self.last_outcome(self._current) is Outcome.FAILED
            ):  # a subtest
                self.record(self._current, outcome)
            self._current = None

    def _announced(self, description: str, result: str) -> TestName | None:
        if self._named and self._named[1] == self.line_number - 1:
            return self._named[0]
        if description.startswith("  ") and _DESCRIBED.match(description.lstrip()):
            return self._test(description.lstrip())
        if _DESCRIBED.fullmatch(description) or (result in _OUTCOMES and "test" in description.lower()):
            return self._test(description)
        return None

    def _test(self, description: str) -> TestName | None:
        if described := _DESCRIBED.match(description):
            method, container = described.groups()
            if container.startswith("unittest.loader."):  # the module, which could not be imported
                self._is_partial = True
                return from_parts("", method, runner=self.name)
            self._is_partial |= method in ("setUpClass", "setUpModule")
            if "." in container or method.startswith(("test", "setUp", "tearDown")):
                return from_parts(container.removesuffix(f".{method}"), method, runner=self.name)
        elif dotted := _DOTTED.match(description):
            return from_parts(dotted[1][:-1], dotted[2], runner=self.name)
        return None

    def _finish(self, ran: int, counts: dict[str, int]) -> None:
        problems = counts.pop("failures", 0) + counts.pop("errors", 0)
        stopped_early = (
            self._is_partial
            or not 0 < ran >= self._found
            or problems > self._problems
            or (problems > 0 and self._may_fail_fast)
        )
        self.mark_running(None)
        self.finish(
            unnamed_passes=ran - sum(counts.values()) > self.recorded_passes + self.failed_test_count,
            stopped_early=stopped_early,
        )
        self._ran, self._current, self._explained, self._is_partial = None, None, None, False
        self._found = self._problems = 0
