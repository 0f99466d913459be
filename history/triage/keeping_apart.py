"""Undoing a match: a person says that a failure is not the one that we took it for."""

from django.db import transaction

from analysis.matching import MatchKind
from history.models import Test, TriageAction
from history.triage.actions import (
    Kind,
    TriageError,
    failures_of,
    lock_and_refresh,
    queue_comment_updates,
    queue_new_verdicts,
    record_action,
)


@transaction.atomic
def keep_apart(test: Test, failure_id: int, *, by: str) -> TriageAction:
    """Make a failure in one of the test's `FailureMode.matches`, and those like it, a mode of their own.

    The action is the only record, and `history.matching.loading` reads it. It names a failure and not a
    fingerprint, so it holds after a regrouping.
    """
    lock_and_refresh(test)
    kinds = {}
    for mode in test.failure_modes.all():
        for matched_id, kind, _earlier_id in mode.matches:
            kinds[matched_id] = kind
    failure = failures_of(test).filter(pk=failure_id).select_related("fingerprint").first()
    if failure is None or failure_id not in kinds:
        raise TriageError("That failure isn't matched with another way of failing.")
    queue_new_verdicts(test)
    queue_comment_updates(test)
    is_whole_location = kinds[failure_id] != MatchKind.VALUES
    summary = f"Kept apart as its own way of failing: {failure.fingerprint.title}"
    return record_action(
        test, Kind.KEEP_APART, summary, by, failure=failure_id, is_whole_location=is_whole_location
    )


def undo_keep_apart(action: TriageAction, test: Test) -> None:
    queue_new_verdicts(test)
    queue_comment_updates(test)
