"""Loads "Why these are grouped" for a cluster's page."""

from collections import defaultdict
from dataclasses import dataclass

from django.db.models import Max, Q

from analysis.grouping.reasons import Reason, choose_reasons, reasons_by_key
from history.models import Cluster, Failure, Fingerprint, TriageAction
from history.triage.actions import Kind

# A key can name the test, so the failures of one fingerprint can have different keys.
TESTS_FOR_A_FINGERPRINT = 3


@dataclass(frozen=True)
class Grouping:
    reasons: list[Reason]
    links_all: bool
    was_triaged: bool  # a person's merge or split put fingerprints here


def explain_grouping(cluster: Cluster, fingerprints: list[Fingerprint]) -> Grouping:
    """Say what links these fingerprints of the cluster. Keys are hashes, so failures are read again."""
    keys_by_fingerprint: dict[int, list[str]] = {fingerprint.pk: [] for fingerprint in fingerprints}
    reason_of = {}
    for failure in _sample_failures(fingerprints):
        for key, reason in reasons_by_key(failure.as_read).items():
            keys_by_fingerprint[failure.fingerprint_id].append(key)
            reason_of[key] = reason

    # A key that doesn't lead to this cluster has joined nothing to it.
    stored_keys = cluster.keys.filter(key__in=reason_of).values_list("key", flat=True)
    reasons, links_all = choose_reasons(keys_by_fingerprint, {key: reason_of[key] for key in stored_keys})

    merges = TriageAction.objects.filter(
        Q(cluster=cluster) | Q(cluster__merged_into=cluster), kind=Kind.MERGE, undone_at=None
    )
    was_split_off = any(fingerprint.is_pinned for fingerprint in fingerprints)
    return Grouping(reasons, links_all, was_triaged=was_split_off or merges.exists())


def _sample_failures(fingerprints: list[Fingerprint]) -> list[Failure]:
    """Return each fingerprint's latest failure in a few tests."""
    failures = Failure.objects.filter(fingerprint__in=fingerprints)
    latest = failures.values_list("fingerprint", "test").annotate(latest_id=Max("pk")).order_by("-latest_id")
    ids_by_fingerprint = defaultdict(list)
    for fingerprint_id, _test_id, failure_id in latest:
        ids_by_fingerprint[fingerprint_id].append(failure_id)
    failure_ids = []
    for ids in ids_by_fingerprint.values():
        failure_ids += ids[:TESTS_FOR_A_FINGERPRINT]
    return list(Failure.objects.filter(pk__in=failure_ids).select_related("test").order_by("pk"))
