from pathlib import PurePosixPath

import pytest

from analysis.diffs import ChangedFile, Diff, FileStatus, Rename
from analysis.identity import from_parts, from_pytest
from analysis.matching.renamed_tests import address_of, follow_test

JAVA = "core/src/test/java/com/acme"


def changed(old_path, path=None, *renames, **fields):
    status = FileStatus.RENAMED if path else FileStatus.MODIFIED
    renames = tuple(Rename(*pair) for pair in renames)
    return Diff((ChangedFile(path or old_path, old_path, status, (), renames, **fields),), is_complete=True)


@pytest.mark.parametrize(
    ("old", "new", "diff", "file_in_trace"),
    [
        (
            from_pytest("tests/test_pay.py::TestCard::test_refund[EUR]"),
            from_pytest("tests/billing/test_cards.py::TestVisa::test_refund[EUR]"),
            changed("api/tests/test_pay.py", "api/tests/billing/test_cards.py", ("TestCard", "TestVisa")),
            "",
        ),
        (
            from_parts("com.acme.PayTest$Card", "refund", runner="maven"),
            from_parts("com.acme.billing.CardTest$Card", "settles", runner="maven"),
            changed(
                f"{JAVA}/PayTest.java",
                f"{JAVA}/billing/CardTest.java",
                ("PayTest", "CardTest"),
                ("refund", "settles"),
            ),
            "BaseTest.java",
        ),
        (
            from_parts("com.acme.PayTest", "refund()", runner="gradle"),
            from_parts("com.acme.CardTest", "refund()", runner="gradle"),
            changed(f"{JAVA}/PayTest.java", f"{JAVA}/CardTest.java", ("PayTest", "CardTest")),
            "",
        ),
        (
            from_parts("", "cart > adds up (with tax)", "web/cart.test.js", "vitest"),
            from_parts("", "cart > sums", "web/shop/cart.test.ts", "vitest"),
            changed("web/cart.test.js", "web/shop/cart.test.ts", ("adds up (with tax)", "sums")),
            "",
        ),
        (
            from_parts("cart", "adds up", runner="jest"),
            from_parts("basket", "adds up", runner="jest"),
            changed("src/cart.test.js", None, ("cart", "basket")),
            "cart.test.js",
        ),
        (
            from_parts("github.com/acme/shop/pay", "TestRefund/card", runner="go"),
            from_parts("github.com/acme/shop/billing", "TestSettle/card", runner="go"),
            changed("pay/pay_test.go", "billing/pay_test.go", ("TestRefund", "TestSettle")),
            "pay_test.go",
        ),
        (
            from_parts("Shop.Tests.PayTests", "Refund", runner="dotnet"),
            from_parts("Shop.Tests.PayTests", "Settles", runner="dotnet"),
            changed("test/Shop.Tests/PayTests.cs", None, ("Refund", "Settles")),
            "PayTests.cs",
        ),
    ],
    ids=["pytest", "maven", "gradle", "vitest", "jest", "go", "dotnet"],
)
def test_a_diff_leads_from_a_tests_old_key_to_its_new_one_and_back(old, new, diff, file_in_trace):
    address = address_of(old, file_in_trace)
    assert PurePosixPath(diff.files[0].old_path).stem in address.possible_stems
    assert follow_test(address, diff).key == new.key
    assert follow_test(address_of(new, file_in_trace), diff.reversed()).key == old.key


@pytest.mark.parametrize(
    ("test", "diff", "file_in_trace"),
    [
        (
            from_pytest("tests/test_pay.py::test_a"),
            changed("tests/test_cart.py", None, ("test_a", "test_b")),
            "",
        ),
        (
            from_pytest("tests/test_pay.py::test_ab"),
            changed("tests/test_pay.py", None, ("test_a", "test_b")),
            "",
        ),
        (
            from_parts("github.com/acme/shop/pay", "TestA", runner="go"),
            changed("cart/main_test.go", None, ("TestA", "TestB")),
            "main_test.go",
        ),
        (
            from_parts("cart", "total is right", runner="jest"),
            changed("cart.test.js", None, ("total", "sum"), tests_added=("sum is right",)),
            "cart.test.js",
        ),
    ],
    ids=["another file", "a longer name", "another package", "a helper's name in a rewritten test's title"],
)
def test_another_rename_leaves_a_test_as_it_is(test, diff, file_in_trace):
    address = address_of(test, file_in_trace)
    assert follow_test(address, diff) == address
