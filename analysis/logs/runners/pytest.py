"""Reads pytest at any verbosity and in any --tb style, with xdist, rerunfailures, subtests and timeout.

Banners divide a session into parts:

    ================== test session starts ==================
    tests/test_cart.py::test_total FAILED              [100%]
    ======================= FAILURES ========================
    ______________________ test_total _______________________
    E   assert 10 == 9
    ================ short test summary info ================
    FAILED tests/test_cart.py::test_total - assert 10 == 9
    =================== 1 failed in 0.12s ===================

`pytest_lines.py` has the patterns. `pytest_sections.py` collects the failures' texts, and when the session
ends, `pytest_names.py` works out which test each belongs to.
"""

from collections import Counter

from analysis.identity import from_pytest
from analysis.logs.collector import ResultCollector
from analysis.logs.runners import pytest_commands, pytest_names
from analysis.logs.runners import pytest_lines as lines
from analysis.logs.runners.base import Runner, Section
from analysis.logs.runners.pytest_sections import HEADING, SectionReader
from analysis.logs.runners.pytest_session import Session
from analysis.redaction import redact_start
from analysis.results import Cause, Outcome

_MAX_DUMP_LINES = 600
_MAX_MESSAGE_LENGTH = 1000


class Pytest(Runner):
    name = "pytest"
    markers = (
        "est session starts ",  # pytest prints "test", and pytest-sugar "Test"
        ".py::",
        "= FAILURES =",
        "= ERRORS =",
        " short test summary info ",
        "  [100%]",
        " rerun in ",
        "___ test_",
        "___ Test",
        "Fatal Python error",
        "+++ Timeout +++",
    )

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._session = Session(SectionReader(self.new_section))

    def read(self, line: str) -> None:
        session = self._session
        if lines.MAYBE_SESSION_LINE.match(line) and self._read_session_line(line):
            return
        if session.nested_sessions:
            return
        if session.part == "progress":
            self._read_progress(line)
        elif session.part == "failures":
            self._read_failures(line)
        elif session.part == "summary":
            self._read_summary_entry(line)
        elif session.part == "counts":
            self._read_count(line)

    def end(self) -> None:
        if self._session.part == "counts":
            self._finish_session(self._session.totals)
        self._mark_started_tests()
        self._fail_test_in_dump()
        self._add_failures()
        self._reset_session()

    def _reset_session(self) -> None:
        self._session = Session(SectionReader(self.new_section))
        self.set_captured(is_captured=False)

    def _enter_part(self, part: lines.Part) -> None:
        self._session.part = part
        self._session.awaited_test = ""
        self._session.sections.close()
        self.set_captured(is_captured=False)

    def _read_session_line(self, line: str) -> bool:
        """Reads a line that divides, interrupts or ends the session. Returns False if it is none of those."""
        session = self._session
        totals = lines.TOTALS.match(line)
        banner = lines.BANNER.match(line)
        if totals:
            if session.nested_sessions:
                session.nested_sessions -= 1
            elif totals["border"] or not session.has_banner:  # only -q prints its totals bare
                self._finish_session(Counter(lines.parse_totals(totals["counts"])))
        elif banner:
            self._read_banner(banner["title"])
        elif lines.INTERRUPTION.match(line):
            if not session.nested_sessions:
                session.is_interrupted = True
        elif lines.COUNTS_HEADING.match(line) and not session.nested_sessions:
            self._enter_part("counts")
        elif line.startswith("FAIL Required test coverage"):
            session.coverage_failure_line = self.line_number
        else:
            return False
        return True

    def _read_banner(self, title: str) -> None:
        session = self._session
        in_test_output = session.sections.is_captured or session.part == "passes"
        if title == "test session starts":
            is_test_running = session.awaited_test and not session.dump_lines
            if in_test_output or session.nested_sessions or is_test_running:
                session.nested_sessions += 1
            else:
                self.end()
                self.begin()
                self._session.has_banner = True
        elif not session.nested_sessions:
            part = lines.part_after_banner(title, session.part, in_test_output=in_test_output)
            if part:
                self._enter_part(part)
                session.has_inline_failures = False

    def _read_progress(self, line: str) -> None:
        session = self._session
        if "::" in line and self._read_line_with_node_id(line):
            return
        # Every status holds one of these, and they are quicker to look for than the pattern.
        if session.awaited_test and ("ED" in line or "R" in line or "X" in line):
            status = lines.parse_late_status(line)
            if status:
                self._record_result(session.awaited_test, status)
                return
        if session.dump_lines:
            if len(session.dump_lines) < _MAX_DUMP_LINES:
                session.dump_lines.append(line)
        elif line.startswith(("___", "―――", "run-last-failure: rerun")):
            self._read_heading_or_rerun_notice(line)
        elif line.startswith("rootdir: ") and self.in_progress and not session.current_file:
            self.note_folder(line.removeprefix("rootdir: ").partition(", ")[0])
        elif ".py " in line or "atal " in line or "+++" in line:  # "atal " fits "Fatal " and "fatal "
            self._read_file_progress_or_dump(line)

    def _read_heading_or_rerun_notice(self, line: str) -> None:
        if line.startswith("run-last-failure"):  # --lf
            self.current_invocation().is_retry = True
            return
        heading = HEADING.match(line)
        if heading and pytest_names.is_test_heading(heading["title"]):
            # From a plugin such as pytest-instafail, or an excerpt whose banner was cut off.
            self._session.part = "failures"
            self._session.has_inline_failures = True
            self._session.sections.read(line)

    def _read_file_progress_or_dump(self, line: str) -> None:
        """Reads "tests/test_cart.py ..", and the stack dump that may start on the same line."""
        progress = lines.FILE_PROGRESS.match(line)
        if progress:
            self._session.current_file = progress["file"].replace("\\", "/")
        dump = lines.DUMP_START.search(line)
        if dump:
            self._session.dump_lines = [line[dump.start() :]]
            self.section = self.new_section()

    def _read_line_with_node_id(self, line: str) -> bool:
        """Reads a test's start or result. Returns False if the line may hold something else."""
        session = self._session
        result = lines.WORKER_RESULT.match(line)
        if result:
            node_id, _ = pytest_names.split_node_id(result["rest"])
            self._record_result(node_id, result["status"])
            return True
        result = lines.RESULT.match(line)
        if result:
            self._record_result(result["node_id"], result["status"])
            return True
        if lines.TEST_START.match(line) and self.in_progress:
            node_id, output = pytest_names.split_node_id(line.rstrip())
            session.start_test(node_id, self.line_number)
            if "= test session starts =" in output:
                session.nested_sessions += 1
            return not output
        if not session.has_banner and lines.parse_summary_entry(line):
            self._read_summary_entry(line)
            return True
        return False

    def _record_result(self, node_id: str, status: str) -> None:
        session = self._session
        session.end_test(node_id)
        if status == "PASSED" and not self.has_room:
            return
        test = from_pytest(node_id)
        if status in session.messages:
            session.messages[status][node_id] = ""
        if status == "ERROR" and self.in_progress and self.last_outcome(test) not in (None, Outcome.RETRIED):
            self.correct_outcome(test, Outcome.FAILED)  # it already has a result, so its teardown failed
        else:
            self.record(test, lines.OUTCOMES[status])

    def _read_failures(self, line: str) -> None:
        if self._session.has_inline_failures and lines.is_progress(line):
            self._enter_part("progress")
            self._read_progress(line)
            return
        sections = self._session.sections
        was_captured = sections.is_captured
        sections.read(line)
        if sections.is_captured != was_captured:
            self.set_captured(is_captured=sections.is_captured)

    def _read_summary_entry(self, line: str) -> None:
        entry = lines.parse_summary_entry(line)
        if entry is None:
            return
        session = self._session
        session.started_tests.pop(entry.node_id, None)
        if entry.status == "PASSED" and not self.has_room:
            return
        test = from_pytest(entry.node_id)
        outcome_so_far = self.last_outcome(test) if self.in_progress else None
        is_failure = entry.status in session.messages
        if is_failure:
            messages = session.messages[entry.status]
            if not messages.get(entry.node_id):
                messages[entry.node_id] = redact_start(entry.message, _MAX_MESSAGE_LENGTH)
            if outcome_so_far in (Outcome.PASSED, Outcome.SKIPPED):
                self.correct_outcome(test, Outcome.FAILED)
        # A verbose session has recorded its other results from the progress lines.
        if outcome_so_far in (None, Outcome.RETRIED) and (is_failure or not session.is_verbose):
            self.record(test, lines.OUTCOMES[entry.status])

    def _read_count(self, line: str) -> None:
        if not line.startswith("  "):
            self._finish_session(self._session.totals)
            return
        count = lines.COUNT.fullmatch(line.strip())
        if count:
            self._session.totals[count["word"]] = int(count["number"])

    def _finish_session(self, totals: Counter[str]) -> None:
        session = self._session
        ran_tests = not lines.WORDS_IN_TOTALS.isdisjoint(totals)
        if not ran_tests and not self.in_progress:  # these are some other tool's totals
            if session.part == "counts":
                session.part = "progress"
            return
        self._mark_started_tests()
        self._add_failures()
        invocation = self.current_invocation()
        tests_run = totals["passed"] + totals["skipped"] + invocation.count_failed_tests()
        invocation.is_retry = pytest_commands.is_retry(invocation, tests_run)
        retries = totals["rerun"] + totals["retried"]
        invocation.unnamed_retries = max(retries - invocation.recorded_retries, 0)
        if session.is_interrupted:
            self.note_aborted()
        if session.coverage_failure_line:
            # That is the step's own failure and no test's, so the invocation ends above it.
            self.line_number = session.coverage_failure_line - 1
        self.finish(
            unnamed_passes=max(totals["passed"] - self.recorded_passes, 0),
            stopped_early=not ran_tests or session.is_incomplete(totals),
        )
        self._reset_session()

    def _mark_started_tests(self) -> None:
        for node_id, line_number in self._session.started_tests.items():
            self.mark_running(from_pytest(node_id), since=line_number)

    def _add_failures(self) -> None:
        """Gives each failed test its section, and its message from the summary."""
        session = self._session
        failed = session.messages["FAILED"]
        errors = session.messages["ERROR"]
        matches = pytest_names.match_to_node_ids(session.sections.failures, list(failed), list(errors))
        first_sections: dict[str, Section] = {}
        for node_id, section in matches:
            if node_id in first_sections:  # another subtest, or its teardown
                first_sections[node_id].add_next_failure(section.text)
                continue
            first_sections[node_id] = section
            self.current_invocation()
            test = from_pytest(node_id)
            if self.last_outcome(test) is Outcome.RETRIED:
                # With -rR the summary may list only the reruns. A section means that the last try failed.
                self.record(test, Outcome.FAILED)
            self.add_failure(test, section)
            if node_id not in errors:
                failed.setdefault(node_id, "")
        for node_id, message in (errors | failed).items():
            if message:
                self.add_failure(from_pytest(node_id)).message = message

    def _fail_test_in_dump(self) -> None:
        """Fails the running test if the session ended in a stack dump, from a crash or pytest-timeout."""
        session = self._session
        dump = session.dump_lines
        if not dump or not self.section or session.part != "progress":
            return
        is_timeout = dump[0].startswith("+")
        node_id = session.awaited_test or pytest_names.node_id_in_dump(
            dump, innermost_first=not is_timeout, current_file=session.current_file
        )
        is_from_pytest = self.in_progress or any("_pytest" in line for line in dump)
        if not node_id or not is_from_pytest:
            return
        for line in dump:
            self.section.add(line)
        if is_timeout:
            self.section.message = "Timeout"
            self.section.cause = Cause.TIMEOUT
        else:
            self.section.message = dump[0]
            self.section.cause = Cause.TEST
        test = from_pytest(node_id)
        self.record(test, Outcome.FAILED)
        self.add_failure(test, self.section)
