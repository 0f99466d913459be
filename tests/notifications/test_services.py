"""Reads each message as its service's documentation says that the service would."""

import re

import pytest
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.slack import NotifySlack
from hypothesis import given, settings
from hypothesis import strategies as st

from notifications.channels import check_address
from notifications.errors import ChannelError, DeliveryError
from notifications.messages import Line, Message, Tone
from notifications.models import Channel, Delivery
from notifications.services import formats, through_apprise
from tests.notifications.receivers import http_receiver, smtp_receiver, write_certificate

SLACK = "https://hooks.slack.com/services/T000/B000/s3cr3t"
DISCORD = "https://discord.com/api/webhooks/123456/s3cr3t"
HOSTILE = (
    "<!channel> <@U1> @everyone <at>ada</at> *a* _b_ `c` ||d|| :e: [f](https://example.com) <b>g</b> &lt;"
    " {{app_id}} {{DATE(2026-01-01T00:00:00Z)}} =?utf-8?q?h?= \\"
)
URL = "https://flakeboard.example.com/r/acme/shop/tests/1"
MESSAGE = Message(HOSTILE, Tone.BAD, [Line(HOSTILE, URL), Line("", URL, "See the evidence")])


@pytest.fixture(autouse=True)
def services_on_loopback(receiver, monkeypatch):
    monkeypatch.setattr(NotifySlack, "webhook_url", f"{receiver.url}/services")
    monkeypatch.setattr(NotifyDiscord, "notify_url", f"{receiver.url}/api/webhooks")


def send(address, message=MESSAGE):
    delivery = Delivery(channel=Channel(service=check_address(address)), message=message.as_json())
    through_apprise.send(address, delivery)
    return delivery


def as_discord_shows(markdown):
    """Fails if any markup is left unescaped."""
    assert not re.search(r"[\\*_~`|<>\[\]@:#]", re.sub(r"\\\W|\\_", "", markdown))
    return re.sub(r"\\(\W|_)", r"\1", markdown)


def test_slack_gets_only_text_elements_and_our_own_links(receiver):
    send(SLACK)
    [request] = receiver.requests
    assert request.path == "/services/T000/B000/s3cr3t"
    [attachment] = request.json["attachments"]
    assert not {"<", ">"} & set(attachment["fallback"])
    [block] = attachment["blocks"]
    elements = block["elements"][0]["elements"]
    assert [element["url"] for element in elements if element["type"] != "text"] == [URL, URL]
    assert "".join(element["text"] for element in elements) == f"{HOSTILE}\n{HOSTILE} Open\nSee the evidence"


def test_discord_gets_escaped_text_and_may_mention_nobody(receiver):
    send(DISCORD)
    [request] = receiver.requests
    assert (request.json["allowed_mentions"], request.json.get("content")) == ({"parse": []}, None)
    [embed] = request.json["embeds"]
    assert as_discord_shows(embed["title"]) == HOSTILE
    text = embed["description"].removesuffix(f" [Open]({URL})\n[See the evidence]({URL})")
    assert as_discord_shows(text) == HOSTILE


@settings(max_examples=20)
@given(st.text("\\*_`<@a \n", max_size=400), st.integers(1, 30))
def test_any_text_fits_discord_with_its_main_link(text, lines):
    message = Message(text * 9, Tone.INFO, [Line(text * 9)] * lines + [Line("", URL)])
    [embed] = formats.for_discord(message)["embeds"]
    assert len(embed["title"]) <= 256
    assert len(embed["description"]) <= 4096
    assert message.title.startswith(as_discord_shows(embed["title"]).removesuffix("…"))
    as_discord_shows(embed["description"].removesuffix(f"[Open]({URL})"))


def test_teams_gets_only_text_runs_and_no_mention_entity(tmp_path, monkeypatch):
    certificate = write_certificate(tmp_path / "receiver.pem")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
    with http_receiver(certificate) as receiver:
        send(f"workflows://127.0.0.1:{receiver.server_port}/flow1/s3cr3t")
    [request] = receiver.requests
    card = request.json["attachments"][0]["content"]
    assert "entities" not in card["msteams"]
    runs = []
    for block in card["body"]:
        runs += block["inlines"]
    assert {run["type"] for run in runs} == {"TextRun"}
    assert "{{" not in "".join(run["text"] for run in runs)
    shown = [run["text"].replace("\u200b", "").strip() for run in runs]
    assert shown == [HOSTILE, HOSTILE, "Open", "See the evidence"]
    assert runs[-1]["selectAction"] == {"type": "Action.OpenUrl", "url": URL}


def test_an_email_is_plain_text_whatever_its_address_asks_for():
    message = Message(f"é\r\nBcc: eve@example.com {HOSTILE}", Tone.BAD, MESSAGE.lines)
    with smtp_receiver() as receiver:
        port = receiver.server_address[1]
        delivery = send(
            f"mailto://127.0.0.1:{port}?from=ci@example.com&to=team@example.com&format=html", message
        )
    [mail] = receiver.mails
    assert receiver.recipients == ["team@example.com"]
    assert (mail.get_content_type(), mail["X-Flakeboard-Delivery"]) == ("text/plain", delivery.public_id)
    assert mail["Subject"].startswith("é Bcc: eve@example.com <!channel>")
    assert "utf-8?q?h" in mail["Subject"]
    assert mail.get_content().splitlines() == [HOSTILE, f"  {URL}", "", f"See the evidence: {URL}"]


@pytest.mark.parametrize("address", [SLACK, DISCORD])
def test_no_redirect_is_followed_and_the_error_keeps_the_address_secret(receiver, address):
    receiver.statuses.append(307)
    with pytest.raises(DeliveryError, match="307") as error:
        send(f"{address}?redirect=yes")
    assert len(receiver.requests) == 1
    assert "s3cr3t" not in str(error.value)


def test_waiting_out_a_rate_limit_is_left_to_the_queue(receiver, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: pytest.fail(f"It slept for {seconds} s."))
    receiver.statuses += [429, 429]
    with pytest.raises(DeliveryError, match="429"):
        send(DISCORD)


@pytest.mark.parametrize(
    ("address", "service"),
    [
        ("slack://xoxb-1234-abcd/#ci", "slack"),
        ("discord://123456/s3cr3t", "discord"),
        ("https://a.westus.logic.azure.com:443/workflows/f1/triggers/manual/paths/invoke?sig=s3", "teams"),
        (
            "https://a.b.environment.api.powerplatform.com:443/powerautomate/automations/direct"
            "/workflows/f1/triggers/manual/paths/invoke?api-version=1&sig=s3",
            "teams",
        ),
        ("mailtos://ci:s3cr3t@example.com?smtp=mail.example.com&to=team@example.com", "email"),
        ("https://hooks.slack.com.example.com/services/a", "webhook"),
    ],
)
def test_an_address_tells_its_service(address, service):
    assert check_address(address) == service


@pytest.mark.parametrize(
    "address",
    [
        "s3cr3t",
        "https://",
        "https://example.com:s3cr3t/",
        "https://[s3cr3t/",
        "https://a..b/s3cr3t",
        "https://example.com/s3cr3t\n",
        "json://example.com/s3cr3t",
        "slack://s3cr3t",
        "discord://s3cr3t",
        "mailto://",
        "mailtos://ci:s3cr3t@example.com?to=nobody",
        "https://hooks.slack.com/s3cr3t",
        "https://hooks.slack.com/triggers/T0/1/s3cr3t",
        "https://acme.webhook.office.com/webhookb2/s3cr3t",
    ],
)
def test_a_bad_address_is_refused_without_being_quoted(address, caplog):
    with pytest.raises(ChannelError) as error:
        check_address(address)
    assert "s3cr3t" not in str(error.value) + caplog.text
