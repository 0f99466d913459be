"""Who owns a test, going by the repository's CODEOWNERS file."""

from collections.abc import Iterable
from functools import lru_cache

from analysis.codeowners import CodeOwners
from history.models import Repository, Test

_parse_codeowners = lru_cache(maxsize=8)(CodeOwners)


def owners_of(repository: Repository, tests: Iterable[Test]) -> dict[int, tuple[str, ...]]:
    """Return each test's owners, by its id. It makes no query."""
    codeowners = _parse_codeowners(repository.codeowners)
    return {test.pk: codeowners.of_test(test.identity) for test in tests}
