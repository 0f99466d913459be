from typing import Any

from django.core.management import CommandParser
from rich.console import Console

from analysis.wording import count
from history import links, stored_secrets
from history.commands import Command as BaseCommand
from history.commands import find_repository
from history.models import Repository
from history.regrouping import NARROWED, outdated, regroup
from ingest.summaries import summarise_now


class Command(BaseCommand):
    help = "After an upgrade, group stored failures by the new rules. It is safe to stop and run again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "repository", nargs="?", metavar="OWNER/NAME", help="the repository (default: all)"
        )

    def handle(self, *_: Any, **options: Any) -> None:
        if options["repository"]:
            repositories = [find_repository(options["repository"])]
        else:
            repositories = list(Repository.objects.order_by("full_name"))

        stored_secrets.redact_stored_text()
        to_regroup = [repository for repository in repositories if outdated(repository).exists()]
        if not to_regroup:
            self.stdout.write("All failures are already grouped by the present rules.")
        for repository in to_regroup:
            self._regroup(repository)

    def _regroup(self, repository: Repository) -> None:
        with Console(stderr=True).status(f"Regrouping {repository.full_name}"):
            result = regroup(repository)
            summarise_now(repository)
        self.stdout.write(
            f"{repository.full_name}: regrouped {count(result.failures, 'failure')}; "
            f"{result.moved:,} of them moved."
        )
        for quarantine in result.narrowed:
            self.stdout.write(f"{NARROWED}: {links.to_test(repository, quarantine.test_id)}")
