"""The names that a diff tells us of: tests, functions and renames."""

import pytest

from analysis.diffs import Rename
from tests.builders import diff

PAY = """\
import os


def wait_until(check):
    if not check():
        raise TimeoutError("still waiting")


def test_total():
    assert 1 + 1 == 2


def test_refund():
    order = place()
    wait_until(lambda: order.is_refunded)
"""

# A file in each language, with a test called NAME whose body holds BODY.
TESTS = {
    "test_cart.py": ("test_adds", "class TestCart:\n    async def NAME(self):\n        BODY\n"),
    "cart.test.ts": (
        "adds 'up'",
        'describe("cart", () => {\n  it.only("NAME", async () => {\n    BODY\n  });\n});',
    ),
    "cart.spec.js": ("adds %i", "test.each([1, 2])(`NAME`, (n) => {\n  BODY\n});"),
    "cart_spec.rb": ("adds up", "RSpec.describe Cart do\n  it 'NAME' do\n    BODY\n  end\nend"),
    "cart_test.rb": ("test_adds", "class CartTest < Minitest::Test\n  def NAME\n    BODY\n  end\nend"),
    "CartTest.java": (
        "adds",
        "class CartTest {\n  @Test\n  void NAME() throws Exception {\n    BODY;\n  }\n}",
    ),
    "CartTest.kt": ("adds up", "class CartTest {\n  @Test\n  fun `NAME`() {\n    BODY\n  }\n}"),
    "CartTests.cs": ("Adds", "class Carts\n{\n  [Fact]\n  public async Task NAME()\n  {\n    BODY;\n  }\n}"),
    "cart_test.go": ("TestAdds", "func NAME(t *testing.T) {\n\tBODY\n}"),
    "suite_test.go": (
        "adds up",
        'var _ = Describe("cart", func() {\n\tIt("NAME", func() {\n\t\tBODY\n\t})\n})',
    ),
    "cart.rs": ("adds", "mod tests {\n    #[tokio::test]\n    async fn NAME() {\n        BODY;\n    }\n}"),
    "CartTest.php": ("testAdds", "class CartTest\n{\n  public function NAME(): void\n  {\n    BODY;\n  }\n}"),
    "cart_test.cc": ("Adds", "TEST_F(CartTest, NAME) {\n  BODY;\n}"),
}


def changed(path, before, after):
    return diff(files={path: (before, after)}).files[0]


@pytest.mark.parametrize("path", TESTS)
def test_a_test_is_added_edited_renamed_replaced_and_removed(path):
    name, template = TESTS[path]
    original = template.replace("NAME", name).replace("BODY", "check(1)")
    edited = original.replace("check(1)", "check(2)")

    assert changed(path, None, original).tests_added == (name,)
    assert changed(path, original, None).tests_removed == (name,)

    edit = changed(path, original, edited)
    assert (edit.functions, edit.tests_added, edit.tests_removed) == ((name,), (), ())

    rename = changed(path, original, original.replace(name, name + "2"))
    assert rename.renames == (Rename(name, name + "2"),)
    assert (rename.is_edited, rename.tests_added, rename.tests_removed) == (False, (), ())

    replaced = changed(path, original, edited.replace(name, name + "2"))
    assert (replaced.renames, replaced.tests_added, replaced.tests_removed) == ((), (name + "2",), (name,))


def test_a_renamed_helper_is_followed_into_the_files_that_use_it():
    user = "def test_ship():\n    wait_until(shipped)\n"
    files = {"test_pay.py": PAY, "test_ship.py": user}
    renamed = diff(
        files={path: (text, text.replace("wait_until", "eventually")) for path, text in files.items()}
    )

    assert [file.renames for file in renamed.files] == [(Rename("wait_until", "eventually"),)] * 2
    assert [renamed.files[0].follow_line(line) for line in (4, 6, 15)] == [4, 6, 15]


def test_a_test_and_its_helper_are_renamed_together():
    after = PAY.replace("wait_until", "eventually").replace("test_refund", "test_refunds")
    assert len(changed("test_pay.py", PAY, after).renames) == 2


@pytest.mark.parametrize(
    "after",
    [
        PAY.replace("    wait_until(lambda", "    wait_while(lambda"),  # another function is called
        PAY.replace("wait_until", "wait_while").replace("if not check", "if check"),
        PAY.replace("wait_until(check)", "eventually(check, seconds)"),
        PAY.replace("test_refund", "test_invoice").replace("is_refunded", "is_invoiced"),
        PAY.replace("test_refund", "test_invoice") + "    assert order.invoice\n",
        PAY.replace("test_refund", "xtest_refund"),  # it no longer runs
        PAY.replace("test_total", "test_x")
        .replace("test_refund", "test_total")
        .replace("test_x", "test_refund"),
    ],
)
def test_what_may_be_a_replacement_is_no_rename(after):
    file = changed("test_pay.py", PAY, after)
    assert file.renames == ()
    assert file.is_edited


def test_an_edit_far_down_in_a_renamed_test_makes_the_rename_doubtful():
    before = 'def test_a():\n    text = """\nno indentation\n"""\n' + "    step()\n" * 20 + "    assert one\n"
    assert (
        changed("test_a.py", before, before.replace("test_a", "test_b").replace("one", "two")).renames == ()
    )


def test_an_edit_in_the_next_function_leaves_the_rename_certain():
    file = changed("test_pay.py", PAY, PAY.replace("test_total", "test_sum").replace("place()", "buy()"))
    assert (file.renames, file.functions) == ((Rename("test_total", "test_sum"),), ("test_refund",))


def test_a_class_is_renamed_even_if_its_methods_are_edited():
    before = "class TestCart:\n    def test_a(self):\n        assert 1\n"
    file = changed("test_a.py", before, before.replace("Cart", "Basket").replace("1", "2"))
    assert (file.renames, file.functions) == ((Rename("TestCart", "TestBasket"),), ("test_a",))


def test_a_test_whose_first_line_is_edited_is_neither_added_nor_removed():
    file = changed("test_pay.py", PAY, PAY.replace("test_total()", "test_total(db)"))
    assert (file.tests_added, file.tests_removed, file.functions) == ((), (), ("test_total",))
