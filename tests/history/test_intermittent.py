import pytest

from history import triage
from history.queries.period_stats import PeriodStats
from history.queries.scope import RunScope
from tests.builders import diff, trace

ERRORS = [trace(f"{word}Error: no {word}", f"get_{word}") for word in ("Pay", "Cart", "Tax", "Mail", "Ship")]
FAR = diff("reports/sales.py")


def come_and_go(history, error, began=FAR, ended=FAR):
    for attempt, changes in ((history.main({"test_pay": error}), began), (history.main(), ended)):
        if changes:
            history.touched(attempt, changes)


def state_and_flakes(history):
    test = history.test()
    return test.state, PeriodStats(RunScope(history.repository, days=None)).rates([test.pk])[test.pk].flakes


def test_three_episodes_on_far_commits_list_a_test_and_excuse_nothing(history):
    come_and_go(history, ERRORS[0])
    come_and_go(history, ERRORS[1])
    assert state_and_flakes(history) == ("healthy", 0)
    come_and_go(history, ERRORS[2])
    assert state_and_flakes(history) == ("flaky", 3)

    [judged] = history.judged(history.pull(1, {"test_pay": ERRORS[0]}))
    assert (judged.verdict, judged.later) == ("new", "")
    assert not triage.quarantinable_fingerprints(history.test())


@pytest.mark.parametrize("near", [{"began": diff("tests/test_shop.py")}, {"ended": diff("shop/gateway.py")}])
def test_a_bug_and_its_fix_are_left_out(history, near):
    come_and_go(history, ERRORS[0])
    come_and_go(history, ERRORS[1], **near)
    come_and_go(history, ERRORS[2])
    assert state_and_flakes(history) == ("healthy", 0)


def test_without_diffs_it_takes_five_episodes(history):
    for error in ERRORS[:4]:
        come_and_go(history, error, None, None)
    assert state_and_flakes(history) == ("healthy", 0)
    come_and_go(history, ERRORS[4], None, None)
    assert state_and_flakes(history) == ("flaky", 5)
