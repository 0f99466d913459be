"""Fetches a run's refused files again, when somebody asks for that on the Status page.

The request is kept on the `RefusedFile` rows, because a webhook or a poll may replace the payload of the
run's inbox item. A row is deleted only once its file has been read.
"""

from django.db import transaction
from django.db.models import QuerySet

from history import outbox, store
from history.models import Attempt, Job, Report, Run
from ingest.github.batches import LISTING_DIGEST, LISTING_NAME, Batch
from ingest.inbox import inbox
from ingest.models import FetchedArtifact, InboxItem, RefusedFile

Retry = RefusedFile.Retry

GONE = "GitHub no longer offers it. It has probably expired, or was deleted."


@transaction.atomic
def request(file: RefusedFile) -> None:
    """Queue the file's run, to fetch all its refused files again."""
    _refusals_of(file).update(retry=Retry.REQUESTED)
    inbox.put(file.kind, file.key, file.repository, file.payload, keep_payload=True)


def start(item: InboxItem, run: Run) -> set[str]:
    """Act on a new request, if there is one. Returns the names of the files that are being fetched again."""
    refusals = list(_refusals_of(item))
    if item.payload.get("again") or any(refusal.retry == Retry.REQUESTED for refusal in refusals):
        with transaction.atomic():
            _refusals_of(item).update(retry=Retry.STARTED)
            FetchedArtifact.objects.filter(run=run).delete()
            Job.objects.filter(attempt__run=run, log=Job.Log.MISSING).update(log=Job.Log.UNREAD)
        return {refusal.name for refusal in refusals}
    return {refusal.name for refusal in refusals if refusal.retry == Retry.STARTED}


def clear_what_was_read(item: InboxItem, batch: Batch) -> None:
    """Delete the refusals of the batch's files. Call it after those that were refused again are recorded."""
    started = _refusals_of(item).filter(retry=Retry.STARTED)
    for _, log in batch.logs:
        if log:
            started.filter(name=log.name).delete()
    for artifact, _ in batch.artifacts:
        started.filter(name=artifact.name).delete()
        started.filter(name__startswith=f"{artifact.name}/").delete()


def finish(item: InboxItem, attempts: list[Attempt]) -> None:
    """Settle what is left of the request, once all that GitHub has of the run is stored."""
    started = _refusals_of(item).filter(retry=Retry.STARTED)
    listing = started.filter(name=LISTING_NAME)
    if listing.exists():  # it wasn't refused again, so it was read
        for attempt in attempts:
            with store.updating_attempt(attempt, False):
                Report.objects.filter(job__attempt=attempt, digest=LISTING_DIGEST).delete()
                if attempt.run.pull:
                    outbox.pull_changed(attempt.run.pull)
        listing.delete()
    started.update(retry=Retry.FAILED, reason=GONE)


def give_up(item: InboxItem) -> None:
    """Record that the request has failed, because GitHub no longer has the run."""
    unsettled = _refusals_of(item).filter(retry__in=[Retry.REQUESTED, Retry.STARTED])
    unsettled.update(retry=Retry.FAILED, reason=GONE)


def _refusals_of(row: InboxItem | RefusedFile) -> QuerySet[RefusedFile]:
    """Return the refusals of the run that this item, or this refusal, belongs to."""
    return RefusedFile.objects.filter(kind=row.kind, key=row.key)
