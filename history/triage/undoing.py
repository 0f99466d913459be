"""Taking an action back."""

from collections.abc import Callable
from typing import Any

from django.db import transaction
from django.utils import timezone

from history.models import TriageAction
from history.store.rows import lock_repository, update_changed
from history.triage.actions import Kind, TriageError, lock_and_refresh
from history.triage.clusters import undo_merge, undo_split
from history.triage.fields import undo_field
from history.triage.joining import undo_join
from history.triage.keeping_apart import undo_keep_apart
from history.triage.quarantines import undo_quarantine_or_release

# Every other kind sets one field.
_UNDO_FUNCTIONS: dict[str, Callable[[TriageAction, Any], None]] = {
    Kind.MERGE: undo_merge,
    Kind.SPLIT: undo_split,
    Kind.JOIN: undo_join,
    Kind.KEEP_APART: undo_keep_apart,
    Kind.QUARANTINE: undo_quarantine_or_release,
    Kind.RELEASE: undo_quarantine_or_release,
}
# These change which failures a test or cluster has, so other actions on it depend on their order.
_STRUCTURAL_KINDS = {Kind.MERGE, Kind.SPLIT, Kind.JOIN}
_QUARANTINE_KINDS = {Kind.QUARANTINE, Kind.RELEASE}


@transaction.atomic
def undo(action: TriageAction, *, by: str) -> TriageAction:
    """Undo an action. It stays on record, with who undid it and when."""
    lock_repository(action.repository_id)
    action.refresh_from_db()
    if action.undone_at:
        raise TriageError(f"{action.undone_by} has already undone this.")
    later_actions = action.repository.triage_actions.filter(pk__gt=action.pk, undone_at=None)
    for later in later_actions.order_by("-pk"):
        if _must_be_undone_first(later, action):
            raise TriageError(f"Undo this later action by {later.by} first: {later.summary}.")

    subject = action.test or action.cluster
    assert subject
    lock_and_refresh(subject)
    undo_function = _UNDO_FUNCTIONS.get(action.kind, undo_field)
    undo_function(action, subject)
    update_changed(action, undone_by=by, undone_at=timezone.now())
    return action


def _must_be_undone_first(later: TriageAction, action: TriageAction) -> bool:
    if _subjects_of(later).isdisjoint(_subjects_of(action)):
        return False
    kinds = {later.kind, action.kind}
    return later.kind == action.kind or kinds <= _QUARANTINE_KINDS or bool(kinds & _STRUCTURAL_KINDS)


def _subjects_of(action: TriageAction) -> set[tuple[str, int | None]]:
    """Return the tests or clusters that an action changed. A merge, split or join changes two."""
    model = "test" if action.test_id else "cluster"
    subjects = {(model, action.test_id or action.cluster_id)}
    if "other" in action.before:
        subjects.add((model, action.before["other"]))
    return subjects
