"""pytest at any verbosity and in any --tb style, with xdist, rerunfailures, subtests and pytest-timeout."""

from collections import Counter
from dataclasses import dataclass, field

from analysis.identity import from_pytest
from analysis.logs.collector import ResultCollector
from analysis.logs.runners import pytest_lines as lines
from analysis.logs.runners import pytest_names
from analysis.logs.runners.base import Runner, Section
from analysis.logs.runners.pytest_names import split_node_id
from analysis.logs.runners.pytest_sections import HEADING, SectionReader
from analysis.redaction import redact_start
from analysis.results import Cause, Outcome

_DUMP_LINES = 600
_MOST_RUNNING = 1000


@dataclass(slots=True)
class _Session:
    sections: SectionReader
    has_banner: bool = False  # -q leaves it out
    part: lines.Part = "progress"
    is_instant: bool = False  # failures are shown as they happen
    is_verbose: bool = False
    stopped_early: bool = False
    is_interrupted: bool = False
    nested: int = 0  # a plugin's tests print whole sessions of their own
    current: str = ""  # the node id that awaits its result
    started: dict[str, int] = field(default_factory=dict)  # with xdist, several do; each with its line
    file: str = ""
    counts: Counter[str] = field(default_factory=Counter)
    too_little_coverage: int = 0  # the line that says so
    dump: list[str] = field(default_factory=list)
    # Node ids in order, with their summaries' messages.
    problems: dict[str, dict[str, str]] = field(default_factory=lambda: {"FAILED": {}, "ERROR": {}})


class Pytest(Runner):
    name = "pytest"
    markers = (
        "est session starts ",
        ".py::",
        "= FAILURES =",
        "= ERRORS =",
        " short test summary info ",
        "  [100%]",
        "___ test_",
        "___ Test",
        "Fatal Python error",
        "+++ Timeout +++",
    )

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._session = _Session(SectionReader(self.new_section))

    def read(self, line: str) -> None:
        session, frame = self._session, lines.FRAME.match(line)
        if (frame and self._read_frame(line)) or session.nested:
            return
        if session.part == "progress":
            self._read_progress(line)
        elif session.part == "failures":
            self._read_failures(line)
        elif session.part == "summary":
            self._read_summary(line)
        elif session.part == "results":
            self._read_count(line)

    def end(self) -> None:
        if self._session.part == "results":
            self._finish(self._session.counts)
        self._report_running()
        self._blame_dump()
        self._name_sections()
        self._start_over()

    def _start_over(self) -> None:
        self._session = _Session(SectionReader(self.new_section))
        self.set_captured(is_captured=False)

    def _enter(self, part: lines.Part) -> None:
        self._session.part, self._session.current = part, ""
        self._session.sections.close()
        self.set_captured(is_captured=False)

    def _read_failures(self, line: str) -> None:
        sections = self._session.sections
        if self._session.is_instant and lines.is_progress(line):
            self._enter("progress")
            self._read_progress(line)
            return
        was_captured = sections.is_captured
        sections.read(line)
        if sections.is_captured != was_captured:
            self.set_captured(is_captured=sections.is_captured)

    def _read_count(self, line: str) -> None:
        if not line.startswith("  "):
            self._finish(self._session.counts)
        elif count := lines.COUNT.fullmatch(line.strip()):
            self._session.counts[count[2]] = int(count[1])

    def _read_frame(self, line: str) -> bool:
        """The banners that divide a session or interrupt it, and the totals that end it."""
        session = self._session
        if totals := lines.TOTALS.match(line):
            if session.nested:
                session.nested -= 1
            elif totals[1] or not session.has_banner:
                self._finish(Counter({word: int(count) for count, word in lines.COUNT.findall(totals[2])}))
        elif banner := lines.BANNER.match(line):
            self._read_banner(banner[1])
        elif lines.INTERRUPTION.match(line):
            session.is_interrupted |= not session.nested
        elif lines.RESULTS.match(line) and not session.nested:
            self._enter("results")
        elif line.startswith("FAIL Required test coverage"):
            session.too_little_coverage = self.line_number
        else:
            return False
        return True

    def _read_banner(self, title: str) -> None:
        session = self._session
        in_output = session.sections.is_captured or session.part == "passes"
        if title == "test session starts":
            if in_output or session.nested or (session.current and not session.dump):
                session.nested += 1
            else:
                self.end()
                self.begin()
                self._session.has_banner = True
        elif not session.nested and (part := lines.part_called(title, session.part, in_output=in_output)):
            self._enter(part)
            session.is_instant = False

    def _read_progress(self, line: str) -> None:
        session = self._session
        if "::" in line and self._read_test(line):
            return
        if (
            session.current
            and ("ED" in line or "R" in line or "X" in line)
            and (late := lines.late_result(line))
        ):
            self._record(session.current, late)
        elif session.dump:
            if len(session.dump) < _DUMP_LINES:
                session.dump.append(line)
        elif line.startswith(("___", "―――", "run-last-failure: rerun")):
            self._read_notice(line)
        elif ".py " in line or "atal " in line or "+++" in line:
            self._read_dots(line)

    def _read_notice(self, line: str) -> None:
        if line.startswith("run-last-failure"):
            self.current_invocation().is_retry = True
        elif (heading := HEADING.match(line)) and pytest_names.is_of_a_test(heading[1]):
            # From a plugin such as pytest-instafail, or an excerpt whose banner was cut off.
            self._session.part, self._session.is_instant = "failures", True
            self._session.sections.read(line)

    def _read_dots(self, line: str) -> None:
        if dots := lines.DOTS.match(line):
            self._session.file = dots[1].replace("\\", "/")
        if dump := lines.DUMP.search(line):
            self._session.dump, self.section = [line[dump.start() :]], self.new_section()

    def _read_test(self, line: str) -> bool:
        """Whether nothing more is to be learnt from the line."""
        session = self._session
        if result := lines.WORKER_RESULT.match(line):
            self._record(split_node_id(result[2])[0], result[1])
        elif result := lines.RESULT.match(line):
            self._record(result[1], result[2])
        elif lines.STARTED.match(line) and self.in_progress:
            session.current, rest = split_node_id(line.rstrip())
            session.nested += "= test session starts =" in rest
            if len(session.started) >= _MOST_RUNNING:
                session.started.clear()
            session.started[session.current] = self.line_number
            return not rest
        elif not session.has_banner and lines.summary(line):
            self._read_summary(line)
        else:
            return False
        return True

    def _record(self, node_id: str, word: str) -> None:
        session = self._session
        session.current, session.is_verbose = "", True
        session.started.pop(node_id, None)
        session.dump.clear()
        if word == "PASSED" and not self.has_room:
            return
        test = from_pytest(node_id)
        if word in session.problems:
            session.problems[word][node_id] = ""
        if word == "ERROR" and self.in_progress and self.last_outcome(test) not in (None, Outcome.RETRIED):
            self.correct_outcome(test, Outcome.FAILED)  # in its teardown
        else:
            self.record(test, lines.OUTCOMES[word])

    def _read_summary(self, line: str) -> None:
        if not (summary := lines.summary(line)):
            return
        (word, node_id, message), session = summary, self._session
        session.started.pop(node_id, None)
        if word == "PASSED" and not self.has_room:
            return
        test = from_pytest(node_id)
        before = self.last_outcome(test) if self.in_progress else None
        if word in session.problems:
            seen = session.problems[word]
            seen[node_id] = seen.get(node_id) or redact_start(message, 1000)
            if before in (Outcome.PASSED, Outcome.SKIPPED):
                self.correct_outcome(test, Outcome.FAILED)
        if before in (None, Outcome.RETRIED) and (word in session.problems or not session.is_verbose):
            self.record(test, lines.OUTCOMES[word])

    def _finish(self, counts: Counter[str]) -> None:
        session, ran = self._session, not lines.COUNTED.isdisjoint(counts)
        if not (ran or self.in_progress):
            session.part = "progress" if session.part == "results" else session.part
            return
        self._report_running()
        self._name_sections()
        named = sum(map(len, session.problems.values()))
        unnamed_failures = counts["failed"] + counts["error"] + counts["errors"] > named
        self.current_invocation()
        if session.is_interrupted:
            self.note_aborted()
        if session.too_little_coverage:  # which is the step's own trouble, and no test's
            self.line_number = session.too_little_coverage - 1
        stopped_early = session.stopped_early or session.is_interrupted
        self.finish(
            unnamed_passes=max(counts["passed"] - self.recorded_passes, 0),
            stopped_early=stopped_early or not ran or (unnamed_failures and not counts["subtests"]),
        )
        self._start_over()

    def _report_running(self) -> None:
        for node_id, line_number in self._session.started.items():
            self.mark_running(from_pytest(node_id), since=line_number)

    def _name_sections(self) -> None:
        session = self._session
        failed, errors = session.problems.values()
        first: dict[str, Section] = {}
        for node_id, section in pytest_names.pair(session.sections.drafts, list(failed), list(errors)):
            if first.setdefault(node_id, section) is not section:  # another subtest, or its teardown
                first[node_id].add_next_failure(section.text)
                continue
            self.current_invocation()
            self.add_failure(from_pytest(node_id), section)
            if node_id not in errors:
                failed.setdefault(node_id, "")
        for node_id, message in (errors | failed).items():
            session.stopped_early |= "::" not in node_id  # a whole file could not be collected
            if message:
                self.add_failure(from_pytest(node_id)).message = message

    def _blame_dump(self) -> None:
        """The interpreter crashed, or pytest-timeout ended it, and the session never went on."""
        session = self._session
        if not (session.dump and self.section and session.part == "progress"):
            return
        is_timeout = session.dump[0].startswith("+")
        in_stack = pytest_names.in_stack(session.dump, innermost_first=not is_timeout, file=session.file)
        node_id = session.current or in_stack
        if node_id and (self.in_progress or any("_pytest" in line for line in session.dump)):
            for line in session.dump:
                self.section.add(line)
            self.section.message = "Timeout" if is_timeout else session.dump[0]
            self.section.cause = Cause.TIMEOUT if is_timeout else Cause.TEST
            self.record(from_pytest(node_id), Outcome.FAILED)
            self.add_failure(from_pytest(node_id), self.section)
