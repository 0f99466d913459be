"""Finds clusters that look alike. It goes through indexed keys, and never compares with every cluster."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import F, Window
from django.db.models.functions import RowNumber

from analysis.grouping import SIMILAR_ENOUGH, Signature, similarity
from history.models import Cluster, ClusterKey, Fingerprint, NeighbourKey, Repository

MOST_SIMILAR = 5
MOST_COMPARED = 8  # of a cluster's own fingerprints, the newest
MOST_FOR_A_KEY = 40  # the newest fingerprints; a key that everything shares says little


@dataclass(frozen=True)
class SimilarCluster:
    cluster: Cluster
    score: float  # from `SIMILAR_ENOUGH` to 1


@dataclass(frozen=True)
class SignatureMatch:
    fingerprint: Fingerprint | None  # set if we have seen exactly this failure
    cluster: Cluster | None  # the one that it is in, or would join
    similar: list[SimilarCluster]


def to_cluster(cluster: Cluster) -> list[SimilarCluster]:
    """Return the clusters that are similar to this one, the most similar first."""
    cluster = cluster.merged_into or cluster
    features = dict(cluster.fingerprints.order_by("-pk").values_list("pk", "features")[:MOST_COMPARED])
    keys = NeighbourKey.objects.filter(fingerprint__in=list(features)).values_list("key", flat=True)
    return _find_similar(cluster.repository_id, keys, list(features.values()), own_cluster=cluster)


def to_signature(repository: Repository, signature: Signature) -> SignatureMatch:
    """Return the cluster that a failure with this signature belongs in, and those that are similar."""
    fingerprint = repository.fingerprints.filter(key=signature.fingerprint).select_related("cluster").first()
    cluster: Cluster | None
    if fingerprint:
        cluster = fingerprint.cluster
    else:
        keys = ClusterKey.objects.filter(repository=repository, key__in=signature.cluster_keys)
        cluster = repository.clusters.filter(pk__in=keys.values("cluster")).order_by("pk").first()
    similar = _find_similar(repository.pk, signature.neighbour_keys, [signature.features], cluster)
    return SignatureMatch(fingerprint, cluster, similar)


def _find_similar(
    repository_id: int,
    keys: Iterable[str],
    own_features: Sequence[Mapping[str, Any]],
    own_cluster: Cluster | None,
) -> list[SimilarCluster]:
    """Score the other clusters that share a neighbour key, each by its most similar fingerprint."""
    shared_keys = NeighbourKey.objects.filter(key__in=set(keys), fingerprint__repository=repository_id)
    if own_cluster:
        shared_keys = shared_keys.exclude(fingerprint__cluster=own_cluster)
    rank = Window(RowNumber(), partition_by="key", order_by=F("fingerprint").desc())
    newest = shared_keys.annotate(rank=rank).filter(rank__lte=MOST_FOR_A_KEY)
    # A cluster with no first failure holds only logs' duplicates of failures in reports.
    neighbours = Fingerprint.objects.filter(
        pk__in=newest.values("fingerprint"), cluster__first_failure__isnull=False
    )

    scores: dict[int, float] = {}
    for cluster_id, their_features in neighbours.values_list("cluster", "features"):
        for features in own_features:
            score = similarity(features, their_features)
            if score >= SIMILAR_ENOUGH:
                scores[cluster_id] = max(score, scores.get(cluster_id, 0))
    best_ids = sorted(scores, key=lambda cluster_id: (-scores[cluster_id], cluster_id))[:MOST_SIMILAR]
    clusters = Cluster.objects.in_bulk(best_ids)
    return [SimilarCluster(clusters[cluster_id], scores[cluster_id]) for cluster_id in best_ids]
