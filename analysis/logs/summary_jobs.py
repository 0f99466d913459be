"""Recognises the log of a summary job: one that is red only because a job that it `needs` is.

Such a job is left out of the failures, so the log must show that it did no work and had no error of its
own. Whatever isn't recognised here counts as work.
"""

import re

from analysis.logs import shell
from analysis.logs.steps import SET_UP, START_CONTAINERS, Step, is_exit_line

# A step that prints more than this did more than list the results of other jobs.
_MAX_OUTPUT_LINES = 600

# Actions that prepare a job, or report on it, and check nothing.
_HELPER_ACTION = re.compile(
    r"Run (?:actions/(?:checkout|setup-\w++)|step-security/harden-runner|[\w-]++/workflow-conclusion-action"
    r"|[\w-]++/[\w-]*slack[\w-]*+)@"
)
# Commands that only compare and print what the workflow put into the script, and the branches of a `case`.
_SHELL_BUILTINS = {
    "echo", "printf", "exit", "true", "false", "test", "[", ":", "set", "for", "case", "break", "continue",
    "success", "failure", "cancelled", "skipped", "*",
}  # fmt: skip
# These can pick job results apart, but could as well check a file.
_TEXT_TOOLS = {"jq", "grep", "cat", "tee", "tr", "wc", "read", "cut", "sort", "sed"}
# [ -f dist/app.js ] and [ 71 -lt 80 ]
_OWN_CHECK = re.compile(r"""(?:\[|\btest) (?:! )?-[defsx] |\d["']? -(?:lt|le|gt|ge) ["']?\d""")

# The runner fills in ${{ … }} before it prints a step's heading, so results are there as plain words.
_RESULT = "(?:success|failure|cancelled|skipped)"
# toJSON(needs) gives: "result": "failure"
_NEEDS_AS_JSON = re.compile(rf'"result": ?"{_RESULT}"')
# "failure" != "success", or `TESTS: failure` under env
_RESULT_AS_VALUE = re.compile(
    rf"""["']{_RESULT}["']|[=~] \*?{_RESULT}\b|^  \w++: {_RESULT}\b""", re.MULTILINE
)

# contains(needs.*.result, 'failure') becomes one of these words: [ "true" = true ], or `RED: true` under env
_TRUTH_IN_SCRIPT = re.compile(r"""["'=\[] ?(?:true|false)\b""")
_TRUTH_IN_ENV = re.compile(r"^  (\w++): (?:true|false)$", re.MULTILINE)
_COMPARISONS = {"test", "[", "case"}

# "A required job failed", "One or more jobs did not succeed", "Some of the required to succeed jobs failed"
_OTHER_JOBS_FAILED = re.compile(
    r"(?i)\b(?:required|needed|dependent|dependency|upstream|previous|prerequisite|one or more|some)\b"
    r"[\w /-]{0,30}\bjobs?\b[\w ()/-]{0,30}\b(?:fail|cancel|not (?:succe|pass)|unsuccessful)"
)
# With a script that does nothing else, looser words will do: "CI failed", "Some checks failed".
_SOMETHING_ELSE_FAILED = re.compile(
    r"(?i)\b(?:jobs?|ci|workflow|pipeline|matrix|needs|dependenc(?:y|ies)|tests"
    r"|(?:required|some|one or more|not all)[\w ]{0,20} checks?)\b"
    r".{0,60}\b(?:fail|cancel|not (?:succe|pass)|unsuccessful)|\bnot all .{0,40}(?:succe|pass)"
)
# "lint: success" or "Job lint finished with failure"
_ONE_JOBS_RESULT = re.compile(rf"\b{_RESULT}\W*+$")
# The shell or jq couldn't do what the script asked.
_SCRIPT_ERROR = re.compile(r": line \d++: |: \d++: |^jq: |^parse error|No such file")
# The runner's marks around groups and inner steps, and Node's warnings under container hooks.
_RUNNER_NOISE = re.compile(r"##\[(?!error\])|\(node:\d++\) |\(Use `node ")

_ALLS_GREEN = "Run re-actors/alls-green@"
_ALLS_GREEN_SCRIPT = "normalize_needed_jobs_status"


class SummaryJobDetector:
    """Is shown each step of a job as it ends."""

    def __init__(self) -> None:
        self.tells_of_other_jobs = False  # a failed step shows their results, or says that they failed
        self._has_failed_step = False
        self._has_own_work_or_error = False

    @property
    def is_summary_job(self) -> bool:
        return self._has_failed_step and not self._has_own_work_or_error

    def add(self, step: Step) -> None:
        if self._has_own_work_or_error:
            return
        if step.failure_line:
            self._has_failed_step = True
            self._has_own_work_or_error = not _failed_for_other_jobs(step)
            self.tells_of_other_jobs = self.tells_of_other_jobs or _tells_of_other_jobs(step)
        else:
            self._has_own_work_or_error = not _did_no_work(step)


def _did_no_work(step: Step) -> bool:
    """Return True if a step that passed can't have found anything for a later step to fail on."""
    if step.is_clean_up or step.name in (SET_UP, START_CONTAINERS):
        return True
    if not step.name:
        return step.last_line < step.first_line
    if not step.is_action:
        return _only_compares_and_prints(step)
    if _HELPER_ACTION.match(step.name) or step.name.startswith(_ALLS_GREEN):
        return True
    # The steps inside a composite action have headings of their own, and are looked at one by one.
    may_be_composite = step.name.startswith("Run ./") or bool(_NEEDS_AS_JSON.search(step.heading))
    return may_be_composite and _printed_lines(step) == []


def _failed_for_other_jobs(step: Step) -> bool:
    """Return True if a failed step only passed on the result of other jobs."""
    if step.stop_cause or not step.name.startswith("Run "):
        return False
    lines = _printed_lines(step)
    if lines is None or any(_SCRIPT_ERROR.search(line) for line in lines):
        return False
    says_jobs_failed = any(_OTHER_JOBS_FAILED.search(line) for line in lines)

    if step.name.startswith(_ALLS_GREEN) or _ALLS_GREEN_SCRIPT in step.heading:
        return says_jobs_failed

    if not step.is_action and _only_compares_and_prints(step):
        if _is_given_results(step):
            return True
        if not lines:
            return not _checks_something_else(step)
        # `if: contains(needs.*.result, 'failure')` leaves no trace in the log, so the words must tell.
        return all(_SOMETHING_ELSE_FAILED.search(line) for line in lines)

    # We can't see what this program does. All that it printed must be about other jobs.
    if not says_jobs_failed and not _NEEDS_AS_JSON.search(step.heading):
        return False
    for line in lines:
        if not _OTHER_JOBS_FAILED.search(line) and not _ONE_JOBS_RESULT.search(line):
            return False
    return bool(lines)


def _checks_something_else(step: Step) -> bool:
    """Return True if the script compares more than a `true` or `false`, such as a pull request's title."""
    script = _script_of(step)
    if not shell.programs_in(script) & _COMPARISONS or _TRUTH_IN_SCRIPT.search(script):
        return False
    for variable in _TRUTH_IN_ENV.findall(step.heading):
        if re.search(rf"\$\{{?{variable}\b", script):
            return False
    return True


def _tells_of_other_jobs(step: Step) -> bool:
    lines = _printed_lines(step) or []
    return _is_given_results(step) or any(_OTHER_JOBS_FAILED.search(line) for line in lines)


def _script_of(step: Step) -> str:
    return step.script or step.name.removeprefix("Run ")


def _only_compares_and_prints(step: Step) -> bool:
    script = _script_of(step)
    if _OWN_CHECK.search(script):
        return False
    programs = shell.programs_in(script)
    if _is_given_results(step):
        return programs <= _SHELL_BUILTINS | _TEXT_TOOLS
    return programs <= _SHELL_BUILTINS


def _is_given_results(step: Step) -> bool:
    return bool(_RESULT_AS_VALUE.search(step.heading))


def _printed_lines(step: Step) -> list[str] | None:
    """Return what the step itself printed, or None if that is too much for a summary job."""
    output = step.output()
    if output.first_line > step.first_line or len(output.lines) > _MAX_OUTPUT_LINES:
        return None
    printed = []
    for line in output.lines:
        if _RUNNER_NOISE.match(line):
            continue
        text = line.removeprefix("##[error]").strip()
        if text and not is_exit_line(text):
            printed.append(text[:500])
    return printed
