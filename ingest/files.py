"""Reports and logs that are handed to us: imported, uploaded or dropped on a page."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any, BinaryIO

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from analysis.files import FileResult, read_file
from analysis.results import NotTestOutput
from history import outbox, store
from history.models import Attempt, PullRequest, Repository, Run
from ingest import chunks
from ingest.inbox import inbox
from ingest.models import InboxItem, RefusedFile

_GITHUB_RUN_ID = re.compile(r"[1-9][0-9]*")


@dataclass(frozen=True)
class Origin:
    """The job that some files came from, as far as their sender knows."""

    run: str = ""  # without it, the files' content names the run
    attempt: int = 1
    job: str = "tests"
    workflow: str = ""
    commit: str = ""
    branch: str = ""  # without it or `pr`, the default branch
    pr: int | None = None
    runner: str = ""
    label: str = ""  # for people, when there is no `run`
    is_live: bool = False  # sent as the job ends, so that the bot may speak of it
    dated: float | None = None  # seconds since the epoch, for files that hold no date

    def __post_init__(self) -> None:
        """Raises ValueError, whose message begins with the field's name."""
        if not re.fullmatch(r"[\w.-]{0,200}", self.run, re.ASCII) or self.run in (".", ".."):
            raise ValueError("run may hold up to 200 letters, digits, dots, dashes and underscores.")
        if not re.fullmatch(r"([0-9a-f]{7,64})?", self.commit):
            raise ValueError("commit must be a commit's SHA, as `git rev-parse HEAD` prints it.")
        for name, number in (("attempt", self.attempt), ("pr", self.pr)):
            if number is not None and not 0 < number < 2**31:
                raise ValueError(f"{name} must be a number from 1 up.")
        for name in ("job", "workflow", "branch", "runner"):
            if not getattr(self, name).isprintable() or len(getattr(self, name)) > 300:
                raise ValueError(f"{name} must be one line of at most 300 characters.")


def submit(repository: Repository, origin: Origin, files: Iterable[tuple[str, BinaryIO]]) -> InboxItem:
    """Once this returns, the files are safe in the inbox."""
    priority = InboxItem.Priority.LIVE if origin.is_live else InboxItem.Priority.FAILED_JOBS
    with transaction.atomic():
        item = inbox.add("files", repository, priority=priority)
        inbox.set_payload(item, save_delivery(item, origin, files))
    return item


def save_delivery(
    item: InboxItem,
    origin: Origin,
    files: Iterable[tuple[str, BinaryIO]],
    in_folders: Sequence[str] = (),
    first_file: int = 0,
) -> dict[str, Any]:
    """Adds one job's files to an item, which has `first_file` already. Returns what `read_delivery` takes.

    `in_folders` names those that were merely found in a folder, and so need not be test output.
    """
    names: list[str] = []
    for name, stream in files:
        chunks.save(item, first_file + len(names), stream)
        names.append(_storable(name))
    return {
        "origin": asdict(origin),
        "names": names,
        "in_folders": [_storable(name) for name in in_folders],
        "first_file": first_file,
    }


def _storable(name: str) -> str:
    return name.encode(errors="replace").decode().replace("\0", "")


def wait_for(item: InboxItem) -> None:
    """Read a submitted item here and now, unless a worker gets to it first."""
    ours = Q(pk=item.pk)
    inbox.work_until(lambda: not inbox.items.filter(ours).exists(), ours)


def read_files(item: InboxItem) -> None:
    read_delivery(item, item.payload)


def read_delivery(item: InboxItem, delivery: dict[str, Any]) -> None:
    assert item.repository
    in_folders = set(delivery["in_folders"])
    found = [
        result
        for place, name in enumerate(delivery["names"], delivery.get("first_file", 0))
        for result in read_file(name, chunks.load(item, place), in_folder=name in in_folders)
    ]
    if not found:
        nothing = NotTestOutput("Neither this nor any file beside it is a test report or a log.")
        found = [FileResult(name, "", None, nothing) for name in delivery["names"][:1]]
    prepared = store.prepare_files(item.repository, found)
    with transaction.atomic():
        store_files(item.repository, Origin(**delivery["origin"]), found, item.created_at, prepared)
        record_refusals(item, found)


def record_refusals(item: InboxItem, files: Sequence[FileResult], can_retry: bool = False) -> None:
    assert item.repository
    if refused := [file for file in files if file.error]:
        RefusedFile.objects.filter(
            kind=item.kind, key=item.key, name__in=[each.name for each in refused]
        ).delete()
        RefusedFile.objects.bulk_create(
            RefusedFile(
                repository=item.repository,
                kind=item.kind,
                key=item.key,
                payload=item.payload if can_retry else None,
                name=file.name,
                reason=str(file.error),
            )
            for file in refused
        )


def store_files(
    repository: Repository,
    origin: Origin,
    files: Sequence[FileResult],
    received: datetime,
    prepared: store.PreparedFiles | None = None,
) -> Attempt | None:
    """None if there was no test output among them. A broken report is stored, as an unknown failure."""
    files = [file for file in files if not isinstance(file.error, NotTestOutput)]
    if not files:
        return None
    dates = [file.reading.started_at for file in files if file.reading and file.reading.started_at]
    fallback = datetime.fromtimestamp(origin.dated, UTC) if origin.dated else received
    started = received if origin.is_live else min([*(dates or [fallback]), timezone.now()])
    run = _record_run(repository, origin, files, started)
    # If GitHub runs it, other jobs may be under way, and GitHub will tell us when they have ended.
    is_complete = not (origin.is_live and repository.github_id and _GITHUB_RUN_ID.fullmatch(run.key))
    attempt = store.record_attempt(run, origin.attempt, started_at=started, is_complete=is_complete)
    with store.updating_attempt(attempt):
        job = store.record_job(
            attempt, origin.job, started_at=started, finished_at=started, runner_name=origin.runner
        )
        for file in files:
            store.record_file(job, file, prepared)
        # Without a run's id, no other job can add to it.
        if origin.run:
            store.update_missing_jobs(attempt)
    if origin.is_live and run.pull:
        outbox.pull_changed(run.pull)
    return attempt


def run_key(repository: Repository, origin: Origin) -> str:
    """The key of the run that holds files sent with a `run`.

    Some CIs number each branch's builds from 1, so another commit or pull request gets a run of its own.
    """
    key, stem = origin.run, origin.run[:170]
    for suffix in filter(None, (origin.commit[:7], origin.pr and f"pr{origin.pr}")):
        run = repository.runs.filter(key=key, from_github=False).select_related("pull").first()
        if not (run and _contradicts(origin, run)):
            break
        key = stem = f"{stem}-{suffix}"
    return key


def _contradicts(origin: Origin, run: Run) -> bool:
    commits_agree = origin.commit.startswith(run.sha) or run.sha.startswith(origin.commit)
    return not commits_agree or bool(origin.pr and run.pull and run.pull.number != origin.pr)


def _key_by_content(origin: Origin, files: Sequence[FileResult]) -> str:
    content = [origin.commit, origin.branch, str(origin.pr), *sorted(file.digest for file in files)]
    key = hashlib.sha256("\n".join(content).encode()).hexdigest()[:12]
    return f"{origin.label[:150]}-{key[:6]}" if origin.label else key


def _record_run(repository: Repository, origin: Origin, files: Sequence[FileResult], at: datetime) -> Run:
    pull = store.record_pull(repository, origin.pr) if origin.pr else None
    branch = origin.branch or repository.default_branch
    run = store.record_run(
        repository,
        run_key(repository, origin) if origin.run else _key_by_content(origin, files),
        created_at=at,
        workflow=origin.workflow,
        event="pull_request" if pull else "push",
        sha=origin.commit,
        branch="" if pull and branch == repository.default_branch else branch,
        pull=pull,
    )
    store.correct_default_branch(run)
    # GitHub's own word on a pull request has a date, and outranks what its runs suggest.
    if run.pull and not run.pull.updated_at:
        run.pull = _follow_newest_run(repository, run.pull)
    return run


def _follow_newest_run(repository: Repository, pull: PullRequest) -> PullRequest:
    """A slow job of an older commit may be the last to send its files."""
    runs = pull.runs.newest_first()
    return store.record_pull(
        repository,
        pull.number,
        head_sha=runs.exclude(sha="").values_list("sha", flat=True).first() or "",
        head_branch=runs.exclude(branch="").values_list("branch", flat=True).first() or "",
    )
