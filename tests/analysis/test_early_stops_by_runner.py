"""Each runner's and build tool's own signs that tests were left out, or that more than tests failed."""

import subprocess
import sys

import pytest

from analysis.results import EarlyStop
from tests.analysis.logs.jobs import session
from tests.analysis.test_early_stops import printed, read_red_step, read_xml

UNITTEST_SUITE = """
import unittest

class CartTests(unittest.TestCase):
    def test_adds(self): pass
    def test_pays(self): self.fail("no reply")
    def test_ships(self): pass
"""
PYTEST = session(passed=["test_add"], failed=["test_pay"])
CTEST = printed("incomplete/ctest-stop.log")
MAVEN_SKIPPED = printed("incomplete/maven-skipped-module.log")
MAVEN_WHOLE = MAVEN_SKIPPED.replace("SKIPPED", "SUCCESS [  1.000 s]")
# The rest are written, after what these tools print in public logs.
DOTNET = """\
Starting test execution, please wait...
  Failed Shop.Tests.CartTests.Pays [12 ms]
  Error Message:
   no reply

Failed!  - Failed:     1, Passed:     2, Skipped:     0, Total:     3, Duration: 40 ms
"""
DOTNET_CRASH = "The active test run was aborted. Reason: Test host process crashed\n\nTest Run Aborted.\n"
DOTNET_COMPILER = "/src/Web.Tests/Ship.cs(9,5): error CS1002: ; expected [/src/Web.Tests/Web.Tests.csproj]\n"
FAILING_TESTS = (
    "Execution failed for task ':test'.\n> There were failing tests. See the report at: index.html"
)
EXECUTOR_DIED = """\
Execution failed for task ':test'.
> Process 'Gradle Test Executor 1' finished with non-zero exit value 1"""
NX_NOT_RUN = "\nTasks not run because their dependencies failed or --nx-bail=true:\n\n- web:test\n"


def gradle(*reasons):
    lines = [
        "> Task :test FAILED",
        "",
        "CartTest > pays() FAILED",
        "    java.io.IOException at CartTest.java:5",
    ]
    lines += ["", "3 tests completed, 1 failed", ""]
    for reason in reasons:
        lines += ["* What went wrong:", reason, ""]
    return "\n".join([*lines, "BUILD FAILED in 7s"])


def turbo(failed):
    summary = f" Tasks:    2 successful, 5 total\nCached:    0 cached, 5 total\nFailed:    {failed}"
    return f"{PYTEST}\n\n{summary}\n\n ERROR  run failed: command  exited (1)"


def nx(*failed):
    return PYTEST + "\n\nFailed tasks:\n\n" + "\n".join(f"- {task}" for task in failed)


STOPS = {
    "AVA's option in package.json": ("npm test", printed("incomplete/ava-fail-fast.log")),
    "AVA's timeout": ("npx ava", printed("incomplete/ava-timeout.log")),
    "CTest": ("make test", CTEST),
    "GoogleTest's crash": ("./cart_test", printed("incomplete/gtest-crash.log")),
    "GoogleTest's option": ("./cart_test --gtest_fail_fast", printed("incomplete/gtest-fail-fast.log")),
    "GoogleTest's variable": ("GTEST_FAIL_FAST=1 ./cart_test", printed("incomplete/gtest-fail-fast.log")),
    "Gradle's option": ("./gradlew test --fail-fast", gradle(FAILING_TESTS)),
    "Gradle's crash": ("./gradlew test", gradle(EXECUTOR_DIED)),
    "Jasmine": ("npx jasmine --fail-fast", printed("incomplete/jasmine-fail-fast.log")),
    "Maven's skipped module": ("mvn test", MAVEN_SKIPPED),
    "Maven's crashed fork": ("mvn test", printed("incomplete/maven-crashed-fork.log")),
    "Minitest's interruption": ("rake test", printed("incomplete/minitest-interrupted.log")),
    "Minitest's option": ("bin/rails test --fail-fast", printed("runners/minitest/default.log")),
    "Rails's short option": ("bin/rails test -f", printed("runners/minitest/default.log")),
    ".NET": ("dotnet test", DOTNET + DOTNET_CRASH),
    "Nx": ("npx nx run-many -t test", PYTEST + NX_NOT_RUN),
}
POSSIBLE_STOPS = {
    "a quiet Maven": ("mvn -q test", printed("incomplete/maven-quiet.log")),
    "Gradle with two projects": ("./gradlew test", "> Task :web:classes\n" + gradle(FAILING_TESTS)),
    "pnpm": ("pnpm -r test", f"{PYTEST}\n ERR_PNPM_RECURSIVE_RUN_FIRST_FAIL  cart@1.0.0 test: `pytest`"),
    "Turborepo": ("turbo test", turbo("@shop/cart#test")),
    "a second command": ("pytest tests/unit && pytest tests/integration", PYTEST),
}
WHOLE_RUNS = {
    "AVA": ("npx ava", printed("runners/ava/default.log")),
    "CTest": ("ctest --stop-on-failure", CTEST.replace("/3 Test", "/2 Test")),
    "GoogleTest": ("./cart_test", printed("runners/gtest/default.log")),
    "Gradle": ("./gradlew test --continue", gradle(FAILING_TESTS)),
    "Jasmine": ("npx jasmine", printed("runners/jasmine/default.log")),
    "Maven": ("mvn -fae test", MAVEN_WHOLE),
    "Maven's project named forklift": (
        "mvn -fae test",
        MAVEN_WHOLE.replace("project cart", "project forklift"),
    ),
    "Minitest": ("rm -f log/test.log; bin/rails test", printed("runners/minitest/default.log")),
    ".NET": ("dotnet test", DOTNET),
    "Nx": ("npx nx run-many -t test", nx("cart:test", "web:e2e", "api:test:unit")),
    "two commands that both ran": ("pytest a && pytest b", f"{session(passed=['test_tax'])}\n{PYTEST}"),
    "a runner that is installed first": ("pip install pytest && pytest", PYTEST),
}
BESIDE_THE_TESTS = {
    "Gradle's checkstyle": (
        gradle(FAILING_TESTS, "Execution failed for task ':checkstyleTest'."),
        "checkstyle",
    ),
    "Gradle's coverage": (
        gradle("Execution failed for task ':web:jacocoTestCoverageVerification'.", FAILING_TESTS),
        "jacoco",
    ),
    "Gradle's crash": (gradle(EXECUTOR_DIED), "Gradle Test Executor"),
    "a .NET project that doesn't compile": (DOTNET_COMPILER + DOTNET, "CS1002"),
    "AVA's timeout": (printed("incomplete/ava-timeout.log"), "timeout"),
    "Turborepo's linter": (turbo("@shop/cart#test, @shop/web#lint"), "@shop/web#lint"),
    "Nx's build": (nx("cart:test", "test-utils:build"), "test-utils:build"),
}


@pytest.mark.parametrize("name", STOPS)
def test_a_runner_certainly_stopped(name):
    command, output = STOPS[name]
    parsed = read_red_step(output, command)
    assert (parsed.early_stop, parsed.others_passed) == (EarlyStop.CERTAIN, False)


@pytest.mark.parametrize("name", POSSIBLE_STOPS)
def test_a_tool_that_gives_up_at_a_failure_may_have_left_tests_out(name):
    command, output = POSSIBLE_STOPS[name]
    parsed = read_red_step(output, command)
    assert (parsed.early_stop, parsed.others_passed) == (EarlyStop.POSSIBLE, False)
    assert [bool(failure.test) for failure in parsed.failures] == [True]


@pytest.mark.parametrize("name", WHOLE_RUNS)
def test_a_whole_run_with_a_failure_is_no_stop(name):
    command, output = WHOLE_RUNS[name]
    parsed = read_red_step(output, command)
    assert parsed.early_stop is EarlyStop.NO
    assert {bool(failure.test) for failure in parsed.failures} == {True}


@pytest.mark.parametrize(
    ("option", "early_stop"),
    [("-v", EarlyStop.NO), ("-f", EarlyStop.CERTAIN), ("--failfast", EarlyStop.CERTAIN)],
)
def test_unittest(tmp_path, option, early_stop):
    (tmp_path / "test_cart.py").write_text(UNITTEST_SUITE)
    done = subprocess.run(
        [sys.executable, "-m", "unittest", option], cwd=tmp_path, capture_output=True, text=True
    )
    assert read_red_step(done.stderr, f"python -m unittest {option}").early_stop is early_stop


@pytest.mark.parametrize("name", BESIDE_THE_TESTS)
def test_another_failed_task_does_not_hide_behind_a_failed_test(name):
    output, message = BESIDE_THE_TESTS[name]
    failed_test, other = read_red_step(output).failures
    assert failed_test.test
    assert other.test is None
    assert message in other.message


def test_a_quick_test_in_a_browser_is_not_taken_for_vitests_bail():
    """Browsers round their clock to a tenth of a millisecond."""
    cases = '<testcase name="pays" time="0.0031999998"><failure/></testcase><testcase name="ships" time="0"/>'
    parsed = read_xml(f'<testsuites name="vitest tests"><testsuite>{cases}</testsuite></testsuites>')
    assert parsed.early_stop is EarlyStop.NO
