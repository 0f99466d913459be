"""Merging and splitting clusters. Neither changes a fingerprint, so neither can excuse a failure."""

from collections.abc import Iterable
from typing import Any

from django.db import transaction
from django.db.models import Max

from analysis.grouping import compute_signature
from analysis.wording import count
from history import bulk
from history.cluster_titles import update_titles
from history.models import Cluster, Fingerprint, TriageAction
from history.store.clusters import merge_clusters
from history.store.rows import update_changed
from history.triage.actions import (
    TRIAGE_FIELDS,
    Kind,
    TriageError,
    field_values,
    lock_and_refresh,
    queue_comment_updates,
    queue_new_verdicts,
    record_action,
)

_MERGED_FIELDS = ("name", *TRIAGE_FIELDS)


@transaction.atomic
def merge(cluster: Cluster, other: Cluster, *, by: str) -> TriageAction:
    """Move `other` into `cluster`, which keeps its label. From then on, the other's id leads to `cluster`."""
    if cluster.repository_id != other.repository_id:
        raise TriageError("Those clusters are in different repositories.")
    if cluster.pk == other.pk:
        raise TriageError("A cluster can't be merged with itself.")
    lock_and_refresh(cluster)
    lock_and_refresh(other)
    before = {
        "other": other.pk,
        "fields": field_values(cluster, _MERGED_FIELDS),
        "fingerprints": list(other.fingerprints.values_list("pk", flat=True)),
        "keys": list(other.keys.values_list("key", flat=True)),
        "absorbed": list(other.absorbed.values_list("pk", flat=True)),
        "newest": cluster.repository.fingerprints.aggregate(pk=Max("pk"))["pk"] or 0,
    }
    label = cluster.label
    merge_clusters(cluster, other)
    update_titles(cluster.repository, [cluster.pk])
    cluster.refresh_from_db()
    if label and cluster.label != label:  # the other had a name, or the earlier failure
        update_changed(cluster, name=label)
    queue_comment_updates(cluster)
    summary = f"Merged cluster {other.pk}, “{other.label}”, into it"
    became = field_values(cluster, _MERGED_FIELDS)
    return record_action(cluster, Kind.MERGE, summary, by, became=became, **before)


def undo_merge(action: TriageAction, cluster: Cluster) -> None:
    before = action.before
    other = Cluster.objects.get(pk=before["other"])
    fingerprint_ids, keys = _belonging_to_merged_cluster(cluster, before)
    for id_batch in bulk.batches(fingerprint_ids):
        cluster.fingerprints.filter(pk__in=id_batch).update(cluster=other)
    for key_batch in bulk.batches(keys):
        cluster.keys.filter(key__in=key_batch).update(cluster=other)
    cluster.absorbed.filter(pk__in=before["absorbed"]).update(merged_into=other)
    update_changed(other, merged_into=None)

    # A field that someone has edited since the merge keeps their value.
    after_merge = before["became"]
    restored = {}
    for name in _MERGED_FIELDS:
        if getattr(cluster, name) == after_merge[name]:
            restored[name] = before["fields"][name]
    update_changed(cluster, **restored)

    for half in (cluster, other):
        if after_merge["never_excuse"] or after_merge["fix_sha"]:
            queue_new_verdicts(half)
        _update_title_and_comments(half)


def _belonging_to_merged_cluster(cluster: Cluster, before: dict[str, Any]) -> tuple[set[int], set[str]]:
    """Return the fingerprint ids and keys that the merged cluster brought, or has attracted since."""
    fingerprint_ids = set(before["fingerprints"])
    keys = set(before["keys"])
    for fingerprint in cluster.fingerprints.filter(pk__gt=before["newest"]).order_by("pk"):
        failure = fingerprint.failures.select_related("test").first()
        if failure is None:
            continue
        own_keys = compute_signature(failure.as_read).cluster_keys
        if keys.intersection(own_keys):
            fingerprint_ids.add(fingerprint.pk)
            keys.update(own_keys)
    return fingerprint_ids, keys


def note_replacement(old: Fingerprint, new: Fingerprint, keys: Iterable[str]) -> None:
    """Record that regrouping replaced `old` with `new`, so that undoing a merge or split moves it too."""
    actions = TriageAction.objects.filter(
        repository=old.repository_id, undone_at=None, kind__in=[Kind.MERGE, Kind.SPLIT]
    )
    for action in actions:
        before = action.before
        if old.pk in before.get("fingerprints", ()):
            before["fingerprints"] = sorted(set(before["fingerprints"]) | {new.pk})
            before["keys"] = sorted(set(before["keys"]).union(keys))
            action.save(update_fields=["before"])
        elif old.pk in before.get("pinned", ()):
            before["pinned"] = sorted(set(before["pinned"]) | {new.pk})
            action.save(update_fields=["before"])


@transaction.atomic
def split(cluster: Cluster, fingerprint_ids: Iterable[int], *, by: str) -> TriageAction:
    """Move some fingerprints to a new cluster for good. Its id is the action's `before["other"]`."""
    lock_and_refresh(cluster)
    chosen_ids = set(fingerprint_ids)
    all_ids = set(cluster.fingerprints.values_list("pk", flat=True))
    if not chosen_ids:
        raise TriageError("Choose the ways of failing to split off.")
    if not chosen_ids <= all_ids:
        raise TriageError("Some of those ways of failing are not in this cluster any more.")
    if chosen_ids == all_ids:
        raise TriageError("At least one way of failing must stay in the cluster.")
    pinned_ids = set(cluster.fingerprints.filter(is_pinned=True).values_list("pk", flat=True))

    # Both halves keep the fields that bear on verdicts.
    other = cluster.repository.clusters.create(
        title=cluster.title, never_excuse=cluster.never_excuse, fix_sha=cluster.fix_sha
    )
    for batch in bulk.batches(chosen_ids):
        Fingerprint.objects.filter(pk__in=batch).update(cluster=other, is_pinned=True)
    _update_title_and_comments(cluster)
    _update_title_and_comments(other)
    summary = f"Split {count(len(chosen_ids), 'fingerprint')} off into cluster {other.pk}"
    already_pinned = sorted(chosen_ids & pinned_ids)
    return record_action(cluster, Kind.SPLIT, summary, by, other=other.pk, pinned=already_pinned)


def undo_split(action: TriageAction, cluster: Cluster) -> None:
    other = Cluster.objects.get(pk=action.before["other"])
    lock_and_refresh(other)
    other.fingerprints.exclude(pk__in=action.before["pinned"]).update(is_pinned=False)
    merge_clusters(cluster, other)
    _update_title_and_comments(cluster)


def _update_title_and_comments(cluster: Cluster) -> None:
    update_titles(cluster.repository, [cluster.pk])
    queue_comment_updates(cluster)
