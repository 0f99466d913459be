"""Which reports can leave out something that failed the test step.

Vitest's leaves out unhandled errors, and jest-junit's a test file that didn't load. Others miss a crash
of the test process, a module that didn't compile, or an error in a hook around all the tests.
"""

from collections.abc import Iterable
from typing import NamedTuple

# pytest reports errors in collection, in fixtures and in itself. CTest runs each test as a process.
_RUNNERS_WITH_WHOLE_REPORTS = frozenset({"ctest", "pytest"})
# A report's runner may be started by another, whose summary is then the one in the log.
_OUTER_RUNNERS = {"gradle": "maven", "gtest": "ctest"}


class FileRunners(NamedTuple):
    """The runners that wrote a report, or whose summaries are in a log."""

    runners: set[str]
    is_log: bool


def find_runners_without_log(files: Iterable[FileRunners]) -> list[str]:
    """Returns the runners whose reports can hide a failure, and whose output is not among the logs.

    "" stands for a runner that we don't recognise. We can't tell its output from any other, so any log
    will do for it.
    """
    in_reports: set[str] = set()
    in_logs: set[str] = set()
    for file in files:
        if not file.is_log:
            in_reports |= file.runners
        else:
            in_logs |= file.runners
            in_logs.add("")

    without_log = []
    for runner in sorted(in_reports - _RUNNERS_WITH_WHOLE_REPORTS):
        if runner not in in_logs and _OUTER_RUNNERS.get(runner) not in in_logs:
            without_log.append(runner)
    return without_log
