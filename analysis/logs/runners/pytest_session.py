"""What `pytest.py` remembers while it reads one session, which is one run of pytest."""

from collections import Counter

from analysis.logs.runners.pytest_lines import Part
from analysis.logs.runners.pytest_sections import SectionReader

_MAX_STARTED_TESTS = 1000


class Session:
    def __init__(self, sections: SectionReader) -> None:
        self.sections = sections
        self.part: Part = "progress"
        self.has_banner = False  # -q leaves out "test session starts"
        self.has_inline_failures = False  # failures are shown as they happen, among the progress lines
        self.is_verbose = False  # the progress lines name each test
        self.is_interrupted = False
        self.nested_sessions = 0  # a plugin's tests print whole sessions of their own, which are ignored

        self.current_file = ""
        self.awaited_test = ""  # the node id whose status will come on a later line
        # The line where each unfinished test started, by node id. With xdist there are several.
        self.started_tests: dict[str, int] = {}
        self.dump_lines: list[str] = []  # of a stack dump since the last result

        # For each of these statuses, its node ids in order, each with its message from the summary.
        self.messages: dict[str, dict[str, str]] = {"FAILED": {}, "ERROR": {}}
        self.totals: Counter[str] = Counter()  # where a plugin prints them a line each
        self.coverage_failure_line = 0  # where pytest-cov says that coverage is too low

    def start_test(self, node_id: str, line_number: int) -> None:
        self.awaited_test = node_id
        if len(self.started_tests) >= _MAX_STARTED_TESTS:
            self.started_tests.clear()
        self.started_tests[node_id] = line_number

    def end_test(self, node_id: str) -> None:
        self.awaited_test = ""
        self.is_verbose = True
        self.started_tests.pop(node_id, None)
        self.dump_lines.clear()  # the session went on, so the dump was not its end

    def is_incomplete(self, totals: Counter[str]) -> bool:
        """True if some tests never ran, or failed without being named. Then the rest may not have passed."""
        if self.is_interrupted:
            return True
        node_ids = [*self.messages["FAILED"], *self.messages["ERROR"]]
        if any("::" not in node_id for node_id in node_ids):
            return True  # a whole file could not be collected
        if totals["subtests"]:
            return False  # the totals count each failed subtest, so they can't be compared
        return totals["failed"] + totals["error"] + totals["errors"] > len(node_ids)
