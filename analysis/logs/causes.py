"""Why a step failed, when no test is to blame.

The network, the disk and the runner get a failure excused, so they are named only when they are
the step's last word and nothing in it blames the code.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from analysis.logs import commands, findings
from analysis.logs.signs import SIGNS, Sign, Weight, looks_like_error, says_nothing
from analysis.logs.steps import Step, is_exit_line
from analysis.results import Cause
from analysis.traces import Trace, find_traces, main_trace

_LINES_OF_SIGNS = 300
_LINES_OF_TRACES = 600
_LINE_CHARACTERS = 1000
_NEAR_THE_END = 40  # lines, not counting a trace's frames
_NEAR_A_VERDICT = 15  # lines between a finding and the tool's word that there were some
_LINES_OF_CONTEXT = 4

_COMPILER_PHRASES = (": error", ": fatal error", "error ", "error[e0")
_COMPILER_SIGNS = [sign for sign in SIGNS if sign.cause is Cause.BUILD and sign.phrase in _COMPILER_PHRASES]
# A command that is only being shown, or a warning.
_NO_COMPLAINT = re.compile(
    r" *+(?:\d++ \| (?:>>>|   )|#\d++ \[|> \[|\+ |\[command\]|\[info\] |\[warn|warning:? |npm warn |info )"
)
_PASSING_TROUBLE = re.compile(
    r"^\W{0,4}(?:npm |yarn )?(?:warn|w: |info\b|debug\b|ign:)|\[warn|warning:|^ *+(?:at |raise |except )"
)
_RETRYING = re.compile(r"(?i)retrying|will retry|trying again|retry in|tries remaining|retries left")
# A server on this machine is the project's own.
_LOCAL = re.compile(r"localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]|::1:|unix:|\.sock\b")
_FRAME = re.compile(r"\s++(?:at |File \"|from |\.\.\. \d)|\s*+$|    ")
_NOT_INSTALLED = re.compile(
    r"command not found|^\S*sh: (?:line )?\d++: \S++ not found|python[\d.]*+(?:\.exe)?: No module named"
    r"|is not recognized as (?:an internal|the name|a name)|^make\S*+ \S++ (?:No such file|Command not found)"
)
_FETCHING = re.compile(
    r"(?i)download|fetch|registry|install|^go: |/@v/|^npm |^curl: |^fatal: |artifact|pull"
    r"|^ *+\[\d++\] |successful http response"
)
_WRAPPERS = ("\tat org.gradle.wrapper.", "\tat org.apache.maven.wrapper.")  # they fetch the build tool
# What tools say next, once the network has failed them.
_GAVE_UP = re.compile(
    r"(?i)fetch|download|install|resolv|connect|network|transfer|retriev|request|http|clone|pull|remote|proxy"
    r"|registry|failed to (?:solve|get|load|update)|could not find a version|no matching distribution"
    r"|index-pack|^npm (?:err!|error) |^tar: |^gzip: |giving up|attempts|early eof|did not complete success"
)


class Diagnosis(NamedTuple):
    cause: Cause
    line_number: int
    message: str
    text: str = ""
    is_certain: bool = False  # a tool said so in words that mean nothing else


class _Hit(NamedTuple):
    at: int
    sign: Sign


def diagnose(step: Step, first_line: int = 0, *, failed: bool = True) -> Diagnosis | None:
    """What the step's output says from `first_line` on. None if nothing there looks like an error.

    Without `failed`, nothing says that the step went wrong, and it takes a trace or a known sign.
    """
    ending = _Ending(step, first_line, failed=failed)
    hit = ending.machine_fault() or ending.code_fault()
    if failed and (hit is None or (hit.sign.weight is Weight.WEAK and hit.sign.cause is Cause.BUILD)):
        gave_up = hit is not None or any("*** " in line for line in ending.lines[-_NEAR_THE_END:])
        if gave_up and (earlier := _compiler_error(step, first_line)):
            return _with_findings(earlier, step, first_line)
    if traced := ending.by_trace(hit):
        return traced
    found = ending.by_sign(hit) if hit else ending.by_wording()
    return found and _with_findings(found, step, first_line)


def _with_findings(found: Diagnosis, step: Step, first_line: int) -> Diagnosis:
    if found.cause not in (Cause.BUILD, Cause.LINT):
        return found
    output = step.output(first_line).lines
    return found._replace(text=findings.listed([found.message, *found.text.split("\n")], output, found.cause))


class _Ending:
    """A step's last lines, with the signs and traces in them."""

    def __init__(self, step: Step, first_line: int, *, failed: bool) -> None:
        output = step.output(max(first_line, step.end_line - _LINES_OF_TRACES))
        self.step, self.first_line, self.failed = step, output.first_line, failed
        self.lines = [line.removeprefix("##[error]") for line in output.lines]
        self.traces = find_traces("\n".join(self.lines))
        self.trace = main_trace(self.traces)
        start = max(0, len(self.lines) - (_LINES_OF_SIGNS if failed else _NEAR_THE_END))
        self.hits = [_Hit(at + start, sign) for at, sign in _hits(self.lines[start:], SIGNS)]

    def machine_fault(self) -> _Hit | None:
        faults = [hit for hit in self.hits if hit.sign.weight is Weight.MACHINE]
        places = {hit.at for hit in faults}
        blames_code = any(hit.sign.weight is Weight.FIRM and hit.at not in places for hit in self.hits)
        for cause in (Cause.DISK, Cause.OOM, Cause.RUNNER, Cause.NETWORK, Cause.TIMEOUT):
            own = [hit for hit in faults if hit.sign.cause is cause]
            if not own or not self._is_near_the_end(own[-1].at):
                continue
            if cause in (Cause.OOM, Cause.TIMEOUT) or (not blames_code and self._is_last_word(own[-1])):
                return next((hit for hit in reversed(own) if not says_nothing(self.lines[hit.at])), own[-1])
        return None

    def code_fault(self) -> _Hit | None:
        """The tool that spoke last says what kind of fault it is, and its first complaint is the place."""
        # A linter's findings can look like a compiler's, and a build tool sums up a failed install.
        for weight, keener in ((Weight.FIRM, Cause.LINT), (Weight.WEAK, Cause.DEPENDENCY)):
            hits = [h for h in self.hits if h.sign.weight is weight and h.sign.cause is not Cause.UNKNOWN]
            if hits:
                cause = hits[-1].sign.cause
                if cause is Cause.BUILD and any(hit.sign.cause is keener for hit in hits):
                    cause = keener
                return next(hit for hit in hits if hit.sign.cause is cause)
        return None

    def by_trace(self, hit: _Hit | None) -> Diagnosis | None:
        trace = self.trace
        if trace is None or (hit and not trace.first_line <= hit.at <= trace.last_line):
            return None
        if self.failed and hit is None and not self._is_near_the_end(trace.last_line):
            return None
        # The line above a trace may say that it was only logged.
        first, last = max(self.traces[0].first_line - 1, 0), max(each.last_line for each in self.traces)
        text = "\n".join(self.lines[first : last + 1])
        return self._diagnosis(
            hit.sign.cause if hit else commands.likely_cause(self.step), trace.error_line, text
        )

    def by_sign(self, hit: _Hit) -> Diagnosis:
        cause, weight = hit.sign.cause, hit.sign.weight
        if weight is Weight.MACHINE:
            return self._diagnosis(cause, hit.at, self.lines[hit.at].strip())._replace(is_certain=True)
        places = [at for at, sign in self.hits if (sign.cause, sign.weight) == (cause, weight)]
        # "--> path:line" stands under the complaint.
        places = [max(at - 1, 0) if self.lines[at].lstrip().startswith("--> ") else at for at in places]
        if len(places) > 1 and self.lines[places[0]].startswith("Execution failed for task"):
            places[:2] = places[1], places[0]  # Gradle gives the reason below
        if cause is Cause.BUILD and commands.only_lints(self.step):
            cause = Cause.LINT
        found = self._diagnosis(cause, self._finding_near(places[0], cause), _complaints(self.lines, places))
        return found._replace(is_certain=weight is Weight.FIRM)

    def _finding_near(self, at: int, cause: Cause) -> int:
        """A line such as "Compilation failed" only says that there are findings. The first tells more."""
        if cause is not Cause.BUILD or findings.is_finding(self.lines[at], cause):
            return at
        near = range(max(at - _NEAR_A_VERDICT, 0), min(at + _NEAR_A_VERDICT, len(self.lines)))
        return next((each for each in near if findings.has_place(self.lines[each], cause)), at)

    def by_wording(self) -> Diagnosis | None:
        """No sign is known, so the step's command and the look of its last lines must do."""
        if not self.failed:
            return None
        lines, error = self.lines, self.step.error
        said = [at for at, line in enumerate(lines) if line.strip() and not line.startswith("##[")]
        said = [at for at in said[-_NEAR_THE_END:] if not is_exit_line(lines[at])]
        errors = [at for at in said if looks_like_error(lines[at])]
        if error and error.number - self.first_line in said:
            errors = [error.number - self.first_line]
        cause = commands.likely_cause(self.step)
        if missing := [at for at in said if _NOT_INSTALLED.search(lines[at][:_LINE_CHARACTERS])]:
            cause, errors = (Cause.DEPENDENCY, missing) if missing[-1:] >= errors[-1:] else (cause, errors)
        if cause is Cause.LINT:  # all that a linter prints is a complaint
            errors = errors or [at for at in said if not says_nothing(lines[at])]
        if not errors:
            return None
        return self._diagnosis(cause, errors[-1], "\n".join(lines[at].strip() for at in errors))

    def _diagnosis(self, cause: Cause, at: int, text: str) -> Diagnosis:
        return Diagnosis(cause, self.first_line + at, self.lines[at], text)

    def _is_near_the_end(self, at: int) -> bool:
        return len(self._after(at)) <= _NEAR_THE_END

    def _after(self, at: int) -> list[str]:
        return [line for line in self.lines[at + 1 :] if not _FRAME.match(line) and not is_exit_line(line)]

    def _is_last_word(self, fault: _Hit) -> bool:
        trace = self.trace if self.trace and not self.trace.is_cleanup else None
        if trace and trace.first_line > fault.at and not _repeats(trace, fault):
            return False  # the program lived on, and died of something else
        if fault.sign.cause is not Cause.NETWORK:
            return True
        if trace and any(_LOCAL.search(each.message) for each in trace.chain):
            return False
        # A test's own request is the test's failure. Only a tool that was fetching can be excused.
        was_fetching = any(hit.sign.cause is Cause.DEPENDENCY for hit in self.hits)
        wrapper = (line for line in self.lines[fault.at :] if line.startswith(_WRAPPERS))
        if commands.runs_tests(self.step) and not (
            was_fetching or _FETCHING.search(self.lines[fault.at]) or any(wrapper)
        ):
            return False
        later = self._after(max(fault.at, trace.last_line) if trace else fault.at)
        if any(_RETRYING.search(line) for line in later[:2]):
            return False
        errors = [line for line in later if looks_like_error(line)]
        went_on = len(later) > 2 and not errors and not any(map(says_nothing, later))
        return not went_on and all(_GAVE_UP.search(line) for line in errors)


def _repeats(trace: Trace, fault: _Hit) -> bool:
    """Whether the trace only passes on the fault that was printed above it."""
    if fault.sign.cause is Cause.NETWORK and _GAVE_UP.search(f"{trace.exception} {trace.message}"):
        return True
    return trace.exception.endswith("CalledProcessError") or says_nothing(trace.message)


def _hits(lines: list[str], signs: Iterable[Sign]) -> list[_Hit]:
    text = "\n".join([line[:_LINE_CHARACTERS] for line in lines]).lower() + "\n"
    found = (hit for sign in signs if sign.phrase in text for hit in _find(text, sign))
    return sorted(found, key=lambda hit: hit.at)


def _find(text: str, sign: Sign) -> Iterator[_Hit]:
    number = start = end = 0
    while (place := text.find(sign.phrase, end)) >= 0:
        number += text.count("\n", start, place)
        start, end = text.rfind("\n", 0, place) + 1, text.index("\n", place)
        line = text[start:end].rstrip()
        if (sign.pattern is None or sign.pattern.search(line)) and not _is_harmless(line, sign):
            yield _Hit(number, sign)


def _is_harmless(line: str, sign: Sign) -> bool:
    if sign.weight is not Weight.MACHINE:
        return bool(_NO_COMPLAINT.match(line)) and "code style issues" not in line  # Prettier only warns
    if sign.cause is Cause.NETWORK and _LOCAL.search(line):
        return True
    # pip's last retry is its only word on why it then finds no versions.
    if "retry(total=0," in line:
        return False
    return bool(_NO_COMPLAINT.match(line) or _PASSING_TROUBLE.search(line) or _RETRYING.search(line))


def _compiler_error(step: Step, first_line: int) -> Diagnosis | None:
    """A parallel build goes on for long after its first error."""
    output = step.output(first_line)
    places = [at for at, line in enumerate(output.lines) if "error" in line]
    lines = [output.lines[at].removeprefix("##[error]") for at in places]
    hits = [hit.at for hit in _hits(lines, _COMPILER_SIGNS)]
    if not hits:
        return None
    text = "\n".join(lines[at] for at in hits)
    return Diagnosis(Cause.BUILD, output.first_line + places[hits[0]], lines[hits[0]], text, is_certain=True)


def _complaints(lines: list[str], places: list[int]) -> str:
    """The lines at these places. A lone one, such as "code ERESOLVE", needs those below it too."""
    shown = list(dict.fromkeys(lines[at].strip() for at in places))
    if len(shown) == 1:
        below = (line.strip() for line in lines[places[0] + 1 : places[0] + 2 * _LINES_OF_CONTEXT])
        telling = (line for line in below if line and not says_nothing(line) and not line.startswith("##["))
        shown += islice(telling, _LINES_OF_CONTEXT)
    return "\n".join(shown)
