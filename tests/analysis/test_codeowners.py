import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.codeowners import CodeOwners, likely_file
from analysis.identity import from_parts, from_pytest


@pytest.mark.parametrize(
    ("pattern", "matching", "others"),
    [
        ("*", ["a.py", "x/y/a.py"], []),
        ("*.js", ["a.js", "x/y/a.js"], ["a.jsx", "a.JS"]),
        ("apps/", ["apps/a", "x/apps/y/a"], ["apps", "myapps/a"]),
        ("/docs/", ["docs/a", "docs/x/a"], ["x/docs/a"]),
        ("docs/*", ["docs/a"], ["docs/x/a", "x/docs/a"]),
        ("**/logs", ["logs/a", "x/y/logs/z/a"], ["x/logsy/a"]),
        ("/apps/shop", ["apps/shop", "apps/shop/x/a"], ["apps/shopping/a", "x/apps/shop/a"]),
        ("a/**/b.py", ["a/b.py", "a/x/y/b.py"], ["x/a/b.py"]),
        ("a/**", ["a/b", "a/b/c"], ["a"]),
        ("test_?.py", ["x/test_a.py"], ["test_ab.py"]),
        (r"my\ tests/", ["my tests/a"], ["my/a"]),
        (r"/app/\[id\]/", ["app/[id]/a"], ["app/i/a"]),
    ],
)
def test_patterns_match_as_on_github(pattern, matching, others):
    owners = CodeOwners(f"{pattern} @acme/shop")
    assert [path for path in matching + others if owners.of_path(path)] == matching


def test_the_last_matching_line_wins_alone_and_may_clear_ownership():
    owners = CodeOwners("* @all\n/shop/ @acme/shop pay@example.com # not @this\n/shop/vendor/\n")
    assert owners.of_path("a.py") == ("@all",)
    assert owners.of_path("shop/a.py") == ("@acme/shop", "pay@example.com")
    assert owners.of_path("shop/vendor/a.py") == ()


@pytest.mark.parametrize("line", ["!a.py @x", "[ab].py @x", "a.py nobody", "# a.py @x"])
def test_an_invalid_line_is_skipped(line):
    assert CodeOwners(f"* @all\n{line}").of_path("a.py") == ("@all",)


def test_a_file_saved_on_windows_reads_the_same():
    assert CodeOwners("\ufeff*.py\t@all\r\n").of_path("a.py") == ("@all",)


def test_a_pattern_made_to_backtrack_is_answered():
    owners = CodeOwners(f"{'**/a/' * 40}b @x\n{'*a' * 40}*b @x")
    assert owners.of_path("a/" * 200 + "b") == ("@x",)
    assert owners.of_path("a/" * 200 + "a" * 200) == ()


@given(st.text("ab/*?[]\\ @#!\n", max_size=30), st.text("ab/", max_size=10))
def test_a_last_line_for_everything_wins_whatever_precedes_it(text, path):
    CodeOwners(text).of_path(path)
    assert CodeOwners(f"{text}\n* @all").of_path(f"{path}x") == ("@all",)


@pytest.mark.parametrize(
    ("test", "file"),
    [
        (from_pytest("tests/test_a.py::TestCart::test_x"), "tests/test_a.py"),
        (from_parts("tests.test_a.CartTests", "test_x", runner="unittest"), "tests/test_a.py"),
        (from_parts("tests.test_a.CartTests", "test_x"), "tests/test_a.py"),
        (
            from_parts("com.shop.CartTest$Empty", "adds", runner="maven"),
            "src/test/java/com/shop/CartTest.java",
        ),
        (from_parts("example.com/acme/shop/cart", "TestAdd", runner="go"), "cart/*_test.go"),
        (from_parts("Cart", "adds", "/home/runner/work/shop/shop/test/a.js", "mocha"), "test/a.js"),
        (from_parts("a cart", "adds", runner="jest"), ""),
    ],
)
def test_a_tests_file_is_guessed_where_none_is_known(test, file):
    assert likely_file(test) == file


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("@ACME/payments", {"@acme/Payments"}),
        ("@payments", {"@acme/Payments"}),
        ("Ada@Example.com", {"ada@example.com"}),
        ("@pay", set()),
        ("@acme", set()),
        ("@other/payments", set()),
        ("@ada", set()),
    ],
)
def test_an_owner_is_named_in_any_case_and_a_team_without_its_organisation(name, meant):
    assert CodeOwners("* @acme/Payments ada@example.com").owners_called(name) == meant
