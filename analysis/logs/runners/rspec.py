"""RSpec's progress and documentation formats. Neither gives a passing example's file, so those go unnamed."""

from collections import defaultdict, deque

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.base import Section
from analysis.logs.runners.rules import PatternRunner, on


class RSpec(PatternRunner):
    name = "rspec"
    markers = ("\nFailures:", "\nPending: ", "\nAn error occurred ", " examples, ", " example, ")
    lookback = 20

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        # By description. The files come after the summary.
        self._texts: defaultdict[str, deque[Section]] = defaultdict(deque)
        self._text: Section | None = None
        self._outside: list[tuple[str, Section]] = []  # errors outside the examples
        self._heading = ""
        self._ended_on_failure = False

    def read_unmatched(self, line: str) -> None:
        if self._text and line.startswith(self.section_indent if line else ""):
            text = line.removeprefix(self.section_indent)
            self._text.add(text.removeprefix("# ") if text.startswith("# ") and ":" in text else text)
        elif line:
            self._text = None
            if not self._heading:
                self._ended_on_failure = line.endswith("F") or " (FAILED - " in line

    @on(r"(Failures|Pending):(?: \(Failures listed here .*)?", "Failures:")
    def _list_started(self, heading: str) -> None:
        self._text, self._heading = None, heading

    @on(r"(  \d++\) )(.+)", "  1) Cart applies a discount")
    def _example_shown(self, number: str, description: str) -> None:
        self._text = None
        if self._heading == "Failures":
            self._text, self.section_indent = self.new_section(), " " * len(number)
            self._texts[description.strip().removesuffix(" FIXED")].append(self._text)

    @on(
        r"An error occurred (?:while loading (.+)\.|in an? `(.+)` hook\.)",
        "An error occurred while loading ./spec/tax_spec.rb.",
        "An error occurred in a `before(:suite)` hook.",
    )
    def _error_shown(self, file: str, hook: str) -> None:
        self._text, self.section_indent = self.new_section(), ""
        self._outside.append((file or hook, self._text))

    @on(r"Finished in .*|No examples found\.", "Finished in 0.06 seconds (files took 0.11 seconds to load)")
    def _timed(self) -> None:
        self._text = None

    @on(
        r"(\d{1,9}) examples?, (\d{1,9}) failures?(?:, (\d{1,9}) pending)?(, \d++ errors? occurred .*)?",
        "6 examples, 3 failures, 1 pending",
    )
    def _counted(self, examples: str, failures: str, pending: str, errors: str) -> None:
        self.begin()
        for name, text in self._outside:
            self.add_failure(
                self.make_test("", name.removeprefix("./"), name if name.endswith(".rb") else ""), text
            )
        # --fail-fast leaves no sign but a failure in last place.
        stopped = bool(errors) or (int(failures) > 0 and self._ended_on_failure)
        self.finish(unnamed_passes=int(examples) > int(failures) + int(pending or 0), stopped_early=stopped)
        self._text, self._outside, self._heading, self._ended_on_failure = None, [], "", False

    @on(
        r"rspec '?([^\s:\[]++)(?::\d++|\[[\d:,]++\])'? # (.*)",
        "rspec ./spec/cart_spec.rb:10 # Cart applies a discount",
        "rspec './spec/cart_spec.rb[1:6]' # Cart holds 2 items",
    )
    def _failure_listed(self, file: str, description: str) -> None:
        test, texts = self.make_test("", description, file), self._texts[description.strip()]
        self.add_failure(test, texts.popleft() if texts else None)
        self.extend_to_this_line()
