"""The rules of docs/verdicts.md on hand-made histories, with a case on either side of each threshold."""

from dataclasses import replace

import pytest

from analysis.results import Cause
from analysis.stats.rates import Rate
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
    HandMade,
)


@pytest.fixture
def history():
    return HandMade()


# Evidence


def test_a_pass_on_retry_is_evidence(history):
    history.pull(1, RETRIED)
    assert history.proofs() == ["retry"]


@pytest.mark.parametrize(
    ("results", "fields", "proofs"),
    [
        (PASSED, {}, ["attempt"]),
        (PassSource.IMPLIED, {}, ["attempt"]),
        (PassSource.IMPLIED, {"job_name": "another shard"}, []),
        (PassSource.ASSUMED, {}, []),
        (ABSENT, {}, []),
        ({WINDOWS: PASSED}, {}, []),
        (PASSED, {"tested_sha": "another merge"}, []),
    ],
)
def test_a_later_attempt_is_evidence_if_it_surely_ran_the_same(history, results, fields, proofs):
    history.rerun(history.pull(1, TIMEOUT, tested_sha="merge"), results, **fields)
    assert history.proofs() == proofs


def test_another_run_of_a_commit_is_evidence_only_if_it_came_later(history):
    history.main()
    history.main(TIMEOUT, commit=history.tip)
    assert history.proofs() == []
    history.main(commit=history.tip)
    assert history.proofs() == ["commit"]


def test_another_run_of_a_pull_requests_head_is_no_evidence(history):
    failed = history.pull(1, TIMEOUT)
    history.pull(1, sha=failed.sha)
    assert history.proofs() == []


def test_an_incident_is_no_evidence(history):
    history.rerun(history.main(TIMEOUT, is_incident=True), is_incident=False)
    assert history.proofs() == []


@pytest.mark.parametrize(("episodes", "length", "pieces"), [(2, 1, 0), (3, 1, 3), (3, 2, 6), (3, 3, 0)])
def test_three_episodes_of_at_most_two_failures_are_evidence(history, episodes, length, pieces):
    for _ in range(episodes):
        history.main(TIMEOUT, times=length)
        history.main()
    assert history.proofs() == ["episodes"] * pieces


def test_one_short_episode_is_evidence_of_a_proven_flake(history):
    history.flake(times=1)
    history.main(TIMEOUT)
    history.main()
    assert history.proofs() == ["attempt", "episodes"]


def test_an_episode_that_a_revert_ended_is_no_evidence(history):
    for _ in range(3):
        history.main(TIMEOUT)
        history.reverts.append(history.main().commit_time)
    assert history.proofs() == []


def test_a_pass_of_an_older_commit_ends_no_episode(history):
    old = history.main()
    history.main(KEY_ERROR, times=3)
    history.rerun(old)
    assert history.assessment().state == "broken"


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


# known_flake: trusted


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


# known_flake: the rate, and whether it is over


@pytest.mark.parametrize(("earlier_runs", "runs"), [(99, 100), (100, 101), (101, 101)])
def test_the_rate_counts_a_hundred_runs_before_the_first_flake(history, earlier_runs, runs):
    history.flake(times=1, clean=earlier_runs)
    history.main(times=5)
    assert history.assessment().flakes[TIMEOUT.fingerprint].rate == Rate(1, runs)


def flake_of_the_example(history):
    """It timed out 12 times in 200 first tries, so 131 clean ones resolve it."""
    history.main(times=8)
    history.flake(times=12, clean=15)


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


# known_flake: plausible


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


# States


@pytest.mark.parametrize(("commits", "state"), [(2, "healthy"), (3, "broken")])
def test_three_failures_in_a_row_are_a_breakage(history, commits, state):
    history.main(KEY_ERROR, times=commits)
    assert history.assessment().state == state
    history.main()
    assert history.assessment().state == "healthy"


@pytest.mark.parametrize(("clean", "state"), [(3, "flaky"), (4, "broken")])
def test_a_common_flake_explains_three_failures_in_a_row(history, clean, state):
    history.flake(clean=clean)
    last = history.main(TIMEOUT, times=3)
    assessment = history.assessment()
    assert assessment.state == state
    assert assessment.is_flake(history.failure(last)) == (state == "flaky")


@pytest.mark.parametrize(("days", "state"), [(13.9, "broken"), (14, "healthy")])
def test_a_breakage_lapses_when_the_test_stops_running(history, days, state):
    history.main(KEY_ERROR, times=3)
    history.now += days * DAY
    assert history.assessment().state == state


@pytest.mark.parametrize(
    ("variants", "pulls", "state"),
    [
        (3, [], "broken"),
        (2, [], "healthy"),
        (2, [KEY_ERROR], "broken"),
        (1, [KEY_ERROR], "healthy"),
        (1, [KEY_ERROR, KEY_ERROR], "broken"),
        (1, [KEY_ERROR, TIMEOUT], "healthy"),
        (1, [KEY_ERROR, KEY_ERROR, PASSED, PASSED], "broken"),
        (1, [KEY_ERROR, KEY_ERROR, PASSED, PASSED, PASSED], "healthy"),
    ],
)
def test_one_commit_that_fails_in_three_variants_or_changes_is_broken(history, variants, pulls, state):
    history.main(dict.fromkeys([LINUX, WINDOWS, MACOS][:variants], KEY_ERROR))
    for number, result in enumerate(pulls, start=1):
        history.pull(number, result)
    assert history.assessment().state == state
    assert history.assessment().state_of(KEY_ERROR.fingerprint) == state
    history.main(dict.fromkeys([LINUX, WINDOWS, MACOS], PASSED))
    assert history.assessment().state == "healthy"


def test_one_change_or_an_older_base_says_little_about_the_tip(history):
    old_base = history.main().commit_time
    history.main(KEY_ERROR)
    for number in (2, 3, 4):
        history.pull(1, KEY_ERROR)
        history.pull(number, KEY_ERROR, base=old_base)
    assert history.assessment().state == "healthy"


def test_a_flake_at_the_tip_is_broken_only_if_it_is_too_rare_to_explain_it(history):
    history.flake()
    history.main(TIMEOUT)
    for number in (1, 2):
        history.rerun(history.pull(number, TIMEOUT))
    assert history.assessment().state == "flaky"
    history.main(dict.fromkeys([LINUX, WINDOWS, MACOS], TIMEOUT))
    assert history.assessment().state == "broken"
