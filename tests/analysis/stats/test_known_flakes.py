"""When a failure is a known flake, with a case on either side of each threshold."""

from dataclasses import replace

import pytest

from analysis.stats.rates import Rate
from tests.analysis.stats.hand_made import (
    DAY,
    KEY_ERROR,
    LINUX,
    PASSED,
    RETRIED,
    TIMEOUT,
    WINDOWS,
)


def flake_of_the_example(history):
    """It timed out 12 times in 200 first tries, so 131 clean ones resolve it."""
    history.main(times=8)
    history.flake(times=12, clean=15)


# Whether its evidence is trusted


@pytest.mark.parametrize(
    ("pulls", "fields", "verdict"),
    [
        ([1, 1], {}, "new"),
        ([2, 2], {}, "new"),
        ([2, 3], {}, "known_flake"),
        ([2], {"merged": 0}, "known_flake"),
        ([2], {"merged": 0, "branch": "feature", "is_on_default": False}, "new"),
        ([2, 3], {"is_fork": True}, "new"),
        ([2], {"is_fork": True, "merged": 0}, "known_flake"),
    ],
)
def test_evidence_must_have_landed_or_come_from_two_other_changes(history, pulls, fields, verdict):
    for number in pulls:
        history.rerun(history.pull(number, TIMEOUT, **fields))
    assert history.verdict(history.pull(1, TIMEOUT)) == verdict


def test_evidence_that_came_later_changes_no_verdict(history):
    on_main = history.main(TIMEOUT)
    history.main()
    job = history.pull(1, TIMEOUT)
    history.rerun(on_main)
    assert history.verdict(job) == "new"
    assert history.assessment().is_flake(history.failure(job))


# Its rate, and whether it is over


@pytest.mark.parametrize(("earlier_runs", "runs"), [(99, 100), (100, 101), (101, 101)])
def test_the_rate_counts_a_hundred_runs_before_the_first_flake(history, earlier_runs, runs):
    history.flake(times=1, clean=earlier_runs)
    history.main(times=5)
    assert history.assessment().flakes[TIMEOUT.fingerprint].rate == Rate(1, runs)


@pytest.mark.parametrize(
    ("clean", "verdict", "state"), [(130, "known_flake", "flaky"), (131, "new", "resolved")]
)
def test_a_flake_is_over_once_its_silence_would_be_luck_less_than_once_in_100(history, clean, verdict, state):
    flake_of_the_example(history)
    last = history.main(times=clean)
    assert history.verdict(history.pull(1, TIMEOUT)) == verdict
    assessment = history.assessment()
    assert (assessment.state, assessment.progress) == (state, (clean, 131))
    assert (assessment.state_since == last.finished) == (state == "resolved")


def test_a_flake_that_is_over_at_the_tip_is_known_on_an_older_base(history):
    flake_of_the_example(history)
    old_base = history.main(times=130).commit_time
    history.main()
    judgement = history.judgement(history.pull(1, TIMEOUT, base=old_base))
    assert judgement.verdict == "known_flake"
    assert "rebase" in judgement.reason


def test_passes_on_older_code_and_in_reruns_are_no_clean_runs(history):
    old_base = history.tip
    history.flake()
    history.pull(1, base=old_base)
    history.rerun(history.main())
    assert history.assessment().progress.clean_runs == 1


def test_a_flake_is_over_from_its_named_fix(history):
    fix = history.now + DAY
    history.flake(failure=replace(TIMEOUT, fixed_at=fix))
    history.now = fix
    assert history.verdict(history.pull(1, TIMEOUT, base=fix - 1)) == "known_flake"
    assert history.verdict(history.pull(2, TIMEOUT, base=fix)) == "new"


@pytest.mark.parametrize(("days", "state"), [(13.5, "flaky"), (14, "resolved")])
def test_other_variants_count_once_the_flakes_own_has_not_run_for_14_days(history, days, state):
    history.flake(times=12, clean=1)
    history.now += days * DAY
    history.main({WINDOWS: PASSED}, times=20)
    assert history.assessment().state == state


# Whether it can explain this failure


@pytest.mark.parametrize(("on_windows", "verdict"), [(PASSED, "known_flake"), (TIMEOUT, "new")])
def test_a_rare_flake_explains_one_variant_but_not_two(history, on_windows, verdict):
    flake_of_the_example(history)
    assert history.verdict(history.pull(1, {LINUX: TIMEOUT, WINDOWS: on_windows})) == verdict


@pytest.mark.parametrize(("times", "verdict"), [(7, "known_flake"), (6, "new")])
def test_a_second_failure_of_one_commit_needs_a_chance_of_five_percent(history, times, verdict):
    history.flake(times=times, clean=4)  # 7 in 35 gives a chance of 5.3%, and 6 in 30 of 4.99%
    second = history.rerun(history.pull(1, TIMEOUT), TIMEOUT)
    assert history.verdict(second) == verdict


@pytest.mark.parametrize(("clean", "verdict"), [(3, "known_flake"), (4, "new")])
def test_three_pushes_in_a_row_need_a_chance_of_five_percent(history, clean, verdict):
    history.flake(clean=clean)  # a quarter squared is 6.25%, and a fifth squared is 4%
    pushes = [history.pull(1, TIMEOUT) for _ in range(3)]
    assert [history.verdict(job) for job in pushes] == ["known_flake", "known_flake", verdict]


def test_a_push_that_passed_starts_the_count_again(history):
    history.flake()
    for result in (TIMEOUT, TIMEOUT, PASSED):
        history.pull(1, result)
    assert history.verdict(history.pull(1, TIMEOUT)) == "known_flake"


@pytest.mark.parametrize(("commits", "verdict"), [(2, "known_flake"), (3, "broken_on_base")])
def test_three_failures_in_a_row_before_the_base_are_no_flake(history, commits, verdict):
    history.flake()
    history.main(TIMEOUT, times=commits)
    assert history.verdict(history.pull(1, TIMEOUT)) == verdict


@pytest.mark.parametrize(("proof", "verdict"), [("retry", "new"), ("attempt", "known_flake")])
def test_retries_count_as_tries_only_for_a_flake_that_retries_always_mended(history, proof, verdict):
    history.main(times=20)
    if proof == "retry":
        history.main(RETRIED)
    else:
        history.flake(times=1)
    assert history.verdict(history.pull(1, replace(TIMEOUT, failed_tries=3))) == verdict


# Failures that match it, and aren't excused


def test_too_many_failures_are_new_but_still_match_the_flake(history):
    flake_of_the_example(history)
    second = history.judgement(history.rerun(history.pull(1, TIMEOUT), TIMEOUT))
    assert (second.verdict, second.matches_flake) == ("new", True)
    assert not history.judgement(history.pull(2, KEY_ERROR)).matches_flake
    assert not history.judgement(history.pull(3, replace(TIMEOUT, never_excuse=True))).matches_flake


def test_a_flake_that_is_not_trusted_or_has_stayed_away_is_not_matched(history):
    history.rerun(history.pull(1, TIMEOUT))
    assert not history.judgement(history.pull(2, TIMEOUT)).matches_flake
    history.flake(times=12, clean=1)
    history.main(times=20)
    assert not history.judgement(history.pull(3, TIMEOUT)).matches_flake
    assert history.verdict(history.pull(4, RETRIED)) == "new_flake"


def test_passes_on_retry_in_two_changes_after_a_named_fix_show_that_the_fix_did_not_hold(history):
    fix = history.now + DAY
    history.flake(failure=replace(TIMEOUT, fixed_at=fix))
    history.now = fix
    red = history.judgement(history.pull(1, TIMEOUT, base=fix))
    assert (red.verdict, red.matches_flake) == ("new", True)
    retry = replace(RETRIED, fixed_at=fix)
    retried = history.judgement(history.pull(2, retry, base=fix))
    assert retried.verdict == "known_flake"
    assert "may lack or undo the recorded fix" in retried.reason
    assert "fix did not hold" in history.judgement(history.pull(3, retry, base=fix)).reason
