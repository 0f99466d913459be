"""One pass over a log: divides it into steps, and hands each step's output to the runners."""

import re
import zlib
from collections.abc import Iterable, Iterator

from analysis.limits import KB
from analysis.logs import steps
from analysis.logs.collector import ResultCollector
from analysis.logs.excerpts import redact_and_cut, shorten
from analysis.logs.facts import FactFinder
from analysis.logs.green_diff import LineHashes
from analysis.logs.runner_pool import RunnerPool
from analysis.logs.steps import ErrorLine, Step
from analysis.logs.summary_jobs import SummaryJobDetector
from analysis.logs.window import LogWindow

_MAX_FAILED_STEPS = 8  # each keeps up to a megabyte of the log
_MAX_NAME_CHARACTERS = 200
_MAX_HEADING_CHARACTERS = 16 * KB
_LINES_TO_HOOK = 3  # the runner may print a notice between a step's heading and its container hook's
# A heading ends with "##[endgroup]" or, if that is missing, before any other such line.
_END_OF_HEADING = re.compile(r"\n##\[(?P<endgroup>endgroup\][^\n]*+)?")


class Scan:
    """What one pass over a log has found. Call `read` once, and then look at the attributes."""

    def __init__(self) -> None:
        self.window = LogWindow()
        self.step = Step("", 1)  # the one being read
        self.last_working_step = self.step  # the last that isn't clean-up
        self.failed_steps: list[Step] = []
        self.is_github_log = False  # False for plain console output
        self.reached_clean_up = False
        self.collector = ResultCollector(self.step)
        self.fact_finder = FactFinder()
        self.line_hashes = LineHashes()
        self.summary_job = SummaryJobDetector()
        self._runners = RunnerPool(self.collector)
        self._job = 0
        self._next_line = 1
        self._in_heading = False
        self._in_hook_heading = False

    def read(self, blocks: Iterable[str]) -> None:
        """Read a whole log, as blocks in which a newline precedes each line."""
        for block in _keep_headings_together(blocks):
            next_window = self.window.with_block(block)
            if next_window.first_line > self.window.first_line:
                self.collector.sections.save_excerpts(self.window, next_first_line=next_window.first_line)
            self.window = next_window
            self._read_block(block)
        self._close_step()

    def _read_block(self, block: str) -> None:
        position = 0  # up to which the block has been read
        for match in steps.STEP_LINE.finditer(block):
            if match["heading"] and not steps.is_heading(match["heading"], match["next_line"] or ""):
                continue
            self._read_output(block[position : match.start()])
            if self._read_step_line(match):
                self._next_line += 1
                position = match.end()
            else:
                position = match.start()
        self._read_output(block[position:])

    def _read_step_line(self, match: re.Match[str]) -> bool:
        """Start a step or note how one went. Return False if the line is the step's own output after all."""
        self.is_github_log = True
        self._in_heading = False
        self._in_hook_heading = False
        if match["error"] is not None:
            return self.step.add_error(ErrorLine(self._next_line, match["error"]))
        if match["attempt"]:
            self._runners.end()
            self.step.attempt += 1
        elif match["heading"]:
            self._start_heading(match["heading"].strip(), match["next_line"] or "")
        elif match["set_up"]:
            if self.step.is_clean_up:
                self._job += 1
            elif self.step.name:
                return False  # a step is printing another job's log
            self._open_step(steps.SET_UP)
        elif match["post"]:
            self._open_step(steps.POST)
        else:
            self._open_step(steps.COMPLETE)
        return True

    def _start_heading(self, name: str, next_line: str) -> None:
        self._in_heading = True
        if steps.is_container_hook(name, next_line):
            if self.step.name == steps.SET_UP:
                self._open_step(steps.START_CONTAINERS)
                self.step.has_container_hook = True
                return
            is_just_opened = bool(self.step.name) and self._next_line <= self.step.first_line + _LINES_TO_HOOK
            if self.step.is_clean_up or (is_just_opened and not self.step.has_container_hook):
                # The hook only runs the step whose heading came before it.
                self.step.has_container_hook = True
                self._in_hook_heading = True
                return
        self._open_step(redact_and_cut(shorten(name, _MAX_NAME_CHARACTERS)))
        self.step.is_action = steps.is_action(name, next_line)

    def _read_output(self, text: str) -> None:
        """Read the lines between two step lines."""
        if self._in_heading:
            text = self._read_heading(text)
        if not text:
            return
        first_line = self._next_line
        self._next_line += text.count("\n")
        if not self.step.is_clean_up:
            self.collector.folders.read(text, first_line)
            self._runners.read(text, first_line, self._next_line - 1, self.window)

    def _read_heading(self, text: str) -> str:
        """Add the start of the text to the step's heading, and return what follows the heading."""
        end = _END_OF_HEADING.search(text)
        if end is None:
            length = len(text)
        elif end["endgroup"]:
            length = end.end()
        else:
            length = end.start()
        heading = text[:length]
        step = self.step
        if not self._in_hook_heading:
            step.heading = (step.heading + heading)[:_MAX_HEADING_CHARACTERS]
            step.heading_checksum = zlib.crc32(heading.encode(errors="replace"), step.heading_checksum)
        self._next_line += heading.count("\n")
        step.first_line = self._next_line
        self._in_heading = end is None
        return text[length:]

    def _open_step(self, name: str) -> None:
        self._close_step()
        self.step = Step(name, self._next_line + 1, job=self._job)
        self.collector.step = self.step
        self.reached_clean_up = self.step.is_clean_up

    def _close_step(self) -> None:
        """Finish the current step. Only failed steps and the last working one keep their text."""
        self._runners.end()
        step = self.step
        step.close(self._next_line - 1, self.window)
        self.summary_job.add(step)
        if step.failure_line:
            if len(self.failed_steps) == _MAX_FAILED_STEPS:
                self.failed_steps.pop().drop_text()  # the first few and the last tell enough
            self.failed_steps.append(step)
        if step.is_clean_up:
            if not step.failure_line:
                step.drop_text()
            return
        previous_step = self.last_working_step
        if previous_step is not step and previous_step not in self.failed_steps:
            previous_step.drop_text()
        self.last_working_step = step
        self.fact_finder.read(step)
        self.line_hashes.add(step)


def _keep_headings_together(blocks: Iterable[str]) -> Iterator[str]:
    """Move a heading that ends a block to the next block, since it is recognised by the line after it."""
    heading = ""
    for block in blocks:
        block = heading + block
        heading = ""
        last_newline = block.rfind("\n")
        if block.startswith("\n##[group]Run ", last_newline):
            heading = block[last_newline:]
            block = block[:last_newline]
        if block:
            yield block
    if heading:
        yield heading
