"""Reads Ant's junit task, with the plain or the brief formatter.

For example:

        [junit] Testsuite: shop.CartTest
        [junit] Testcase: addsPrices took 0.002 sec
        [junit] Testcase: appliesADiscount took 0.004 sec
        [junit] \tFAILED
        [junit] expected:<9> but was:<10>
        [junit] Test shop.CartTest FAILED
"""

from math import nan

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.rules import PatternRunner, on
from analysis.results import Outcome, TestName

_PREFIX = "[junit]"


class Ant(PatternRunner):
    name = "ant"
    markers = ("[junit] Testsuite: ",)

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._class_name = ""
        # The test that was listed last. It passed, unless the next line says otherwise.
        self._pending_test: TestName | None = None
        self._pending_seconds = nan

    def read(self, line: str) -> None:
        text = line.lstrip()
        if text.startswith(_PREFIX):
            super().read(text[len(_PREFIX) + 1 :])

    def read_unmatched(self, line: str) -> None:
        self._record_pending_pass()
        super().read_unmatched(line)

    @on(r"Testsuite: (\S++)", "Testsuite: shop.CartTest")
    def _on_class_start(self, class_name: str) -> None:
        self._record_pending_pass()
        self.section = None
        self._class_name = class_name

    @on(r"Testcase: (\S.*) took (\d++\.?\d*+) sec", "Testcase: addsPrices took 0.002 sec")
    def _on_test(self, title: str, seconds: str) -> None:
        self._record_pending_pass()
        self.section = None
        self._pending_test = self._identify(title)
        self._pending_seconds = float(seconds)

    @on(r"\t(FAILED|Caused an ERROR|SKIPPED).*", "\tCaused an ERROR")
    def _on_status(self, status: str) -> None:
        if self._pending_test:
            self._record_failure_or_skip(self._pending_test, status, self._pending_seconds)
        self._pending_test = None

    @on(
        r"Testcase: ([^\t]+):\t?(FAILED|Caused an ERROR|SKIPPED).*",
        "Testcase: appliesADiscount(shop.CartTest):\tFAILED",
    )
    def _on_brief_result(self, name: str, status: str) -> None:
        title = name.rpartition("(")[0] or name
        self._record_failure_or_skip(self._identify(title), status, nan)

    @on(r"Test \S++ FAILED.*|Running \S++|-{13} .*", "Test shop.CartTest FAILED")
    def _on_class_end(self) -> None:
        self._record_pending_pass()
        self.section = None

    def end(self) -> None:
        self._record_pending_pass()

    def _record_pending_pass(self) -> None:
        if self._pending_test:
            self.record(self._pending_test, Outcome.PASSED, self._pending_seconds)
        self._pending_test = None

    def _record_failure_or_skip(self, test: TestName, status: str, seconds: float) -> None:
        if status == "SKIPPED":
            self.record(test, Outcome.SKIPPED)
        else:
            self.open_failure(test, seconds)

    def _identify(self, title: str) -> TestName:
        if title == self._class_name:  # the class failed as a whole
            return self.make_test(self._class_name, "")
        return self.make_test(self._class_name, title)
