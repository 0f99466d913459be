"""Gives tests their ids."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from django.db import transaction

from analysis.results import TestName
from history import bulk
from history.models import Repository, Test
from history.packing import Ints
from history.store.rows import lock

MOST_REMEMBERED = 250_000  # names for each repository


@lru_cache(maxsize=8)
def _remembered(repository_id: int, added_at: object) -> dict[TestName, int]:
    """A test keeps its id for as long as its repository lives, and each report repeats the last one's."""
    return {}


def ids_of(repository: Repository, names: Sequence[TestName]) -> Ints:
    remembered = _remembered(repository.pk, repository.added_at)
    try:
        return np.fromiter(map(remembered.__getitem__, names), np.int64, len(names))
    except KeyError:
        pass
    ids = np.fromiter((remembered.get(name, 0) for name in names), np.int64, len(names))
    for places in bulk.batches(map(int, np.flatnonzero(ids == 0))):
        batch = [names[place] for place in places]
        ids[places] = _register(repository, batch)
    if len(remembered) + len(names) <= MOST_REMEMBERED:
        transaction.on_commit(lambda: remembered.update(zip(names, ids.tolist(), strict=True)))
    return ids


def _register(repository: Repository, names: list[TestName]) -> list[int]:
    best: dict[str, TestName] = {}
    for name in names:
        best[name.key] = max(name, best.get(name.key, name), key=_fullness)
    stored = _stored(repository, list(best))
    if any(key not in stored or _fullness(name) > _fullness(stored[key][1]) for key, name in best.items()):
        lock(repository.pk)
        stored = _stored(repository, list(best))
        fuller = [
            (*best[key], test_id)
            for key, (test_id, name) in stored.items()
            if _fullness(best[key]) > _fullness(name)
        ]
        bulk.update(Test, fuller, TestName._fields)
        new = [name for key, name in best.items() if key not in stored]
        bulk.insert(Test, new, TestName._fields, repository_id=repository.pk)
        stored |= _stored(repository, [name.key for name in new])
    return [stored[name.key][0] for name in names]


def _stored(repository: Repository, keys: list[str]) -> dict[str, tuple[int, TestName]]:
    rows = Test.objects.filter(repository=repository, key__in=keys).values_list("pk", *TestName._fields)
    return {row[1]: (row[0], TestName(*row[1:])) for row in rows}


def _fullness(name: TestName) -> tuple[bool, bool, TestName]:
    """Of two spellings of one test we keep the one that tells more, whichever came first."""
    return bool(name.file), bool(name.runner), name
