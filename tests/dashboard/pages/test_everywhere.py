"""What holds for every page."""

import csv
import gzip
import io
import json
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from analysis.wording import percent
from dashboard.pages.numbers import duration
from history import triage
from history.models import Cluster, Test
from tests.builders import KEY_ERROR, TIMEOUT, History, trace
from tests.dashboard.pages.every_page import paths
from tests.dashboard.pages.reading import SHOP, Page

MARKUP = "</script></title><marquee id=\"planted\" title='{{ 7|add:7 }}'>"


def quarantine(test, text="Slow."):
    triage.quarantine(test, owner=text, reason=text, expires_at=timezone.now() + timedelta(days=9), by=text)


def with_pieces(client, path):
    page = Page(client.get(path))
    return [page, *(Page(client.get(piece)) for piece in page.root.xpath("//@hx-get"))]


def test_what_strangers_wrote_stays_text(history, member_client):
    name, error = f"test_pay[{MARKUP}]", trace(f"TimeoutError: {MARKUP}", source=MARKUP)
    history.main(jobs={MARKUP: {name: None}}, title=MARKUP)
    history.rerun(history.main(jobs={MARKUP: {name: error}}, title=MARKUP), jobs={MARKUP: {name: None}})
    history.pull(1, jobs={MARKUP: {name: error}}, runner_name=MARKUP)
    history.repository.runs.update(title=MARKUP)
    history.repository.pulls.update(title=MARKUP, author=MARKUP, head_branch=MARKUP)
    test = history.test(name)
    quarantine(test, MARKUP)
    triage.set_note(test, MARKUP, by=MARKUP)
    triage.rename(Cluster.objects.get(), MARKUP, by=MARKUP)
    pages = {path: with_pieces(member_client, path) for path in paths(history.repository)[1:]}
    pages[f"{SHOP}/lookup"] = [Page(member_client.post(f"{SHOP}/lookup", {"text": error}))]
    asked = dict.fromkeys(["q", "branch", "workflow", "verdict"], MARKUP)
    pages["asked"] = [Page(member_client.get(f"{SHOP}/runs", asked))]
    for path, [page, *pieces] in pages.items():
        assert any("<marquee" in part.text for part in (page, *pieces)), path
        for each in (page, *pieces):
            assert "<marquee" not in each.html, path
            assert "marquee" not in json.dumps(each.charts), path


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(1)", " =1", "\t1"])
def test_a_name_is_no_formula_in_the_csv(history, member_client, name):
    history.main()
    Test.objects.update(name=name + ',";\n')
    text = member_client.get(f"{SHOP}/tests.csv").getvalue().decode()
    assert {row["name"] for row in csv.DictReader(io.StringIO(text))} == {f"'{name},\";\n"}


def test_query_counts_do_not_grow_with_rows(history, member_client):
    def grow(numbers):
        broken = {
            f"test_{number}": trace(f"{'A' * number}Error: no reply in 12 tries", f"f{'n' * number}")
            for number in numbers
        }
        jobs = {"test": {"test_pay": TIMEOUT, **broken}} | {f"job {'x' * each}": {} for each in numbers}
        for number in numbers:
            history.passing[f"test_flaky_{number}"] = None
            history.rerun(history.main({f"test_flaky_{number}": TIMEOUT}))
            quarantine(history.test(f"test_flaky_{number}"))
            triage.set_note(history.test(), f"Note {number}", by="member")
            history.pull(1, jobs=jobs)
            History(f"acme/other-{number}")
        history.summarise()

    def count_queries():
        counts = []
        across = ["/owner-table", "/owner-figures/none", "/owners.csv", "/repositories.csv", "/metrics"]
        for path in [*paths(history.repository), *across]:
            with CaptureQueriesContext(connection) as queries:
                assert member_client.get(path).status_code == 200
            counts.append(len(queries))
        return counts

    history.flake(times=1, clean=1)
    history.pull(1)  # so that its list of earlier runs isn't empty, which would spare two queries
    grow([1])
    few = count_queries()
    grow(range(2, 5))
    assert [max(pair) for pair in zip(few, count_queries(), strict=True)] == few


def test_a_simulated_repository_says_so_on_every_page(history, flaky, admin_client):
    history.pull(1, {"test_pay": TIMEOUT})
    every = [*paths(history.repository), f"{SHOP}/status", f"{SHOP}/settings"]
    assert not Page(admin_client.get(SHOP)).all("simulated")
    history.repository.is_simulated = True
    history.repository.save()
    for path in every:
        assert Page(admin_client.get(path)).all("simulated") == ["Simulated data"], path
    assert "simulated.csv" in admin_client.get(f"{SHOP}/tests.csv")["Content-Disposition"]


def test_what_an_import_does_not_know_is_left_out(history, flaky, member_client):
    history.pull(1, {"test_pay": TIMEOUT})
    history.summarise()
    history.repository.runs.update(sha="", branch="", workflow="", base_sha="")
    for path in paths(history.repository):
        assert "None" not in Page(member_client.get(path)).html, path


def test_a_filter_that_makes_no_sense_is_named_and_left_out(history, see):
    history.main({"test_pay": KEY_ERROR})
    for query in (
        *({"days": days} for days in ("soon", "0", "-3", "9" * 5000, "²")),
        *({"page": "0"}, {"page": "9" * 30}, {"branch": "a\0"}, {"verdict": "fine"}, {"cluster": "404"}),
        *({"test": "9" * 30}, {"since": "2026-01-02"}, {"since": "2026-01-02", "until": "2026-01-01"}),
        {"since": "0001-01-01", "until": "9999-12-31"},
    ):
        page = see("/runs", **query)
        assert ("that we left out" in page.all("notice")[0], len(page.rows)) == (True, 1), query


def test_plotly_is_served_compressed_for_good_and_only_where_there_is_a_chart(flaky, see, client):
    assert "plotly" not in see("/tests").html
    page = see()
    assert len(json.dumps(page.charts["rate"]["layout"])) < 1500
    address = page.root.xpath("//@data-library")[0]
    packed, plain = client.get(address, headers={"Accept-Encoding": "gzip, br"}), client.get(address)
    assert gzip.decompress(packed.content) == plain.content
    assert (b"plotly.js" in plain.content[:100], "immutable" in packed["Cache-Control"]) == (True, True)
    assert client.get("/assets/plotly-0.1.min.js").status_code == 404


@given(st.floats(0, 1))
def test_only_nothing_is_shown_as_nothing_and_only_all_as_all(share):
    said = percent(share)
    assert (said in ("0%", "0.0%"), said == "100%") == (share == 0, share == 1)


def test_durations_use_the_unit_that_fits():
    seconds = (0.25, 0.9999, 12.4, 59.9, 75, 1000, 7300)
    assert list(map(duration, seconds)) == [
        "250 ms",
        "1.0 s",
        "12 s",
        "1 min",
        "1 min 15 s",
        "16 min",
        "2 h 1 min",
    ]
