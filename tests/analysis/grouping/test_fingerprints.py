import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis import grouping
from analysis.grouping import compute_signature
from analysis.results import Cause, Failure, TestName


def failed(text="", test="test_refund", cause=Cause.TEST, **fields):
    return Failure(test and TestName(test, test), cause, text, **fields)


def fingerprint(*args, **fields):
    return compute_signature(failed(*args, **fields)).fingerprint


def python(error, source="return self._wait(ticket)", function="refund", line=12, test="test_refund"):
    return (
        f"tests/test_pay.py:{line + 7}: in {test}\n    gateway.refund(order)\n"
        f"shop/gateway.py:{line}: in {function}\n    {source}\nE   {error}"
    )


def assertion(source, values, line=5):
    return f"tests/test_pay.py:{line}: in test_refund\n    assert {source}\nE   assert {values}"


def java(error, line=20, top=""):
    test = f"\tat shop.PayTest.refunds(PayTest.java:{line})"
    return f"{error}\n\tat org.junit.Assert.fail(Assert.java:87)\n{top}{test}"


def test_lines_values_and_the_tests_name_do_not_matter():
    first = failed(python("TimeoutError: ticket 17 open after 5.2s"))
    later = failed(
        python("TimeoutError: ticket 803 open after 950ms", line=40, test="test_void"), "test_void"
    )
    assert compute_signature(first).fingerprint == compute_signature(later).fingerprint


def test_windows_and_linux_agree():
    trace = "{}:3: in send\n    pool.get()\n{}:9: in get\n    raise Empty\nE   redis.Empty: no {}"
    linux = trace.format("shop/mail.py", "/opt/py/lib/python3.11/site-packages/redis/pool.py", "/srv/a/b.ini")
    windows = trace.format("shop\\mail.py", "C:\\py\\Lib\\site-packages\\redis\\pool.py", "D:\\a\\b.ini")
    assert fingerprint(linux) == fingerprint(windows)


def test_a_summary_that_was_cut_short_changes_nothing():
    text = python("ValueError: the ticket was never opened")
    assert fingerprint(text, message="ValueError: the tick...") == fingerprint(text, exception="ValueError")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (python("KeyError: 'abc'"), python("KeyError: 'xyz'")),
        (python("KeyError: 'abc'"), python("ValueError: 'abc'")),
        (python("OSError: HTTP 404"), python("OSError: HTTP 503")),
        (python("OSError"), python("OSError", function="void")),
        (python("OSError"), python("OSError", source="self._close()")),
        (assertion("a.score >= b.score", "1 >= 2"), assertion("len(results) >= wanted", "1 >= 2")),
        (assertion("reply.status == 200", "503 == 200"), assertion("reply.status == 200", "404 == 200")),
        (python("AssertionError"), python("AssertionError").replace("(order)", "(gift)")),
        (java("java.lang.AssertionError"), java("java.lang.AssertionError", line=21)),
        (
            java("a.AssertionError: expected:<OK> but was:<NO>"),
            java("a.AssertionError: expected:<OK> but was:<NO>", 21),
        ),
        (
            java("a.AssertionError: expected:<1> but was:<0>"),
            java("a.AssertionError: expected:<2> but was:<0>"),
        ),
        (java("a.Error: x") + "\nCaused by: a.Closed: y", java("a.Error: x") + "\nCaused by: a.Denied: y"),
        ("a.cc:1: Failure\ntoo slow", "a.cc:1: Failure\ntoo slow\na.cc:2: Failure\nwrong total"),
        ("starting\nready\nthe till is stuck", "starting\nready\nthe total is wrong"),
    ],
)
def test_another_bug_is_another_fingerprint(one, other):
    assert fingerprint(one) != fingerprint(other)


@pytest.mark.parametrize(
    "error",
    [
        "java.lang.AssertionError: the refund never settled",
        "java.lang.AssertionError: expected:<1> but was:<0>",
        "java.lang.IllegalStateException: the till is closed",
    ],
)
def test_an_error_that_its_words_identify_is_not_known_by_its_line(error):
    assert fingerprint(java(error)) == fingerprint(java(error, line=35))


def test_a_bare_assertion_in_a_helper_is_known_by_its_call_too():
    helper = "\tat shop.PayTest.assertSettled(PayTest.java:90)\n"
    error = "java.lang.AssertionError"
    assert fingerprint(java(error, 20, helper)) != fingerprint(java(error, 21, helper))


@pytest.mark.parametrize(
    "failure",
    [
        failed(),
        failed(message="Failed"),
        failed("=== RUN   TestRefund\n--- FAIL: TestRefund (0.00s)", message="Failed"),
        failed(message="assert 1 == 2"),
        failed("Expected: 9\n  Actual: 10"),
        failed(exception="java.lang.AssertionError"),
        failed(message="The test was running when its process ended."),
    ],
)
def test_a_failure_that_nothing_identifies_is_generic_and_stays_apart(failure):
    signature = compute_signature(failure)
    other = compute_signature(replace(failure, test=TestName("test_void", "test_void")))
    assert signature.is_generic
    assert (signature.cluster_keys, signature.neighbour_keys) == ((), ())
    assert signature.fingerprint != other.fingerprint


def test_an_exit_code_identifies_only_its_step():
    build, deploy = (
        compute_signature(
            failed(test=None, cause=Cause.UNKNOWN, message="Process completed with exit code 1.", step=step)
        )
        for step in ("Run make", "Run deploy")
    )
    assert build.is_generic
    assert build.fingerprint != deploy.fingerprint


def test_a_message_in_another_script_is_not_generic():
    assert not compute_signature(failed(message="支付失败")).is_generic


def test_a_hang_is_known_by_its_test_wherever_it_was_caught():
    hang = compute_signature(failed(cause=Cause.TIMEOUT, message="The test was still running."))
    assert (hang.is_generic, hang.title) == (False, "This test timed out")
    assert hang.fingerprint == fingerprint(java("java.lang.Exception: test timed out after 300 milliseconds"))
    assert hang.fingerprint == fingerprint(python("Failed: Timeout (>1.0s) from pytest-timeout."))
    assert hang.fingerprint != fingerprint(test="test_void", cause=Cause.TIMEOUT)


def test_a_timeout_that_the_code_raises_is_no_hang():
    signature = compute_signature(failed(python("TimeoutError: connect() timed out after 5s")))
    assert signature.title == "TimeoutError: connect() timed out after <duration>"


def test_a_hang_after_a_crash_is_known_by_the_crash():
    crash = 'Traceback (most recent call last):\n  File "shop/worker.py", line 3, in run\nOSError: no pipe'
    assert fingerprint(crash, cause=Cause.TIMEOUT) == fingerprint(crash, "test_void")


def test_a_runners_short_status_needs_the_output_to_say_why():
    verdict = "Subprocess aborted"
    assert fingerprint("double free", message=verdict) != fingerprint("stack smashed", message=verdict)


def test_a_logged_trace_does_not_stand_in_for_the_failure():
    logged = 'ERROR:root:no cache\nTraceback (most recent call last):\n  File "a.py", line 3, in f\nEOFError'
    assert compute_signature(failed(logged, message="the total is wrong")).title == "the total is wrong"


def test_frames_without_an_error_take_it_from_the_report():
    frames = "at Shop.Cart.Total() in /src/Cart.cs:line 8"
    error = "System.InvalidOperationException : the cart is empty"
    assert fingerprint(frames, message=error) == fingerprint(
        f"Error Message:\n {error}\nStack Trace:\n {frames}"
    )


def test_a_step_is_known_by_all_its_errors_but_not_their_lines():
    def lint(*problems):
        return fingerprint("\n".join(problems), None, Cause.LINT, message=problems[0])

    unused = "a.py:3:8: F401 `os` imported but unused"
    assert lint(unused) == lint("a.py:9:8: F401 `os` imported but unused")
    assert lint(unused) != lint(unused, "b.py:1:1: F821 Undefined name `total`")


def test_the_parts_explain_the_fingerprint():
    signature = compute_signature(failed(python("TimeoutError: ticket 17 is open")))
    assert (signature.exception, signature.message) == ("TimeoutError", "ticket 17 is open")
    assert signature.title == "TimeoutError: ticket <n> is open"
    assert signature.parts == (
        ("exception", "TimeoutError"),
        ("message", "ticket <n> is open"),
        ("frame", "refund in gateway.py"),
        ("source", "return self._wait(ticket)"),
        ("call", "gateway.refund(order)"),
    )


@given(
    st.text(), st.integers(0, 200), st.integers(0, 60), st.sampled_from(Cause), st.sampled_from(["t", None])
)
def test_any_failure_gets_a_small_signature(words, repeats, depth, cause, test):
    frames = "".join(f"shop/m{n}.py:1: in f{n}\n    go()\n" for n in range(depth))
    signature = compute_signature(
        failed(f"{frames}E   OSError: {words * repeats}", test, cause, message=words)
    )
    assert 0 < len(signature.title) <= 120
    assert len(signature.message) <= 1000
    assert len(signature.neighbour_keys) <= 8
    assert max(map(len, (signature.fingerprint, *signature.cluster_keys, *signature.neighbour_keys))) <= 40
    assert len(json.dumps(signature.features)) <= 1024


def test_describe_is_an_alias_of_compute_signature():
    failure = Failure(None, Cause.NETWORK, "curl: (7) Connection refused")

    assert grouping.describe(failure=failure) == compute_signature(failure)
