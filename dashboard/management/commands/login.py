from typing import Any

from django.core.management import CommandError, CommandParser
from django.utils.http import url_has_allowed_host_and_scheme

from dashboard.links import make_link
from dashboard.models import User
from history.commands import Command as BaseCommand


class Command(BaseCommand):
    help = "Print a fresh one-time sign-in link."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--user", metavar="NAME", help="the first admin, if not given")
        parser.add_argument("--next", default="", metavar="PATH", help="the page it leads to")

    def handle(self, *_: Any, **options: Any) -> None:
        name = options["user"]
        path = options["next"]
        user = None
        if name:
            user = User.objects.filter(username__iexact=name).first()
            if user is None:
                raise CommandError(f"Nobody here is called {name!r}: leave --user out, then invite them.")
            if user.managed_by:
                raise CommandError(f"{user} signs in only through a provider: leave --user out.")
        if path and not (path.startswith("/") and url_has_allowed_host_and_scheme(path, None)):
            raise CommandError(f"--next is {path!r}: give a path on this site, such as /r/OWNER/NAME.")
        self.stdout.write(make_link(user, next_path=path))
