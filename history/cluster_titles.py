"""Gives clusters their titles."""

from collections.abc import Iterable

from django.db import transaction
from django.db.models import OuterRef, Subquery

from history import bulk
from history.models import Failure, Repository


def update_titles(repository: Repository, cluster_ids: Iterable[int]) -> None:
    """Name each cluster after its earliest failure, so that the order of arrival makes no difference."""
    failures = Failure.objects.counted().filter(fingerprint__cluster=OuterRef("pk"))
    earliest = failures.order_by("at", "job__attempt__run__key", "fingerprint__key", "job__name", "test__key")
    title = Failure.objects.filter(pk=OuterRef("first_failure")).values("fingerprint__title")
    for batch in bulk.batches(cluster_ids):
        clusters = repository.clusters.filter(pk__in=batch)
        with transaction.atomic():
            clusters.update(first_failure=Subquery(earliest.values("pk")[:1]))
            clusters.exclude(first_failure=None).update(title=Subquery(title))
