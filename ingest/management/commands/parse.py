import json
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from ingest import preview


class Command(BaseCommand):
    help = "Shows what is read in reports, logs and archives. Nothing is stored."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("files", nargs="+", metavar="FILE", help="a report, log, archive or folder")
        parser.add_argument("--json", action="store_true", help="print a line of JSON for each FILE")

    def handle(self, *args: Any, **options: Any) -> None:
        previews = preview.read(options["files"])
        for one in previews:
            self.stdout.write(json.dumps(preview.as_json(one)) if options["json"] else preview.as_text(one))
        if unread := sum(bool(one.errors) for one in previews):
            raise CommandError(f"{unread} of {len(previews)} could not be read in full.")
