"""Applies the present grouping algorithm to stored failures.

A fingerprint keeps its old version until all its failures have been looked at, so the work may stop
anywhere and start again. Clusters may grow together, but none is taken apart: we can't tell which of
them people rely on.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from django.db import transaction
from django.db.models import QuerySet

from analysis import grouping
from analysis.grouping import Signature
from history import bulk, packing
from history.models import Cluster, Failure, Fingerprint, Quarantine, Repository
from history.rollups import FAILURE_COLUMNS
from history.store.clusters import absorb, described, index_neighbours, place
from history.store.rows import lock, revise
from history.triage.clusters import remember_heir

FINGERPRINTS_AT_ONCE = 100
FAILURES_AT_ONCE = 500  # in one transaction, so that other writers never wait long

_Chunk = list[tuple[int, int, Signature]]  # a failure, its fingerprint, and what it is by the new rules


@dataclass
class Regrouped:
    failures: int = 0
    moved: int = 0  # to another fingerprint
    narrowed: list[Quarantine] = field(default_factory=list)  # they lost a way that now covers more


def outdated(repository: Repository) -> QuerySet[Fingerprint]:
    return repository.fingerprints.filter(version__lt=grouping.VERSION)


def regroup(repository: Repository) -> Regrouped:
    result = Regrouped()
    _regroup_quarantined(repository, result)
    for batch in bulk.batches(_ids(outdated(repository)), FINGERPRINTS_AT_ONCE):
        _regroup(repository, batch, result)
    return result


def _regroup_quarantined(repository: Repository, result: Regrouped) -> None:
    """These go first and at once, while we can still see all that flows into each new fingerprint."""
    held = outdated(repository).filter(quarantines__isnull=False).distinct()
    if not held.exists():
        return
    sources: defaultdict[str, set[int]] = defaultdict(set)
    for batch in bulk.batches(_ids(outdated(repository)), FINGERPRINTS_AT_ONCE):
        for chunk in _described(batch):
            for _, old, signature in chunk:
                sources[signature.fingerprint].add(old)
    with transaction.atomic():
        lock(repository.pk)
        old_ids = _ids(held)
        quarantines = Quarantine.objects.filter(fingerprints__in=old_ids).distinct().select_related("test")
        covered = {each: set(_ids(each.fingerprints.all())) for each in quarantines}
        _regroup(repository, old_ids, result)
        for quarantine, ways in covered.items():
            heirs = {key for key, olds in sources.items() if olds & ways}
            no_wider = [key for key in heirs if sources[key] <= ways]
            safe = _ids(repository.fingerprints.filter(key__in=no_wider, is_generic=False))
            quarantine.fingerprints.set({*safe, *(ways - set(old_ids))})
            if len(safe) < len(heirs) and not quarantine.released_at:
                result.narrowed.append(quarantine)


def _regroup(repository: Repository, fingerprint_ids: list[int], result: Regrouped) -> None:
    heirs: dict[tuple[int, str, tuple[str, ...]], int] = {}
    signatures: dict[int, Signature] = {}
    for chunk in _described(fingerprint_ids):
        with transaction.atomic():
            moves = []
            for failure, old, signature in chunk:
                case = old, signature.fingerprint, signature.cluster_keys
                if case not in heirs:
                    heirs[case] = _heir(repository, old, signature)
                    signatures.setdefault(heirs[case], signature)
                if heirs[case] != old:
                    moves.append((heirs[case], failure))
            _repoint_final_rollups(repository, {failure: heir for heir, failure in moves})
            bulk.update(Failure, moves, ["fingerprint_id"])
            repository.pending_updates.create(is_everything=True)
        result.failures += len(chunk)
        result.moved += len(moves)
    _finish(repository, fingerprint_ids, signatures, {old: heir for (old, _, _), heir in heirs.items()})


def _described(fingerprint_ids: Collection[int]) -> Iterator[_Chunk]:
    ids = _ids(Failure.objects.filter(fingerprint__in=fingerprint_ids))
    for batch in bulk.batches(ids, FAILURES_AT_ONCE):
        failures = Failure.objects.filter(pk__in=batch).select_related("test").order_by("pk")
        yield [(each.pk, each.fingerprint_id, grouping.describe(each.as_read)) for each in failures]


def _heir(repository: Repository, old_id: int, signature: Signature) -> int:
    lock(repository.pk)
    old = Fingerprint.objects.get(pk=old_id)
    heir = place(repository.pk, signature, heir_of=old)
    for each in (old, heir):
        each.refresh_from_db()
    # The heir may have been there already, from another fingerprint or a failure since the upgrade.
    if old.is_pinned and not heir.is_pinned:
        _keep_strict(old.cluster, heir.cluster)
        revise(heir, cluster=old.cluster, is_pinned=True)
    elif heir.is_pinned:
        _keep_strict(heir.cluster, old.cluster)
    elif heir.cluster_id != old.cluster_id:
        absorb(*sorted((old.cluster, heir.cluster), key=lambda cluster: cluster.pk))
    remember_heir(old, heir, signature.cluster_keys)
    return heir.pk


def _repoint_final_rollups(repository: Repository, heirs: dict[int, int]) -> None:
    """Days whose passes are gone are never tallied again, so their rows are edited. `heirs` is by failure."""
    if not repository.pruned_before:
        return
    rows = Failure.objects.filter(pk__in=list(heirs)).values_list(
        "pk", "job__attempt__run__created_at", "test", "fingerprint", "job__attempt__run"
    )
    days, moved = set(), {}
    for pk, created_at, test, fingerprint, run in rows:
        days.add(created_at.date())
        moved[test or 0, fingerprint, run] = heirs[pk]
    for rollup in repository.rollups.filter(day__in=days, day__lt=repository.pruned_before):
        table = packing.unpack_columns(rollup.failures, len(FAILURE_COLUMNS)).tolist()
        columns = dict(zip(FAILURE_COLUMNS, table, strict=True))
        keys = zip(columns["test"], columns["fingerprint"], columns["run"], strict=True)
        columns["fingerprint"] = [moved.get(key, key[1]) for key in keys]
        rollup.failures = packing.pack_columns(*columns.values())
        rollup.save(update_fields=["failures"])


def _keep_strict(receiver: Cluster, giver: Cluster) -> None:
    revise(receiver, never_excuse=receiver.never_excuse or giver.never_excuse)


@transaction.atomic
def _finish(
    repository: Repository, old_ids: list[int], signatures: dict[int, Signature], heirs: dict[int, int]
) -> None:
    lock(repository.pk)
    for pk in old_ids:
        old = Fingerprint.objects.select_related("cluster").get(pk=pk)
        if pk in signatures:
            revise(old, **described(signatures[pk]))
            old.neighbour_keys.all().delete()
            index_neighbours(old, signatures[pk])
        elif not old.failures.exists():
            old.delete()
            heir = Fingerprint.objects.filter(pk=heirs.get(pk, 0)).first()
            if heir and not old.cluster.fingerprints.exists():
                absorb(heir.cluster, old.cluster)
    repository.pending_updates.create(is_everything=True)


def _ids(rows: QuerySet[Fingerprint] | QuerySet[Failure]) -> list[int]:
    return list(rows.order_by("pk").values_list("pk", flat=True))
