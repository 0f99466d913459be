import pytest

from analysis import identity
from dashboard.templatetags.formatting import short_location
from history.models import Test


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        (identity.from_pytest("test_lf.py::test_pay"), "test_lf.py"),
        (identity.from_pytest("test_lf.py::TestCart::test_pay"), "test_lf.py::TestCart"),
        (identity.from_pytest("tests/test_lf.py::test_pay"), "test_lf.py"),
        (identity.from_parts("cart.test.ts", "adds", runner="vitest"), "cart.test.ts"),
        (identity.from_parts("cart.spec.mjs", "adds", runner="playwright"), "cart.spec.mjs"),
        (identity.from_parts("", "Cart adds", "cart_spec.rb", "rspec"), "cart_spec.rb"),
        (identity.from_parts("cart.bats", "adds"), "cart.bats"),
        (identity.from_parts("cart.zig", "adds", "cart.zig"), "cart.zig"),
        (identity.from_parts("com.acme.CartTest", "adds"), "CartTest"),
        (identity.from_parts("Shop\\Tests\\CartTest", "testAdds"), "CartTest"),
    ],
)
def test_a_narrow_list_keeps_a_files_name_and_drops_folders_and_packages(name, shown):
    assert short_location(Test(**name._asdict())) == shown
