"""Handles a sender's notice that a run is finished: all of its jobs have uploaded."""

from dataclasses import asdict
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from history import outbox, store
from history.models import Repository
from ingest.inbox import inbox
from ingest.models import InboxItem
from ingest.upload_metadata import UploadMetadata
from ingest.upload_runs import run_key
from work_queue.queue import Postponed

# An upload is read within moments, unless it is parked and needs a person.
WAIT_FOR_UPLOAD = timedelta(seconds=1)
WAIT_FOR_PARKED_UPLOAD = timedelta(minutes=1)


@transaction.atomic
def submit_finish(repository: Repository, metadata: UploadMetadata) -> InboxItem:
    """Put the notice in the inbox, behind the uploads that came before it."""
    item = inbox.add("finish", repository, priority=InboxItem.Priority.LIVE)
    inbox.set_payload(item, {"origin": asdict(metadata)})
    return item


def handle_finish(item: InboxItem) -> None:
    """Mark the run as finished once its earlier uploads have been read, since they may hold a failure."""
    assert item.repository
    metadata = UploadMetadata(**item.payload["origin"])
    unread = inbox.items.filter(
        kind="files", repository=item.repository, pk__lt=item.pk, payload__origin__run=metadata.run
    )
    if unread.exists():
        wait = WAIT_FOR_UPLOAD
        if unread.parked().exists():
            wait = WAIT_FOR_PARKED_UPLOAD
        raise Postponed(timezone.now() + wait, "An upload of this run has yet to be read.")
    finish_run(item.repository, metadata)


@transaction.atomic
def finish_run(repository: Repository, metadata: UploadMetadata) -> None:
    """Stop the run from waiting for more jobs. Does nothing if we have no such run."""
    run = repository.runs.filter(key=run_key(repository, metadata)).first()
    if run is None:
        return
    store.declare_finished(run, metadata.attempt)
    if metadata.is_live and run.pull:
        outbox.pull_changed(run.pull)
