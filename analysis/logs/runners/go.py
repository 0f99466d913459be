"""Reads `go test`, with or without -v and -json.

A package is named only after its tests, so `go_package.py` collects their results until then:

    --- FAIL: TestAppliesADiscount (0.00s)
        cart_test.go:21: got 10, want 9
    FAIL
    FAIL    example.com/shop/cart   0.008s
    ok      example.com/shop/stock  0.004s
"""

import json
from collections import defaultdict
from typing import ClassVar, NamedTuple

from analysis.logs.collector import ResultCollector
from analysis.logs.runners import ginkgo
from analysis.logs.runners.go_package import WHOLE_PACKAGE, Package, Result
from analysis.logs.runners.rules import PatternRunner, on
from analysis.results import Outcome


class _RunningTest(NamedTuple):
    package_path: str
    name: str
    first_line: int


class GoTest(PatternRunner):
    name = "go"
    markers: ClassVar[tuple[str, ...]] = (
        "=== RUN ",
        "--- FAIL: ",
        "\nok  \t",
        "\nFAIL\t",
        '"Action":"',
        *ginkgo.MARKERS,
    )
    lookback = 300  # a package that panics is named only after its stacks

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._package = Package()  # the one being read
        # With -json, the lines of several packages are interleaved, and each names its package.
        self._json_packages: defaultdict[str, Package] = defaultdict(Package)
        # The packages that failed and named no test, by path.
        self._whole_package_failures: dict[str, list[Result]] = {}
        self._running_test: _RunningTest | None = None
        self._last_line_of_run = 0
        self._reset_run()

    def _reset_run(self) -> None:
        self._unbuilt_packages: list[str] = []
        self._is_rerun = False  # gotestsum is running failed tests again
        self._has_packages = False
        self._has_results = False
        self._has_failures = False
        self._has_unnamed_passes = False
        self._stopped_early = False

    def read_unmatched(self, line: str) -> None:
        self._read_package_line("", self._package, line)

    @on(
        r"(ok  |FAIL)(?:\t| {4})(\S++)\s++(\(cached\)|\[\w++ failed\]|[\d.]++s)(.*)",
        "ok  \texample.com/shop/cart\t0.008s\tcoverage: 81.0% of statements",
        "FAIL\texample.com/shop/tax [build failed]",
    )
    def _on_package_result(self, status: str, path: str, note: str, rest: str) -> None:
        package = self._package
        self._package = Package()
        self._end_package(path, package, note + rest, has_failed=status == "FAIL")

    @on(r'\{"(?:Time|Action|ImportPath)":.*\}', '{"Action":"output","Package":"shop","Output":"PASS\\n"}')
    def _on_json_event(self) -> None:
        """Reads only the "Output" of events, which holds the same lines as `go test -v` prints."""
        try:
            event = json.loads(self.line)
        except (ValueError, RecursionError):
            return
        path = event.get("Package")
        output = event.get("Output")
        if not isinstance(path, str) or not isinstance(output, str):
            return
        line = output.rstrip("\r\n")
        if line.startswith((f"ok  \t{path}", f"FAIL\t{path}", f"?   \t{path}")):
            package = self._json_packages.pop(path, Package())
            self._end_package(path, package, line, has_failed=line.startswith("FAIL"))
        else:
            self._read_package_line(path, self._json_packages[path], line)

    @on(r"Test Suite Passed", "Test Suite Passed")
    def _on_ginkgo_passed(self) -> None:
        """Reads the last line of the ginkgo command, which names no package and no spec that passed."""
        package = self._package
        self._package = Package()
        self._end_package("", package, "", has_failed=False)
        self._finish_run()

    def end(self) -> None:
        # A test binary that is run directly, or by the ginkgo command, never names its package.
        self._record_results("", self._package.results(has_failed=False))
        for path, package in self._json_packages.items():
            self._record_results(path, package.results(has_failed=False))

        if self._has_packages and not self._package.running_test and not self._json_packages:
            self._finish_run()
            return
        self._record_whole_package_failures()
        if self._running_test:
            test = self.make_test(self._running_test.package_path, self._running_test.name)
            self.mark_running(test, since=self._running_test.first_line)

    def _read_package_line(self, path: str, package: Package, line: str) -> None:
        running_before = package.running_test
        package.read(line, self.line_number)
        if package.running_test == running_before:
            return
        self.begin_if_finished()
        self._running_test = None
        if package.running_test:
            self._running_test = _RunningTest(path, package.running_test, self.line_number)

    def _end_package(self, path: str, package: Package, note: str, *, has_failed: bool) -> None:
        """Records a package's tests. `note` holds what follows its path, such as "(cached)"."""
        self.begin_if_finished()
        self._running_test = None
        self._has_packages = True
        self._last_line_of_run = self.line_number
        if " failed]" in note:
            self._unbuilt_packages.append(path)
            return
        if "(cached)" in note or "[no test files]" in note:
            return  # no test ran

        results = package.results(has_failed=has_failed)
        if len(results) == 1 and results[0].name == WHOLE_PACKAGE:
            self._whole_package_failures[path] = results  # gotestsum's summary may yet name the tests
        else:
            self._record_results(path, results)
            if results:
                self._has_results = True
            if package.has_crashed:
                self._stopped_early = True
        if package.has_panicked:
            self.note_aborted()
        if not package.names_every_pass and "[no tests to run]" not in note:
            self._has_unnamed_passes = True

    def _record_results(self, path: str, results: list[Result]) -> None:
        for result in results:
            if result.outcome is Outcome.PASSED and not self.has_room and not self._is_rerun:
                self._has_unnamed_passes = True
                continue
            test = self.make_test(path, result.name)
            if self._is_rerun and result.outcome is not Outcome.SKIPPED:
                self.mark_retried(test)
            self.record(test, result.outcome, result.seconds)
            if result.outcome is Outcome.FAILED:
                self._has_failures = True
            if result.output:
                self.add_buffered_failure(test, result.output)

    def _record_whole_package_failures(self) -> None:
        for path, results in self._whole_package_failures.items():
            self._record_results(path, results)
            self._stopped_early = True
        self._whole_package_failures.clear()

    def _finish_run(self) -> None:
        self._record_whole_package_failures()
        # By itself, a package that doesn't compile is found as the job's cause. Beside a failed test it
        # would go unseen, so then it becomes a failure too.
        if self._has_failures:
            for path in self._unbuilt_packages:
                self.add_failure(self.make_test(path, WHOLE_PACKAGE)).message = f"{path} failed to build"
        self.finish(
            unnamed_passes=self._has_unnamed_passes,
            stopped_early=self._stopped_early or bool(self._unbuilt_packages),
            at=self._last_line_of_run,
        )
        self._reset_run()
