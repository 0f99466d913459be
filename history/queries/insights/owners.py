"""Owners of tests."""

from collections.abc import Iterable
from functools import lru_cache

from analysis.codeowners import CodeOwners
from history.models import Repository, Test

_parsed = lru_cache(maxsize=8)(CodeOwners)


def owners_of(repository: Repository, tests: Iterable[Test]) -> dict[int, tuple[str, ...]]:
    """By test id. Makes no query."""
    owners = _parsed(repository.codeowners)
    return {test.pk: owners.of_test(test.identity) for test in tests}
