"""A cluster's page says what joined its failures, and leads to all the tests that they hit."""

import pytest

from history import triage
from history.models import Cluster
from tests.builders import KEY_ERROR, TIMEOUT, trace
from tests.dashboard.pages.reading import words


def assertion(test, source, message, file="tests/test_shop.py"):
    return f"{file}:9: in {test}\n    {source}\nE   AssertionError: {message}"


def why_grouped(history, see):
    history.summarise()
    cluster = Cluster.objects.filter(merged_into=None).get()
    return words(see(f"/clusters/{cluster.pk}").card("Why these are grouped"))


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        (
            TIMEOUT,
            trace("TimeoutError: line dropped"),
            "Both went through the same lines of code: "
            "Exception TimeoutError Line wait in gateway.py raise TimeoutError(why)",
        ),
        (
            trace("KeyError: no rate for 'EUR'", source="rate = rates[code]"),
            trace("KeyError: no rate for 'USD'", source="fee = fees[code]"),
            "Both were raised in the same function, in the same words apart from their values: "
            "Exception KeyError Function wait in gateway.py Words no rate for",
        ),
        (
            trace("OSError: the gateway closed the line early", "send"),
            trace("OSError: the gateway closed the line early", "receive"),
            "Both have the same message, apart from numbers, ids and paths: "
            "Exception OSError Message the gateway closed the line early",
        ),
        (
            assertion("test_pay", "assert is_paid(card)", "'visa' is unpaid"),
            assertion("test_pay", "assert is_paid(voucher)", "'gift' is unpaid"),
            "Both are assertions in the same function, in the same words apart from their values: "
            "Exception AssertionError Function test_pay in test_shop.py Words is unpaid",
        ),
        (
            assertion("test_pay", "assert is_paid(order)", "'visa' is unpaid"),
            assertion("test_cart", "assert is_paid(order)", "'gift' is unpaid"),
            "Both are assertions of one test file, in the same words apart from their values: "
            "Exception AssertionError Test file test_shop.py Assertion assert is_paid(order)",
        ),
        (
            assertion("test_pay", "assert card.paid", "unpaid", "tests/test_card.py"),
            assertion("test_pay", "assert gift.paid", "unpaid", "tests/test_gift.py"),
            "Both have the same message, in tests of the same name: "
            "Exception AssertionError Message unpaid Test test_pay",
        ),
    ],
)
def test_the_reason_is_what_joined_them(history, see, first, second, reason):
    history.main({"test_pay": first, "test_cart": second})
    assert reason in why_grouped(history, see)


def test_a_chain_of_links_is_given_link_by_link(history, see):
    message = "OSError: the gateway closed the line early"
    failures = [trace(message, "send"), trace(message, "receive"), trace("OSError: reset", "receive")]
    history.main({f"test_{number}": text for number, text in enumerate(failures)})
    text = why_grouped(history, see)
    assert "2 of them have the same message" in text
    assert "2 of them went through the same lines" in text
    assert "doesn't link them all" not in text


def test_a_merge_is_put_down_to_a_person(history, see):
    history.main({"test_pay": TIMEOUT, "test_cart": KEY_ERROR})
    history.summarise()
    triage.merge(*Cluster.objects.all(), by="ann")
    assert "share nothing that we group by. A person put them together" in why_grouped(history, see)


def test_failures_that_printed_nothing_are_not_said_to_be_alike(history, see):
    history.main(jobs={"test": None})
    assert "they may have different causes" in why_grouped(history, see)


def test_every_test_of_a_large_cluster_can_be_seen(history, see, member_client):
    names = [f"test_{number}" for number in range(93)]
    history.main(dict.fromkeys(names, TIMEOUT))
    history.main({"test_7": TIMEOUT})
    cluster = Cluster.objects.get()

    first = see(see(f"/clusters/{cluster.pk}").link("See all 93"))
    second = see(f"/clusters/{cluster.pk}/tests{first.link('Next')}")
    assert sorted(first.names + second.names) == sorted(names)
    assert (first.names[0], first.rows[0][-1]) == ("test_7", "2")

    answer = member_client.get(f"/api/v1/repos/acme/shop/clusters/{cluster.pk}/tests?offset=90").json()
    assert (answer["count"], len(answer["items"])) == (93, 3)
