import pytest
from django.core.management import CommandError, call_command

from history.backtest import backtest
from tests.builders import KEY_ERROR, RETRIED, TIMEOUT


def test_each_verdict_is_held_against_what_became_of_that_code(history, capsys):
    history.flake(times=3)  # the first is called new, and the others are excused
    history.pull(1, {"test_pay": TIMEOUT})  # excused, and never tried again
    disguised = history.pull(2, {"test_pay": TIMEOUT})
    history.rerun(disguised, {"test_pay": TIMEOUT})
    history.pull(2)  # a later push is other code
    history.pull(3, {"test_cart": RETRIED})  # made nothing red
    history.summarise()

    result = backtest(history.repository)
    assert (result.failures, result.excused, result.excused_then_passed) == (6, 4, 2)
    assert (result.excused_never_passed, result.flakes_called_new, result.unknowable) == (1, 1, 2)
    assert [(doubt.run_key, doubt.attempt) for doubt in result.doubtful_excuses] == [(disguised.run.key, 1)]

    call_command("backtest", "acme/shop")
    output = capsys.readouterr().out
    assert "Excused as not the author's fault: 4\n" in output
    assert f"/runs/{disguised.run.key}#attempt-1" in output


def test_a_breakage_of_the_base_is_expected_to_fail_again(history):
    history.main({"test_pay": KEY_ERROR})
    history.rerun(history.pull(1, {"test_pay": KEY_ERROR}), {"test_pay": KEY_ERROR})
    history.summarise()
    result = backtest(history.repository)
    assert (result.excused, result.excused_never_passed, result.doubtful_excuses) == (2, 0, ())


def test_an_unknown_repository_is_named(db):
    with pytest.raises(CommandError, match="There is no acme/none"):
        call_command("backtest", "acme/none")
