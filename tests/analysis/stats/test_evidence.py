"""What proves that a failure was a flake."""

import pytest

from analysis.stats.tries import PassSource
from tests.analysis.stats.hand_made import (
    ABSENT,
    KEY_ERROR,
    PASSED,
    RETRIED,
    TIMEOUT,
    WINDOWS,
)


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
