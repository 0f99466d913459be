"""Joining a renamed test to its old history."""

from django.db import transaction

from analysis.stats.enums import State
from history.models import Test, TriageAction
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


@transaction.atomic
def join(test: Test, old: Test, *, by: str) -> TriageAction:
    """Record that `old` is an earlier name of `test`, which takes over its history, notes and quarantines."""
    if test.repository_id != old.repository_id:
        raise TriageError("Those tests are in different repositories.")
    if test.pk == old.pk:
        raise TriageError("A test can't be joined to itself.")
    lock_and_refresh(test)
    lock_and_refresh(old)
    before = {
        "other": old.pk,
        "fields": field_values(test, TRIAGE_FIELDS),
        "aliases": list(old.aliases.values_list("pk", flat=True)),
        "quarantines": list(old.quarantines.values_list("pk", flat=True)),
    }
    old.aliases.update(joined_to=test)  # so that `joined_to` always leads straight to the current name
    old.quarantines.update(test=test)
    old.failure_modes.all().delete()
    update_changed(old, joined_to=test, state=State.HEALTHY, state_since=None, recheck_in=None)
    update_changed(test, **test.combined_triage(old))
    queue_new_verdicts(test)
    queue_comment_updates(test)
    return record_action(test, Kind.JOIN, f"Joined its old name {old.name} to it", by, **before)


def undo_join(action: TriageAction, test: Test) -> None:
    before = action.before
    old = Test.objects.get(pk=before["other"])
    queue_comment_updates(test)  # first, while the old name's failures still count as this test's
    test.aliases.filter(pk__in=before["aliases"]).update(joined_to=old)
    test.quarantines.filter(pk__in=before["quarantines"]).update(test=old)
    update_changed(old, joined_to=None)
    update_changed(test, **before["fields"])
    queue_new_verdicts(test)
    queue_new_verdicts(old)
