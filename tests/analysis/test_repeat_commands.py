import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.identity import from_parts, from_pytest
from analysis.repeat_commands import repeat_command
from analysis.results import Cause, TestName
from analysis.stats.kinds import likely_kind

SUITE = """
import pytest

seen = []

@pytest.mark.parametrize("word", ["it's $(touch pwned)", "other"])
def test_victim(word):
    open("ran", "a").write(word + "\\n")
    assert not seen

def test_polluter():
    seen.append(1)
"""


def words(command):
    return shlex.split(command.partition("; do ")[2].removesuffix(" || break; done"))


def test_the_command_really_repeats_one_test_and_stops_at_its_failure(tmp_path):
    (tmp_path / "test_a.py").write_text(SUITE)
    victim = from_pytest("test_a.py::test_victim[it's $(touch pwned)]")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(command):
        environment = {"PATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return subprocess.run(
            ["sh", "-c", command], cwd=tmp_path, env=environment, capture_output=True
        ).stdout

    assert run(repeat_command(victim, 2)).count(b"1 passed") == 2
    assert run(repeat_command(victim, 5, [from_pytest("test_a.py::test_polluter")])).count(b"1 failed") == 1
    assert (tmp_path / "ran").read_text() == "it's $(touch pwned)\n" * 3
    assert not (tmp_path / "pwned").exists()


@pytest.mark.parametrize(
    ("runner", "classname", "title", "expected"),
    [
        ("unittest", "shop.tests.Cart", "test_add", "shop.tests.Cart.test_add"),
        ("maven", "shop.CartTest", "adds(int)[2]", "-Dtest=shop.CartTest#adds"),
        ("gradle", "shop.CartTest", "adds()", "--tests=shop.CartTest.adds"),
        ("gradle", "shop.CartTest", "adds an item", "--tests=shop.CartTest"),
        ("go", "example.com/shop", "TestAdd/a+b", r"-run=^TestAdd$/^a\+b$"),
        ("cargo", "", "tests::adds", "tests::adds"),
        ("go", "example.com/shop", "TestCart/Cart adds", "-ginkgo.focus=Cart adds"),
        ("cargo", "", "src/lib.rs - total (line 1)", "--doc"),
        ("node", "", "/home/runner/work/shop/shop/test/tax.test.js", "test/tax.test.js"),
        ("nextest", "shop", "tests::adds", "tests::adds"),
        ("jest", "", "Cart › adds (2)", r"--testNamePattern=Cart.*adds \(2\)"),
        ("vitest", "a.test.js", "Cart > adds", "--testNamePattern=Cart.*adds"),
        ("mocha", "Cart", "adds", "--grep=adds"),
        ("node", "Cart", "adds", "--test-name-pattern=adds"),
        ("playwright", "a.spec.js", "cart › adds", "--grep=cart.*adds"),
        ("rspec", "", "Cart adds", "--example=Cart adds"),
        ("minitest", "CartTest", "test_add", "--name=/^(test_add)$/"),
        ("phpunit", "Shop.CartTest", "testAdd with data set #1", r"--filter=/(?:Shop\\CartTest::testAdd)\b/"),
        ("dotnet", "Shop.CartTests", "Adds(n: 2)", "FullyQualifiedName~Shop.CartTests.Adds"),
        ("ctest", "", "cart.adds", r"^(cart\.adds)$"),
        ("gtest", "Cart", "Adds", r"^(Cart\.Adds)$"),
    ],
)
def test_each_runner_is_told_which_test(runner, classname, title, expected):
    assert expected in words(repeat_command(from_parts(classname, title, runner=runner), 10))


def test_an_unknown_runner_gets_no_command():
    assert repeat_command(from_parts("a", "b"), 10) is None


def test_a_masked_parameter_runs_all_of_the_tests_parameters():
    test = from_pytest("test_a.py::test_x[<Cart object at 0x7f3a9c2b1d40>]")
    assert words(repeat_command(test, 1)) == ["pytest", "test_a.py::test_x", "-rA"]


@given(st.text("a-@;'\"$`\\ |&", min_size=1))
def test_any_name_stays_one_word_and_no_option(name):
    [_, word, _] = words(repeat_command(TestName(name, name, runner="pytest"), 1))
    assert word.endswith(name)
    assert word[0] not in "-@"


@pytest.mark.parametrize(
    ("cause", "error", "kind"),
    [
        (Cause.TEST, "OSError: [Errno 98] Address already in use", "port"),
        (Cause.TEST, "java.net.ConnectException: Connection timed out", "network"),
        (Cause.TEST, "TimeoutError: no reply", "timeout"),
        (Cause.TEST, "Error: EMFILE: too many open files", "resource"),
        (Cause.TEST, "IntegrityError: UNIQUE constraint failed: shop_user.name", "ordering"),
        (Cause.OOM, "Killed", "resource"),
        (Cause.TEST, "KeyError: 'report'", None),
    ],
)
def test_the_kind_is_read_from_the_error(cause, error, kind):
    assert likely_kind(cause, error) == kind
