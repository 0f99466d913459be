"""Sends to Slack, Teams, Discord and email through Apprise.

We name its four plugins, since `Apprise.add` would load well over a hundred. The chat plugins get our
own layout as their template, because theirs turn text such as <!channel> into mentions.
"""

import json
import logging
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from apprise import AppriseAsset, NotifyFormat
from apprise.exception import AppriseException
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.email import NotifyEmail
from apprise.plugins.slack import NotifySlack, SlackMode
from apprise.plugins.workflows import NotifyWorkflows

from notifications.errors import ChannelError, DeliveryError
from notifications.messages import Json, Message
from notifications.models import Channel, Delivery
from notifications.services import formats

Service = Channel.Service


class _Discord(NotifyDiscord):
    def throttle(self, *_: Any, **__: Any) -> None:
        """Apprise would sleep for as long as a rate limit says, holding up every other channel."""


_PLUGINS: dict[str, Any] = {
    Service.SLACK: NotifySlack,
    Service.TEAMS: NotifyWorkflows,
    Service.DISCORD: _Discord,
    Service.EMAIL: NotifyEmail,
}
_LAYOUTS: dict[str, Callable[[Message], Json]] = {
    Service.SLACK: formats.for_slack,
    Service.TEAMS: formats.for_teams,
    Service.DISCORD: formats.for_discord,
}
_EXAMPLES: dict[str, str] = {
    Service.SLACK: "https://hooks.slack.com/services/T…/B…/…",
    Service.TEAMS: "https://….powerplatform.com/…/workflows/…/triggers/manual/paths/invoke?…&sig=…",
    Service.DISCORD: "https://discord.com/api/webhooks/ID/TOKEN",
    Service.EMAIL: "mailtos://USER:PASSWORD@DOMAIN?smtp=HOST&to=RECIPIENT",
}
# These replace whatever an address asks for.
_FIXED_OPTIONS = {
    "redirect": False,
    "template": None,
    "overflow": "upstream",  # never split a message
    "emojis": False,
    "include_image": False,  # Apprise's own logo, which would be fetched from its site
    "avatar": False,
}


def check_address(service: str, address: str) -> None:
    """Raise ChannelError if Apprise can't use the address. Nothing is requested."""
    plugin = _load_plugin(service, address)
    if service == Service.SLACK and plugin.mode in (SlackMode.WORKFLOW, SlackMode.WORKFLOW_TRIGGER):
        raise ChannelError("That starts a Slack workflow: give the address of an incoming webhook.")
    if service == Service.EMAIL and not plugin.targets:
        raise ChannelError(f"The address has no valid recipient: write it as {_EXAMPLES[service]}")


def send(address: str, delivery: Delivery) -> None:
    service = delivery.channel.service
    message = Message.from_json(delivery.message)
    if service == Service.EMAIL:
        plugin = _load_plugin(service, address, format=NotifyFormat.TEXT)
        plugin.headers["X-Flakeboard-Delivery"] = delivery.public_id
        plugin.headers["Auto-Submitted"] = "auto-generated"  # asks for no out-of-office reply
        _notify(plugin, formats.email_subject(message), message.as_text())
        return

    # In JSON, {{ can stand only inside a string. Written like this, Apprise takes it for no placeholder.
    layout = json.dumps(_LAYOUTS[service](message)).replace("{{", r"\u007b\u007b")
    with tempfile.TemporaryDirectory() as folder:
        template = Path(folder, "message.json")
        template.write_text(layout)
        _notify(_load_plugin(service, address, template=str(template)), "", "The template has the message.")


def _load_plugin(service: str, address: str, **options: object) -> Any:
    plugin_class = _PLUGINS[service]
    asset = AppriseAsset(app_id="Flakeboard", app_desc="Flakeboard", http_redirects=False)
    address = address.replace("/#", "/%23")  # a Slack channel, not a fragment
    try:
        if address.lower().startswith("http"):
            parsed = plugin_class.parse_native_url(address)
        else:
            parsed = plugin_class.parse_url(address)
        if parsed:
            return plugin_class(**{**parsed, **_FIXED_OPTIONS, **options, "asset": asset})
    except (AppriseException, TypeError, ValueError):
        pass  # its message may quote the address
    raise ChannelError(f"That is no valid {Service(service).label} address: write it as {_EXAMPLES[service]}")


def _notify(plugin: Any, title: str, body: str) -> None:
    """A plugin only logs why it failed, so it gets a logger of its own that keeps the reason."""
    reasons = _Reasons(logging.WARNING)
    plugin.logger = logging.Logger(__name__)
    plugin.logger.addHandler(reasons)
    if not plugin.notify(body=body, title=title):
        raise DeliveryError(reasons.last or "The service didn't take the message.")


class _Reasons(logging.Handler):
    last = ""

    def emit(self, record: logging.LogRecord) -> None:
        self.last = record.getMessage()
