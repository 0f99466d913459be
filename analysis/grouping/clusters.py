"""Clusters, and which of them are similar."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from analysis.grouping.signature import Signature

SIMILAR_ENOUGH = 0.6
_MOST_SIMILAR = 5
_MOST_CANDIDATES = 40  # for each key: one that everything shares must not make grouping quadratic


class Grouped(NamedTuple):
    cluster: str  # the least fingerprint in it
    similar: list[str]  # other clusters, the most similar first


def similarity(a: Mapping[str, Any], b: Mapping[str, Any]) -> float:
    """From 0 to 1, for two signatures' features. Either the stack or the error can carry it alone."""
    stack = _overlap(a["frames"], b["frames"], doubt=1)
    error = _overlap(a["words"], b["words"], doubt=2) * (1 if a["exception"] == b["exception"] else 0.6)
    return 1 - (1 - stack) * (1 - error)


def _overlap(a: Iterable[str], b: Iterable[str], doubt: int) -> float:
    """The share in common. `doubt` stands for unseen differences, so that tiny sets prove little."""
    ours, theirs = set(a), set(b)
    return len(ours & theirs) / (len(ours | theirs) + doubt)


def group(signatures: Sequence[Signature]) -> list[Grouped]:
    """The cluster of each signature. The order of the signatures changes nothing else."""
    cluster_of = _components(signatures)
    similar = _similar(signatures, cluster_of)
    clusters = (cluster_of[signature.fingerprint] for signature in signatures)
    return [Grouped(cluster, similar.get(cluster, [])) for cluster in clusters]


def _components(signatures: Sequence[Signature]) -> dict[str, str]:
    parent = {signature.fingerprint: signature.fingerprint for signature in signatures}

    def root(fingerprint: str) -> str:
        while parent[fingerprint] != fingerprint:
            parent[fingerprint] = parent[parent[fingerprint]]
            fingerprint = parent[fingerprint]
        return fingerprint

    holder: dict[str, str] = {}
    for signature in signatures:
        for key in signature.cluster_keys:
            other = holder.setdefault(key, signature.fingerprint)
            least, greatest = sorted((root(other), root(signature.fingerprint)))
            parent[greatest] = least
    return {fingerprint: root(fingerprint) for fingerprint in parent}


def _similar(signatures: Sequence[Signature], cluster_of: dict[str, str]) -> dict[str, list[str]]:
    distinct = {(s.fingerprint, s.neighbour_keys, repr(s.features)): s for s in signatures}
    ordered = [distinct[key] for key in sorted(distinct)]
    holders: defaultdict[str, list[int]] = defaultdict(list)
    scores: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for number, signature in enumerate(ordered):
        ours = cluster_of[signature.fingerprint]
        for candidate in {n for key in signature.neighbour_keys for n in holders[key][-_MOST_CANDIDATES:]}:
            theirs = cluster_of[ordered[candidate].fingerprint]
            if theirs == ours:
                continue
            if (score := similarity(signature.features, ordered[candidate].features)) >= SIMILAR_ENOUGH:
                scores[ours][theirs] = scores[theirs][ours] = max(score, scores[ours].get(theirs, 0))
        for key in signature.neighbour_keys:
            holders[key].append(number)
    return {cluster: _best(others) for cluster, others in scores.items()}


def _best(scores: dict[str, float]) -> list[str]:
    return sorted(scores, key=lambda cluster: (-scores[cluster], cluster))[:_MOST_SIMILAR]
