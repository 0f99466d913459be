"""Playwright Test's list, line, dot and GitHub reporters."""

import re
from dataclasses import dataclass, field
from math import nan

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.base import Section
from analysis.logs.runners.rules import PatternRunner, can_buffer, on, parse_duration
from analysis.results import Outcome, TestName

# The place, which is a project in brackets, a file, a line and a column; then the titles.
_TEST = r"((?:\[[^\]]*+\] › )?[^›]+?:\d++:\d++) › (.+)"
# applies a discount (retry #1) (20ms)
_NOTES = re.compile(r"( \(retry #\d++\))?(?: \(([\d.]++(?:ms|s|m|h))\))?$")
_OUTCOMES = {"✓": Outcome.PASSED, "ok": Outcome.PASSED, "-": Outcome.SKIPPED}
_DEEPEST_STEP = 20


@dataclass(slots=True)
class _Case:
    """One test in one project. Only the summary tells a failure from an expected one."""

    tries: list[tuple[Outcome, float]] = field(default_factory=list)
    verdict: str = ""
    text: Section | None = None

    def settled_tries(self, *, has_summary: bool) -> list[tuple[Outcome, float]]:
        tries = self.tries or self._unlisted_tries()
        if self.verdict == "interrupted" or not tries:
            return []
        *earlier, (last, seconds) = tries
        if last is Outcome.SKIPPED and self.verdict != "failed":
            return tries
        if self.verdict == "failed":
            last = Outcome.FAILED
        elif self.verdict == "flaky":
            last = Outcome.PASSED
        elif has_summary and last is Outcome.FAILED:
            return [(Outcome.SKIPPED, seconds)]  # test.fail()
        return [(Outcome.RETRIED if o is Outcome.FAILED else o, s) for o, s in earlier] + [(last, seconds)]

    def _unlisted_tries(self) -> list[tuple[Outcome, float]]:
        if not self.verdict and not self.text:
            return []
        retries = self.text.text.count("\nRetry #") if self.text else 0
        return [(Outcome.FAILED, nan)] * (1 + retries + (self.verdict == "flaky"))


class Playwright(PatternRunner):
    name = "playwright"
    markers = (" tests using ", " test using ")

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._cases: dict[tuple[str, str], _Case] = {}  # by place and titles
        self._explained: dict[str, dict[str, Section]] = {}  # likewise
        self._text: Section | None = None
        self._counts: dict[str, int] = {}
        self._verdict = ""  # of the tests that the summary is listing
        self._summed_up_at = 0

    def read_unmatched(self, line: str) -> None:
        if self._text and line[:1] in " \t":
            self._text.add(line.removeprefix("    "))
        else:
            self._text = None

    @on(r"Running \d++ tests? using \d++ workers?.*", "Running 6 tests using 2 workers, shard 1 of 4")
    def _started(self) -> None:
        self.end()
        self.begin()

    @on(
        rf"  (✓|✘|-|ok|x) ++(?:\d++ )?{_TEST}",
        "  ✘  4 [chromium] › test/cart.spec.js:9:3 › Cart › applies a discount (retry #1) (20ms)",
    )
    def _try_listed(self, mark: str, place: str, rest: str) -> None:
        titles, is_retry, seconds = _without_notes(rest)
        outcome = _OUTCOMES.get(mark, Outcome.FAILED)
        if outcome is Outcome.PASSED and not is_retry and not can_buffer(self._cases, place + titles):
            return
        case = self._cases.setdefault((place, titles), _Case())
        # With --repeat-each, tries that follow a failure are no retries, and prove nothing here.
        if is_retry or not case.tries:
            case.tries.append((outcome, seconds))
        self._text = None

    @on(rf"\[\d++/\d++\] (?:\(retries\) )?{_TEST}", "[3/6] test/cart.spec.js:9:3 › Cart › applies a discount")
    def _try_started(self, place: str, rest: str) -> None:
        self.mark_running(self._identify(place, _without_notes(rest)[0]))
        self._text = None

    @on(rf"  \d++\) {_TEST}", "  1) [chromium] › test/cart.spec.js:9:3 › Cart › applies a discount ──────")
    def _failure_shown(self, place: str, titles: str) -> None:
        self._text = self._explained.setdefault(place, {})[_without_rule(titles)] = self.new_section()

    @on(
        r"  (\d{1,9}) (failed|flaky|interrupted|skipped|did not run|passed|error)"
        r"(?: was not .*|s were not .*| \(.*)?",
        "  2 failed",
        "  12 passed (19.4m)",
    )
    def _counted(self, count: str, verdict: str) -> None:
        self._text, self._verdict, self._summed_up_at = None, verdict, self.line_number
        self._counts[verdict] = int(count)

    @on(rf"    (?! ){_TEST}", "    [chromium] › test/cart.spec.js:23:1 › reserves stock ──────")
    def _summed_up(self, place: str, titles: str) -> None:
        if self._verdict in ("failed", "flaky", "interrupted"):
            case = self._cases.setdefault((place, _without_rule(titles)), _Case())
            case.verdict = case.verdict or self._verdict  # failures are listed first
            self._summed_up_at = self.line_number
        else:
            self.read_unmatched(self.line)

    def end(self) -> None:
        self._attach_texts()
        # Projects share a test's name, and the last text counts: a failure's must outrank a flake's.
        for (place, titles), case in sorted(
            self._cases.items(), key=lambda item: item[1].verdict == "failed"
        ):
            test = self._identify(place, titles)
            tries = case.settled_tries(has_summary=bool(self._counts))
            for outcome, seconds in tries:
                self.record(test, outcome, seconds)
            if tries and case.text:
                self.add_failure(test, case.text)
        if self._counts:
            self.mark_running(None)
            passed = self._counts.get("passed", 0) + self._counts.get("flaky", 0)
            stopped = bool(self._counts.keys() - {"failed", "flaky", "skipped", "passed"})
            if "did not run" in self._counts or "interrupted" in self._counts:
                self.note_aborted()
            self.finish(
                unnamed_passes=passed > self.recorded_passes, stopped_early=stopped, at=self._summed_up_at
            )
        self._cases, self._explained, self._counts, self._text, self._verdict = {}, {}, {}, None, ""

    def _attach_texts(self) -> None:
        """A failure's heading may go on to name the step that failed."""
        for place, texts in self._explained.items():
            for heading, text in texts.items():
                titles = heading
                for _ in range(_DEEPEST_STEP):
                    if titles and (place, titles) not in self._cases:
                        titles = titles.rpartition(" › ")[0]
                case = self._cases.get((place, titles))
                if case is None and not self._counts:
                    case = self._cases[place, heading] = _Case()
                if case:
                    case.text = text

    def _identify(self, place: str, titles: str) -> TestName:
        return self.make_test("", titles, place.rpartition(" › ")[2].rsplit(":", 2)[0])


def _without_notes(text: str) -> tuple[str, bool, float]:
    notes = _NOTES.search(text, max(0, len(text) - 40))
    return (
        (text[: notes.start()], bool(notes[1]), parse_duration(notes[2] or ""))
        if notes
        else (text, False, nan)
    )


def _without_rule(titles: str) -> str:
    return titles.rstrip("─=").rstrip() if titles.endswith(("─", "==", " =")) else titles.rstrip()
