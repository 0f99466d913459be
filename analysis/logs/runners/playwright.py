"""Reads Playwright Test's list, line, dot and GitHub reporters.

For example:

    Running 1 test using 1 worker
      ✘  1 [chromium] › cart.spec.js:9:3 › Cart › applies a discount (20ms)
      ✓  2 [chromium] › cart.spec.js:9:3 › Cart › applies a discount (retry #1) (18ms)

      1) [chromium] › cart.spec.js:9:3 › Cart › applies a discount ──────
        Error: expect(received).toBe(expected)

      1 flaky
        [chromium] › cart.spec.js:9:3 › Cart › applies a discount ──────

Only the summary tells a failure from one that `test.fail()` expects, so nothing is recorded before it.
"""

import re
from dataclasses import dataclass, field
from math import nan
from typing import NamedTuple

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.base import Section
from analysis.logs.runners.rules import PatternRunner, can_buffer, on, parse_duration
from analysis.results import Outcome, TestName

# [chromium] › cart.spec.js:9:3 › Cart › applies a discount
# Its groups are the location (project, file, line and column) and the titles.
_TEST = r"((?:\[[^\]]*+\] › )?[^›]+?:\d++:\d++) › (.+)"
# The end of: applies a discount (retry #1) (20ms)
_RETRY_AND_TIME = re.compile(r"(?P<retry> \(retry #\d++\))?(?: \((?P<elapsed>[\d.]++(?:ms|s|m|h))\))?$")
_MAX_RETRY_AND_TIME_LENGTH = 40
# Any other mark is that of a failure.
_OUTCOMES = {"✓": Outcome.PASSED, "ok": Outcome.PASSED, "-": Outcome.SKIPPED}
_MAX_STEP_DEPTH = 20


class _Try(NamedTuple):
    outcome: Outcome
    seconds: float


@dataclass(slots=True)
class _Case:
    """One test in one project."""

    location: str
    titles: str
    listed_tries: list[_Try] = field(default_factory=list)
    status: str = ""  # under which the summary lists it: "failed", "flaky" or "interrupted"
    section: Section | None = None

    @property
    def has_failed(self) -> bool:
        return self.status == "failed"

    def final_tries(self, *, has_summary: bool) -> list[_Try]:
        """Returns the tries to record, with the outcomes that the summary gives them."""
        tries = self.listed_tries or self._implied_tries()
        if self.status == "interrupted" or not tries:
            return []
        last = tries[-1]
        if len(tries) == 1 and last.outcome is Outcome.PASSED and not self.status:
            return tries  # nearly every test
        if self.status == "failed":
            last = _Try(Outcome.FAILED, last.seconds)
        elif last.outcome is Outcome.SKIPPED:
            return tries
        elif self.status == "flaky":
            last = _Try(Outcome.PASSED, last.seconds)
        elif has_summary and last.outcome is Outcome.FAILED:
            return [_Try(Outcome.SKIPPED, last.seconds)]  # test.fail() expected it

        final = []
        for earlier in tries[:-1]:
            if earlier.outcome is Outcome.FAILED:
                final.append(_Try(Outcome.RETRIED, earlier.seconds))
            else:
                final.append(earlier)
        final.append(last)
        return final

    def _implied_tries(self) -> list[_Try]:
        """Counts the tries from the failure's text, for the reporters that don't list them."""
        if not self.status and not self.section:
            return []
        count = 1
        if self.section:
            count += self.section.text.count("\nRetry #")
        if self.status == "flaky":
            count += 1  # the one that passed
        return [_Try(Outcome.FAILED, nan)] * count


class Playwright(PatternRunner):
    name = "playwright"
    markers = (" tests using ", " test using ")

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._last_summary_line = 0
        self._reset_run()

    def _reset_run(self) -> None:
        self._cases: dict[tuple[str, str], _Case] = {}  # by location and titles
        self._sections: dict[str, dict[str, Section]] = {}  # by location, and then by heading
        self._open_section: Section | None = None
        self._totals: dict[str, int] = {}  # by status
        self._summary_status = ""  # of the tests that the summary is listing

    def read_unmatched(self, line: str) -> None:
        if self._open_section and line[:1] in " \t":  # indented or empty
            self._open_section.add(line.removeprefix("    "))
        else:
            self._open_section = None

    @on(r"Running \d++ tests? using \d++ workers?.*", "Running 6 tests using 2 workers, shard 1 of 4")
    def _on_run_start(self) -> None:
        self._record_run()
        self.begin()

    @on(
        rf"  (✓|✘|-|ok|x) ++(?:\d++ )?{_TEST}",
        "  ✘  4 [chromium] › test/cart.spec.js:9:3 › Cart › applies a discount (retry #1) (20ms)",
    )
    def _on_try_result(self, mark: str, location: str, rest: str) -> None:
        titles, is_retry, seconds = _split_titles(rest)
        outcome = _OUTCOMES.get(mark, Outcome.FAILED)
        if outcome is Outcome.PASSED and not is_retry and not can_buffer(self._cases, location + titles):
            return
        case = self._get_or_add_case(location, titles)
        # With --repeat-each, tries that follow a failure are no retries, and prove nothing here.
        if is_retry or not case.listed_tries:
            case.listed_tries.append(_Try(outcome, seconds))
        self._open_section = None

    @on(rf"\[\d++/\d++\] (?:\(retries\) )?{_TEST}", "[3/6] test/cart.spec.js:9:3 › Cart › applies a discount")
    def _on_try_start(self, location: str, rest: str) -> None:
        titles, _, _ = _split_titles(rest)
        self.mark_running(self._identify(location, titles))
        self._open_section = None

    @on(rf"  \d++\) {_TEST}", "  1) [chromium] › test/cart.spec.js:9:3 › Cart › applies a discount ──────")
    def _on_failure_heading(self, location: str, heading: str) -> None:
        self._open_section = self.new_section()
        self._sections.setdefault(location, {})[_without_padding(heading)] = self._open_section

    @on(
        r"  (\d{1,9}) (failed|flaky|interrupted|skipped|did not run|passed|error)"
        r"(?: was not .*|s were not .*| \(.*)?",
        "  2 failed",
        "  12 passed (19.4m)",
    )
    def _on_summary_count(self, count: str, status: str) -> None:
        self._open_section = None
        self._summary_status = status
        self._last_summary_line = self.line_number
        self._totals[status] = int(count)

    @on(rf"    (?! ){_TEST}", "    [chromium] › test/cart.spec.js:23:1 › reserves stock ──────")
    def _on_summary_entry(self, location: str, titles: str) -> None:
        if self._summary_status not in ("failed", "flaky", "interrupted"):
            self.read_unmatched(self.line)
            return
        case = self._get_or_add_case(location, _without_padding(titles))
        if not case.status:  # if it is listed twice, "failed" comes first and must stay
            case.status = self._summary_status
        self._last_summary_line = self.line_number

    def end(self) -> None:
        self._record_run()

    def _get_or_add_case(self, location: str, titles: str) -> _Case:
        return self._cases.setdefault((location, titles), _Case(location, titles))

    def _record_run(self) -> None:
        self._attach_sections()
        # Projects share a test's name, and the last section counts. So failures go after flakes.
        for case in sorted(self._cases.values(), key=lambda case: case.has_failed):
            test = self._identify(case.location, case.titles)
            tries = case.final_tries(has_summary=bool(self._totals))
            for outcome, seconds in tries:
                self.record(test, outcome, seconds)
            if tries and case.section:
                self.add_failure(test, case.section)
        if self._totals:
            self._finish_run()
        self._reset_run()

    def _finish_run(self) -> None:
        self.mark_running(None)
        passed = self._totals.get("passed", 0) + self._totals.get("flaky", 0)
        was_aborted = "did not run" in self._totals or "interrupted" in self._totals
        if was_aborted:
            self.note_aborted()
        self.finish(
            unnamed_passes=passed > self.recorded_passes,
            stopped_early=was_aborted or "error" in self._totals,
            at=self._last_summary_line,
        )

    def _attach_sections(self) -> None:
        for location, sections in self._sections.items():
            for heading, section in sections.items():
                case = self._find_case(location, heading)
                if case is None and not self._totals:  # the run was cut short before its summary
                    case = self._get_or_add_case(location, heading)
                if case:
                    case.section = section

    def _find_case(self, location: str, heading: str) -> _Case | None:
        """Returns the case that a failure's heading names. It may go on to name the step that failed."""
        titles = heading
        for _ in range(_MAX_STEP_DEPTH):
            if not titles or (location, titles) in self._cases:
                break
            titles = titles.rpartition(" › ")[0]
        return self._cases.get((location, titles))

    def _identify(self, location: str, titles: str) -> TestName:
        without_project = location.rpartition(" › ")[2]
        file = without_project.rsplit(":", 2)[0]
        return self.make_test("", titles, file)


def _split_titles(text: str) -> tuple[str, bool, float]:
    """Splits "adds prices (retry #1) (20ms)" into the titles, whether it is a retry, and the seconds."""
    ending = _RETRY_AND_TIME.search(text, max(0, len(text) - _MAX_RETRY_AND_TIME_LENGTH))
    if not ending:
        return text, False, nan
    return text[: ending.start()], bool(ending["retry"]), parse_duration(ending["elapsed"] or "")


def _without_padding(titles: str) -> str:
    """Removes the line that Playwright draws after the titles, to fill the terminal's width."""
    if titles.endswith(("─", "==", " =")):
        titles = titles.rstrip("─=")
    return titles.rstrip()
