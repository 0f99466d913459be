"""Puts signatures into clusters in memory, and measures how similar two failures are."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from analysis.grouping.signature import Signature

SIMILAR_ENOUGH = 0.6
_OTHER_EXCEPTION_WEIGHT = 0.6  # shared words count for less when the exceptions differ
_MAX_SIMILAR = 5
_MAX_CANDIDATES = 40  # for each key: one that everything shares must not make grouping quadratic


class Grouped(NamedTuple):
    cluster: str  # named after the fingerprint in it that sorts first
    similar: list[str]  # other clusters, the most similar first


def similarity(a: Mapping[str, Any], b: Mapping[str, Any]) -> float:
    """Scores two signatures' features from 0 to 1. Frames alone, or words alone, can make it high."""
    frame_score = _overlap(a["frames"], b["frames"], smoothing=1)
    word_score = _overlap(a["words"], b["words"], smoothing=2)
    if a["exception"] != b["exception"]:
        word_score *= _OTHER_EXCEPTION_WEIGHT
    return 1 - (1 - frame_score) * (1 - word_score)


def _overlap(a: Iterable[str], b: Iterable[str], smoothing: int) -> float:
    """Returns the share of items that both have (the Jaccard index).

    `smoothing` counts as so many more items that differ, so that two tiny sets never score high.
    """
    a_items = set(a)
    b_items = set(b)
    return len(a_items & b_items) / (len(a_items | b_items) + smoothing)


def group(signatures: Sequence[Signature]) -> list[Grouped]:
    """Returns the cluster of each signature. The clusters don't depend on the signatures' order."""
    cluster_of = assign_clusters(signatures)
    scores = _score_similar_clusters(signatures, cluster_of)
    similar_to = {}
    for cluster, scores_of_others in scores.items():
        similar_to[cluster] = _most_similar(scores_of_others)

    groups = []
    for signature in signatures:
        cluster = cluster_of[signature.fingerprint]
        groups.append(Grouped(cluster, similar_to.get(cluster, [])))
    return groups


def assign_clusters(signatures: Sequence[Signature]) -> dict[str, str]:
    """Maps each fingerprint to its cluster. Those that share a cluster key are joined, by union-find."""
    parent = {signature.fingerprint: signature.fingerprint for signature in signatures}
    first_with_key: dict[str, str] = {}
    for signature in signatures:
        for key in signature.cluster_keys:
            other = first_with_key.setdefault(key, signature.fingerprint)
            other_root = _find_root(parent, other)
            own_root = _find_root(parent, signature.fingerprint)
            parent[max(own_root, other_root)] = min(own_root, other_root)
    return {fingerprint: _find_root(parent, fingerprint) for fingerprint in parent}


def _find_root(parent: dict[str, str], fingerprint: str) -> str:
    """Follows `parent` to the fingerprint that names the cluster, and shortens the path on the way."""
    while parent[fingerprint] != fingerprint:
        parent[fingerprint] = parent[parent[fingerprint]]
        fingerprint = parent[fingerprint]
    return fingerprint


def _score_similar_clusters(
    signatures: Sequence[Signature], cluster_of: dict[str, str]
) -> dict[str, dict[str, float]]:
    """Returns, for each cluster, the clusters that are similar enough, with their best scores."""
    distinct = _distinct_signatures(signatures)
    indexes_with_key: defaultdict[str, list[int]] = defaultdict(list)
    scores: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for index, signature in enumerate(distinct):
        cluster = cluster_of[signature.fingerprint]
        candidates: set[int] = set()
        for key in signature.neighbour_keys:
            candidates.update(indexes_with_key[key][-_MAX_CANDIDATES:])

        for candidate in candidates:
            other = distinct[candidate]
            other_cluster = cluster_of[other.fingerprint]
            if other_cluster == cluster:
                continue
            score = similarity(signature.features, other.features)
            if score >= SIMILAR_ENOUGH:
                best_score = max(score, scores[cluster].get(other_cluster, 0))
                scores[cluster][other_cluster] = best_score
                scores[other_cluster][cluster] = best_score

        for key in signature.neighbour_keys:
            indexes_with_key[key].append(index)
    return scores


def _distinct_signatures(signatures: Sequence[Signature]) -> list[Signature]:
    """Returns the signatures without repeats, in an order that doesn't depend on the one given."""
    by_content = {}
    for signature in signatures:
        content = (signature.fingerprint, signature.neighbour_keys, repr(signature.features))
        by_content[content] = signature
    return [by_content[content] for content in sorted(by_content)]


def _most_similar(scores: dict[str, float]) -> list[str]:
    ranked = sorted(scores, key=lambda cluster: (-scores[cluster], cluster))
    return ranked[:_MAX_SIMILAR]
