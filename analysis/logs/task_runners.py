"""Reads the closing lines of tools that run tests among other tasks: Gradle, Maven, Nx, pnpm and Turborepo.

A test runner's summary looks complete even if such a tool left out another package's tests, or if one of
its other tasks failed too.
"""

import re

from analysis.logs.diagnosis import Diagnosis
from analysis.logs.steps import Step
from analysis.results import Cause, EarlyStop

_CLOSING_LINES = 500

# Gradle: > Process 'Gradle Test Executor 1' finished with non-zero exit value 137
_GRADLE_CRASH = re.compile(r" *+> Process 'Gradle Test Executor \d++' finished with non-zero")
_NX_LEFT_TASKS_OUT = "Tasks not run because their dependencies failed"
# pnpm and Turborepo stop at the first package that fails, but say the same if it was the last.
_MAY_HAVE_LEFT_TASKS_OUT = ("ERR_PNPM_RECURSIVE_RUN_FIRST_FAIL", "run failed: command ")
# With -q, Maven doesn't list the modules that it skipped. Only this advice shows that there are several.
_MAVEN_RESUME = "you can resume the build with the command"
_MAVEN_MODULE_LIST = "Reactor Summary"

# Gradle: Execution failed for task ':web:checkstyleMain'.
_GRADLE_FAILED_TASK = re.compile(r"Execution failed for task '[^']*:([^':]++)'")
# Turborepo: Failed:    @shop/cart#test, @shop/web#lint
_TURBO_FAILED_TASKS = re.compile(r"Failed: ++((?>[^\s#]++#\S++ ?)++)$")
# Nx lists them below this heading, as in: - web:lint
_NX_FAILED_HEADING = "Failed tasks:"
_NX_TASK = re.compile(r" *+- [^\s:]++:(\S++)$")
_MAY_RUN_TESTS = re.compile(
    r"(?i)test|e2e|spec|unit|integration|coverage|jest|cypress|playwright|cucumber|^(?:check|ci|verify)$"
)
# compileTestJava, jacocoTestCoverageVerification, lint:tests
_RUNS_NO_TESTS = re.compile(r"(?i)compile|coverageverification|lint|checkstyle|spotbugs|typecheck")


def find_tasks_left_out(step: Step) -> EarlyStop:
    """Return how sure it is that the tool gave up before it had run every task."""
    lines = step.output(step.end_line - _CLOSING_LINES).lines
    text = "\n".join(lines)
    if _NX_LEFT_TASKS_OUT in text or any(_GRADLE_CRASH.match(line) for line in lines):
        return EarlyStop.CERTAIN
    if any(phrase in text for phrase in _MAY_HAVE_LEFT_TASKS_OUT):
        return EarlyStop.POSSIBLE
    if _MAVEN_RESUME in text and _MAVEN_MODULE_LIST not in text:
        return EarlyStop.POSSIBLE
    return EarlyStop.NO


def find_other_failed_task(step: Step, summary_line: int) -> Diagnosis | None:
    """Return the first task that failed for more than its tests. They ended at `summary_line`."""
    output = step.output(summary_line)
    in_nx_list = False
    for number, line in enumerate(output.lines, output.first_line):
        task_names = _failed_task_names(line, in_nx_list)
        if _GRADLE_CRASH.match(line) or not all(_may_run_tests(name) for name in task_names):
            return Diagnosis(Cause.UNKNOWN, number, line.strip(), line.strip())
        if line.strip() and not task_names:
            in_nx_list = line.strip() == _NX_FAILED_HEADING
    return None


def _failed_task_names(line: str, in_nx_list: bool) -> list[str]:
    """Return the names, without their projects, of the tasks that a line lists as failed."""
    one_task = _GRADLE_FAILED_TASK.match(line)
    if in_nx_list:
        one_task = _NX_TASK.match(line)
    if one_task:
        return [one_task[1]]
    several = _TURBO_FAILED_TASKS.match(line)
    if several:
        return [task.partition("#")[2] for task in several[1].split(", ")]
    return []


def _may_run_tests(task_name: str) -> bool:
    return bool(_MAY_RUN_TESTS.search(task_name)) and not _RUNS_NO_TESTS.search(task_name)
