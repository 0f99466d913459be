"""Finds the stored tests that a pasted name or line stands for."""

from django.db.models import Q

from analysis.pasted.named_tests import NameComparison, NamedTest
from history.expressions import Among, has_word
from history.models import Repository, Test


def find_named_tests(repository: Repository, named: NamedTest) -> list[Test]:
    """Return the tests that fit the name best. An old name leads to the test that it was joined to."""
    exact = repository.tests.filter(Q(name=named.name) | Q(title=named.name))
    test_ids = list(exact.values_list("pk", flat=True))
    for spelling in named.spellings():
        if not test_ids:
            test_ids = _ids_by_words(repository, NameComparison(spelling, named.is_failure_line))

    tests = Test.objects.filter(Among("pk", test_ids)).select_related("joined_to").order_by("pk")
    return list(dict.fromkeys(test.current for test in tests))


def _ids_by_words(repository: Repository, comparison: NameComparison) -> list[int]:
    words = comparison.words_to_search()
    if not words:
        return []
    candidates = repository.tests.all()
    for word in words:
        candidates = candidates.filter(has_word("name", word))

    ids_by_score: dict[int, list[int]] = {}
    for test_id, name, title in candidates.values_list("pk", "name", "title"):
        score = comparison.count_shared_words(name, title)
        if score:
            ids_by_score.setdefault(score, []).append(test_id)
    if not ids_by_score:
        return []
    return ids_by_score[max(ids_by_score)]
