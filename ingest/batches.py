"""Puts many imported runs in one inbox item, because each item costs a fifth of reading a large report."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from django.db import transaction

from history.models import Repository
from ingest.files import process_upload, save_upload
from ingest.inbox import inbox
from ingest.models import InboxItem
from ingest.upload_metadata import UploadMetadata

# Small enough that a batch takes about a second, and that doing one again is no loss.
MOST_RUNS = 25
MOST_BYTES = 16 * 1024 * 1024


class RunFiles(NamedTuple):
    """The files of one run that `flakeboard import` was given."""

    metadata: UploadMetadata
    paths: list[Path]
    in_folders: list[str]  # the files that were only found in a folder, and so need not be test output


def in_batches(runs: Iterable[RunFiles]) -> Iterator[list[RunFiles]]:
    """Split runs into batches, each of which ends at MOST_RUNS runs or once it reaches MOST_BYTES."""
    batch: list[RunFiles] = []
    size = 0
    for run in runs:
        batch.append(run)
        size += sum(path.stat().st_size for path in run.paths)
        if len(batch) == MOST_RUNS or size >= MOST_BYTES:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch


@transaction.atomic
def submit_batch(repository: Repository, runs: Iterable[RunFiles]) -> InboxItem:
    """Save the runs' files in one inbox item, and return it."""
    item = inbox.add("runs", repository, priority=InboxItem.Priority.FAILED_JOBS)
    uploads = []
    files_saved = 0
    for run in runs:
        files = _open_one_by_one(run.paths)
        uploads.append(save_upload(item, run.metadata, files, run.in_folders, first_file=files_saved))
        files_saved += len(run.paths)
    inbox.set_payload(item, {"deliveries": uploads})
    return item


def read_batch(item: InboxItem) -> None:
    """Store each run of a batch. If one fails, store the others and then raise, so the item is retried."""
    errors = []
    for upload in item.payload["deliveries"]:
        try:
            process_upload(item, upload)
        except Exception as error:
            errors.append((upload["names"][0], error))
    if errors:
        name, first_error = errors[0]
        raise RuntimeError(
            f"{name} was not stored. {type(first_error).__name__}: {first_error}"
        ) from first_error


def _open_one_by_one(paths: list[Path]) -> Iterator[tuple[str, BinaryIO]]:
    for path in paths:
        with path.open("rb") as stream:
            yield str(path), stream
