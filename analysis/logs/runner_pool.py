"""Starts each runner when its marker appears in a step's output, and shows it the lines from there on.

A `Runner` is our reader of one test tool's output, not GitHub's machine. Its markers are bits of text that
the tool prints, such as pytest's "= FAILURES =".
"""

import re

from analysis.logs.collector import ResultCollector
from analysis.logs.markers import marker_finder_for
from analysis.logs.runners.base import Runner
from analysis.logs.runners.table import RUNNERS
from analysis.logs.window import LogWindow

# The "##[error]" or "##[group]" at the start of a line, which runners are not shown.
_LINE_TAG = re.compile(r"\n##\[[a-z]++\]")

_ALL_RUNNERS = frozenset(RUNNERS)


class RunnerPool:
    """The runners that are reading the current step."""

    def __init__(self, collector: ResultCollector) -> None:
        self._collector = collector
        self._active: dict[type[Runner], Runner] = {}

    def read(self, text: str, first_line: int, last_line: int, window: LogWindow) -> None:
        """Show the runners some of the current step's output. A newline precedes each of its lines."""
        tag_count = 0
        if "#" in text:
            text, tag_count = _LINE_TAG.subn("\n", text)
        # An active runner's markers are left out, since they may be on every line.
        finder = marker_finder_for(_ALL_RUNNERS.difference(self._active))
        marker_lines = finder.find_first_lines(text)
        if not self._active and not marker_lines:
            return
        lines = window.between(first_line, last_line).lines  # the window keeps them, so they are split once
        if tag_count:
            lines = _without_tags(lines)
        captured: list[range] = []  # lines that an earlier runner has found to be a test's own output
        for runner_class in RUNNERS:
            start_line = first_line
            if runner_class in marker_lines:
                marker_line = first_line + marker_lines[runner_class]
                start_line = max(marker_line - runner_class.lookback, self._collector.step.first_line)
                self._active[runner_class] = runner_class(self._collector)
            runner = self._active.get(runner_class)
            if runner is None:
                continue
            if start_line < first_line:
                earlier = window.between(start_line, first_line - 1)
                _show_lines(runner, earlier.first_line, _without_tags(earlier.lines), captured)
                start_line = first_line
            _show_lines(runner, start_line, lines[start_line - first_line :], captured)
            captured += runner.captured_lines

    def end(self) -> None:
        """End all runners, because the step or one attempt of it is over."""
        for runner in self._active.values():
            runner.end()
        self._active.clear()


def _without_tags(lines: list[str]) -> list[str]:
    untagged = []
    for line in lines:
        if line.startswith("##["):
            untagged.append(_LINE_TAG.sub("", f"\n{line}").removeprefix("\n"))
        else:
            untagged.append(line)
    return untagged


def _show_lines(runner: Runner, first_line: int, lines: list[str], captured: list[range]) -> None:
    """Show the runner these lines, except those whose numbers are in a captured range."""
    read = runner.read
    for shown in _ranges_outside(captured, first_line, first_line + len(lines)):
        for line_number, line in enumerate(
            lines[shown.start - first_line : shown.stop - first_line], shown.start
        ):
            runner.line_number = line_number
            read(line)


def _ranges_outside(captured: list[range], start: int, stop: int) -> list[range]:
    """Return what is left of the lines from `start` up to `stop` without the captured ranges."""
    overlapping = []
    for lines in captured:
        if start < lines.stop and lines.start < stop:
            overlapping.append((lines.start, lines.stop))
    remaining = []
    for captured_start, captured_stop in sorted(overlapping):
        if start < captured_start:
            remaining.append(range(start, captured_start))
        start = max(start, captured_stop)
    if start < stop:
        remaining.append(range(start, stop))
    return remaining
