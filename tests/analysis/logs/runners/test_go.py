"""go test, gotestsum and Ginkgo, beyond the fixtures. Written, not captured from a run."""

from analysis.grouping import compute_signature
from analysis.results import Cause
from tests.analysis.logs.jobs import blamed, tries
from tests.analysis.logs.runners.samples import failed, flaked, green, hung, printed, red

FAILING = "--- FAIL: TestAdds (0.25s)\n    cart_test.go:9: got 2\nFAIL\nFAIL⇥shop/cart⇥0.3s\n"
UNBUILT = "# shop/tax\ntax/tax.go:3:9: undefined: rate\nFAIL⇥shop/tax [build failed]\n"


def test_packages_that_all_end_vouch_for_their_unnamed_tests():
    reading = red(f"ok  ⇥shop/tax⇥0.1s⇥coverage: 80.0% of statements\n{FAILING}FAIL")

    assert (failed(reading), reading.seconds) == (["shop.cart TestAdds"], [0.25])
    assert reading.others_passed


def test_cached_results_are_no_tries():
    reading = green("=== RUN   TestAdds\n--- PASS: TestAdds (0.00s)\nPASS\nok  ⇥shop/cart⇥(cached)")

    assert (reading.tests, reading.others_passed) == ([], False)


def test_a_package_that_does_not_compile_is_the_cause_or_stands_beside_the_failed_tests():
    assert failed(red(UNBUILT)) == [Cause.BUILD]
    assert {"shop.cart TestAdds", "shop.tax TestMain"} <= set(failed(red(UNBUILT + FAILING)))
    assert not red(UNBUILT + FAILING).others_passed


def test_counted_runs_are_no_retries():
    runs = "=== RUN   TestA\n--- FAIL: TestA (0.00s)\n=== RUN   TestA\n--- PASS: TestA (0.00s)\n"

    assert tries(red(f"{runs}FAIL⇥shop/cart⇥0.3s")) == {"TestA": "FAILED PASSED"}


def test_parallel_tests_keep_their_own_output():
    reading = red("""
        === RUN   TestA
        === RUN   TestB
        === NAME  TestA
            a_test.go:3: of A
        === NAME  TestB
            b_test.go:3: of B
        no line end--- FAIL: TestB (0.00s)
        --- FAIL: TestA (0.00s)
        FAIL⇥shop/cart⇥0.3s""")

    assert {f.test.title: f.text.strip() for f in reading.failures} == {
        "TestA": "a_test.go:3: of A",
        "TestB": "b_test.go:3: of B",
    }


def test_a_timeout_fails_the_tests_that_go_says_were_running():
    reading = red("""
        panic: test timed out after 10m0s
        ⇥running tests:
        ⇥⇥TestPays (10m0s)
        ⇥⇥TestPays/by_card (9m59s)

        goroutine 5 [running]:
        FAIL⇥shop/cart⇥600.1s""")

    assert failed(reading) == ["shop.cart TestPays/by_card"]
    assert not reading.others_passed


def test_a_crash_spares_the_subtests_that_came_before():
    runs = "=== RUN   TestA\n=== RUN   TestA/first\n=== RUN   TestA/second\n"

    reading = red(f"{runs}fatal error: concurrent map writes\nFAIL⇥shop/cart⇥0.3s")

    assert tries(reading) == {"TestA/second": "FAILED"}


def test_a_race_report_belongs_to_the_test_named_after_it():
    race = "=====\nWARNING: DATA RACE\nWrite at 0x00c000012345 by goroutine 8:\n=====\n"

    assert "DATA RACE" in red(race + FAILING).failures[0].text


def test_a_hang_blames_the_test_that_has_not_ended():
    reading = hung(
        "=== RUN   TestA\n=== PAUSE TestA\n=== RUN   TestB\n=== CONT  TestA\n--- PASS: TestA (0.00s)"
    )

    assert blamed(reading) == [("TestB", Cause.TIMEOUT)]


def gotestsum(*failures, runs):
    entries = "".join(f"=== FAIL: {name} (0.00s)\n    cart_test.go:9: got 2\n\n" for name in failures)
    return f"DONE 9 tests, 2 failures in 1s\n\n=== Failed\n{entries}DONE {runs} runs, 11 tests in 2s"


def test_a_failure_that_gotestsum_does_not_repeat_passed_on_its_rerun():
    reading = red(gotestsum("cart TestA", "cart TestB", "cart TestB (re-run 1)", runs=2))

    assert tries(reading) == {"TestA": "RETRIED PASSED", "TestB": "RETRIED FAILED"}


def test_a_test_that_skips_itself_on_its_rerun_is_no_flake():
    reading = red(
        "=== Skipped\n=== SKIP: cart TestA (0.00s)\n"
        "=== Failed\n=== FAIL: cart TestA (0.00s)\nDONE 2 runs, 2 tests"
    )

    assert tries(reading) == {"TestA": "FAILED"}


def test_a_subtest_did_not_pass_if_its_parent_failed_first():
    reading = red(gotestsum("cart TestA/b", "cart TestA", "cart TestA (re-run 1)", runs=2))

    assert flaked(reading) == []


def test_gotestsum_passing_go_tests_lines_through_counts_each_try_once():
    def run(verdict, ending):
        return f"=== RUN   TestA\n--- {verdict}: TestA (0.00s)\n{ending}⇥shop/cart⇥0.1s\n"

    reading = green(
        f"{run('FAIL', 'FAIL')}DONE 1 tests, 1 failure in 1s\n{run('PASS', 'ok  ')}"
        "=== Failed\n=== FAIL: cart TestA (0.00s)\nDONE 2 runs, 2 tests, 1 failure in 2s"
    )

    assert (tries(reading), flaked(reading)) == ({"TestA": "RETRIED PASSED"}, ["shop.cart TestA"])


def test_gotestsums_quiet_format_names_tests_only_in_its_summary():
    reading = red(
        "FAIL⇥shop/cart⇥0.1s\n=== Failed\n=== FAIL: cart TestA (0.00s)\nDONE 3 tests, 1 failure in 1s"
    )

    assert failed(reading) == ["cart TestA"]


def test_a_compile_error_under_gotestsum_is_no_test():
    summary = "=== Failed\n=== FAIL: tax  (0.00s)\nFAIL⇥shop/tax [build failed]\n\n=== Errors\n"

    reading = red(f"{summary}tax/tax.go:3:9: undefined: rate\n\nDONE 3 tests, 1 failure, 1 error in 1s")

    assert failed(reading) == [Cause.BUILD]


def test_ginkgo_specs_fail_alike_in_both_versions():
    (old,) = red(printed("ginkgo/default.log")).failures
    (new,) = red("""
        Running Suite: Cart Suite - /home/runner/work/shop/shop
        ------------------------------
        • [FAILED] [0.001 seconds]
        Cart [It] applies a discount
        /home/runner/work/shop/shop/cart_test.go:17

          [FAILED] Expected
              <int>: 10
          to equal
              <int>: 9
          In [It] at: /home/runner/work/shop/shop/cart_test.go:17 @ 01/06/26 08:12:35.775
        ------------------------------

        Summarizing 1 Failure:
          [FAIL] Cart [It] applies a discount
          /home/runner/work/shop/shop/cart_test.go:17

        --- FAIL: TestCart (0.00s)
        FAIL

        Ginkgo ran 1 suite in 1.2s""").failures

    assert old.test.title == new.test.title == "TestCart/Cart applies a discount"
    assert compute_signature(old).fingerprint == compute_signature(new).fingerprint


def test_a_result_that_a_test_only_logged_is_no_test():
    logged = "=== RUN   TestRuns\n    run_test.go:9: output:\n        --- FAIL: TestInner (0.00s)\n"

    assert failed(red(f"{logged}--- PASS: TestRuns (0.00s)\n{FAILING}")) == ["shop.cart TestAdds"]


def test_a_pass_with_a_huge_name_goes_unnamed():
    passes = "".join(f"--- PASS: Test{name} (0.00s)\n" for name in ("Adds", "s" * 600))
    reading = green(f"=== RUN   TestAdds\n{passes}ok  ⇥shop/cart⇥0.1s")

    assert (tries(reading), reading.others_passed) == ({"TestAdds": "PASSED"}, True)
