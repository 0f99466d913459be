"""Real trace formats and real diffs, on a history that is held in memory."""

from analysis import identity
from analysis.diffs import Diff
from analysis.grouping import compute_signature
from analysis.matching import Occurrence, ParsedFailure, match_failures, outline_of
from analysis.results import Cause, Failure
from analysis.stats.jobs import FOREVER
from analysis.stats.modes import FailureModes
from analysis.stats.tries import FailedTry, FailureInfo
from tests.analysis.stats.hand_made import HandMade
from tests.builders import diff

PYTEST = identity.from_pytest("tests/test_pay.py::test_refund")
JUNIT = identity.from_parts("com.acme.PayTest", "refund", runner="maven")
VITEST = identity.from_parts("", "cart > adds up", "web/cart.test.js", "vitest")
GO = identity.from_parts("github.com/acme/shop/pay", "TestRefund", runner="go")
JAVA_FILE = "core/src/test/java/com/acme/PayTest.java"
UNKNOWN = None
NOTHING = Diff(is_complete=True)


def python(error="TimeoutError: still waiting", helper="wait_until", call="paid", lines=(12, 5)):
    return (
        f"tests/test_pay.py:{lines[0]}: in test_refund\n    {helper}({call})\n"
        f"tests/test_pay.py:{lines[1]}: in {helper}\n    raise error\nE   {error}"
    )


def worker(name, table="orders", **options):
    return python(f"TimeoutError: worker '{name}' lost the lock on {table}", **options)


def java(line, error="java.util.concurrent.TimeoutException", method="com.acme.PayTest.refund"):
    file = method.split(".")[-2]
    library = "java.base/java.util.concurrent.FutureTask.get(FutureTask.java:204)"
    return f"{error}\n\tat {library}\n\tat {method}({file}.java:{line})"


def assert_equals(line, expected, actual):
    return java(line, f"java.lang.AssertionError: expected:<{expected}> but was:<{actual}>")


def vitest(line, file="web/cart.test.js", message="expected 10 to be 30"):
    return f"AssertionError: {message}\n ❯ {file}:{line}:64"


def edit(path, *, insert_at=None, remove=(), rewrite=(), lines=2):
    """A diff of a file of 40 different lines."""
    before = [f"step({number});" for number in range(1, 41)]
    after = []
    for number, line in enumerate(before, 1):
        if number == insert_at:
            after += [f"// note {index}" for index in range(lines)]
        if number not in remove:
            after.append(f"other({number});" if number in rewrite else line)
    return diff(files={path: ("\n".join(before), "\n".join(after))})


class Story:
    """One test's failures on main and in pull requests. It is its own `CodeHistory`."""

    def __init__(self, test):
        self.test = test
        self.clock = HandMade()
        self.commits = {}
        self.changes = {}
        self.parsed = {}

    def commit(self, changes=NOTHING):
        self.commits[self.clock.commit()] = changes
        return self.clock.tip

    def main(self, text, *, proven=False, commit=None, **fields):
        return self._add(self.clock.main(commit=commit or self.commit(), **fields), text, proven)

    def flake(self, *texts):
        """Each is proven on main. Returns the first."""
        failures = [self.main(text, proven=True) for text in texts]
        return failures[0]

    def pull(self, number, text, changes=NOTHING, *, proven=False, **fields):
        job = self.clock.pull(number, **fields)
        self.changes[job] = changes
        return self._add(job, text, proven)

    def merge(self, failure):
        failure.job.merged = self.commit(self.changes[failure.job])

    def matches(self, failures=None):
        return match_failures(failures or self.parsed, self.parsed.__getitem__, self)

    def match(self, one, other, until=None):
        """By what was known when `other` finished."""
        tries = [FailedTry(failure.job, FailureInfo(failure.id, 0)) for failure in (one, other)]
        return FailureModes(self.matches().memberships).match(*tries, until or other.job.attempt_finished)

    def diffs_between(self, old, new, file_names):
        return [changes for changes in self._way(old, new) if changes and changes.files]

    def is_known_between(self, old, new, file_names):
        return UNKNOWN not in self._way(old, new)

    def _way(self, old, new):
        def undo(changes):
            return changes and changes.reversed()

        forward = [self.commits[at] for at in self.commits if old.commit_time < at <= new.commit_time]
        back = [undo(self.commits[at]) for at in self.commits if new.commit_time < at <= old.commit_time]
        return [undo(self.changes.get(old, NOTHING)), *forward, *back[::-1], self.changes.get(new, NOTHING)]

    def _add(self, job, text, proven):
        signature = compute_signature(Failure(test=self.test, cause=Cause.TEST, text=text))
        failure = Occurrence(
            job.id, job, outline_of(signature.parts), job.finished + 1 if proven else FOREVER
        )
        self.parsed[failure] = ParsedFailure(job, self.test, signature.details, signature.message)
        return failure
