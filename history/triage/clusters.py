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
from history.triage.records import Kind, Refused, record, rejudge, take, tell_pulls

_INHERITED = ("name", "note", "issue_url", "fix_sha", "never_excuse")


@transaction.atomic
def merge(cluster: Cluster, other: Cluster, *, by: str) -> TriageAction:
    """`other` goes into `cluster`, which keeps its label. The other's id leads there from now on."""
    if cluster.repository_id != other.repository_id:
        raise Refused("Those clusters are in different repositories.")
    if cluster.pk == other.pk:
        raise Refused("A cluster can't be merged with itself.")
    take(cluster)
    take(other)
    before = {
        "other": other.pk,
        "fields": {field: getattr(cluster, field) for field in _INHERITED},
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
    tell_pulls(cluster)
    became = {field: getattr(cluster, field) for field in _INHERITED}
    summary = f"Merged cluster {other.pk}, “{other.label}”, into it"
    return record(cluster, Kind.MERGE, summary, by, became=became, **before)


def undo_merge(action: TriageAction, cluster: Cluster) -> None:
    before = action.before
    other = Cluster.objects.get(pk=before["other"])
    fingerprints, keys = _grown(cluster, before)
    for batch in bulk.batches(fingerprints):
        cluster.fingerprints.filter(pk__in=batch).update(cluster=other)
    for key_batch in bulk.batches(keys):
        cluster.keys.filter(key__in=key_batch).update(cluster=other)
    cluster.absorbed.filter(pk__in=before["absorbed"]).update(merged_into=other)
    update_changed(other, merged_into=None)
    untouched = (field for field in _INHERITED if getattr(cluster, field) == before["became"][field])
    update_changed(cluster, **{field: before["fields"][field] for field in untouched})
    for each in (cluster, other):
        if before["became"]["never_excuse"] or before["became"]["fix_sha"]:
            rejudge(each)
        _follow(each)


def remember_heir(old: Fingerprint, heir: Fingerprint, keys: Iterable[str]) -> None:
    """Regrouping has put `heir` in the place of `old`, so undoing must treat them alike."""
    standing = TriageAction.objects.filter(repository=old.repository_id, undone_at=None)
    for action in standing.filter(kind__in=[Kind.MERGE, Kind.SPLIT]):
        before = action.before
        if old.pk in before.get("fingerprints", ()):
            before["fingerprints"] = sorted({*before["fingerprints"], heir.pk})
            before["keys"] = sorted({*before["keys"], *keys})
        elif old.pk in before.get("pinned", ()):
            before["pinned"] = sorted({*before["pinned"], heir.pk})
        else:
            continue
        action.save(update_fields=["before"])


def _grown(cluster: Cluster, before: dict[str, Any]) -> tuple[set[int], set[str]]:
    """What the merged cluster brought, and what has come in through its keys since."""
    fingerprints, keys = set(before["fingerprints"]), set(before["keys"])
    for fingerprint in cluster.fingerprints.filter(pk__gt=before["newest"]).order_by("pk"):
        failure = fingerprint.failures.select_related("test").first()
        own = compute_signature(failure.as_read).cluster_keys if failure else ()
        if keys.intersection(own):
            fingerprints.add(fingerprint.pk)
            keys.update(own)
    return fingerprints, keys


@transaction.atomic
def split(cluster: Cluster, fingerprint_ids: Iterable[int], *, by: str) -> TriageAction:
    """Move some fingerprints to a new cluster for good. Its id is the action's `before["other"]`."""
    take(cluster)
    chosen, own = set(fingerprint_ids), dict(cluster.fingerprints.values_list("pk", "is_pinned"))
    if not chosen:
        raise Refused("Choose the ways of failing to split off.")
    if not chosen <= own.keys():
        raise Refused("Some of those ways of failing are not in this cluster any more.")
    if chosen == own.keys():
        raise Refused("At least one way of failing must stay in the cluster.")
    # Both halves keep what bears on verdicts.
    other = cluster.repository.clusters.create(
        title=cluster.title, never_excuse=cluster.never_excuse, fix_sha=cluster.fix_sha
    )
    for batch in bulk.batches(chosen):
        Fingerprint.objects.filter(pk__in=batch).update(cluster=other, is_pinned=True)
    _follow(cluster)
    _follow(other)
    summary = f"Split {count(len(chosen), 'fingerprint')} off into cluster {other.pk}"
    return record(cluster, Kind.SPLIT, summary, by, other=other.pk, pinned=[pk for pk in chosen if own[pk]])


def undo_split(action: TriageAction, cluster: Cluster) -> None:
    other = Cluster.objects.get(pk=action.before["other"])
    take(other)
    other.fingerprints.exclude(pk__in=action.before["pinned"]).update(is_pinned=False)
    merge_clusters(cluster, other)
    _follow(cluster)


def _follow(cluster: Cluster) -> None:
    update_titles(cluster.repository, [cluster.pk])
    tell_pulls(cluster)
