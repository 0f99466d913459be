"""The output of one Go package's tests, which names the package only in its last line."""

import re
from dataclasses import dataclass
from math import nan

from analysis.logs.runners.ginkgo import Specs
from analysis.logs.runners.rules import BufferedOutput, can_buffer
from analysis.results import Outcome
from analysis.subtests import own_words, parents_of

# --- FAIL: TestHolds/one_item (0.00s), perhaps after output that lacked a line end
_RESULT = re.compile(r"--- (PASS|FAIL|SKIP): (\S++) \((-?\d{1,9}\.\d++)(?:s| seconds)\)$")
# === CONT  TestHolds/one_item
_SWITCH = re.compile(r"=== (RUN|PAUSE|CONT|NAME) ++(\S*+)$")
# Under "running tests:", after two tabs: TestWaitsForPayment (10m0s)
_OVERDUE = re.compile(r"\t++((?:Test|Fuzz|Example)\S*+) \([\dhms.]++\)")
_LONGEST_NAME = 2000
_MOST_TEXTS = 30_000  # more than a log may have failures
OUTCOMES = {"PASS": Outcome.PASSED, "FAIL": Outcome.FAILED, "SKIP": Outcome.SKIPPED}
CRASHES = ("panic: ", "fatal error: ", "SIGSEGV: ", "SIGQUIT: ")

# What gotestsum's report calls a package that fails outside its tests.
WHOLE_PACKAGE = "TestMain"


@dataclass(slots=True)
class Result:
    name: str
    outcome: Outcome
    seconds: float = nan
    text: BufferedOutput | None = None


class Package:
    def __init__(self) -> None:
        self._current = ""  # the test that output belongs to
        self.running = ""  # the last test to start or go on, of those that have no result
        self.has_crashed = self._has_unnamed = False
        self._results: list[Result] = []
        self._texts: dict[str, BufferedOutput] = {}  # of the tests that are running or have failed
        self._running: dict[str, None] = {}  # in the order that they started or went on
        self._loose: BufferedOutput | None = None  # output that belongs to no known test
        self._crash: BufferedOutput | None = None
        self._crashed_in = ""
        self._overdue: list[str] = []
        self._specs = Specs()

    @property
    def names_every_pass(self) -> bool:
        has_passes = any(result.outcome is not Outcome.FAILED for result in self._results)
        return has_passes and not self._has_unnamed and not self._specs.have_run

    @property
    def has_panicked(self) -> bool:
        """Whether a panic ended the package's process. It is known once `results` has been called."""
        return self.has_crashed and self._crash is not None

    def read(self, line: str, number: int) -> None:
        if "--- " in line and (found := _RESULT.search(line)) and not self._is_quoted(line, found[2]):
            self._ended(found[2], OUTCOMES[found[1]], float(found[3]), number)
        elif "=== " in line and (found := _SWITCH.search(line)):
            self._switched(found[1], found[2], number)
        elif line not in ("FAIL", "PASS") and not line.startswith(("exit status ", "coverage: ")):
            self._printed(line, number)

    def results(self, *, has_failed: bool) -> list[Result]:
        """Every try, less the tests that failed only because a subtest did."""
        results = [*self._results, *(self._casualties() if has_failed else ())]
        failed = {result.name: result for result in results if result.outcome is Outcome.FAILED}
        if has_failed and not failed:
            results.append(Result(WHOLE_PACKAGE, Outcome.FAILED, text=self._loose))
            self.has_crashed = True
        parents = fold_parents(failed)
        return [r for r in results if r.outcome is not Outcome.FAILED or r.name not in parents]

    def _is_quoted(self, line: str, name: str) -> bool:
        """Only a subtest's result is indented. Any other was logged by a test that ran go test itself."""
        return (
            "/" not in name and line.startswith("    ") and bool(self._current) and name not in self._running
        )

    def _switched(self, event: str, name: str, number: int) -> None:
        self._current, self._crash = name, None  # a test that goes on only printed a panic
        if len(name) > _LONGEST_NAME or (len(self._texts) >= _MOST_TEXTS and name not in self._texts):
            return
        if event == "RUN":
            self._texts[name] = BufferedOutput(number + 1)
        if event != "NAME":
            self._set_running(name, is_running=event != "PAUSE")

    def _set_running(self, name: str, *, is_running: bool) -> None:
        self._running.pop(name, None)
        if is_running:
            self._running[name] = None
        self.running = next(reversed(self._running), "")

    def _ended(self, name: str, outcome: Outcome, seconds: float, number: int) -> None:
        self._set_running(name, is_running=False)
        self._crash, self._current = None, ""
        text = self._texts.pop(name, None)
        if outcome is Outcome.FAILED:
            if text is None or not text.lines:
                text = self._race() or BufferedOutput(number + 1)
            self._texts[name], self._current = text, name
            specs = [Result(f"{name}/{spec}", outcome, text=own) for spec, own in self._specs.take_failed()]
            self._results += [*specs, Result(name, outcome, seconds, None if specs else text)]
        elif can_buffer(self._results, name):
            self._results.append(Result(name, outcome, seconds))
        else:
            self._has_unnamed = True
        self._loose = None

    def _race(self) -> BufferedOutput | None:
        """Without -v, the race detector's report comes before the name of the test."""
        return self._loose if self._loose and "WARNING: DATA RACE" in self._loose.lines else None

    def _printed(self, line: str, number: int) -> None:
        self._specs.read(line, number)
        if self._crash is None and line.startswith(CRASHES):
            self._crash, self._crashed_in, self._overdue = BufferedOutput(number), self._current, []
        if self._crash:
            self._crash.add(line)
            if line.startswith("\t") and (overdue := _OVERDUE.fullmatch(line)):
                self._overdue.append(overdue[1])
        elif self._current in self._texts and (
            self._current in self._running or line.startswith((" ", "\t"))
        ):
            self._texts[self._current].add(line)
        else:
            self._loose = self._loose or BufferedOutput(number)
            self._loose.add(line)

    def _casualties(self) -> list[Result]:
        """The tests that a panic, a timeout or an exit left without a result."""
        crash = self._crash
        # Subtests get their results only when their parent ends, so those before the last may have passed.
        running = self._overdue or ([self.running] if self.running else [])
        self.has_crashed = bool(crash or self._running)
        # testing reports the test that panicked as failed, and then panics again.
        text = None if self._crashed_in in self._running else self._texts.get(self._crashed_in)
        if crash and text and any("[recovered" in line for line in crash.lines):
            for line in crash.lines:
                text.add(line)
            return []
        if crash and not running:
            running = [WHOLE_PACKAGE]
        return [Result(name, Outcome.FAILED, text=crash or self._texts.get(name)) for name in running]


def fold_parents(failed: dict[str, Result]) -> set[str]:
    """Adds to each subtest's text what its parents printed. Returns the parents' names."""
    parents = {parent for name in failed for parent in parents_of(name)}
    texts = {name: result.text for name, result in failed.items() if result.text}
    words = {name: own_words(texts[name].lines) for name in parents & texts.keys()}
    for name in texts.keys() - parents:
        for parent in parents_of(name):
            if parent in words and texts[parent] is not texts[name]:  # they share a timeout's stacks
                for line in words[parent]:
                    texts[name].add(line)
    return parents
