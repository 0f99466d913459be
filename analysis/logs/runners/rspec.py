"""Reads RSpec's progress and documentation formats.

For example:

    Failures:

      1) Cart applies a discount
         Failure/Error: expect(cart.total).to eq(9)

    6 examples, 1 failure

    rspec ./spec/cart_spec.rb:10 # Cart applies a discount

A failure's file is named only after the summary. A passing example's never is, so passes go unnamed.
"""

from collections import defaultdict, deque
from math import nan

from analysis.logs.collector import Invocation, ResultCollector
from analysis.logs.runners.base import Section
from analysis.logs.runners.rspec_retries import RetriedExample, RetryReader
from analysis.logs.runners.rules import PatternRunner, on
from analysis.results import Outcome, TestName


class RSpec(PatternRunner):
    name = "rspec"
    markers = (
        "\nFailures:",
        "\nPending: ",
        "\nAn error occurred ",
        " examples, ",
        " example, ",
        "RSpec::Retry: ",
    )
    lookback = 500  # to the outermost group around a retried example

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        # The failures that wait for their files, by description. Several examples may share one.
        self._sections: defaultdict[str, deque[Section]] = defaultdict(deque)
        # Those of finished runs. Each waits for the end, in case it is listed as failed.
        self._retried: dict[RetriedExample, Invocation] = {}
        self._reset_run()

    def _reset_run(self) -> None:
        self._retries = RetryReader()
        self._open_section: Section | None = None
        self._errors_outside_examples: list[tuple[str, Section]] = []  # each with its file or hook
        self._list_heading = ""  # "Failures" or "Pending"
        self._last_example_failed = False

    def read_unmatched(self, line: str) -> None:
        if not self._list_heading:
            self._retries.read(line, self.line_number)
        if self._open_section and (not line or line.startswith(self.section_indent)):
            text = line.removeprefix(self.section_indent)
            if text.startswith("# ") and ":" in text:  # a frame, which the report gives without the "#"
                text = text.removeprefix("# ")
            self._open_section.add(text)
        elif line:
            self._open_section = None
            if not self._list_heading:
                self._last_example_failed = line.endswith("F") or " (FAILED - " in line

    @on(r"(Failures|Pending):(?: \(Failures listed here .*)?", "Failures:")
    def _on_list_heading(self, heading: str) -> None:
        self._open_section = None
        self._list_heading = heading

    @on(r"(  \d++\) )(.+)", "  1) Cart applies a discount")
    def _on_list_entry(self, number: str, description: str) -> None:
        self._open_section = None
        if self._list_heading == "Failures":
            self._open_section = self.new_section()
            self.section_indent = " " * len(number)
            # A pending example that passes is a failure, and is marked FIXED here only.
            self._sections[description.strip().removesuffix(" FIXED")].append(self._open_section)

    @on(
        r"An error occurred (?:while loading (.+)\.|in an? `(.+)` hook\.)",
        "An error occurred while loading ./spec/tax_spec.rb.",
        "An error occurred in a `before(:suite)` hook.",
    )
    def _on_error_outside_examples(self, file: str, hook: str) -> None:
        self._open_section = self.new_section()
        self.section_indent = ""
        self._errors_outside_examples.append((file or hook, self._open_section))

    @on(r"Finished in .*|No examples found\.", "Finished in 0.06 seconds (files took 0.11 seconds to load)")
    def _on_lists_end(self) -> None:
        self._open_section = None

    @on(
        r"(\d{1,9}) examples?, (\d{1,9}) failures?(?:, (\d{1,9}) pending)?(, \d++ errors? occurred .*)?",
        "6 examples, 3 failures, 1 pending",
    )
    def _on_summary(self, examples: str, failures: str, pending: str, errors: str) -> None:
        self.begin()
        for example in self._retries.examples:
            self._retried[example] = self.current_invocation()
        for file_or_hook, section in self._errors_outside_examples:
            file = file_or_hook if file_or_hook.endswith(".rb") else ""
            self.add_failure(self.make_test("", file_or_hook.removeprefix("./"), file), section)
        # The only sign of --fail-fast is a failure in last place.
        may_have_failed_fast = int(failures) > 0 and self._last_example_failed
        passed = int(examples) - int(failures) - int(pending or 0)
        self.finish(unnamed_passes=passed > 0, stopped_early=bool(errors) or may_have_failed_fast)
        self._reset_run()

    @on(
        r"rspec '?([^\s:\[]++)(:\d++|\[[\d:,]++\])'? # (.*)",
        "rspec ./spec/cart_spec.rb:10 # Cart applies a discount",
        "rspec './spec/cart_spec.rb[1:6]' # Cart holds 2 items",
    )
    def _on_rerun_command(self, file: str, position: str, description: str) -> None:
        test = self.make_test("", description, file)
        self._record_failed_retries(test, file + position)
        waiting_sections = self._sections[description.strip()]
        if waiting_sections:
            self.add_failure(test, waiting_sections.popleft())
        else:
            self.add_failure(test)
        self.extend_to_this_line()

    def end(self) -> None:
        for example, invocation in self._retried.items():
            if not example.has_passed:
                continue
            file = example.location.rpartition(":")[0]
            test = self.make_test("", example.description or f"example at {example.location}", file)
            self._record_tries(invocation, test, example, Outcome.PASSED)
            section = invocation.collector.sections.open(example.error.line_number)
            for line in example.error.lines:
                section.add(line)
            invocation.add_failure(test, section)
        super().end()

    def _record_failed_retries(self, test: TestName, location: str) -> None:
        """Records the tries of an example that failed in the end, if it was retried."""
        for example in self._retried:
            is_this_example = example.description == test.title
            if not example.description:
                is_this_example = example.location == location
            if is_this_example:
                self._record_tries(self._retried.pop(example), test, example, Outcome.FAILED)
                return

    def _record_tries(
        self, invocation: Invocation, test: TestName, example: RetriedExample, last_outcome: Outcome
    ) -> None:
        for outcome in [Outcome.RETRIED] * example.retries + [last_outcome]:
            invocation.record(test, outcome, nan, example.error.line_number)
