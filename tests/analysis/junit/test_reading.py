import io
import math
from datetime import UTC, datetime
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.junit import read_report
from analysis.limits import FAILURE_CHARACTERS
from analysis.results import ERROR_SEPARATOR, Cases, Cause, Outcome


def read(cases, suite='name="shop"'):
    return read_report(io.BytesIO(f"<testsuite {suite}>{cases}</testsuite>".encode()))


def case(body="", extra=""):
    return f'<testcase classname="shop.Cart" name="total" {extra}>{body}</testcase>'


@pytest.mark.parametrize(
    ("body", "extra", "outcome"),
    [
        ("", "", Outcome.PASSED),
        ("<system-out>error</system-out>", 'status="run"', Outcome.PASSED),
        ("<properties><failure/></properties>", "", Outcome.PASSED),
        ("<failure/>", "", Outcome.FAILED),
        ("<error/><failure/>", "", Outcome.FAILED),
        ("<skipped/><error/>", "", Outcome.FAILED),
        ("<error/><skipped/>", "", Outcome.FAILED),
        ("", 'status="fail"', Outcome.FAILED),
        ("<skipped/>", "", Outcome.SKIPPED),
        ("", 'status="notrun"', Outcome.SKIPPED),
        ("", 'status="run" result="suppressed"', Outcome.SKIPPED),
    ],
)
def test_a_case_has_one_outcome(body, extra, outcome):
    reading = read(case(body, extra))
    assert list(reading.outcomes) == [outcome]
    assert reading.cases[outcome] == sum(reading.cases) == 1
    assert len(reading.failures) == (outcome is Outcome.FAILED)


def test_a_failure_keeps_its_type_message_and_every_text():
    body = '<failure type="Error" message="a &lt; b">first</failure><failure><![CDATA[<second>]]></failure>'
    (failure,) = read(case(body + "<system-out>noise</system-out>")).failures
    assert (failure.exception, failure.message, failure.text) == (
        "Error",
        "a < b",
        f"first{ERROR_SEPARATOR}<second>",
    )
    assert (failure.test.name, failure.cause, failure.failed_tries) == ("shop.Cart.total", Cause.TEST, 1)


def test_an_empty_failure_takes_the_output_of_its_case():
    assert read(case("<failure/><system-out>boom</system-out>")).failures[0].text == "boom"


def test_an_empty_failure_takes_the_output_of_its_suite_only_if_it_is_alone_there():
    output = "<system-out>boom</system-out>"
    assert read(case("<error/>") + output).failures[0].text == "boom"
    assert read(case("<error/>") + '<testcase name="other"/>' + output).failures[0].text == ""


def test_an_error_in_the_suite_is_a_failure_but_no_case():
    reading = read('<error type="NoClassDefFoundError">no Cart</error>', 'name="shop.CartTest"')
    assert reading.cases == Cases()
    assert [(f.test.name, f.text) for f in reading.failures] == [("shop.CartTest", "no Cart")]


def test_a_go_package_that_does_not_build_blames_no_test():
    body = '<testcase classname="shop/cart" name="[build failed]"><error>undefined: total</error></testcase>'
    reading = read(body, 'name="shop/cart"')
    assert [(f.test, f.cause) for f in reading.failures] == [(None, Cause.BUILD)]
    assert reading.tests == []


@pytest.mark.parametrize(
    ("parent_text", "text"),
    [("=== RUN TestA\n--- FAIL: TestA (0.00s)", "want 1"), ("panic: no cart", "want 1\npanic: no cart")],
)
def test_a_go_test_is_not_blamed_for_its_subtest(parent_text, text):
    failed = '<testcase classname="shop/cart" name="{}"><failure>{}</failure></testcase>'
    reading = read(
        failed.format("TestA/b", "want 1") + failed.format("TestA", parent_text), 'name="shop/cart"'
    )
    assert [(failure.test.title, failure.text) for failure in reading.failures] == [("TestA/b", text)]
    assert [test.title for test in reading.tests] == ["TestA/b"]
    assert reading.cases.failed == 2


def test_a_report_too_large_to_remember_gives_the_same_tests(monkeypatch):
    cases = "".join(f'<testcase classname="shop.Cart" name="holds[{n}]"/>' for n in range(5))
    cases += case("<flakyFailure/>")
    wanted = read(cases).tests
    monkeypatch.setattr("analysis.junit.names.MAX_CACHED_CASES", 3)

    tests = read(cases).tests

    assert not isinstance(tests, list)
    assert (list(tests), len(tests), tests[-1], list(tests[1:3])) == (wanted, 7, wanted[-1], wanted[1:3])


def test_long_text_keeps_both_ends_and_no_secret_or_colour():
    text = "#x1B[31mstart\x1b[0m PASSWORD=hunter2\n" + "noise\n" * 100_000 + "the end"
    (failure,) = read(case(f'<failure message="PASSWORD=hunter2">{text}</failure>')).failures
    assert failure.text.startswith("start PASSWORD=[redacted]\n")
    assert failure.text.endswith("the end")
    assert len(failure.text) <= FAILURE_CHARACTERS
    assert failure.message == "PASSWORD=[redacted]"


def test_a_case_without_a_class_belongs_to_its_suite():
    suites = "".join(f'<testsuite name="{name}"><testcase name="total"/></testsuite>' for name in ("A", "B"))
    reading = read(f'<testcase name="first"/>{suites}<testcase name="Shop.Tax.Last"/>')
    assert [test.name for test in reading.tests] == ["shop.first", "A.total", "B.total", "Shop.Tax.Last"]


@pytest.mark.parametrize(
    ("time", "seconds"),
    [("0.5", 0.5), ("1,234.56", 1234.56), ("1.234,56", 1234.56), ("0,5", 0.5), ("1e-3", 0.001), ("2s", 2)],
)
def test_durations_are_read_however_they_are_spelled(time, seconds):
    assert read(case(extra=f'time="{time}"')).seconds == [seconds]


@pytest.mark.parametrize("extra", ["", 'time=""', 'time="-1"', 'time="inf"', 'time="soon"'])
def test_what_is_no_duration_is_unknown(extra):
    assert math.isnan(read(case(extra=extra)).seconds[0])


@pytest.mark.parametrize(
    "timestamp",
    [
        "2024-03-07T10:36:56",
        "2024-03-07T12:36:56.000000000+02:00",
        "2024-03-07T10:36:56 UTC",
        "2024-03-07T09:36:56GMT-01:00",
        "2024-03-07T 10:36:56Z",
        "Thu, 07 Mar 2024 10:36:56 GMT",
    ],
)
def test_a_report_started_with_its_earliest_suite(timestamp):
    others = ("1970-01-01T00:00:00", "2024-03-08T00:00:00", "yesterday", "0001-01-01T00:00:00+05:00")
    reading = read("".join(f'<testsuite timestamp="{text}"/>' for text in (*others, timestamp)))
    assert reading.started_at == datetime(2024, 3, 7, 10, 36, 56, tzinfo=UTC)


PLAIN = '<testcase classname="a" name="b" time="1"/>' * 5


@pytest.mark.parametrize(
    "quoted", [f"<!--{PLAIN}-->", f"<system-out><![CDATA[{PLAIN}]]></system-out>", f"<![CDATA[{PLAIN}]]>"]
)
def test_quoted_cases_are_no_cases(quoted):
    assert read(quoted + PLAIN).cases == Cases(passed=5)


names = st.text("ab é>&'\"", min_size=1, max_size=4) | st.sampled_from(["a", "b", "c"])
endings = st.sampled_from(
    ["/>", " />", "></testcase>", ">\n </testcase>\r\n", "><failure>x</failure></testcase>"]
)


@given(st.lists(st.tuples(names, names, endings), max_size=30), st.booleans())
def test_the_shortcut_for_plain_cases_reads_what_the_parser_does(cases, name_first):
    first, second = ("name", "classname") if name_first else ("classname", "name")

    def written(gap):
        return "".join(
            f'<testcase{gap}{first}={quoteattr(one)} {second}={quoteattr(two)} time="{number}"{ending}'
            for number, (one, two, ending) in enumerate(cases)
        )

    assert read(written(" ")) == read(written("  "))
