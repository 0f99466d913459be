"""Finds the ids of tests by their names, and adds the tests that are new."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache, partial

import numpy as np
from django.db import transaction

from analysis import roots
from analysis.identity import as_other_runners_name_it, unmasked_key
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


_Identity = tuple[str, str]  # a name's key and root


@dataclass(slots=True)
class _StoredTest:
    id: int  # 0 until it is inserted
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
    best_names: dict[_Identity, TestName] = {}
    for name in names:
        best = best_names.get((name.key, name.root))
        if best is None or _is_better(name, best):
            best_names[name.key, name.root] = name

    stored = _StoredTests(repository, best_names.values())
    ids = {}
    for identity, name in best_names.items():
        test = stored.find(name)
        if test is None or _improved(test.name, name) != test.name:
            ids = _save(repository, best_names)
            break
        ids[identity] = test.id
    return [ids[name.key, name.root] for name in names]


@transaction.atomic(savepoint=False)
def _save(repository: Repository, names: dict[_Identity, TestName]) -> dict[_Identity, int]:
    """Add the tests that are new, and improve the names of the others. Return the ids of them all."""
    lock_repository(repository.pk)
    stored = _StoredTests(repository, names.values())  # again, since another worker may have been quicker
    tests = {}
    new_tests = []
    improved_rows = []
    for identity, name in names.items():
        test = stored.find(name)
        if test is None:
            test = stored.add(_StoredTest(0, _as_stored(name)))
            new_tests.append(test)
        elif _improved(test.name, name) != test.name:
            test.name = _improved(test.name, name)
            improved_rows.append((*test.name, test.id))
        tests[identity] = test
    bulk.update(Test, improved_rows, TestName._fields)
    bulk.insert(Test, [test.name for test in new_tests], TestName._fields, repository_id=repository.pk)
    _read_new_ids(repository, new_tests)
    return {identity: test.id for identity, test in tests.items()}


def _read_new_ids(repository: Repository, new_tests: list[_StoredTest]) -> None:
    rows = Test.objects.filter(repository=repository, key__in=[test.name.key for test in new_tests])
    ids = {(key, root): test_id for test_id, key, root in rows.values_list("pk", "key", "root")}
    for test in new_tests:
        test.id = ids[test.name.key, test.name.root]


class _StoredTests:
    """The stored tests that some names may stand for. Several services may have a test of one name."""

    def __init__(self, repository: Repository, names: Iterable[TestName]) -> None:
        self._by_key: dict[str, list[_StoredTest]] = {}  # the oldest first
        self._repository = repository
        names = list(names)
        self._load([*names, *filter(None, map(_name_in_first_release, names))])
        other_names = []
        for name in names:
            if name.key not in self._by_key:
                other_names += as_other_runners_name_it(name)
        self._load(other_names)

    def _load(self, names: list[TestName]) -> None:
        keys = set()
        for name in names:
            keys |= roots.possible_keys(name)
        for batch in bulk.batches(keys - self._by_key.keys()):
            tests = Test.objects.filter(repository=self._repository, key__in=batch)
            rows = tests.values_list("pk", *TestName._fields)
            for test_id, *name_fields in sorted(rows):
                self.add(_StoredTest(test_id, TestName(*name_fields)))

    def add(self, test: _StoredTest) -> _StoredTest:
        self._by_key.setdefault(test.name.key, []).append(test)
        return test

    def find(self, name: TestName) -> _StoredTest | None:
        """Return the name's test. One that is stored under an older or another key keeps that key."""
        released_name = _name_in_first_release(name)
        test = (released_name and self._find_by_key(released_name)) or self._find_by_key(name)
        if test:
            return test
        for other_name in as_other_runners_name_it(name):
            test = self._find_by_key(other_name)
            # Gradle's key has no package, so it would also fit a class of that name in another package.
            if (
                test
                and test.name.runner == other_name.runner
                and name.classname.endswith(test.name.classname)
            ):
                return test
        return None

    def _find_by_key(self, name: TestName) -> _StoredTest | None:
        if roots.is_known(name.root):
            return self._find_in_root(name)
        namesakes = self._by_key.get(name.key)
        if not namesakes:
            return None
        for test in namesakes:
            # A container's /app/services/api is services/api.
            if test.name.root and name.root.endswith(f"/{test.name.root}"):
                return test
        return namesakes[0]

    def _find_in_root(self, name: TestName) -> _StoredTest | None:
        """Return the root's test, or else one of that name whose root isn't known yet."""
        candidates = list(self._by_key.get(name.key, []))
        for key in roots.possible_keys(name) - {name.key}:
            candidates += self._by_key.get(key, [])
        for test in candidates:
            if test.name.root and roots.key_from_top(test.name) == roots.key_from_top(name):
                return test
        for test in candidates:
            if not test.name.root and test.name.key == name.key:
                return test
        return None


def _name_in_first_release(name: TestName) -> TestName | None:
    """Return the name with the key that the first release gave it, if that was another."""
    key = unmasked_key(name)
    if key == name.key:
        return None
    return name._replace(key=key)


def _as_stored(name: TestName) -> TestName:
    """Return the name without its root, if that doesn't say where in the repository the test is."""
    if name.root and not roots.is_known(name.root):
        return name._replace(root=roots.UNKNOWN)
    return name


def _improved(stored: TestName, name: TestName) -> TestName:
    """Return the stored name with whatever another name for the same test adds. A root is set only once."""
    if name == stored or name.key != stored.key:
        return stored
    name = name._replace(root=stored.root or _as_stored(name).root)
    stored = stored._replace(root=name.root)
    if _is_better(name, stored):
        return name
    return stored


def _is_better(name: TestName, other: TestName) -> bool:
    """Return whether `name` says more than another name for the same test, as a log's and a report's can.

    Ties go by the names themselves, so that the order of arrival doesn't decide which one we keep.
    """
    return (bool(name.file), bool(name.runner), name) > (bool(other.file), bool(other.runner), other)
