import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser
from rich.console import Console
from rich.progress import Progress

from analysis.files import walk
from analysis.wording import count
from history.commands import Command as BaseCommand
from history.commands import add_repository, full_name
from history.models import Repository
from ingest.batches import RunFiles, in_batches, submit_batch
from ingest.files import Origin, wait_for
from ingest.finishing import finish_run
from ingest.inbox import inbox
from ingest.models import InboxItem, RefusedFile
from ingest.summaries import summarise_now
from work_queue.queue import PermanentError

_SHA = re.compile(r"(?<![0-9a-f])[0-9a-f]{40}(?![0-9a-f])", re.IGNORECASE)
_SUFFIXES = re.compile(r"(\.(xml|log|txt|zip|tar|tgz|gz))+$", re.IGNORECASE)


class Command(BaseCommand):
    help = "Read reports, logs, folders and archives into a repository's history."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="the files of one run")
        parser.add_argument("--repo", required=True, metavar="OWNER/NAME")
        parser.add_argument(
            "--history", type=Path, metavar="DIR", help="each entry of DIR is one default-branch run"
        )
        parser.add_argument("--commit", default="", metavar="SHA", help="of a pull request: its head")
        parser.add_argument("--branch", default="", help="the default branch, if not given")
        parser.add_argument("--run", default="", metavar="ID", help="joins files imported apart")
        parser.add_argument("--attempt", type=int, default=1, metavar="N")
        parser.add_argument("--job", default=Origin.job, metavar="NAME", help='such as "test (linux)"')
        parser.add_argument("--pr", type=int, metavar="N")
        parser.add_argument("--finished", action="store_true", help="with --run: no more jobs will follow")

    def handle(self, *_: Any, **options: Any) -> None:
        name = full_name(options["repo"])
        fields = {field: options[field] for field in ("branch", "run", "attempt", "job", "pr")}
        try:
            origin = Origin(commit=options["commit"].lower(), **fields)
        except ValueError as mistake:
            raise CommandError(f"--{mistake}") from None
        runs = _runs(origin, options["paths"], options["history"])
        is_new = not Repository.objects.named(name).exists()
        repository = add_repository(name)
        try:
            refused = self._import(repository, runs)
        except OSError as error:
            raise CommandError(f"Can't open {error.filename}: {error.strerror}.") from None
        if is_new and not repository.runs.exists() and not inbox.items.filter(repository=repository).exists():
            repository.delete()
            raise CommandError("Nothing was imported: give JUnit XML reports or CI logs.")
        if options["finished"] and origin.run:
            finish_run(repository, origin)
        summarise_now(repository)
        tests, total = count(repository.tests.count(), "test"), count(repository.runs.count(), "run")
        self.stdout.write(
            f"{repository.full_name} now has {tests} in {total}. To look, run `flakeboard serve`."
        )
        if refused:
            raise CommandError(f"{count(refused, 'file')} couldn't be read; everything else went in.")

    def _import(self, repository: Repository, runs: list[RunFiles]) -> int:
        """Prints a line for each file that couldn't be read, and counts them."""
        refused = 0
        with Progress(console=Console(stderr=True), disable=not sys.stderr.isatty()) as progress:
            reading = progress.add_task("Reading", total=len(runs))
            for batch in in_batches(map(_dated, runs)):
                for fault in _faults(submit_batch(repository, batch)):
                    self.stderr.write(fault)
                    refused += 1
                progress.advance(reading, len(batch))
        return refused


def _dated(run: RunFiles) -> RunFiles:
    return run._replace(origin=replace(run.origin, dated=max(path.stat().st_mtime for path in run.paths)))


def _faults(item: InboxItem) -> Iterator[str]:
    try:
        wait_for(item)
    except PermanentError as error:
        yield f"This waits on the Status page: {error}"
    for refusal in RefusedFile.objects.filter(kind=item.kind, key=item.key).order_by("pk"):
        yield f"{refusal.name}: {refusal.reason}"


def _runs(origin: Origin, paths: list[Path], history: Path | None) -> list[RunFiles]:
    if bool(paths) == bool(history):
        raise CommandError("Give either the files of one run, or --history DIR.")
    for path in [history] if history else paths:
        if not path.exists():
            raise CommandError(f"There is no file or folder {path}.")
    if not history:
        runs = [(origin, list(walk(paths)))]
    elif not history.is_dir():
        raise CommandError(f"{history} is a file: --history takes a folder with an entry for each run.")
    elif origin.run or origin.commit or origin.pr:
        raise CommandError("--run, --commit and --pr describe one run: leave them out with --history.")
    else:
        entries = sorted(entry for entry in history.iterdir() if not entry.name.startswith("."))
        runs = [(_of_entry(origin, entry), list(walk([entry]))) for entry in entries]
    if not any(files for _, files in runs):
        raise CommandError(f"There are no files in {history or ', '.join(map(str, paths))}.")
    named = set(paths)
    return [
        RunFiles(origin, files, [str(file) for file in files if file not in named])
        for origin, files in runs
        if files
    ]


def _of_entry(origin: Origin, entry: Path) -> Origin:
    sha = _SHA.search(entry.name)
    label = _SHA.sub(lambda match: match[0][:7], _SUFFIXES.sub("", entry.name))
    return replace(
        origin, commit=sha[0].lower() if sha else "", label=re.sub(r"[^\w.-]", "-", label, flags=re.A)
    )
