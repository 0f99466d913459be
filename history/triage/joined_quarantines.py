"""A test has one quarantine at most. This keeps it so through a join, and gives each test its own back."""

from datetime import datetime
from operator import attrgetter
from typing import Any

from django.db.models import Q
from django.utils import timezone

from history.models import Quarantine, Test
from history.store.rows import update_changed


def move_quarantines(test: Test, old: Test, by: str) -> dict[str, Any]:
    """Give `test` the quarantines of its old name. Return what `restore_quarantines` needs."""
    moved_ids = list(old.quarantines.values_list("pk", flat=True))
    own = list(test.quarantines.filter(released_at=None))
    unreleased = own + list(old.quarantines.filter(released_at=None))
    old.quarantines.update(test=test)

    # An overdue one lets nothing through, and joining must not renew it.
    to_keep = [quarantine for quarantine in unreleased if not quarantine.has_expired] or unreleased
    created_ids = []
    if len(to_keep) > 1:
        created_ids.append(_combine(test, to_keep).pk)
        to_keep = []
    for quarantine in unreleased:
        if quarantine not in to_keep:
            update_changed(quarantine, released_at=timezone.now(), released_by=by)
    return {
        "quarantines": moved_ids,
        "unreleased": [quarantine.pk for quarantine in unreleased],
        "created": created_ids,
    }


def restore_quarantines(test: Test, old: Test, before: dict[str, Any], joined_at: datetime) -> None:
    """Put back what the join replaced, and what was released because the joined test counted as resolved.

    If either test is resolved on its own, summarising releases its quarantine again.
    """
    test.quarantines.filter(pk__in=before.get("created", [])).delete()
    resolved_since = Q(released_at__gte=joined_at, released_by="")
    released = test.quarantines.filter(Q(pk__in=before.get("unreleased", [])) | resolved_since)
    released.update(released_at=None, released_by="")
    test.quarantines.filter(pk__in=before["quarantines"]).update(test=old)


def _combine(test: Test, quarantines: list[Quarantine]) -> Quarantine:
    """Make one that covers what they all do. It ends with the first, so nothing gets longer than it had."""
    oldest = min(quarantines, key=attrgetter("created_at"))
    first_to_expire = min(quarantines, key=attrgetter("expires_at"))
    owners = dict.fromkeys(quarantine.owner for quarantine in quarantines)
    reasons = dict.fromkeys(quarantine.reason for quarantine in quarantines)
    combined = test.quarantines.create(
        owner=", ".join(owners),
        reason="\n\n".join(reasons),
        by=oldest.by,
        created_at=oldest.created_at,
        expires_at=first_to_expire.expires_at,
        is_expiry_noticed=first_to_expire.is_expiry_noticed,
    )
    for quarantine in quarantines:
        combined.fingerprints.add(*quarantine.fingerprints.all())
    return combined
