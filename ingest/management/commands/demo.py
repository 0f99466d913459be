from typing import Any

from django.core.management import CommandError, CommandParser
from rich.console import Console

from analysis.wording import count
from history.commands import Command as BaseCommand
from ingest import demo
from work_queue.queue import PermanentError


class Command(BaseCommand):
    help = "Load 90 days of a simulated repository, to look around in."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--remove", action="store_true", help="remove the simulated repository")

    def handle(self, *_: Any, **options: Any) -> None:
        if options["remove"]:
            if demo.remove():
                self.stdout.write("Removed the demo.")
            else:
                self.stdout.write("There is no demo to remove.")
            return
        with Console(stderr=True).status("Simulating 90 days of CI"):
            repository = demo.start()
            try:
                demo.wait_for(repository)
            except PermanentError as error:
                raise CommandError(f"The demo couldn't be loaded ({error}): run this again.") from None
        tests = count(repository.tests.count(), "test")
        runs = count(repository.runs.count(), "run")
        self.stdout.write(
            f"{repository.full_name} has {tests} in {runs}, all simulated. To look, run `flakeboard serve`."
        )
