"""Taking an action back."""

from collections.abc import Callable
from typing import Any

from django.db import transaction
from django.utils import timezone

from history.models import TriageAction
from history.store.rows import lock_repository, update_changed
from history.triage.clusters import undo_merge, undo_split
from history.triage.fields import undo_field
from history.triage.joining import undo_join
from history.triage.quarantines import undo_quarantine
from history.triage.records import Kind, Refused, take

_UNDO: dict[str, Callable[[TriageAction, Any], None]] = {
    Kind.MERGE: undo_merge,
    Kind.SPLIT: undo_split,
    Kind.JOIN: undo_join,
    Kind.QUARANTINE: undo_quarantine,
    Kind.RELEASE: undo_quarantine,
}
# These change what a test or cluster is, so no action on it can be undone across one.
_RESHAPING = {Kind.MERGE, Kind.SPLIT, Kind.JOIN}


@transaction.atomic
def undo(action: TriageAction, *, by: str) -> TriageAction:
    """The action stays on record, with who undid it and when."""
    lock_repository(action.repository_id)
    action.refresh_from_db()
    if action.undone_at:
        raise Refused(f"{action.undone_by} has already undone this.")
    standing = action.repository.triage_actions.filter(pk__gt=action.pk, undone_at=None).order_by("-pk")
    if later := next((each for each in standing if _stands_in_the_way(each, action)), None):
        raise Refused(f"Undo this later action by {later.by} first: {later.summary}.")
    subject = action.test or action.cluster
    assert subject
    take(subject)
    _UNDO.get(action.kind, undo_field)(action, subject)
    update_changed(action, undone_by=by, undone_at=timezone.now())
    return action


def _stands_in_the_way(later: TriageAction, action: TriageAction) -> bool:
    is_related = _UNDO.get(later.kind, later.kind) == _UNDO.get(action.kind, action.kind)
    return bool(_concerns(later) & _concerns(action)) and (
        is_related or not _RESHAPING.isdisjoint((later.kind, action.kind))
    )


def _concerns(action: TriageAction) -> set[tuple[bool, int]]:
    ids = (action.test_id, action.cluster_id, action.before.get("other"))
    return {(action.test_id is None, pk) for pk in ids if pk}
