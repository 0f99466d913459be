"""Finds or adds the test set that a job points to."""

import hashlib

from history.models import TestSet
from history.packing import IdSet


def find_test_set_id(
    repository_id: int, ran: IdSet, skipped: IdSet, current: TestSet | None = None
) -> int | None:
    """Return the id of the test set with these tests, adding it if it is new. None if there are no tests."""
    if not ran and not skipped:
        return None
    digest = hashlib.blake2b(ran.edges.tobytes() + b"/" + skipped.edges.tobytes(), digest_size=16).hexdigest()
    if current and current.digest == digest:
        return current.pk
    packed = {"ran": ran.pack(), "skipped": skipped.pack() if skipped else b""}
    test_set, _ = TestSet.objects.get_or_create(repository_id=repository_id, digest=digest, defaults=packed)
    return test_set.pk
