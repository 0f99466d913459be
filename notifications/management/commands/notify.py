import sys
from typing import Any

from django.core.management import CommandError, CommandParser

from history.commands import Command as BaseCommand
from history.commands import add_repository, find_repository, full_name
from history.models import Repository
from notifications import channels, deliveries, digests
from notifications.errors import ChannelError
from notifications.models import EVENT_TYPES, Channel

LOG_LINES = 10


class Command(BaseCommand):
    help = "Add a channel for notifications: Slack, Teams, Discord, email or a webhook."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("repository", metavar="OWNER/NAME", help="alone, it lists its channels")
        action = parser.add_mutually_exclusive_group()
        action.add_argument("address", metavar="URL", nargs="?", help="or - to read it from standard input")
        parser.add_argument(
            "--event",
            action="append",
            default=[],
            choices=EVENT_TYPES,
            metavar="TYPE",
            help=f"send only this; repeat it for more: {', '.join(EVENT_TYPES)}",
        )
        parser.add_argument(
            "--owner", action="append", default=[], help="only this CODEOWNERS owner's tests; may be repeated"
        )
        parser.add_argument(
            "--label", default="", help="a name for the channel, as its address is never shown"
        )
        action.add_argument("--test", type=int, metavar="ID", help="send a test message to this channel")
        action.add_argument("--digest", type=int, metavar="ID", help="send this channel its digest now")
        action.add_argument("--log", type=int, metavar="ID", help="print this channel's last deliveries")
        action.add_argument("--remove", type=int, metavar="ID", help="remove this channel")

    def handle(self, *_: Any, repository: str, address: str | None, **options: Any) -> None:
        if address is not None:
            try:
                self._add(repository, address, options)
            except ChannelError as error:
                raise CommandError(str(error)) from None
            return
        if options["event"] or options["owner"] or options["label"]:
            raise CommandError("--event, --owner and --label need the channel's URL.")

        found = find_repository(repository)
        actions = {"test": self._test, "digest": self._digest, "log": self._log, "remove": self._remove}
        for name, act in actions.items():
            if options[name] is not None:
                act(_find_channel(found, options[name]))
                return
        self._list(found)

    def _add(self, name: str, address: str, options: dict[str, Any]) -> None:
        if address == "-":
            address = sys.stdin.readline()
        address = address.strip()
        # Checked first, so that a mistake leaves no new repository behind.
        channels.check_address(address)
        channels.check_owners(options["owner"])
        if not Repository.objects.named(full_name(name)).exists():
            self._say(f"Added the repository {full_name(name)}.")
        repository = add_repository(name)

        saved = channels.save_channel(
            repository, address, label=options["label"], event_types=options["event"], owners=options["owner"]
        )
        channel = saved.channel
        self._say(f"{'Added' if saved.is_new else 'Changed'} {channel.name}: {channel.filters_in_words}.")
        self._say(f"Try it with: flakeboard notify {repository.full_name} --test {channel.pk}")
        warning = channels.warn_of_unknown_owners(channel)
        if warning:
            self._say(warning)
        if saved.secret:
            self._say("This secret signs its deliveries. It is shown only now:")
            self.stdout.write(saved.secret)

    def _list(self, repository: Repository) -> None:
        if not repository.channels.exists():
            self._say(
                f"There is no channel yet: add one with `flakeboard notify {repository.full_name} URL`."
            )
        for channel in repository.channels.order_by("pk"):
            self.stdout.write(f"{channel.pk}  {channel.name}: {channel.filters_in_words}")

    def _test(self, channel: Channel) -> None:
        self._report(channel, deliveries.send_test(channel))

    def _digest(self, channel: Channel) -> None:
        self._report(channel, digests.send_digest_now(channel))

    def _report(self, channel: Channel, error: str) -> None:
        if error:
            raise CommandError(f"Not sent. {error}")
        self._say(f"Sent to {channel.name}.")

    def _log(self, channel: Channel) -> None:
        for delivery in channel.deliveries.order_by("-pk")[:LOG_LINES]:
            title = delivery.message["title"]
            line = f"{delivery.created_at:%Y-%m-%d %H:%M}  {delivery.status:<7}  {title}  {delivery.error}"
            self.stdout.write(line.rstrip())

    def _remove(self, channel: Channel) -> None:
        name = channel.name
        channel.delete()
        self._say(f"Removed {name}.")

    def _say(self, text: str) -> None:
        """Write to standard error, so that a script can take the secret from standard output."""
        self.stderr.write(text, style_func=str)


def _find_channel(repository: Repository, channel_id: int) -> Channel:
    channel = repository.channels.filter(pk=channel_id).first()
    if channel is None:
        name = repository.full_name
        raise CommandError(f"{name} has no channel {channel_id}: list them with `flakeboard notify {name}`.")
    return channel
