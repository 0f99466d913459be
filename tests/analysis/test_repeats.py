import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.identity import from_parts, from_pytest
from analysis.repeats.counting import RepeatCounts
from analysis.repeats.luck import CommitRepeats, Place
from analysis.repeats.reading import Execution, Result, WantedTest, read_repeat
from analysis.stats.rates import LUCK, Rate
from tests.builders import KEY_ERROR, SKIP, TIMEOUT, junit

PAY = WantedTest([from_pytest("tests/test_shop.py::test_pay").key])
GO_PAY = WantedTest([from_parts("example.com/shop", "TestPay", runner="go").key])


def pytest_output(totals, passed=(), **failed):
    lines = [" test session starts ".center(80, "="), "collected 2 items", ""]
    if failed:
        lines.append(" FAILURES ".center(80, "="))
    for name, text in failed.items():
        lines += [f" {name} ".center(80, "_"), text]
    lines.append(" short test summary info ".center(80, "="))
    lines += [f"PASSED tests/test_shop.py::{name}" for name in passed]
    lines += [f"FAILED tests/test_shop.py::{name}" for name in failed]
    return "\n".join([*lines, f" {totals} in 0.10s ".center(80, "="), ""])


@pytest.fixture
def read(tmp_path):
    def read(output, status=0, wanted=None, **fields):
        (tmp_path / "log").write_text(output)
        return read_repeat(Execution(tmp_path / "log", status, **fields), wanted)

    return read


PASSES = pytest_output("1 passed", ["test_pay"])
FAILS = pytest_output("1 failed", test_pay=TIMEOUT)
GO_SKIPS = "=== RUN   TestPay\n--- SKIP: TestPay (0.00s)\nPASS\nok  \texample.com/shop\t0.002s\n"
GO_FINDS_NONE = "ok  \texample.com/shop\t0.002s [no tests to run]\n"
GO_FINDS_NONE_HERE = "testing: warning: no tests to run\nPASS\nok  \texample.com/shop\t0.010s\n"
GO_BROKEN = "# example.com/shop\n./pay.go:4:2: undefined: wait\nFAIL\texample.com/shop [build failed]\nFAIL\n"


@pytest.mark.parametrize(
    ("output", "status", "of_command", "of_test"),
    [
        (PASSES, 0, Result.PASSED, Result.PASSED),
        (FAILS, 1, Result.FAILED, Result.FAILED),
        (FAILS, 0, Result.FAILED, Result.FAILED),  # pytest || true
        (PASSES, -11, Result.FAILED, Result.FAILED),  # a crash on the way out
        (pytest_output("1 passed, 1 rerun", ["test_pay"]), 0, Result.FAILED, Result.FAILED),
        (
            pytest_output("1 failed, 1 passed", ["test_pay"], test_cart=KEY_ERROR),
            1,
            Result.FAILED,
            Result.PASSED,
        ),
        (pytest_output("1 failed", test_cart=KEY_ERROR), 1, Result.FAILED, Result.NOT_RUN),
        (pytest_output("1 passed, 1 skipped", ["test_cart"]), 0, Result.PASSED, Result.NOT_RUN),
        (pytest_output("1 passed, 1 skipped"), 0, Result.PASSED, Result.UNREAD),
        (pytest_output("1 skipped"), 0, Result.NOT_RUN, Result.NOT_RUN),
        (pytest_output("1 xfailed"), 0, Result.NOT_RUN, Result.NOT_RUN),
        (pytest_output("no tests ran"), 4, Result.NOT_RUN, Result.NOT_RUN),
        (
            "\nno tests ran in 0.00s\nERROR: file or directory not found: a.py\n",
            4,
            Result.NOT_RUN,
            Result.NOT_RUN,
        ),
        ("\n3 deselected in 0.01s\n", 5, Result.NOT_RUN, Result.NOT_RUN),
        (
            "Test Suites: 1 skipped, 0 of 1 total\nTests:       3 skipped, 3 total\n",
            0,
            Result.NOT_RUN,
            Result.NOT_RUN,
        ),
        ("", 0, Result.UNREAD, Result.UNREAD),
        ("", 3, Result.FAILED, Result.FAILED),
        ("\0\1\2", 3, Result.FAILED, Result.FAILED),
    ],
)
def test_only_a_pass_that_we_saw_counts_for_a_test(read, output, status, of_command, of_test):
    assert read(output, status).result is of_command
    assert read(output, status, PAY).result is of_test


@pytest.mark.parametrize(
    ("output", "status"), [(GO_SKIPS, 0), (GO_FINDS_NONE, 0), (GO_FINDS_NONE_HERE, 0), (GO_BROKEN, 1)]
)
def test_go_says_ok_or_fail_without_running_the_test(read, output, status):
    assert read(output, status).result is Result.NOT_RUN
    assert read(output, status, GO_PAY).result is Result.NOT_RUN


def test_an_unnamed_pass_counts_if_the_command_runs_nothing_else(read):
    alone = WantedTest(["spec.cart_spec Cart adds"], runs_alone=True)
    finished = "\n\nFinished in 0.002 seconds (files took 0.08 seconds to load)\n"
    assert read(f".{finished}1 example, 0 failures\n", 0, alone).result is Result.PASSED
    assert read(f"*{finished}1 example, 0 failures, 1 pending\n", 0, alone).result is Result.NOT_RUN


def test_a_report_names_what_the_output_does_not(read, tmp_path):
    report = tmp_path / "junit.xml"
    for result, expected in ((None, Result.PASSED), (SKIP, Result.NOT_RUN), (TIMEOUT, Result.FAILED)):
        report.write_bytes(junit({"test_pay": result}))
        assert read("BUILD SUCCESSFUL", 0, PAY, reports=[report]).result is expected


def test_a_run_that_we_ended_failed_whatever_it_printed(read):
    repeat = read(PASSES, 0, PAY, ended_because="It hung.")
    assert repeat.result is Result.FAILED
    assert [failure.message for failure in repeat.failures] == ["It hung."]


def test_each_way_of_failing_is_counted_and_keeps_its_first_log(read):
    runs = [
        read(PASSES),
        read(pytest_output("1 failed", test_pay=KEY_ERROR), 1),
        read(pytest_output("1 failed", test_pay=f"{TIMEOUT} on port 40417"), 1),
        read(pytest_output("2 failed", test_pay=f"{TIMEOUT} on port 51233", test_cart=KEY_ERROR), 1),
        read("", 3),
        read("", -9),
    ]
    counts = RepeatCounts()
    for number, repeat in enumerate(runs):
        counts.add(repeat, number)
    ways = [
        (way.example.test and way.example.test.title, way.count, way.log) for way in counts.ways_of_failing
    ]
    assert ways == [("test_pay", 2, 2), ("test_pay", 1, 1), ("test_cart", 1, 3), (None, 1, 4), (None, 1, 5)]
    assert counts.logs == {1, 2, 3, 4, 5}
    assert counts.failure_rate == (5, 6)


def repeats(passed=150, **fields):
    usual = {
        "failed": 0,
        "not_run": 0,
        "places": frozenset([Place.LAPTOP]),
        "old_rate": Rate(8, 100),
        "reproduced": Rate(0, 0),
        "has_failed_in_ci": False,
    }
    return CommitRepeats("a" * 40, passed, **usual | fields)


def test_enough_passes_show_a_fix():
    assert repeats().sentence == (
        "150 of 150 passed on this commit; at its old rate that would happen by luck under 1% of the time."
    )
    assert "a laptop may never show a flake that CI does" in repeats().caveat
    assert "showed the flake in 9 of 60" in repeats(reproduced=Rate(9, 60)).caveat


@pytest.mark.parametrize(
    ("counts", "words"),
    [
        (repeats(20), "by luck up to 43% of the time. It takes 110 clean runs"),
        (repeats(failed=1), "1 of 151 failed"),
        (repeats(not_run=1), "didn't run in the rest"),
        (repeats(has_failed_in_ci=True), "has failed on it in CI"),
        (repeats(old_rate=Rate(0, 0)), "no known flake"),
        (repeats(reproduced=Rate(2, 200)), "It takes 459 clean runs"),  # it is rarer on the laptop
    ],
)
def test_what_shows_no_fix(counts, words):
    assert not counts.shows_fix
    assert words in counts.sentence


@given(st.integers(1, 2000), st.integers(1, 50), st.integers(0, 500))
def test_a_fix_is_never_shown_by_passes_that_luck_explains(passed, flakes, clean):
    rate = Rate(flakes, flakes + clean)
    if repeats(passed, old_rate=rate).shows_fix:
        assert (1 - rate.value) ** passed < LUCK
