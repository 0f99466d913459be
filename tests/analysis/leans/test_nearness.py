"""How near a changed file is to a failure, in what each real runner printed."""

from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis import identity
from analysis.diffs import ChangedFile, Diff
from analysis.leans import Nearness, locate, nearest_file
from analysis.leans.files import FileKind, traits_of
from analysis.results import Cause, Failure
from tests.analysis.logs.runners.samples import printed, red

ASSERTION = "tests/payments/test_refund.py:9: in test_refund\n    assert total == 40\nE   assert 0 == 40"
PYTEST = Failure(identity.from_pytest("tests/payments/test_refund.py::test_refund"), Cause.TEST, ASSERTION)


def nearness(failure, *paths):
    diff = Diff(tuple(ChangedFile(path, path) for path in paths), is_complete=True)
    return nearest_file(locate(failure), diff).nearness


@cache
def failures_in(log):
    return red(printed(log)).failures


def failure_in(log, word):
    return next(failure for failure in failures_in(log) if word in failure.test.name.lower())


@pytest.mark.parametrize(
    ("log", "test_file", "code", "manifest"),
    [
        ("maven/default.log", "src/test/java/shop/CartTest.java", "src/main/java/shop/Cart.java", "pom.xml"),
        (
            "gradle/short.log",
            "src/test/java/shop/CartTest.java",
            "src/main/java/shop/Cart.java",
            "build.gradle",
        ),
        ("go/default.log", "cart/cart_test.go", "cart/cart.go", "go.sum"),
        ("jest/default.log", "test/cart.test.js", "src/cart.js", "package-lock.json"),
        ("mocha/spec.log", "test/cart.test.js", "src/cart.js", "yarn.lock"),
        ("vitest/default.log", "test/cart.test.js", "src/cart.ts", "pnpm-lock.yaml"),
        ("rspec/documentation.log", "spec/cart_spec.rb", "lib/cart.rb", "Gemfile.lock"),
        ("minitest/default.log", "test/cart_test.rb", "lib/cart.rb", "Gemfile"),
        ("phpunit/default.log", "tests/CartTest.php", "src/Cart.php", "composer.lock"),
        ("dotnet/default.log", "Shop.Tests/CartTests.cs", "Shop/Cart.cs", "Shop/Shop.csproj"),
        ("gtest/default.log", "cart_test.cc", "include/cart.h", "vcpkg.json"),
    ],
)
def test_an_assertion_leads_to_its_test_and_its_subject(log, test_file, code, manifest):
    failure = failure_in(log, "discount")
    assert nearness(failure, "README.md", test_file) in (Nearness.TEST, Nearness.TRACE)
    assert nearness(failure, "README.md", code) is Nearness.SUBJECT
    assert nearness(failure, "README.md", manifest) is Nearness.DEPENDENCIES
    assert nearness(failure, "README.md", "reports/sales." + code.rpartition(".")[2]) is Nearness.OTHER_CODE
    assert nearness(failure, "README.md") is Nearness.DOCS


@pytest.mark.parametrize(
    ("log", "path"),
    [
        ("gradle/full.log", "core/src/main/java/shop/Cart.java"),
        ("cargo/default.log", "src/lib.rs"),
        ("jest/default.log", "web/src/cart.js"),
        ("phpunit/default.log", "src/Cart.php"),
        ("dotnet/default.log", "Shop/Cart.cs"),
    ],
)
def test_an_error_leads_to_the_files_in_its_trace(log, path):
    assert nearness(failure_in(log, "nothing"), path) is Nearness.TRACE


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("tests/payments/test_refund.py", Nearness.TEST),
        ("shop/refund.py", Nearness.SUBJECT),
        ("tests/payments/__snapshots__/test_refund.ambr", Nearness.SUBJECT),
        ("src/shop/payments/gateway.py", Nearness.PACKAGE),
        ("tests/payments/conftest.py", Nearness.PACKAGE),
        ("conftest.py", Nearness.FIXTURE),
        ("tests/test_utils.py", Nearness.FIXTURE),
        ("tests/data/expected.md", Nearness.FIXTURE),
        ("requirements/test.txt", Nearness.DEPENDENCIES),
        ("uv.lock", Nearness.DEPENDENCIES),
        (".github/workflows/ci.yml", Nearness.SETUP),
        ("Dockerfile", Nearness.SETUP),
        ("docs/CMakeLists.txt", Nearness.SETUP),
        ("web/package-lock.json", Nearness.OTHER_CODE),
        ("web/refund.js", Nearness.OTHER_CODE),
        ("docs/conf.py", Nearness.OTHER_CODE),
        ("shop/templates/mail.md", Nearness.OTHER_CODE),
        ("prices.txt", Nearness.OTHER_CODE),
        ("tests/payments/test_invoice.py", Nearness.OTHER_CODE),
        ("tests/search/test_refund.py", Nearness.OTHER_TEST),
        ("tests/search/index_test.py", Nearness.OTHER_TEST),
        ("spec/search/index_spec.rb", Nearness.OTHER_TEST),
        ("web/search/index.spec.js", Nearness.OTHER_TEST),
        ("Shop.Tests/Search/IndexSpec.cs", Nearness.OTHER_TEST),
        ("shop/openapi_spec.py", Nearness.OTHER_CODE),
        ("shop/pricing/ab_test.py", Nearness.OTHER_CODE),
        ("src/main/java/shop/ProductSpec.java", Nearness.OTHER_CODE),
        ("src/main/java/shop/LoadTest.java", Nearness.OTHER_CODE),
        ("docs/images/cart.png", Nearness.DOCS),
        ("docs/refund.md", Nearness.DOCS),
        ("LICENSE", Nearness.DOCS),
    ],
)
def test_each_kind_of_file(path, expected):
    assert nearness(PYTEST, path) is expected


def test_a_package_is_found_in_the_tree_of_the_code():
    assert (
        nearness(failure_in("maven/default.log", "discount"), "src/main/java/shop/Tax.java")
        is Nearness.PACKAGE
    )
    assert nearness(failure_in("go/default.log", "discount"), "cart/prices.go") is Nearness.PACKAGE
    rust = Failure(identity.from_parts("shop", "billing::tax::tests::rounds", runner="cargo"), Cause.TEST, "")
    assert nearness(rust, "src/billing/tax.rs") is Nearness.SUBJECT
    assert nearness(rust, "src/billing/invoice.rs") is Nearness.PACKAGE


def test_a_namesake_elsewhere_is_not_the_failures_file():
    assert nearness(failure_in("go/default.log", "discount"), "legacy/cart_test.go") is Nearness.OTHER_TEST
    models = Failure(identity.from_pytest("orders/tests/test_models.py::test_total"), Cause.TEST, "")
    assert nearness(models, "orders/models.py") is Nearness.SUBJECT
    assert nearness(models, "users/models.py") is Nearness.OTHER_CODE
    in_service = Failure(PYTEST.test._replace(root="services/api"), Cause.TEST, ASSERTION)
    assert nearness(in_service, "services/api/tests/payments/test_refund.py") is Nearness.TEST
    assert nearness(in_service, "services/billing/tests/payments/test_refund.py") > Nearness.TRACE


def test_a_test_whose_file_we_dont_know_may_be_in_any_changed_test_file():
    hang = Failure(identity.from_parts("checkout page", "loads", runner="mocha"), Cause.TEST, "Timeout")
    assert nearness(hang, "test/browser.test.js") is Nearness.OTHER_CODE


def test_documentation_is_code_to_what_checks_it():
    readme = Failure(identity.from_pytest("tests/test_docs.py::test_examples"), Cause.TEST, "")
    assert nearness(readme, "docs/guide.md") is Nearness.OTHER_CODE
    lint = Failure(None, Cause.LINT, "docs/guide.md:3 MD013/line-length")
    assert nearness(lint, "docs/guide.md") is Nearness.OUTPUT
    assert nearness(lint, "docs/other.md") is Nearness.OTHER_CODE


def test_a_file_that_was_moved_away_counts_where_it_was():
    diff = Diff((ChangedFile("attic/old.py", "shop/payments/gateway.py"),), is_complete=True)
    assert nearest_file(locate(PYTEST), diff) == (Nearness.PACKAGE, "attic/old.py")
    assert nearest_file(locate(PYTEST), Diff()) is None


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text("aT./_ \\:test", max_size=30), st.text("aT./_ \\:test", max_size=30))
def test_any_name_is_taken_and_source_is_never_documentation(classname, stem):
    failure = Failure(identity.from_parts(classname, "x"), Cause.TEST, stem)
    assert traits_of(f"{stem}.py").kind is not FileKind.DOCS
    assert nearness(failure, f"{stem}.py") < Nearness.DOCS
