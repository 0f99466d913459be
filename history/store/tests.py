"""Gives tests their ids."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count

import numpy as np
from django.db import transaction

from analysis.results import TestName
from history import bulk
from history.models import Repository, Test
from history.packing import Ints
from history.store.rows import lock_repository

MOST_REMEMBERED = 250_000  # names for each repository
LONG_LIST = 1000  # names; shorter lists are looked up one by one as quickly


@dataclass
class _Memory:
    """A test keeps its id for as long as its repository lives, and each report repeats the last one's."""

    ids: dict[TestName, int] = field(default_factory=dict)
    lists: deque[tuple[Sequence[TestName], Ints]] = field(default_factory=lambda: deque(maxlen=16))

    def learn(self, names: Sequence[TestName], ids: Ints) -> None:
        if len(self.ids) + len(names) > MOST_REMEMBERED:
            self.ids.clear()
        self.ids.update(zip(names, ids.tolist(), strict=True))
        if len(names) >= LONG_LIST:
            self.lists.append((names, ids))


@lru_cache(maxsize=8)
def _memory(repository_id: int, added_at: object) -> _Memory:
    return _Memory()


def ids_of(repository: Repository, names: Sequence[TestName]) -> Ints:
    memory = _memory(repository.pk, repository.added_at)
    for listed, ids in memory.lists.copy():
        if listed == names:
            return ids
    ids = np.empty(len(names), np.int64)
    for start, batch in zip(count(0, bulk.BATCH), bulk.batches(names)):
        found = [memory.ids.get(name, 0) for name in batch]
        ids[start : start + len(batch)] = found if all(found) else _register(repository, batch)
    if len(names) <= MOST_REMEMBERED:
        # Ids that a rollback takes away must not be remembered.
        transaction.on_commit(lambda: memory.learn(names, ids))
    return ids


def _register(repository: Repository, names: list[TestName]) -> list[int]:
    best: dict[str, TestName] = {}
    for name in names:
        best[name.key] = max(name, best.get(name.key, name), key=_fullness)
    stored = _stored(repository, list(best))
    if any(key not in stored or _fullness(name) > _fullness(stored[key][1]) for key, name in best.items()):
        lock_repository(repository.pk)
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
