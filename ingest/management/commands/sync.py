import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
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
from history.queries.blind_spots import blind_spots_for_newcomers, describe_for_terminal
from ingest.github import progress, repositories, syncing

_ALL_OF_OWNER = re.compile(r"([\w-]+)/\*", re.ASCII)  # pallets/*
LONG_WAIT = timedelta(seconds=30)  # a shorter one isn't worth a message


class Command(BaseCommand):
    help = "Add a GitHub repository and read its history."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "repository",
            metavar="OWNER/NAME",
            help="the repository or its URL, or 'OWNER/*' for all of an owner's",
        )
        parser.add_argument(
            "--days",
            type=int,
            default=repositories.DEFAULT_DAYS,
            metavar="N",
            help="how many days of history to read (default: %(default)s)",
        )
        parser.add_argument("--comment", action="store_true", help="comment on pull requests from now on")

    def handle(self, *_: Any, **options: Any) -> None:
        if options["days"] < 1:
            raise CommandError("--days must be a number from 1 up.")
        try:
            added = []
            for name in _names_to_add(options["repository"]):
                added.append(repositories.connect(name, options["days"]))
            if options["comment"]:
                _turn_comments_on(added)
            self._backfill(added)
        except GitHubError as error:
            raise CommandError(str(error)) from None

        given_up = 0
        for repository in added:
            status = progress.status(repository)
            assert status
            self._print_result(repository, status)
            given_up += status.progress.given_up
        self.stdout.write(
            "`flakeboard serve` shows the results. Given the same GitHub token, it keeps them up to date."
        )
        if given_up:
            raise CommandError(f"{count(given_up, 'item')} couldn't be read: the Status page says why.")

    def _backfill(self, added: list[Repository]) -> None:
        """Do the work, with a progress bar on a terminal. Elsewhere only long waits are announced."""
        is_terminal = sys.stderr.isatty()
        display = Display(
            TextColumn("Reading"),
            BarColumn(),
            TextColumn("{task.description}", markup=False),
            console=Console(stderr=True),
            disable=not is_terminal,
            transient=True,
        )
        bar = display.add_task("", total=None)
        announced_waits = set()
        repository_ids = [repository.pk for repository in added]

        def report() -> None:
            current = progress.of_all(repository_ids)
            total = None if current.is_listing else 100
            display.update(bar, completed=current.percent, total=total, description=_describe(current))
            if not is_terminal and _is_long_wait(current) and current.waiting_until not in announced_waits:
                announced_waits.add(current.waiting_until)
                self.stderr.write(_describe(current))

        with display, _without_warnings():
            syncing.work_through(added, report)

    def _print_result(self, repository: Repository, status: progress.Status) -> None:
        name = repository.full_name
        stored = repository.runs.count()
        self.stdout.write(
            f"{name}: read {count(status.progress.runs_done, 'run')}, and has {stored:,} in all."
        )
        if not stored:
            self.stdout.write("  It has no Actions runs in that time: look further back with --days.")
        for line in describe_for_terminal(blind_spots_for_newcomers(repository)):
            self.stdout.write(line)
        if Repository.objects.filter(pk=repository.pk).exclude(comment_since=None).exists():
            self.stdout.write("  Comments are on, for runs that end from now on.")
        for permission, use in status.missing_permissions.items():
            self.stderr.write(f'{name}: "{permission}" is missing, and is needed for {use}.')


@contextmanager
def _without_warnings() -> Iterator[None]:
    """Log only errors. A failure that lasts ends the command with its cause; the others are only noise."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def _names_to_add(argument: str) -> list[str]:
    """Return the full names of the repositories that the command's argument stands for."""
    match = _ALL_OF_OWNER.fullmatch(argument.strip())
    if not match:
        return [full_name(argument)]
    owner = match[1]
    choices = repositories.available(owner)
    if not choices:
        raise CommandError(
            f"GitHub shows us no repositories of {owner}: check the name, and the token's access."
        )
    return [choice.full_name for choice in choices]


def _turn_comments_on(added: list[Repository]) -> None:
    ids = [repository.pk for repository in added]
    Repository.objects.filter(pk__in=ids, comment_since=None).update(comment_since=timezone.now())


def _describe(current: progress.Progress) -> str:
    parts = [f"{current.runs_done:,} of {count(current.runs_total, 'run')}"]
    if current.runs_begun:
        parts.append(f"{current.runs_begun:,} more begun")
    if current.time_left and current.time_left >= timedelta(minutes=1):
        # `timeuntil` rounds down to whole minutes.
        ends_at = timezone.now() + current.time_left + timedelta(seconds=30)
        parts.append(f"about {timeuntil(ends_at)} left")
    if _is_long_wait(current):
        parts.append(f"waiting for GitHub until {current.waiting_until:%H:%M} UTC")
    return ", ".join(parts)


def _is_long_wait(current: progress.Progress) -> bool:
    if current.waiting_until is None:
        return False
    return current.waiting_until - timezone.now() > LONG_WAIT
