import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.identity import from_parts, from_pytest, from_report
from analysis.limits import NAME_CHARACTERS

RUNNERS = ["", "go", "gradle", "jest", "mocha", "node", "playwright", "pytest", "rspec", "vitest"]


@pytest.mark.parametrize(
    ("node_id", "classname", "name"),
    [
        ("tests/test_a.py::TestCart::test_x[2]", "tests.test_a.TestCart", "test_x[2]"),
        ("tests\\test_a.py::test_x", "tests.test_a", "test_x"),
        ("tests/test_a.py::test_x[a/b.py::c]", "tests.test_a", "test_x[a/b.py::c]"),
        ("tests/test_a.py::TestA::TestB::test_x", "tests.test_a.TestA.TestB", "test_x"),
        ("tests/test_a.py", "", "tests.test_a"),
        ("test_a.py", "", "test_a"),
    ],
)
def test_pytest_names_a_test_alike_in_log_and_report(node_id, classname, name):
    assert from_report(classname, name, runner="pytest") == from_pytest(node_id)
    assert from_report(classname, name).key == from_pytest(node_id).key


def test_a_doctest_keeps_its_key_and_gets_no_invented_file():
    test = from_report("docs.guide.rst", "guide.rst", runner="pytest")
    assert (test.key, test.file) == (from_pytest("docs/guide.rst::guide.rst").key, "")


@pytest.mark.parametrize(
    ("runner", "in_log", "in_report"),
    [
        ("unittest", ("shop.tests.CartTest", "test_total"), ("shop.tests.CartTest", "test_total")),
        ("maven", ("shop.CartTest", "total"), ("shop.CartTest", "total()")),
        ("maven", ("shop.CartTest", "total(int)[1]"), ("shop.CartTest", "total{int}[1]")),
        ("maven", ("shop.CartTest", ""), ("shop.CartTest", "shop.CartTest")),
        ("gradle", ("CartTest > Empty", "total()"), ("shop.CartTest$Empty", "total()")),
        ("jest", ("Cart › empty", "is free"), ("Cart empty is free", "Cart empty is free")),
        ("jest", ("", "is free"), (" is free", " is free")),
        ("jest", ("", "a.test.js"), ("Test suite failed to run", "a.test.js")),
        ("mocha", ("Cart", "is free"), ("is free", "Cart is free")),
        ("mocha", ("Cart", "is free"), ("Cart is free", "is free")),
        ("vitest", ("src\\a.test.ts", "Cart > is free"), ("src/a.test.ts", "Cart > is free")),
        ("playwright", ("e2e/a.spec.ts", "Cart › is free"), ("a.spec.ts", "Cart › is free")),
        ("rspec", ("./spec/cart_spec.rb", "Cart is free"), ("spec.cart_spec", "Cart is free")),
        (
            "phpunit",
            ("Shop\\CartTest", 'testA with data set "b" (1)'),
            ("Shop.CartTest", 'testA with data set "b"'),
        ),
        ("dotnet", ("", "Shop.Cart.Total(a: 1.5)"), ("Shop.Cart", "Shop.Cart.Total(a: 1.5)")),
        ("gtest", ("Cart", "Total"), ("Cart.Total", "Cart.Total")),
    ],
)
def test_other_runners_name_a_test_alike_in_log_and_report(runner, in_log, in_report):
    assert from_parts(*in_log, runner=runner).key == from_report(*in_report, runner=runner).key


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (("a.CartTest", "total"), ("a.TaxTest", "total")),
        (("a.CartTest", "total"), ("b.CartTest", "total")),
        (("a", "test_x[1]"), ("a", "test_x[2]")),
        (("a", "test_x[a/b]"), ("a", "test_x[a.b]")),
        (("a", "test_x[0xFFFFFFFFFF]"), ("a", "test_x[0x7FFFFFFFFF]")),
        (("a", "test_x[0xdeadbeef]"), ("a", "test_x[0xcafebabe]")),
        (("a", "x" * 600 + "1" + "x" * 600), ("a", "x" * 600 + "2" + "x" * 600)),
    ],
)
def test_different_tests_stay_apart(one, other):
    assert from_report(*one).key != from_report(*other).key


@pytest.mark.parametrize(
    ("name", "masked"),
    [
        ("test_x[<Cart object at 0x7f3a2c1b9d60>]", "test_x[<Cart object at <address>>]"),
        ("test_x[6f1c2a34-9b7d-4e55-8a10-3c2d1e0f9a8b]", "test_x[<uuid>]"),
        ("holds[shop.Cart@1b6d3586]", "holds[shop.Cart@<address>]"),
        ("TestHolds/0xc000123abc", "TestHolds/<address>"),
    ],
)
def test_what_changes_from_run_to_run_is_masked(name, masked):
    test = from_report("a", name)
    assert (test.key, test.name, test.title) == (f"a {masked}", f"a.{masked}", name)


def test_a_secret_in_a_parameter_is_in_no_part_of_the_name():
    assert "hunter2" not in repr(from_pytest("test_db.py::test_x[postgres://app:hunter2@example.com/db]"))


@given(
    st.text("abc019 >./:[]()-_$", min_size=1).filter(lambda name: name == name.strip()),
    st.sampled_from(RUNNERS),
)
def test_the_shown_name_ends_with_the_tests_own(name, runner):
    assert from_parts("Shop", name, runner=runner).name.endswith(name)


wild = st.text(st.characters(exclude_categories=())) | st.text("a.\0\ud800", min_size=600)


@given(wild, wild, wild, st.sampled_from(RUNNERS))
def test_any_name_can_be_stored(classname, name, file, runner):
    for test in (from_report(classname, name, file, runner), from_pytest(f"{file}::{name}")):
        assert test.key
        assert all(len(part) <= NAME_CHARACTERS and b"\0" not in part.encode() for part in test)


@pytest.mark.parametrize(
    ("package", "from_root"),
    [
        ("github.com/example/shop/internal/cart", "internal/cart"),
        ("github.com/example/shop/v2/cart", "cart"),
        ("example.com/shop/v2beta", "v2beta"),
        ("example.com/shop", ""),
    ],
)
def test_a_go_package_is_known_by_its_path_from_the_modules_root(package, from_root):
    assert from_report(package, "TestA", runner="go").key == from_parts(from_root, "TestA", runner="go").key


@given(
    st.text("aB1_.:/ >[(-@$x0", max_size=12),
    st.from_regex(r"[aBx0_]{1,6}(\[[a0x., -]{0,6}\])?", fullmatch=True),
    st.sampled_from(["", "a/B.py", "a.test.js"]),
    st.sampled_from(RUNNERS),
)
def test_the_short_cut_for_plain_names_changes_nothing(classname, name, file, runner):
    # A space around a name is dropped, but sends it the long way.
    assert from_parts(classname, name, file, runner) == from_parts(classname, f"{name} ", file, runner)
