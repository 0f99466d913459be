"""What the history says, on a test's or a cluster's page, never goes beyond the data."""

from history import triage
from history.queries.insights import subject
from tests.builders import KEY_ERROR, SKIP, TIMEOUT


def cluster_of(test):
    return test.first_failure.fingerprint.cluster


def insights_of(see, test):
    """Return the text on the test's page, and that on its cluster's."""
    return see(f"/tests/{test.pk}/insights").text, see(f"/clusters/{cluster_of(test).pk}/insights").text


def test_two_flakes_are_too_few_to_rule_out_a_platform(flaky, see):
    for text in (*insights_of(see, flaky), see(f"/tests/{flaky.pk}/brief").text):
        assert "Too few flakes to tell" in text
        assert "and we have 2." in text
        assert "stands out" not in text


def test_only_what_differed_between_jobs_is_said_to_have_been_compared(history, see):
    for number in range(12):
        jobs = {"test (ubuntu)": {}, "test (windows)": {}}
        red_job = list(jobs)[number % 2]
        history.rerun(history.main(jobs=jobs | {red_job: {"test_pay": TIMEOUT}}), jobs={red_job: {}})
    text = see(f"/tests/{history.test().pk}/insights").text
    assert (
        "Nothing stands out from chance in 12 flakes. We compared: operating systems, matrix values." in text
    )


def test_jobs_that_are_all_alike_rule_nothing_out(history, see):
    history.flake(times=12, clean=1)
    assert "We can't tell" in see(f"/tests/{history.test().pk}/insights").text


def test_a_fix_is_named_on_both_pages_whichever_it_was_given_on(history, flaky, see):
    history.main(times=2)
    assert all("Not proven yet. 2 of the" in text for text in insights_of(see, flaky))
    fix = history.main().run.sha
    for named_on in (cluster_of(flaky), flaky):
        action = triage.name_fix(named_on, fix, by="ann")
        for text in insights_of(see, flaky):
            assert "Not proven yet. 1 of the" in text
            assert f"clean runs needed, since {fix[:7]}." in text
        triage.undo(action, by="ann")


def test_a_tests_page_says_that_its_clusters_fix_did_not_hold(history, flaky, see):
    fix = history.main().run.sha
    triage.name_fix(cluster_of(flaky), fix, by="ann")
    history.flake(times=1, clean=1)
    text = see(f"/tests/{flaky.pk}/insights").text
    assert f"The fix in {fix[:7]} did not hold. 0 of the" in text
    assert "since its last proven flake" in text


def test_a_flake_in_a_seldom_hit_test_restarts_its_clusters_count(history, flaky, see, monkeypatch):
    monkeypatch.setattr(subject, "MOST_TESTS", 1)
    history.main(times=3)
    history.flake("test_cart", times=1, clean=1)
    assert "Not proven yet. 0 of the" in see(f"/clusters/{cluster_of(flaky).pk}/insights").text


def test_a_broken_test_is_not_called_fixed_or_flaky(history, flaky, see):
    history.main({"test_pay": KEY_ERROR, "test_cart": KEY_ERROR}, times=4)
    assert "Is it fixed? No: it is broken." in see(f"/tests/{flaky.pk}/insights").text
    for text in insights_of(see, history.test("test_cart")):
        assert "None of its failures is known to be a flake" in text


def test_the_suspects_of_a_test_with_two_errors_say_which_they_are_for(history, flaky, see):
    assert "this is about" not in see(f"/tests/{flaky.pk}/insights").text
    history.main({"test_pay": KEY_ERROR}, times=4)
    assert "this is about KeyError: 'rate'" in see(f"/tests/{history.test().pk}/insights").text


def test_a_skipped_test_gets_no_nearer_to_being_fixed(history, flaky, see):
    history.main({"test_pay": SKIP}, times=4)
    assert "While it is skipped, it gets no more." in see(f"/tests/{flaky.pk}/insights").text


def test_a_cluster_fails_with_other_tests_but_not_with_its_own(history, see):
    history.passing["test_tax"] = None
    for _ in range(2):
        history.main()
        history.rerun(history.main({"test_pay": TIMEOUT, "test_cart": TIMEOUT, "test_tax": KEY_ERROR}))
    page = see(f"/clusters/{cluster_of(history.test()).pk}/insights")
    assert "Fails with test_tax in 2 of its 2 failing runs Cost" in page.text


def test_a_flake_with_no_test_to_blame_is_not_said_never_to_have_flaked(history, see):
    log = b"##[group]Run pip install x\n##[endgroup]\nNo space left on device\n"
    log += b"##[error]Process completed with exit code 1.\n"
    history.rerun(history.main(jobs={"test": log}))
    text = see(f"/clusters/{history.repository.clusters.get().pk}/insights").text
    assert "Too few flakes to tell" in text
    assert "None of its failures" not in text
