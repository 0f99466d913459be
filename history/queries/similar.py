"""Clusters that look alike. Found through the key indexes, never by comparing with every cluster."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import F, Window
from django.db.models.functions import RowNumber

from analysis.grouping import SIMILAR_ENOUGH, Signature, similarity
from history.models import Cluster, ClusterKey, Fingerprint, NeighbourKey, Repository

MOST_SIMILAR = 5
MOST_COMPARED = 8  # of a cluster's own fingerprints, the newest
MOST_FOR_A_KEY = 40  # the newest; a key that everything shares says little


@dataclass(frozen=True)
class Similar:
    cluster: Cluster
    score: float  # from `SIMILAR_ENOUGH` to 1


@dataclass(frozen=True)
class Match:
    fingerprint: Fingerprint | None  # set if we have seen exactly this failure
    cluster: Cluster | None  # the one that it is in, or would join
    similar: list[Similar]


def to_cluster(cluster: Cluster) -> list[Similar]:
    """The most similar first."""
    cluster = cluster.merged_into or cluster
    own = dict(cluster.fingerprints.order_by("-pk").values_list("pk", "features")[:MOST_COMPARED])
    keys = NeighbourKey.objects.filter(fingerprint__in=list(own)).values_list("key", flat=True)
    return _similar(cluster.repository_id, keys, list(own.values()), cluster.pk)


def to_signature(repository: Repository, signature: Signature) -> Match:
    """Where a failure belongs. Nothing is stored."""
    fingerprint = repository.fingerprints.filter(key=signature.fingerprint).select_related("cluster").first()
    linked = ClusterKey.objects.filter(repository=repository, key__in=signature.cluster_keys)
    oldest = repository.clusters.filter(pk__in=linked.values("cluster")).order_by("pk")
    cluster = fingerprint.cluster if fingerprint else oldest.first()
    similar = _similar(
        repository.pk, signature.neighbour_keys, [signature.features], cluster.pk if cluster else 0
    )
    return Match(fingerprint, cluster, similar)


def _similar(
    repository_id: int, keys: Iterable[str], features: Sequence[Mapping[str, Any]], own_cluster: int
) -> list[Similar]:
    holders = (
        NeighbourKey.objects.filter(key__in=set(keys), fingerprint__repository=repository_id)
        .exclude(fingerprint__cluster=own_cluster)
        .annotate(age=Window(RowNumber(), partition_by="key", order_by=F("fingerprint").desc()))
        .filter(age__lte=MOST_FOR_A_KEY)
    )
    # A cluster with no failure to show has only a log's telling of what a report told better.
    neighbours = Fingerprint.objects.filter(
        pk__in=holders.values("fingerprint"), cluster__first_failure__isnull=False
    )
    scores: dict[int, float] = {}
    for cluster, theirs in neighbours.values_list("cluster", "features"):
        scores[cluster] = max(scores.get(cluster, 0), *(similarity(ours, theirs) for ours in features))
    close = [pk for pk, score in scores.items() if score >= SIMILAR_ENOUGH]
    best = sorted(close, key=lambda pk: (-scores[pk], pk))[:MOST_SIMILAR]
    clusters = Cluster.objects.in_bulk(best)
    return [Similar(clusters[pk], scores[pk]) for pk in best]
