"""Joining a renamed test to its old history."""

from collections.abc import Collection

from django.db import transaction

from analysis.stats.enums import State
from history.matching.code import DiffLoader
from history.matching.renames import RenameFinder
from history.models import Repository, Test, TriageAction
from history.store.rows import lock_repository, update_changed
from history.timelines.runs import RunLoader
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
from history.triage.joined_quarantines import move_quarantines, restore_quarantines

BY_FLAKEBOARD = "Flakeboard"


@transaction.atomic
def join(test: Test, old: Test, *, by: str, renamed_in: str = "") -> TriageAction:
    """Record that `old` is an earlier name of `test`, which takes over its history, notes and quarantines.

    `renamed_in` is the SHA of the commit that renamed it, if we know.
    """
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
        **move_quarantines(test, old, by),
    }
    old.aliases.update(joined_to=test)  # so that `joined_to` always leads straight to the current name
    old.failure_modes.all().delete()
    update_changed(old, joined_to=test, state=State.HEALTHY, state_since=None, recheck_in=None)
    update_changed(test, **test.combined_triage(old))
    queue_new_verdicts(test)
    queue_comment_updates(test)
    summary = f"Joined its old name {old.name} to it"
    if renamed_in:
        summary += f", since commit {renamed_in[:7]} renamed it"
    if before["created"]:
        summary += "; their quarantines are one, with the earlier expiry"
    return record_action(test, Kind.JOIN, summary, by, **before)


def join_renamed_tests(repository: Repository, test_ids: Collection[int]) -> None:
    """Join each of these tests with the names that commits on the default branch have given it, or taken."""
    finder = RenameFinder(DiffLoader(RunLoader(repository)))
    for rename in finder.landed_renames(test_ids):
        with transaction.atomic():
            lock_repository(repository.pk)
            # An earlier rename, or a person, may have joined either of them by now.
            old = repository.tests.resolve(rename.old.pk)
            new = repository.tests.resolve(rename.new.pk)
            if old and new and old != new:
                join(new, old, by=BY_FLAKEBOARD, renamed_in=rename.sha)


def undo_join(action: TriageAction, test: Test) -> None:
    before = action.before
    old = Test.objects.get(pk=before["other"])
    queue_comment_updates(test)  # first, while the old name's failures still count as this test's
    test.aliases.filter(pk__in=before["aliases"]).update(joined_to=old)
    restore_quarantines(test, old, before, action.at)
    update_changed(old, joined_to=None)
    update_changed(test, **before["fields"])
    queue_new_verdicts(test)
    queue_new_verdicts(old)
