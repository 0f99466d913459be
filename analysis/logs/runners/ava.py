"""AVA's default reporter, from version 5."""

import re

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.rules import PatternRunner, on
from analysis.results import Outcome

_MOST_CROSSED = 1000
# The place that a failed assertion names, which is no frame to the trace reader as it stands.
_PLACE = re.compile(r"^  › (?:file://)?(?=\S+:\d++:\d++$)")


class Ava(PatternRunner):
    name = "ava"
    markers = ("✘ [fail]: ",)
    lookback = 20_000

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._crossed: list[str] = []  # each a title, perhaps with a message after it
        self._in_details = self._after_blank = False

    def read_unmatched(self, line: str) -> None:
        title = line[2:]
        # The details of each failure stand under its title, in the order of the list.
        if self._in_details and self._after_blank and title and self._is_next(title):
            del self._crossed[0]
            self.open_failure(self.make_test("", title), indent=2)
        else:
            super().read_unmatched(_PLACE.sub("      at ", line))
        self._after_blank = not line

    @on(r"  ✘ \[fail\]: (.+)", "  ✘ [fail]: costs nothing Error thrown in test")
    def _crossed_out(self, rest: str) -> None:
        self.begin_if_finished()
        self._in_details = False
        if len(self._crossed) < _MOST_CROSSED:
            self._crossed.append(rest)

    @on(r"  ─", "  ─")
    def _rule_drawn(self) -> None:
        self.section, self._in_details = None, True

    @on(r"  \d++ tests? failed", "  2 tests failed")
    def _counted(self) -> None:
        self.end()
        self.finish(unnamed_passes=False)

    def end(self) -> None:
        for rest in self._crossed:
            self.record(self.make_test("", rest), Outcome.FAILED)
        self._crossed = []

    def _is_next(self, title: str) -> bool:
        return bool(self._crossed) and f"{self._crossed[0]} ".startswith(f"{title} ")
