from typing import Any

from django.core.management import CommandParser
from rich.console import Console
from rich.table import Table

from analysis.stats.enums import Verdict
from analysis.wording import count
from history import links
from history.backtest import Backtest, LaterOutcome, backtest
from history.commands import Command as BaseCommand
from history.commands import find_repository


class Command(BaseCommand):
    help = "Show how often Flakeboard's past answers were right, judging by what happened next."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("repository", metavar="OWNER/NAME", help="the repository")

    def handle(self, *_: Any, **options: Any) -> None:
        repository = find_repository(options["repository"])
        with Console(stderr=True).status(f"Reading {repository.full_name}"):
            result = backtest(repository)
        lines = [
            f"{repository.full_name}: {count(result.failures, 'failure')} that made a job red.",
            _verdict_table(result),
            f"Excused as not the author's fault: {result.excused:,}",
            f"  and then passed on that code: {result.excused_then_passed:,}",
            f"  as a flake or infrastructure, but then failed again: {result.excused_never_passed:,}",
            f"Called new, but turned out to be flakes: {result.flakes_called_new:,}",
            f"Can't be checked, as nobody ran that code again: {result.unknowable:,}",
            "\nFailures that nothing excused, by which way the clues leaned:",
            _lean_table(result).rstrip(),
        ]
        if result.doubtful_excuses:
            lines.append("\nThe latest runs with an excused failure that never passed:")
            for excuse in result.doubtful_excuses:
                address = links.to_attempt(repository, excuse.run_key, excuse.attempt)
                if address not in lines:
                    lines.append(address)
        if repository.pending_updates.exists():
            lines.append(
                "\nThe newest results may not be counted yet: `flakeboard serve` works through them."
            )
        self.stdout.write("\n".join(lines))


def _verdict_table(result: Backtest) -> str:
    table = Table("Verdict", box=None, pad_edge=False)
    for outcome in LaterOutcome:
        table.add_column(outcome.capitalize(), justify="right")
    for verdict in Verdict:
        cells = [verdict.value]
        for outcome in LaterOutcome:
            cells.append(f"{result.count(verdict, outcome=outcome):,}")
        table.add_row(*cells)
    return _as_text(table)


def _lean_table(result: Backtest) -> str:
    table = Table("Lean", box=None, pad_edge=False)
    for outcome in LaterOutcome:
        table.add_column(outcome.capitalize(), justify="right")
    table.add_column("Right", justify="right")
    for score in result.leans:
        counts = [f"{score.outcomes[outcome]:,}" for outcome in LaterOutcome]
        table.add_row(score.lean.value, *counts, score.how_often_right or "-")
    return _as_text(table)


def _as_text(table: Table) -> str:
    console = Console()
    with console.capture() as capture:
        console.print(table)
    return f"\n{capture.get()}"
