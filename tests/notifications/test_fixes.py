"""The page, the verdict, the issue and the news agree on whether a named fix has held."""

import pytest

from history import issues, triage
from history.models import Issue
from history.queries import insights
from history.queries.scope import RunScope
from tests.builders import KEY_ERROR, TIMEOUT

FLAKE = {"test_pay": TIMEOUT}


@pytest.fixture
def fixed(history, news):
    """test_pay flaked on main, and then got a fix. Returns the commit before the fix."""
    history.flake(times=2, clean=1)
    before_fix = history.tip
    triage.name_fix(history.test(), history.main().run.sha, by="ada")
    news()
    return before_fix


def progress(history):
    return insights.of_test(history.test(), RunScope(history.repository)).fix


def is_told(news):
    return "fix.failed" in [payload["type"] for payload in news()]


def next_failure(history):
    [judged] = history.judged(history.pull(99, FLAKE))
    return judged


def test_one_unmerged_pull_request_does_not_overturn_a_fix_however_often_it_flakes(history, fixed, news):
    for _ in range(2):
        history.rerun(history.pull(1, FLAKE))
    assert not is_told(news)
    fix = progress(history)
    assert (fix.came_back, fix.counts_from_fix, fix.clean_runs) == (False, True, 1)
    assert "flaked only in unmerged work" in fix.sentence
    judged = next_failure(history)
    assert (judged.verdict, judged.is_probable_flake) == ("new", False)
    assert "flaked only in unmerged work" in judged.reason


@pytest.mark.parametrize("second", ["main", "another pull request"])
def test_main_or_a_second_pull_request_overturns_it(history, fixed, news, second):
    history.rerun(history.pull(1, FLAKE))
    assert not is_told(news)
    history.rerun(history.main(FLAKE) if second == "main" else history.pull(2, FLAKE))
    assert is_told(news)
    assert progress(history).came_back
    assert next_failure(history).verdict == "known_flake"


def test_so_does_merging_the_pull_request_which_is_told_at_the_next_flake(history, fixed, news):
    history.rerun(history.pull(1, FLAKE))
    earlier = history.pull(2, FLAKE)
    assert not is_told(news)
    history.main(sha=history.merge(1))
    assert progress(history).came_back
    assert history.verdicts(earlier) == ["new"]
    latest = history.pull(3, FLAKE)
    assert history.verdicts(latest) == ["known_flake"]
    history.rerun(latest)
    assert is_told(news)


@pytest.mark.parametrize("kind", ["an old base", "an unknown base", "forks"])
def test_changes_that_may_lack_the_fix_or_be_staged_prove_nothing(history, fixed, news, kind):
    for number in (1, 2):
        if kind == "an old base":
            red = history.pull(number, FLAKE, base=fixed)
        elif kind == "an unknown base":
            red = history.push(f"topic-{number}", FLAKE)
        else:
            red = history.pull(number, FLAKE, fork=True)
        history.rerun(red)
    assert not is_told(news)
    assert not progress(history).came_back
    assert next_failure(history).verdict == "new"


def test_a_resolved_flakes_issue_is_reopened_only_when_its_fix_is_overturned(history, fixed):
    def next_state():
        history.summarise()
        [tracked] = [cause for cause in issues.load_tracked_causes(history.repository) if cause.issue]
        return tracked.next_state(tracked.issue)

    history.main(times=progress(history).needed)
    fingerprint = history.repository.fingerprints.get()
    history.repository.issues.create(cluster=fingerprint.cluster, key=fingerprint.key, state="resolved")
    history.rerun(history.pull(1, FLAKE))
    assert (next_state(), history.test().state) == (Issue.State.RESOLVED, "resolved")
    history.merge(1)
    assert (next_state(), history.test().state) == (Issue.State.ACTIVE, "flaky")


def test_a_flake_of_another_kind_is_no_doubt_about_the_fix(history, fixed):
    history.rerun(history.pull(1, {"test_pay": KEY_ERROR}))
    assert "unmerged work" not in progress(history).sentence
    assert history.test().failure_modes.get(fingerprint__exception="KeyError").state == "flaky"
