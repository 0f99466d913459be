"""Failures that no rule explains are known by the lines that their job's last green log lacks."""

from django.db import transaction
from django.db.models import QuerySet

from analysis.grouping import compute_signature
from analysis.logs import explain
from analysis.results import Cause
from history.models import Failure, Report
from history.store.clusters import fingerprint_ids
from history.store.files import pack_text
from history.store.rows import revise


def explain_failures(failures: QuerySet[Failure]) -> None:
    """Done on storing, and again on summarising: a backfill brings the green log after the red one."""
    unexplained = failures.filter(is_counted=True, cause=Cause.UNKNOWN, test=None).exclude(packed_excerpt=b"")
    for failure in unexplained.select_related("job"):
        job = failure.job
        green = Report.objects.filter(
            job__variant=job.variant_id,
            job__name=job.name,
            job__finished_at__lt=job.finished_at,
            job__is_red=False,
        ).exclude(line_hashes=b"")
        hashes = green.order_by("-job__finished_at").values_list("line_hashes", flat=True).first()
        if hashes and (explained := explain(failure.as_read, bytes(hashes))) != failure.as_read:
            with transaction.atomic():
                [fingerprint] = fingerprint_ids(failure.repository_id, [compute_signature(explained)])
                revise(failure, fingerprint_id=fingerprint, packed_text=pack_text(explained), verdict="")
