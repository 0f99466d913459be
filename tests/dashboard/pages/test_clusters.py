from history.models import Fingerprint
from tests.builders import KEY_ERROR, TIMEOUT, quiet_pytest_log, trace
from tests.dashboard.pages.reading import SHOP, words

TRACEBACK = """Traceback (most recent call last):
  File "/home/runner/work/shop/shop/shop/cart.py", line 7, in load
    return json.loads(text)
  File "/usr/lib/python3.11/json/decoder.py", line 355, in raw_decode
    raise JSONDecodeError("Expecting value", s, err.value) from None
json.decoder.JSONDecodeError: Expecting value: line 1 column 1 (char 0)"""


def cluster_of(exception):
    return Fingerprint.objects.filter(exception__endswith=exception).first().cluster


def test_clusters_are_searched_and_sorted(history, flaky, see):
    history.pull(1, {"test_pay": KEY_ERROR, "test_cart": KEY_ERROR})
    for query, first in [
        ({}, "Timeout"),
        ({"q": "keyerror RATE"}, "Key"),
        *(({"sort": each}, "Key") for each in ("tests", "pulls", "recent", "newest")),
    ]:
        page = see("/clusters", **query)
        assert page.names[0].startswith(first)
        assert len(page.names) == (1 if "q" in query else 2)


def test_a_cluster_shows_what_it_hit_and_when(history, flaky, see):
    history.pull(5, jobs={"test": {"test_cart": TIMEOUT}, "unit": {"test_cart": TIMEOUT}})
    page = see(f"/clusters/{cluster_of('TimeoutError').pk}")
    assert page.stat("Failures") == "4 2 of them flakes"
    assert flaky.first_failure.job.attempt.run.sha[:7] in page.stat("First seen")
    assert words(page.card("Jobs hit")) == "Jobs hit test ×3 unit ×1"
    assert words(page.card("Pull requests hit")) == "Pull requests hit #5 Change 5 ×2"
    assert "test_cart" in words(page.card("Tests hit"))
    assert {bar["name"]: sum(bar["y"]) for bar in page.charts["failures"]["data"]} == {
        "Flakes": 2,
        "Other failures": 2,
    }
    assert "clean runs needed" in see(page.root.xpath("//@hx-get")[0]).text


def test_only_own_frames_are_marked_and_linked_to_that_commit(history, see, on_github):
    run = history.main({"test_cart": TRACEBACK}).run
    [box] = see(f"/clusters/{cluster_of('JSONDecodeError').pk}").root.find_class("trace")
    assert [line.get("class") for line in box] == ["", "own", "", "library", "", "error"]
    assert box.xpath(".//a/@href") == [f"{on_github}/blob/{run.sha}/shop/cart.py#L7"]


def test_a_long_stretch_of_library_frames_is_folded(history, see):
    head, library, error = TRACEBACK.split("\n")[:3], TRACEBACK.split("\n")[3:5], TRACEBACK.split("\n")[5:]
    history.main({"test_cart": "\n".join([*head, *library * 20, *error])})
    [box] = see(f"/clusters/{cluster_of('JSONDecodeError').pk}").root.find_class("trace")
    assert box.xpath("details/summary/text()") == ["33 more lines"]
    assert {"own", "error"} <= set(box.xpath("div/@class"))


def test_a_cluster_says_what_its_members_share_and_what_they_do_not(history, see):
    history.main({"test_pay": TIMEOUT, "test_cart": trace("TimeoutError: line dropped")})
    shared, *own = see(f"/clusters/{cluster_of('TimeoutError').pk}").all("parts")
    assert "Exception TimeoutError" in shared
    assert sorted(own) == ["Message line dropped", "Message no reply"]


def test_a_cluster_outside_the_period_still_shows_its_trace(flaky, see):
    page = see(f"/clusters/{cluster_of('TimeoutError').pk}", days=7)
    assert "It didn't happen in the last 7 days" in page.text
    assert "raise TimeoutError(why)" in page.all("trace")[0]


def test_a_pasted_trace_or_log_finds_its_cluster(flaky, send):
    for text in [TIMEOUT, TIMEOUT.replace("\n", "\r\n"), quiet_pytest_log({"test_other": TIMEOUT}).decode()]:
        page = send("/lookup", text=text)
        assert "Seen before That doesn't excuse it" in page.text
        assert "2 failures in 2 runs, 2 of them shown to be flakes" in page.text
        assert page.link("TimeoutError") == f"{SHOP}/clusters/{cluster_of('TimeoutError').pk}?days=all"


def test_a_look_up_says_what_it_could_not_find_and_stores_nothing(flaky, send):
    for text, said in [
        (TRACEBACK, "Not seen before"),
        (trace("TimeoutError: line dropped"), "Not seen exactly, but it fits a known cluster"),
        ("Process completed with exit code 1.", "says too little"),
        ("no reply", "Same words TimeoutError: no reply"),
        ("404", "no run, pull request or commit 404"),
        ("abcdef012", "no run of commit abcdef012"),
        ("test_", "in the name of 2 tests"),
        ("https://github.com/acme/shop/actions/runs/404", "We have no run 404"),
        ("https://github.com/acme/other/actions/runs/9002", "of acme/other, not acme/shop"),
        ("#8", "no run of pull request 8"),
        (" \n ", "This field is required"),
    ]:
        assert said in send("/lookup", text=text).text
        assert Fingerprint.objects.count() == 1


def test_a_runs_address_leads_to_the_run(history, member_client):
    key = history.pull(3).run.key
    for text, page in (
        (f"https://github.com/Acme/shop/actions/runs/{key}/job/77?pr=3\n", f"runs/{key}"),
        (key, f"runs/{key}"),
        ("https://github.com/acme/shop/pull/3/checks", "pulls/3"),
    ):
        assert member_client.post(f"{SHOP}/lookup", {"text": text})["Location"] == f"{SHOP}/{page}"


def test_an_error_pasted_as_the_pages_show_it_is_found_by_its_words_and_listed_once(flaky, send):
    cluster = cluster_of("TimeoutError")
    page = send("/lookup", text=cluster.title)
    assert "These words have been seen in 1 cluster" in page.text
    assert page.html.count(f"/clusters/{cluster.pk}?") == 1


def test_a_name_a_commit_or_a_number_leads_to_its_page(history, flaky, member_client, see):
    run = history.pull(3).run
    for text, page in (
        (flaky.name, f"tests/{flaky.pk}"),
        ("test_pay", f"tests/{flaky.pk}"),
        ("3", "pulls/3"),
        (run.sha.upper(), f"runs?days=all&q={run.sha}"),
    ):
        assert member_client.post(f"{SHOP}/lookup", {"text": text})["Location"] == f"{SHOP}/{page}"
    assert len(see("/runs", days="all", q=run.sha).rows) == 1
