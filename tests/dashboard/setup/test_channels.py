import pytest
from standardwebhooks import Webhook

from history import store
from notifications.channels import save_channel
from notifications.models import EVENT_TYPES, Channel, Delivery
from tests.notifications.receivers import http_receiver

CHANNELS = "/r/acme/shop/settings/channels"


@pytest.fixture
def receiver():
    with http_receiver() as server:
        yield server


def test_an_admin_adds_tests_changes_and_removes_a_channel(history, admin_client, receiver):
    form = {"address": f"{receiver.url}/s3cr3t", "label": "<b>Ops", "event_types": list(EVENT_TYPES)}
    secret = admin_client.post(CHANNELS, form).context["secret"]
    channel = Channel.objects.get()
    page = f"{CHANNELS}/{channel.pk}"
    assert channel.event_types == []

    assert "The test message was sent." in admin_client.post(f"{page}/test", follow=True).text
    [request] = receiver.requests
    assert Webhook(secret).verify(request.body, request.headers)["type"] == "channel.test"
    receiver.statuses.append(500)
    assert "answered 500" in admin_client.post(f"{page}/test", follow=True).text
    failed = Delivery.objects.get(status="failed")
    admin_client.post(f"/r/acme/shop/settings/deliveries/{failed.pk}/again")
    assert Delivery.objects.get(pk=failed.pk).status == "waiting"

    admin_client.post(page, {"label": "<b>Ops", "owners": "@ada, @bob", "event_types": ["fix.failed"]})
    assert Channel.objects.get().filters_in_words == "“A fix didn't hold”, for @ada and @bob"
    assert "We have read no CODEOWNERS file" in admin_client.get(page).text
    all_but_one = Channel(event_types=list(EVENT_TYPES)[:-1])
    assert all_but_one.filters_in_words == "All events but “The weekly digest”"
    for path in (page, "/r/acme/shop/settings"):
        text = admin_client.get(path).text
        assert "&lt;b&gt;Ops" in text
        assert not any(hidden in text for hidden in ("s3cr3t", secret, "<b>Ops"))

    store.add_repository("acme/other")
    assert admin_client.post(f"/r/acme/other/settings/channels/{channel.pk}/remove").status_code == 404
    admin_client.post(f"{page}/remove")
    assert not Channel.objects.exists()


def test_the_digest_can_be_sent_now_and_read_in_the_log(history, admin_client, receiver, settings):
    channel = save_channel(history.repository, receiver.url).channel
    settings.CONFIGURED_URL = ""
    page = admin_client.post(f"{CHANNELS}/{channel.pk}/digest", follow=True).text
    assert [request.json["type"] for request in receiver.requests] == ["digest.weekly"]
    assert "No runs came in that week" in page
    assert "set <code>FLAKEBOARD_URL</code>" in page
    assert Channel.objects.get().last_digest_at == channel.last_digest_at


def test_a_form_with_mistakes_names_them_and_does_not_show_the_address(history, admin_client):
    response = admin_client.post(CHANNELS, {"address": "discord://s3cr3t", "owners": "payments"})
    assert set(response.context["form"].errors) == {"address", "owners", "event_types"}
    assert "s3cr3t" not in response.text
    assert not Channel.objects.exists()
