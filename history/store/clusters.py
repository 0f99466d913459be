"""Stores fingerprints, and puts each in a cluster.

A signature has a few cluster keys, and `ClusterKey` maps each key to a cluster. A new fingerprint joins the
cluster that its keys lead to. If they lead to several, those are merged; if to none, it starts a new one.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence

from django.db import transaction

from analysis import grouping
from analysis.grouping import Signature
from analysis.grouping.clusters import assign_clusters
from history import bulk
from history.models import Cluster, ClusterKey, Fingerprint, NeighbourKey
from history.store.merging import merge_clusters
from history.store.rows import lock_repository

SIGNATURES_AT_ONCE = 500  # in one transaction, so that other writers never wait long


class _Stored:
    """What the database already holds for some signatures."""

    def __init__(self, repository_id: int, signatures: Collection[Signature]) -> None:
        self.fingerprint_ids: dict[str, int] = {}
        self.cluster_by_fingerprint: dict[str, int] = {}
        self.pinned_fingerprints: set[str] = set()
        self.cluster_by_key: dict[str, int] = {}

        keys = [signature.fingerprint for signature in signatures]
        fingerprints = Fingerprint.objects.filter(repository_id=repository_id, key__in=keys)
        for key, pk, cluster_id, is_pinned in fingerprints.values_list("key", "pk", "cluster", "is_pinned"):
            self.fingerprint_ids[key] = pk
            self.cluster_by_fingerprint[key] = cluster_id
            if is_pinned:
                self.pinned_fingerprints.add(key)

        for batch in bulk.batches(_cluster_keys(signatures)):
            cluster_keys = ClusterKey.objects.filter(repository_id=repository_id, key__in=batch)
            self.cluster_by_key.update(cluster_keys.values_list("key", "cluster"))

    def is_up_to_date(self, signature: Signature) -> bool:
        """Return whether storing this signature would change nothing."""
        cluster_id = self.cluster_by_fingerprint.get(signature.fingerprint)
        if cluster_id is None:
            return False
        if signature.fingerprint in self.pinned_fingerprints:
            return True
        return all(self.cluster_by_key.get(key) == cluster_id for key in signature.cluster_keys)

    def clusters_of(self, signatures: Collection[Signature]) -> set[int]:
        """Return the ids of the clusters that hold these signatures' fingerprints or keys."""
        cluster_ids = set()
        for signature in signatures:
            if signature.fingerprint in self.cluster_by_fingerprint:
                cluster_ids.add(self.cluster_by_fingerprint[signature.fingerprint])
        for key in _cluster_keys(signatures):
            if key in self.cluster_by_key:
                cluster_ids.add(self.cluster_by_key[key])
        return cluster_ids

    def note_merge(self, merged_ids: set[int], kept_id: int) -> None:
        for cluster_ids in (self.cluster_by_fingerprint, self.cluster_by_key):
            for key, cluster_id in cluster_ids.items():
                if cluster_id in merged_ids:
                    cluster_ids[key] = kept_id


def fingerprint_ids(repository_id: int, signatures: Sequence[Signature]) -> list[int]:
    """Return the id of each signature's fingerprint, adding the fingerprints and clusters that are new."""
    # Two failures can have one fingerprint and yet different cluster keys.
    distinct = {(signature.fingerprint, signature.cluster_keys): signature for signature in signatures}
    ids = {}
    for batch in bulk.batches(distinct.values(), SIGNATURES_AT_ONCE):
        stored = _Stored(repository_id, batch)
        ids.update(stored.fingerprint_ids)
        to_store = [signature for signature in batch if not stored.is_up_to_date(signature)]
        if to_store:
            ids.update(_store_signatures(repository_id, to_store))
    return [ids[signature.fingerprint] for signature in signatures]


@transaction.atomic(savepoint=False)
def _store_signatures(repository_id: int, signatures: list[Signature]) -> dict[str, int]:
    """Add what is missing of these signatures. Return the ids of their fingerprints, by key."""
    lock_repository(repository_id)
    stored = _Stored(repository_id, signatures)  # again, since another worker may have been quicker
    groups = _linked_groups([signature for signature in signatures if not stored.is_up_to_date(signature)])
    cluster_ids = _choose_clusters(repository_id, groups, stored)

    new_keys = []
    new_fingerprints: dict[str, tuple[Signature, int]] = {}
    for group, cluster_id in zip(groups, cluster_ids, strict=True):
        for key in _cluster_keys(group):
            if key not in stored.cluster_by_key:
                new_keys.append((key, cluster_id))
        for signature in group:
            if signature.fingerprint not in stored.fingerprint_ids:
                new_fingerprints.setdefault(signature.fingerprint, (signature, cluster_id))
    bulk.insert(ClusterKey, new_keys, ["key", "cluster_id"], repository_id=repository_id)
    return stored.fingerprint_ids | _insert_fingerprints(repository_id, new_fingerprints.values())


def _linked_groups(signatures: list[Signature]) -> list[list[Signature]]:
    """Divide signatures into the groups that belong in one cluster, because they share keys."""
    group_names = assign_clusters(signatures)
    groups = defaultdict(list)
    for signature in signatures:
        groups[group_names[signature.fingerprint]].append(signature)
    return list(groups.values())


def _choose_clusters(repository_id: int, groups: list[list[Signature]], stored: _Stored) -> list[int]:
    """Return the id of each group's cluster, merging and adding clusters as needed."""
    # Merging comes first, because one group's merge can take away another group's cluster.
    for group in groups:
        linked_ids = stored.clusters_of(group)
        if len(linked_ids) > 1:
            oldest, *others = Cluster.objects.filter(pk__in=linked_ids).order_by("pk")
            for other in others:
                merge_clusters(oldest, other)
            stored.note_merge(linked_ids, oldest.pk)

    clusters = []
    for group in groups:
        stored_id = min(stored.clusters_of(group), default=None)
        clusters.append(Cluster(pk=stored_id, repository_id=repository_id, title=group[0].title))
    Cluster.objects.bulk_create(cluster for cluster in clusters if cluster.pk is None)
    return [cluster.pk for cluster in clusters]


def _cluster_keys(signatures: Collection[Signature]) -> list[str]:
    keys: set[str] = set()
    for signature in signatures:
        keys.update(signature.cluster_keys)
    return sorted(keys)


def _insert_fingerprints(
    repository_id: int, signatures_with_cluster_ids: Collection[tuple[Signature, int]]
) -> dict[str, int]:
    """Insert a fingerprint for each signature, with its neighbour keys. Return the new ids, by key."""
    rows = []
    keys = []
    for signature, cluster_id in signatures_with_cluster_ids:
        row = {"key": signature.fingerprint, "cluster_id": cluster_id, **fingerprint_fields(signature)}
        row["parts"] = json.dumps(row["parts"])
        row["features"] = json.dumps(row["features"])
        rows.append(row)
        keys.append(signature.fingerprint)
    if not rows:
        return {}
    bulk.insert(Fingerprint, map(dict.values, rows), list(rows[0]), repository_id=repository_id)
    inserted = Fingerprint.objects.filter(repository_id=repository_id, key__in=keys)
    ids = dict(inserted.values_list("key", "pk"))

    signatures_by_id = {}
    for signature, _ in signatures_with_cluster_ids:
        signatures_by_id[ids[signature.fingerprint]] = signature
    add_neighbour_keys(signatures_by_id)
    return ids


def fingerprint_fields(signature: Signature) -> dict[str, object]:
    """Return the fields of a `Fingerprint` that describe its signature."""
    return {
        "version": grouping.VERSION,
        "has_changed_text": False,
        "is_generic": signature.is_generic,
        "exception": signature.exception,
        "title": signature.title,
        "parts": list(map(list, signature.parts)),
        "features": signature.features,
    }


def add_neighbour_keys(signatures_by_fingerprint_id: dict[int, Signature]) -> None:
    rows = []
    for fingerprint_id, signature in signatures_by_fingerprint_id.items():
        for key in signature.neighbour_keys:
            rows.append((fingerprint_id, key))
    bulk.insert(NeighbourKey, rows, ["fingerprint_id", "key"])


def store_replacement(old: Fingerprint, signature: Signature) -> Fingerprint:
    """Store a fingerprint that replaces `old` after regrouping. A new one starts in the same cluster."""
    lock_repository(old.repository_id)
    fingerprint, is_new = Fingerprint.objects.get_or_create(
        repository_id=old.repository_id,
        key=signature.fingerprint,
        defaults={"cluster_id": old.cluster_id, "is_pinned": old.is_pinned, **fingerprint_fields(signature)},
    )
    if is_new:
        add_neighbour_keys({fingerprint.pk: signature})
    fingerprint_ids(old.repository_id, [signature])  # adds its cluster keys
    return fingerprint
