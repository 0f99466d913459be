from typing import Any

from django.core.management import CommandError

from analysis.wording import count
from history.commands import Command as BaseCommand
from ingest.doctor import examine


class Command(BaseCommand):
    help = "Check settings, services and GitHub permissions, and say what to fix."

    def handle(self, *_: Any, **options: Any) -> None:
        styles = {"ok": self.style.SUCCESS, "warning": self.style.WARNING, "error": self.style.ERROR}
        errors = 0
        for finding in examine():
            style = styles[finding.level]
            level = style(finding.level.ljust(8))
            self.stdout.write(f"{level}{finding.subject}: {finding.message}")
            if finding.level == "error":
                errors += 1
        if errors:
            raise CommandError(f"{count(errors, 'problem')} must be fixed: see the lines marked 'error'.")
