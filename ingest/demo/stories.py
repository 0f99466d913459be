"""When each of the simulated shop's flakes strikes. Flakeboard is told none of this, and has to find it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from random import Random

from ingest.demo.content import ERRORS
from ingest.demo.schedule import LANDED

LINUX, WINDOWS, END_TO_END = "test (ubuntu-latest)", "test (windows-latest)", "e2e"
# Beside the newest pull request's own bug.
NEWEST_FLAKES = {
    LINUX: ("test_resizes_a_whole_album", "truncated_image"),
    WINDOWS: ("test_pdf_replaces_the_draft", "file_in_use"),
}
# The tests whose owners named the commit that fixed them.
NAMED_FIXES = {
    "test_resizes_a_whole_album": "pool_fix",
    "test_regenerates_missing_sizes": "pool_fix",
    "test_two_buyers_cannot_take_the_last_item": "stock_fix",
}

Strikes = Iterator[tuple[str, str]]  # a test's name, and its error's


@dataclass(frozen=True)
class Conditions:
    """What one job runs under."""

    job: str
    age: int
    order: Sequence[str]  # its tests' names
    others_running: bool
    shares_host: bool
    random: Random

    def has(self, landmark: str) -> bool:
        return self.age <= LANDED[landmark]

    def by_chance(self, chance: float) -> bool:
        return self.random.random() < chance


def leaky_shutdown(now: Conditions) -> Strikes:
    """One test stops the shared broker. The next fails, with one stack and two messages, or hangs."""
    if now.job != LINUX or not now.has("shared_queue"):
        return
    neighbours = set(pairwise(now.order))
    for test, chance in zip(ERRORS["worker_reset"].tests, (0.42, 0.04, 0.04), strict=True):
        if ("test_shuts_down_on_sigterm", test) in neighbours and now.by_chance(chance):
            error = now.random.choices(["worker_reset", "worker_short_read", "worker_hang"], [4, 3, 3])[0]
            yield test, error if test in ERRORS[error].tests else "worker_reset"


def shared_sandbox(now: Conditions) -> Strikes:
    """Four tests need a payment sandbox that other runs use too, and lately use far more."""
    when_busy, when_quiet = (0.4, 0.005) if now.has("live_sandbox") else (0.015, 0)
    if now.job == LINUX and now.by_chance(when_busy if now.others_running else when_quiet):
        yield from ((test, "sandbox_busy") for test in ERRORS["sandbox_busy"].tests)


def thumbnail_race(now: Conditions) -> Strikes:
    """A destructor's error follows it. It is fixed, and weeks later one of its tests fails a new way."""
    if now.job == LINUX and not now.has("pool_fix") and now.by_chance(0.12):
        yield from ((test, "empty_thumbnail") for test in ERRORS["empty_thumbnail"].tests)
    if now.job == LINUX and now.has("new_decoder") and now.by_chance(0.05):
        yield from _first_test("truncated_image")


def port_clash(now: Conditions) -> Strikes:
    """Two jobs on one host want the same port, and one times out in either of two places."""
    if now.shares_host and now.by_chance(0.28):
        yield from _first_test(now.random.choice(["server_start", "server_start", "server_reload"]))


def empty_row(now: Conditions) -> Strikes:
    """One bug with an exception for each system, so two clusters that are worth merging."""
    if now.job != END_TO_END and now.by_chance(0.01):
        yield from _first_test("scores_not_finite" if now.job == LINUX else "scores_divide")


def locked_file(now: Conditions) -> Strikes:
    if now.job == WINDOWS and now.by_chance(0.032):
        yield from _first_test("file_in_use")


def slow_index(now: Conditions) -> Strikes:
    """Retries hide it, so no build is ever red."""
    if now.job != END_TO_END and now.by_chance(0.015):
        yield from _first_test("index_lag")


def stock_race(now: Conditions) -> Strikes:
    """Fixed too lately for its clean runs to prove it."""
    if now.job == LINUX and not now.has("stock_fix") and now.by_chance(0.05):
        yield from _first_test("oversold")


def _first_test(error: str) -> Strikes:
    yield ERRORS[error].tests[0], error


STORIES: Sequence[Callable[[Conditions], Strikes]] = (
    leaky_shutdown,
    shared_sandbox,
    thumbnail_race,
    port_clash,
    empty_row,
    locked_file,
    slow_index,
    stock_race,
)
