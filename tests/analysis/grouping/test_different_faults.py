"""Pairs of failures in formats that we have no real run of. Each is written as the tool prints it."""

import pytest

from analysis.grouping import compute_signature, own_frames
from analysis.results import ERROR_SEPARATOR, Cause, Failure, TestName
from tests.analysis.grouping.test_fingerprints import failed, fingerprint, java, python

AWAITILITY = "org.awaitility.core.ConditionTimeoutException: Condition was not fulfilled within 2 seconds."
FUTURE = "java.util.concurrent.TimeoutException"
EXECUTION = "java.util.concurrent.ExecutionException: java.lang.NullPointerException"
WAIT_FOR = "\tat shop.TestUtils.waitFor(TestUtils.java:{})\n"
TILL = "\tat shop.Till.open(Till.java:7)\n"
REFUSED = "dial tcp 127.0.0.1:40221: connection refused"
TEMP_DIR = "    testing.go:1369: TempDir RemoveAll cleanup: unlinkat /tmp/TestPay725/001: directory not empty"


def caused_by(error, function="open", line=7):
    return f"\nCaused by: {error}\n\tat shop.Till.{function}(Till.java:{line})"


def own_wait(helper_line, test_line):
    frames = f"{WAIT_FOR.format(helper_line)}\tat shop.PayTest.refunds(PayTest.java:{test_line})"
    return f"{FUTURE}: Timed out waiting for condition\n{frames}"


def soft_assertions(*messages):
    errors = "".join(f"\n\torg.opentest4j.AssertionFailedError: {message}" for message in messages)
    return java(f"org.opentest4j.MultipleFailuresError: Multiple Failures ({len(messages)} failures){errors}")


def ginkgo(message, line=31):
    return f"[FAILED] {message}\nIn [It] at: /src/shop/pay_test.go:{line} @ 05/01/24 10:15:00.123"


def gomega_error(error, detail="x"):
    dump = f'    <*a.StatusError | 0xc0004>: \n    {error}\n    {{\n        Details: "{detail}",\n    }}'
    return f"Unexpected error:\n{dump}\noccurred"


def poll(line):
    heading = f"The function passed to Eventually failed at /src/shop/util.go:{line} with:"
    return ginkgo(f"Timed out after 5.001s.\n{heading}\nExpected\n    <bool>: false\nto be true")


def not_nil(name, line):
    return ginkgo(
        f'Expected\n    <*v1.Pod | 0xc000412340>: {{\n        Name: "{name}",\n    }}\nto be nil', line
    )


def ginkgo_panic(function):
    return (
        "[PANICKED] Test Panicked\nIn [It] at: /usr/local/go/src/runtime/panic.go:261\n\n"
        f"nil pointer dereference\n\nFull Stack Trace\n  shop.{function}()\n  \t/src/shop/pay.go:8 +0x1d"
    )


def go_panic(function, before=""):
    return f"{before}panic: no price\n\ngoroutine 7 [running]:\n{function}()\n\t/src/shop/pay.go:8 +0x1d"


def leak(function="shop.pump", state="select", top="", line=9):
    return (
        "    pay_test.go:11: found unexpected goroutines:\n"
        f"        [Goroutine 19 in state {state}, with x on top:\n"
        f"{top}        {function}()\n        \t/src/shop/feed.go:5\n"
        f"        created by shop.Start in goroutine 18\n        \t/src/shop/feed.go:{line} +0x2b\n        ]"
    )


def panics(*threads):
    return "\n".join(
        f"thread '{name}' panicked at src/lib.rs:{len(name)}:5:\n{name} broke\n" for name in threads
    )


def page_object(line):
    return f"Error: no such button\n    at Toolbar.press (/pages/toolbar.js:4:5)\n    at /mail.js:{line}:3"


def subtests(last):
    errors = [python(f"KeyError: '{'a' * length}'") for length in range(1, 70)]
    return ERROR_SEPARATOR.join([*errors, python(last)])


DIFFERENT = {
    "two Awaitility waits": (java(AWAITILITY, 40), java(AWAITILITY, 47)),
    "two futures": (java(FUTURE, 40), java(FUTURE, 47)),
    "two calls of a waiting helper": (own_wait(225, 40), own_wait(225, 47)),
    "two null pointers in a method": (
        java("java.lang.NullPointerException", 40),
        java("java.lang.NullPointerException", 47),
    ),
    "two places in a worker": (
        java(EXECUTION) + caused_by("java.lang.NullPointerException"),
        java(EXECUTION) + caused_by("java.lang.NullPointerException", "close", 19),
    ),
    "two assertions in one wait": (
        java(AWAITILITY) + caused_by("java.lang.AssertionError", line=41),
        java(AWAITILITY) + caused_by("java.lang.AssertionError", line=42),
    ),
    "two paths to one error": (
        java("java.io.IOException: closed", top=f"{TILL}\tat shop.Pay.refund(Pay.java:3)\n"),
        java("java.io.IOException: closed", top=f"{TILL}\tat shop.Pay.charge(Pay.java:3)\n"),
    ),
    "a test whose name isn't test_*": (
        python("AssertionError", test="it_refunds"),
        python("AssertionError", test="it_refunds").replace("(order)", "(gift)"),
    ),
    "one more soft assertion": (soft_assertions("unpaid"), soft_assertions("unpaid", "wrong total")),
    "Gomega's error": (ginkgo(gomega_error(REFUSED)), ginkgo(gomega_error("no currency"))),
    "two checks in one poll": (poll(12), poll(13)),
    "two structs that aren't nil": (not_nil("a", 31), not_nil("a", 32)),
    "a second spec": (poll(12), f"{poll(12)}\n{ginkgo('no currency', 50)}"),
    "two panics in a spec": (ginkgo_panic("total"), ginkgo_panic("discount")),
    "a function named like panic": (go_panic("panicky.Total"), go_panic("panicky.Discount")),
    "a function named like main": (go_panic("main.mainLoop"), go_panic("main.maintain")),
    "a check before a panic": (go_panic("a.B"), go_panic("a.B", "    pay_test.go:5: got 1, want 2\n")),
    "a check before a leak": (leak(), f"    pay_test.go:5: got 1, want 2\n{leak()}"),
    "a fatal line before clean-up": (TEMP_DIR, f"    pay_test.go:5: two leaders\n{TEMP_DIR}"),
    "two leaked closures": (leak("shop.Start.func1", line=9), leak("shop.Start.func2", line=12)),
    "two calls of a hidden helper": ("    a_test.go:5: never ready", "    a_test.go:9: never ready"),
    "one more thread's panic": (panics("a", "pays_up"), panics("a", "bb", "pays_up")),
    "two calls of a page object": (page_object(7), page_object(8)),
    "two errors that a Rust test returned": ('Error: "deadline passed"', 'Error: "bad header"'),
    "the seventieth subtest": (subtests("KeyError: 'tea'"), subtests("TypeError: no total")),
}
SAME = {
    "a cause that comes and goes": (
        java(AWAITILITY),
        f"{java(AWAITILITY)}\nCaused by: {FUTURE}\n\t... 5 more",
    ),
    "an edit to the waiting helper": (own_wait(225, 40), own_wait(230, 40)),
    "an error in the code, from any line of the test": (
        java("java.io.IOException: closed", 40, TILL),
        java("java.io.IOException: closed", 47, TILL),
    ),
    "an upgraded library of the same organisation": (
        java("java.lang.IllegalThreadStateException", top=TILL),
        java("java.lang.IllegalThreadStateException", top=TILL.replace(":7", ":18")),
    ),
    "a cause that moved to another package": (
        java(EXECUTION) + caused_by("org.raft.NoLeaderException"),
        java(EXECUTION) + caused_by("org.raft.errors.NoLeaderException"),
    ),
    "a deeper recursion": (
        java("java.io.IOException: closed", top=TILL * 2),
        java("java.io.IOException: closed", top=TILL * 5),
    ),
    "the dump of an error": (ginkgo(gomega_error(REFUSED, "amber")), ginkgo(gomega_error(REFUSED, "birch"))),
    "the dump of a struct": (not_nil("amber", 31), not_nil("birch", 31)),
    "Ginkgo's timeline": (poll(12), f"[FAILED] in [It] - a.go:31\n/src/shop/pay_test.go:24\n\n{poll(12)}"),
    "a log line before a panic": (go_panic("a.B"), go_panic("a.B", "    pay_test.go:5: leader is amber\n")),
    "a leak copied from a web page": (leak(), leak().replace(" ", "\xa0")),
    "where a leak stands": (
        leak(),
        leak(state="sleep", top="        time.Sleep(0x1)\n        \t/usr/local/go/src/runtime/time.go:363\n"),
    ),
    "an accent and a space, spelled otherwise": (
        python("OSError: no caf\xe9 after 5 s"),
        python("OSError: no cafe\u0301 after 5\xa0s"),
    ),
    "the order of threads": (panics("a", "bb", "pays_up"), panics("pays_up", "bb", "a")),
}


@pytest.mark.parametrize("case", DIFFERENT)
def test_different_faults_stay_apart(case):
    one, other = DIFFERENT[case]
    assert fingerprint(one) != fingerprint(other)


@pytest.mark.parametrize("case", SAME)
def test_one_flake_is_recognised_again(case):
    one, other = (compute_signature(failed(text)) for text in SAME[case])
    assert one.parts == other.parts
    assert not one.is_generic


def test_an_anyhow_error_is_known_by_its_root_cause():
    def returned(cause):
        text = f"Error: could not pay\n\nCaused by:\n    0: the till failed\n    1: {cause}"
        return compute_signature(Failure(TestName("pays", "pays", runner="cargo"), Cause.TEST, text)).parts

    assert returned("timed out") == (
        ("exception", "Err"),
        ("message", "could not pay"),
        ("root cause", "Err"),
        ("root cause's message", "timed out"),
    )


def test_a_polled_check_is_among_the_frames():
    assert [(frame.path, frame.line) for frame in own_frames(failed(poll(12)))] == [
        ("/src/shop/util.go", 12),
        ("/src/shop/pay_test.go", 31),
    ]


def test_pytest_7_gives_one_fingerprint_from_log_and_report_with_tb_line():
    assert fingerprint("/src/tests/test_pay.py:2: KeyError: 'tea'") == fingerprint("E   KeyError: 'tea'")
