"""Ant's junit task, with the plain or the brief formatter."""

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
        self._class = ""
        self._listed: tuple[TestName, float] | None = None  # it passed, unless the next line says otherwise

    def read(self, line: str) -> None:
        if (text := line.lstrip()).startswith(_PREFIX):
            super().read(text[len(_PREFIX) + 1 :])

    def read_unmatched(self, line: str) -> None:
        self.end()
        super().read_unmatched(line)

    @on(r"Testsuite: (\S++)", "Testsuite: shop.CartTest")
    def _class_started(self, name: str) -> None:
        self.end()
        self.section, self._class = None, name

    @on(r"Testcase: (\S.*) took (\d++\.?\d*+) sec", "Testcase: addsPrices took 0.002 sec")
    def _test_listed(self, title: str, seconds: str) -> None:
        self.end()
        self.section, self._listed = None, (self._identify(title), float(seconds))

    @on(r"\t(FAILED|Caused an ERROR|SKIPPED).*", "\tCaused an ERROR")
    def _did_not_pass(self, verdict: str) -> None:
        listed, self._listed = self._listed, None
        if listed:
            self._ended(*listed, verdict)

    @on(
        r"Testcase: ([^\t]+):\t?(FAILED|Caused an ERROR|SKIPPED).*",
        "Testcase: appliesADiscount(shop.CartTest):\tFAILED",
    )
    def _shown_briefly(self, name: str, verdict: str) -> None:
        self._ended(self._identify(name.rpartition("(")[0] or name), nan, verdict)

    @on(r"Test \S++ FAILED.*|Running \S++|-{13} .*", "Test shop.CartTest FAILED")
    def _class_ended(self) -> None:
        self.end()
        self.section = None

    def end(self) -> None:
        if self._listed:
            self.record(self._listed[0], Outcome.PASSED, self._listed[1])
        self._listed = None

    def _identify(self, title: str) -> TestName:
        """A class that fails as a whole stands in its tests' place."""
        return self.make_test(self._class, "" if title == self._class else title)

    def _ended(self, test: TestName, seconds: float, verdict: str) -> None:
        if verdict == "SKIPPED":
            self.record(test, Outcome.SKIPPED)
        else:
            self.open_failure(test, seconds)
