from datetime import timedelta

import pytest
from django.utils import timezone

from history.models import Cluster, Fingerprint, Quarantine
from tests.builders import KEY_ERROR, TIMEOUT, trace
from tests.dashboard.browsing import open_form
from tests.dashboard.pages.reading import SHOP, Page, words


def button(page, label):
    """Where a button posts, and what."""
    [found] = page.root.xpath("//button[normalize-space()=$label]", label=label)
    return found.getparent().get("action"), {found.get("name"): found.get("value")}


def undo_of(page):
    return page.card("Triage").xpath(".//form[contains(@action, '/undo')]/@action")[0]


@pytest.fixture(params=["tests", "clusters"])
def path(request, flaky):
    return f"/tests/{flaky.pk}" if request.param == "tests" else f"/clusters/{Cluster.objects.get().pk}"


@pytest.fixture
def quarantine(flaky, see, send):
    """Sends the form as it comes, with a reason."""

    def quarantine(status=200, **changes):
        form = see(see(f"/tests/{flaky.pk}").link("Quarantine…")).root.forms[-1]
        fields = dict(form.form_values()) | {"owner": "@payments", "reason": "A slow sandbox."} | changes
        return send(f"/tests/{flaky.pk}/triage/quarantine", status, **fields)

    return quarantine


def test_each_action_is_shown_recorded_and_can_be_undone(history, path, send):
    for action, fields, shown in (
        ("note", {"note": "Seen on Mondays"}, "Note Seen on Mondays"),
        ("issue", {"issue_url": "https://example.com/7"}, "Issue example.com/7"),
        ("fix", {"fix_sha": history.tip[:8]}, f"Fix {history.tip[:7]}"),
        ("never-excuse", {"never_excuse": "on"}, "Never excused"),
    ):
        page = send(f"{path}/triage/{action}", **fields)
        assert shown in page.text
        assert "member, just now" in words(page.card("Triage"))
        page = send(undo_of(page))
        assert shown not in page.text
        assert "undone by member" in page.text


def test_a_refused_form_says_why_and_keeps_what_was_typed(path, send):
    page = send(f"{path}/triage/fix", status=400, fix_sha="abcdef12")
    assert "We know no commit abcdef12" in page.text
    assert page.root.xpath("//input[@name='fix_sha']/@value") == ["abcdef12"]
    assert (
        "must be a web address"
        in send(f"{path}/triage/issue", status=400, issue_url="javascript:void(0)").text
    )


def test_a_second_undo_is_refused_in_words(path, send):
    undo = undo_of(send(f"{path}/triage/note", note="x"))
    send(undo)
    assert "member has already undone this" in send(undo).all("notice")[0]


def test_a_prefilled_issue_is_offered_for_a_repository_on_github(path, see, on_github):
    assert see(path).link("Draft one").startswith(f"{on_github}/issues/new?title=Flaky")


def test_a_merged_clusters_old_id_redirects_until_the_merge_is_undone(
    history, flaky, see, send, member_client
):
    history.pull(1, {"test_cart": KEY_ERROR})
    kept, other = Cluster.objects.order_by("pk")
    send(f"/clusters/{kept.pk}/triage/name", name="Gateway trouble")
    page = send(
        f"/clusters/{kept.pk}/triage/merge", other=f"http://testserver{SHOP}/clusters/{other.pk}?days=7"
    )
    assert (page.stat("Failures")[0], see("/clusters").names) == ("3", ["Gateway trouble"])
    moved = member_client.get(f"{SHOP}/clusters/{other.pk}?days=90")
    assert (moved.status_code, moved["Location"]) == (302, f"{SHOP}/clusters/{kept.pk}?days=90")
    send(undo_of(page))
    assert member_client.get(f"{SHOP}/clusters/{other.pk}").status_code == 200
    assert "no such cluster" in send(f"/clusters/{kept.pk}/triage/merge", status=400, other="9" * 30).text


def test_a_way_of_failing_can_be_split_off(history, see, send):
    history.main({"test_pay": TIMEOUT, "test_cart": trace("TimeoutError: line dropped")})
    path = f"/clusters/{Cluster.objects.get().pk}"
    ways = see(path).root.xpath("//input[@name='ways']/@value")
    assert "must stay in the cluster" in send(f"{path}/triage/split", status=400, ways=ways).text
    send(f"{path}/triage/split", ways=ways[:1])
    assert sorted(see("/clusters").names) == ["TimeoutError: line dropped", "TimeoutError: no reply"]


def test_a_renamed_test_takes_over_its_old_history(history, flaky, see, send, member_client):
    history.passing = {"test_charge": None, "test_cart": None}
    history.main(times=2)
    path = f"/tests/{history.test('test_charge').pk}"
    assert "Several fit" in send(f"{path}/triage/join", status=400, old="test_shop").text
    send(f"{path}/triage/join", old="test_pay")
    page = see(path)
    assert ("2 of 10 runs" in page.stat("Flake rate"), "was test_pay" in page.text) == (True, True)
    assert member_client.get(f"{SHOP}/tests/{flaky.pk}")["Location"] == SHOP + path
    assert (
        see("/tests").root.xpath("//@aria-label[starts-with(., 'Last')]")[0]
        == "Last 10 runs: 8 passed, 2 flaked"
    )


def test_a_quarantine_covers_only_known_flakes_and_can_be_released(history, flaky, quarantine, see, send):
    assert "Nothing is in quarantine" in see("/quarantine").text
    history.pull(1, {"test_pay": KEY_ERROR})
    real_bug = Fingerprint.objects.get(exception="KeyError")
    assert "Choose from those listed" in quarantine(400, ways=real_bug.pk).text
    assert "In quarantine until" in quarantine().text
    [row] = see("/quarantine").rows
    assert "A slow sandbox. TimeoutError: no reply @payments just now by member" in row
    send(f"/tests/{flaky.pk}/triage/release")
    assert see("/quarantine").rows == []


def test_an_overdue_quarantine_stands_out(flaky, quarantine, see):
    assert "must expire in the future" in quarantine(400, until="2020-01-01").text
    quarantine()
    Quarantine.objects.update(expires_at=timezone.now() - timedelta(days=1))
    page = see("/quarantine")
    assert ("1 quarantine is overdue" in page.text, "Overdue" in page.rows[0]) == (True, True)
    assert "so it blocks again" in see(f"/tests/{flaky.pk}").text


def test_a_test_with_no_known_flake_cannot_be_quarantined(history, flaky, see):
    page = see(f"/tests/{history.test('test_cart').pk}/triage/quarantine")
    assert "may be a real bug" in page.text
    assert not page.root.xpath("//main//button")


def test_an_anonymous_reader_sees_the_record_but_no_form(path, send, client, settings):
    send(f"{path}/triage/note", note="Seen on Mondays")
    settings.PUBLIC = True
    page = Page(client.get(SHOP + path))
    assert "Seen on Mondays" in page.text
    assert not page.root.xpath("//form[@method='post']//button")
    assert client.post(f"{SHOP}{path}/triage/note", {"note": "x"})["Location"].startswith("/sign-in")


def test_a_new_way_of_failing_is_shown_and_a_flake_is_added_in_one_click(
    history, flaky, quarantine, see, send
):
    quarantine()
    Quarantine.objects.update(created_at=history.now)
    failed = history.main({"test_pay": KEY_ERROR})
    assert "It may be a real bug" in see("/quarantine").all("warning")[0]
    history.rerun(failed)
    path, fields = button(see("/quarantine"), "Extend the quarantine to it")
    assert not send(path, **fields).all("warning")
    assert Quarantine.objects.in_force().get().fingerprints.count() == 2


def test_a_varying_message_is_one_way_of_failing_until_it_is_kept_apart(history, see, send):
    for name in ("ann", "bob"):
        history.rerun(history.main({"test_pay": trace(f"TimeoutError: worker {name} is late")}))
    page = see(f"/tests/{history.test().pk}")
    assert "Its message varies: worker * is late" in page.text
    assert "worker bob is late It differs only where the message varies" in page.text
    path, fields = button(page, "Keep apart")
    send(path, **fields)
    assert history.test().failure_modes.count() == 2
    assert "isn't matched" in send(path, status=400, **fields).text


def test_a_stale_tab_does_not_overwrite_a_newer_note(path, send, member_client):
    stale = open_form(member_client, SHOP + path, f"{SHOP}{path}/triage/note")
    send(f"{path}/triage/note", note="Newer")
    refused = Page(stale.send(note="Older"), 400)
    assert "changed meanwhile to: Newer" in refused.text
    assert refused.root.xpath("//textarea")[0].text.strip() == "Older"


def test_a_merge_that_is_sent_twice_shows_no_error_and_a_split_gives_the_address_back(
    history, flaky, see, send, member_client
):
    history.pull(1, {"test_cart": KEY_ERROR})
    history.summarise()
    kept, other = Cluster.objects.order_by("pk")
    path = f"{SHOP}/clusters/{kept.pk}"
    form = open_form(member_client, path, f"{path}/triage/merge")
    assert [form.send(other=other.pk).status_code, form.send(other=other.pk).status_code] == [302, 302]

    send(f"{path}/triage/split", ways=Fingerprint.objects.get(exception="KeyError").pk)
    page = see(f"/clusters/{other.pk}")
    assert (words(page.root.xpath("//h1")[0]), page.link("from cluster")) == ("KeyError: 'rate'", path)
    in_api = member_client.get(f"/api/v1/repos/acme/shop/clusters/{other.pk}").json()
    assert (in_api["id"], in_api["title"]) == (other.pk, "KeyError: 'rate'")
