"""Maven and Gradle in versions that the fixtures don't cover. Written, not captured from a run."""

import pytest

from analysis.results import Cause
from tests.analysis.logs.jobs import blamed, tries
from tests.analysis.logs.runners.samples import failed, flaked, green, hung, printed, red

TRACE = "java.lang.AssertionError: too many items\n\tat shop.CartTest.holds(CartTest.java:19)\n"


def module(name, *lines, results="", totals="2, Failures: 1, Errors: 0, Skipped: 0"):
    return "\n".join(
        [
            "[INFO]  T E S T S",
            f"[INFO] Running {name}",
            f"[ERROR] Tests run: {totals}, Time elapsed: 0.1 s -- in {name}",
            *lines,
            f"[INFO] Results:\n{results}",
            f"[ERROR] Tests run: {totals}\n",
        ]
    )


@pytest.mark.parametrize(
    ("heading", "key"),
    [
        ("holds(shop.CartTest)  Time elapsed: 1,200.5 sec  <<< FAILURE!", "shop.CartTest holds"),
        ("[ERROR] holds  Time elapsed: 1,200.5 s  <<< FAILURE!", "shop.CartTest holds"),
        ("[ERROR] holds{int}[2]  Time elapsed: 1,200.5 s  <<< FAILURE!", "shop.CartTest holds(int)[2]"),
        (
            "[ERROR] shop.CartTest.holds(int)[2] -- Time elapsed: 1200.5 s <<< ERROR!",
            "shop.CartTest holds(int)[2]",
        ),
        (
            "[ERROR] shop.CartTest.holds[1.5](3)  Time elapsed: 1200.5 s  <<< ERROR!",
            "shop.CartTest holds[1.5](3)",
        ),
        ("[ERROR] shop.CartTest$Full.holds -- Time elapsed: 1200.5 s <<< ERROR!", "shop.CartTest.Full holds"),
        (
            "08:12:35,775 [ERROR] shop.CartTest.holds  Time elapsed: 1200.5 s  <<< ERROR!",
            "shop.CartTest holds",
        ),
    ],
)
def test_surefire_names_a_failed_test_in_many_ways(heading, key):
    reading = red(module("shop.CartTest", heading, TRACE, "what the next test logs"))

    assert failed(reading) == [key]
    assert reading.failures[0].text == TRACE.strip()
    assert reading.seconds == [1200.5]
    assert reading.others_passed


@pytest.mark.parametrize(
    "results",
    [
        "[ERROR] Failures: \n[ERROR]   CartTest>Base.holds:19->check:40 too many items",
        "Failed tests:   holds(shop.CartTest): too many items",
    ],
)
def test_surefires_results_stand_in_when_the_details_went_to_files(results):
    reading = red(module("shop.CartTest", results=results))

    assert failed(reading) == ["shop.CartTest holds"]
    assert reading.failures[0].text == "too many items"


def test_surefire_3_tells_of_a_flake_in_a_green_build():
    heading = "[ERROR] shop.CartTest.holds -- Time elapsed: 0.1 s <<< FAILURE!"
    results = """[WARNING] Flakes: \n[WARNING] shop.CartTest.holds
[ERROR]   Run 1: CartTest.holds:19 too many items
[ERROR]   Run 2: CartTest.holds:19 too many items
[INFO]   Run 3: PASS"""

    reading = green(module("shop.CartTest", heading, TRACE, heading, TRACE, results=results))

    assert tries(reading) == {"holds": "RETRIED RETRIED PASSED"}
    assert flaked(reading) == ["shop.CartTest holds"]


def test_testng_rows_that_pass_beside_a_failed_one_are_no_retries():
    heading = "[ERROR] holds(shop.CartTest)  Time elapsed: 0.1 s  <<< FAILURE!"
    results = """[ERROR] Failures: \n[ERROR] shop.CartTest.holds(shop.CartTest)
[ERROR]   Run 1: CartTest.holds:19 too many items
[INFO]   Run 2: PASS"""

    assert tries(red(module("TestSuite", heading, TRACE, results=results))) == {"holds": "FAILED"}


FAILING = module("shop.CartTest", "[ERROR] shop.CartTest.holds -- Time elapsed: 0.1 s <<< FAILURE!", TRACE)
PASSING = module("shop.TaxTest", totals="3, Failures: 0, Errors: 0, Skipped: 0")


def test_modules_that_maven_skipped_did_not_pass():
    assert red(PASSING + FAILING).others_passed
    assert not red(PASSING + FAILING + "[INFO] shop-web ................ SKIPPED").others_passed


def test_modules_built_in_parallel_blame_only_the_failed_test():
    started, rest = PASSING.split("[ERROR]", 1)

    reading = red(f"{started}{FAILING}[ERROR]{rest}")

    assert failed(reading) == ["shop.CartTest holds"]
    assert reading.others_passed


def test_a_crashed_fork_fails_the_class_that_it_was_running():
    reading = red(f"{PASSING}[ERROR] Crashed tests:\n[ERROR] shop.StockTest\n[ERROR] -> [Help 1]")

    assert blamed(reading) == [("shop.StockTest", Cause.TEST)]
    assert not reading.others_passed


def test_a_hang_under_surefire_blames_the_class():
    reading = hung(f"{PASSING}[INFO]  T E S T S\n[INFO] Running shop.StockTest")

    assert blamed(reading) == [("shop.StockTest", Cause.TIMEOUT)]


def build(*lines, verdict="FAILED", task="test"):
    ending = ["", "4 tests completed, 1 failed", *[f"> Task :{task} FAILED"] * (verdict == "FAILED")]
    return "\n".join([f"> Task :{task}", "", *lines, *ending, f"BUILD {verdict} in 7s"])


@pytest.mark.parametrize(
    ("line", "key"),
    [
        ("CartTest > holds() FAILED", "CartTest holds"),
        ("CartTest > WhenEmpty > holds() FAILED", "CartTest.WhenEmpty holds"),
        ("CartTest > holds(int) > [2] 2 FAILED", "CartTest [2] 2"),
        ("Gradle suite > Gradle test > shop.CartTest.holds FAILED", "CartTest holds"),
        ("Gradle Test Run :test > Gradle Test Executor 3 > CartTest > holds() FAILED", "CartTest holds"),
        ("shop.CartTest > holds[Pixel - 14] FAILED ", "CartTest holds[Pixel - 14]"),
        ("shop.CartTest\n\n  Test holds() FAILED (1.2s)", "CartTest holds"),
        ("  shop.CartTest\n\n    ✘ holds() (1.2s)", "CartTest holds"),
        ("shop.CartTest\n\n  Test holds() FAILED\n\nCartTest > holds() FAILED", "CartTest holds"),
    ],
)
def test_gradle_names_a_failed_test_in_many_ways(line, key):
    reading = red(build(line, "    java.lang.AssertionError at CartTest.java:19"))

    assert (failed(reading), reading.cases.failed) == ([key], 1)
    assert "holds" in reading.failures[0].test.name
    assert reading.failures[0].text.strip() == "java.lang.AssertionError at CartTest.java:19"
    assert reading.others_passed


def test_gradles_retry_is_a_flake_when_the_task_passes():
    reading = green(
        build(*["CartTest > holds() FAILED"] * 2, "CartTest > holds() PASSED", verdict="SUCCESSFUL")
    )

    assert tries(reading) == {"holds()": "RETRIED RETRIED PASSED"}


def test_namesakes_from_two_packages_are_no_retry():
    reading = red(build("CartTest > holds() FAILED", "CartTest > holds() PASSED"))

    assert (failed(reading), flaked(reading)) == (["CartTest holds"], [])


def test_a_pass_in_another_task_is_no_retry():
    reading = red(
        build("shop.CartTest > holds FAILED", "> Task :testOnJava21", "shop.CartTest > holds PASSED")
    )

    assert (failed(reading), flaked(reading)) == (["CartTest holds"], [])


def test_other_projects_may_not_have_run_after_a_failed_task():
    assert not red(
        "> Task :web:classes\n" + build("CartTest > holds() FAILED", task="core:test")
    ).others_passed


def test_gradle_names_the_running_test_when_it_logs_starts():
    reading = hung(
        "> Task :test\nCartTest > adds() STARTED\nCartTest > adds() PASSED\nCartTest > waits() STARTED"
    )

    assert blamed(reading) == [("waits()", Cause.TIMEOUT)]


def test_a_quiet_maven_names_its_failures_above_its_totals():
    reading = red("""
        [ERROR] Failures:
        [ERROR]   CartTest.total:9 expected: <1> but was: <2>
        [ERROR] Tests run: 2, Failures: 1, Errors: 0, Skipped: 0""")

    assert failed(reading) == ["CartTest total"]


def test_the_line_to_point_to_is_the_error_and_not_the_tests_name():
    excerpt = red(printed("maven/default.log")).failures[0].excerpt

    assert excerpt.text.split("\n")[excerpt.cause_line - excerpt.first_line].startswith("java.lang.")


@pytest.mark.parametrize("name", ["ant/plain.log", "ant/brief.log"])
def test_ant_names_tests_as_maven_does(name):
    assert sorted(failed(red(printed(name)))) == sorted(failed(red(printed("maven/default.log"))))
