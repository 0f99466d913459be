"""Reads CTest. As in its report, its own tests are the ones counted, whatever runs inside them.

For example, with -V:

    Test project /home/runner/work/shop/shop/build
        Start 3: applies_a_discount
    3: error: the total is 10, not 9
    3/7 Test #3: applies_a_discount ...............***Failed    0.00 sec

    86% tests passed, 1 tests failed out of 7
"""

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.rules import BufferedOutput, PatternRunner, on, parse_duration
from analysis.results import Outcome

# -V prints these before a test's own output.
_PREAMBLE = ("Test command: ", "Working Directory: ", "Test timeout computed ", "Environment variables:")


class CTest(PatternRunner):
    name = "ctest"
    markers = ("Test project ", " Test #")

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._reset_run()

    def _reset_run(self) -> None:
        self._outputs: dict[str, BufferedOutput] = {}  # of the running tests, by their numbers
        self._ended_numbers: set[str] = set()
        self._planned_tests = 0

    @on(r" *+Test project .+", "Test project /home/runner/work/shop/shop/build")
    def _on_run_start(self) -> None:
        self.begin()
        self._reset_run()

    @on(r" ++Start ++(\d++): (.+)", "    Start 3: applies_a_discount")
    def _on_test_start(self, number: str, name: str) -> None:
        self.begin_if_finished()
        self.section = None
        self._outputs[number] = BufferedOutput(self.line_number + 1)
        self.mark_running(self.make_test("", name))
        self.set_captured(is_captured=True)

    @on(r"(\d++):(?: (.*))?", "3: error: the total is 10, not 9")
    def _on_test_output(self, number: str, text: str) -> None:
        if number not in self._outputs or self.section:
            self.read_unmatched(self.line)
        elif not text.startswith(_PREAMBLE):
            self._outputs[number].add(text)

    @on(
        r" *+(?:\d++/(\d{1,9}) ++)?Test ++#(\d++): (.+?) \.++( ++Passed.*|[A-Za-z ]*+\*\*\*.*)",
        "3/7 Test #3: applies_a_discount ...............***Failed    0.00 sec",
        "    Test #5: reserves_stock ...................   Passed    0.00 sec",
    )
    def _on_test_result(self, planned_tests: str, number: str, name: str, result: str) -> None:
        self.begin_if_finished()
        self.section = None
        if planned_tests:
            self._planned_tests = int(planned_tests)
        test = self.make_test("", name)
        output = self._outputs.pop(number, None)
        status, elapsed = _split_result(result)
        if number in self._ended_numbers and status != "Skipped":  # --repeat ran it again
            self.mark_retried(test)
        self._ended_numbers.add(number)

        if status == "Passed":
            self.record(test, Outcome.PASSED, parse_duration(elapsed))
        elif status in ("Skipped", "Not Run (Disabled)"):
            self.record(test, Outcome.SKIPPED)
        else:
            self.record(test, Outcome.FAILED, parse_duration(elapsed))
            if output and output.lines:
                self.add_buffered_failure(test, output)
            section = self.open_failure(test)
            if status != "Failed":
                section.message = status  # such as "Timeout" or "Subprocess aborted"

    @on(r"test \d++", "test 6")
    def _on_next_test(self) -> None:
        self.section = None

    @on(
        r" *+\d++% tests passed(?:, \d++ tests? failed)? out of \d++",
        "29% tests passed, 5 tests failed out of 7",
    )
    def _on_summary(self) -> None:
        self.set_captured(is_captured=False)
        stopped_early = len(self._ended_numbers) < self._planned_tests
        if stopped_early:
            self.note_aborted()
        self.finish(unnamed_passes=False, stopped_early=stopped_early)


def _split_result(result: str) -> tuple[str, str]:
    """Splits "***Failed    0.00 sec" into the status and the time.

    The time is missing when the reason for a failure runs on to the next line.
    """
    words = result.replace("***", " ").split()
    if words and words[-1] == "sec":
        return " ".join(words[:-2]).rstrip(":"), " ".join(words[-2:])
    return " ".join(words), ""
