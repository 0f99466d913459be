"""Describes a failure that no rule explains by the log lines that its job's last green log lacks."""

from django.db import transaction
from django.db.models import QuerySet

from analysis.grouping import compute_signature
from analysis.logs import explain
from analysis.results import Cause
from history.models import Failure, Job, Report
from history.store.clusters import fingerprint_ids
from history.store.files import pack_text
from history.store.rows import update_changed


def explain_failures(failures: QuerySet[Failure]) -> None:
    """Give each unexplained failure among these a new text and fingerprint, if there is a green log.

    It runs when storing and again when summarising, since a backfill brings the green log after the red.
    """
    unexplained = failures.filter(is_counted=True, cause=Cause.UNKNOWN, test=None).exclude(packed_excerpt=b"")
    for failure in unexplained.select_related("job"):
        green_lines = _last_green_line_hashes(failure.job)
        if not green_lines:
            continue
        original = failure.as_read
        explained = explain(original, green_lines)
        if explained == original:
            continue
        signature = compute_signature(explained)
        with transaction.atomic():
            [fingerprint_id] = fingerprint_ids(failure.repository_id, [signature])
            update_changed(
                failure, fingerprint_id=fingerprint_id, packed_text=pack_text(explained), verdict=""
            )


def _last_green_line_hashes(job: Job) -> bytes:
    """Return the hashes of the lines in the last green log of this job before it. Empty if there is none."""
    green_logs = Report.objects.filter(
        job__variant=job.variant_id,
        job__name=job.name,
        job__finished_at__lt=job.finished_at,
        job__is_red=False,
    ).exclude(line_hashes=b"")
    hashes = green_logs.order_by("-job__finished_at").values_list("line_hashes", flat=True).first()
    return bytes(hashes or b"")
