import pytest

from history.queries.period_stats import PeriodStats
from history.queries.scope import RunScope
from history.queries.worst_causes import worst_causes
from tests.builders import KEY_ERROR, TIMEOUT, History, trace

FOUR = ["test_a", "test_b", "test_c", "test_d"]


@pytest.fixture
def history(db):
    return History(tests=[*FOUR, "test_cart", *(f"test_{number}" for number in range(20))])


def ranked(history):
    history.summarise()
    rows = worst_causes(PeriodStats(RunScope(history.repository)), limit=6)
    return [(row.cluster.label, row.tests_hit, row.pulls_hit, row.top_test.test.title) for row in rows]


def test_four_tests_with_one_error_take_one_row_and_a_bug_takes_none(history):
    history.flake("test_cart", KEY_ERROR, times=1, clean=1)
    for name in FOUR:
        history.flake(name, times=1, clean=1)
    history.pull(1, {"test_a": TIMEOUT, "test_b": TIMEOUT})
    history.pull(2, {"test_b": TIMEOUT})
    history.pull(3, {"test_cart": KEY_ERROR})
    history.pull(4, {"test_cart": trace("ValueError: a bug", "add", "raise ValueError(why)")})
    assert ranked(history) == [
        ("TimeoutError: no reply", 4, 2, "test_b"),
        ("KeyError: 'rate'", 1, 1, "test_cart"),
    ]


def test_one_test_with_two_causes_takes_two_rows(history):
    history.flake("test_cart", KEY_ERROR, times=1, clean=1)
    history.flake("test_cart", TIMEOUT, times=2, clean=1)
    assert [(label, test) for label, _, _, test in ranked(history)] == [
        ("TimeoutError: no reply", "test_cart"),
        ("KeyError: 'rate'", "test_cart"),
    ]
