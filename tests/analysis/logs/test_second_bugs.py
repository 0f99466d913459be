"""A second fault beside a known one must change the fingerprint. These logs are written, not captured."""

import pytest

from analysis.grouping import compute_signature
from tests.analysis.logs.jobs import EXIT, TRACE, job, read, session, step

RULE, THIN_RULE = "=" * 70, "-" * 70
MANY = "\n".join(f"cart{'s' * n}.py:1:1: F401 'os' imported but unused" for n in range(150))


def subtest(error):
    return f"{RULE}\nERROR: test_pay (shop.Tests) (n=1)\n{THIN_RULE}\n{TRACE.replace('KeyError', error)}\n"


def section(error):
    return f"___ test_pay (n=1) ___\ntests/test_cart.py:9: in test_pay\n    pay()\nE   {error}: declined"


# What a step prints, with a place for one more fault; and that fault.
CASES = {
    "the same finding again": (
        "cart.py:1:80: E501 line too long\n{}",
        "cart.py:9:80: E501 line too long",
    ),
    "one among very many": (f"{MANY}\n{{}}\n{MANY}", "tax.py:1:1: F821 undefined name 'rate'"),
    "ruff, in another file": (
        "F401 `os` imported but unused\n --> cart.py:1:8\n{}",
        "F401 `os` imported but unused\n --> tax.py:1:8",
    ),
    "ESLint, in another file": (
        "/src/cart.js\n  1:1  error  Unexpected var  no-var\n{}\n✖ 2 problems (2 errors, 0 warnings)",
        "/src/tax.js\n  1:1  error  Unexpected var  no-var",
    ),
    "Prettier": (
        "[warn] src/cart.ts\n{}\n[warn] Code style issues found. Run Prettier.",
        "[warn] src/tax.ts",
    ),
    "Checkstyle": (
        "[WARN] Cart.java:[3,8] Unused import\n{}\n[ERROR] You have 1 Checkstyle violation.",
        "[WARN] Tax.java:[1] Missing Javadoc",
    ),
    "rustfmt": ("Diff in /src/lib.rs:3:\n-fn  a() {{}}\n+fn a() {{}}\n{}", "-fn  b() {}\n+fn b() {}"),
    "rustc, with no code": (
        "error[E0425]: cannot find value `tea`\n{}\nerror: could not compile `shop`",
        "error: expected `;`, found `tax`\n --> src/tax.rs:2:9",
    ),
    "a runner that isn't read": (f"{{}}\n\n{TRACE}", TRACE.replace("KeyError", "OSError")),
    "unittest's subtests": (
        f"{subtest('KeyError')}{{}}\n{THIN_RULE}\nRan 1 test in 0.1s\n\nFAILED (errors=1)",
        subtest("OSError"),
    ),
    "pytest's subtests": (
        f"=== FAILURES ===\n{section('KeyError')}\n{{}}\n=== short test summary info ===\n"
        "(n=1) SUBFAIL tests/test_cart.py::test_pay\n=== 1 failed in 0.1s ===",
        section("OSError"),
    ),
    "another tox environment": (
        f"{{}}\n{session(failed=['test_pay'])}",
        session(failed=["test_pay"]).replace("OSError", "KeyError"),
    ),
    "a Go test's own check": (
        "--- FAIL: TestPays (0.00s)\n{}\n    --- FAIL: TestPays/by_card (0.00s)\n"
        "        pay_test.go:9: declined\nFAIL\nFAIL\texample.com/shop\t0.1s",
        "    pay_test.go:20: the till is open",
    ),
    "pytest inside CTest": (
        f"Test project /build\n    Start 1: py\n1/1 Test #1: py ....***Failed  0.4 sec\n{section('KeyError')}"
        "\n{}\n0% tests passed, 1 tests failed out of 1",
        section("OSError"),
    ),
}


def fingerprint(output):
    [failure] = read(job(step("./ci", output, EXIT))).failures
    return compute_signature(failure).fingerprint


@pytest.mark.parametrize(("output", "another"), CASES.values(), ids=CASES)
def test_a_second_fault_does_not_hide_behind_the_first(output, another):
    assert fingerprint(output.format(another)) != fingerprint(output.format(""))


def test_findings_that_only_move_keep_their_fingerprint():
    output = "cart.py:{}:80: E501 line too long\ncart.py:{}:80: E501 line too long"
    assert fingerprint(output.format(1, 5)) == fingerprint(output.format(3, 9))


def test_a_compilers_warnings_are_no_part_of_a_fingerprint():
    error = "cart.c:9:3: error: 'tea' undeclared"
    assert fingerprint(f"tax.c:1:1: warning: unused variable 'error'\n{error}") == fingerprint(error)


def test_the_same_failure_in_two_environments_has_the_fingerprint_of_one():
    once = session(failed=["test_pay"])
    assert fingerprint(f"{once}\n{once.replace(':9:', ':11:')}") == fingerprint(once)


def test_two_examples_of_one_doctest_fail_differently():
    def doctest(example):
        body = f"003 >>> {example}\nExpected:\n    2\nGot:\n    1\n\ncart.py:3: DocTestFailure"
        return f"=== FAILURES ===\n___ [doctest] cart.total ___\n{body}"

    assert fingerprint(doctest("total([1])")) != fingerprint(doctest("total([])"))
