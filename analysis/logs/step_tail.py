"""The end of a step's output, which is where the cause of its failure is looked for."""

import re

from analysis.logs.diagnosis import Diagnosis
from analysis.logs.error_matches import ErrorMatch, ErrorMatcher
from analysis.logs.error_patterns import ERROR_PATTERNS, Kind
from analysis.logs.steps import Step, is_exit_line
from analysis.results import Cause
from analysis.traces import find_traces, main_trace

_LINES_SEARCHED_FOR_TRACES = 600
_LINES_SEARCHED_FOR_PATTERNS = 300
NEAR_THE_END = 40  # lines, not counting a trace's frames

_KNOWN_ERRORS = ErrorMatcher(ERROR_PATTERNS)
# A stack frame, a blank line or an indented one: "  at pay (cart.js:3:1)"
_FRAME = re.compile(r"\s++(?:at |File \"|from |\.\.\. \d)|\s*+$|    ")


class StepTail:
    """A step's last lines, with the traces and the known errors in them. Indexes are into `lines`."""

    def __init__(self, step: Step, first_line: int, *, failed: bool) -> None:
        output = step.output(max(first_line, step.end_line - _LINES_SEARCHED_FOR_TRACES))
        self.step = step
        self.failed = failed  # False if nothing says that the step went wrong
        self.first_line = output.first_line
        self.lines = [line.removeprefix("##[error]") for line in output.lines]
        self.traces = find_traces("\n".join(self.lines))
        self.main_trace = main_trace(self.traces)

        lines_searched = _LINES_SEARCHED_FOR_PATTERNS if failed else NEAR_THE_END
        start = max(0, len(self.lines) - lines_searched)
        self.matches: list[ErrorMatch] = []
        for match in _KNOWN_ERRORS.find(self.lines[start:]):
            self.matches.append(ErrorMatch(start + match.line_index, match.cause, match.kind))

    def matches_of(self, kind: Kind) -> list[ErrorMatch]:
        return [match for match in self.matches if match.kind is kind]

    def lines_after(self, index: int) -> list[str]:
        """Return the lines below this one, without stack frames, blank lines and exit lines."""
        later_lines = []
        for line in self.lines[index + 1 :]:
            if not _FRAME.match(line) and not is_exit_line(line):
                later_lines.append(line)
        return later_lines

    def is_near_the_end(self, index: int) -> bool:
        return len(self.lines_after(index)) <= NEAR_THE_END

    def diagnosis(self, cause: Cause, index: int, text: str, *, is_certain: bool = False) -> Diagnosis:
        """Return a diagnosis that points to this line, and has it as its message."""
        return Diagnosis(cause, self.first_line + index, self.lines[index], text, is_certain)
