"""Many imported runs in one inbox item, since an item costs a fifth of what a large report does."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from django.db import transaction

from history.models import Repository
from ingest.files import Origin, read_delivery, save_delivery
from ingest.inbox import inbox
from ingest.models import InboxItem

# Small enough that a batch takes about a second, and that doing one again is no loss.
MOST_RUNS = 25
MOST_BYTES = 16 * 1024 * 1024


class RunFiles(NamedTuple):
    origin: Origin
    paths: list[Path]
    in_folders: list[str]  # those that nobody named, and so need not be test output


def in_batches(runs: Iterable[RunFiles]) -> Iterator[list[RunFiles]]:
    batch: list[RunFiles] = []
    size = 0
    for run in runs:
        batch.append(run)
        size += sum(path.stat().st_size for path in run.paths)
        if len(batch) == MOST_RUNS or size >= MOST_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


@transaction.atomic
def submit_batch(repository: Repository, runs: Iterable[RunFiles]) -> InboxItem:
    item = inbox.add("runs", repository, priority=InboxItem.Priority.FAILED_JOBS)
    deliveries, saved = [], 0
    for run in runs:
        deliveries.append(save_delivery(item, run.origin, _opened(run.paths), run.in_folders, saved))
        saved += len(run.paths)
    inbox.set_payload(item, {"deliveries": deliveries})
    return item


def read_batch(item: InboxItem) -> None:
    """A run that fails keeps the item in the inbox, but holds up none of the others."""
    errors = []
    for delivery in item.payload["deliveries"]:
        try:
            read_delivery(item, delivery)
        except Exception as error:
            errors.append((delivery["names"][0], error))
    if errors:
        name, first = errors[0]
        raise RuntimeError(f"{name} was not stored. {type(first).__name__}: {first}") from first


def _opened(paths: list[Path]) -> Iterator[tuple[str, BinaryIO]]:
    for path in paths:
        with path.open("rb") as stream:
            yield str(path), stream
