"""CTest. Its tests are the ones counted, whatever runs inside them, as in its report."""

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
        self._outputs: dict[str, BufferedOutput] = {}  # of the running tests, by number
        self._ended: set[str] = set()
        self._planned = 0

    @on(r" *+Test project .+", "Test project /home/runner/work/shop/shop/build")
    def _started(self) -> None:
        self.begin()
        self._outputs, self._ended, self._planned = {}, set(), 0

    @on(r" ++Start ++(\d++): (.+)", "    Start 3: applies_a_discount")
    def _test_started(self, number: str, name: str) -> None:
        self.begin_if_finished()
        self.section, self._outputs[number] = None, BufferedOutput(self.line_number + 1)
        self.mark_running(self.make_test("", name))
        self.set_captured(is_captured=True)

    @on(r"(\d++):(?: (.*))?", "3: error: the total is 10, not 9")
    def _printed(self, number: str, text: str) -> None:
        if number not in self._outputs or self.section:
            self.read_unmatched(self.line)
        elif not text.startswith(_PREAMBLE):
            self._outputs[number].add(text)

    @on(
        r" *+(?:\d++/(\d{1,9}) ++)?Test ++#(\d++): (.+?) \.++( ++Passed.*|[A-Za-z ]*+\*\*\*.*)",
        "3/7 Test #3: applies_a_discount ...............***Failed    0.00 sec",
        "    Test #5: reserves_stock ...................   Passed    0.00 sec",
    )
    def _test_ended(self, planned: str, number: str, name: str, result: str) -> None:
        self.begin_if_finished()
        test, output = self.make_test("", name), self._outputs.pop(number, None)
        status, elapsed = _status_and_time(result)
        if number in self._ended and status != "Skipped":  # --repeat
            self.mark_retried(test)
        self._ended.add(number)
        self.section, self._planned = None, int(planned or self._planned)
        if status == "Passed":
            self.record(test, Outcome.PASSED, parse_duration(elapsed))
        elif status in ("Skipped", "Not Run (Disabled)"):
            self.record(test, Outcome.SKIPPED)
        else:
            self.record(test, Outcome.FAILED, parse_duration(elapsed))
            if output and output.lines:
                self.add_buffered_failure(test, output)
            self.open_failure(test).message = "" if status == "Failed" else status

    @on(r"test \d++", "test 6")
    def _next_announced(self) -> None:
        self.section = None

    @on(
        r" *+\d++% tests passed(?:, \d++ tests? failed)? out of \d++",
        "29% tests passed, 5 tests failed out of 7",
    )
    def _counted(self) -> None:
        self.set_captured(is_captured=False)
        stopped = len(self._ended) < self._planned
        if stopped:
            self.note_aborted()
        self.finish(unnamed_passes=False, stopped_early=stopped)


def _status_and_time(result: str) -> tuple[str, str]:
    """The time is missing when a reason runs on to the next line, as a regular expression does."""
    words = result.replace("***", " ").split()
    if words[-1:] == ["sec"]:
        return " ".join(words[:-2]).rstrip(":"), " ".join(words[-2:])
    return " ".join(words), ""
