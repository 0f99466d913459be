from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.traces import Role, find_traces, main_trace

SAMPLES = {
    path.stem: path.read_text(encoding="utf-8")
    for path in sorted((Path(__file__).parents[2] / "fixtures" / "failures").glob("*.txt"))
}


def main(text):
    return main_trace(find_traces(text))


@pytest.mark.parametrize(
    ("sample", "exception", "message", "file", "line"),
    [
        ("dotnet-inner", "System.InvalidOperationException", "no total", "Shop/Prices.cs", 12),
        (
            "ginkgo-spec",
            "",
            "Timed out after 1.001s. Expected <int>: 10 to equal <int>: 9",
            "cart_test.go",
            17,
        ),
        ("go-checks", "", "Total() = 10, want 9", "cart_test.go", 18),
        ("go-panic", "panic", "runtime error: index out of range [0] with length 0", "cart/cart.go", 4),
        ("go-race", "data race", "", "cart_test.go", 12),
        ("go-testify", "assertion", "Not equal:", "cart/cart_test.go", 21),
        ("go-timeout", "panic", "test timed out after 1s", "slow/slow_test.go", 8),
        ("googletest-check", "", "Expected equality of these values:", "cart_test.cc", 13),
        ("jvm-suppressed", "java.lang.IllegalStateException", "till 7 is stuck", "CartTest.java", 4),
        (
            "jvm-thread-dump",
            "java.util.concurrent.TimeoutException",
            "the till did not open",
            "Waits.java",
            22,
        ),
        ("minitest-assertion", "", "Expected: 9", "test/cart_test.rb", 19),
        ("mocha-assert", "AssertionError", "Expected values to be strictly equal:", "test/cart.test.js", 11),
        ("node-cause", "Error", "no prices", "cart.js", 2),
        ("php-uncaught", "LogicException", "no total", "cart.php", 3),
        ("phpunit-error", "LengthException", "the cart is empty", "src/Cart.php", 9),
        ("python-noisy", "LookupError", "no price for order 4711", "noisy.py", 20),
        ("python-segfault", "Fatal Python error", "Segmentation fault", "crash.py", 9),
        ("rspec-error", "ArgumentError", "the cart is empty", "lib/cart.rb", 3),
        ("ruby-uncaught", "ArgumentError", 'invalid value for Integer(): "ten"', "cart.rb", 1),
        ("rust-backtrace", "panic", "the cart is empty", "src/lib.rs", 5),
        ("rust-old", "panic", "called `Option::unwrap()` on a `None` value", "src/lib.rs", 5),
        ("vitest-error", "RangeError", "the cart is empty", "src/cart.js", 3),
    ],
)
def test_the_error_and_the_top_own_frame_are_read(sample, exception, message, file, line):
    trace = main(SAMPLES[sample])
    top = [frame for frame in trace.frames if frame.own][-1]
    assert (trace.exception, trace.message.split("\n")[0]) == (exception, message)
    assert (top.repository_path or top.path, top.line) == (file, line)


@pytest.mark.parametrize(
    ("sample", "root"),
    [
        ("dotnet-inner", "System.IO.FileNotFoundException"),
        ("gradle-full", "java.lang.ArithmeticException"),
        ("jvm-suppressed", "java.lang.NumberFormatException"),
        ("node-cause", "SyntaxError"),
        ("php-uncaught", "RuntimeException"),
        ("python-noisy", "KeyError"),
    ],
)
def test_a_chain_leads_to_its_root_cause(sample, root):
    assert [link.exception for link in main(SAMPLES[sample]).chain[1:]] == [root]


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_frame_knows_its_line_in_the_text(sample):
    lines = SAMPLES[sample].split("\n")
    frames = [frame for link in main(SAMPLES[sample]).chain for frame in link.frames if frame.line]
    assert frames
    for frame in frames:
        assert frame.path.rpartition("/")[2] in lines[frame.text_line]
        assert str(frame.line) in lines[frame.text_line]


@pytest.mark.parametrize("sample", SAMPLES)
def test_windows_line_ends_and_colour_change_nothing(sample):
    painted = "\r\n".join(f"\x1b[31m{line}\x1b[0m" for line in SAMPLES[sample].split("\n"))
    assert find_traces(painted) == find_traces(SAMPLES[sample])


def test_the_fatal_trace_is_picked_among_logged_and_clean_up_ones():
    traces = find_traces(SAMPLES["python-noisy"])
    assert [trace.role for trace in traces] == [Role.LOGGED, Role.UNCAUGHT, Role.CLEANUP]
    assert main_trace(traces) is traces[1]
    assert traces[2].is_cleanup


def test_nested_exception_groups_give_their_leaves():
    group = main(SAMPLES["python-group"])
    assert group.exception == "ExceptionGroup"
    assert [member.exception for member in group.members] == ["KeyError", "ZeroDivisionError"]


def test_a_traceback_that_lost_its_start_is_read():
    trace = main(
        '  File "shop/cart.py", line 3, in total\n    return 1 / n\nZeroDivisionError: division by zero'
    )
    assert (trace.exception, trace.frames[0].source) == ("ZeroDivisionError", "return 1 / n")


def test_the_line_after_a_cut_off_traceback_is_no_exception():
    trace = main('Traceback (most recent call last):\n  File "shop/cart.py", line 3, in total\nINFO: done')
    assert (trace.exception, trace.frames[0].function) == ("", "total")


def test_what_a_go_test_logged_is_left_out_but_not_its_last_line():
    text = "    a_test.go:1: listening\n    a_test.go:2: dial failed, again\n    a_test.go:3: stock is locked"
    trace = main(text)
    assert [check.message for check in (trace, *trace.members)] == ["dial failed, again", "stock is locked"]


def test_gradles_short_form_is_a_chain():
    trace = main(
        "    java.lang.IllegalStateException at CartTest.java:27\n"
        "        Caused by: java.lang.ArithmeticException at CartTest.java:27"
    )
    assert trace.cause.exception == "java.lang.ArithmeticException"
    assert (trace.frames[0].path, trace.frames[0].line) == ("CartTest.java", 27)


@pytest.mark.parametrize(
    ("test_class", "own"),
    [
        ("com.example.shop.CartTest", ["com.example.shop.CartTest.totals", "com.example.tax.Rates.load"]),
        ("io.netty.buffer.BufferTest", ["io.netty.buffer.BufferTest.totals", "io.netty.Buffer.read"]),
    ],
)
def test_jvm_frames_are_own_when_they_belong_with_the_test(test_class, own):
    calls = [
        "io.netty.Buffer.read",
        "org.other.Pool.get",
        "com.example.tax.Rates.load",
        f"{test_class}.totals",
    ]
    text = "java.lang.Error\n" + "".join(
        f"\tat {call}(A.java:1)\n" for call in [*calls, "org.junit.Runner.run"]
    )
    assert [frame.function for frame in main(text).frames if frame.own] == own


@pytest.mark.parametrize(
    ("path", "own", "repository_path"),
    [
        ("shop/cart.py", True, "shop/cart.py"),
        ("shop\\cart.py", True, "shop/cart.py"),
        ("/home/runner/work/shop/shop/shop/cart.py", True, "shop/cart.py"),
        ("/__w/shop/shop/shop/cart.py", True, "shop/cart.py"),
        ("D:\\a\\shop\\shop\\shop\\cart.py", True, "shop/cart.py"),
        ("/home/runner/work/vendor/vendor/cart.py", True, "cart.py"),
        ("/app/shop/cart.py", True, ""),
        ("../elsewhere/cart.py", True, ""),
        (".venv/lib/python3.11/site-packages/redis/client.py", False, ""),
        ("/usr/lib/python3.11/socket.py", False, ""),
        ("C:\\hostedtoolcache\\windows\\Python\\3.11.9\\x64\\Lib\\socket.py", False, ""),
        ("C:\\Python311\\Lib\\socket.py", False, ""),
        ("<frozen importlib._bootstrap>", False, ""),
    ],
)
def test_a_path_tells_its_owner_and_its_place_in_the_repository(path, own, repository_path):
    frame = main(f'  File "{path}", line 1, in run\nOSError').frames[0]
    assert (frame.own, frame.repository_path) == (own, repository_path)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "All 12 tests passed at 10:15:00",
        "shop/cart.py:3:8: F401 `os` imported but unused",
        "shop/cart.py:12: DeprecationWarning: use total()",
        "./cart.go:4:2: undefined: total",
        "cart.c:1:10: fatal error: cart.h: No such file or directory",
        "src/cart.ts:3:7 - error TS2322: Type 'string' is not assignable",
    ],
)
def test_other_output_holds_no_trace(text):
    assert find_traces(text) == []


LINES = sorted({line for text in SAMPLES.values() for line in text.split("\n")})


@given(st.lists(st.sampled_from(LINES) | st.text(max_size=20), max_size=40))
def test_any_jumble_of_lines_gives_traces_that_lie_within_it(lines):
    text = "\n".join(lines)
    for trace in find_traces(text):
        assert 0 <= trace.first_line <= trace.error_line <= trace.last_line <= text.count("\n")
        assert all(trace.first_line <= frame.text_line <= trace.last_line for frame in trace.frames)
