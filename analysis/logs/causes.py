"""Works out why a step failed, when no test is to blame.

In order, it tries a known error (see `error_patterns`), a stack trace, and any line that looks like an error.
"""

import re

from analysis.logs import code_errors, commands
from analysis.logs.diagnosis import Diagnosis
from analysis.logs.error_lines import is_boilerplate, looks_like_error
from analysis.logs.error_matches import LINE_CHARACTERS, ErrorMatch, ErrorMatcher
from analysis.logs.error_patterns import ERROR_PATTERNS, ErrorPattern, Kind
from analysis.logs.machine_faults import find_machine_fault
from analysis.logs.step_tail import NEAR_THE_END, StepTail
from analysis.logs.steps import Step, is_exit_line
from analysis.results import Cause

_NEAR_A_SUMMARY = 15  # lines between a compiler's error and its "Compilation failed"
_LINES_OF_CONTEXT = 4

_COMPILER_PHRASES = (": error", ": fatal error", "error ", "error[e0")
_COMPILER_PATTERNS: list[ErrorPattern] = [
    pattern
    for pattern in ERROR_PATTERNS
    if pattern.cause is Cause.BUILD and pattern.phrase in _COMPILER_PHRASES
]
_COMPILER_ERRORS = ErrorMatcher(_COMPILER_PATTERNS)
# ./ci: line 3: ruff: command not found
_NOT_INSTALLED = re.compile(
    r"command not found|^\S*sh: (?:line )?\d++: \S++ not found|python[\d.]*+(?:\.exe)?: No module named"
    r"|is not recognized as (?:an internal|the name|a name)|^make\S*+ \S++ (?:No such file|Command not found)"
)


def diagnose(step: Step, first_line: int = 0, *, failed: bool = True) -> Diagnosis | None:
    """Return the cause that the step's output shows from `first_line` on, or None if it shows no error.

    Without `failed`, nothing says that the step went wrong, so only a trace or a known error counts.
    """
    tail = StepTail(step, first_line, failed=failed)
    match = find_machine_fault(tail) or _find_code_fault(tail)

    diagnosis = None
    if failed and _build_gave_up(tail, match):
        diagnosis = _find_earlier_compiler_error(step, first_line)
    if diagnosis is None:
        diagnosis = _diagnose_by_trace(tail, match)
        if diagnosis:
            return diagnosis
        if match:
            diagnosis = _diagnose_by_match(tail, match)
        elif failed:
            diagnosis = _diagnose_by_wording(tail)

    if diagnosis and diagnosis.cause in (Cause.BUILD, Cause.LINT):
        known_errors = [diagnosis.message, *diagnosis.text.split("\n")]
        output = step.output(first_line).lines
        return diagnosis._replace(text=code_errors.list_code_errors(known_errors, output, diagnosis.cause))
    return diagnosis


def _find_code_fault(tail: StepTail) -> ErrorMatch | None:
    """Return the first known error of the cause that was reported last."""
    # A linter's errors can look like a compiler's, and a build tool also fails when an install does.
    for kind, outranks_build in ((Kind.CODE, Cause.LINT), (Kind.GAVE_UP, Cause.DEPENDENCY)):
        matches = [match for match in tail.matches_of(kind) if match.cause is not Cause.UNKNOWN]
        if not matches:
            continue
        causes = [match.cause for match in matches]
        cause = causes[-1]
        if cause is Cause.BUILD and outranks_build in causes:
            cause = outranks_build
        return matches[causes.index(cause)]
    return None


def _build_gave_up(tail: StepTail, match: ErrorMatch | None) -> bool:
    """Return True if the step ends with no more than a build tool saying that it failed."""
    if match:
        return match.kind is Kind.GAVE_UP and match.cause is Cause.BUILD
    # make: *** [Makefile:4: all] Error 2
    return any("*** " in line for line in tail.lines[-NEAR_THE_END:])


def _find_earlier_compiler_error(step: Step, first_line: int) -> Diagnosis | None:
    """Search all of the step's output, since a parallel build goes on for long after its first error."""
    output = step.output(first_line)
    lines = []
    line_numbers = []
    for line_number, line in enumerate(output.lines, output.first_line):
        if "error" in line:
            lines.append(line.removeprefix("##[error]"))
            line_numbers.append(line_number)
    matches = _COMPILER_ERRORS.find(lines)
    if not matches:
        return None
    first = matches[0].line_index
    text = "\n".join(lines[match.line_index] for match in matches)
    return Diagnosis(Cause.BUILD, line_numbers[first], lines[first], text, is_certain=True)


def _diagnose_by_trace(tail: StepTail, match: ErrorMatch | None) -> Diagnosis | None:
    """Use the main trace, if it holds the known error or, without one, is near the step's end."""
    trace = tail.main_trace
    if trace is None:
        return None
    if match:
        if not trace.first_line <= match.line_index <= trace.last_line:
            return None
        cause = match.cause
    else:
        if tail.failed and not tail.is_near_the_end(trace.last_line):
            return None
        cause = commands.likely_cause(tail.step)
    # The line above a trace may say that it was only logged.
    first = max(tail.traces[0].first_line - 1, 0)
    last = max(other.last_line for other in tail.traces)
    return tail.diagnosis(cause, trace.error_line, "\n".join(tail.lines[first : last + 1]))


def _diagnose_by_match(tail: StepTail, match: ErrorMatch) -> Diagnosis:
    """Use a known error, together with the other lines that show the same cause."""
    if match.kind is Kind.MACHINE:
        text = tail.lines[match.line_index].strip()
        return tail.diagnosis(match.cause, match.line_index, text, is_certain=True)

    indexes = []
    for other in tail.matches_of(match.kind):
        if other.cause is not match.cause:
            continue
        if tail.lines[other.line_index].lstrip().startswith("--> "):
            indexes.append(max(other.line_index - 1, 0))  # "--> path:line" stands under the error
        else:
            indexes.append(other.line_index)
    if len(indexes) > 1 and tail.lines[indexes[0]].startswith("Execution failed for task"):
        indexes[0], indexes[1] = indexes[1], indexes[0]  # Gradle gives the reason below

    cause = match.cause
    if cause is Cause.BUILD and commands.only_lints(tail.step):
        cause = Cause.LINT
    index = indexes[0]
    if cause is Cause.BUILD:
        index = _compiler_error_near(tail.lines, index)
    return tail.diagnosis(cause, index, _join_errors(tail.lines, indexes), is_certain=match.kind is Kind.CODE)


def _compiler_error_near(lines: list[str], index: int) -> int:
    """Return the index of the first real error near a line such as "Compilation failed", or else its own."""
    if code_errors.is_code_error(lines[index], Cause.BUILD):
        return index
    for nearby in range(max(index - _NEAR_A_SUMMARY, 0), min(index + _NEAR_A_SUMMARY, len(lines))):
        if code_errors.is_error_with_location(lines[nearby], Cause.BUILD):
            return nearby
    return index


def _join_errors(lines: list[str], indexes: list[int]) -> str:
    """Return the lines at these indexes. A lone one, such as "code ERESOLVE", gets those below it too."""
    errors = list(dict.fromkeys(lines[index].strip() for index in indexes))
    if len(errors) == 1:
        context = []
        for raw_line in lines[indexes[0] + 1 : indexes[0] + 2 * _LINES_OF_CONTEXT]:
            line = raw_line.strip()
            if line and not is_boilerplate(line) and not line.startswith("##["):
                context.append(line)
        errors += context[:_LINES_OF_CONTEXT]
    return "\n".join(errors)


def _diagnose_by_wording(tail: StepTail) -> Diagnosis | None:
    """Use the step's command and the look of its last lines, since no error in them is a known one."""
    lines = tail.lines
    printed = _last_printed_indexes(lines)
    errors = [index for index in printed if looks_like_error(lines[index])]
    annotation = tail.step.last_error
    if annotation and annotation.number - tail.first_line in printed:
        errors = [annotation.number - tail.first_line]

    cause = commands.likely_cause(tail.step)
    missing_commands = [index for index in printed if _NOT_INSTALLED.search(lines[index][:LINE_CHARACTERS])]
    if missing_commands and (not errors or missing_commands[-1] >= errors[-1]):
        cause = Cause.DEPENDENCY
        errors = missing_commands
    if cause is Cause.LINT and not errors:  # all that a linter prints is an error
        errors = [index for index in printed if not is_boilerplate(lines[index])]
    if not errors:
        return None
    return tail.diagnosis(cause, errors[-1], "\n".join(lines[index].strip() for index in errors))


def _last_printed_indexes(lines: list[str]) -> list[int]:
    """Return the indexes of the last lines that the step itself printed."""
    not_blank = []
    for index, line in enumerate(lines):
        if line.strip() and not line.startswith("##["):
            not_blank.append(index)
    return [index for index in not_blank[-NEAR_THE_END:] if not is_exit_line(lines[index])]
