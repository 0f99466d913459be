"""Records the files that couldn't be read, for the Status page."""

from collections.abc import Sequence

from analysis.files import FileResult
from analysis.redaction import redact
from ingest.models import InboxItem, RefusedFile
from ingest.upload_metadata import UploadMetadata


def record_refusals(item: InboxItem, files: Sequence[FileResult], **fields: object) -> None:
    """Record those of the item's files that have an error, replacing any earlier record of the same name.

    `fields` are further fields of `RefusedFile`, the same for each file.
    """
    assert item.repository
    refusals = []
    for file in files:
        if not file.error:
            continue
        refusal = RefusedFile(
            repository=item.repository,
            kind=item.kind,
            key=item.key,
            name=file.name,
            reason=str(file.error),
            **fields,
        )
        refusals.append(refusal)
    if not refusals:
        return
    names = [refusal.name for refusal in refusals]
    RefusedFile.objects.filter(kind=item.kind, key=item.key, name__in=names).delete()
    RefusedFile.objects.bulk_create(refusals)


def describe_upload(metadata: UploadMetadata) -> str:
    """Say where an upload came from. A file that is sent as a request's body has no name to tell it by."""
    if not metadata.is_live:
        return ""  # an imported file has its path
    parts = [f"job {metadata.job}"]
    if metadata.workflow:
        parts.append(f"workflow {metadata.workflow}")
    if metadata.run:
        parts.append(f"run {metadata.run}")
    if metadata.attempt > 1:
        parts.append(f"attempt {metadata.attempt}")
    if metadata.pr:
        parts.append(f"pull request #{metadata.pr}")
    if metadata.branch:
        parts.append(f"branch {metadata.branch}")
    if metadata.commit:
        parts.append(f"commit {metadata.commit[:7]}")
    return redact(", ".join(parts))
