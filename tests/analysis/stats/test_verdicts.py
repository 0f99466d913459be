"""The verdicts of docs/verdicts.md other than `known_flake`, with a case on either side of each threshold."""

from dataclasses import replace

import pytest

from analysis.results import Cause
from analysis.stats.tries import PassSource
from tests.analysis.stats.hand_made import (
    ABSENT,
    DAY,
    KEY_ERROR,
    LINUX,
    MACOS,
    NETWORK,
    PASSED,
    RETRIED,
    TIMEOUT,
    WINDOWS,
)

# unknown, and "never excuse"


@pytest.mark.parametrize(
    ("failure", "fields", "verdict"),
    [
        (replace(TIMEOUT, cause=Cause.CANCELLED), {}, "unknown"),
        (replace(TIMEOUT, cause=Cause.UNKNOWN, is_generic=True), {}, "unknown"),
        (replace(TIMEOUT, has_test=False), {"has_history": False}, "unknown"),
        (TIMEOUT, {"has_history": False}, "known_flake"),  # a renamed job
        (replace(TIMEOUT, never_excuse=True), {}, "new"),
        (replace(TIMEOUT, is_generic=True), {}, "new"),
        (TIMEOUT, {"is_incident": True}, "new"),
        (KEY_ERROR, {}, "new"),
        (TIMEOUT, {}, "known_flake"),
    ],
)
def test_what_outranks_a_known_flake(history, failure, fields, verdict):
    history.flake()
    assert history.verdict(history.pull(1, failure, **fields)) == verdict


def test_the_first_run_of_a_test_in_a_new_job_is_unknown(history):
    assert history.verdict(history.pull(1, TIMEOUT, has_history=False)) == "unknown"


# infrastructure


@pytest.mark.parametrize(
    ("cause", "is_generic", "verdict"),
    [
        (Cause.NETWORK, False, "infrastructure"),
        (Cause.DISK, False, "infrastructure"),
        (Cause.RUNNER, True, "infrastructure"),
        (Cause.NETWORK, True, "new"),
    ],
)
def test_infrastructure_must_be_recognisable_unless_the_runner_was_lost(history, cause, is_generic, verdict):
    assert history.verdict(history.pull(1, replace(NETWORK, cause=cause, is_generic=is_generic))) == verdict


def test_the_third_outage_that_hits_only_this_change_is_new(history):
    pushes = [history.pull(1, NETWORK) for _ in range(3)]
    assert [history.verdict(job) for job in pushes] == ["infrastructure", "infrastructure", "new"]


def test_one_outage_in_three_variants_is_one_attempt(history):
    job = history.pull(1, dict.fromkeys([LINUX, WINDOWS, MACOS], NETWORK))
    assert history.verdict(job) == "infrastructure"


@pytest.mark.parametrize(("days", "verdict"), [(6.9, "infrastructure"), (7.1, "new")])
def test_an_outage_that_hit_another_change_counts_for_a_week(history, days, verdict):
    history.pull(2, NETWORK)
    history.now += days * DAY
    pushes = [history.pull(1, NETWORK) for _ in range(3)]
    assert history.verdict(pushes[-1]) == verdict


# broken_on_base


@pytest.mark.parametrize(
    ("commits", "verdict"),
    [
        ([KEY_ERROR], "broken_on_base"),
        ([KEY_ERROR, ABSENT], "broken_on_base"),
        ([KEY_ERROR, PassSource.ASSUMED], "broken_on_base"),
        ([KEY_ERROR, PASSED], "new"),
        ([KEY_ERROR, TIMEOUT], "new"),
        ([{WINDOWS: KEY_ERROR}], "broken_on_base"),
        ([PASSED, {WINDOWS: KEY_ERROR}], "broken_on_base"),
        ([{WINDOWS: KEY_ERROR, LINUX: PASSED}], "new"),
        ([{WINDOWS: KEY_ERROR}, {MACOS: PASSED}], "new"),
        ([KEY_ERROR, {WINDOWS: PASSED}], "broken_on_base"),
    ],
)
def test_the_nearest_ancestor_with_a_result_decides(history, commits, verdict):
    for results in commits:
        history.main(results)
    assert history.verdict(history.pull(1, KEY_ERROR)) == verdict


@pytest.mark.parametrize(("commits", "verdict"), [(49, "broken_on_base"), (50, "new")])
def test_fifty_ancestors_are_searched(history, commits, verdict):
    history.main(KEY_ERROR)
    history.main({WINDOWS: PASSED}, times=commits)
    assert history.verdict(history.pull(1, KEY_ERROR)) == verdict


def test_a_broken_commit_excuses_nothing_before_it_or_after_a_revert(history):
    before = history.main().commit_time
    broken = history.main(KEY_ERROR)
    history.reverts.append(history.commit())
    assert history.verdict(broken) == "new"
    assert history.verdict(history.pull(1, KEY_ERROR, base=before)) == "new"
    assert history.verdict(history.pull(2, KEY_ERROR, base=broken.commit_time)) == "broken_on_base"
    assert history.verdict(history.pull(3, KEY_ERROR)) == "new"


def test_a_changes_own_merge_and_a_guessed_base_excuse_nothing(history):
    history.main(KEY_ERROR, change="pull 1")
    assert history.verdict(history.pull(1, KEY_ERROR)) == "new"
    assert history.verdict(history.pull(2, KEY_ERROR, knows_base=False)) == "new"
    assert history.verdict(history.pull(3, KEY_ERROR)) == "broken_on_base"


@pytest.mark.parametrize(
    ("base_sha", "own_sha", "is_tracked", "words"),
    [
        ("aaaaaaa", "bbbbbbb", True, "on an earlier commit (aaaaaaa)."),
        ("", "", True, "in an earlier run, perhaps of the same commit."),
        ("aaaaaaa", "", True, "in an earlier run, perhaps of the same commit."),
        ("aaaaaaa", "bbbbbbb", False, "on this change's base (aaaaaaa), without this change."),
        ("aaaaaaa", "aaaaaaa", False, "on the base branch, at this same commit (aaaaaaa)."),
        ("", "bbbbbbb", False, "in an earlier run of the base branch."),
    ],
)
def test_only_a_commit_known_to_be_another_is_called_earlier(history, base_sha, own_sha, is_tracked, words):
    history.main(KEY_ERROR).sha = base_sha
    run = history.main(KEY_ERROR) if is_tracked else history.pull(1, KEY_ERROR)
    run.sha = own_sha
    judgement = history.judgement(run)
    assert judgement.verdict == "broken_on_base"
    assert judgement.reason.endswith(words)


# new_flake and new


def test_a_pass_on_retry_is_a_new_flake_until_it_is_known(history):
    assert history.verdict(history.main(RETRIED)) == "new_flake"
    assert history.verdict(history.pull(1, RETRIED)) == "known_flake"


def test_the_reason_for_new_says_what_is_known(history):
    first = history.pull(1, KEY_ERROR)
    assert history.judgement(first).reason == "It has never failed this way outside this change."
    assert "has hit {test} and 1 more test." in history.judgement(first, other_tests_hit=2).reason
    second = history.judgement(history.pull(2, KEY_ERROR))
    assert (
        second.reason
        == "1 other pull request failed this way too: a re-run would show whether it is a flake."
    )
    assert second.links == (("pull request 1: failed", first.run, 1),)
