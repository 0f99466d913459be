"""Gives failures their fingerprints, and fingerprints their clusters, by looking up keys."""

from collections.abc import Iterable, Sequence

from analysis import grouping
from analysis.grouping import Signature
from history import bulk
from history.models import Cluster, ClusterKey, Fingerprint, NeighbourKey
from history.store.rows import lock_repository, update_changed


def fingerprint_ids(repository_id: int, signatures: Sequence[Signature]) -> list[int]:
    distinct = list({(each.fingerprint, each.cluster_keys): each for each in signatures}.values())
    ids: dict[str, int] = {}
    for batch in bulk.batches(distinct, 200):
        rows = Fingerprint.objects.filter(
            repository_id=repository_id, key__in=[each.fingerprint for each in batch]
        )
        stored = {row[0]: row[1:] for row in rows.values_list("key", "pk", "cluster_id", "is_pinned")}
        clusters = _clusters_by_key(repository_id, (key for each in batch for key in each.cluster_keys))
        for signature in batch:
            pk, cluster_id, is_pinned = stored.get(signature.fingerprint, (0, 0, False))
            is_placed = is_pinned or all(clusters.get(key) == cluster_id for key in signature.cluster_keys)
            ids[signature.fingerprint] = pk if pk and is_placed else place(repository_id, signature).pk
    return [ids[signature.fingerprint] for signature in signatures]


def place(repository_id: int, signature: Signature, heir_of: Fingerprint | None = None) -> Fingerprint:
    """Store a fingerprint, and join all the clusters that its keys lead to.

    With `heir_of`, a new fingerprint starts out where that one is.
    """
    lock_repository(repository_id)
    fingerprint = Fingerprint.objects.filter(repository_id=repository_id, key=signature.fingerprint).first()
    home = fingerprint or heir_of
    if home and home.is_pinned:
        return fingerprint or _create(repository_id, signature, home.cluster_id, is_pinned=True)
    linked = _clusters_by_key(repository_id, signature.cluster_keys)
    cluster_ids = {*linked.values(), *([home.cluster_id] if home else [])}
    if not cluster_ids:
        cluster_ids = {Cluster.objects.create(repository_id=repository_id, title=signature.title).pk}
    oldest = min(cluster_ids)
    for other in sorted(cluster_ids - {oldest}):
        absorb(Cluster.objects.get(pk=oldest), Cluster.objects.get(pk=other))
    ClusterKey.objects.bulk_create(
        ClusterKey(repository_id=repository_id, key=key, cluster_id=oldest)
        for key in set(signature.cluster_keys) - set(linked)
    )
    return fingerprint or _create(repository_id, signature, oldest)


def absorb(cluster: Cluster, other: Cluster) -> None:
    """Move everything of `other` into `cluster`, what people wrote included."""
    other.fingerprints.update(cluster=cluster)
    other.keys.update(cluster=cluster)
    other.absorbed.update(merged_into=cluster)
    update_changed(other, merged_into=cluster)
    update_changed(
        cluster,
        name=cluster.name or other.name,
        note="\n\n".join(note for note in dict.fromkeys([cluster.note, other.note]) if note),
        issue_url=cluster.issue_url or other.issue_url,
        fix_sha=cluster.fix_sha or other.fix_sha,
        never_excuse=cluster.never_excuse or other.never_excuse,
    )
    if any(each.never_excuse or each.fix_sha for each in (cluster, other)):
        cluster.repository.pending_updates.create(is_everything=True)


def _clusters_by_key(repository_id: int, keys: Iterable[str]) -> dict[str, int]:
    return dict(
        ClusterKey.objects.filter(repository_id=repository_id, key__in=set(keys)).values_list(
            "key", "cluster_id"
        )
    )


def _create(
    repository_id: int, signature: Signature, cluster_id: int, is_pinned: bool = False
) -> Fingerprint:
    fingerprint = Fingerprint.objects.create(
        repository_id=repository_id,
        key=signature.fingerprint,
        cluster_id=cluster_id,
        is_pinned=is_pinned,
        **described(signature),
    )
    index_neighbours(fingerprint, signature)
    return fingerprint


def described(signature: Signature) -> dict[str, object]:
    return {
        "version": grouping.VERSION,
        "has_changed_text": False,
        "is_generic": signature.is_generic,
        "exception": signature.exception,
        "title": signature.title,
        "parts": [list(part) for part in signature.parts],
        "features": signature.features,
    }


def index_neighbours(fingerprint: Fingerprint, signature: Signature) -> None:
    bulk.insert(
        NeighbourKey, [[key] for key in signature.neighbour_keys], ["key"], fingerprint_id=fingerprint.pk
    )
