"""Finds the ids of tests by their names, and adds the tests that are new."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from django.db import transaction

from analysis.results import TestName
from history import bulk
from history.models import Repository, Test
from history.packing import Ints
from history.store.rows import lock_repository

# These three bound the memory that a process spends on its cache.
MOST_CACHED_REPOSITORIES = 8
MOST_CACHED_NAMES = 250_000  # for each repository
MOST_CACHED_LISTS = 16  # for each repository
SHORTEST_CACHED_LIST = 1000  # shorter lists are as quick to look up name by name


class _StoredTest(NamedTuple):
    id: int
    name: TestName


@dataclass
class _IdCache:
    """One repository's test ids. A test keeps its id for good, so nothing here goes out of date."""

    ids: dict[TestName, int] = field(default_factory=dict)
    # A report mostly has the very same names as an earlier one, and comparing lists beats hashing names.
    lists: deque[tuple[Sequence[TestName], Ints]] = field(
        default_factory=partial(deque, maxlen=MOST_CACHED_LISTS)
    )

    def add(self, names: Sequence[TestName], ids: Ints) -> None:
        if len(self.ids) + len(names) > MOST_CACHED_NAMES:
            self.ids.clear()
        self.ids.update(zip(names, ids.tolist(), strict=True))
        if len(names) >= SHORTEST_CACHED_LIST:
            self.lists.append((names, ids))


@lru_cache(maxsize=MOST_CACHED_REPOSITORIES)
def _cache_for(repository_id: int, added_at: datetime) -> _IdCache:
    """Return a repository's cache. `added_at` tells it from an earlier repository that had the same id."""
    return _IdCache()


def ids_of(repository: Repository, names: Sequence[TestName]) -> Ints:
    """Return the id of each name's test, adding the tests that are new."""
    cache = _cache_for(repository.pk, repository.added_at)
    for cached_names, cached_ids in cache.lists.copy():  # a copy, because another thread may add to it
        if cached_names == names:
            return cached_ids

    ids = np.empty(len(names), np.int64)
    start = 0
    for batch in bulk.batches(names):
        batch_ids = [cache.ids.get(name, 0) for name in batch]
        if not all(batch_ids):
            batch_ids = _find_or_add(repository, batch)
        ids[start : start + len(batch)] = batch_ids
        start += len(batch)
    if len(names) <= MOST_CACHED_NAMES:
        # Ids that a rollback takes away must not be cached.
        transaction.on_commit(partial(cache.add, names, ids))
    return ids


def _find_or_add(repository: Repository, names: list[TestName]) -> list[int]:
    best_names: dict[str, TestName] = {}  # by key
    for name in names:
        if name.key not in best_names or _is_better(name, best_names[name.key]):
            best_names[name.key] = name

    stored = _load(repository, list(best_names))
    for key, name in best_names.items():
        if key not in stored or _is_better(name, stored[key].name):
            stored = _save(repository, best_names)
            break
    return [stored[name.key].id for name in names]


@transaction.atomic(savepoint=False)
def _save(repository: Repository, names: dict[str, TestName]) -> dict[str, _StoredTest]:
    """Add the tests that are new, and improve the names of the others. Return them all, by key."""
    lock_repository(repository.pk)
    stored = _load(repository, list(names))  # again, since another worker may have been quicker
    new_names = []
    improved_rows = []
    for key, name in names.items():
        if key not in stored:
            new_names.append(name)
        elif _is_better(name, stored[key].name):
            improved_rows.append((*name, stored[key].id))
    bulk.update(Test, improved_rows, TestName._fields)
    bulk.insert(Test, new_names, TestName._fields, repository_id=repository.pk)
    return stored | _load(repository, [name.key for name in new_names])


def _load(repository: Repository, keys: list[str]) -> dict[str, _StoredTest]:
    tests = Test.objects.filter(repository=repository, key__in=keys)
    stored = {}
    for test_id, *name_fields in tests.values_list("pk", *TestName._fields):
        name = TestName(*name_fields)
        stored[name.key] = _StoredTest(test_id, name)
    return stored


def _is_better(name: TestName, other: TestName) -> bool:
    """Return whether `name` says more than another name for the same test, as a log's and a report's can.

    Ties go by the names themselves, so that the order of arrival doesn't decide which one we keep.
    """
    return (bool(name.file), bool(name.runner), name) > (bool(other.file), bool(other.runner), other)
