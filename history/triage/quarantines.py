"""In quarantine, a test's known flakes block nothing for a while. Any other failure of it still does."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from analysis.stats.enums import State
from analysis.wording import count
from history.models import Fingerprint, Quarantine, Repository, Test, TriageAction
from history.triage.actions import (
    Kind,
    TriageError,
    clean_text,
    failures_of,
    lock_and_refresh,
    queue_comment_updates,
    record_action,
)

LONGEST_DAYS = 366  # a quarantine that nobody ever has to look at again is a deleted test
LONGEST_OWNER = 200
LONGEST_REASON = 2000


@dataclass(frozen=True)
class QuarantineEntry:
    quarantine: Quarantine  # with its test and fingerprints loaded
    is_overdue: bool  # it has expired and the flake isn't resolved, so the flake blocks again


def quarantine_list(repository: Repository) -> list[QuarantineEntry]:
    """Return the quarantines that haven't been released, the first to expire first."""
    quarantines = Quarantine.objects.filter(test__repository=repository, released_at=None)
    quarantines = quarantines.select_related("test").prefetch_related("fingerprints")
    now = timezone.now()
    entries = []
    for unreleased in quarantines.order_by("expires_at", "pk"):
        entries.append(QuarantineEntry(unreleased, is_overdue=unreleased.expires_at <= now))
    return entries


def quarantinable_fingerprints(test: Test) -> QuerySet[Fingerprint]:
    """Return the fingerprints of the test's proven flakes that are neither generic nor resolved."""
    # Anyone can open a pull request from a fork and stage a flake in it.
    is_trusted = Q(job__attempt__run__is_fork=False) | Q(job__attempt__run__pull__merged_at__isnull=False)
    proven_flakes = failures_of(test).filter(is_trusted, evidence__isnull=False)
    resolved = test.failure_modes.filter(state=State.RESOLVED)
    return (
        Fingerprint.objects.filter(pk__in=proven_flakes.values("fingerprint"), is_generic=False)
        .exclude(cluster__never_excuse=True)
        .exclude(pk__in=resolved.values("fingerprint"))
        .order_by("pk")
    )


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

    Without `fingerprint_ids`, it covers all of the test's `quarantinable_fingerprints`.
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
    replaced_ids = _release_all(test, by)
    created = Quarantine.objects.create(test=test, owner=owner, reason=reason, by=by, expires_at=expires_at)
    created.fingerprints.set(covered_ids)
    queue_comment_updates(test)
    covered = count(len(covered_ids), "way")
    summary = f"Quarantined {covered} of flaking until {expires_at:%Y-%m-%d}, owned by {owner}"
    return record_action(test, Kind.QUARANTINE, summary, by, created=[created.pk], released=replaced_ids)


@transaction.atomic
def release(test: Test, *, by: str) -> TriageAction:
    lock_and_refresh(test)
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
        return allowed_ids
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
