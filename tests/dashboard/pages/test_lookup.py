from xml.sax.saxutils import escape

import pytest

from flakeboard.client.questions import LookupQuestion
from flakeboard.replies import lookup as command
from history.models import Fingerprint, Job, Repository
from tests.builders import KEY_ERROR, trace
from tests.dashboard.pages.reading import SHOP

BROKER = "shop/queue.py:12: in take\n    reply = channel.request(Take())\n" + trace(
    "shop.channel.Closed: broker (pid 17) closed the connection", "request", "raise Closed(reason)"
)
PAY = "tests/test_shop.py::test_pay"


@pytest.fixture
def broker(history):
    """The cluster of an error with a number in it, with which test_pay has flaked."""
    history.flake(text=BROKER, times=1, clean=1)
    history.pull(3, {"test_cart": KEY_ERROR})
    history.summarise()
    return Fingerprint.objects.get(title__contains="broker").cluster


@pytest.fixture
def ask(member_client, send):
    """Looks a text up on the page, in the API and by the command, and returns their common answer."""

    def ask(text):
        page = send("/lookup", text=text)
        items = member_client.post("/api/v1/repos/acme/shop/lookup", text, "text/plain").json()["items"]
        reply = command.reply(LookupQuestion(text=text), Repository.objects.all())
        assert reply.data["items"] == items
        for match in items:
            assert match["headline"] in page.text
            assert match["advice"] in reply.text
            if match["finding"] not in ("seen", "fits_cluster"):
                assert "flakes" not in page.text + reply.text
        return items

    return ask


def test_any_line_of_a_known_trace_finds_its_cluster_by_words_alone(broker, ask):
    for text in [
        "broker (pid 5335) closed the connection",
        "2026-01-06T08:12:35.0000000Z \x1b[31mE   shop.channel.Closed: broker (pid 9) closed\x1b[0m",
        "    reply = channel.request(Take())",
        "shop/queue.py:99: in take",
        "shop/queue.py:12: in take\n    reply = channel.request(Take())",
    ]:
        [match] = ask(text)
        assert (match["finding"], match["same_words"]) == ("same_words", [broker.pk]), text


@pytest.mark.parametrize("stamp", ["2026-01-06T08:12:35.0000000Z ", "[08:12:35] \x1b[31m"])
def test_a_trace_with_timestamps_and_colours_is_the_same_trace(broker, ask, stamp):
    [match] = ask("\n".join(stamp + line for line in BROKER.split("\n")))
    assert (match["finding"], match["cluster"]["id"]) == ("seen", broker.pk)


def test_each_line_of_a_summary_gets_its_own_answer(history, broker, ask):
    matches = ask(
        "=== short test summary info ===\n"
        f"FAILED {PAY} - shop.channel.Closed: broker (pi...\n"
        "FAILED tests/test_shop.py::test_cart - shop.channel.Closed: bro...\n"
        f"FAILED {PAY} - OSError: the disk is fu...\n"
        f"FAILED {PAY}\n"
        "FAILED tests/test_new.py::test_pay"
    )
    pay, cart = history.test("test_pay").pk, history.test("test_cart").pk
    assert [(match["finding"], match["tests"], match["same_words"]) for match in matches] == [
        ("same_test_and_words", [pay], [broker.pk]),
        ("same_words", [cart], [broker.pk]),
        ("not_found", [pay], []),
        ("names_test", [pay], []),
        ("not_found", [], []),
    ]


def test_a_line_of_an_unknown_test_says_so_among_those_of_known_ones(broker, send):
    page = send("/lookup", text=f"FAILED {PAY}\nFAILED tests/test_new.py::test_pay - Closed: bro...")
    assert "We found no test called tests/test_new.py::test_pay" in page.text


def test_only_a_whole_trace_is_called_not_seen(broker, ask):
    whole = 'Traceback (most recent call last):\n  File "a.py", line 1, in save\n    write()\n'
    for text, finding in [
        (whole + "OSError: the disk is full", "not_seen"),
        (whole + "shop.channel.Closed: broker (pid 4) closed the connection", "fits_cluster"),
        (whole + "Closed: broker", "same_message"),
        (whole, "not_found"),
        ("OSError: the disk is full", "not_found"),
        ("https://github.com/acme/shop/issues/3", "not_found"),
        ("^^^^", "too_vague"),
    ]:
        assert ask(text)[0]["finding"] == finding, text

    Fingerprint.objects.update(version=1)
    reply = command.reply(LookupQuestion(text=whole + "OSError: the disk is full"), Repository.objects.all())
    assert reply.data["items"][0]["finding"] == "not_found"


def test_without_runs_nothing_is_called_not_seen(db):
    Repository.objects.create(full_name="acme/empty")
    reply = command.reply(LookupQuestion(text=BROKER), Repository.objects.all())
    assert "NO HISTORY YET" in reply.text


def test_a_name_or_an_address_leads_to_one_place_on_the_page_and_in_the_api(history, broker, member_client):
    job = Job.objects.last()
    Job.objects.filter(pk=job.pk).update(github_id=7001, tested_sha="feed" * 10)
    run = job.attempt.run
    pay = history.test("test_pay").pk
    for text, page, route in [
        ("test_shop#test_pay", f"tests/{pay}", f"tests/{pay}"),
        ("test_pay(tests.test_shop)", f"tests/{pay}", f"tests/{pay}"),
        (f"github.com/acme/shop/actions/runs/{run.key}", f"runs/{run.key}", f"runs/{run.key}"),
        (f"acme/shop/actions/runs/{run.key}/attempts/1", f"runs/{run.key}#attempt-1", f"runs/{run.key}"),
        (f"acme/shop/actions/runs/{run.key}/job/7001#step:4", f"runs/{run.key}#job-{job.pk}", "runs/"),
        ("https://github.com/acme/shop/runs/7001", f"runs/{run.key}#job-{job.pk}", f"runs/{run.key}"),
        (f"https://github.com/acme/shop/commit/{run.sha}", f"runs?days=all&q={run.sha}", f"runs/{run.key}"),
        ("feedfee", f"runs/{run.key}", f"runs/{run.key}"),
        ("PR #3", "pulls/3", "pulls/3"),
        (f"http://ci.example{SHOP}/clusters/{broker.pk}?days=7", f"clusters/{broker.pk}", "clusters/"),
    ]:
        assert member_client.post(f"{SHOP}/lookup", {"text": text})["Location"] == f"{SHOP}/{page}"
        refusal = member_client.post("/api/v1/repos/acme/shop/lookup", text, "text/plain")
        assert refusal.status_code == 400
        assert f"ask `{route}" in refusal.text


def test_clusters_are_found_by_a_line_with_other_numbers_or_by_their_number(history, broker, see):
    history.main({"test_cart": trace("ÄrgerError: HTTP 409 locked", "post", "raise error")})
    for text, titles in [
        ("broker (pid 5335) closed", ["Closed"]),
        ("channel.request(Take())", ["Closed"]),
        (f"#{broker.pk}", ["Closed"]),
        ("ärgererror", ["ÄrgerError"]),
        ("409", ["ÄrgerError"]),
        ("HTTP 503 locked", []),
        ("5335", []),
    ]:
        assert [name.partition(":")[0] for name in see("/clusters", q=text).names] == titles, text


def test_runs_are_found_by_an_address_or_a_title_in_any_case(history, see):
    run = history.pull(3).run
    history.repository.pulls.update(title="Ärger vermeiden")
    for text in ["ärger", f"github.com/acme/shop/commit/{run.sha}", "https://github.com/acme/shop/pull/3"]:
        assert len(see("/runs", q=text).rows) == 1
    assert not see("/runs", q="https://github.com/acme/other/pull/3").rows


def test_the_column_that_clusters_are_sorted_by_is_shown_at_every_width(broker, see):
    hidden_when_narrow = "//th[contains(@class, 'roomy-only')]/text()"
    assert "First seen" in see("/clusters").root.xpath(hidden_when_narrow)
    assert "First seen" not in see("/clusters", sort="newest").root.xpath(hidden_when_narrow)


@pytest.mark.parametrize(
    "xml",
    [
        '<?xml version="1.0"?>\n<testsuites><testsuite><testcase name="a"/>{case}</testsuite></testsuites>',
        "  {case}\n",
        "<failure>{text}</failure>",
        '<error type="Closed">{text}</error>',
    ],
)
def test_junit_xml_is_read_as_a_report(broker, ask, xml):
    text = escape(BROKER, {"\n": "&#10;"})
    case = f'<testcase classname="tests.test_shop" name="test_pay"><failure>{text}</failure></testcase>'
    [match] = ask(xml.format(case=case, text=text))
    assert (match["finding"], match["cluster"]["id"]) == ("seen", broker.pk)


def test_junit_xml_that_is_broken_or_has_no_failure_says_so(broker, send):
    assert "no failure to look up" in send("/lookup", text='<testcase name="test_pay"/>').text
    assert "Paste whole XML elements" in send("/lookup", text="<testcase><failure>KeyError").text
    assert "XML" not in send("/lookup", text="<error> broker closed the connection").text
