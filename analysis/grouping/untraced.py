"""Finds the error of a failure that printed no trace."""

import re
from collections import Counter

from analysis.grouping.messages import is_uninformative, mask_message
from analysis.grouping.signature import digest
from analysis.results import Cause, Failure
from analysis.traces import Trace

# The name that a message starts with: shop.errors.NoPrice: tea
_LEADING_NAME = re.compile(r"(?P<name>(?=[\w.$:\\]*?[A-Z])[\w.$\\]++(?>::\w++)*+)(?: ?: |:?$)")
# KeyError or shop.errors.NoPrice, but not Warning
_EXCEPTION_NAME = re.compile(r"(?:Error|Exception|Exit|Interrupt|Failure|^Failed)$|\w\.[_A-Z]\w*[a-z]$")
# What a runner prints around every test:
# === RUN   TestTotal
# [  FAILED  ] Cart.Total
_PROGRESS_LINE = re.compile(r"=== [A-Z]+ |--- [A-Z]+: |\[[ A-Z=-]{10}\]|[-=_*~ ]*+$")
# curl: (7) Connection refused
_ERROR_WORDS = re.compile(
    r"(?i)error|exception|fail|fatal|panic|assert|expect|abort|fault|denied|refused|timed? ?out|cannot"
    r"|not found"
)
# What the log reader writes in place of a long list's end: … and 12 more
_MORE_FINDINGS = re.compile(r"… and \d++ more")

# The error is looked for in the end of a text, no further back than this.
_MAX_SEARCHED_CHARACTERS = 20_000
_MAX_SEARCHED_LINES = 100
_MAX_STATUS_WORDS = 3  # so short a message, such as "Subprocess aborted", needs the output to say why
_MAX_STEP_LINES = 200  # of a step's text, so many are searched for further errors
_MAX_LISTED_ERRORS = 10  # the rest go into the fingerprint as one hash


def trace_from_message(exception: str, message: str) -> Trace:
    """Makes a trace with no language and no frames. An exception that the message names is preferred."""
    message = message.strip()
    first_line = message[:200].partition("\n")[0]
    leading = _LEADING_NAME.match(first_line)
    if leading and _EXCEPTION_NAME.search(leading["name"]):
        exception = leading["name"]
        message = message[leading.end() :].strip()
    elif message.startswith("assert "):
        exception = "AssertionError"
    elif not _is_exception_type(exception):
        exception = ""
    return Trace(
        language="", exception=exception, message=message, frames=(), first_line=0, last_line=0, error_line=0
    )


def _is_exception_type(report_type: str) -> bool:
    """True if a report's `type` names an exception. Some hold "failure" there, or the test's name."""
    if not _EXCEPTION_NAME.search(report_type):
        return False
    return "." in report_type or not report_type[0].islower()


def find_error_message(failure: Failure) -> str:
    """Returns the few lines, from the failure's message and text, that best say what went wrong."""
    message = failure.message.strip()
    if is_uninformative(mask_message(failure.message)):
        message = ""
    if failure.test is None and message:
        return message  # the line that the log reader points to

    lines = _informative_last_lines(failure.text)
    # A summary line may be cut short, so look for the same line in the text.
    opening = message.partition("\n")[0].removesuffix("...")
    if opening:
        for index, line in enumerate(lines):
            if opening in line:
                return "\n".join(lines[index : index + 2])
    if len(message.split()) > _MAX_STATUS_WORDS:
        return message

    error_lines = [line for line in lines if _ERROR_WORDS.search(line)]
    # Output tends to open the same way whatever goes wrong later, so its end tells more.
    if error_lines:
        chosen_lines = error_lines[:2]
    elif message:
        chosen_lines = lines[-1:]
    else:
        chosen_lines = lines[-2:]
    return "\n".join([message, *chosen_lines]).strip() or failure.message


def _informative_last_lines(text: str) -> list[str]:
    """Returns the lines at the end of the text, without progress lines and those that say nothing."""
    last_lines = text[-_MAX_SEARCHED_CHARACTERS:].split("\n")[-_MAX_SEARCHED_LINES:]
    informative = []
    for line in last_lines:
        line = line.strip()
        if not _PROGRESS_LINE.match(line) and not is_uninformative(mask_message(line)):
            informative.append(line)
    return informative


def further_step_errors(failure: Failure) -> list[str]:
    """Returns a failed step's errors other than its message, masked and sorted.

    They belong in the fingerprint because a change may add a second lint error to one that it inherited.
    """
    lines = failure.text.split("\n", _MAX_STEP_LINES)[:_MAX_STEP_LINES]
    if failure.cause is Cause.UNKNOWN:
        lines = [line for line in lines if _ERROR_WORDS.search(line)]
    elif failure.cause not in (Cause.BUILD, Cause.LINT, Cause.DEPENDENCY):
        return []

    counts = _count_masked_lines(lines)
    counts[mask_message(failure.message)] -= 1
    errors = []
    for line, count in counts.items():
        if count <= 0 or (is_uninformative(line) and not _MORE_FINDINGS.fullmatch(line)):
            continue
        # Two findings in one file may differ only in their line numbers, so their number matters.
        if count > 1 and failure.cause in (Cause.BUILD, Cause.LINT):
            errors.append(f"{count} × {line}")
        else:
            errors.append(line)
    errors.sort()

    listed = errors[:_MAX_LISTED_ERRORS]
    unlisted = errors[_MAX_LISTED_ERRORS:]
    if unlisted:
        listed.append(f"{len(unlisted)} more ({digest(*unlisted)})")
    return listed


def _count_masked_lines(lines: list[str]) -> Counter[str]:
    """Counts how many different lines give each masked line."""
    counts: Counter[str] = Counter()
    for line in set(lines):
        if _MORE_FINDINGS.fullmatch(line):
            counts[line] += 1  # masking would hide its number
        else:
            counts[mask_message(line)] += 1
    return counts
