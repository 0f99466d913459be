from typing import Any

from django.core.management import CommandParser

from history.commands import Command as BaseCommand
from history.commands import add_repository, full_name
from history.models import Repository
from ingest import tokens


class Command(BaseCommand):
    help = "Print a new API token, with which CI can upload a repository's results."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "repository", metavar="OWNER/NAME", help="the repository, which is added if it is new"
        )

    def handle(self, *_: Any, repository: str, **options: Any) -> None:
        name = full_name(repository)
        if not Repository.objects.named(name).exists():
            self.stderr.write(f"Added the repository {name}.", style_func=str)
        self.stdout.write(tokens.create(add_repository(name), "flakeboard token"))
