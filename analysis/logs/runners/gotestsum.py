"""Reads gotestsum, in any format and with --rerun-fails.

For example, with --format testname:

    FAIL stock.TestReservesStock (0.00s)
    PASS stock.TestReservesStock (re-run 1) (0.00s)

    === Failed
    === FAIL: stock TestReservesStock (0.00s)
        stock_test.go:14: the stock is locked

    DONE 2 runs, 2 tests, 1 failure in 1.663s

Some formats pass go test's own lines through, so one runner reads both and counts each try once.
"""

from operator import attrgetter
from typing import NamedTuple

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.go import GoTest
from analysis.logs.runners.go_package import (
    CRASH_PREFIXES,
    OUTCOMES,
    WHOLE_PACKAGE,
    Package,
    Result,
    merge_parents_into_subtests,
)
from analysis.logs.runners.rules import BufferedOutput, can_buffer, on, parse_counts, parse_duration
from analysis.results import Outcome
from analysis.subtests import parents_of


class _Try(NamedTuple):
    path: str  # of the package, from the module's root
    rerun: int  # 0 in the first run
    result: Result

    @property
    def key(self) -> str:
        """Identifies the try. It has a slash only before a subtest, so `parents_of` works on it."""
        return f"{self.rerun} {self.path.replace('/', ' ')} {self.result.name}"

    @property
    def has_crashed(self) -> bool:
        return self.result.name == WHOLE_PACKAGE or self.has_panicked

    @property
    def has_panicked(self) -> bool:
        if self.result.output is None:
            return False
        return any(line.startswith(CRASH_PREFIXES) for line in self.result.output.lines)


class GoTestOrGotestsum(GoTest):
    markers = (*GoTest.markers, "\n=== Failed", "\n=== Skipped", "\nDONE ", "\nPASS ")

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._skipped_names: set[str] = set()  # from the summary
        self._reset_summary()

    def _reset_summary(self) -> None:
        self._listed_tries: list[_Try] = []  # from --format testname
        self._in_summary = False
        self._summary_failures: list[_Try] = []
        self._summary_output: BufferedOutput | None = None  # of the summary's entry that is being read
        self._build_errors_line = 0

    def read_unmatched(self, line: str) -> None:
        if not self._in_summary:
            super().read_unmatched(line)
        elif self._summary_output and not line.lstrip().startswith(("--- FAIL: ", "FAIL\t")):
            self._summary_output.add(line)

    @on(
        r"(PASS|FAIL|SKIP) (?>(\S*?\.|)(?=Test|Example|Fuzz))(\w++(?:/\S*+)?)"
        r"(?: \(re-run (\d{1,3})\))? \(([\d.]++s)\)",
        "PASS stock.TestReservesStock (re-run 1) (0.00s)",
    )
    def _on_test_result(self, status: str, path: str, name: str, rerun: str, elapsed: str) -> None:
        if status == "FAIL" or rerun or can_buffer(self._listed_tries, name):
            result = Result(name, OUTCOMES[status], parse_duration(elapsed))
            self._listed_tries.append(_Try(path.rstrip("."), int(rerun or 0), result))
        else:
            self._has_unnamed_passes = True
        self._discard_go_output()

    @on(r"=== (Failed|Skipped|Errors)", "=== Failed")
    def _on_summary_heading(self, heading: str) -> None:
        self._in_summary = True
        self._summary_output = None
        if heading == "Errors":  # from the compiler, so they belong to the step and not to a test
            self._stopped_early = True
            self._build_errors_line = self.line_number
        self._discard_go_output()

    @on(
        r"=== (FAIL|SKIP): (\S++) (\S*+)(?: \(re-run (\d{1,3})\))? \(([^()]*+)\)",
        "=== FAIL: cart TestHolds/one_item (re-run 1) (0.00s)",
        "=== FAIL: tax  (0.00s)",
    )
    def _on_summary_entry(self, status: str, path: str, name: str, rerun: str, elapsed: str) -> None:
        self._in_summary = True
        self._summary_output = BufferedOutput(self.line_number + 1)
        if status == "FAIL":
            result = Result(
                name or WHOLE_PACKAGE, Outcome.FAILED, parse_duration(elapsed), self._summary_output
            )
            self._summary_failures.append(_Try(path.removeprefix("."), int(rerun or 0), result))
        else:
            self._skipped_names.add(name)

    @on(r"DONE (?:\d++ runs, )?\d++ tests?\b.*", "DONE 2 runs, 11 tests, 1 skipped, 7 failures in 1.663s")
    def _on_done(self) -> None:
        totals = parse_counts(self.line)
        self._discard_go_output()
        has_failures = "failure" in totals or "failures" in totals
        if has_failures and not self._in_summary:
            self._is_rerun = True  # the summary comes only after the last run, so another run follows
            return
        if not self._has_results:  # go test's own lines gave none
            if not self._listed_tries:
                self._has_unnamed_passes = True
            self._record_tries(runs=totals.get("runs", 1))
        self._last_line_of_run = self._build_errors_line or self.line_number
        self._finish_run()
        self._reset_summary()

    def end(self) -> None:
        if not self._has_results:
            self._record_tries(runs=1)
        super().end()

    def _end_package(self, path: str, package: Package, note: str, *, has_failed: bool) -> None:
        if not self._in_summary and not self._listed_tries:
            super()._end_package(path, package, note, has_failed=has_failed)
            return
        # The summary lists a package that didn't compile as a failure, and only its text says why.
        failures = self._summary_failures
        if " failed]" in note and failures and failures[-1].result.name == WHOLE_PACKAGE:
            self._unbuilt_packages.append(failures.pop().path)

    def _discard_go_output(self) -> None:
        """Forgets go test's own lines so far. The summary repeats them, and names their package."""
        self._package = Package()
        self.begin_if_finished()
        self._running_test = None

    def _record_tries(self, runs: int) -> None:
        """Records the tries that gotestsum's own lines told of."""
        all_failures = []
        passes_and_skips = []
        for listed in self._listed_tries:
            if listed.result.outcome is Outcome.FAILED:
                all_failures.append(listed)
            else:
                passes_and_skips.append(listed)
        if self._summary_failures:
            all_failures = self._summary_failures  # these have their output
            self._whole_package_failures.clear()  # --format standard-quiet shows only packages' last lines

        parent_keys = merge_parents_into_subtests({failure.key: failure.result for failure in all_failures})
        failures = [failure for failure in all_failures if failure.key not in parent_keys]
        for failure in failures:
            if failure.has_crashed:
                self._stopped_early = True
        if not self._listed_tries and not self._stopped_early:
            for implied in _implied_passes(failures, parent_keys, runs):
                if implied.result.name not in self._skipped_names:
                    passes_and_skips.append(implied)

        for test_try in sorted(failures + passes_and_skips, key=attrgetter("rerun")):
            self._is_rerun = test_try.rerun > 0
            self._record_results(test_try.path, [test_try.result])
        if any(failure.has_panicked for failure in failures):
            self.note_aborted()


def _implied_passes(failures: list[_Try], parent_keys: set[str], runs: int) -> list[_Try]:
    """Returns the passes on a re-run, for the formats that print no passes.

    Every failed test is run again, so one that is missing from the next run's failures passed in it.
    """
    failed_keys = set()
    last_failed_rerun = {}
    for failure in failures:
        failed_keys.add(failure.key)
        last_failed_rerun[failure.path, failure.result.name] = failure.rerun

    passes = []
    for (path, name), rerun in last_failed_rerun.items():
        next_try = _Try(path, rerun + 1, Result(name, Outcome.PASSED))
        if next_try.rerun >= runs or next_try.key in parent_keys:
            continue
        # A subtest doesn't start if its parent fails first.
        if failed_keys.isdisjoint(parents_of(next_try.key)):
            passes.append(next_try)
    return passes
