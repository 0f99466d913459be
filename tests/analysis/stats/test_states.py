"""When a test is healthy, flaky or broken, with a case on either side of each threshold."""

import pytest

from tests.analysis.stats.hand_made import (
    DAY,
    KEY_ERROR,
    LINUX,
    MACOS,
    PASSED,
    TIMEOUT,
    WINDOWS,
)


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
