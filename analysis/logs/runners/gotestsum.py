"""gotestsum, in any format and with --rerun-fails.

It passes some or all of go test's own lines through, so one runner reads both and counts each try once.
"""

from analysis.logs.runners.go import GoTest
from analysis.logs.runners.go_package import WHOLE_PACKAGE, Package, Result, parents_of
from analysis.logs.runners.rules import MOST_HELD_RESULTS, Held, counts, duration, on
from analysis.logs.tally import Tally
from analysis.results import Outcome


class GoTestOrGotestsum(GoTest):
    markers = (*GoTest.markers, "\n=== Failed", "\n=== Skipped", "\nDONE ", "\nPASS ")

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        self._in_summary = False
        self._text: Held | None = None
        self._failed: list[tuple[str, int, Result]] = []  # with the package and the number of the re-run
        self._listed: list[tuple[str, int, Result]] = []  # likewise, what --format testname says

    def other(self, line: str) -> None:
        if not self._in_summary:
            super().other(line)
        elif self._text and not line.lstrip().startswith(("--- FAIL: ", "FAIL\t")):
            self._text.add(line)

    @on(
        r"(PASS|FAIL|SKIP) (?>(\S*?\.|)(?=Test|Example|Fuzz))(\S++)(?: \(re-run (\d{1,3})\))? \(([\d.]++s)\)",
        "PASS stock.TestReservesStock (re-run 1) (0.00s)",
    )
    def _test_listed(self, verdict: str, path: str, name: str, rerun: str, elapsed: str) -> None:
        outcome = {"PASS": Outcome.PASSED, "FAIL": Outcome.FAILED}.get(verdict, Outcome.SKIPPED)
        if outcome is Outcome.FAILED or rerun or len(self._listed) < MOST_HELD_RESULTS:
            self._listed.append((path.rstrip("."), int(rerun or 0), Result(name, outcome, duration(elapsed))))
        self._drop_output()

    @on(r"=== (?:Failed|Skipped|Errors)", "=== Failed")
    def _summary_started(self) -> None:
        self._in_summary, self._text = True, None
        self._stopped |= self.line == "=== Errors"
        self._drop_output()

    @on(
        r"=== (FAIL|SKIP): (\S++) (\S*+)(?: \(re-run (\d{1,3})\))? \(([^()]*+)\)",
        "=== FAIL: cart TestHolds/one_item (re-run 1) (0.00s)",
        "=== FAIL: tax  (0.00s)",
    )
    def _summed_up(self, verdict: str, path: str, name: str, rerun: str, elapsed: str) -> None:
        self._in_summary, self._text = True, Held(self.line_number + 1)
        if verdict == "FAIL":
            result = Result(name or WHOLE_PACKAGE, Outcome.FAILED, duration(elapsed), self._text)
            self._failed.append((path.removeprefix("."), int(rerun or 0), result))

    @on(r"DONE (?:\d++ runs, )?\d++ tests?\b.*", "DONE 2 runs, 11 tests, 1 skipped, 7 failures in 1.663s")
    def _done(self) -> None:
        said = counts(self.line)
        if not self._in_summary and said.keys() & {"failure", "failures"}:
            self._is_rerun = True  # the summary waits for the last run
            return
        self.resume()
        if not self._has_packages:
            self._has_unnamed = not 0 < len(self._listed) < MOST_HELD_RESULTS
            self._report_tries(said.get("runs", 1))
        self._last_line = self.line_number
        self._finish_run()
        self._in_summary, self._text, self._failed, self._listed = False, None, [], []

    def _settle(self, path: str, package: Package, note: str, *, has_failed: bool) -> None:
        # Formats that hide go test's lines still show this one when a package fails outside its tests.
        if not self._in_summary and not self._listed:
            super()._settle(path, package, note, has_failed=has_failed)

    def end(self) -> None:
        if not self._has_packages:
            self._report_tries(runs=1)
        super().end()

    def _drop_output(self) -> None:
        """What came before is repeated in the summary, with its package."""
        self._package = Package()
        self.resume()
        self.running(None)

    def _report_tries(self, runs: int) -> None:
        failed = self._failed or [entry for entry in self._listed if entry[2].outcome is Outcome.FAILED]
        others = [entry for entry in self._listed if entry[2].outcome is not Outcome.FAILED]
        parents = parents_of(
            [f"{rerun} {path.replace('/', ' ')} {result.name}" for path, rerun, result in failed]
        )
        failed = [
            (path, rerun, result)
            for path, rerun, result in failed
            if f"{rerun} {path.replace('/', ' ')} {result.name}" not in parents
        ]
        self._stopped |= any(_has_crashed(result) for _, _, result in failed)
        if not self._listed and not self._stopped:
            # Every failure is run again, so one that is missing from the next run passed in it.
            last = {(path, result.name): rerun for path, rerun, result in failed}
            others = [
                (path, rerun + 1, Result(name, Outcome.PASSED))
                for (path, name), rerun in last.items()
                if rerun + 1 < runs
            ]
        for path, rerun, result in sorted(failed + others, key=lambda entry: entry[1]):
            self._is_rerun = rerun > 0
            self._report(path, [result])
        self._failed, self._listed = [], []


def _has_crashed(result: Result) -> bool:
    lines = result.text.lines if result.text else ()
    return result.name == WHOLE_PACKAGE or any(
        line.startswith(("panic: ", "fatal error: ")) for line in lines
    )
