from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from history.backup import BackupError, back_up
from history.commands import Command as BaseCommand


class Command(BaseCommand):
    help = "Copy the SQLite database to a file, even while the server runs."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="the new file to write")

    def handle(self, *_: Any, file: Path, **options: Any) -> None:
        try:
            back_up(file)
        except BackupError as error:
            raise CommandError(error) from None
        self.stdout.write(
            f"Wrote {file}. Keep the secret key too: the credentials in a backup can't be read without it."
        )
