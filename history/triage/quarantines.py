"""In quarantine, a test's known flakes block nothing for a while. Any other failure of it still does."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from analysis.stats.enums import State
from analysis.wording import count
from history.expressions import Among
from history.models import FailureMode, Fingerprint, Quarantine, Repository, Test, TriageAction
from history.store.rows import update_changed
from history.triage.actions import (
    Kind,
    TriageError,
    clean_text,
    failures_of,
    field_values,
    lock_and_refresh,
    queue_comment_updates,
    record_action,
)

LONGEST_DAYS = 366  # a quarantine that nobody ever has to look at again is a deleted test
LONGEST_OWNER = 200
LONGEST_REASON = 2000
NEW_WAYS_SHOWN = 3


class NewWay(NamedTuple):
    """A way in which a test has failed since it was quarantined, and which isn't covered."""

    mode: FailureMode  # with its fingerprint loaded
    flake: Fingerprint | None  # what `extend_quarantine` takes to cover it; None if it can't be covered


@dataclass(frozen=True)
class QuarantineEntry:
    quarantine: Quarantine  # loaded `with_coverage`
    is_overdue: bool  # it has expired and the flake isn't resolved, so the flake blocks again
    new_ways: Sequence[NewWay] = ()


def quarantine_list(repository: Repository) -> list[QuarantineEntry]:
    """Return the quarantines that haven't been released, the first to expire first."""
    quarantines = Quarantine.objects.filter(test__repository=repository, released_at=None)
    quarantines = quarantines.with_coverage().order_by("expires_at", "pk")
    new_ways = find_new_ways(list(quarantines))
    entries = []
    for unreleased in quarantines:
        entries.append(QuarantineEntry(unreleased, unreleased.is_overdue, new_ways[unreleased.test_id]))
    return entries


def current_quarantine(test: Test) -> Quarantine | None:
    """Return the one that hasn't been released, though it may be overdue or suspended."""
    return test.quarantines.filter(released_at=None).with_coverage().order_by("expires_at").last()


def find_new_ways(quarantines: Sequence[Quarantine]) -> defaultdict[int, list[NewWay]]:
    """Return the latest new ways of failing of these quarantines' tests, by test id.

    They must be loaded `with_coverage`.
    """
    new_ways: defaultdict[int, list[NewWay]] = defaultdict(list)
    quarantines = [unreleased for unreleased in quarantines if not unreleased.is_suspended]
    if not quarantines:
        return new_ways
    by_test = {}
    covered_ids: defaultdict[int, set[int]] = defaultdict(set)
    for unreleased in quarantines:  # a test that release 0.1.0 joined may have two
        by_test[unreleased.test_id] = unreleased
        covered_ids[unreleased.test_id].update(covered.pk for covered in unreleased.fingerprints.all())

    since = min(unreleased.created_at for unreleased in quarantines)
    modes = FailureMode.objects.filter(Among("test", by_test), last_at__gte=since)
    for mode in modes.select_related("fingerprint").order_by("-last_at"):
        unreleased = by_test[mode.test_id]
        is_new = (
            mode.last_at >= unreleased.created_at and not mode.fingerprint_ids & covered_ids[mode.test_id]
        )
        if is_new and len(new_ways[mode.test_id]) < NEW_WAYS_SHOWN:
            new_ways[mode.test_id].append(NewWay(mode, _flake_to_add(unreleased.test, mode)))
    return new_ways


def _flake_to_add(test: Test, mode: FailureMode) -> Fingerprint | None:
    if mode.state != State.FLAKY or test.never_excuse:
        return None
    return quarantinable_fingerprints(test).filter(Among("pk", mode.fingerprint_ids)).first()


def quarantinable_fingerprints(test: Test) -> QuerySet[Fingerprint]:
    """Return the fingerprints of the test's proven flakes that aren't generic, resolved or never excused."""
    # Anyone can open a pull request from a fork and stage a flake in it.
    is_trusted = Q(job__attempt__run__is_fork=False) | Q(job__attempt__run__pull__merged_at__isnull=False)
    proven_flakes = failures_of(test).filter(is_trusted, evidence__isnull=False)
    barred_ids = set()
    for mode in test.failure_modes.filter(Q(state=State.RESOLVED) | Q(is_never_excused=True)):
        barred_ids |= mode.fingerprint_ids
    return (
        Fingerprint.objects.filter(pk__in=proven_flakes.values("fingerprint"), is_generic=False)
        .exclude(cluster__never_excuse=True)
        .exclude(Among("pk", barred_ids))
        .order_by("pk")
    )


def quarantinable_flakes(test: Test) -> dict[Fingerprint, set[int]]:
    """Return one of the `quarantinable_fingerprints` for each failure mode, with the ids of all the mode's.

    One is enough, since a quarantine also covers the failures that match it.
    """
    modes = [mode.fingerprint_ids for mode in test.failure_modes.all()]
    flakes = {}
    listed_ids: set[int] = set()
    for fingerprint in quarantinable_fingerprints(test).defer("features"):
        if fingerprint.pk not in listed_ids:
            flakes[fingerprint] = next((ids for ids in modes if fingerprint.pk in ids), {fingerprint.pk})
            listed_ids |= flakes[fingerprint]
    return flakes


@transaction.atomic
def quarantine(
    test: Test,
    *,
    owner: str,
    reason: str,
    expires_at: datetime,
    by: str,
    fingerprint_ids: Iterable[int] | None = None,
) -> TriageAction:
    """Quarantine a test, replacing any quarantine that it has.

    Without `fingerprint_ids`, it covers all of the test's `quarantinable_flakes`.
    """
    owner = clean_text(owner, "owner", LONGEST_OWNER)
    reason = clean_text(reason, "reason", LONGEST_REASON)
    if not owner or not reason:
        raise TriageError("A quarantine needs an owner and a reason.")
    now = timezone.now()
    if not now < expires_at <= now + timedelta(days=LONGEST_DAYS):
        raise TriageError("A quarantine must expire in the future, and within a year.")
    lock_and_refresh(test)
    covered_ids = _fingerprints_to_cover(test, fingerprint_ids)
    created = Quarantine(test=test, owner=owner, reason=reason, by=by, expires_at=expires_at)
    replaced = current_quarantine(test)
    if replaced:
        # It has been in quarantine since then, and what has failed since is still a new way of failing.
        created.created_at = replaced.created_at
        created.by = replaced.by
    replaced_ids = _release_all(test, by)
    created.save()
    created.fingerprints.set(covered_ids)
    queue_comment_updates(test)
    covered = count(len(covered_ids), "way")
    verb = "Changed its quarantine to" if replaced else "Quarantined"
    summary = f"{verb} {covered} of flaking until {expires_at:%Y-%m-%d}, owned by {owner}"
    return record_action(test, Kind.QUARANTINE, summary, by, created=[created.pk], released=replaced_ids)


@transaction.atomic
def extend_quarantine(test: Test, fingerprint_ids: Iterable[int], *, by: str) -> TriageAction:
    """Make the test's quarantine cover more of its flakes. Its owner, reason and dates stay."""
    lock_and_refresh(test)
    old = current_quarantine(test)
    if old is None:
        raise TriageError("This test is not in quarantine.")
    old_ids = set(old.fingerprints.values_list("pk", flat=True))
    added_ids = _fingerprints_to_cover(test, fingerprint_ids) - old_ids
    if not added_ids:
        raise TriageError("Its quarantine covers that already.")

    # A copy takes its place, so that undoing needs no fingerprint, which a regrouping may replace.
    kept = field_values(old, ("owner", "reason", "by", "created_at", "expires_at", "is_expiry_noticed"))
    created = Quarantine.objects.create(test=test, **kept)
    created.fingerprints.set(old_ids | added_ids)
    update_changed(old, released_at=timezone.now(), released_by=by)
    queue_comment_updates(test)
    summary = f"Extended its quarantine to {count(len(added_ids), 'more way')} of flaking"
    return record_action(test, Kind.QUARANTINE, summary, by, created=[created.pk], released=[old.pk])


@transaction.atomic
def release(test: Test, *, by: str, quarantine_id: int | None = None) -> TriageAction:
    """`quarantine_id` is the quarantine that the person saw. If another has replaced it, nothing is done."""
    lock_and_refresh(test)
    current = current_quarantine(test)
    if current and quarantine_id and not test.quarantines.filter(pk=quarantine_id, released_at=None).exists():
        raise TriageError(
            "Nothing was released, because its quarantine has changed since you opened the page. "
            f"It is owned by {current.owner}, until {current.expires_at:%Y-%m-%d}. "
            "Press Release again to end that one."
        )
    released_ids = _release_all(test, by)
    if not released_ids:
        raise TriageError("This test is not in quarantine.")
    queue_comment_updates(test)
    summary = "Released it from quarantine"
    return record_action(test, Kind.RELEASE, summary, by, created=[], released=released_ids)


def undo_quarantine_or_release(action: TriageAction, test: Test) -> None:
    if action.before["released"] and test.state == State.RESOLVED:
        raise TriageError("The flake has been resolved since, so there is nothing to put back in quarantine.")
    test.quarantines.filter(pk__in=action.before["created"]).delete()
    test.quarantines.filter(pk__in=action.before["released"]).update(released_at=None, released_by="")
    queue_comment_updates(test)


def _fingerprints_to_cover(test: Test, chosen: Iterable[int] | None) -> set[int]:
    if test.never_excuse:
        raise TriageError('This test is marked "never excuse": lift that first.')
    allowed_ids = set(quarantinable_fingerprints(test).values_list("pk", flat=True))
    if not allowed_ids:
        raise TriageError(
            "This test has no known way of flaking to quarantine: what fails here may be a real bug."
        )
    if chosen is None:
        return {fingerprint.pk for fingerprint in quarantinable_flakes(test)}
    chosen_ids = set(chosen)
    if not chosen_ids:
        raise TriageError("Choose the ways of flaking to quarantine.")
    if not chosen_ids <= allowed_ids:
        raise TriageError("Only ways of failing that are known to be flakes of this test can be quarantined.")
    return chosen_ids


def _release_all(test: Test, by: str) -> list[int]:
    """Release the test's quarantines, and return their ids."""
    ids = list(test.quarantines.filter(released_at=None).values_list("pk", flat=True))
    test.quarantines.filter(pk__in=ids).update(released_at=timezone.now(), released_by=by)
    return ids
