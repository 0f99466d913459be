"""Applies the present grouping algorithm to stored failures.

A fingerprint is outdated if an older algorithm made it, or if its failures have been redacted again. It
stays so until all its failures have been looked at, so the work may stop anywhere and start again.
Clusters may grow together, but none is taken apart: we can't tell which of them people rely on.
"""

import math
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db import transaction
from django.db.models import Count, Q, QuerySet

from analysis import grouping
from analysis.grouping import Signature
from history import bulk, packing
from history.child_errors import with_child_error
from history.expressions import Among
from history.models import Cluster, Failure, Fingerprint, Quarantine, Repository
from history.rollups import FAILURE_COLUMNS
from history.store.clusters import add_neighbour_keys, fingerprint_fields, store_replacement
from history.store.merging import follow_moved_errors, gather_fixes, merge_clusters
from history.store.rows import lock_repository, update_changed
from history.triage.clusters import note_replacement

FINGERPRINTS_AT_ONCE = 100
FAILURES_AT_ONCE = 500  # in one transaction, so that other writers never wait long

NARROWED = "A quarantine lost a way of flaking that the new rules can't tell from another failure"


@dataclass
class Regrouped:
    failures: int = 0
    moved: int = 0  # to another fingerprint
    # These lost a fingerprint, because the one that replaces it is generic or also covers a likely bug.
    narrowed: list[Quarantine] = field(default_factory=list)


class _SignedFailure(NamedTuple):
    id: int
    old_fingerprint_id: int
    signature: Signature  # by the present rules


def outdated(repository: Repository) -> QuerySet[Fingerprint]:
    """Return the fingerprints whose failures must be grouped again."""
    return repository.fingerprints.filter(_is_outdated())


def outdated_repositories() -> QuerySet[Repository]:
    return Repository.objects.filter(pk__in=Fingerprint.objects.filter(_is_outdated()).values("repository"))


def _is_outdated() -> Q:
    return Q(version__lt=grouping.VERSION) | Q(version=grouping.VERSION, has_changed_text=True)


def regroup(repository: Repository, seconds: float = math.inf) -> Regrouped:
    """Give the failures of outdated fingerprints the fingerprints that they would get today.

    Once the time is up, it stops after the batch that it is working on.
    """
    deadline = time.monotonic() + seconds
    result = Regrouped()
    _regroup_quarantined(repository, result)
    for fingerprint_ids in bulk.batches(_ids(outdated(repository)), FINGERPRINTS_AT_ONCE):
        _regroup_fingerprints(repository, fingerprint_ids, result)
        if time.monotonic() >= deadline:
            break
    return result


def regroup_earlier_failures(
    repository: Repository, test_ids: Collection[int], causes: Collection[str]
) -> Regrouped:
    """Regroup only the failures of these tests, and those with no test that have one of these causes.

    They are what a new failure is compared with, so its verdict need not wait for all the others.
    """
    result = Regrouped()
    _regroup_quarantined(repository, result)
    is_compared = (
        Q(Among("test", test_ids))
        | Q(test__in=repository.tests.filter(Among("joined_to", test_ids)))
        | Q(test=None, cause__in=causes)
    )
    earlier_failures = repository.failures.filter(is_compared)
    old_ids = _ids(outdated(repository).filter(pk__in=earlier_failures.values("fingerprint")))
    for fingerprint_ids in bulk.batches(old_ids, FINGERPRINTS_AT_ONCE):
        _regroup_fingerprints(repository, fingerprint_ids, result)
    return result


def _regroup_quarantined(repository: Repository, result: Regrouped) -> None:
    """Regroup the quarantined fingerprints, and move their quarantines to the new ones.

    They go first and in one transaction, while we can still see which old fingerprints make up each new one.
    """
    quarantines = Quarantine.objects.filter(fingerprints__in=outdated(repository)).distinct()
    previews = {}
    for quarantine in quarantines.select_related("test"):
        previews[quarantine] = _preview(quarantine)
    if not previews:
        return
    with transaction.atomic():
        lock_repository(repository.pk)
        old_ids = _ids(outdated(repository).filter(quarantines__isnull=False).distinct())
        for quarantine in previews:
            quarantine.fingerprints.remove(*old_ids)
        _regroup_fingerprints(repository, old_ids, result)

        for quarantine, (new_keys, bug_keys) in previews.items():
            safe_ids = _ids(repository.fingerprints.filter(key__in=new_keys - bug_keys, is_generic=False))
            quarantine.fingerprints.add(*safe_ids)
            if len(safe_ids) < len(new_keys) and not quarantine.released_at:
                result.narrowed.append(quarantine)


def _preview(quarantine: Quarantine) -> tuple[set[str], set[str]]:
    """Return the new fingerprints of what the quarantine covers, and those of its test's likely bugs.

    A likely bug failed more than once in one way, and never proved a flake. A failure that struck only
    once doesn't count: every repeat of a flake looks so, if the old rules left a random name in it.
    """
    failures = Failure.objects.filter(test__in=quarantine.test.all_ids())
    by_fingerprint = (
        failures.counted().values("fingerprint").annotate(times=Count("pk"), proofs=Count("evidence"))
    )
    bug_ids = by_fingerprint.filter(times__gt=1, proofs=0).values("fingerprint")
    covered_ids = _ids(quarantine.fingerprints.all())
    covered = failures.filter(fingerprint__in=covered_ids)
    bugs = failures.filter(fingerprint__in=bug_ids).exclude(fingerprint__in=covered_ids)
    return _new_keys(covered), _new_keys(bugs)


def _new_keys(failures: QuerySet[Failure]) -> set[str]:
    keys: set[str] = set()
    for batch in _sign_failures(failures):
        keys.update(failure.signature.fingerprint for failure in batch)
    return keys


def _regroup_fingerprints(repository: Repository, old_ids: list[int], result: Regrouped) -> None:
    """Move the failures of these fingerprints, then update or delete the fingerprints themselves."""
    placed: dict[tuple[int, str, tuple[str, ...]], int] = {}  # spares placing the same signature again
    signature_by_new_id: dict[int, Signature] = {}
    new_id_by_old_id: dict[int, int] = {}
    for failures in _sign_failures(Failure.objects.filter(fingerprint__in=old_ids)):
        new_id_by_failure: dict[int, int] = {}
        with transaction.atomic():
            lock_repository(repository.pk)
            # The command and a worker may both be at it, and the other may have finished with some.
            remaining_ids = set(_ids(Fingerprint.objects.filter(pk__in=old_ids)))
            for failure_id, old_id, signature in failures:
                if old_id not in remaining_ids:
                    continue
                placement = (old_id, signature.fingerprint, signature.cluster_keys)
                if placement not in placed:
                    new_id = _place_new_fingerprint(old_id, signature)
                    placed[placement] = new_id
                    new_id_by_old_id[old_id] = new_id
                    signature_by_new_id.setdefault(new_id, signature)
                if placed[placement] != old_id:
                    new_id_by_failure[failure_id] = placed[placement]
            _move_failures(repository, new_id_by_failure)
        result.failures += len(failures)
        result.moved += len(new_id_by_failure)
    _retire_old_fingerprints(repository, old_ids, signature_by_new_id, new_id_by_old_id)


def _sign_failures(failures: QuerySet[Failure]) -> Iterator[list[_SignedFailure]]:
    """Yield the failures in batches, each with its signature by the present rules."""
    for batch in bulk.batches(_ids(failures), FAILURES_AT_ONCE):
        signed = []
        for failure in Failure.objects.filter(pk__in=batch).select_related("test").order_by("pk"):
            signature = grouping.compute_signature(with_child_error(failure))
            signed.append(_SignedFailure(failure.pk, failure.fingerprint_id, signature))
        yield signed


def _place_new_fingerprint(old_id: int, signature: Signature) -> int:
    """Store the signature's fingerprint in the old one's cluster, and return its id."""
    old = Fingerprint.objects.get(pk=old_id)
    new = store_replacement(old, signature)
    # Placing may have merged clusters.
    old.refresh_from_db()
    new.refresh_from_db()
    # The new one may have been there already, from another fingerprint or a failure since the upgrade.
    if old.is_pinned and not new.is_pinned:
        _copy_never_excuse(source=new.cluster, target=old.cluster)
        update_changed(new, cluster=old.cluster, is_pinned=True)
    elif new.is_pinned:
        _copy_never_excuse(source=old.cluster, target=new.cluster)
    elif new.cluster_id < old.cluster_id:  # the older cluster takes in the other
        merge_clusters(new.cluster, old.cluster)
    elif old.cluster_id < new.cluster_id:
        merge_clusters(old.cluster, new.cluster)
    _copy_fix(old, new)
    note_replacement(old, new, signature.cluster_keys)
    # Of a quarantine that began just now. The earlier ones have already let go of the old fingerprint.
    new.quarantines.add(*old.quarantines.all())
    return new.pk


def _copy_never_excuse(*, source: Cluster, target: Cluster) -> None:
    if source.never_excuse:
        update_changed(target, never_excuse=True)


def _copy_fix(old: Fingerprint, new: Fingerprint) -> None:
    for fingerprint in (old, new):
        fingerprint.refresh_from_db()
    if old.named_fix and not new.named_fix:
        update_changed(new, fix_sha=old.named_fix)
        gather_fixes(new.cluster)


def _move_failures(repository: Repository, new_id_by_failure: dict[int, int]) -> None:
    _edit_final_rollups(repository, new_id_by_failure)
    rows = [(new_id, failure_id) for failure_id, new_id in new_id_by_failure.items()]
    bulk.update(Failure, rows, ["fingerprint_id"])
    repository.pending_updates.create(is_everything=True)


def _edit_final_rollups(repository: Repository, new_id_by_failure: dict[int, int]) -> None:
    """Write the new fingerprints into the rollups of days past retention, which are never rebuilt."""
    if not repository.pruned_before:
        return
    failures = Failure.objects.filter(pk__in=list(new_id_by_failure)).values_list(
        "pk", "job__attempt__run__created_at", "test", "fingerprint", "job__attempt__run"
    )
    days = set()
    new_ids = {}  # a rollup's row has no failure id, so it is found by test, fingerprint and run
    for failure_id, created_at, test_id, old_id, run_id in failures:
        days.add(created_at.date())
        new_ids[test_id or 0, old_id, run_id] = new_id_by_failure[failure_id]

    for rollup in repository.rollups.filter(day__in=days, day__lt=repository.pruned_before):
        table = packing.unpack_columns(rollup.failures, len(FAILURE_COLUMNS)).tolist()
        columns = dict(zip(FAILURE_COLUMNS, table, strict=True))
        for row, old_id in enumerate(columns["fingerprint"]):
            key = (columns["test"][row], old_id, columns["run"][row])
            columns["fingerprint"][row] = new_ids.get(key, old_id)
        rollup.failures = packing.pack_columns(*columns.values())
        rollup.save(update_fields=["failures"])


@transaction.atomic
def _retire_old_fingerprints(
    repository: Repository,
    old_ids: list[int],
    signature_by_new_id: dict[int, Signature],
    new_id_by_old_id: dict[int, int],
) -> None:
    """Bring the old fingerprints that are still in use up to date, and delete those left empty."""
    lock_repository(repository.pk)
    for old_id in old_ids:
        # One at a time, since an earlier one may have merged this one's cluster.
        old = Fingerprint.objects.select_related("cluster").filter(pk=old_id).first()
        if old is None:
            continue
        if old_id in signature_by_new_id:
            signature = signature_by_new_id[old_id]
            update_changed(old, **fingerprint_fields(signature))
            old.neighbour_keys.all().delete()
            add_neighbour_keys({old.pk: signature})
        elif not old.failures.exists():
            old.delete()
            new = Fingerprint.objects.filter(pk=new_id_by_old_id.get(old_id, 0)).first()
            if new and not old.cluster.fingerprints.exists():
                merge_clusters(new.cluster, old.cluster)  # so that the empty cluster's address leads there
    follow_moved_errors(repository.clusters.all())
    repository.pending_updates.create(is_everything=True)


def _ids(rows: QuerySet[Fingerprint] | QuerySet[Failure]) -> list[int]:
    return list(rows.order_by("pk").values_list("pk", flat=True))
