"""Merging and splitting clusters. Neither changes a fingerprint, so neither can excuse a failure.

`history.store.merging` says what follows an error from one cluster to another.
"""

from collections.abc import Collection, Iterable
from typing import Any

from django.db import transaction
from django.db.models import Max, Min, QuerySet

from analysis.grouping import Signature, compute_signature
from analysis.grouping.clusters import assign_clusters
from analysis.wording import count
from history import bulk
from history.cluster_titles import update_titles
from history.expressions import Among
from history.models import Cluster, Failure, Fingerprint, TriageAction
from history.store.merging import divide_triage, follow_moved_errors, gather_fixes, merge_clusters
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
    restore_fields,
)

_MERGED_FIELDS = ("name", "own_triage", *TRIAGE_FIELDS)


@transaction.atomic
def merge(cluster: Cluster, other: Cluster, *, by: str) -> TriageAction:
    """Move `other` into `cluster`, which keeps its label. From then on, the other's id leads to `cluster`."""
    if cluster.repository_id != other.repository_id:
        raise TriageError("Those clusters are in different repositories.")
    if cluster.pk == other.pk:
        raise TriageError("A cluster can't be merged with itself.")
    for half in (cluster, other):
        lock_and_refresh(half)
        _keep_title(half)
    before = {
        "other": other.pk,
        "fields": field_values(cluster, _MERGED_FIELDS),
        "fingerprints": list(other.fingerprints.values_list("pk", flat=True)),
        "keys": list(other.keys.values_list("key", flat=True)),
        "absorbed": list(other.absorbed.values_list("pk", flat=True)),
        "newest": cluster.repository.fingerprints.aggregate(pk=Max("pk"))["pk"] or 0,
    }
    name = cluster.name
    merge_clusters(cluster, other)
    update_changed(cluster, name=name)  # the other's name must not replace its title
    _update_title_and_comments(cluster)
    summary = f"Merged cluster {other.pk}, “{other.label}”, into it"
    became = field_values(cluster, _MERGED_FIELDS)
    return record_action(cluster, Kind.MERGE, summary, by, became=became, **before)


def undo_merge(action: TriageAction, cluster: Cluster) -> None:
    before = action.before
    other = Cluster.objects.get(pk=before["other"])
    if other.merged_into_id != cluster.pk:
        raise TriageError(f"The error of cluster {other.pk} is not in this cluster any more.")
    fingerprint_ids, keys = _belonging_to_merged_cluster(cluster, before)
    cluster.absorbed.filter(pk__in=before["absorbed"]).update(merged_into=other)
    _move_out(cluster, other, fingerprint_ids, keys)
    restore_fields(cluster, before["fields"], before["became"])
    _finish_parting(cluster, other)
    for half in (cluster, other):
        if before["became"]["never_excuse"] or before["became"]["fix_sha"] or half.fix_sha:
            queue_new_verdicts(half)


def _belonging_to_merged_cluster(cluster: Cluster, before: dict[str, Any]) -> tuple[set[int], set[str]]:
    """Return the fingerprint ids and keys that the merged cluster brought, or has attracted since."""
    fingerprint_ids = set(before["fingerprints"])
    keys = set(before["keys"])
    for fingerprint_id, signature in _signatures(
        cluster.fingerprints.filter(pk__gt=before["newest"])
    ).items():
        if keys.intersection(signature.cluster_keys):
            fingerprint_ids.add(fingerprint_id)
            keys.update(signature.cluster_keys)
    return fingerprint_ids, keys


def note_replacement(old: Fingerprint, new: Fingerprint, keys: Iterable[str]) -> None:
    """Record that regrouping replaced `old` with `new`, so that undoing an action reaches it too."""
    actions = TriageAction.objects.filter(
        repository=old.repository_id, undone_at=None, kind__in=[Kind.MERGE, Kind.SPLIT, Kind.FIX_SHA]
    )
    for action in actions:
        before = action.before
        if old.pk in before.get("fingerprints", ()):
            before["fingerprints"] = sorted(set(before["fingerprints"]) | {new.pk})
            before["keys"] = sorted(set(before["keys"]).union(keys))
            action.save(update_fields=["before"])
        for fingerprint_ids in [before.get("pinned", []), *before.get("partial_fixes", {}).values()]:
            if old.pk in fingerprint_ids and new.pk not in fingerprint_ids:
                fingerprint_ids.append(new.pk)
                action.save(update_fields=["before"])


@transaction.atomic
def split(cluster: Cluster, fingerprint_ids: Iterable[int], *, by: str) -> TriageAction:
    """Part some fingerprints from the rest for good. The other cluster's id is in `before["other"]`.

    The half with the error that the cluster is named after stays. The other half goes back to a cluster
    that was merged in, if it has that one's error, and otherwise to a new one.
    """
    lock_and_refresh(cluster)
    chosen_ids = set(fingerprint_ids)
    all_ids = set(cluster.fingerprints.values_list("pk", flat=True))
    if not chosen_ids:
        raise TriageError("Choose the ways of failing to split off.")
    if not chosen_ids <= all_ids:
        raise TriageError("Some of those ways of failing are not in this cluster any more.")
    if chosen_ids == all_ids:
        raise TriageError("At least one way of failing must stay in the cluster.")

    _keep_title(cluster)
    chosen_stay = cluster.named_after is not None and cluster.named_after.fingerprint_id in chosen_ids
    leaving_ids = chosen_ids
    leaving_keys = _keys_to_go_with(cluster, chosen_ids)
    if chosen_stay:
        leaving_ids = all_ids - chosen_ids
        leaving_keys = set(cluster.keys.values_list("key", flat=True)) - leaving_keys
    merged_in = cluster.absorbed.filter(Among("named_after__fingerprint", leaving_ids)).order_by("pk").first()
    other = merged_in or cluster.repository.clusters.create(title=cluster.title)

    chosen = cluster.fingerprints.filter(Among("pk", chosen_ids))
    before = {
        "other": other.pk,
        "chosen_stay": chosen_stay,
        "pinned": list(chosen.filter(is_pinned=True).values_list("pk", flat=True)),
        "fields": field_values(cluster, _MERGED_FIELDS),
        "other_fields": field_values(other, _MERGED_FIELDS),
    }
    chosen.update(is_pinned=True)
    _move_out(cluster, other, leaving_ids, leaving_keys)
    divide_triage(cluster, other)
    # Both halves keep the fields that bear on verdicts.
    update_changed(other, never_excuse=cluster.never_excuse, fix_sha=cluster.fix_sha)
    _finish_parting(cluster, other)

    other.refresh_from_db()
    before["became"] = [field_values(half, _MERGED_FIELDS) for half in (cluster, other)]
    ways = count(len(leaving_ids), "way")
    summary = f"Split {ways} of failing off into cluster {other.pk}, “{other.label}”"
    return record_action(cluster, Kind.SPLIT, summary, by, **before)


def undo_split(action: TriageAction, cluster: Cluster) -> None:
    before = action.before
    other = Cluster.objects.get(pk=before["other"])
    lock_and_refresh(other)
    chosen_half = cluster if before.get("chosen_stay") else other
    chosen_half.fingerprints.exclude(Among("pk", before["pinned"])).update(is_pinned=False)
    # An automatic merge may have changed a half since, and what that brought must stay.
    is_unchanged = before.get("became") == [field_values(half, _MERGED_FIELDS) for half in (cluster, other)]
    merge_clusters(cluster, other)
    if is_unchanged:
        update_changed(cluster, **before["fields"])
        update_changed(other, **before["other_fields"])
    _update_title_and_comments(cluster)


def _keep_title(cluster: Cluster) -> None:
    """Name the cluster for good after the error that is in its title."""
    update_titles(cluster.repository, [cluster.pk])
    cluster.refresh_from_db()
    update_changed(cluster, named_after_id=cluster.named_after_id or cluster.first_failure_id)


def _keys_to_go_with(cluster: Cluster, chosen_ids: set[int]) -> set[str]:
    """Return the keys of those chosen fingerprints that only a merge had put with the rest.

    The keys of any other stay with the rest, or the next error like it would merge the halves again.
    """
    if not cluster.absorbed.exists():
        return set()
    signatures = _signatures(cluster.fingerprints.all())
    group_of = assign_clusters(list(signatures.values()))
    groups_of_the_rest = set()
    for fingerprint_id, signature in signatures.items():
        if fingerprint_id not in chosen_ids:
            groups_of_the_rest.add(group_of[signature.fingerprint])
    keys: set[str] = set()
    for signature in signatures.values():
        if group_of[signature.fingerprint] not in groups_of_the_rest:
            keys.update(signature.cluster_keys)
    return keys


def _signatures(fingerprints: QuerySet[Fingerprint]) -> dict[int, Signature]:
    """Return the signature of one failure of each, by fingerprint id, the oldest fingerprint first."""
    failure_ids = fingerprints.annotate(failure_id=Min("failures")).values("failure_id")
    failures = Failure.objects.filter(pk__in=failure_ids).select_related("test").order_by("fingerprint_id")
    return {failure.fingerprint_id: compute_signature(failure.as_read) for failure in failures.iterator()}


def _move_out(cluster: Cluster, other: Cluster, fingerprint_ids: set[int], keys: Collection[str]) -> None:
    """Move fingerprints and keys to `other`. The addresses of merged clusters follow their errors."""
    cluster.fingerprints.filter(Among("pk", fingerprint_ids)).update(cluster=other)
    for batch in bulk.batches(keys):
        cluster.keys.filter(key__in=batch).update(cluster=other)
    update_changed(other, merged_into=None)
    follow_moved_errors(Cluster.objects.filter(merged_into__in=[cluster, other]))


def _finish_parting(cluster: Cluster, other: Cluster) -> None:
    _move_issues([cluster, other])
    for half in (cluster, other):
        gather_fixes(half)
        _update_title_and_comments(half)


def _move_issues(halves: list[Cluster]) -> None:
    """Give each GitHub issue of ours, and the link to it, to the half that has its flake."""
    issues = halves[0].repository.issues.select_related("cluster").order_by("pk")
    own_issues = {half: list(issues.filter(key__in=half.fingerprints.values("key"))) for half in halves}
    for half, other_half in (halves, halves[::-1]):
        for issue in own_issues[half]:
            if (issue.cluster.merged_into_id or issue.cluster_id) != half.pk:
                update_changed(issue, cluster=half)
            if issue.url and other_half.issue_url == issue.url:
                update_changed(other_half, issue_url="")
    for half in halves:
        for issue in own_issues[half]:
            if not half.issue_url and issue.state != issue.State.GONE:
                update_changed(half, issue_url=issue.url)


def _update_title_and_comments(cluster: Cluster) -> None:
    update_titles(cluster.repository, [cluster.pk])
    queue_comment_updates(cluster)
