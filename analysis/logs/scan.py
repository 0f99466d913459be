"""One pass over a log: divides it into steps, and shows each step to the runners that it wakes."""

import re
import zlib
from collections.abc import Iterable, Iterator

from analysis.limits import KB
from analysis.logs import steps
from analysis.logs.collector import ResultCollector
from analysis.logs.facts import FactFinder
from analysis.logs.markers import Sieve
from analysis.logs.novelty import LineHashes
from analysis.logs.runners.base import Runner
from analysis.logs.runners.table import RUNNERS
from analysis.logs.steps import ErrorLine, Step
from analysis.logs.summary_jobs import SummaryJobDetector
from analysis.logs.window import Window, kept_text, shorten

_MOST_FAILED_STEPS = 8
_LONGEST_SCRIPT = 16 * KB
_LINES_TO_HOOK = 3  # the runner may print a notice between a step's heading and its container hook's
_COMMAND = re.compile(r"\n##\[[a-z]++\]")
_END_OF_HEADING = re.compile(r"\n##\[(endgroup\][^\n]*+)?")
_SIEVE = Sieve(marker for kind in RUNNERS for marker in kind.markers)


class Scan:
    def __init__(self) -> None:
        self.window = Window()
        self.step = Step("", 1)
        self.last_working_step = self.step
        self.failed_steps: list[Step] = []
        self.is_framed = False  # by GitHub's runner
        self.reached_clean_up = False
        self.collector = ResultCollector(self.step)
        self.facts = FactFinder()
        self.line_hashes = LineHashes()
        self.summary_job = SummaryJobDetector()
        self._next_line = 1
        self._in_hook_heading = False
        self._in_heading = False
        self._awake: dict[type[Runner], Runner] = {}
        self._markers: list[tuple[type[Runner], str]] = []  # those that the block may hold

    def read(self, blocks: Iterable[str]) -> None:
        for block in _with_whole_headings(blocks):
            window = self.window.moved_over(block)
            if window.first_line > self.window.first_line:
                self.collector.sections.save_excerpts(self.window, first_staying=window.first_line)
            self.window = window
            self._read_block(block)
        self._close_step()

    def _read_block(self, block: str) -> None:
        possible = _SIEVE.possible_in(_COMMAND.sub("\n", block))
        self._markers = [(kind, marker) for kind in RUNNERS for marker in kind.markers if marker in possible]
        shown = 0
        for mark in steps.MARK.finditer(block):
            if mark["run"] and not steps.is_heading(mark["run"], mark["next"] or ""):
                continue
            self._show(block[shown : mark.start()])
            shown = mark.end()
            if self._take(mark):
                self._next_line += 1
            else:
                shown = mark.start()
        self._show(block[shown:])

    def _take(self, mark: re.Match[str]) -> bool:
        """Whether the line is GitHub's own, and so not for the runners."""
        self.is_framed = True
        self._in_heading = self._in_hook_heading = False
        if mark["error"] is not None:
            return self.step.note_error(ErrorLine(self._next_line, mark["error"]))
        if mark["attempt"]:
            self._end_runners()
            self.step.attempt += 1
        elif mark["run"]:
            self._read_heading(mark["run"].strip(), mark["next"] or "")
        elif mark["set_up"]:
            if self.step.name:
                return False
            self._open_step(steps.SET_UP)
        else:
            self._open_step(steps.POST if mark["post"] else steps.COMPLETE)
        return True

    def _read_heading(self, name: str, next_line: str) -> None:
        self._in_heading = True
        if steps.is_container_hook(name, next_line):
            if self.step.name == steps.SET_UP:
                self._open_step(steps.START_CONTAINERS)
                self.step.has_container_hook = True
                return
            is_just_opened = bool(self.step.name) and self._next_line <= self.step.first_line + _LINES_TO_HOOK
            if self.step.is_clean_up or (is_just_opened and not self.step.has_container_hook):
                # The hook only runs the step whose heading came before it.
                self.step.has_container_hook = self._in_hook_heading = True
                return
        self._open_step(kept_text(shorten(name, 200)))
        self.step.is_action = steps.is_action(name, next_line)

    def _show(self, text: str) -> None:
        if self._in_heading:
            text = self._after_heading(text)
        if not text:
            return
        first = self._next_line
        self._next_line += text.count("\n")
        if self.step.is_clean_up:
            return
        if "#" in text:
            text = _COMMAND.sub("\n", text)
        woken = self._woken_by(text)
        if not self._awake and not woken:
            return
        lines = text[1:].split("\n")
        quoted: list[range] = []
        for kind in RUNNERS:
            if kind in woken:
                self._wake(kind, first + text.count("\n", 0, woken[kind] + 1) - 1, first, lines, quoted)
            elif kind in self._awake:
                _feed(self._awake[kind], first, lines, quoted)
            else:
                continue
            quoted += self._awake[kind].captured_lines

    def _woken_by(self, text: str) -> dict[type[Runner], int]:
        """Each sleeping runner that has a marker in the text, with the place of its first."""
        woken: dict[type[Runner], int] = {}
        for kind, marker in self._markers:
            if kind not in self._awake and (at := text.find(marker)) >= 0:
                woken[kind] = min(at, woken.get(kind, at))
        return woken

    def _wake(
        self, kind: type[Runner], marked: int, first: int, lines: list[str], quoted: list[range]
    ) -> None:
        runner = self._awake[kind] = kind(self.collector)
        start = max(marked - kind.lookback, self.step.first_line)
        if start < first:
            earlier = self.window.between(start, first - 1)
            plain = [_COMMAND.sub("", f"\n{line}") if line[:3] == "##[" else line for line in earlier.lines]
            _feed(runner, earlier.first_line, [line.removeprefix("\n") for line in plain], quoted)
            start = first
        _feed(runner, start, lines[start - first :], quoted)

    def _after_heading(self, text: str) -> str:
        end = _END_OF_HEADING.search(text)
        cut = len(text) if end is None else end.end() if end[1] else end.start()
        if not self._in_hook_heading:
            self.step.script = (self.step.script + text[:cut])[:_LONGEST_SCRIPT]
            self.step.checksum = zlib.crc32(text[:cut].encode(errors="replace"), self.step.checksum)
        self._next_line += text.count("\n", 0, cut)
        self.step.first_line = self._next_line
        self._in_heading = end is None
        return text[cut:]

    def _open_step(self, name: str) -> None:
        self._close_step()
        self.step = self.collector.step = Step(name, self._next_line + 1)
        self.reached_clean_up = self.step.is_clean_up

    def _close_step(self) -> None:
        self._end_runners()
        step = self.step
        step.close(self._next_line - 1, self.window)
        self.summary_job.add(step)
        if step.ending:
            if len(self.failed_steps) == _MOST_FAILED_STEPS:
                self.failed_steps.pop().release()  # the first few and the last tell enough
            self.failed_steps.append(step)
        if not step.is_clean_up:
            if self.last_working_step not in (step, *self.failed_steps):
                self.last_working_step.release()
            self.last_working_step = step
            self.facts.read(step)
            self.line_hashes.add(step)
        elif not step.ending:
            step.release()

    def _end_runners(self) -> None:
        for runner in self._awake.values():
            runner.end()
        self._awake.clear()


def _feed(runner: Runner, first: int, lines: list[str], quoted: list[range]) -> None:
    read, stop = runner.read, first + len(lines)
    hidden = sorted((span.start, span.stop) for span in quoted if first < span.stop and span.start < stop)
    start = first
    for hidden_start, hidden_stop in [*hidden, (stop, stop)]:
        for runner.line_number, line in enumerate(lines[start - first : max(hidden_start - first, 0)], start):
            read(line)
        start = max(start, hidden_stop)


def _with_whole_headings(blocks: Iterable[str]) -> Iterator[str]:
    """Keeps a step's heading in one block with the line after it, by which it is known."""
    held = ""
    for block in blocks:
        block, held = held + block, ""
        last = block.rfind("\n")
        if block.startswith("\n##[group]Run ", last):
            block, held = block[:last], block[last:]
        if block:
            yield block
    if held:
        yield held
