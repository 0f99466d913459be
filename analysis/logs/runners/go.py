"""go test, with or without -v and -json."""

import json
from collections import defaultdict
from typing import ClassVar

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.go_package import WHOLE_PACKAGE, Package, Result
from analysis.logs.runners.rules import PatternRunner, on
from analysis.results import Outcome


class GoTest(PatternRunner):
    name = "go"
    markers: ClassVar[tuple[str, ...]] = ("=== RUN ", "--- FAIL: ", "\nok  \t", "\nFAIL\t", '"Action":"')
    lookback = 300  # a package that panics is named only after its stacks

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._package = Package()
        self._interleaved: defaultdict[str, Package] = defaultdict(Package)  # with -json
        self._unbuilt: list[str] = []
        self._failed_whole: dict[str, list[Result]] = {}  # packages that named no test
        self._running: tuple[str, str, int] | None = None  # its package, its name and its first line
        self._is_rerun = False
        self._last_line = 0
        self._forget_run()

    def _forget_run(self) -> None:
        self._has_packages = self._has_results = self._has_failures = False
        self._has_unnamed = self._stopped = False

    def read_unmatched(self, line: str) -> None:
        self._feed("", self._package, line)

    @on(
        r"(ok  |FAIL)(?:\t| {4})(\S++)\s++(\(cached\)|\[\w++ failed\]|[\d.]++s).*",
        "ok  \texample.com/shop/cart\t0.008s\tcoverage: 81.0% of statements",
        "FAIL\texample.com/shop/tax [build failed]",
    )
    def _package_ended(self, verdict: str, path: str, note: str) -> None:
        package, self._package = self._package, Package()
        self._settle(path, package, note, has_failed=verdict == "FAIL")

    @on(r'\{"(?:Time|Action|ImportPath)":.*\}', '{"Action":"output","Package":"shop","Output":"PASS\\n"}')
    def _event(self) -> None:
        try:
            event = json.loads(self.line)
        except (ValueError, RecursionError):
            return
        path, output = event.get("Package"), event.get("Output")
        if not isinstance(path, str) or not isinstance(output, str):
            return
        line = output.rstrip("\r\n")
        if line.startswith((f"ok  \t{path}", f"FAIL\t{path}", f"?   \t{path}")):
            self._settle(path, self._interleaved.pop(path, Package()), line, has_failed=line[0] == "F")
            return
        self._feed(path, self._interleaved[path], line)

    def end(self) -> None:
        # A test binary that is run directly, or by the ginkgo command, never names its package.
        for path, package in [("", self._package), *self._interleaved.items()]:
            self._report(path, package.results(has_failed=False))
        if self._has_packages and not self._package.running and not self._interleaved:
            self._finish_run()
        else:
            self._report_whole_packages()
            if self._running:
                self.mark_running(self.make_test(*self._running[:2]), since=self._running[2])

    def _feed(self, path: str, package: Package, line: str) -> None:
        before = package.running
        package.read(line, self.line_number)
        if package.running != before:
            self.begin_if_finished()
            self._running = (path, package.running, self.line_number) if package.running else None

    def _settle(self, path: str, package: Package, note: str, *, has_failed: bool) -> None:
        self.begin_if_finished()
        self._running = None
        self._has_packages, self._last_line = True, self.line_number
        if " failed]" in note:
            self._unbuilt.append(path)
        elif "(cached)" not in note and "[no test files]" not in note:  # those tests didn't run
            results = package.results(has_failed=has_failed)
            if [result.name for result in results] == [WHOLE_PACKAGE]:
                self._failed_whole[path] = results
            else:
                self._report(path, results)
                self._has_results |= bool(results)
                self._stopped |= package.has_crashed
            if package.has_panicked:
                self.note_aborted()
            self._has_unnamed |= not package.names_every_pass

    def _report(self, path: str, results: list[Result]) -> None:
        for result in results:
            if result.outcome is Outcome.PASSED and not (self.has_room or self._is_rerun):
                self._has_unnamed = True
                continue
            test = self.make_test(path, result.name)
            if self._is_rerun and result.outcome is not Outcome.SKIPPED:
                self.mark_retried(test)
            self.record(test, result.outcome, result.seconds)
            if result.outcome is Outcome.FAILED:
                self._has_failures = True
                if result.text:
                    self.add_buffered_failure(test, result.text)

    def _report_whole_packages(self) -> None:
        for path, results in self._failed_whole.items():
            self._report(path, results)
            self._stopped = True
        self._failed_whole.clear()

    def _finish_run(self) -> None:
        self._report_whole_packages()
        # Alone, a package that doesn't compile is the job's cause. Beside a failed test it would go unseen.
        for path in self._unbuilt if self._has_failures else ():
            self.add_failure(self.make_test(path, WHOLE_PACKAGE)).message = f"{path} failed to build"
        self.finish(
            unnamed_passes=self._has_unnamed,
            stopped_early=self._stopped or bool(self._unbuilt),
            at=self._last_line,
        )
        self._unbuilt, self._is_rerun = [], False
        self._forget_run()
