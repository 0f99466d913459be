"""What holds whichever tool wrote the log."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.grouping import compute_signature
from analysis.logs.runners.rules import BufferedOutput, PatternRunner, parse_counts, parse_duration
from analysis.logs.runners.table import RUNNERS
from analysis.results import Cause, Outcome
from tests.analysis.logs.jobs import EXIT, job, read, step
from tests.analysis.logs.runners.samples import LOGS, failed, flaked, green, hung, printed, red

RULED = [runner for runner in RUNNERS if issubclass(runner, PatternRunner)]
SAMPLES = sorted({sample for runner in RULED for rule in runner.rules.values() for sample in rule.samples})

# Tries that passed, failed and were skipped; passes on retry; and whether unnamed tests passed.
EXPECTED = {
    "ant/brief.log": (0, 5, 1, 0, False),
    "ant/plain.log": (2, 5, 1, 0, False),
    "ava/default.log": (0, 2, 0, 0, False),
    "cargo/default.log": (2, 4, 1, 0, False),
    "cargo/nextest.log": (3, 5, 0, 1, False),
    "cargo/nocapture.log": (2, 2, 1, 0, False),
    "cargo/quiet.log": (0, 2, 0, 0, False),
    "ctest/default.log": (1, 5, 1, 0, False),
    "ctest/output.log": (2, 9, 1, 1, False),
    "ctest/verbose.log": (1, 5, 1, 0, False),
    "dotnet/default.log": (0, 3, 1, 0, True),
    "dotnet/normal.log": (2, 3, 1, 0, False),
    "ginkgo/default.log": (0, 1, 0, 0, True),
    "go/default.log": (0, 6, 0, 0, False),
    "go/gotestsum.log": (0, 6, 0, 0, False),
    "go/json.log": (2, 6, 1, 0, False),
    "go/rerun.log": (3, 5, 0, 1, False),
    "go/verbose.log": (2, 6, 1, 0, False),
    "gradle/full.log": (2, 5, 1, 0, False),
    "gradle/short.log": (0, 5, 0, 0, False),
    "gtest/default.log": (2, 3, 1, 0, False),
    "jasmine/default.log": (0, 2, 0, 0, True),
    "jest/bail.log": (2, 3, 1, 0, False),
    "jest/default.log": (1, 5, 0, 1, False),
    "jest/github.log": (0, 4, 0, 0, False),
    "jest/verbose.log": (3, 5, 1, 1, False),
    "maven/default.log": (0, 5, 0, 0, False),
    "maven/rerun.log": (1, 5, 0, 1, True),
    "minitest/default.log": (0, 2, 0, 0, True),
    "minitest/spec.log": (1, 2, 1, 0, False),
    "minitest/verbose.log": (1, 2, 1, 0, False),
    "mocha/dot.log": (0, 4, 0, 0, False),
    "mocha/spec.log": (2, 4, 1, 0, False),
    "node/spec.log": (2, 4, 1, 0, False),
    "node/tap.log": (2, 4, 1, 0, False),
    "phpunit/default.log": (0, 4, 0, 0, True),
    "phpunit/stop.log": (0, 1, 0, 0, False),
    "phpunit/testdox.log": (0, 4, 0, 0, False),
    "playwright/dot.log": (1, 5, 0, 1, True),
    "playwright/github.log": (1, 5, 0, 1, True),
    "playwright/list.log": (2, 5, 2, 1, True),
    "rspec/documentation.log": (0, 3, 0, 0, False),
    "rspec/load-error.log": (0, 1, 0, 0, False),
    "rspec/progress.log": (0, 3, 0, 0, False),
    "tap/qunit.log": (1, 1, 0, 0, False),
    "tap/tape.log": (1, 1, 0, 0, False),
    "vitest/default.log": (2, 4, 1, 0, False),
    "vitest/projects.log": (3, 4, 1, 0, False),
    "vitest/verbose.log": (3, 4, 1, 0, False),
}


def passed(reading):
    return {
        t.key for t, outcome in zip(reading.tests, reading.outcomes, strict=True) if outcome == Outcome.PASSED
    }


@pytest.mark.parametrize("name", LOGS)
def test_each_try_is_counted_once_and_only_tests_are_blamed(name):
    reading = red(printed(name))

    assert (*reading.cases, len(flaked(reading)), reading.others_passed) == EXPECTED[name]
    assert all(failure.test for failure in reading.failures)


@pytest.mark.parametrize("name", LOGS)
def test_failures_are_not_held_against_a_step_that_passed(name):
    assert failed(green(printed(name))) == []


@pytest.mark.parametrize("name", LOGS)
def test_a_log_that_is_cut_short_invents_no_pass_or_flake(name):
    lines = printed(name).split("\n")
    whole = red("\n".join(lines))
    for end in range(1, len(lines), len(lines) // 6 + 1):
        cut = hung("\n".join(lines[:end]))

        assert set(flaked(cut)) <= set(flaked(whole))
        assert {key.split()[-1] for key in passed(cut)} <= {key.split()[-1] for key in passed(whole)}
        assert not cut.others_passed


def test_runners_that_share_a_step_leave_each_others_lines_alone():
    names = {name.partition("/")[0]: name for name in LOGS} | {"nextest": "cargo/default.log"}
    apart = [red(printed(name)) for name in names.values()]

    for order in (list(names.values()), list(names.values())[::-1]):
        together = red("\n".join(map(printed, order)))

        assert set(failed(together)) == {key for reading in apart for key in failed(reading)}
        assert together.cases == tuple(map(sum, zip(*(reading.cases for reading in apart), strict=True)))


@pytest.mark.parametrize(
    "name", ["go/verbose.log", "playwright/list.log", "cargo/nextest.log", "mocha/spec.log"]
)
def test_an_error_after_the_tests_is_kept_beside_their_failures(name):
    reading = red(printed(name) + "cp: error writing 'coverage.out': No space left on device")

    assert Cause.DISK in failed(reading)


@pytest.mark.parametrize(
    "name", ["mocha/spec.log", "node/spec.log", "vitest/default.log", "cargo/nextest.log"]
)
def test_an_error_inside_a_test_is_not_also_the_steps(name):
    reading = red(printed(name).replace("the cart is empty", "ENOSPC: No space left on device"))

    assert all(failure.test for failure in reading.failures)


@pytest.mark.parametrize("runner", RULED)
def test_each_sample_reaches_its_own_rule(runner):
    for rule in runner.rules.values():
        reached = [runner.rules[runner.joined.fullmatch(sample).lastindex] for sample in rule.samples]

        assert set(reached) == {rule}


@given(st.lists(st.sampled_from(SAMPLES) | st.text(" \t:()[]>#.-✓✖a1", max_size=12), max_size=80))
def test_any_mixture_of_runners_lines_is_read(lines):
    reading = red("\n".join([*SAMPLES, *lines]))

    assert len(reading.tests) == len(reading.outcomes) == len(reading.seconds)
    assert {f.test.key for f in reading.failures if f.test} <= {test.key for test in reading.tests}


@given(st.sampled_from(LOGS), st.randoms(use_true_random=False))
def test_lost_lines_invent_no_flake(name, random):
    lines = printed(name).split("\n")
    start = random.randrange(len(lines))

    damaged = red("\n".join(lines[:start] + lines[start + random.randint(1, 5) :]))

    assert all("stock" in key.lower() for key in flaked(damaged))


@pytest.mark.parametrize(
    ("text", "seconds"), [("12ms", 0.012), ("0.5 s", 0.5), ("1 m 2 s", 62), ("1.5m", 90), ("< 1 ms", 0.001)]
)
def test_durations_are_read_in_any_unit(text, seconds):
    assert parse_duration(text) == pytest.approx(seconds)


def test_a_missing_duration_is_not_zero():
    assert math.isnan(parse_duration("unknown"))


def test_counts_are_found_by_their_words():
    assert parse_counts("3 failed | 12 passed (15)") == {"failed": 3, "passed": 12}


def test_buffered_output_keeps_both_ends_within_bounds():
    held = BufferedOutput(1)
    for number in range(50_000):
        held.add(f"line {number}")

    assert (held.lines[0], held.lines[-1]) == ("line 0", "line 49999")
    assert len(held.lines) < 25_000


@pytest.mark.parametrize("name", LOGS)
def test_spaces_at_the_ends_of_lines_change_nothing(name):
    lines = job(step("make test", printed(name), EXIT)).split("\n")
    clean = read("\n".join(lines))
    assert read("".join(f"{line} \n" for line in lines[:-1])).failures == clean.failures

    filled = read("\n".join(line.ljust(200) for line in lines))
    assert (filled.tests, filled.outcomes) == (clean.tests, clean.outcomes)
    for failure, original in zip(filled.failures, clean.failures, strict=True):
        assert compute_signature(failure).fingerprint == compute_signature(original).fingerprint
