"""Reads Ginkgo 1 and 2, which run a whole suite inside one Go test. Its failed specs become subtests.

Ginkgo prints a block for each failed spec, and gives their full names in a summary:

    • [FAILED] [0.001 seconds]
    Cart [It] applies a discount

      [FAILED] Expected 10 to equal 9
      In [It] at: /home/runner/work/shop/shop/cart_test.go:17 @ 01/06/26 08:12:35.775
    ------------------------------
    Summarizing 1 Failure:
      [FAIL] Cart [It] applies a discount

A spec that passed on a retry has a block too, with "[FLAKEY TEST" in its heading, and is not in the summary.
"""

import re
from collections import Counter
from typing import NamedTuple

from analysis.logs.runners.rules import BufferedOutput, parse_counts

MARKERS = ("\nRunning Suite: ", "[FLAKEY TEST ", "\nTest Suite Passed")

# • [FAILED] [1.014 seconds]
# • Failure [0.001 seconds]          (version 1)
_BLOCK_START = re.compile(
    r"(?:•[!.]*+ )?(?:Failure|Panic|Timeout|\[(?:FAILED|PANICKED|TIMEDOUT)\]).* seconds\]"
    r"|\[\w++\] \[FAILED\].*"
)
_BLOCK_END = "-" * 30
#   [FAIL] Cart [It] applies a discount
_SUMMARY_ENTRY = re.compile(
    r" *+\[(?:FAIL|Fail|PANICKED!|Panic!|TIMEDOUT|Timeout\.\.\.|INTERRUPTED)\] (?P<name>.+)"
)
#   In [It] at: /home/runner/work/shop/shop/cart_test.go:17 @ 01/06/26 08:12:35.775
_LOCATION = re.compile(r"  (?:In \[[^\]]*+\] at: )?(?:\S*/)?(?P<file_and_line>[^\s/:]++:\d++)(?: @ .*)?")
_FAILURE_LABELS = ("  [FAILED] ", "  [PANICKED] ")
# Running Suite: Cart Suite - /home/runner/work/shop/shop
# [1767687155] Cart Suite - 2/2 specs •          (where several suites are run)
_SUITE_START = re.compile(r"Running Suite: |\[\d++\] .{1,200} - \d++/\d++ specs")
# ↺ [FLAKEY TEST - TOOK 2 ATTEMPTS TO PASS] [0.012 seconds]
_FLAKY_HEADING = re.compile(r"\S \[FLAKEY TEST - TOOK (?P<tries>\d{1,3}) ATTEMPTS TO PASS\]")
#   /home/runner/work/shop/shop/cart_test.go:17
_SPEC_LOCATION = re.compile(r".*\.go:\d++")
_MAX_BLOCKS = 1000


class FailedSpec(NamedTuple):
    """A spec with a try that failed."""

    name: str
    output: BufferedOutput | None  # of the last such try
    failed_tries: int = 1
    passed_on_retry: bool = False


class GinkgoReader:
    """Is shown what a Go package's tests print, and collects the specs that failed."""

    def __init__(self) -> None:
        self.saw_suite = False
        self.passed_suites: list[tuple[str, list[FailedSpec]]] = []  # each with its Go test's likely name
        self._test_name = ""
        self._reset()

    def _reset(self) -> None:
        self._blocks: list[BufferedOutput] = []
        self._open_block: BufferedOutput | None = None
        self._in_summary = False
        self._failed_names: list[str] = []
        self._totals: dict[str, int] = {}
        self._flaky_specs: list[FailedSpec] = []
        self._since_divider: BufferedOutput | None = None
        self._flaky_tries = 0  # of the spec since the last divider

    def read(self, line: str, line_number: int) -> None:
        if line == _BLOCK_END:
            self._end_block(line_number)
        elif self._open_block:
            self._open_block.add(line)
        elif line.startswith(("•", "[")) and _BLOCK_START.fullmatch(line) and len(self._blocks) < _MAX_BLOCKS:
            self._open_block = BufferedOutput(line_number + 1)
            self._blocks.append(self._open_block)
        elif line.startswith(("Running Suite: ", "[")) and _SUITE_START.match(line):
            self._start_suite(line)
        elif line.startswith("Summarizing "):
            self._in_summary = True
            self._failed_names = []
        elif self._in_summary:
            self._read_summary(line)
        elif self._since_divider:
            self._read_spec(self._since_divider, line)

    def _start_suite(self, line: str) -> None:
        self.end_suite()
        self.saw_suite = True
        # `ginkgo bootstrap` calls the test of the "Order Book Suite" TestOrderBook.
        title = line.partition(" - ")[0].partition(" ")[2].removeprefix("Suite: ").removesuffix(" Suite")
        self._test_name = "Test" + title.replace(" ", "")

    def _read_spec(self, block: BufferedOutput, line: str) -> None:
        flaky = _FLAKY_HEADING.match(line)
        if flaky:
            self._flaky_tries = int(flaky["tries"])
        else:
            block.add(line)

    def _read_summary(self, line: str) -> None:
        entry = _SUMMARY_ENTRY.fullmatch(line)
        if entry:
            self._failed_names.append(entry["name"].replace("[It] ", "").strip())
        elif " Failed | " in line:
            self._totals = parse_counts(line.lower())

    def _end_block(self, line_number: int) -> None:
        block = self._since_divider
        if block and self._flaky_tries > 1 and len(self._flaky_specs) < _MAX_BLOCKS:
            name = _find_spec_name(block.lines)
            if name:
                _trim_to_failed_try(block)
                self._flaky_specs.append(FailedSpec(name, block, self._flaky_tries - 1, passed_on_retry=True))
        self._open_block = None
        self._flaky_tries = 0
        self._since_divider = BufferedOutput(line_number + 1)

    def end_suite(self) -> None:
        """Keeps a suite's retries if its Go test went unnamed, as a pass does under the ginkgo command."""
        flaky_specs = [spec for spec in self.pop_failed_specs() if spec.passed_on_retry]
        if flaky_specs:
            self.passed_suites.append((self._test_name, flaky_specs))

    def pop_failed_specs(self) -> list[FailedSpec]:
        """Returns the specs that failed since the last call."""
        # Names and blocks both come in the order that the specs ran, and nothing else links them.
        if len(self._failed_names) == len(self._blocks):
            specs = []
            for name, block in zip(self._failed_names, self._blocks, strict=True):
                _trim_to_failure(block)
                specs.append(FailedSpec(name, block))
        else:
            specs = [FailedSpec(name, output=None) for name in self._failed_names]
        specs = _merge_tries(specs, self._totals) + self._flaky_specs
        self._reset()
        return specs


def _merge_tries(specs: list[FailedSpec], totals: dict[str, int]) -> list[FailedSpec]:
    """Version 1 lists every failed try, and only its totals tell how many of those specs passed in the end.

    All specs are allowed the same number of tries, so the ones that failed for good have the most.
    """
    tries = Counter(spec.name for spec in specs)
    flaked = totals.get("flaked", 0)
    if not flaked or len(tries) != flaked + totals.get("failed", 0):
        return specs
    most_tries = max(tries.values())
    merged = {}
    for spec in specs:
        has_passed = not totals.get("failed") or tries[spec.name] < most_tries
        merged[spec.name] = FailedSpec(spec.name, spec.output, tries[spec.name], has_passed)
    if sum(spec.passed_on_retry for spec in merged.values()) != flaked:
        return specs
    return list(merged.values())


def _find_spec_name(lines: list[str]) -> str:
    """Returns the name at the top of a block. With -vv, each container has a line and a location."""
    titles = []
    for title, location in zip(lines[::2], lines[1::2], strict=False):
        if not title or not _SPEC_LOCATION.fullmatch(location):
            break
        titles.append(title.strip())
    return " ".join(titles)


def _trim_to_failed_try(block: BufferedOutput) -> None:
    """Keeps only the last failure in a flaky spec's block. Without -vv, little or none of it is there."""
    failure: list[str] = []
    is_in_failure = False
    first_line = block.line_number
    for line_number, line in enumerate(block.lines, first_line):
        if line.startswith(_FAILURE_LABELS):
            failure = []
            is_in_failure = True
            block.line_number = line_number
        elif line.startswith("  Attempt #"):
            is_in_failure = False
        if is_in_failure:
            failure.append(line)
    if len(failure) > 1 and "] Failure recorded during attempt " in failure[0]:
        label = failure[0].partition("Failure recorded")[0]
        failure[:2] = [label + failure[1].strip()]
    block.lines = _as_go_check(failure)


def _trim_to_failure(block: BufferedOutput) -> None:
    """Drops the spec's name and timeline from its block, and lays the rest out as t.Errorf would."""
    start = _find_failure_start(block.lines)
    block.line_number += start
    block.lines = _as_go_check(block.lines[start:])


def _find_failure_start(lines: list[str]) -> int:
    for index in reversed(range(len(lines))):
        if lines[index].startswith(_FAILURE_LABELS):
            return index
    # Version 1 has no label. There, a blank line follows the spec's name.
    if "" in lines:
        return lines.index("") + 1
    return 0


def _as_go_check(lines: list[str]) -> list[str]:
    """Moves the failure's location in front of its message: "cart_test.go:17: Expected 10 to equal 9"."""
    for index in range(1, len(lines)):
        location = _LOCATION.fullmatch(lines[index])
        if location:
            opening = lines[0].strip().removeprefix("[FAILED] ")
            check = [f"    {location['file_and_line']}: {opening}"]
            for line in lines[1:index] + lines[index + 1 :]:
                check.append(f"      {line}")
            return check
    return lines
