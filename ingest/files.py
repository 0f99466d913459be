"""Receives and stores uploads: the reports and logs of one job, sent by CI, `import` or the start page.

`submit` saves an upload in the inbox. A worker then calls `process_upload`, which parses and stores it.
"""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any, BinaryIO

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from analysis.files import FileResult, link_retries, read_file
from analysis.results import NotTestOutput, Unreadable
from analysis.roots import root_of_prefix
from history import outbox, store
from history.models import Attempt, Repository
from ingest import chunks
from ingest.inbox import inbox
from ingest.models import InboxItem
from ingest.refusals import describe_upload, record_refusals
from ingest.sent_diffs import SentDiff, record_sent_diff
from ingest.upgrades import regroup_before_storing
from ingest.upload_metadata import UploadMetadata
from ingest.upload_runs import record_upload_run

logger = logging.getLogger(__name__)

_GITHUB_RUN_ID = re.compile(r"[1-9][0-9]*")  # 9876543210


Origin = UploadMetadata  # its name in the first release


def submit(
    repository: Repository,
    metadata: UploadMetadata,
    files: Iterable[tuple[str, BinaryIO]],
    diff: SentDiff | None = None,
) -> InboxItem:
    """Save an upload in the inbox and return its item. Once this returns, the files can't be lost."""
    priority = InboxItem.Priority.LIVE if metadata.is_live else InboxItem.Priority.FAILED_JOBS
    with transaction.atomic():
        item = inbox.add("files", repository, priority=priority)
        upload = save_upload(item, metadata, files)
        if diff:
            upload["diff"] = diff.as_json()
        inbox.set_payload(item, upload)
    return item


def save_upload(
    item: InboxItem,
    metadata: UploadMetadata,
    files: Iterable[tuple[str, BinaryIO]],
    in_folders: Sequence[str] = (),
    first_file: int = 0,
) -> dict[str, Any]:
    """Attach one job's files to an inbox item, and return the payload that `process_upload` takes.

    `first_file` is how many files the item has already. `in_folders` names the files that were only
    found in a folder, so it is no error if they aren't test output.
    """
    names: list[str] = []
    for name, stream in files:
        chunks.save(item, first_file + len(names), stream)
        names.append(_storable_name(name))
    return {
        "origin": asdict(metadata),
        "names": names,
        "in_folders": [_storable_name(name) for name in in_folders],
        "first_file": first_file,
    }


def _storable_name(name: str) -> str:
    """Remove what a database can't store from a file's name: invalid Unicode and NUL characters."""
    return name.encode(errors="replace").decode().replace("\0", "")


def wait_for(item: InboxItem) -> None:
    """Return once the item has been handled. This process handles it, unless a worker gets to it first."""
    this_item = Q(pk=item.pk)
    inbox.work_until(lambda: not inbox.items.filter(this_item).exists(), this_item)


def read_files(item: InboxItem) -> None:
    """Handle an inbox item of the kind "files", which holds one upload."""
    process_upload(item, item.payload)


def process_upload(item: InboxItem, upload: dict[str, Any]) -> None:
    """Parse the files of an upload, store their results, and record the files that couldn't be read."""
    assert item.repository
    files = _parse_upload(item, upload)
    metadata = UploadMetadata(**upload["origin"])
    regroup_before_storing(item.repository, files)
    # This is the slow part, so it is done before the transaction takes the write lock.
    prepared = store.prepare_files(item.repository, files)
    with transaction.atomic():
        attempt = store_files(item.repository, metadata, files, item.created_at, prepared)
        if "diff" in upload:
            diff = SentDiff.from_json(upload["diff"])
            if diff.problem:
                files.append(FileResult("diff", "", None, Unreadable(diff.problem)))
            elif attempt:
                record_sent_diff(attempt.run, diff)
        run_key = attempt.run.key if attempt else ""
        record_refusals(item, files, run_key=run_key, origin=describe_upload(metadata))
    # Whoever imports files is told on the spot, but CI had its answer before they were read.
    if metadata.is_live:
        _log_unreadable_files(item.repository, metadata, files)


def _log_unreadable_files(
    repository: Repository, metadata: UploadMetadata, files: Sequence[FileResult]
) -> None:
    """Log one line for the upload, since an archive can hold thousands of broken files."""
    unreadable = [file for file in files if file.error]
    if not unreadable:
        return
    fields = {
        "repository": repository.full_name,
        "run": metadata.run,
        "job": metadata.job,
        "files": len(unreadable),
        "first_file": unreadable[0].name,
        "reason": str(unreadable[0].error),
    }
    logger.warning("Uploaded files couldn't be read", extra=fields)


def _parse_upload(item: InboxItem, upload: dict[str, Any]) -> list[FileResult]:
    """Parse each file of an upload. If none is test output, return an error for the first of them."""
    names = upload["names"]
    in_folders = set(upload["in_folders"])
    files: list[FileResult] = []
    for index, name in enumerate(names, start=upload.get("first_file", 0)):
        stream = chunks.load(item, index)
        files.extend(read_file(name, stream, in_folder=name in in_folders))
    if names and not files:
        error = NotTestOutput("Neither this nor any file beside it is a test report or a log.")
        return [FileResult(names[0], "", None, error)]
    link_retries(files)
    return files


def store_files(
    repository: Repository,
    metadata: UploadMetadata,
    files: Sequence[FileResult],
    received: datetime,
    prepared: store.PreparedFiles | None = None,
) -> Attempt | None:
    """Store parsed files as one job, and return its attempt, or None if no file is test output.

    The log of a whole run brings its own jobs. A broken report is stored too, as an unknown failure.
    """
    files = [file for file in files if not isinstance(file.error, NotTestOutput)]
    if not files:
        return None
    started = _start_time(metadata, files, received)
    run = record_upload_run(repository, metadata, files, started)
    # If GitHub runs it, other jobs may be under way, and GitHub will tell us when they have ended.
    runs_on_github = metadata.is_live and repository.github_id and _GITHUB_RUN_ID.fullmatch(run.key)
    attempt = store.record_attempt(run, metadata.attempt, started_at=started, is_complete=not runs_on_github)
    with store.updating_attempt(attempt, metadata.is_live):
        for name, files_of_job in _group_by_job(files).items():
            runner_name = "" if name else metadata.runner
            job = store.record_job(
                attempt,
                name or metadata.job,
                started_at=started,
                finished_at=started,
                runner_name=runner_name,
            )
            for file in files_of_job:
                store.record_file(job, file, prepared, root_of_prefix(metadata.path_prefix))
        # Without a run's id, no other job can add to it.
        if metadata.run:
            store.update_missing_jobs(attempt)
    if metadata.is_live and run.pull:
        outbox.pull_changed(run.pull)
    return attempt


def _group_by_job(files: Sequence[FileResult]) -> dict[str, list[FileResult]]:
    """Return the files by the name of their job, with "" for the job that the upload describes."""
    by_job: dict[str, list[FileResult]] = {}
    for file in files:
        by_job.setdefault(file.job, []).append(file)
    return by_job


def _start_time(metadata: UploadMetadata, files: Sequence[FileResult], received: datetime) -> datetime:
    """Return when the job ran. An import is dated by its files, but never in the future."""
    if metadata.is_live:
        return received
    dates = []
    for file in files:
        if file.reading and file.reading.started_at:
            dates.append(file.reading.started_at)
    if dates:
        started = min(dates)
    elif metadata.dated:
        started = datetime.fromtimestamp(metadata.dated, UTC)
    else:
        started = received
    return min(started, timezone.now())
