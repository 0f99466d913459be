from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from history import stored_secrets
from history.backup import BackupError, restore
from history.commands import Command as BaseCommand


class Command(BaseCommand):
    help = "Fill an empty database, SQLite or PostgreSQL, from a backup."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="a file that `flakeboard backup` wrote")

    def handle(self, *_: Any, file: Path, **options: Any) -> None:
        try:
            rows = restore(file)
        except BackupError as error:
            raise CommandError(error) from None
        stored_secrets.redact_stored_text()  # an earlier release may have missed secrets
        self.stdout.write(f"Restored {rows:,} rows from {file}.")
