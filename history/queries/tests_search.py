"""Finds the tests that fit a search's text.

Every word must be in the test's name, unless CODEOWNERS has an owner of that name. So `@payments` finds
a team's tests, and `@smoke` those with that tag in their titles.
"""

from django.db.models import Q

from analysis.codeowners import CodeOwners
from analysis.results import TestName
from history.expressions import Among, has_word
from history.models import Repository
from history.queries.insights import owners_of
from history.queries.list_filters import TestSearch


def search_test_ids(repository: Repository, search: TestSearch, ranked_ids: list[int]) -> list[int]:
    """Return the ids of the tests that fit. Owners aren't stored, so only `ranked_ids` are tried for them."""
    words = search.words
    wanted_owners = []  # for each word that names an owner, those whom it may mean
    for name in search.owners:
        meant = CodeOwners(repository.codeowners).owners_called(name)
        if meant:
            wanted_owners.append(meant)
        else:
            words.append(name)

    tests = repository.tests.current()
    for word in words:
        tests = tests.filter(Q(has_word("name", word)) | Q(has_word("root", word)))
    if not wanted_owners:
        return list(tests.values_list("pk", flat=True))

    candidates = tests.filter(Among("pk", ranked_ids)).only("repository", *TestName._fields)
    owned_ids = []
    for test_id, owners in owners_of(repository, candidates).items():
        if all(meant.intersection(owners) for meant in wanted_owners):
            owned_ids.append(test_id)
    return owned_ids
