"""Each way in which a real bug has been excused elsewhere, through the real readers and database."""

from datetime import timedelta

import pytest

from history import store
from history.models import Attempt, Evidence, Job, PendingUpdate
from tests.builders import KEY_ERROR, RETRIED, TIMEOUT, History, job_log, trace
from verdicts.failures import verdicts_of

FLAKED = {"test_pay": TIMEOUT}
BROKEN = {"test_cart": KEY_ERROR}
NETWORK = job_log("pip install .", "curl: (6) Could not resolve host: files.example.com")
BARE_EXIT = job_log("./check")


def everywhere(results):
    return dict.fromkeys(("linux", "windows", "macos"), results)


def test_a_flake_failing_in_its_usual_way_is_known_and_links_to_its_evidence(history):
    history.flake()
    [judged] = history.judged(history.pull(1, FLAKED))
    assert judged.verdict == "known_flake"
    assert judged.reason == "It has flaked this way outside this change; a re-run should pass."
    proven = Evidence.objects.values_list("failure__job__attempt__run__key", flat=True)
    assert {link.run for link in judged.links} == set(proven)


@pytest.mark.parametrize(
    ("usual", "now"),
    [
        (TIMEOUT, KEY_ERROR),
        (
            trace("assert 1 == 2", "test_pay", "assert paid == due"),
            trace("assert 1 == 2", "test_pay", "assert fee == due"),
        ),
    ],
    ids=["another error", "another assertion"],
)
def test_a_flaky_test_failing_another_way_is_new(history, usual, now):
    history.flake(text=usual)
    [judged] = history.judged(history.pull(1, {"test_pay": now}))
    assert (judged.verdict, judged.reason) == (
        "new",
        "This test is flaky, but has never failed this way outside this change.",
    )


def test_another_tests_flake_excuses_nothing(history):
    history.flake()
    [judged] = history.judged(history.pull(1, {"test_cart": TIMEOUT}))
    assert judged.verdict == "new"
    assert "has hit `tests/test_shop.py::test_pay`." in judged.reason


def test_the_usual_failure_on_every_platform_is_new(history):
    history.flake()
    history.main(jobs=everywhere({}))
    assert history.verdicts(history.pull(1, jobs=everywhere(FLAKED))) == ["new"] * 3


def test_the_usual_failure_on_every_attempt_is_new(history):
    history.flake()
    first = history.pull(1, FLAKED)
    third = history.rerun(history.rerun(first, FLAKED), FLAKED)
    assert history.verdicts(third) == ["new"]
    assert history.verdicts(first) == ["known_flake"], "its verdict knew nothing of the later attempts"
    assert not history.judged(third)[0].failure.is_flake


def test_a_flake_fixed_long_ago_that_comes_back_is_new_but_known_on_an_older_base(history):
    history.flake(times=12, clean=1)
    before_the_fix = history.tip
    history.main(times=14)
    assert history.test().state == "resolved"

    [back] = history.judged(history.pull(1, FLAKED))
    assert back.verdict == "new"
    assert history.test().state == "resolved", "a failure that never passed reopens nothing"

    [behind] = history.judged(history.pull(2, FLAKED, base=before_the_fix))
    assert behind.verdict == "known_flake"
    assert "rebase" in behind.reason


def test_new_evidence_reopens_a_resolved_flake(history):
    history.flake(times=12, clean=1)
    history.main(times=14)
    assert history.test().state == "resolved"
    history.rerun(history.main(FLAKED))
    assert history.test().state == "flaky"


def test_a_pull_requests_earlier_pushes_never_excuse_it(history):
    for _ in range(3):
        history.rerun(history.pull(1, FLAKED))
    assert history.verdicts(history.pull(1, FLAKED)) == ["new"]


def test_a_failure_that_later_pushes_mended_is_no_evidence_however_many_had_it(history):
    for number in range(1, 6):
        history.pull(number, BROKEN)
        history.pull(number)
    [judged] = history.judged(history.pull(6, BROKEN))
    assert (judged.verdict, judged.reason) == (
        "new",
        "5 other pull requests failed this way too: a re-run would show whether it is a flake.",
    )
    assert history.test("test_cart").state == "healthy"


def test_a_merge_that_was_reverted_never_excuses_the_next_try(history):
    for number in (1, 2, 3):
        history.pull(number)
        history.main(BROKEN, sha=history.merge(number))
        revert = history.commit(f'Revert "Change {number}"')
        before_the_reverts_run = history.pull(10 + number, BROKEN)
        assert history.verdicts(before_the_reverts_run) == ["new"]
        history.main(sha=revert)
    assert history.verdicts(history.pull(4, BROKEN)) == ["new"]
    assert history.test("test_cart").state == "healthy"


def test_a_pull_requests_own_merge_is_not_its_broken_base(history):
    history.pull(1)
    history.main(BROKEN, sha=history.merge(1))
    assert history.verdicts(history.pull(1, BROKEN)) == ["new"]


def test_evidence_from_one_unmerged_change_is_not_enough_until_it_merges(history):
    history.rerun(history.pull(1, FLAKED))
    early = history.pull(2, FLAKED)
    history.main(sha=history.merge(1))
    assert history.verdicts(early) == ["new"]
    assert history.verdicts(history.pull(3, FLAKED)) == ["known_flake"]


@pytest.mark.parametrize(("fork", "verdict"), [(False, "known_flake"), (True, "new")])
def test_two_other_changes_are_evidence_unless_they_are_forks(history, fork, verdict):
    for number in (1, 2):
        history.rerun(history.pull(number, FLAKED, fork=fork))
    assert history.verdicts(history.pull(3, FLAKED)) == [verdict]


def test_failing_on_one_platform_and_passing_on_another_is_no_flake(history):
    for _ in range(3):
        attempt = history.main(jobs={"windows": BROKEN, "linux": {}})
        history.rerun(attempt, jobs={"linux": {}})
    history.summarise()
    assert not Evidence.objects.exists()


def test_three_short_episodes_on_main_are_evidence_without_any_rerun(history):
    verdicts = []
    for number in (1, 2, 3):
        history.main(FLAKED)
        history.main(times=3)
        verdicts += history.verdicts(history.pull(number, FLAKED))
    assert verdicts == ["new", "new", "known_flake"]


def test_one_bad_commit_on_three_platforms_is_not_three_episodes(history):
    history.main(jobs=everywhere({}))
    for _ in range(3):
        history.main(jobs=everywhere(BROKEN))
        history.main(jobs=everywhere({}))
    assert history.test("test_cart").state == "healthy"


def test_failures_that_share_only_an_exit_code_are_unrelated(history):
    for _ in range(3):
        history.rerun(history.main(jobs={"test": BARE_EXIT}))
    history.main(jobs={"test": BARE_EXIT})
    assert history.verdicts(history.pull(1, jobs={"test": BARE_EXIT})) == ["unknown"]


def test_a_missing_log_is_unknown_even_in_a_flaky_job(history):
    history.flake()
    assert history.verdicts(history.pull(1, jobs={"test": None})) == ["unknown"]


def test_a_known_flake_in_the_report_is_no_all_clear_without_the_log(history):
    history.flake()
    assert history.verdicts(history.pull(1, FLAKED, log=Job.Log.MISSING)) == ["unknown", "known_flake"]


def test_a_truncated_report_is_unknown_and_never_a_pass(history):
    failed = history.main(FLAKED)
    cut = history.rerun(
        failed, jobs={"test": b'<testsuite><testcase name="test_pay"/><testca'}, conclusion=""
    )
    assert history.verdicts(cut) == ["unknown"]
    assert not Evidence.objects.exists()


def test_the_first_run_of_a_job_is_unknown(history):
    assert history.verdicts(history.pull(1, jobs={"brand new": {"test_new": KEY_ERROR}})) == ["unknown"]


def test_main_broken_for_five_commits_is_broken_on_base_and_not_flaky_afterwards(history):
    sound = history.tip
    culprit = history.main(BROKEN)
    history.main(BROKEN, times=4)
    assert history.test("test_cart").state == "broken"
    assert history.verdicts(culprit) == ["new"]
    assert history.verdicts(history.pull(1, BROKEN)) == ["broken_on_base"]
    assert history.verdicts(history.pull(2, BROKEN, base=sound)) == ["new"]
    assert history.verdicts(history.pull(3, {"test_cart": TIMEOUT})) == ["new"]

    history.main()
    assert history.test("test_cart").state == "healthy"
    assert history.verdicts(history.pull(4, BROKEN)) == ["new"]


def test_the_nearest_ancestor_with_a_result_stands_for_the_base(history):
    history.main(BROKEN)
    history.commit()
    assert history.verdicts(history.pull(1, BROKEN)) == ["broken_on_base"]


def test_a_base_that_merely_flaked_doesnt_excuse_a_steady_failure(history):
    history.flake()
    history.main(FLAKED)
    attempt = history.rerun(history.rerun(history.pull(1, FLAKED), FLAKED), FLAKED)
    assert history.verdicts(attempt) == ["new"]


def test_a_dead_database_is_one_incident_not_300_flakes(db):
    names = [f"test_{n}" for n in range(300)]
    history = History(tests=names)
    history.main()
    dead = dict.fromkeys(names, trace("OperationalError: the database is gone"))
    history.rerun(history.main(dead))
    assert history.test("test_7").state == "healthy"
    assert Job.objects.filter(is_incident=True).count() == 1
    assert history.verdicts(history.pull(1, {"test_7": dead["test_7"]})) == ["new"]


def test_passing_on_retry_is_a_new_flake_and_then_a_known_one(history):
    assert history.verdicts(history.main({"test_pay": RETRIED})) == ["new_flake"]
    assert history.verdicts(history.pull(1, {"test_pay": RETRIED})) == ["known_flake"]
    assert history.verdicts(history.pull(2, FLAKED)) == ["new"], "a retry that left no trace excuses no error"


def test_the_network_is_infrastructure_until_only_this_change_keeps_hitting_it(history):
    attempts = [history.pull(1, jobs={"test": NETWORK})]
    attempts += [history.rerun(attempts[-1], jobs={"test": NETWORK})]
    attempts += [history.rerun(attempts[-1], jobs={"test": NETWORK})]
    assert [history.verdicts(each) for each in attempts] == [["infrastructure"], ["infrastructure"], ["new"]]

    history.pull(2, jobs={"test": NETWORK})
    assert history.verdicts(history.rerun(attempts[-1], jobs={"test": NETWORK})) == ["infrastructure"]


def test_a_test_that_is_refused_a_connection_is_not_infrastructure(history):
    refused = trace("ConnectionRefusedError: [Errno 111] Connection refused")
    assert history.verdicts(history.pull(1, {"test_pay": refused})) == ["new"]


def test_a_lost_runner_with_no_log_is_infrastructure(history):
    assert history.verdicts(history.pull(1, jobs={"test": None}, stop=Job.Stop.RUNNER)) == ["infrastructure"]


def test_a_superseded_job_is_no_failure(history):
    assert history.verdicts(history.pull(1, FLAKED, conclusion="cancelled", stop=Job.Stop.DISMISSED)) == []


def test_never_excuse_outranks_evidence(history):
    history.flake()
    test = history.test()
    attempt = history.pull(1, FLAKED)
    assert history.verdicts(attempt) == ["known_flake"]
    history.repository.tests.filter(pk=test.pk).update(never_excuse=True)
    PendingUpdate.objects.create(repository=history.repository, test=test)
    assert history.verdicts(attempt) == ["new"]


def test_a_named_fix_ends_the_excuse_at_once(history):
    history.flake()
    before = history.tip
    history.repository.tests.filter(title="test_pay").update(fix_sha=history.commit())
    assert history.verdicts(history.pull(1, FLAKED)) == ["new"]
    assert history.verdicts(history.pull(2, FLAKED, base=before)) == ["known_flake"]
    [other] = history.judged(history.pull(3, {"test_pay": KEY_ERROR}))
    assert other.reason == "This test used to be flaky, but that stopped; this failure is a new one."


def test_what_we_learn_later_stands_beside_the_verdict(history):
    attempt = history.pull(1, FLAKED)
    assert history.judged(attempt)[0].later == ""
    history.rerun(attempt)
    [judged] = history.judged(attempt)
    assert (judged.verdict, judged.later) == ("new", "Passed on attempt 2; now known to flake.")


def test_verdicts_are_exact_before_summarising(history):
    history.flake()
    attempts = Attempt.objects.filter(pk=history.pull(1, FLAKED | BROKEN).pk)
    assert [each.verdict for each in verdicts_of(history.repository, attempts)] == ["new", "known_flake"]


@pytest.mark.parametrize("stacked", [False, True])
def test_pushes_to_a_pull_requests_branch_are_its_own_even_with_another_stacked_on_it(history, stacked):
    for _ in range(2):
        history.rerun(history.pull(1, FLAKED))
        history.rerun(history.push("change-1", FLAKED))
    if stacked:
        store.record_pull(history.repository, 2, base_branch="change-1")
    else:
        assert history.verdicts(history.pull(3, FLAKED)) == ["new"], "they are one change, not two"
    assert history.verdicts(history.pull(1, FLAKED)) == ["new"]


def test_a_step_that_never_ran_again_did_not_pass(history):
    lint = job_log("ruff check .", "shop/cart.py:3:8: F401 [*] `os` imported but unused", "Found 1 error.")
    history.rerun(history.main(jobs={"test": lint}), FLAKED)
    history.summarise()
    assert not Evidence.objects.exists()


def test_main_broken_in_a_flakes_usual_way_is_a_broken_base_not_the_flake(history):
    history.flake()
    history.main(FLAKED, times=4)
    assert history.verdicts(history.pull(1, FLAKED)) == ["broken_on_base"]


def test_failing_in_a_flakes_usual_way_on_push_after_push_is_new(history):
    history.flake()
    pushes = [history.pull(1, FLAKED) for _ in range(3)]
    assert [history.verdicts(each) for each in pushes] == [["known_flake"], ["known_flake"], ["new"]]


def test_a_flake_of_a_renamed_job_is_resolved_by_the_new_jobs_runs(history):
    history.flake(times=12, clean=1)
    history.now += timedelta(days=15)
    history.main(jobs={"renamed": {}}, times=14)
    assert history.verdicts(history.pull(1, jobs={"renamed": FLAKED})) == ["new"]
    assert history.test().state == "resolved"


def test_another_jobs_old_failure_is_no_broken_base(history):
    history.pull(1, jobs={"pull request": {}})
    history.main(jobs={"nightly": BROKEN})
    assert history.verdicts(history.pull(2, jobs={"pull request": BROKEN})) == ["broken_on_base"]
    history.main()
    assert history.verdicts(history.pull(3, jobs={"pull request": BROKEN})) == ["new"]


def test_an_unmerged_branch_is_one_change_even_when_pull_requests_target_it(history):
    store.record_pull(history.repository, 2, base_branch="feature")
    for _ in range(2):
        history.rerun(history.push("feature", FLAKED))
    assert history.verdicts(history.pull(3, FLAKED)) == ["new"]


def test_a_release_branch_doesnt_bring_back_a_flake_that_was_fixed_on_main(history):
    store.record_pull(history.repository, 2, base_branch="release")
    history.flake(times=12, clean=1)
    history.main(times=14)
    history.rerun(history.push("release", FLAKED))
    history.main()
    assert history.verdicts(history.pull(3, FLAKED)) == ["new"]


def test_a_nightly_failure_that_the_next_commit_mended_is_no_flake(history):
    history.main(BROKEN, sha=history.tip)
    history.main()
    assert history.test("test_cart").state == "healthy"


def test_one_outage_across_a_matrix_is_not_blamed_on_the_change(history):
    history.main(jobs=everywhere({}))
    assert history.verdicts(history.pull(1, jobs=everywhere(NETWORK))) == ["infrastructure"] * 3


def test_a_reused_branch_name_doesnt_inherit_an_old_merge(history):
    history.pull(1)
    history.main(sha=history.merge(1))
    history.rerun(history.push("change-1", FLAKED))
    assert history.verdicts(history.pull(2, FLAKED)) == ["new"]


def test_main_is_broken_when_one_commit_fails_in_every_job_and_nothing_more_lands(history):
    history.main(jobs=everywhere({}))
    history.main(jobs=everywhere(BROKEN))
    history.pull(1, jobs=everywhere(BROKEN))
    assert history.test("test_cart").state == "broken"
    history.main(jobs=everywhere({}))
    assert history.test("test_cart").state == "healthy"
