"""Jest, Vitest, Mocha, Playwright and node:test, beyond the fixtures. Written, not captured from a run."""

import pytest

from analysis.results import Cause
from tests.analysis.logs.jobs import blamed, tries
from tests.analysis.logs.runners.samples import failed, flaked, green, hung, printed, red

JEST_FAILURE = """\
 FAIL   web  test/cart.test.ts (5.1 s)
  ● Cart › adds prices

    TypeError: total is not a function

      at Object.<anonymous> (test/cart.test.ts:4:5)

"""
JEST_TESTS = "Tests:       1 failed, 2 passed, 3 total\n"


def test_jests_closing_summary_repeats_no_failure():
    summary = f"Test Suites: 1 failed, 1 skipped, 1 passed, 2 of 3 total\n{JEST_TESTS}"

    reading = red(f"{JEST_FAILURE}Summary of all failing tests\n{JEST_FAILURE}{summary}")

    assert tries(reading) == {"adds prices": "FAILED"}
    assert reading.failures[0].test.file == "test/cart.test.ts"
    assert reading.others_passed


def test_files_that_jest_never_reached_did_not_pass():
    assert not red(f"{JEST_FAILURE}Test Suites: 1 failed, 1 of 3 total\n{JEST_TESTS}").others_passed


def test_a_jest_test_that_fails_after_its_retries_is_no_flake():
    retry = " LOGGING RETRY ERRORS  Cart > adds prices\n RETRY 1 \n\n    TypeError: total is not a function\n"

    assert tries(red(retry + JEST_FAILURE + JEST_TESTS)) == {"adds prices": "RETRIED FAILED"}


def test_jest_lists_tests_with_other_marks_on_windows():
    reading = green(
        f"PASS test\\cart.test.js\n  Cart\n    √ adds prices (13ms)\n    ✎ todo ships\n\n{JEST_TESTS}"
    )

    assert tries(reading) == {"adds prices": "PASSED", "ships": "SKIPPED"}
    assert reading.seconds[0] == pytest.approx(0.013)


def vitest(*lines, files="1 failed (1)", tests="2 failed | 1 passed (3)"):
    return "\n".join(
        ["> vitest run", " RUN  v4.0.9 /shop", *lines, f" Test Files  {files}", f"      Tests  {tests}"]
    )


def test_vitest_tests_that_share_an_error_each_get_it():
    reading = red(
        vitest(
            " ❯  web  test/cart.test.ts (3 tests | 2 failed) 9ms",
            "     × adds 2ms",
            "⎯⎯⎯ Failed Tests 2 ⎯⎯⎯",
            " FAIL   web  test/cart.test.ts > Cart > adds",
            " FAIL   web  test/cart.test.ts:9:3 > Cart > ships",
            "Error: no carrier",
            "⎯⎯⎯[1/2]⎯",
        )
    )

    assert {f.test.key: f.text for f in reading.failures} == {
        "test.cart.test.ts Cart adds": "Error: no carrier",
        "test.cart.test.ts Cart ships": "Error: no carrier",
    }
    assert reading.others_passed


def test_vitests_summary_may_overtake_its_errors():
    reading = red(
        vitest(" FAIL  a.test.ts > adds") + "\nError: no\n⎯⎯[1/2]⎯\n FAIL  a.test.ts > ships\n⎯⎯[2/2]⎯"
    )

    assert {f.test.title: f.text for f in reading.failures} == {"adds": "Error: no", "ships": ""}
    assert reading.others_passed


def test_vitest_tells_of_a_retry_in_a_green_run():
    reading = green(vitest(" ✓ test/a.test.ts > reserves 9ms (retry x2)", tests="1 passed (1)"))

    assert tries(reading) == {"reserves": "RETRIED RETRIED PASSED"}


def test_tests_that_vitest_bailed_out_of_did_not_pass():
    reading = red(vitest(" FAIL  test/a.test.ts > adds", "Error: no", tests="1 failed | 1 passed (20)"))

    assert failed(reading) == ["test.a.test.ts adds"]
    assert not reading.others_passed


def test_an_unhandled_error_does_not_hide_behind_a_failed_test():
    reading = red(
        vitest(
            " FAIL  test/a.test.ts > adds",
            "⎯⎯⎯ Unhandled Errors ⎯⎯⎯",
            "⎯⎯⎯ Unhandled Rejection ⎯⎯⎯",
            "Error: the socket closed",
            'This error originated in "test/b.test.ts" test file. It doesn\'t mean that it was thrown there.',
            "⎯⎯⎯⎯⎯⎯",
        )
    )

    assert {f.test.title: f.text for f in reading.failures} == {
        "adds": "",
        "test/b.test.ts": "Error: the socket closed",
    }


def test_vitests_list_names_the_failures_of_a_run_that_never_ended():
    reading = hung(printed("vitest/verbose.log").partition("⎯")[0])

    assert "test.cart.test.js Cart applies a discount" in failed(reading)


def mocha(*listed):
    failure = "  1) Cart adds prices:\n     Error: no\n      at Context.<anonymous> (test/cart.js:3:9)\n"
    return "\n".join(
        ["", "  Cart", *listed, "", "  1 passing (9ms)", "  1 failing", "", failure, "npm error"]
    )


def test_mocha_3_names_a_failure_on_one_line():
    reading = red(mocha("    1) adds prices", "    ✓ ships"))

    assert failed(reading) == ["Cart adds prices"]
    assert reading.failures[0].text.endswith("(test/cart.js:3:9)")


def test_a_mocha_suite_may_end_with_a_colon():
    reading = red(mocha("  !.").replace("1) Cart adds prices:", "1) Cart:\n       adds prices:"))

    assert failed(reading) == ["Cart: adds prices"]


def test_mocha_may_have_bailed_out_if_its_only_failure_came_last():
    assert red(mocha("  !.")).others_passed
    assert not red(mocha("  .!")).others_passed


def test_what_mochas_tests_print_is_no_suite_and_other_tools_ticks_are_no_tests():
    noise = ["  ✓ built in 2s", "  Cart", "Error: logged", "    at log (a.js:1:1)", "{", "  price: 3,", "}"]

    reading = red(mocha(*noise, "    ✓ ships", "    1) adds prices"))

    assert [test.key for test in reading.tests] == ["Cart ships", "Cart adds prices"]


def test_cypress_tells_of_its_attempts():
    reading = green("\n  Cart\n    (Attempt 1 of 3) adds\n    ✓ adds (90ms)\n\n  1 passing (2s)\nDone")

    assert tries(reading) == {"adds": "RETRIED PASSED"}


def test_a_cypress_test_that_fails_every_attempt_never_passed():
    assert tries(red(mocha("    (Attempt 1 of 2) adds prices", "    1) adds prices"))) == {
        "Cart adds prices": "FAILED"
    }


def playwright(*lines):
    return "\n".join(["Running 3 tests using 2 workers", *lines])


def test_a_failure_in_one_browser_is_not_excused_by_a_flake_in_another():
    reading = red(
        playwright(
            "  1) [webkit] › a.spec.ts:3:1 › pays › the card step ───\n\n    Error: declined\n",
            "  2) [firefox] › a.spec.ts:3:1 › pays ───\n\n    Error: too slow\n",
            "  1 failed\n    [webkit] › a.spec.ts:3:1 › pays ───",
            "  1 flaky\n    [firefox] › a.spec.ts:3:1 › pays ───",
            "  1 passed (3s)",
        )
    )

    assert (failed(reading), flaked(reading)) == (["a.spec.ts pays"], [])
    assert reading.failures[0].text == "Error: declined"


def test_tests_that_playwright_interrupted_neither_failed_nor_passed():
    reading = red(
        playwright(
            "  x  1 e2e\\a.spec.ts:3:1 › pays (1.2s)",
            "  x  2 e2e\\a.spec.ts:9:1 › ships (1.0m)",
            "  1 failed\n    e2e\\a.spec.ts:3:1 › pays ====",
            "  1 interrupted\n    e2e\\a.spec.ts:9:1 › ships ====",
            "  1 did not run",
        )
    )

    assert (tries(reading), reading.seconds) == ({"pays": "FAILED"}, [1.2])
    assert not reading.others_passed


def test_playwrights_line_reporter_names_the_running_test():
    reading = hung(
        playwright("[1/3] [chromium] › a.spec.ts:3:1 › pays", "[2/3] [chromium] › a.spec.ts:9:1 › ships")
    )

    assert blamed(reading) == [("ships", Cause.TIMEOUT)]


def test_newer_node_explains_failures_only_after_the_summary():
    reading = red("""
        ▶ Cart
          ✖ adds (1.5ms)
        ✖ Cart (2.5ms)
        ▶ Tax
          ✖ adds (0.5ms)
          ✖ rounds (0.7ms) # TODO
        ✖ Tax (1.9ms)
        ℹ tests 3

        ✖ failing tests:

        test at a.test.js:4:3
        ✖ adds (1.5ms)
          Error: no prices

        test at a.test.js:9:3
        ✖ adds (0.5ms)
          Error: no table
        """)

    assert {f.test.key: f.text for f in reading.failures} == {
        "Cart adds": "Error: no prices",
        "Tax adds": "Error: no table",
    }
    assert reading.cases == (0, 2, 1)


@pytest.mark.parametrize(("count", "vouches"), [("2 of 3 (1 FAILED) (skipped 1)", True), ("2 of 3", False)])
def test_karma_vouches_for_the_rest_once_all_have_run(count, vouches):
    browser = "Chrome Headless 120.0.6099.109 (Linux x86_64)"
    reading = red(f"""
        {browser}: Executed 1 of 3 SUCCESS (0 secs / 0.01 secs)
        {browser} Cart applies a discount FAILED
        ⇥Expected 10 to be 9.
        {browser}: Executed {count} (0.1 secs / 0.01 secs)""")

    assert (failed(reading), reading.others_passed) == (["Cart applies a discount"], vouches)
    assert reading.failures[0].text == "Expected 10 to be 9."


def test_bats_explains_a_failure_in_comments():
    reading = red("1..2\nok 1 adds prices\nnot ok 2 pays\n# (in test file cart.bats, line 9)")

    assert tries(reading) == {"adds prices": "PASSED", "pays": "FAILED"}
    assert reading.failures[0].text == "(in test file cart.bats, line 9)"


def test_jest_is_read_under_a_reporter_that_names_no_files():
    reading = red("..F\n  ● Cart › pays\n\n    declined\nTests:       1 failed, 2 passed, 3 total")

    assert failed(reading) == ["Cart pays"]
