from typing import Any

from django.core.management import CommandError, CommandParser
from django.utils.http import url_has_allowed_host_and_scheme

from dashboard.links import make_link
from dashboard.models import User
from history.commands import Command as BaseCommand


class Command(BaseCommand):
    help = "Print a fresh one-time sign-in link."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--user", metavar="NAME", help="who signs in (default: the first admin)")
        parser.add_argument("--next", default="", metavar="PATH", help="the page to open after signing in")

    def handle(self, *_: Any, **options: Any) -> None:
        name = options["user"]
        path = options["next"]
        user = None
        if name:
            user = User.objects.filter(username__iexact=name).first()
            if user is None:
                raise CommandError(f"Nobody here is called {name!r}: check the name, or leave --user out.")
            if user.managed_by:
                raise CommandError(f"{user} signs in only with GitHub or single sign-on: leave --user out.")
        if path and not (path.startswith("/") and url_has_allowed_host_and_scheme(path, None)):
            raise CommandError(f"--next is {path!r}: give a path on this site, such as /r/OWNER/NAME.")
        self.stdout.write(make_link(user, next_path=path))
