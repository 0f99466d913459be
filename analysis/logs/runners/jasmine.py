"""Reads Jasmine's console reporter, and Karma's progress and dots reporters.

Jasmine prints:

    1) Cart applies a discount
      Message:
        Expected 10 to be 9.

    4 specs, 1 failure

Karma prints:

    Firefox 121.0 (Ubuntu 0.0.0) Cart applies a discount FAILED
        Expected 10 to be 9.
    Firefox 121.0 (Ubuntu 0.0.0): Executed 4 of 4 (1 FAILED) (0.1 secs)
"""

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.rules import PatternRunner, on

# Firefox 121.0 (Ubuntu 0.0.0)
_BROWSER = r"[A-Z][\w .]{2,50}+\([^()]{1,60}+\)"


class Jasmine(PatternRunner):
    name = "jasmine"
    markers = (" specs, ", "\n1 spec, ")
    lookback = 20_000

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._entry_title = ""  # of a numbered entry, which is a failure if a message follows
        self._stopped_early = False

    def read_unmatched(self, line: str) -> None:
        if line[:1] not in " \t":  # neither indented nor empty
            self.section = None
        elif line.strip() not in ("Stack:", "at <Jasmine>"):
            super().read_unmatched(line)
        self._entry_title = ""

    @on(r"(?:\d++\) |(?=Suite error: ))(.+)", "1) Cart applies a discount", "Suite error: Cart")
    def _on_entry(self, title: str) -> None:
        self.section = None
        self._entry_title = title

    @on(r"  Message:", "  Message:")
    def _on_message_label(self) -> None:
        if not self._entry_title:
            return
        self.begin_if_finished()
        if self._entry_title.startswith("Suite error: "):
            self._stopped_early = True
        self.open_failure(self.make_test("", self._entry_title), indent=4)

    @on(r"Ran \d++ of \d++ specs?", "Ran 2 of 4 specs")
    def _on_partial_run(self) -> None:
        self._stopped_early = True

    @on(r"\d++ specs?, \d++ failures?(?:, \d++ pending specs?)?", "4 specs, 2 failures, 1 pending spec")
    def _on_summary(self) -> None:
        self.finish(unnamed_passes=True, stopped_early=self._stopped_early)
        self._stopped_early = False


class Karma(PatternRunner):
    name = "jasmine"
    markers = ("): Executed ",)
    lookback = 20_000

    def read_unmatched(self, line: str) -> None:
        if line[:1] not in " \t":  # neither indented nor empty
            self.section = None
        elif line.strip() != "at <Jasmine>":
            super().read_unmatched(line)

    @on(
        rf"{_BROWSER}: Executed (\d{{1,9}}) of (\d{{1,9}})(?: \(\d++ FAILED\))?"
        r"(?: \(skipped (\d{1,9})\))?(.*)",
        "Chrome Headless 120.0.6099.109 (Linux x86_64): Executed 2 of 3 (1 FAILED) (skipped 1) (0.1 secs)",
    )
    def _on_progress(self, executed: str, planned: str, skipped: str, notes: str) -> None:
        """Karma prints this line again and again. It is the summary once it accounts for every test."""
        self.section = None
        done = int(executed) + int(skipped or 0)
        if int(planned) > 0 and done >= int(planned):
            self.finish(unnamed_passes=True, stopped_early="ERROR" in notes or "DISCONNECTED" in notes)
        else:
            self.begin_if_finished()

    @on(rf"{_BROWSER} (.+) FAILED", "Firefox 121.0 (Ubuntu 0.0.0) Cart applies a discount FAILED")
    def _on_failure(self, title: str) -> None:
        self.open_failure(self.make_test("", title))
        self.section_indent = "\t"
