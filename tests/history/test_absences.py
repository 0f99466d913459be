from datetime import timedelta

import pytest

from history import triage
from history.models import Event
from history.queries.list_filters import TestSearch as Search
from history.queries.period_stats import PeriodStats
from history.queries.recent_results import recent_results
from history.queries.scope import RunScope
from history.queries.tests_list import list_tests
from tests.builders import SKIP, TIMEOUT, History, diff, quiet_pytest_log

CART = "def test_cart():\n    pass\n"
PAY = f"{CART}\ndef test_pay():\n    wait()\n"
SKIPPED = PAY.replace("def test_pay", "@pytest.mark.skip\ndef test_pay")
GREEN = {"test": quiet_pytest_log()}
RED = {"test": quiet_pytest_log({"test_pay": TIMEOUT}, passed=1)}


@pytest.fixture
def shop(db):
    return History()


def edit(before, after):
    return diff(files={"tests/test_shop.py": (before, after)})


def flake(shop):
    shop.rerun(shop.main(jobs=RED), jobs=GREEN)


def land(shop, before, after, jobs=GREEN):
    shop.touched(shop.main(jobs=jobs), edit(before, after))


def state_and_runs(shop, name="test_pay"):
    test = shop.test(name)
    return test.state, PeriodStats(RunScope(shop.repository, days=None)).rates([test.pk])[test.pk].runs


def test_quiet_logs_give_a_skipped_or_removed_flake_no_passes(shop):
    flake(shop)
    assert state_and_runs(shop) == ("flaky", 1)
    land(shop, PAY, SKIPPED)
    shop.now += timedelta(days=1)
    shop.main(jobs=GREEN, times=2)
    assert state_and_runs(shop) == ("skipped", 1)
    land(shop, SKIPPED, CART)
    assert state_and_runs(shop) == ("removed", 1)
    shop.now += timedelta(days=1)
    land(shop, CART, PAY)
    assert state_and_runs(shop) == ("flaky", 2)

    test = shop.test()
    assert recent_results(RunScope(shop.repository, days=None), [test.pk])[test.pk] == ["flaked", "passed"]
    states = Event.objects.filter(test=test).order_by("pk").values_list("new", flat=True)
    assert list(states) == ["flaky", "skipped", "removed", "flaky"]


def test_a_new_test_has_no_passes_from_before_it_existed(shop):
    shop.main(jobs=GREEN)
    shop.now += timedelta(days=2)
    shop.main(jobs=GREEN)
    shop.summarise()
    land(shop, CART, PAY)
    flake(shop)
    assert state_and_runs(shop) == ("flaky", 2)


def test_a_test_of_an_unmerged_pull_request_gets_none_of_mains_passes(shop):
    shop.rerun(shop.touched(shop.pull(1, jobs=RED), edit(CART, PAY)), jobs=GREEN)
    shop.main(jobs=GREEN, times=4)
    assert state_and_runs(shop) == ("flaky", 1)


@pytest.mark.parametrize(("passed", "state"), [(1, "skipped"), (2, "flaky")])
def test_a_conditional_skip_counts_if_fewer_tests_run(shop, passed, state):
    flake(shop)
    land(shop, PAY, SKIPPED.replace("skip", "skipif(CI)"), jobs={"test": quiet_pytest_log(passed=passed)})
    assert shop.test().state == state


def test_reports_tell_without_diffs_and_only_if_no_variant_runs_it(shop):
    shop.rerun(shop.main({"test_pay": TIMEOUT}))
    for _ in range(3):
        shop.main(jobs={"test": {"test_pay": SKIP}, "windows": {}})
    assert shop.test().state == "flaky"
    del shop.passing["test_cart"]
    shop.main(jobs={"test": {"test_pay": SKIP}, "windows": {"test_pay": SKIP}}, times=3)
    assert (shop.test().state, shop.test("test_cart").state) == ("skipped", "removed")
    assert not Event.objects.filter(test=shop.test("test_cart")).exists()

    stats = PeriodStats(RunScope(shop.repository, days=None))
    listed = list_tests(stats, Search(state="removed"), 0, 10)
    assert [row.test.title for row in listed.items] == ["test_cart"]
    assert (listed.states["skipped"], listed.states["healthy"]) == (1, 0)
    shop.main({"test_cart": None})
    assert (shop.test().state, shop.test("test_cart").state) == ("flaky", "healthy")


def test_a_joined_test_was_never_away(shop):
    flake(shop)
    land(shop, PAY, f"{CART}\ndef test_refund():\n    refund()\n")
    shop.main(jobs={"test": quiet_pytest_log({"test_refund": TIMEOUT})})
    assert (state_and_runs(shop), state_and_runs(shop, "test_refund")[1]) == (("removed", 1), 2)
    triage.join(shop.test("test_refund"), shop.test(), by="ada")
    assert state_and_runs(shop, "test_refund") == ("flaky", 3)
