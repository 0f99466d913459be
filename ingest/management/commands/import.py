import re
import sys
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
from history.queries.blind_spots import blind_spots_for_newcomers, describe_for_terminal
from ingest.batches import RunFiles, in_batches, submit_batch
from ingest.clones import read_clone
from ingest.files import wait_for
from ingest.finishing import finish_run
from ingest.git import Clone, GitError
from ingest.inbox import inbox
from ingest.models import InboxItem, RefusedFile
from ingest.summaries import summarise_now
from ingest.upload_metadata import UploadMetadata
from work_queue.queue import PermanentError

# A whole commit SHA in an entry's name: 2024-05-01-<40 hex digits>.zip
_SHA = re.compile(r"(?<![0-9a-f])[0-9a-f]{40}(?![0-9a-f])", re.IGNORECASE)
_SUFFIXES = re.compile(r"(\.(xml|log|txt|zip|tar|tgz|gz))+$", re.IGNORECASE)  # .xml, .tar.gz


class Command(BaseCommand):
    help = "Read reports, logs, folders and archives into a repository's history."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "paths", nargs="*", type=Path, metavar="PATH", help="the reports, logs or archives of one run"
        )
        parser.add_argument(
            "--repo", required=True, metavar="OWNER/NAME", help="the repository, which is added if it is new"
        )
        parser.add_argument(
            "--history",
            type=Path,
            metavar="DIR",
            help="import many runs: each file or folder in DIR is one run on the default branch",
        )
        parser.add_argument(
            "--commit",
            default="",
            metavar="SHA",
            help="the commit that was tested; for a pull request, its head",
        )
        parser.add_argument(
            "--branch", default="", help="the branch that was tested (default: the default branch)"
        )
        parser.add_argument(
            "--run",
            default="",
            metavar="ID",
            help="the run's id; files imported with the same id make one run",
        )
        parser.add_argument(
            "--attempt", type=int, default=1, metavar="N", help="2 for a first re-run, and so on (default: 1)"
        )
        parser.add_argument(
            "--job",
            default=UploadMetadata.job,
            metavar="NAME",
            help='the name of the job, such as "test (linux)"',
        )
        parser.add_argument("--pr", type=int, metavar="N", help="the number of the pull request")
        parser.add_argument(
            "--path-prefix",
            default="",
            metavar="DIR",
            help="in a monorepo: the folder in which the tests ran",
        )
        parser.add_argument("--finished", action="store_true", help="with --run: no more jobs will follow")
        parser.add_argument(
            "--git",
            type=Path,
            metavar="CLONE",
            help="a git clone, from which to read what each commit changed",
        )
        parser.add_argument(
            "--base",
            default="",
            metavar="REF",
            help="with --git: the branch that the change will be merged into",
        )

    def handle(self, *_arguments: Any, **options: Any) -> None:
        name = full_name(options["repo"])
        try:
            metadata = UploadMetadata(
                run=options["run"],
                attempt=options["attempt"],
                job=options["job"],
                commit=options["commit"].lower(),
                branch=options["branch"],
                pr=options["pr"],
                path_prefix=options["path_prefix"],
            )
        except ValueError as error:
            field, _, problem = str(error).partition(" ")
            raise CommandError(f"--{field.replace('_', '-')} {problem}") from None
        runs = _find_runs(metadata, options["paths"], options["history"])
        commits = {run.metadata.commit for run in runs} - {""}
        clone = _open_clone(options["git"], commits, options["base"])
        is_new = not Repository.objects.named(name).exists()
        repository = add_repository(name)
        try:
            refused = self._import(repository, runs)
        except OSError as error:
            raise CommandError(f"Can't open {error.filename}: {error.strerror}.") from None
        if is_new and not repository.runs.exists() and not inbox.items.filter(repository=repository).exists():
            repository.delete()
            raise CommandError("Nothing was imported: give JUnit XML reports or CI logs.")
        if options["finished"] and metadata.run:
            finish_run(repository, metadata)
        if clone:
            self._read_clone(repository, clone, commits, options["base"])
        summarise_now(repository)
        self._print_result(repository)
        if refused:
            raise CommandError(f"{count(refused, 'file')} couldn't be read; everything else was imported.")

    def _print_result(self, repository: Repository) -> None:
        contents = count(repository.runs.count(), "run")
        test_count = repository.tests.count()
        if test_count:
            contents = f"{count(test_count, 'test')} in {contents}"
        self.stdout.write(f"{repository.full_name} now has {contents}. To look, run `flakeboard serve`.")
        for line in describe_for_terminal(blind_spots_for_newcomers(repository)):
            self.stdout.write(line)

    def _import(self, repository: Repository, runs: list[RunFiles]) -> int:
        """Store the runs. Prints a line for each file that couldn't be read, and returns how many."""
        refused = 0
        with Progress(console=Console(stderr=True), disable=not sys.stderr.isatty()) as progress:
            task = progress.add_task("Reading", total=len(runs))
            for batch in in_batches(_with_modification_time(run) for run in runs):
                item = submit_batch(repository, batch)
                for problem in _process_batch(item):
                    self.stderr.write(problem)
                    refused += 1
                progress.advance(task, len(batch))
        return refused

    def _read_clone(self, repository: Repository, clone: Clone, commits: set[str], base: str) -> None:
        repository.refresh_from_db()  # the runs may have corrected its default branch
        try:
            notes = read_clone(repository, clone, commits, base)
        except GitError as error:
            summarise_now(repository)
            raise CommandError(
                f"The files were imported, but we couldn't read all that their commits changed. {error}"
            ) from None
        for note in notes:
            self.stderr.write(note)


def _open_clone(path: Path | None, commits: set[str], base: str) -> Clone | None:
    """Check --git and --base before anything is stored."""
    if path is None:
        if base:
            raise CommandError("--base names a branch or a commit of a clone: give --git too.")
        return None
    if not commits:
        raise CommandError("--git needs each run's commit: give --commit, or put it in each entry's name.")
    try:
        clone = Clone(path)
    except GitError as error:
        raise CommandError(str(error)) from None
    if base and not clone.resolve([base, f"origin/{base}"]):
        raise CommandError(f"{path} has no branch or commit {base}: fetch it first.")
    return clone


def _with_modification_time(run: RunFiles) -> RunFiles:
    """Add the time of the run's newest file, which is used if no report holds a date."""
    modified = max(path.stat().st_mtime for path in run.paths)
    return run._replace(metadata=replace(run.metadata, dated=modified))


def _process_batch(item: InboxItem) -> list[str]:
    """Wait until a batch is stored, and return a line for each thing that went wrong."""
    problems = []
    try:
        wait_for(item)
    except PermanentError as error:
        problems.append(f"This couldn't be stored, and can be retried on the Status page: {error}")
    for refusal in RefusedFile.objects.filter(kind=item.kind, key=item.key).order_by("pk"):
        problems.append(f"{refusal.name}: {refusal.reason}")
    return problems


def _find_runs(metadata: UploadMetadata, paths: list[Path], history: Path | None) -> list[RunFiles]:
    """Return the runs that the arguments name: one for `paths`, or one for each entry of `history`."""
    if history and not paths:
        return _find_history_runs(metadata, history)
    if paths and not history:
        return [_find_one_run(metadata, paths)]
    raise CommandError("Give either the files of one run, or --history DIR.")


def _find_one_run(metadata: UploadMetadata, paths: list[Path]) -> RunFiles:
    for path in paths:
        _check_exists(path)
    files = list(walk(paths))
    if not files:
        raise CommandError(f"There are no files in {', '.join(map(str, paths))}.")
    named = set(paths)
    in_folders = [str(file) for file in files if file not in named]
    return RunFiles(metadata, files, in_folders)


def _find_history_runs(metadata: UploadMetadata, history: Path) -> list[RunFiles]:
    _check_exists(history)
    if not history.is_dir():
        raise CommandError(f"{history} is a file: --history takes a folder with an entry for each run.")
    if metadata.run or metadata.commit or metadata.pr:
        raise CommandError("--run, --commit and --pr describe one run: leave them out with --history.")
    runs = []
    for entry in sorted(history.iterdir()):
        if entry.name.startswith("."):
            continue
        files = list(walk([entry]))
        if files:
            in_folders = [str(file) for file in files]
            runs.append(RunFiles(_metadata_of_entry(metadata, entry), files, in_folders))
    if not runs:
        raise CommandError(f"There are no files in {history}.")
    return runs


def _check_exists(path: Path) -> None:
    if not path.exists():
        raise CommandError(f"There is no file or folder {path}.")


def _metadata_of_entry(metadata: UploadMetadata, entry: Path) -> UploadMetadata:
    """Add the commit and the label that the name of an entry in the history folder gives."""
    commit = ""
    sha = _SHA.search(entry.name)
    if sha:
        commit = sha[0].lower()
    label = _SUFFIXES.sub("", entry.name)
    label = _SHA.sub(lambda match: match[0][:7], label)
    label = re.sub(r"[^\w.-]", "-", label, flags=re.ASCII)
    return replace(metadata, commit=commit, label=label)
