"""Why a step failed, when no test is to blame.

The network, the disk and the runner get a failure excused, so they are named only when they are
the step's last word and nothing in it blames the code.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from analysis.logs.signs import SIGNS, Sign, Weight, looks_like_error
from analysis.logs.steps import Step, is_exit_line
from analysis.logs.window import Lines
from analysis.results import Cause
from analysis.traces import Trace, find_traces, main_trace

_LINES_READ = 300
_LINE_CHARACTERS = 1000
_LINES_OF_TRACES = 1000
_NEAR_THE_END = 40  # lines, not counting a trace's frames
_HITS_A_SIGN = 40
_LINES_OF_TEXT = 3

# A parallel build goes on for long after its first error.
_COMPILER_SIGNS = [
    s for s in SIGNS if s.cause is Cause.BUILD and s.phrase in (": error", "error ", "error[e0")
]
_PASSING_TROUBLE = re.compile(
    r"^\W{0,4}(?:npm |yarn )?(?:warn|w: |info\b|debug\b|ign:|\+ )|\[warn|warning:|retrying|will retry|trying again"
    r"|retry in|tries remaining|retries left|^ *(?:at |raise |except |echo )"
)
_ECHOED = re.compile(r"^ *(?:\d+ \| (?:>>>|   )|#\d+ \[|> \[|\+ |\[command\]|\[info\] )|^warning: |\[warn")
# A server on this machine is the project's own.
_LOCAL = re.compile(r"localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]|::1:|unix:|\.sock\b")
_FRAME = re.compile(r"\s+(?:at |File \"|from |\.\.\. \d)|\s*$|    ")
_TEST_COMMAND = re.compile(
    r"\b(?:test|tests|pytest|unittest|jest|vitest|mocha|rspec|phpunit|ctest|e2e|cypress run)(?![\w./\]-])"
)
_LINT_COMMAND = re.compile(
    r"(?<![\w/.-])(?:(?:[\w-]{1,20}[:/_-])?(?:es|py|style|golangci-|yaml|markdown|action|hado|swift|kt)?lint(?:er)?|ruff"
    r"|flake8|black|isort|mypy|pyright|pre-commit|prettier|clippy|(?:go|rust)?fmt|clang-format|clang-tidy"
    r"|rubocop|phpcs|phpstan|psalm|php-cs-fixer|shellcheck|codespell|typos|biome|format[:-]check|go vet)\b"
)
_INSTALL_COMMAND = re.compile(
    r"Run (?:sudo |python3? -m |uv )?(?:pip3?|npm|pnpm|yarn|poetry|bundle|composer|apt-get|apt|conda|brew)"
    r" (?:install|ci)\b[^&;|]*$"
)


class Diagnosis(NamedTuple):
    cause: Cause
    line_number: int
    message: str
    text: str


class _Hit(NamedTuple):
    at: int
    sign: Sign


def diagnose(step: Step, first_line: int = 0) -> Diagnosis | None:
    """What the step's output says from `first_line` on. None if nothing there looks like an error."""
    output = step.output(max(first_line, step.end_line - _LINES_OF_TRACES))
    lines = [line.removeprefix("##[error]") for line in output.lines]
    traces = find_traces("\n".join(lines))
    trace = main_trace(traces)
    start = max(0, len(lines) - _LINES_READ)
    hits = [hit._replace(at=hit.at + start) for hit in _hits(lines[start:], SIGNS)]
    hit = _machine_fault(step, lines, hits, trace) or _code_fault(hits)
    if hit is None or hit.sign.weight is not Weight.FIRM:
        if earlier := _compiler_error(step.output(first_line), near_the_end=hit is None):
            if hit is None or hit.sign.cause in (Cause.BUILD, Cause.NETWORK):
                return earlier
    if trace and (hit is None or trace.first_line <= hit.at <= trace.last_line or not step.ending):
        if hit or not step.ending or _is_near_the_end(lines, trace.last_line):
            text = "\n".join(lines[max(traces[0].first_line - 1, 0) : max(t.last_line for t in traces) + 1])
            cause = hit.sign.cause if hit else Cause.UNKNOWN
            return Diagnosis(cause, output.first_line + trace.error_line, lines[trace.error_line], text)
    if hit:
        cause = Cause.LINT if hit.sign.cause is Cause.BUILD and _only_lints(step) else hit.sign.cause
        alike = sorted(
            {h.at for h in hits if h.sign.cause is hit.sign.cause and h.sign.weight is hit.sign.weight}
        )
        shown = [hit.at] if hit.sign.weight is Weight.MACHINE else [at for at in alike if at >= hit.at]
        return Diagnosis(cause, output.first_line + hit.at, lines[hit.at], _text(lines, shown))
    return _by_wording(step, Lines(output.first_line, lines))


def _hits(lines: list[str], signs: Iterable[Sign]) -> list[_Hit]:
    text = "\n".join([line[:_LINE_CHARACTERS] for line in lines]).lower()
    return sorted((hit for sign in signs for hit in _find(text, sign)), key=lambda hit: hit.at)


def _find(text: str, sign: Sign) -> Iterator[_Hit]:
    found, start, number = 0, 0, 0
    place = text.find(sign.phrase)
    while place >= 0 and found < _HITS_A_SIGN:
        number += text.count("\n", start, place)
        start = text.rfind("\n", 0, place) + 1
        end = text.find("\n", place) % (len(text) + 1)
        line = text[start:end].rstrip()
        if (sign.pattern is None or sign.pattern.search(line)) and not _is_harmless(line, sign):
            found += 1
            yield _Hit(number, sign)
        place = text.find(sign.phrase, end)


def _is_harmless(line: str, sign: Sign) -> bool:
    if sign.weight is not Weight.MACHINE:
        return bool(_ECHOED.search(line))
    if sign.cause is Cause.NETWORK and _LOCAL.search(line):
        return True
    # pip's last retry is its only word on why it then finds no versions.
    is_last_word = "retry(total=0," in line or sign.cause is Cause.DISK
    return not is_last_word and bool(_PASSING_TROUBLE.search(line) or _ECHOED.search(line))


def _machine_fault(step: Step, lines: list[str], hits: list[_Hit], trace: Trace | None) -> _Hit | None:
    faults = [hit for hit in hits if hit.sign.weight is Weight.MACHINE]
    faulty_lines = {hit.at for hit in faults}
    blamed = any(hit.sign.weight is Weight.FIRM and hit.at not in faulty_lines for hit in hits)
    for cause in (Cause.DISK, Cause.OOM, Cause.RUNNER, Cause.NETWORK, Cause.TIMEOUT):
        own = [hit for hit in faults if hit.sign.cause is cause]
        if not own or not _is_near_the_end(lines, own[-1].at):
            continue
        if cause in (Cause.OOM, Cause.TIMEOUT):
            return next((hit for hit in reversed(own) if not is_exit_line(lines[hit.at])), own[-1])
        if not blamed and _is_last_word(step, lines, own[-1], hits, trace):
            return own[-1]
    return None


def _is_last_word(step: Step, lines: list[str], fault: _Hit, hits: list[_Hit], trace: Trace | None) -> bool:
    if trace and not trace.is_cleanup:
        if trace.first_line > fault.at + 1 and not _GAVE_UP.search(f"{trace.exception} {trace.message}"):
            return False  # the program lived on, and died of something else
        if fault.sign.cause is Cause.NETWORK and _LOCAL.search("".join(t.message for t in trace.chain)):
            return False
    if fault.sign.cause is Cause.NETWORK and _TEST_COMMAND.search(_command(step)):
        # A test's own request is the test's failure. Only a tool that was fetching can be excused.
        return any(hit.sign.cause is Cause.DEPENDENCY for hit in hits) or bool(
            _FETCHING.search(lines[fault.at])
        )
    later = [line for line in lines[fault.at + 1 :] if not _FRAME.match(line) and looks_like_error(line)]
    in_trace = trace is not None and trace.first_line <= fault.at <= trace.last_line
    return in_trace or fault.sign.cause is not Cause.NETWORK or all(map(_GAVE_UP.search, later))


_GAVE_UP = re.compile(
    r"(?i)fetch|download|install|resolv|connect|network|transfer|retriev|request|http|clone|pull|remote|proxy"
    r"|registry|solve|CalledProcessError|command failed|failed to (?:build|get|load|update)|could not find a version"
    r"|no matching distribution|index-pack|^npm (?:err!|error) |^tar: |^gzip: |giving up|attempts|early eof"
)
_FETCHING = re.compile(r"(?i)download|fetch|registry|install|proxy\.golang|^go: |^npm |artifact|pull")


def _code_fault(hits: list[_Hit]) -> _Hit | None:
    """The tool that spoke last says what kind of fault it is, and its first complaint is the place."""
    for weight in (Weight.FIRM, Weight.WEAK):
        weighed = [hit for hit in hits if hit.sign.weight is weight and hit.sign.cause is not Cause.UNKNOWN]
        if not weighed:
            continue
        causes = {hit.sign.cause for hit in weighed}
        # A linter's findings can look like a compiler's, and a build tool sums up a failed install.
        keener = Cause.LINT if weight is Weight.FIRM else Cause.DEPENDENCY
        cause = (
            keener if keener in causes and weighed[-1].sign.cause is Cause.BUILD else weighed[-1].sign.cause
        )
        return next(hit for hit in weighed if hit.sign.cause is cause)
    return None


def _compiler_error(output: Lines, *, near_the_end: bool) -> Diagnosis | None:
    numbered = [(at, line) for at, line in enumerate(output.lines) if "error" in line]
    lines = [line.removeprefix("##[error]") for _, line in numbered]
    hits = sorted({hit.at for hit in _hits(lines, _COMPILER_SIGNS)})
    if not hits or (near_the_end and not any("*** " in line for line in output.lines[-_NEAR_THE_END:])):
        return None
    return Diagnosis(
        Cause.BUILD, output.first_line + numbered[hits[0]][0], lines[hits[0]], _text(lines, hits)
    )


def _by_wording(step: Step, output: Lines) -> Diagnosis | None:
    """No sign is known, so the step's command and the look of its last lines must do."""
    lines = output.lines
    said = [at for at, line in enumerate(lines) if line.strip() and not line.startswith("##[")]
    said = [at for at in said[-_NEAR_THE_END:] if not is_exit_line(lines[at])]
    errors = [at for at in said if looks_like_error(lines[at])]
    if step.error and not is_exit_line(step.error.text) and step.error.number - output.first_line in said:
        errors = [step.error.number - output.first_line]
    if not step.ending or not said:
        return None
    if _only_lints(step) and not any("command not found" in lines[at] for at in errors):
        cause, errors = Cause.LINT, errors or said
    else:
        cause = Cause.DEPENDENCY if _INSTALL_COMMAND.match(step.name) else Cause.UNKNOWN
    if not errors:
        return None
    return Diagnosis(
        cause, output.first_line + errors[-1], lines[errors[-1]], _text(lines, errors[-_LINES_OF_TEXT:])
    )


def _command(step: Step) -> str:
    return step.name if step.is_action else step.name + step.script.partition("\nshell: ")[0]


def _only_lints(step: Step) -> bool:
    command = _command(step)
    return bool(_LINT_COMMAND.search(command)) and not re.search(
        r"\b(?:install|build|pytest|test)\b(?!/)", command
    )


def _is_near_the_end(lines: list[str], at: int) -> bool:
    return sum(not _FRAME.match(line) for line in lines[at + 1 :]) <= _NEAR_THE_END


def _text(lines: list[str], places: list[int]) -> str:
    return "\n".join(list(dict.fromkeys(lines[at].strip() for at in places))[:_LINES_OF_TEXT])
