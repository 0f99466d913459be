import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from dashboard.api.routes import api
from history import store
from history.models import Cluster, Quarantine, Test
from tests.builders import KEY_ERROR, TIMEOUT, History, trace

REPOSITORY = "/api/v1/repos/acme/shop"


@pytest.fixture
def get(token_client):
    def get(path, status=200):
        response = token_client.get(REPOSITORY + path)
        assert response.status_code == status, response.text
        return response.json()

    return get


@pytest.fixture
def red(history):
    """After three flakes on main: pull request 7, with that flake and a bug of its own."""
    history.flake(clean=4)
    attempt = history.pull(7, {"test_pay": TIMEOUT, "test_cart": KEY_ERROR})
    history.summarise()
    return attempt


def names(page):
    return [item["name"].rpartition("test_")[2] for item in page["items"]]


def test_tests_come_flakiest_first_with_their_counts(red, get):
    page = get("/tests")
    pay = page["items"][0]
    assert (page["count"], names(page)) == (2, ["pay", "cart"])
    assert (pay["state"], pay["flakes"], pay["runs"], pay["flake_rate"]) == ("flaky", 4, 16, 0.25)
    assert pay["flake_rate_interval"][0] < 0.25 < pay["flake_rate_interval"][1]
    assert pay["first_seen_commit"] == red.run.repository.failures.earliest("at").job.attempt.run.sha


def test_tests_can_be_searched_filtered_and_paged(red, get):
    assert names(get("/tests?q=CART")) == names(get("/tests?state=healthy")) == ["cart"]
    assert names(get("/tests?limit=1&offset=1&days=all")) == ["cart"]
    assert [get(f"/tests?{query}")["items"][0]["runs"] for query in ("branch=:changes", "days=1")] == [1, 0]


def test_a_test_tells_how_and_where_it_fails(history, red, get):
    test = get(f"/tests/{history.test().pk}")
    assert [(way["error"], way["flakes"]) for way in test["ways"]] == [("TimeoutError: no reply", 4)]
    assert (test["latest_failures"][0]["pull"], test["fix"]["clean_runs"]) == (7, 0)


def test_the_old_id_of_a_renamed_test_leads_to_the_new_one(history, red, get):
    old, new = history.test("test_cart"), history.test("test_pay")
    Test.objects.filter(pk=old.pk).update(joined_to=new)
    assert get(f"/tests/{old.pk}")["id"] == new.pk


def test_a_verdict_has_its_reason_evidence_and_what_was_learned_later(history, red, get):
    history.rerun(red, {"test_cart": KEY_ERROR})
    history.summarise()
    new, flake = get(f"/runs/{red.run.key}/attempts/1")["failures"]
    assert (new["verdict"], new["job"], new["later"], new["evidence"]) == ("new", "test", None, [])
    assert (flake["verdict"], flake["later"]) == ("known_flake", "Passed on attempt 2.")
    proof = flake["evidence"][0]
    assert proof["url"].endswith(f"/r/acme/shop/runs/{proof['run']}#attempt-1")
    assert get(f"/runs/{proof['run']}/attempts/1")["failures"][0]["cluster"] == flake["cluster"]


def test_one_test_failing_in_two_jobs_is_two_failures(history, get):
    attempt = history.main(jobs={name: {"test_pay": TIMEOUT} for name in ("linux", "windows")})
    failures = get(f"/runs/{attempt.run.key}/attempts/1")["failures"]
    assert sorted(each["job"] for each in failures) == ["linux", "windows"]


def test_a_run_and_its_pull_request_answer_whether_it_is_mine(red, get):
    run, pull = get(f"/runs/{red.run.key}"), get("/pulls/7")
    assert (run["outcome"], run["answer"]["standing"]) == ("failed", "new")
    assert (pull["answer"], pull["runs"]) == (run["answer"], [run])


def test_runs_come_newest_first_and_can_be_filtered(red, get):
    page = get("/runs?limit=1")
    assert (page["count"], page["items"][0]["verdicts"]) == (16, {"new": 1, "known_flake": 1})
    assert [get(f"/runs?{query}")["count"] for query in ("verdict=any", "q=%237")] == [4, 1]


def test_a_cluster_names_the_commits_that_may_have_brought_it(history, get):
    history.main(times=25)
    culprit = history.commit("Shorten the timeout")
    history.flake(times=6, clean=1)
    history.summarise()
    (listed,) = get("/clusters")["items"]
    cluster = get(f"/clusters/{listed['id']}")
    assert (cluster["failures"], cluster["tests_hit"], cluster["hints"]) == (6, 1, [])
    assert "TimeoutError" in cluster["trace"]
    assert culprit in cluster["suspect_commits"]
    assert cluster["suspect_commits"][-1] == cluster["first_seen_commit"]
    assert not cluster["is_older_than_history"]


def test_a_flake_from_the_first_run_on_may_be_older_than_our_history(history, get, member_client):
    history.flake(times=8, clean=1)
    history.summarise()
    pk = history.test().pk
    test = get(f"/tests/{pk}")
    assert (test["suspect_commits"], test["is_older_than_history"]) == ([], True)
    assert "may be older than our history" in member_client.get(f"/r/acme/shop/tests/{pk}/insights").text


def test_a_cluster_hints_at_the_runner_on_which_it_flakes(history, get):
    for _ in range(12):
        history.main(times=2, runner_name="builder-1")
        history.rerun(history.main({"test_pay": TIMEOUT}, runner_name="builder-2"), runner_name="builder-1")
    history.summarise()
    (hint,) = get(f"/clusters/{Cluster.objects.get().pk}")["hints"]
    assert (hint["factor"], hint["value"]) == ("runner", "builder-2")


def test_the_overview_counts_what_flakes_cost(red, get):
    overview = get("")
    assert [overview["totals"][name] for name in ("runs", "flaky_runs", "pulls_blocked")] == [16, 4, 1]
    assert sum(point["flaky_runs"] for point in overview["trend"]) == 4
    assert (overview["states"]["flaky"], len(overview["fix_first"]), overview["before"]) == (1, 1, None)


def test_each_caller_lists_only_the_repositories_it_may_read(history, token_client, member_client, client):
    def listed(caller):
        return [item["name"] for item in caller.get("/api/v1/repos").json()["items"]]

    other = store.add_repository("acme/open")
    other.is_public = True
    other.save()
    assert listed(member_client) == ["acme/open", "acme/shop"]
    assert (listed(token_client), listed(client)) == (["acme/shop"], ["acme/open"])


def test_only_quarantines_in_force_are_listed(history, red, get):
    test = history.test()
    for days in (-1, 1):
        held = Quarantine.objects.create(
            test=test, owner=str(days), expires_at=timezone.now() + timedelta(days)
        )
        held.fingerprints.add(test.failure_modes.get().fingerprint)
    (item,) = get("/quarantine")["items"]
    assert (item["owner"], item["errors"]) == ("1", ["TimeoutError: no reply"])


def test_nothing_of_another_repository_is_found_by_its_id(history, get):
    other = History("acme/other")
    attempt = other.pull(7, {"test_pay": TIMEOUT})
    paths = (
        f"tests/{other.test().pk}",
        f"clusters/{Cluster.objects.get().pk}",
        f"runs/{attempt.run.key}",
        "pulls/7",
    )
    for path in (*paths, f"tests/{10**30}"):
        assert get(f"/{path}", 404)["detail"].startswith("There is no ")


@pytest.mark.parametrize(
    ("path", "field"),
    [
        ("/tests?days=soon", "days"),
        ("/tests?days=0", "days"),
        ("/tests?limit=1001", "limit"),
        ("/tests?offset=-1", "offset"),
        ("/tests?state=odd", "state"),
        ("/clusters?q=%00", "q"),
        ("/runs?verdict=mine", "verdict"),
        ("/runs/%00", "id"),
        ("/tests/first", "id"),
    ],
)
def test_a_bad_parameter_is_named(get, path, field):
    assert get(path, 400)["detail"].startswith(f"{field}: ")


def test_a_missing_repository_is_named_to_those_who_see_all(member_client):
    assert "no repository acme/shop" in member_client.get(REPOSITORY).json()["detail"]
    assert member_client.get("/api/v1/repos/acme/%00").status_code == 404


def test_every_list_answers_for_an_empty_repository(get):
    assert [get(path)["count"] for path in ("/tests", "/clusters", "/runs?verdict=any", "/quarantine")] == [
        0
    ] * 4
    assert get("?days=all")["totals"]["runs"] == 0


def test_query_counts_do_not_grow_with_the_rows(history, get):
    def counts(failures):
        results = {f"test_{n}": trace(f"Error{chr(65 + n)}: no", f"f{n}") for n in range(failures)}
        attempt = history.pull(7, results)
        history.summarise()
        for path in ("", "/tests", "/clusters", "/runs", f"/runs/{attempt.run.key}", "/pulls/7", "/status"):
            with CaptureQueriesContext(connection) as queries:
                get(path)
            yield len(queries)

    history.flake(clean=4)
    for few, many in zip(list(counts(2)), list(counts(15)), strict=True):
        assert many <= few + 2  # Django skips a query for a list that is empty


def test_the_documentation_loads_only_our_own_files(db, client):
    addresses = re.findall(r'(?:src|href)="([^"]+)"|"url": "([^"]+)"', client.get("/api/v1/docs").text)
    assert len(addresses) > 3
    for address in map("".join, addresses):
        assert address.startswith("/")
        assert client.get(address).status_code == 200


def test_the_manual_lists_every_route(request):
    manual = (request.config.rootpath / "docs/reference/api.md").read_text()
    for route in api.get_openapi_schema()["paths"]:
        short = route.removeprefix("/api/v1").replace("/repos/{owner}/{name}/", "…/")
        assert re.sub(r"\{(\w+)\}", lambda name: name[1].upper(), short) + "`" in manual


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_pasted_trace_finds_its_cluster_however_it_was_saved(red, token_client, encoding):
    body = TIMEOUT.replace(":41:", ":58:").replace("\n", "\r\n").encode(encoding)
    response = token_client.post(f"{REPOSITORY}/lookup", body, "application/x-www-form-urlencoded")
    (match,) = response.json()["items"]
    assert (match["is_exact"], match["cluster"]["failures"]) == (True, 4)


def test_looking_up_something_new_or_nothing_says_so(red, token_client):
    def ask(text):
        return token_client.post(f"{REPOSITORY}/lookup", text, "text/plain")

    assert ask(trace("OSError: full", "save", "file.write(data)")).json()["items"][0]["cluster"] is None
    assert [ask(text).status_code for text in (" ", "#7", "x" * 300_000)] == [400, 400, 413]
