from datetime import timedelta

from django.utils import timezone

from analysis.stats.rates import Rate
from history import retention, triage
from history.models import Job, Run
from history.queries import insights
from history.queries.insights import origins, reports
from history.queries.window import CHANGES, Scope, Window
from history.time_lost import TimeLost
from tests.builders import KEY_ERROR, RETRIED, TIMEOUT, History, junit


def of_test(history, name="test_pay", **scope):
    return insights.of_test(history.test(name), Scope(history.repository, **scope))


def of_cluster(history, name="test_pay"):
    cluster = history.test(name).first_failure.fingerprint.cluster
    return insights.of_cluster(cluster, Scope(history.repository))


def test_a_healthy_test_has_nothing_to_explain(history):
    found = of_test(history)
    assert (found.suspects, found.rise, found.fix, found.kind, found.repeat) == (None,) * 5
    assert (found.hints, found.companions, found.owners, found.rate) == ([], [], (), Rate(0, 2))


def test_rates_by_variant_add_up_to_the_lists(history):
    for flakes in (True, False, True, False):
        attempt = history.main(jobs={"linux": {}, "windows": {"test_pay": TIMEOUT} if flakes else {}})
        if flakes:
            history.rerun(attempt, jobs={"windows": {}})
        history.now += timedelta(days=1)
    found, pk = of_test(history), history.test().pk
    assert [(each.variant.name, each.rate) for each in found.rate_by_variant] == [
        ("windows", Rate(2, 4)),
        ("linux", Rate(0, 4)),
        ("test", Rate(0, 2)),
    ]
    assert found.rate == Window(Scope(history.repository)).rates([pk])[pk] == Rate(2, 10)
    assert of_test(history, branch=CHANGES).rate == Rate(0, 0)


def test_the_suspects_of_a_breakage_are_the_commits_since_the_last_pass(history):
    history.repository.web_url = "https://example.com/acme/shop"
    history.repository.save()
    good, untested = history.tip, history.commit()
    bad = history.main({"test_pay": KEY_ERROR}).run.sha
    history.main({"test_pay": KEY_ERROR}, times=3)
    for found in (of_test(history), of_cluster(history)):
        assert [commit.sha for commit in found.suspects.commits] == [untested, bad]
        assert found.suspects.compare_url == f"https://example.com/acme/shop/compare/{good}...{bad}"


def test_a_pull_requests_own_bug_has_no_suspects(history):
    history.pull(7, {"test_pay": KEY_ERROR})
    assert of_cluster(history).suspects is None


def test_the_merge_of_the_pull_request_that_flaked_first_is_a_suspect_in_a_short_history(history):
    history.main(times=3)
    history.rerun(history.pull(7, {"test_pay": TIMEOUT}))
    merge = history.main(sha=history.merge(7)).run.sha
    history.flake(times=2, clean=5)
    for found in (of_test(history), of_cluster(history)):
        assert [commit.sha for commit in found.suspects.commits] == [merge]
        assert found.suspects.is_older_than_history
        assert found.suspects.sentence == (
            f"It may have begun with {merge[:7]} on main, whose pull request showed it first, "
            "or be older than our history."
        )


def test_a_merged_pull_request_is_a_suspect_though_its_base_is_before_every_known_commit(db):
    history = History()
    history.rerun(history.pull(7, {"test_pay": TIMEOUT}, base="f" * 40))
    merge = history.merge(7)
    assert [commit.sha for commit in of_test(history).suspects.commits] == [merge]


def test_a_flaky_test_that_was_added_points_at_the_commit_that_added_it(history):
    history.passing["test_new"] = None
    added = history.main().run.sha
    history.flake("test_new", times=2, clean=3)
    assert of_test(history, "test_new").suspects.commits[0].sha == added


def test_a_flake_from_before_retention_stays_older_than_the_history(history):
    history.flake(times=1, clean=1)
    history.summarise()
    Run.objects.update(received_at=timezone.now() - timedelta(days=100))
    history.now += timedelta(days=3)
    history.main(times=40)
    history.flake(times=8, clean=1)
    history.summarise()
    retention.prune(50)
    assert of_test(history).suspects.is_older_than_history


def test_suspects_look_back_only_so_far_and_never_take_that_limit_for_the_start(history, monkeypatch):
    history.main(times=18)
    for _ in range(8):
        history.rerun(history.main({"test_pay": TIMEOUT}))
    unlimited = of_test(history).suspects
    assert not unlimited.is_older_than_history

    monkeypatch.setattr(origins, "LOOK_BACK_RUNS", 16)
    assert of_test(history).suspects == unlimited
    monkeypatch.setattr(origins, "LOOK_BACK_RUNS", 1)
    assert of_test(history).suspects.is_older_than_history


def test_a_large_matrix_shows_the_variants_that_flake_first(history):
    jobs = {f"job {letter}": {} for letter in "abcdefgh"}
    history.rerun(history.main(jobs=jobs | {"job h": {"test_pay": TIMEOUT}}), jobs={"job h": {}})
    found = of_test(history)
    assert found.highest_rates == found.rate_by_variant[:6]
    assert (found.highest_rates[0].variant.name, found.variants_not_shown) == ("job h", 3)


def test_a_rise_is_dated(history):
    history.main(times=40)
    history.flake(times=9, clean=1)
    found = of_test(history)
    assert found.rise.at == history.test().first_failure.at
    assert found.rise.sentence == f"0% until {found.rise.at.day} {found.rise.at:%B %Y}, 53% since."


def test_cost_counts_only_what_the_flake_alone_caused(history):
    history.flake(times=1, clean=5)
    history.rerun(history.pull(1, {"test_pay": TIMEOUT}))
    history.rerun(history.pull(2, {"test_pay": TIMEOUT, "test_cart": KEY_ERROR}), {"test_cart": KEY_ERROR})
    history.pull(3, {"test_pay": RETRIED})
    history.pull(4, {"test_pay": KEY_ERROR})
    assert of_test(history).cost == insights.Cost(
        (4, 3, 2, 1), pulls_blocked=2, reruns=2, time_lost=TimeLost(600), hidden=1
    )


def test_tests_that_fail_together_are_companions_and_one_observation(db):
    history = History(tests=("test_pay", "test_cart", "test_always"))
    history.passing["test_always"] = KEY_ERROR
    for _ in range(3):
        history.main(times=3)
        history.rerun(history.main({"test_pay": TIMEOUT, "test_cart": TIMEOUT}))
    assert [(it.test.title, it.together, it.of) for it in of_test(history).companions] == [
        ("test_cart", 3, 3)
    ]
    cluster = of_cluster(history)
    assert cluster.companions == []
    assert cluster.rate == Rate(3, 12)


def test_a_cluster_of_very_many_tests_counts_all_its_flakes(db):
    history = History(tests=[f"test_{number}" for number in range(15)])
    for name in history.passing:
        history.flake(name, times=1, clean=1)
    assert of_cluster(history, "test_0").rate == Rate(15, 30)


def test_a_cluster_with_no_test_to_blame_has_insights_too(history):
    lost = b"##[group]Run pip install x\n##[endgroup]\nNo space left on device\n"
    lost += b"##[error]Process completed with exit code 1.\n"
    for _ in range(2):
        history.rerun(history.main(jobs={"test": lost}))
        history.main(times=3)
    history.summarise()
    found = insights.of_cluster(history.repository.clusters.get(), Scope(history.repository))
    assert (found.kind, found.rate, found.hints) == ("resource", Rate(2, 10), [])
    assert (found.repeat, found.durations, found.owners, found.companions) == (None, None, (), [])


def test_owners_of_a_list_take_no_query(history, django_assert_num_queries):
    test = history.test()
    history.repository.codeowners = "* @acme/all\n/tests/test_shop.py @acme/shop"
    with django_assert_num_queries(0):
        assert insights.owners_of(history.repository, [test]) == {test.pk: ("@acme/shop",)}


def test_durations_show_a_test_slowing_down(db):
    history = History()
    for seconds in [b"1"] * 10 + [b"4"] * 10:
        history.main(jobs={"test": junit(history.passing).replace(b"0.25", seconds)})
    durations = of_test(history).durations
    assert [point.median for point in durations.over_time] == [1, 4]
    assert (durations.overall.median, durations.overall.p95, durations.overall.tries) == (2.5, 4, 20)


def test_durations_of_huge_reports_come_from_fewer_jobs_over_the_whole_period(db, monkeypatch):
    history = History()
    for seconds in [b"1"] * 15 + [b"4"] * 15:
        history.main(jobs={"test": junit(history.passing).replace(b"0.25", seconds)})
    monkeypatch.setattr(reports, "MOST_CASES", 20 * len(history.passing))
    durations = of_test(history).durations
    assert [(point.median, point.tries) for point in durations.over_time] == [(1, 10), (4, 10)]


def test_the_count_of_clean_runs_starts_at_the_named_fix(history):
    history.flake(clean=2)
    history.main(times=2)
    fix = history.main(times=1).run.sha
    history.main(times=2)
    assert of_test(history).fix.clean_runs == 5
    triage.name_fix(history.test(), fix[:8], by="admin")
    found = of_test(history).fix
    assert found.sentence == f"3 of the {found.needed} clean runs needed, since {fix[:7]}."


def test_another_failure_after_a_fix_is_new_and_the_same_one_is_not(history):
    history.flake(clean=2)
    triage.name_fix(history.test(), history.main().run.sha, by="admin")
    history.flake(text=KEY_ERROR, times=1, clean=2)
    found = of_test(history).fix
    assert [way.exception for way in found.new_ways] == ["KeyError"]
    assert not found.came_back
    assert found.sentence.endswith("What has failed since is a new error.")

    history.flake(times=1, clean=1)
    found = of_test(history).fix
    assert (found.came_back, found.new_ways, found.clean_runs) == (True, (), 0)


def test_a_shared_host_is_found_though_only_some_logs_name_it(history):
    for number in range(45):
        flakes = number % 3 == 0
        attempt = history.main(
            {"test_pay": TIMEOUT} if flakes else {}, runner_name="a", runner_host="h" * flakes
        )
        end = history.now
        history.now = attempt.started_at - timedelta(minutes=1)
        history.pull(number + 1, jobs={"lint": b"ok\n"}, runner_name="b" if flakes else "c")
        history.now = end
        if flakes:
            history.rerun(attempt)
    Job.objects.filter(pk=Job.objects.filter(runner_name="b").first().pk).update(runner_host="h")
    [hint] = of_cluster(history).hints
    assert (hint.factor, hint.present, hint.absent) == ("shared_host", Rate(15, 15), Rate(0, 28))


def test_an_order_hint_puts_the_earlier_test_in_the_command(db):
    history = History()
    for number in range(36):
        is_polluted = number % 3 == 0
        history.passing = dict.fromkeys(["test_cart", "test_pay"][:: 1 if is_polluted else -1])
        attempt = history.main({"test_pay": TIMEOUT} if is_polluted else {})
        if is_polluted:
            history.rerun(attempt)
    found = of_test(history)
    assert [(hint.factor, hint.value) for hint in found.hints] == [("order", "tests/test_shop.py::test_cart")]
    assert "tests/test_shop.py::test_cart tests/test_shop.py::test_pay -rA ||" in found.repeat.command
    assert f"seq {found.repeat.repeats})" in found.repeat.command
