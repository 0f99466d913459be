"""Decides whether a step failed because of the machine or the network.

The network, the disk and the runner get a failure excused. So they are named only when their error
is what ended the step, and nothing near it blames the code.
"""

import re

from analysis.logs import commands
from analysis.logs.error_lines import is_boilerplate, looks_like_error
from analysis.logs.error_matches import LOCAL_ADDRESS, RETRYING, ErrorMatch
from analysis.logs.error_patterns import Kind
from analysis.logs.step_tail import StepTail
from analysis.results import Cause
from analysis.traces import Trace

# One fault often brings on those after it, so the first that is found counts.
_CAUSES_IN_ORDER = (Cause.DISK, Cause.OOM, Cause.RUNNER, Cause.NETWORK, Cause.TIMEOUT)
_NEVER_EXCUSED = (Cause.OOM, Cause.TIMEOUT)

# An error of a tool that was fetching something: "npm error network read ECONNRESET"
_FETCHING = re.compile(
    r"(?i)download|fetch|registry|install|^go: |/@v/|^npm |^curl: |^fatal: |artifact|pull"
    r"|^ *+\[\d++\] |successful http response"
)
# Stack frames of the scripts that download Gradle or Maven itself.
_WRAPPER_FRAMES = ("\tat org.gradle.wrapper.", "\tat org.apache.maven.wrapper.")
# What tools say next, once the network has failed them: "ERROR: No matching distribution found for tea"
_CONSEQUENCE_OF_NETWORK = re.compile(
    r"(?i)fetch|download|install|resolv|connect|network|transfer|retriev|request|http|clone|pull|remote|proxy"
    r"|registry|failed to (?:solve|get|load|update)|could not find a version|no matching distribution"
    r"|index-pack|^npm (?:err!|error) |^tar: |^gzip: |giving up|attempts|early eof|did not complete success"
)


def find_machine_fault(tail: StepTail) -> ErrorMatch | None:
    """Return the line that shows a fault of the machine or the network, if the step failed for one."""
    faults = tail.matches_of(Kind.MACHINE)
    fault_lines = {fault.line_index for fault in faults}
    blames_code = any(match.line_index not in fault_lines for match in tail.matches_of(Kind.CODE))
    for cause in _CAUSES_IN_ORDER:
        matches = [fault for fault in faults if fault.cause is cause]
        if not matches or not tail.is_near_the_end(matches[-1].line_index):
            continue
        if cause in _NEVER_EXCUSED or (not blames_code and _ended_the_step(tail, matches[-1])):
            return _last_informative(tail, matches)
    return None


def _last_informative(tail: StepTail, matches: list[ErrorMatch]) -> ErrorMatch:
    for match in reversed(matches):
        if not is_boilerplate(tail.lines[match.line_index]):
            return match
    return matches[-1]


def _ended_the_step(tail: StepTail, fault: ErrorMatch) -> bool:
    """Return True if the step failed for this fault, and didn't recover to fail for something else."""
    trace = tail.main_trace
    if trace and trace.is_cleanup:
        trace = None
    if trace and trace.first_line > fault.line_index and not _is_consequence(trace, fault):
        return False
    if fault.cause is not Cause.NETWORK:
        return True

    if trace and any(LOCAL_ADDRESS.search(error.message) for error in trace.chain):
        return False
    # A test's own request is the test's failure. Only a tool that was fetching can be excused.
    if commands.runs_tests(tail.step) and not _was_fetching(tail, fault):
        return False
    end_of_fault = fault.line_index
    if trace:
        end_of_fault = max(end_of_fault, trace.last_line)
    return _shows_only_giving_up(tail.lines_after(end_of_fault))


def _is_consequence(trace: Trace, fault: ErrorMatch) -> bool:
    """Return True if the trace only passes on the fault that was printed above it."""
    if fault.cause is Cause.NETWORK and _CONSEQUENCE_OF_NETWORK.search(f"{trace.exception} {trace.message}"):
        return True
    return trace.exception.endswith("CalledProcessError") or is_boilerplate(trace.message)


def _was_fetching(tail: StepTail, fault: ErrorMatch) -> bool:
    """Return True if the network failed a package manager or a build tool."""
    if any(match.cause is Cause.DEPENDENCY for match in tail.matches):
        return True
    if _FETCHING.search(tail.lines[fault.line_index]):
        return True
    return any(line.startswith(_WRAPPER_FRAMES) for line in tail.lines[fault.line_index :])


def _shows_only_giving_up(later_lines: list[str]) -> bool:
    """Return True if the lines after a network error show no retry, no further work and no other error."""
    if any(RETRYING.search(line) for line in later_lines[:2]):
        return False
    errors = list(filter(looks_like_error, later_lines))
    went_on_working = len(later_lines) > 2 and not errors and not any(map(is_boilerplate, later_lines))
    return not went_on_working and all(map(_CONSEQUENCE_OF_NETWORK.search, errors))
