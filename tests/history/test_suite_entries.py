"""Entries that a runner names only when they fail, and tests that keep their identity."""

import io
import re
from pathlib import Path
from xml.sax.saxutils import quoteattr

import pytest

from analysis.identity import unmasked_key
from analysis.junit import read_report
from analysis.suite_entries import find_suite_entries, suite_of
from history.models import Test
from history.store.tests import ids_of

RUNNERS = Path(__file__).parents[1] / "fixtures" / "runners"
ERROR = "<failure>java.net.BindException: the port is taken\n\tat shop.Db.start(Db.java:9)</failure>"
TESTNG_ERROR = ERROR.replace("</f", "\n\tat org.testng.Invoker.invokeConfigurationMethod(Invoker.java:5)</f")
SKIPPED = "<skipped/>"


def report(suite, classname, cases, attributes=""):
    body = ""
    for name, result in cases.items():
        body += f'<testcase classname="{classname}" name={quoteattr(name)} {attributes}>{result}</testcase>'
    return f'<testsuites name="{suite}"><testsuite name="{suite}">{body}</testsuite></testsuites>'.encode()


def read(xml):
    return read_report(io.BytesIO(xml))


@pytest.mark.parametrize(
    ("suite", "classname", "red", "served"),
    [
        ("example.com/shop/cart", "", {"TestMain": ERROR}, "TestAdds"),
        ("example.com/shop", "", {"TestMain": ERROR}, "TestAdds"),
        ("Mocha Tests", "Cart", {'"before each" hook: login for "adds"': ERROR}, "adds"),
        ("TestNG", "shop.CartTest", {"beforeClass": ERROR}, "adds"),
        ("TestNG", "shop.CartTest", {"start": TESTNG_ERROR}, "adds"),
        ("TestNG", "shop.CartTest", {"@BeforeClass startDb": ERROR}, "adds"),
        ("TestNG", "shop.CartTest", {"startDb": ERROR, "adds": SKIPPED}, "adds"),
        ("Surefire", "shop.CartTest", {"": ERROR}, "adds"),
        ("vitest tests", "db.test.js", {"db": ERROR, "db > reads": SKIPPED}, "db > reads"),
        ("vitest tests", "db.test.js", {"db.test.js": ERROR}, "db > reads"),
        ("rspec", "spec.cart_spec", {"Cart ": ERROR}, "Cart is expected to eq 3"),
        ("rspec", "spec.cart_spec", {"Cart is expected to be empty": ERROR}, "Cart is expected to eq 3"),
    ],
)
def test_an_entry_serves_the_tests_of_its_suite_and_no_others(suite, classname, red, served):
    file = 'file="db.test.js"' if suite == "vitest tests" else ""
    (entry,) = find_suite_entries(read(report(suite, classname, red, file)))
    (inside,) = read(report(suite, classname, {served: ""}, file)).tests
    (outside,) = read(report(suite + "/tax" * (not classname), f"other.{classname}", {served: ""})).tests

    assert inside.key.startswith(suite_of(entry).key_starts)
    assert not outside.key.startswith(suite_of(entry).key_starts)


@pytest.mark.parametrize(
    ("suite", "classname", "cases"),
    [
        ("TestNG", "shop.CartTest", {"beforeTheDeadline": ERROR, "adds": "", "ships": SKIPPED}),
        ("TestNG", "shop.CartTest", {"adds": TESTNG_ERROR}),
        ("TestNG", "shop.CartTest", {"testAdds": ERROR, "testShips": SKIPPED}),
        ("vitest tests", "db.test.js", {"db": ERROR, "db reads": ""}),
        ("rspec", "spec.cart_spec", {"Cart adds": ERROR}),
        ("pytest", "tests.test_cart", {"test_adds": ERROR, "test_ships": SKIPPED}),
    ],
)
def test_an_ordinary_test_is_no_entry(suite, classname, cases):
    assert find_suite_entries(read(report(suite, classname, cases))) == []


def go(package="cart", **cases):
    """A job of gotestsum. The comment gives it its conclusion."""
    conclusion = b"<!-- ##[error] -->" if any(cases.values()) else b""
    return {"test": report(f"example.com/shop/{package}", "", cases) + conclusion}


def test_a_green_rerun_of_its_suite_proves_an_entry_flaky(history):
    history.rerun(history.main(jobs=go(TestMain=ERROR)), jobs=go(TestAdds=""))
    assert history.verdicts(history.pull(7, jobs=go(TestMain=ERROR))) == ["known_flake"]


@pytest.mark.parametrize("rerun", [go("tax", TestAdds=""), go(TestAdds=ERROR, TestShips="")])
def test_another_suite_or_a_red_one_is_no_pass(history, rerun):
    history.rerun(history.main(jobs=go(TestMain=ERROR)), jobs=rerun)
    assert history.verdicts(history.pull(7, jobs=go(TestMain=ERROR))) == ["broken_on_base"]


def test_an_old_failure_on_main_is_over_even_if_it_is_stored_last(history):
    old_commit = history.commit()
    committed = history.now
    history.main(jobs=go(TestAdds=""), times=2)
    now = history.now
    history.now = committed
    history.main(jobs=go(TestMain=ERROR), sha=old_commit)
    history.now = now
    assert history.verdicts(history.pull(7, jobs=go(TestMain=ERROR))) == ["new"]


def test_an_entry_that_passes_by_name_is_an_ordinary_test(history):
    history.main(jobs=go(TestMain=ERROR))
    assert history.test("TestMain").is_suite_entry
    history.main(jobs=go(TestMain="", TestAdds=""))
    assert not history.test("TestMain").is_suite_entry


def one_liner(description):
    (test,) = read(report("rspec", "spec.cart_spec", {f"Cart is expected to {description}": ""})).tests
    return test


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("eq 2026-12-30 01:55:17.647215260 +0000", "eq 2026-12-31 09:00:01.000000001 +0000"),
        (
            "eq #<Date: 2026-12-30 ((2461405j,0s,0n),+0s,2299161j)>",
            "eq #<Date: 2027-01-01 ((2461407j,0s,0n))>",
        ),
        ("eq Wed, 30 Dec 2026", "eq Thu, 31 Dec 2026"),
        ('eq "7b830dabead6feef069e71774cb20320"', 'eq "ab830dab11d6feef069e71774cb20aaa"'),
        ("be within 0.1 of 1798595717.64866", "be within 0.1 of 1798595801.1234567"),
        ("be > 1798595717", "be > 1798595700"),
        ('include #<Shop::Order id: 4, name: "Ann">', 'include #<Shop::Order id: 9, name: "Bo">'),
    ],
)
def test_a_one_liners_varying_values_make_no_new_test(first, second):
    assert one_liner(first).key == one_liner(second).key


def test_one_liners_with_other_constants_stay_apart():
    descriptions = [
        "eq 1",
        "eq 2",
        "eq 10000",
        "eq 20000",
        "eq #<Order id: 4>",
        "eq #<User id: 4>",
        "be empty",
    ]
    assert len({one_liner(description).key for description in descriptions}) == len(descriptions)


def test_a_hook_is_one_test_whichever_test_it_ran_for():
    hooks = {f'"before each" hook: login for "{title}"': ERROR for title in ("adds", "ships")}
    assert len({test.key for test in read(report("Mocha Tests", "Cart", hooks)).tests}) == 1


def test_a_generated_name_that_the_first_release_stored_keeps_its_id(history):
    test = one_liner("eq 2020-01-01")
    stored = Test.objects.create(
        repository=history.repository, **test._replace(key=unmasked_key(test))._asdict()
    )
    assert stored.key == "spec.cart_spec Cart is expected to eq 2020-01-01"
    assert ids_of(history.repository, [test]).tolist() == [stored.pk]


@pytest.mark.parametrize(
    "runner", ["gradle", "jest", "maven", "mocha", "node", "playwright", "rspec", "vitest"]
)
def test_a_suite_that_loses_an_attribute_has_the_same_tests(history, runner):
    xml = max((path.read_bytes() for path in (RUNNERS / runner).rglob("*.xml")), key=len)
    attributes = set(re.findall(rb' ([\w:]+)="', re.search(rb"<testsuite [^>]*>", xml)[0])) - {b"name"}
    expected = ids_of(history.repository, read(xml).tests).tolist()
    for attribute in attributes:
        changed = re.sub(rb"(<testsuite\b[^>]*?) " + attribute + rb'="[^"]*"', rb"\1", xml)
        assert ids_of(history.repository, read(changed).tests).tolist() == expected, attribute


def test_a_test_stored_with_no_runner_keeps_its_id_once_we_recognise_gradle(history):
    def ids(suite, classname):
        case = f'<testcase classname="{classname}" name="adds"/>'
        xml = f'<testsuite name="{classname}" {suite}>{case}</testsuite>'
        return ids_of(history.repository, read(xml.encode()).tests).tolist()

    gradle = 'tests="1" skipped="0" failures="0" errors="0"'
    assert ids("", "shop.CartTest") == ids(gradle, "shop.CartTest")
    assert ids(gradle, "shop.TaxTest") != ids("", "bank.TaxTest")
