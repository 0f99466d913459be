"""Real trace formats and real diffs, on a history that is held in memory."""

import random

import pytest

from analysis import identity
from analysis.diffs import ChangedFile, Diff
from analysis.grouping import LineUse, PartKind, compute_signature
from analysis.matching import MatchKind, Occurrence, ParsedFailure, match_failures, outline_of
from analysis.results import Cause, Failure
from analysis.stats.jobs import FOREVER
from analysis.stats.modes import FailureModes
from analysis.stats.tries import FailedTry, FailureInfo
from tests.analysis.grouping.test_snapshot import SAMPLES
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


# Values that vary.


def test_two_proven_flakes_show_what_varies():
    story = Story(PYTEST)
    flake = story.flake(worker("ann"), worker("bob"))
    later = story.pull(1, worker("cy"))
    assert story.match(flake, later)
    assert story.matches().templates == {flake.id: "worker '*' lost the lock on orders"}
    assert story.matches().kinds[later.id] is MatchKind.VALUES


@pytest.mark.parametrize(
    "other",
    [
        worker("cy", table="payments"),
        worker("cy", call="refunded"),
        python("KeyError: worker 'cy' lost the lock on orders"),
    ],
    ids=["other words", "another call", "another exception"],
)
def test_a_varying_flake_takes_in_no_other_fault(other):
    story = Story(PYTEST)
    flake = story.flake(worker("ann"), worker("bob"))
    assert not story.match(flake, story.pull(1, other))


def test_a_failure_without_proof_teaches_nothing():
    story = Story(PYTEST)
    flake = story.flake(worker("ann"))
    story.main(worker("bob"))
    assert not story.match(flake, story.pull(1, worker("cy")))


def test_what_is_learned_later_changes_no_verdict_but_counts_in_hindsight():
    story = Story(PYTEST)
    flake = story.flake(worker("ann"))
    early = story.pull(1, worker("cy"))
    story.flake(worker("bob"))
    assert not story.match(flake, early)
    assert story.match(flake, early, until=FOREVER)


def test_a_pull_request_teaches_only_once_it_is_merged():
    story = Story(PYTEST)
    flake = story.flake(worker("ann"))
    staged = story.pull(1, worker("bob"), proven=True)
    story.pull(2, worker("dee"), proven=True)
    before = story.pull(3, worker("cy"))
    story.merge(staged)
    assert not story.match(flake, before)
    assert story.match(flake, story.pull(4, worker("cy")))


def test_another_tracked_branch_teaches_nothing():
    story = Story(PYTEST)
    flake = story.flake(worker("ann"))
    story.main(worker("bob"), proven=True, branch="rewrite", is_on_default=False)
    assert not story.match(flake, story.pull(1, worker("cy")))


def test_two_assertions_of_one_method_are_not_taken_for_one_that_varies():
    story = Story(JUNIT)
    flake = story.flake(assert_equals(10, "order-a", "none-yet"), assert_equals(20, "order-b", "none-yet"))
    assert not story.match(flake, story.pull(1, assert_equals(10, "order-c", "none-yet")))


@pytest.mark.parametrize(
    ("changes", "line", "matches"), [(NOTHING, 10, True), (NOTHING, 20, False), (UNKNOWN, 20, False)]
)
def test_a_wildcard_holds_only_for_the_assertion_that_taught_it(changes, line, matches):
    story = Story(JUNIT)
    flake = story.flake(assert_equals(10, "id-a", "id-b"), assert_equals(10, "id-c", "id-d"))
    assert story.match(flake, story.pull(1, assert_equals(line, "id-e", "id-f"), changes)) is matches


def test_a_failure_with_no_frames_has_no_place_to_vary_at():
    story = Story(PYTEST)
    flake = story.flake("TimeoutError: worker ann is late", "TimeoutError: worker bob is late")
    assert not story.match(flake, story.pull(1, "TimeoutError: worker cy is late"))


def test_a_flake_that_varies_and_moves_is_followed():
    def errorf(line, name):
        return f"    pay_test.go:{line}: worker {name} lost the lock"

    story = Story(GO)
    flake = story.flake(errorf(10, "ann"), errorf(10, "bob"))
    story.commit(edit("pay/pay_test.go", insert_at=1))
    assert story.match(flake, story.pull(1, errorf(12, "cy")))
    assert not story.match(flake, story.pull(2, errorf(10, "dee")))


# Lines that move.


@pytest.mark.parametrize("is_in_the_pull_request", [False, True])
@pytest.mark.parametrize(
    ("test", "path", "text"),
    [(VITEST, "web/cart.test.js", vitest), (JUNIT, JAVA_FILE, java)],
    ids=["js", "java"],
)
@pytest.mark.parametrize(
    ("change", "line", "matches"),
    [
        ({"insert_at": 1}, 12, True),
        ({"remove": (3,)}, 9, True),
        ({"insert_at": 30}, 10, True),
        ({"rewrite": (10,)}, 10, True),
        ({"insert_at": 1}, 10, False),  # another assertion has moved to its line
        ({"insert_at": 1}, 22, False),
        ({"insert_at": 30}, 12, False),
        ({"remove": (10,)}, 10, False),  # it is gone, and the next has moved up
        ({"insert_at": 1, "rewrite": (10,)}, 12, False),
    ],
)
def test_a_line_is_followed_through_a_diff(test, path, text, change, line, matches, is_in_the_pull_request):
    story = Story(test)
    flake = story.flake(text(10))
    own, landed = NOTHING, edit(path, **change)
    if is_in_the_pull_request:
        own, landed = landed, own
    story.commit(landed)
    assert story.match(flake, story.pull(1, text(line), own)) is matches


def test_a_pull_request_on_an_older_base_matches_the_line_as_it_was():
    story = Story(VITEST)
    old_base = story.commit()
    story.commit(edit("web/cart.test.js", insert_at=1))
    flake = story.flake(vitest(12))
    assert story.match(flake, story.pull(1, vitest(10), base=old_base))
    assert not story.match(flake, story.pull(2, vitest(12), base=old_base))


def test_a_file_of_the_same_name_in_another_package_moves_nothing():
    story = Story(JUNIT)
    flake = story.flake(java(10))
    story.commit(edit("core/src/test/java/com/other/PayTest.java", insert_at=1))
    assert story.match(flake, story.pull(1, java(10)))


NO_LINES = Diff((ChangedFile(JAVA_FILE, JAVA_FILE),), is_complete=True)


@pytest.mark.parametrize(("changes", "matches"), [(UNKNOWN, True), (NO_LINES, True), (NOTHING, False)])
def test_a_wait_on_another_line_is_another_fault_unless_its_file_may_have_changed(changes, matches):
    story = Story(JUNIT)
    flake = story.flake(java(10))
    story.commit(changes)
    assert story.match(flake, story.pull(1, java(20))) is matches


def test_unknown_edits_excuse_no_other_function_message_or_assertion():
    story = Story(JUNIT)
    flake = story.flake(java(10))
    assertion = story.flake(java(15, "java.lang.AssertionError"))
    story.commit(UNKNOWN)
    assert not story.match(flake, story.pull(1, java(20, method="com.acme.PayTest.setUp")))
    assert not story.match(flake, story.pull(2, java(20, "java.util.concurrent.TimeoutException: no leader")))
    assert not story.match(assertion, story.pull(3, java(25, "java.lang.AssertionError")))


def test_lines_count_again_once_the_flake_is_seen_after_unknown_edits():
    story = Story(JUNIT)
    flake = story.flake(java(10))
    story.commit(UNKNOWN)
    moved = story.main(java(12))
    assert story.match(flake, moved)
    assert story.matches().kinds == {moved.id: MatchKind.MAY_HAVE_MOVED}
    assert not story.match(flake, story.pull(1, java(22)))


def test_two_waits_that_fail_on_one_commit_stay_apart_with_no_diffs_at_all():
    story = Story(JUNIT)
    flake = story.flake(java(10))
    other = story.main(java(20), commit=story.clock.tip)
    story.commit(UNKNOWN)
    assert not story.match(flake, other)
    assert not story.match(flake, story.pull(1, java(20), UNKNOWN))


def test_an_unmerged_pull_request_moves_nothing_for_others():
    story = Story(VITEST)
    flake = story.flake(vitest(10))
    mover = story.pull(1, vitest(12), edit("web/cart.test.js", insert_at=1), proven=True)
    assert story.match(flake, mover)
    assert not story.match(flake, story.pull(2, vitest(12)))
    assert story.match(flake, story.pull(3, vitest(10)))
    story.merge(mover)
    assert story.match(flake, story.pull(4, vitest(12)))


# Names that change.

HELPER = (
    "import os\n\ndef wait_until(check):\n    raise error\n\n\ndef test_refund():\n    wait_until(paid)\n"
)


def test_a_renamed_helper_is_followed_even_in_the_message():
    story = Story(PYTEST)
    flake = story.flake(python("TimeoutError: wait_until gave up"))
    renamed = "import io\n" + HELPER.replace("wait_until", "eventually")
    story.commit(diff(files={"tests/test_pay.py": (HELPER, renamed)}))
    text = python("TimeoutError: eventually gave up", helper="eventually", lines=(13, 6))
    for failure in (story.main(text), story.pull(1, text)):
        assert story.match(flake, failure)


@pytest.mark.parametrize(
    ("changes", "lines", "matches"),
    [(UNKNOWN, (12, 5), True), (UNKNOWN, (12, 8), False), (NOTHING, (12, 5), False)],
)
def test_with_no_diff_a_helper_is_renamed_only_if_every_line_agrees(changes, lines, matches):
    story = Story(PYTEST)
    flake = story.flake(python())
    assert story.match(flake, story.pull(1, python(helper="eventually", lines=lines), changes)) is matches


def test_a_joined_test_keeps_the_flake_in_its_own_body():
    story = Story(JUNIT)
    waiting = story.flake(java(10, "java.util.concurrent.TimeoutException: in com.acme.PayTest"))
    story.commit(UNKNOWN)
    story.test = identity.from_parts("com.acme.RefundTest", "settles", runner="maven")
    error = "java.util.concurrent.TimeoutException: in com.acme.RefundTest"
    assert story.match(waiting, story.pull(1, java(31, error, "com.acme.RefundTest.settles")))
    assert not story.match(waiting, story.pull(2, java(31, error, "com.acme.RefundTest.tearDown")))


@pytest.mark.parametrize(
    ("message", "matches"), [("expected 10 to be 30", True), ("expected 1 to be 2", False)]
)
def test_a_joined_test_that_was_cut_and_pasted_keeps_an_assertion_with_the_same_values(message, matches):
    story = Story(VITEST)
    flake = story.flake(vitest(10))
    story.commit(edit("web/cart.test.js", remove=range(8, 13)))
    story.test = identity.from_parts("", "cart > sums", "web/totals.test.js", "vitest")
    assert story.match(flake, story.pull(1, vitest(4, "web/totals.test.js", message))) is matches


# Whatever the history.


def test_the_labels_of_a_stored_fingerprint_tell_its_messages_and_its_lines():
    for path in SAMPLES.glob("*.txt"):
        signature = compute_signature(Failure(PYTEST, Cause.TEST, path.read_text("utf-8")))
        outline = outline_of(signature.parts)
        with_lines = [part.frame for part in signature.details if part.line_use is not LineUse.NONE]
        assert len(outline.messages) == [part.kind for part in signature.details].count(PartKind.MESSAGE), (
            path
        )
        assert outline.files_with_lines == {frame.path.rpartition("/")[2] for frame in with_lines}, path


@pytest.mark.parametrize("seed", range(8))
def test_only_earlier_failures_in_landed_code_decide_what_a_failure_matches(seed):
    chance = random.Random(seed)
    story = Story(JUNIT)
    for number in range(25):
        changes = chance.choice([UNKNOWN, NOTHING, NOTHING, edit(JAVA_FILE, insert_at=1)])
        error = f"java.util.concurrent.TimeoutException: no reply from {chance.choice('abc')}"
        text = chance.choice([java(chance.choice([10, 12, 14]), error), java(chance.choice([10, 12, 14]))])
        if chance.random() < 0.5:
            story.pull(number, text, changes, proven=chance.random() < 0.5)
        else:
            story.commit(changes)
            story.main(text, proven=chance.random() < 0.5)
    failures = list(story.parsed)
    landed = [failure for failure in failures if failure.job.is_tracked]

    def landed_matches(failure, among):
        modes = FailureModes(story.matches(among).memberships)
        tries = {other: FailedTry(other.job, FailureInfo(other.id, 0)) for other in among}
        earlier = [other for other in landed if other.job.finished < failure.job.finished]
        return [
            other.id for other in earlier if modes.match(tries[other], tries[failure], failure.job.finished)
        ]

    assert story.matches(chance.sample(failures, len(failures))) == story.matches()
    for failure in failures:
        earlier = [other for other in landed if other.job.finished < failure.job.finished]
        assert landed_matches(failure, [*earlier, failure]) == landed_matches(failure, failures)


@pytest.mark.parametrize(
    ("changes", "line", "is_match"),
    [
        (NOTHING, 20, True),
        (NOTHING, 22, False),
        (edit(JAVA_FILE, insert_at=3), 22, True),
        (edit(JAVA_FILE, insert_at=3), 20, False),
        (UNKNOWN, 22, True),
    ],
)
def test_only_their_lines_tell_apart_two_comparisons_that_expect_one_number(changes, line, is_match):
    story = Story(JUNIT)
    flake = story.flake(assert_equals(20, 1, 0))
    story.commit(changes)
    assert story.match(flake, story.pull(1, assert_equals(line, 1, 0))) is is_match


def test_a_formatter_makes_no_other_statement():
    story = Story(PYTEST)
    flake = story.flake(python(call="'a b',2"))
    assert story.match(flake, story.pull(1, python(call='"a b", 2')))
    assert not story.match(flake, story.pull(2, python(call='"ab", 2')))


@pytest.mark.parametrize(("removed_lines", "is_match"), [((4, 5), True), ((30,), False)])
def test_a_helper_is_followed_to_another_file_if_it_has_left_its_own(removed_lines, is_match):
    story = Story(PYTEST)
    flake = story.flake(python())
    story.commit(edit("tests/test_pay.py", remove=removed_lines))
    moved = python().replace("tests/test_pay.py:5", "tests/waits.py:5")
    assert story.match(flake, story.pull(1, moved)) is is_match


def test_lines_are_followed_at_the_top_of_a_go_module():
    story = Story(identity.from_parts("github.com/acme/shop", "TestRefund", runner="go"))
    flake = story.flake("    pay_test.go:10: got 10, want 40")
    story.commit(edit("pay_test.go", insert_at=1))
    assert story.match(flake, story.pull(1, "    pay_test.go:12: got 10, want 40"))
    assert not story.match(flake, story.pull(2, "    pay_test.go:10: got 10, want 40"))
