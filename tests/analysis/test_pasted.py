import pytest

from analysis import identity
from analysis.pasted.addresses import Address, Kind, read_address
from analysis.pasted.cleaning import bare_lines, clean
from analysis.pasted.named_tests import NameComparison, read_line
from analysis.pasted.phrases import Phrase

PYTEST = identity.from_pytest("tests/test_cart.py::TestCart::test_adds[a - 2]")
UNITTEST = identity.from_parts("tests.test_cart.TestCart", "test_adds", runner="unittest")
JAVA = identity.from_parts("com.acme.CartTest", "adds", runner="maven")
GO = identity.from_parts("acme.dev/shop/cart", "TestAdds/one_item", runner="go")
JEST = identity.from_parts("Cart", "adds an item", runner="jest")
PLAYWRIGHT = identity.from_parts("cart.spec.js", "Cart › adds an item", runner="playwright")
RSPEC = identity.from_parts("", "Cart adds an item", "spec/cart_spec.rb", "rspec")
RUST = identity.from_parts("shop", "tests::adds", runner="cargo")
PHP = identity.from_parts("Shop\\CartTest", "testAdds with data set #1", runner="phpunit")


def names(line, test):
    named = read_line(line)
    for spelling in named.spellings():
        comparison = NameComparison(spelling, named.is_failure_line)
        is_candidate = all(word in test.name for word in comparison.words_to_search())
        if is_candidate and comparison.count_shared_words(test.name, test.title):
            return True
    return False


@pytest.mark.parametrize(
    ("line", "test"),
    [
        ("FAILED tests/test_cart.py::TestCart::test_adds[a - 2] - KeyError: 'ra...", PYTEST),
        ("tests/test_cart.py::TestCart::test_adds[a - 2] FAILED   [ 50%]", PYTEST),
        ("[gw1] [ 50%] FAILED tests/test_cart.py::TestCart::test_adds[a - 2]", PYTEST),
        ("____ TestCart.test_adds[a - 2] ____", PYTEST),
        ("api/tests/test_cart.py::TestCart::test_adds[a - 2]", PYTEST),
        ("tests.test_cart.TestCart.test_adds[a - 2]", PYTEST),
        ("FAIL: test_adds (tests.test_cart.TestCart.test_adds)", UNITTEST),
        ("test_adds (tests.test_cart.TestCart) ... ERROR", UNITTEST),
        ("CartTest#adds", JAVA),
        ("com.acme.CartTest#adds()", JAVA),
        ("adds(com.acme.CartTest)", JAVA),
        ("[ERROR] adds(com.acme.CartTest)  Time elapsed: 0.012 s  <<< FAILURE!", JAVA),
        ("[ERROR] com.acme.CartTest.adds -- Time elapsed: 0.012 s <<< FAILURE!", JAVA),
        ("[ERROR] com.acme.CartTest.adds(com.acme.CartTest)", JAVA),
        ("[ERROR]   Run 1: CartTest.adds:27 » IllegalState the cart is empty", JAVA),
        ("CartTest > adds() FAILED", JAVA),
        ("[junit] Testcase: adds(com.acme.CartTest):\tCaused an ERROR", JAVA),
        ("CartTest#adds [test/cart_test.rb:23]:", JAVA),
        ("Failed Com.Acme.CartTest.adds [12 ms]", JAVA),
        ("[  FAILED  ] CartTest.adds (0 ms)", JAVA),
        ("3/7 Test #3: CartTest.adds .......***Failed    0.00 sec", JAVA),
        ("--- FAIL: TestAdds/one_item (0.00s)", GO),
        ("=== FAIL: cart TestAdds/one_item (unknown)", GO),
        ("● Cart › adds an item", JEST),
        ("✕ adds an item (81 ms)", JEST),
        ("FAIL  test/cart.test.js > Cart > adds an item", JEST),
        ("not ok 3 - adds an item", JEST),
        ("1) [chromium] › e2e/cart.spec.js:9:3 › Cart › adds an item ────", PLAYWRIGHT),
        ("✘  4 [chromium] › cart.spec.js:9:3 › Cart › adds an item (retry #1) (20ms)", PLAYWRIGHT),
        ("rspec ./spec/cart_spec.rb:10 # Cart adds an item", RSPEC),
        ("test tests::adds ... FAILED", RUST),
        ("TRY 1 FAIL [   0.110s] (2/7) shop tests::adds", RUST),
        ("2) Shop\\CartTest::testAdds with data set #1 (2)", PHP),
    ],
)
def test_each_runners_line_names_its_test(line, test):
    assert names(line, test)


@pytest.mark.parametrize(
    ("line", "test"),
    [
        ("FAILED tests/test_tax.py::TestCart::test_adds[a - 2]", PYTEST),
        ("FAILED tests/test_cart.py::TestCart::test_adds[a - 3]", PYTEST),
        ("TaxTest#adds", JAVA),
        ("adds(org.other.CartTest)", JAVA),
        ("--- FAIL: TestAdds (0.00s)", GO),
        ("an item", JEST),
        ("the old Cart adds an item", JEST),
    ],
)
def test_another_tests_name_or_a_sentence_does_not(line, test):
    assert not names(line, test)


@pytest.mark.parametrize(
    ("text", "kind", "key"),
    [
        ("github.com/acme/shop/actions/runs/12?pr=3", Kind.RUN, "12"),
        ("<https://www.github.com/acme/shop/actions/runs/12/>", Kind.RUN, "12"),
        ("acme/shop/actions/runs/12", Kind.RUN, "12"),
        ("https://api.github.com/repos/acme/shop/actions/runs/12", Kind.RUN, "12"),
        ("localhost:8000/r/acme/shop/runs/x%252F3?days=7", Kind.RUN, "x%2F3"),
        ("/r/acme/shop/runs/12", Kind.RUN, "12"),
        ("https://git.example/api/v3/repos/acme/shop/actions/jobs/4", Kind.JOB, "4"),
        ("https://github.com/acme/shop/pull/7#issuecomment-1", Kind.PULL, "7"),
        ("https://github.com/acme/shop/pull/7/checks?check_run_id=4", Kind.PULL, "7"),
        ("acme/shop#7", Kind.PULL, "7"),
        ("https://github.com/acme/shop/commit/9FCEB02?diff=split#diff-1", Kind.COMMIT, "9fceb02"),
        ("acme/shop@9fceb02", Kind.COMMIT, "9fceb02"),
        ("https://ci.example/r/acme/shop/clusters/3.", Kind.CLUSTER, "3"),
    ],
)
def test_an_address_is_read_however_it_was_copied(text, kind, key):
    assert read_address(text) == Address("acme/shop", kind, key)


@pytest.mark.parametrize(
    "text", ["tests/api/runs/test_list.py", "GET https://github.com/acme/shop/pull/7 failed", "#" + "9" * 30]
)
def test_a_path_or_a_sentence_is_no_address(text):
    assert read_address(text) is None


@pytest.mark.parametrize(
    "line",
    [
        "2026-01-06T08:12:35.0000000Z \x1b[1m\x1b[31mE   no reply\x1b[0m",
        "test\tRun pytest\t2026-01-06T08:12:35.0000000Z ##[error]no reply",
        "[2026-01-06T08:12:35.123Z] [31mno reply[0m",
        "Tue, 06 Jan 2026 08:12:35 GMT Error: no reply",
        "08:12:35  #19 11.02 no reply",
        "web-1  | no reply",
    ],
)
def test_what_a_log_adds_to_a_line_is_taken_off(line):
    assert bare_lines(clean(line)) == ["no reply"]


def test_a_time_in_an_errors_message_is_kept():
    text = "ValueError: too late\n08:12:35 is past\nthe limit"
    assert clean(text) == text


@pytest.mark.parametrize(
    ("pasted", "stored", "is_found"),
    [
        ("broker (pid 5335) closed", "E   Closed: broker (pid 17) closed the connection", True),
        ("ÄRGER  after 5.2s", "Ärger after 950ms", True),
        ("Closed: broker (pi...", "shop.Closed: broker (pid 17)", True),
        (
            'File "/Users/me/shop/cart.py", line 9',
            'File "/home/runner/work/shop/cart.py", line 7, in f',
            True,
        ),
        ("HTTP 503: locked", "HTTP 409: locked", False),
        ("broker closed", "closed broker", False),
        ("1 == 2", "3 == 4", False),
    ],
)
def test_a_phrase_is_found_whatever_its_values_but_not_its_codes(pasted, stored, is_found):
    assert bool(Phrase(pasted).find_in(f"first line\n{stored}")) == is_found
