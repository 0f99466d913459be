import pytest

from analysis.diffs.edited_tests import happenings_to, list_edits
from analysis.identity import from_parts, from_pytest
from tests.builders import diff

PAY = from_pytest("tests/test_pay.py::TestPay::test_refund[2-EUR]")
JUNIT = from_parts("com.acme.PayTest", "refunds(int)[1]", runner="maven")
JEST = from_parts("Pay", "refunds in full", "src/pay.test.js", "jest")
GO = from_parts("github.com/acme/shop/pay", "TestRefund/in_full", runner="go")
PYTHON_FILE = (
    "import pytest\n\n{}\nclass TestPay:\n    {}\n    def test_refund(self):\n        {}\n        pay()\n"
)
GO_FILE = "func TestRefund(t *testing.T) {{\n\tt.Parallel()\n{}\n\tpay()\n}}\n"


def happenings(test, files):
    return {happening.name for happening in happenings_to([test], list_edits(diff(files=files)))}


def python(module="", method="", body=""):
    return PYTHON_FILE.format(module, method, body)


@pytest.mark.parametrize(
    ("test", "path", "before", "after", "is_certain"),
    [
        (PAY, "tests/test_pay.py", python(), python(method='@pytest.mark.skip(reason="flaky")'), True),
        (PAY, "tests/test_pay.py", python(), python(method="@pytest.mark.skipif(CI)"), False),
        (PAY, "tests/test_pay.py", python(), python(module='@unittest.skip("flaky")'), True),
        (PAY, "tests/test_pay.py", python(), python(module="pytestmark = pytest.mark.skip"), True),
        (PAY, "tests/test_pay.py", python(), python(body='pytest.skip("flaky")'), True),
        (PAY, "tests/test_pay.py", python(), python(body="if CI:\n            pytest.skip()"), False),
        (GO, "pay/pay_test.go", GO_FILE.format(""), GO_FILE.format('\tt.Skip("flaky")'), True),
        (GO, "pay/pay_test.go", GO_FILE.format(""), GO_FILE.format("\tif ci {\n\t\tt.Skip()\n\t}"), False),
        (
            JEST,
            "src/pay.test.js",
            'it("refunds in full", () => {',
            'it.skip("refunds in full", () => {',
            True,
        ),
        (JEST, "src/pay.test.js", 'describe("Pay", () => {', 'xdescribe("Pay", () => {', True),
        (
            JUNIT,
            "core/src/test/java/com/acme/PayTest.java",
            "  @Test\n  void refunds(int n) {",
            '  @Disabled("flaky")\n  @Test\n  void refunds(int n) {',
            True,
        ),
        (
            from_parts("shop", "pay::tests::refunds", runner="cargo"),
            "src/pay.rs",
            "    #[test]\n    fn refunds() {",
            "    #[test]\n    #[ignore]\n    fn refunds() {",
            True,
        ),
    ],
)
def test_a_skip_is_seen_coming_and_going(test, path, before, after, is_certain):
    maybe = "" if is_certain else "MAYBE_"
    assert happenings(test, {path: (before, after)}) == {f"{maybe}SKIPPED"}
    assert happenings(test, {path: (after, before)}) == {f"{maybe}UNSKIPPED"}


def test_a_skip_of_the_next_test_is_not_this_ones():
    other = "\n    {}\n    def test_other(self):\n        pass\n"
    edit = (python() + other.format(""), python() + other.format("@pytest.mark.skip"))
    assert happenings(PAY, {"tests/test_pay.py": edit}) == set()


def test_a_test_comes_and_goes_with_its_file_and_no_other():
    assert happenings(PAY, {"tests/test_pay.py": (None, "from base import *")}) == {"ADDED"}
    assert happenings(PAY, {"tests/test_pay.py": (None, "def test_other(): pass")}) == set()
    assert happenings(PAY, {"tests/test_pay.py": (python(), None)}) == {"REMOVED"}
    assert happenings(PAY, {"tests/old/test_pay.py": (python(), None)}) == set()
    assert happenings(PAY._replace(root="api"), {"billing/tests/test_pay.py": (python(), None)}) == set()
    assert happenings(GO, {"cart/cart_test.go": (GO_FILE.format(""), None)}) == set()


def test_moving_removes_a_test_only_if_its_file_is_part_of_its_name():
    source = 'it("refunds in full", () => {\n})'
    assert happenings(JEST, {"src/pay.test.js": (source, None)}) == {"REMOVED"}
    assert happenings(JEST, {"src/pay.test.js": (source, None), "b.test.js": (None, source)}) == set()
    moved = {"tests/test_pay.py": (python(), None), "tests/test_b.py": (None, python())}
    assert happenings(PAY, moved) == {"REMOVED"}
