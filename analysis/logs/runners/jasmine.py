"""Jasmine's console reporter, and Karma's progress and dots reporters."""

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.rules import PatternRunner, on

_BROWSER = r"[A-Z][\w .]{2,50}+\([^()]{1,60}+\)"


class Jasmine(PatternRunner):
    name = "jasmine"
    markers = (" specs, ", "\n1 spec, ")
    lookback = 20_000

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._title = ""  # of a numbered entry, which is a failure if a message follows
        self._stopped = False

    def read_unmatched(self, line: str) -> None:
        if line[:1] not in " \t":
            self.section = None
        elif line.strip() not in ("Stack:", "at <Jasmine>"):
            super().read_unmatched(line)
        self._title = ""

    @on(r"(?:\d++\) |(?=Suite error: ))(.+)", "1) Cart applies a discount", "Suite error: Cart")
    def _numbered(self, title: str) -> None:
        self.section, self._title = None, title

    @on(r"  Message:", "  Message:")
    def _message_follows(self) -> None:
        if self._title:
            self.begin_if_finished()
            self._stopped |= self._title.startswith("Suite error: ")
            self.open_failure(self.make_test("", self._title), indent=4)

    @on(r"Ran \d++ of \d++ specs?", "Ran 2 of 4 specs")
    def _some_left_out(self) -> None:
        self._stopped = True

    @on(r"\d++ specs?, \d++ failures?(?:, \d++ pending specs?)?", "4 specs, 2 failures, 1 pending spec")
    def _counted(self) -> None:
        self.finish(unnamed_passes=True, stopped_early=self._stopped)
        self._stopped = False


class Karma(PatternRunner):
    name = "jasmine"
    markers = ("): Executed ",)
    lookback = 20_000

    def read_unmatched(self, line: str) -> None:
        if line[:1] not in " \t":
            self.section = None
        elif line.strip() != "at <Jasmine>":
            super().read_unmatched(line)

    @on(
        rf"{_BROWSER}: Executed (\d{{1,9}}) of (\d{{1,9}})(?: \(\d++ FAILED\))?"
        r"(?: \(skipped (\d{1,9})\))?(.*)",
        "Chrome Headless 120.0.6099.109 (Linux x86_64): Executed 2 of 3 (1 FAILED) (skipped 1) (0.1 secs)",
    )
    def _counted(self, done: str, planned: str, skipped: str, notes: str) -> None:
        self.section = None
        if int(done) + int(skipped or 0) >= int(planned) > 0:
            self.finish(unnamed_passes=True, stopped_early="ERROR" in notes or "DISCONNECTED" in notes)
        else:
            self.begin_if_finished()

    @on(rf"{_BROWSER} (.+) FAILED", "Firefox 121.0 (Ubuntu 0.0.0) Cart applies a discount FAILED")
    def _failed(self, title: str) -> None:
        self.open_failure(self.make_test("", title))
        self.section_indent = "\t"
