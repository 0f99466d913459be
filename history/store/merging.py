"""Merges two clusters, and remembers what belonged to each, so that a split can give it back.

- A cluster's address names one error, that of its `named_after`, and leads to the cluster that has it.
- A fix holds only for the fingerprints that it was named for.
- A name, a note and an issue are shown on the merged cluster, and `own_triage` says whose they are.
"""

from collections.abc import Sequence

from django.db.models import F, QuerySet

from history.models import Cluster
from history.store.rows import update_changed

OwnTriage = dict[str, str]  # a cluster's name, note and issue_url

_NOTE_SEPARATOR = "\n\n"


def merge_clusters(kept: Cluster, other: Cluster) -> None:
    """Move everything of `other` into `kept`, including what people wrote about it."""
    for cluster in (kept, other):
        update_changed(cluster, own_triage=_own_triage(cluster))
    combined = kept.combined_triage(other)
    have_different_fixes = kept.fix_sha != other.fix_sha
    if have_different_fixes:
        combined["fix_sha"] = ""
        for cluster in (kept, other):
            if cluster.fix_sha:
                cluster.fingerprints.update(fix_sha=cluster.fix_sha)

    other.fingerprints.update(cluster=kept)
    other.keys.update(cluster=kept)
    other.absorbed.update(merged_into=kept)
    update_changed(other, merged_into=kept, named_after_id=other.named_after_id or other.first_failure_id)
    update_changed(kept, name=kept.name or other.name, **combined)
    if have_different_fixes:
        gather_fixes(kept)
    if kept.never_excuse:
        kept.repository.pending_updates.create(is_everything=True)  # it covers more failures


def gather_fixes(cluster: Cluster) -> None:
    """If one fix holds for all of the cluster's fingerprints, store it on the cluster alone."""
    if not cluster.fix_sha:
        shas = set(cluster.fingerprints.values_list("fix_sha", flat=True).distinct())
        if len(shas) == 1:
            update_changed(cluster, fix_sha=shas.pop())
    if cluster.fix_sha:
        cluster.fingerprints.exclude(fix_sha="").update(fix_sha="")


def follow_moved_errors(clusters: QuerySet[Cluster]) -> None:
    """After failures have changed clusters, lead each merged cluster's address to where its error is."""
    named = clusters.exclude(named_after=None).annotate(holder_id=F("named_after__fingerprint__cluster"))
    for cluster in named:
        if cluster.merged_into_id:
            update_changed(cluster, merged_into_id=cluster.holder_id)
        elif cluster.holder_id != cluster.pk:  # regrouping has made its error one with another cluster's
            update_changed(cluster, named_after_id=None)


def divide_triage(cluster: Cluster, other: Cluster) -> None:
    """Give `other`, which has just left `cluster`, what people wrote about it and those merged into it."""
    staying = [cluster.own_triage, *_triage_of_absorbed(cluster)]
    leaving = [other.own_triage, *_triage_of_absorbed(other)]
    remaining = _without(cluster, theirs=leaving, ours=staying)
    if cluster.issue_url and not remaining["issue_url"]:
        remaining["issue_url"] = _first_issue(staying)
    update_changed(cluster, **remaining)
    name = other.own_triage.get("name", "")
    update_changed(other, name=name, note=_all_notes(leaving), issue_url=_first_issue(leaving))


def _own_triage(cluster: Cluster) -> OwnTriage:
    return _without(cluster, theirs=_triage_of_absorbed(cluster), ours=[cluster.own_triage])


def _triage_of_absorbed(cluster: Cluster) -> list[OwnTriage]:
    return list(cluster.absorbed.order_by("pk").values_list("own_triage", flat=True))


def _without(cluster: Cluster, *, theirs: Sequence[OwnTriage], ours: Sequence[OwnTriage]) -> OwnTriage:
    """Return the cluster's name, note and issue, less what is only in `theirs`."""
    remaining = {"name": cluster.name, "note": cluster.note, "issue_url": cluster.issue_url}
    for field in ("name", "issue_url"):
        if remaining[field] in _values(theirs, field) and remaining[field] not in _values(ours, field):
            remaining[field] = ""
    our_notes = _padded(_all_notes(ours))
    for note in _values(theirs, "note"):
        if _padded(note) not in our_notes:
            remaining["note"] = _padded(remaining["note"]).replace(_padded(note), _NOTE_SEPARATOR).strip()
    return remaining


def _all_notes(parts: Sequence[OwnTriage]) -> str:
    return _NOTE_SEPARATOR.join(_values(parts, "note"))


def _first_issue(parts: Sequence[OwnTriage]) -> str:
    urls = _values(parts, "issue_url")
    return urls[0] if urls else ""


def _values(parts: Sequence[OwnTriage], field: str) -> list[str]:
    """Return the different values that these have for a field, in order. Empty ones are left out."""
    values = []
    for part in parts:
        if part.get(field) and part[field] not in values:
            values.append(part[field])
    return values


def _padded(note: str) -> str:
    """With a separator on each side, a note is found in another only as whole paragraphs."""
    return f"{_NOTE_SEPARATOR}{note}{_NOTE_SEPARATOR}"
