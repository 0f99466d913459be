"""Adds channels, and changes what they get."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from analysis.codeowners import CodeOwners
from analysis.wording import one_line
from github_api import vault
from github_api.errors import BadCredential
from history.models import Repository
from notifications.errors import ChannelError
from notifications.models import EVENT_TYPES, Channel
from notifications.services import webhook
from notifications.services.addresses import service_of

LONGEST_LABEL = 100
# @ada, @acme/payments, ada@example.com
_OWNER = re.compile(r"@[\w.-]++(?:/[\w.-]++)?|[\w.+-]++@[\w.-]++")


@dataclass(frozen=True)
class SavedChannel:
    channel: Channel
    is_new: bool
    secret: str  # that signs a new webhook's deliveries, to be shown this once; otherwise empty


def check_address(address: str) -> Channel.Service:
    """Return the address's service. Raises ChannelError if we can't send to it."""
    service = service_of(address)
    if service != Channel.Service.WEBHOOK:
        from notifications.services import through_apprise  # slow to load

        through_apprise.check_address(service, address)
    return service


def check_owners(owners: Iterable[str]) -> list[str]:
    """Return them without repeats. Raises ChannelError for one that CODEOWNERS couldn't hold."""
    checked = list(dict.fromkeys(owners))
    for owner in checked:
        if not _OWNER.fullmatch(owner):
            raise ChannelError(f"{one_line(owner, 60)!r} is no owner: write @user, @org/team or an email.")
    return checked


def save_channel(
    repository: Repository,
    address: str,
    *,
    label: str = "",
    event_types: Iterable[str] = (),
    owners: Iterable[str] = (),
) -> SavedChannel:
    """Add a channel. One that has this address already gets the new filters, so nothing is sent twice."""
    service = check_address(address)
    channel = _find_by_address(repository, address)
    is_new = channel is None
    secret = ""
    if channel is None:
        channel = Channel(repository=repository, service=service, sealed_address=vault.seal(address))
        if service == Channel.Service.WEBHOOK:
            secret = webhook.new_secret()
            channel.sealed_secret = vault.seal(secret)
    update_channel(channel, label=label or channel.label, event_types=event_types, owners=owners)
    return SavedChannel(channel, is_new, secret)


def update_channel(
    channel: Channel, *, label: str, event_types: Iterable[str], owners: Iterable[str]
) -> None:
    chosen = set(event_types)
    unknown = chosen - set(EVENT_TYPES)
    if unknown:
        raise ChannelError(f"There is no event {min(unknown)!r}: choose from {', '.join(EVENT_TYPES)}.")
    channel.event_types = []
    if chosen != set(EVENT_TYPES):
        channel.event_types = [event_type for event_type in EVENT_TYPES if event_type in chosen]
    channel.owners = check_owners(owners)
    channel.label = one_line(label, LONGEST_LABEL)
    if channel.pk:
        channel.save(update_fields=["label", "event_types", "owners"])
    else:
        channel.save()


def unknown_owners(channel: Channel) -> list[str]:
    """Return the channel's owners that CODEOWNERS doesn't name, who will therefore get nothing."""
    codeowners = CodeOwners(channel.repository.codeowners)
    return [owner for owner in channel.owners if not codeowners.owners_called(owner)]


def warn_of_unknown_owners(channel: Channel) -> str:
    """Return a sentence for whoever set the channel up, or "" if all its owners are known."""
    names = " or ".join(unknown_owners(channel))
    if not names:
        return ""
    if not channel.repository.codeowners:
        return f"We have read no CODEOWNERS file of this repository, so no test belongs to {names} yet."
    return f"The CODEOWNERS file that we have doesn't name {names}, so no test is theirs yet."


def _find_by_address(repository: Repository, address: str) -> Channel | None:
    for channel in repository.channels.all():
        try:
            if vault.unseal(channel.sealed_address) == address:
                return channel
        except BadCredential:
            continue  # the secret key has changed, which its delivery log says
    return None
