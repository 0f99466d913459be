import logging
import re
import sys
from datetime import timedelta
from typing import Any

from django.core.management import CommandError, CommandParser
from django.utils import timezone
from django.utils.timesince import timeuntil
from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Display

from analysis.wording import count
from github_api.errors import GitHubError
from history.commands import Command as BaseCommand
from history.commands import full_name
from history.models import Repository
from ingest.github import progress, repositories, syncing

_ALL_OF_OWNER = re.compile(r"([\w-]+)/\*", re.ASCII)


class Command(BaseCommand):
    help = "Add a GitHub repository and read its history."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("repository", metavar="OWNER/NAME", help="or its URL, or 'OWNER/*' for all")
        parser.add_argument(
            "--days", type=int, default=repositories.DEFAULT_DAYS, metavar="N", help="how far back (30)"
        )
        parser.add_argument("--comment", action="store_true", help="comment on pull requests from now on")

    def handle(self, *_: Any, **options: Any) -> None:
        if options["days"] < 1:
            raise CommandError("--days must be a number from 1 up.")
        try:
            added = [repositories.connect(name, options["days"]) for name in _names(options["repository"])]
            if options["comment"]:
                silent = Repository.objects.filter(pk__in=[each.pk for each in added], comment_since=None)
                silent.update(comment_since=timezone.now())
            self._work_through(added)
        except GitHubError as error:
            raise CommandError(str(error)) from None
        given_up = sum(self._sum_up(repository) for repository in added)
        self.stdout.write(
            "`flakeboard serve` shows the results. With the same credential, it keeps them current."
        )
        if given_up:
            raise CommandError(f"{count(given_up, 'item')} couldn't be read: the Status page says why.")

    def _work_through(self, added: list[Repository]) -> None:
        # A failure that lasts ends the command with its cause; those that pass are only noise.
        logging.getLogger("work_queue.queue").setLevel(logging.ERROR)
        is_terminal = sys.stderr.isatty()
        columns = TextColumn("Reading"), BarColumn(), TextColumn("{task.description}", markup=False)
        with Display(
            *columns, console=Console(stderr=True), disable=not is_terminal, transient=True
        ) as display:
            bar, announced = display.add_task("", total=None), set()

            def report() -> None:
                now = progress.combined([progress.of(repository) for repository in added])
                total = None if now.is_listing else 100
                display.update(bar, completed=now.percent, total=total, description=_describe(now))
                if not is_terminal and _is_long_wait(now) and now.waiting_until not in announced:
                    announced.add(now.waiting_until)
                    self.stderr.write(_describe(now))

            syncing.work_through(added, report)

    def _sum_up(self, repository: Repository) -> int:
        """Returns how many items were given up."""
        status = progress.status(repository)
        assert status
        new, stored = status.progress.runs_done, repository.runs.count()
        self.stdout.write(f"{repository.full_name}: read {count(new, 'run')}, and has {stored:,} in all.")
        if not stored:
            self.stdout.write("  It has no Actions runs in that time: try --days 90.")
        if Repository.objects.filter(pk=repository.pk).exclude(comment_since=None).exists():
            self.stdout.write("  Comments are on, for runs that end from now on.")
        for permission, use in status.missing_permissions.items():
            self.stderr.write(f'{repository.full_name}: "{permission}" is missing, and is needed for {use}.')
        return status.progress.given_up


def _names(text: str) -> list[str]:
    if not (match := _ALL_OF_OWNER.fullmatch(text.strip())):
        return [full_name(text)]
    if names := [choice.full_name for choice in repositories.available(match[1])]:
        return names
    raise CommandError(
        f"GitHub shows us no repositories of {match[1]}: check the name, and the token's access."
    )


def _describe(now: progress.Progress) -> str:
    parts = [f"{now.runs_done:,} of {count(now.runs_total, 'run')}"]
    if now.runs_begun:
        parts.append(f"{now.runs_begun:,} more begun")
    if now.time_left and now.time_left >= timedelta(minutes=1):
        parts.append(f"about {timeuntil(timezone.now() + now.time_left + timedelta(seconds=30))} left")
    if _is_long_wait(now):
        parts.append(f"waiting for GitHub until {now.waiting_until:%H:%M} UTC")
    return ", ".join(parts)


def _is_long_wait(now: progress.Progress) -> bool:
    return bool(now.waiting_until and now.waiting_until - timezone.now() > timedelta(seconds=30))
