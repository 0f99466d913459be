import json
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from analysis.wording import count
from ingest import preview


class Command(BaseCommand):
    help = "Show what Flakeboard reads in reports, logs and archives. Nothing is stored."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("files", nargs="+", metavar="FILE", help="a report, log, archive or folder")
        parser.add_argument("--json", action="store_true", help="print a line of JSON for each FILE")

    def handle(self, *args: Any, **options: Any) -> None:
        previews = preview.read(options["files"])
        encoding = getattr(self.stdout, "encoding", None) or "utf-8"
        unread = 0
        for result in previews:
            if options["json"]:
                text = json.dumps(preview.as_json(result))
            else:
                text = preview.as_text(result)
            # A test's name may hold characters that the terminal's encoding lacks.
            self.stdout.write(text.encode(encoding, "replace").decode(encoding))
            if result.errors:
                unread += 1
        if unread:
            raise CommandError(f"{count(unread, 'file')} could not be read in full.")
