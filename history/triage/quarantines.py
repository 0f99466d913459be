"""Quarantine: a test's known ways of flaking block nothing for a while. Any other failure still does."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from analysis.stats.enums import State
from analysis.wording import count
from history.models import Fingerprint, Quarantine, Repository, Test, TriageAction
from history.triage.records import Kind, Refused, clean_text, failures_of, record, take, tell_pulls

LONGEST_DAYS = 366  # a quarantine that nobody ever has to look at again is a deleted test
LONGEST_OWNER = 200
LONGEST_REASON = 2000


@dataclass(frozen=True)
class Quarantined:
    quarantine: Quarantine  # with its test and fingerprints loaded
    is_overdue: bool  # it has expired and the flake isn't resolved, so the flake blocks again


def quarantine_list(repository: Repository) -> list[Quarantined]:
    """All that aren't released, the first to expire first."""
    held = Quarantine.objects.filter(test__repository=repository, released_at=None).order_by(
        "expires_at", "pk"
    )
    now = timezone.now()
    return [
        Quarantined(each, each.expires_at <= now)
        for each in held.select_related("test").prefetch_related("fingerprints")
    ]


def known_ways(test: Test) -> QuerySet[Fingerprint]:
    """What can be quarantined: specific, unresolved, and with evidence from outside unmerged forks."""
    run = "job__attempt__run__"
    evidence = failures_of(test).filter(
        Q(**{f"{run}is_fork": False}) | Q(**{f"{run}pull__merged_at__isnull": False}), evidence__isnull=False
    )
    return (
        Fingerprint.objects.filter(pk__in=evidence.values("fingerprint"), is_generic=False)
        .exclude(cluster__never_excuse=True)
        .exclude(pk__in=test.failure_modes.filter(state=State.RESOLVED).values("fingerprint"))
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
    """Without `fingerprint_ids`, all its `known_ways`. It replaces any quarantine that the test has."""
    owner, reason = clean_text(owner, "owner", LONGEST_OWNER), clean_text(reason, "reason", LONGEST_REASON)
    if not (owner and reason):
        raise Refused("A quarantine needs an owner and a reason.")
    if not timezone.now() < expires_at <= timezone.now() + timedelta(days=LONGEST_DAYS):
        raise Refused("A quarantine must expire in the future, and within a year.")
    take(test)
    ways = _chosen_ways(test, fingerprint_ids)
    replaced = _release(test, by)
    held = Quarantine.objects.create(test=test, owner=owner, reason=reason, by=by, expires_at=expires_at)
    held.fingerprints.set(ways)
    tell_pulls(test)
    summary = (
        f"Quarantined {count(len(ways), 'way')} of flaking until {expires_at:%Y-%m-%d}, owned by {owner}"
    )
    return record(test, Kind.QUARANTINE, summary, by, created=[held.pk], released=replaced)


@transaction.atomic
def release(test: Test, *, by: str) -> TriageAction:
    take(test)
    if not (released := _release(test, by)):
        raise Refused("This test is not in quarantine.")
    tell_pulls(test)
    return record(test, Kind.RELEASE, "Released it from quarantine", by, created=[], released=released)


def undo_quarantine(action: TriageAction, test: Test) -> None:
    """Undoes a release too."""
    if action.before["released"] and test.state == State.RESOLVED:
        raise Refused("The flake has been resolved since, so there is nothing to put back in quarantine.")
    test.quarantines.filter(pk__in=action.before["created"]).delete()
    test.quarantines.filter(pk__in=action.before["released"]).update(released_at=None, released_by="")
    tell_pulls(test)


def _chosen_ways(test: Test, fingerprint_ids: Iterable[int] | None) -> set[int]:
    if test.never_excuse:
        raise Refused('This test is marked "never excuse": lift that first.')
    known = set(known_ways(test).values_list("pk", flat=True))
    if not known:
        raise Refused(
            "This test has no known way of flaking to quarantine: what fails here may be a real bug."
        )
    chosen = known if fingerprint_ids is None else set(fingerprint_ids)
    if not chosen:
        raise Refused("Choose the ways of flaking to quarantine.")
    if not chosen <= known:
        raise Refused("Only ways of failing that are known to be flakes of this test can be quarantined.")
    return chosen


def _release(test: Test, by: str) -> list[int]:
    held = list(test.quarantines.filter(released_at=None).values_list("pk", flat=True))
    test.quarantines.filter(pk__in=held).update(released_at=timezone.now(), released_by=by)
    return held
