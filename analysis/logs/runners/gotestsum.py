"""gotestsum, in any format and with --rerun-fails.

Some formats pass go test's own lines through, so one runner reads both and counts each try once.
"""

from operator import attrgetter
from typing import NamedTuple

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.go import GoTest
from analysis.logs.runners.go_package import CRASHES, OUTCOMES, WHOLE_PACKAGE, Package, Result, fold_parents
from analysis.logs.runners.rules import BufferedOutput, can_buffer, on, parse_counts, parse_duration
from analysis.results import Outcome
from analysis.subtests import parents_of


class _Try(NamedTuple):
    path: str  # of the package, from the module's root
    rerun: int
    result: Result

    @property
    def place(self) -> str:
        """Has a slash only between a test and its subtest."""
        return f"{self.rerun} {self.path.replace('/', ' ')} {self.result.name}"

    @property
    def has_crashed(self) -> bool:
        return self.result.name == WHOLE_PACKAGE or self.has_panicked

    @property
    def has_panicked(self) -> bool:
        lines = self.result.text.lines if self.result.text else ()
        return any(line.startswith(CRASHES) for line in lines)


class GoTestOrGotestsum(GoTest):
    markers = (*GoTest.markers, "\n=== Failed", "\n=== Skipped", "\nDONE ", "\nPASS ")

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._in_summary = False
        self._errors_at = 0
        self._text: BufferedOutput | None = None
        self._failed: list[_Try] = []  # from the summary
        self._skipped: set[str] = set()  # likewise
        self._listed: list[_Try] = []  # from --format testname

    def read_unmatched(self, line: str) -> None:
        if not self._in_summary:
            super().read_unmatched(line)
        elif self._text and not line.lstrip().startswith(("--- FAIL: ", "FAIL\t")):
            self._text.add(line)

    @on(
        r"(PASS|FAIL|SKIP) (?>(\S*?\.|)(?=Test|Example|Fuzz))(\w++(?:/\S*+)?)"
        r"(?: \(re-run (\d{1,3})\))? \(([\d.]++s)\)",
        "PASS stock.TestReservesStock (re-run 1) (0.00s)",
    )
    def _test_listed(self, verdict: str, path: str, name: str, rerun: str, elapsed: str) -> None:
        if verdict == "FAIL" or rerun or can_buffer(self._listed, name):
            result = Result(name, OUTCOMES[verdict], parse_duration(elapsed))
            self._listed.append(_Try(path.rstrip("."), int(rerun or 0), result))
        else:
            self._has_unnamed = True
        self._drop_output()

    @on(r"=== (Failed|Skipped|Errors)", "=== Failed")
    def _summary_started(self, heading: str) -> None:
        self._in_summary, self._text = True, None
        if heading == "Errors":  # the compiler's, which are the step's own
            self._stopped, self._errors_at = True, self.line_number
        self._drop_output()

    @on(
        r"=== (FAIL|SKIP): (\S++) (\S*+)(?: \(re-run (\d{1,3})\))? \(([^()]*+)\)",
        "=== FAIL: cart TestHolds/one_item (re-run 1) (0.00s)",
        "=== FAIL: tax  (0.00s)",
    )
    def _summed_up(self, verdict: str, path: str, name: str, rerun: str, elapsed: str) -> None:
        self._in_summary, self._text = True, BufferedOutput(self.line_number + 1)
        if verdict == "FAIL":
            result = Result(name or WHOLE_PACKAGE, Outcome.FAILED, parse_duration(elapsed), self._text)
            self._failed.append(_Try(path.removeprefix("."), int(rerun or 0), result))
        else:
            self._skipped.add(name)

    @on(r"DONE (?:\d++ runs, )?\d++ tests?\b.*", "DONE 2 runs, 11 tests, 1 skipped, 7 failures in 1.663s")
    def _done(self) -> None:
        said = parse_counts(self.line)
        self._drop_output()
        if not self._in_summary and said.keys() & {"failure", "failures"}:
            self._is_rerun = True  # the summary waits for the last run
            return
        if not self._has_results:
            self._has_unnamed |= not self._listed
            self._report_tries(said.get("runs", 1))
        self._last_line = self._errors_at or self.line_number
        self._errors_at = 0
        self._finish_run()
        self._in_summary, self._text, self._failed, self._listed = False, None, [], []

    def end(self) -> None:
        if not self._has_results:
            self._report_tries(runs=1)
        super().end()

    def _settle(self, path: str, package: Package, note: str, *, has_failed: bool) -> None:
        if not self._in_summary and not self._listed:
            super()._settle(path, package, note, has_failed=has_failed)
        elif " failed]" in note and self._failed and self._failed[-1].result.name == WHOLE_PACKAGE:
            self._unbuilt.append(self._failed.pop().path)

    def _drop_output(self) -> None:
        """What came before is repeated in the summary, with its package."""
        self._package = Package()
        self.begin_if_finished()
        self._running = None

    def _report_tries(self, runs: int) -> None:
        if self._failed:
            self._failed_whole.clear()  # --format standard-quiet shows only the packages' last lines
        failed = self._failed or [each for each in self._listed if each.result.outcome is Outcome.FAILED]
        parents = fold_parents({each.place: each.result for each in failed})
        failed = [each for each in failed if each.place not in parents]
        self._stopped |= any(each.has_crashed for each in failed)
        others = [each for each in self._listed if each.result.outcome is not Outcome.FAILED]
        if not self._listed and not self._stopped:
            passes = _unnamed_passes(failed, parents, runs)
            others = [each for each in passes if each.result.name not in self._skipped]
        for each in sorted(failed + others, key=attrgetter("rerun")):
            self._is_rerun = each.rerun > 0
            self._report(each.path, [each.result])
        if any(failed_try.has_panicked for failed_try in failed):
            self.note_aborted()


def _unnamed_passes(failed: list[_Try], parents: set[str], runs: int) -> list[_Try]:
    """Every failure is run again, so one that is missing from the next run passed in it."""
    last = {(each.path, each.result.name): each.rerun for each in failed}
    passes = [_Try(path, rerun + 1, Result(name, Outcome.PASSED)) for (path, name), rerun in last.items()]
    # A subtest doesn't start if its parent fails first.
    places = {each.place for each in failed}
    return [
        each
        for each in passes
        if each.rerun < runs and each.place not in parents and places.isdisjoint(parents_of(each.place))
    ]
