"""The simulated shop's flakes: a function for each, which yields the tests that it fails in one job.

Flakeboard is told none of this, and has to find it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from random import Random

from ingest.demo.content import ERRORS
from ingest.demo.schedule import LANDED

LINUX, WINDOWS, END_TO_END = "test (ubuntu-latest)", "test (windows-latest)", "e2e"
# The tests whose owners named the commit that fixed them.
NAMED_FIXES = {
    "test_resizes_a_whole_album": "pool_fix",
    "test_regenerates_missing_sizes": "pool_fix",
    "test_two_buyers_cannot_take_the_last_item": "stock_fix",
}

Failures = Iterator[tuple[str, str]]  # a test's name, and its error's


@dataclass(frozen=True)
class Conditions:
    """The circumstances of one job, which decide whether a flake can happen."""

    job: str
    age: int  # in working days
    order: Sequence[str]  # its tests' names
    others_running: bool
    shares_host: bool
    random: Random

    def has_landed(self, key_change: str) -> bool:
        return self.age <= LANDED[key_change]

    def by_chance(self, chance: float) -> bool:
        return self.random.random() < chance


def leaky_shutdown(conditions: Conditions) -> Failures:
    """One test stops the shared broker. The next fails, with one stack and two messages, or hangs."""
    if conditions.job != LINUX or not conditions.has_landed("shared_queue"):
        return
    neighbours = set(pairwise(conditions.order))
    for test, chance in zip(ERRORS["worker_reset"].tests, (0.42, 0.04, 0.04), strict=True):
        if ("test_shuts_down_on_sigterm", test) in neighbours and conditions.by_chance(chance):
            errors = ["worker_reset", "worker_short_read", "worker_hang"]
            error = conditions.random.choices(errors, weights=[4, 3, 3])[0]
            if test not in ERRORS[error].tests:
                error = "worker_reset"
            yield test, error


def shared_sandbox(conditions: Conditions) -> Failures:
    """Four tests need a payment sandbox that other runs use too, and lately use far more."""
    if conditions.job != LINUX:
        return
    if conditions.has_landed("live_sandbox"):
        chance = 0.4 if conditions.others_running else 0.005
    else:
        chance = 0.015 if conditions.others_running else 0
    if conditions.by_chance(chance):
        yield from _fail_all_tests("sandbox_busy")


def thumbnail_race(conditions: Conditions) -> Failures:
    """A race that also logs a destructor's error. Weeks after its fix, one of its tests fails a new way."""
    if conditions.job == LINUX and not conditions.has_landed("pool_fix") and conditions.by_chance(0.12):
        yield from _fail_all_tests("empty_thumbnail")
    if conditions.job == LINUX and conditions.has_landed("new_decoder") and conditions.by_chance(0.05):
        yield from _fail_likeliest_test("truncated_image")


def port_clash(conditions: Conditions) -> Failures:
    """Two jobs on one host want the same port, and one times out in either of two places."""
    if conditions.shares_host and conditions.by_chance(0.28):
        yield from _fail_likeliest_test(
            conditions.random.choice(["server_start", "server_start", "server_reload"])
        )


def empty_row(conditions: Conditions) -> Failures:
    """One bug with an exception for each system, so two clusters that are worth merging."""
    if conditions.job != END_TO_END and conditions.by_chance(0.01):
        yield from _fail_likeliest_test("scores_not_finite" if conditions.job == LINUX else "scores_divide")


def locked_file(conditions: Conditions) -> Failures:
    """Windows refuses to replace a file that is still open."""
    if conditions.job == WINDOWS and conditions.by_chance(0.032):
        yield from _fail_likeliest_test("file_in_use")


def slow_index(conditions: Conditions) -> Failures:
    """The search index lags. The test is retried inside the job, so no build is ever red."""
    if conditions.job != END_TO_END and conditions.by_chance(0.015):
        yield from _fail_likeliest_test("index_lag")


def stock_race(conditions: Conditions) -> Failures:
    """A race that was fixed too recently for its clean runs to prove the fix."""
    if conditions.job == LINUX and not conditions.has_landed("stock_fix") and conditions.by_chance(0.05):
        yield from _fail_likeliest_test("oversold")


def _fail_all_tests(error: str) -> Failures:
    for test in ERRORS[error].tests:
        yield test, error


def _fail_likeliest_test(error: str) -> Failures:
    yield ERRORS[error].tests[0], error


FLAKES: Sequence[Callable[[Conditions], Failures]] = (
    leaky_shutdown,
    shared_sandbox,
    thumbnail_race,
    port_clash,
    empty_row,
    locked_file,
    slow_index,
    stock_race,
)
