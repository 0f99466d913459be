"""Joining a renamed test to its old history."""

from django.db import transaction

from analysis.stats.enums import State
from history.models import Test, TriageAction
from history.store.rows import update_changed
from history.triage.records import Kind, Refused, record, rejudge, take, tell_pulls

_INHERITED = ("note", "issue_url", "fix_sha", "never_excuse")


@transaction.atomic
def join(test: Test, old: Test, *, by: str) -> TriageAction:
    """`old` is an earlier name of `test`, which takes over its history and all that people said of it."""
    if test.repository_id != old.repository_id:
        raise Refused("Those tests are in different repositories.")
    if test.pk == old.pk:
        raise Refused("A test can't be joined to itself.")
    take(test)
    take(old)
    before = {
        "other": old.pk,
        "fields": {field: getattr(test, field) for field in _INHERITED},
        "aliases": list(old.aliases.values_list("pk", flat=True)),
        "quarantines": list(old.quarantines.values_list("pk", flat=True)),
    }
    old.aliases.update(joined_to=test)
    old.quarantines.update(test=test)
    old.failure_modes.all().delete()
    update_changed(old, joined_to=test, state=State.HEALTHY, state_since=None, recheck_in=None)
    inherited = {field: getattr(test, field) or getattr(old, field) for field in _INHERITED}
    inherited["note"] = "\n\n".join(filter(None, dict.fromkeys([test.note, old.note])))
    update_changed(test, **inherited)
    rejudge(test)
    tell_pulls(test)
    return record(test, Kind.JOIN, f"Joined its old name {old.name} to it", by, **before)


def undo_join(action: TriageAction, test: Test) -> None:
    before = action.before
    old = Test.objects.get(pk=before["other"])
    tell_pulls(test)
    test.aliases.filter(pk__in=before["aliases"]).update(joined_to=old)
    test.quarantines.filter(pk__in=before["quarantines"]).update(test=old)
    update_changed(old, joined_to=None)
    update_changed(test, **before["fields"])
    rejudge(test)
    rejudge(old)
