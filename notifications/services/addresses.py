"""Tells from an address which service it belongs to."""

from urllib.parse import urlsplit

from notifications.errors import ChannelError
from notifications.models import Channel

Service = Channel.Service

LONGEST_ADDRESS = 2000
# Apprise's own ways of writing an address.
_SERVICE_OF_SCHEME = {
    "slack": Service.SLACK,
    "workflow": Service.TEAMS,
    "workflows": Service.TEAMS,
    "discord": Service.DISCORD,
    "mailto": Service.EMAIL,
    "mailtos": Service.EMAIL,
}
# The addresses that the services hand out. They would refuse our own JSON.
_SERVICE_OF_DOMAIN = {
    "hooks.slack.com": Service.SLACK,
    "hooks.slack-gov.com": Service.SLACK,
    "logic.azure.com": Service.TEAMS,
    "logic.azure.us": Service.TEAMS,
    "powerplatform.com": Service.TEAMS,
    "discord.com": Service.DISCORD,
    "discordapp.com": Service.DISCORD,
}
_TEAMS_CONNECTORS = "webhook.office.com"


def service_of(address: str) -> Channel.Service:
    """Raises ChannelError if it is no address of any. Nothing is requested."""
    if len(address) > LONGEST_ADDRESS or not address.isprintable() or " " in address:
        raise ChannelError(f"An address has no spaces, and at most {LONGEST_ADDRESS:,} characters.")
    scheme, separator, _ = address.lower().partition("://")
    if separator and scheme in _SERVICE_OF_SCHEME:
        return _SERVICE_OF_SCHEME[scheme]
    if not separator or scheme not in ("http", "https"):
        raise ChannelError(
            "Give the https:// address of a Slack, Teams or Discord webhook or of your own, "
            "or mailtos://USER:PASSWORD@DOMAIN?smtp=HOST&to=RECIPIENT for email."
        )

    host = _host_of(address)
    if _is_in_domain(host, _TEAMS_CONNECTORS):
        raise ChannelError("That is an Office 365 connector: make the webhook with Teams's Workflows app.")
    for domain, service in _SERVICE_OF_DOMAIN.items():
        if _is_in_domain(host, domain):
            return service
    return Service.WEBHOOK


def _host_of(address: str) -> str:
    try:
        parts = urlsplit(address)
        if parts.hostname and parts.port != 0:
            parts.hostname.encode("idna")
            return parts.hostname
    except ValueError:
        pass
    raise ChannelError("The address lacks a valid host, or its port is not a number from 1 to 65535.")


def _is_in_domain(host: str, domain: str) -> bool:
    return host == domain or host.endswith(f".{domain}")
