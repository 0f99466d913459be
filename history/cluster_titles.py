"""Gives clusters their titles."""

from collections.abc import Iterable

from django.db import transaction
from django.db.models import OuterRef, Subquery
from django.db.models.functions import Coalesce

from history import bulk
from history.models import Failure, Repository


def update_titles(repository: Repository, cluster_ids: Iterable[int]) -> None:
    """Name each cluster after its earliest failure, so that the order of arrival makes no difference.

    One that has been merged or split keeps the error that it was named after.
    """
    failures = Failure.objects.counted().filter(fingerprint__cluster=OuterRef("pk"))
    earliest = failures.order_by("at", "job__attempt__run__key", "fingerprint__key", "job__name", "test__key")
    named_after = Coalesce(OuterRef("named_after"), OuterRef("first_failure"))
    title = Failure.objects.filter(pk=named_after).values("fingerprint__title")
    for batch in bulk.batches(cluster_ids):
        clusters = repository.clusters.filter(pk__in=batch)
        with transaction.atomic():
            clusters.update(first_failure=Subquery(earliest.values("pk")[:1]))
            clusters.exclude(first_failure=None).update(title=Subquery(title))
