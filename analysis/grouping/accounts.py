"""Finds what a failure says about itself, and gives it as a trace even where none was printed."""

import re
from collections import Counter
from dataclasses import replace

from analysis.grouping.messages import gist, says_nothing
from analysis.grouping.signature import digest
from analysis.results import ALSO, Cause, Failure
from analysis.traces import Role, Trace, find_traces, main_trace

_LONGEST_SEARCH = 20_000
_NAMED = re.compile(r"((?=[\w.$:\\]*?[A-Z])[\w.$\\]++(?:::\w++)*+)(?: ?: |:?$)")
_EXCEPTION_NAME = re.compile(r"(?:Error|Exception|Exit|Interrupt|Failure|^Failed)$|\w\.[_A-Z]\w*[a-z]$")
# What a runner prints around every test.
_PROGRESS = re.compile(r"=== [A-Z]+ |--- [A-Z]+: |\[[ A-Z=-]{10}\]|[-=_*~ ]*+$")
_COMPLAINT = re.compile(
    r"(?i)error|exception|fail|fatal|panic|assert|expect|abort|fault|denied|refused|timed? ?out|cannot"
    r"|not found"
)
_MOST_LINES = 10
_MOST_ACCOUNTS = 50
_UNSHOWN = re.compile(r"… and \d++ more")
_MOST_SEARCHED = 100
_WORDS_OF_A_VERDICT = 3  # such as "Subprocess aborted", which needs the output to say why


def account(failure: Failure) -> Trace:
    """The test's first failure. Any others become its members, so that none can hide behind it."""
    first, *others = failure.text.split(ALSO, _MOST_ACCOUNTS)
    trace, further = _account(replace(failure, text=first))
    further += [_account(replace(failure, text=text, message="", exception=""))[0] for text in others]
    further = [member for each in further for member in (each, *each.members)]
    return replace(trace, members=(*trace.members, *further)) if further else trace


def _account(failure: Failure) -> tuple[Trace, list[Trace]]:
    """With the other fatal traces, where the text may hold the failures of several tests."""
    traces = find_traces(failure.text)
    trace = _main(failure, traces)
    if failure.test.runner == "ctest" if failure.test else failure.cause is Cause.UNKNOWN:
        return trace, [each for each in traces if each.role >= Role.UNCAUGHT and each is not trace]
    return trace, []


def _main(failure: Failure, traces: list[Trace]) -> Trace:
    """The text comes first, since a summary line may be cut short and a report's attributes vary."""
    if failure.cause is Cause.TIMEOUT and failure.test:
        # A crashed child is the usual cause of a hang. Where the threads stood is chance.
        crashes = [trace for trace in traces if trace.role > Role.DUMP]
        return crashes[-1] if crashes else _untraced("", "")
    trace = main_trace(traces)
    if trace is None or _is_beside_the_point(trace, failure):
        return _untraced(failure.exception, _telling_lines(failure))
    if trace.exception or trace.message:
        return trace
    above = "\n".join(failure.text.split("\n", trace.first_line)[: trace.first_line])
    told = _untraced(failure.exception, failure.message or above)
    return replace(trace, exception=told.exception, message=told.message)


def further_lines(failure: Failure) -> list[str]:
    """A step's other complaints, masked: a change may add a second lint error to one that it inherited."""
    lines = failure.text.split("\n", 2 * _MOST_SEARCHED)[: 2 * _MOST_SEARCHED]
    if failure.cause is Cause.UNKNOWN:
        lines = list(filter(_COMPLAINT.search, lines))
    elif failure.cause not in (Cause.BUILD, Cause.LINT, Cause.DEPENDENCY):
        return []
    # Two findings in one file may differ only in their line numbers, so they are counted.
    counts = Counter(line if _UNSHOWN.fullmatch(line) else gist(line) for line in set(lines))
    counts[gist(failure.message)] -= 1
    is_counted = failure.cause in (Cause.BUILD, Cause.LINT)
    said = sorted(
        f"{count} × {line}" if count > 1 and is_counted else line
        for line, count in counts.items()
        if count > 0 and (_UNSHOWN.fullmatch(line) or not says_nothing(line))
    )
    shown, rest = said[:_MOST_LINES], said[_MOST_LINES:]
    return [*shown, f"{len(rest)} more ({digest(*rest)})"] if rest else shown


def _is_beside_the_point(trace: Trace, failure: Failure) -> bool:
    """Whether the failure's message tells of something other than this trace."""
    if trace.role >= Role.UNCAUGHT or not trace.exception or says_nothing(gist(failure.message)):
        return False
    return trace.exception not in failure.message and trace.exception != failure.exception


def _telling_lines(failure: Failure) -> str:
    message = "" if says_nothing(gist(failure.message)) else failure.message.strip()
    if failure.test is None and message:
        return message  # the line that the log's reader points to
    lines = [line.strip() for line in failure.text[-_LONGEST_SEARCH:].split("\n")]
    lines = [
        line for line in lines[-_MOST_SEARCHED:] if not (_PROGRESS.match(line) or says_nothing(gist(line)))
    ]
    opening = message.partition("\n")[0].removesuffix("...")
    if (
        opening
        and (start := next((at for at, line in enumerate(lines) if opening in line), None)) is not None
    ):
        return "\n".join(lines[start : start + 2])
    if len(message.split()) > _WORDS_OF_A_VERDICT:
        return message
    # Output tends to open the same way whatever goes wrong later, so its end tells more.
    telling = [line for line in lines if _COMPLAINT.search(line)][:2] or lines[-1 if message else -2 :]
    return "\n".join([message, *telling]).strip() or failure.message


def _untraced(exception: str, message: str) -> Trace:
    message = message.strip()
    if (named := _NAMED.match(message[:200].partition("\n")[0])) and _EXCEPTION_NAME.search(named[1]):
        exception, message = named[1], message[named.end() :].strip()
    elif message.startswith("assert "):
        exception = "AssertionError"
    elif not _EXCEPTION_NAME.search(exception) or (exception[0].islower() and "." not in exception):
        exception = ""  # reports put anything in `type`: "failure", or the test's name
    return Trace("", exception, message, (), 0, 0, 0)
