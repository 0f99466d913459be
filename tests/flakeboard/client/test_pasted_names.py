"""`why` and `brief` take the addresses and the names of tests that Look up takes."""

import json

import pytest

from history.models import Run
from tests.builders import KEY_ERROR, TIMEOUT, History

JAVA_REPORT = b"""<testsuite name="shop">
<testcase classname="shop.CartTest" name="adds"/><testcase classname="shop.CartTest" name="addsTwo"/>
<testcase classname="shop.TaxTest" name="adds"/>
</testsuite>"""


@pytest.fixture
def history(db):
    return History()


@pytest.fixture
def red(history):
    return history.pull(7, {"test_pay": TIMEOUT, "test_cart": KEY_ERROR})


def test_why_takes_any_address_that_leads_to_a_run(red, flakeboard):
    run = red.run
    job = red.jobs.get()
    expected = flakeboard("why", run.key)
    for address in (
        f"https://github.com/acme/shop/runs/{job.github_id}",
        f"https://api.github.com/repos/acme/shop/actions/jobs/{job.github_id}",
        f"https://github.com/acme/shop/commit/{run.sha}",
        f"http://localhost:8000/r/acme/shop/failures/{job.failures.first().pk}",
        f"<https://github.com/acme/shop/actions/runs/{run.key}>.",
        f"https://example.com/tools/flakeboard/r/acme/shop/runs/{run.key}",
        f"/acme/shop/runs/{run.key}?from=a/b/pull/99",
        "https://github.com/acme/shop/pull/7.diff",
        "see [this](https://github.com/acme/shop/pull/7) please",
        "acme/shop#7",
        "PR 7",
        "#7",
        run.sha[:9],
    ):
        assert flakeboard("why", address) == expected, address


def test_a_commit_is_answered_for_with_all_its_runs(history, flakeboard):
    sha = history.main({"test_cart": KEY_ERROR}).run.sha
    history.workflow = "docs.yml"
    history.main(sha=sha, jobs={"docs": {}})
    assert "test_cart" in flakeboard("why", sha)


def test_a_run_s_id_comes_before_what_it_looks_like(history, red, flakeboard):
    Run.objects.filter(pk=history.main().run_id).update(key="pr7")
    assert "test_cart" not in flakeboard("why", "pr7")
    assert "There is no run 7 here" in flakeboard("why", "7", status=1)


def test_an_address_leads_into_no_other_repository(history, red, flakeboard):
    History("acme/other")
    job = red.jobs.get()
    for command, address in (
        ("why", f"https://github.com/acme/other/runs/{job.github_id}"),
        ("why", f"https://github.com/acme/other/commit/{red.run.sha}"),
        ("why", f"/r/acme/other/failures/{job.failures.first().pk}"),
        ("brief", f"/r/acme/other/tests/{history.test().pk}"),
    ):
        assert " no " in flakeboard(command, address, status=1)


def test_an_address_for_the_other_command_names_that_command(history, red, flakeboard):
    test = history.test()
    refusal = flakeboard("why", f"http://localhost/r/acme/shop/tests/{test.pk}", status=1)
    assert f"flakeboard brief {test.pk} --repo acme/shop" in refusal
    refusal = flakeboard("brief", "https://github.com/acme/shop/pull/7", status=1)
    assert "flakeboard why '#7' --repo acme/shop" in refusal


def test_brief_takes_a_name_as_any_runner_writes_it(history, flakeboard):
    history.main(jobs={"test": JAVA_REPORT})
    test = history.repository.tests.get(classname="shop.CartTest", title="adds")
    for name in (
        "CartTest#adds",
        "adds(shop.CartTest)",
        "CartTest > adds() FAILED",
        "CartTest.adds",  # also a part of CartTest.addsTwo
        f"localhost:8000/r/acme/shop/tests/{test.pk}",
    ):
        assert json.loads(flakeboard("brief", name, "--json"))["test"]["id"] == test.pk, name
    assert "2 tests fit 'adds()'" in flakeboard("brief", "adds()", status=1)
    assert "There is no test" in flakeboard("brief", "OrderTest#adds", status=1)


def test_a_part_of_a_name_may_look_like_an_address(history, flakeboard):
    history.main({"test_joins[cluster 3]": None})
    assert "test_joins[cluster 3]" in flakeboard("brief", "cluster 3")
