"""Finds an error that would have failed a test step even if all of its tests had passed.

Without it, such a step would seem to be red only because of a flaky test.
"""

import re

from analysis.logs.diagnosis import Diagnosis
from analysis.logs.steps import Step
from analysis.logs.task_runners import find_other_failed_task
from analysis.results import Cause

_AFTER_THE_TESTS = re.compile(
    # pytest-cov: FAIL Required test coverage of 90% not reached. Total coverage: 60.00%
    r"FAIL Required test coverage"
    # coverage.py: Coverage failure: total of 60 is less than fail-under=90
    r"|(?:ERROR: )?Coverage failure: total of"
    # Vitest, c8 and nyc: ERROR: Coverage for lines (60%) does not meet global threshold (90%)
    r"|ERROR: Coverage for \w++ \("
    # Playwright: "  1 error was not a part of any test, see above for details"
    r"|  \d++ errors? (?:was|were) not a part of any test"
    # AVA: "  1 unhandled rejection"
    r"|  \d++ (?:unhandled rejection|uncaught exception)s?$"
    # AVA: "  1 test remained pending after a timeout"
    r"|  \d++ tests? remained pending after a timeout$"
    # The last line of a crash of Node itself: Node.js v20.20.2
    r"|Node\.js v\d[\d.]++$"
)
# Jest prints this above its summary: Jest: "global" coverage threshold for lines (90%) not met: 60%
_JEST_THRESHOLD = re.compile(r"Jest: .{0,300}(?:coverage threshold for|does not meet .{0,300}threshold)")
# .NET goes on to test a solution's other projects: Ship.cs(9,5): error CS1002: ; expected [Web.Tests.csproj]
_DOTNET_BUILD_ERROR = re.compile(r"\S.{0,500}?: error [A-Z]{2,8}\d{3,5}: .{0,1000}proj(?:::\S++)?\]$")
# Playwright counts its own notice that it reached --max-failures as one such error.
_PLAYWRIGHT_STOPPED = "Testing stopped early after "


def find_error_outside_tests(step: Step, summary_line: int) -> Diagnosis | None:
    """Returns the first such error. `summary_line` is the line at which the step's tests ended."""
    if any(step.window.contains(text) for text in ("Jest: ", "proj]", "proj::", _PLAYWRIGHT_STOPPED)):
        output = step.output()
    else:
        output = step.output(summary_line)  # nothing above it can matter
    playwright_stopped = False
    for number, line in enumerate(output.lines, output.first_line):
        if line.startswith(_PLAYWRIGHT_STOPPED):
            playwright_stopped = True
        if playwright_stopped and line.startswith("  1 error was "):
            continue
        is_after_the_tests = number >= summary_line
        is_error_anywhere = _JEST_THRESHOLD.match(line) or _DOTNET_BUILD_ERROR.match(line)
        if is_error_anywhere or (is_after_the_tests and _AFTER_THE_TESTS.match(line)):
            return Diagnosis(Cause.UNKNOWN, number, line.strip(), line.strip())
    return find_other_failed_task(step, summary_line)
