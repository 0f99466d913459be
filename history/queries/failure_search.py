"""Finds the clusters whose failures printed some lines.

What a failure printed is stored compressed, so the database can't search it. We read every error's title,
and a sample of the texts: the newest of each error in each test. So finding nothing proves nothing.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

from django.db.models import QuerySet

from analysis.pasted.phrases import Phrase
from history import bulk, packing
from history.models import Failure, Repository

# These keep a search under about a second.
_MOST_FAILURES_LISTED = 20_000
_MOST_TEXTS = 2_000
_MOST_LINES = 30  # of those pasted, the last


class _Text(NamedTuple):
    cluster_id: int
    text: str


class FailureSearch:
    """Each search returns a line that it found, by cluster id. The texts are read once for all of them."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository

    def in_all(self, lines: Sequence[str]) -> dict[int, str]:
        return _search(self._texts, lines)

    def in_tests(self, lines: Sequence[str], test_ids: Collection[int]) -> dict[int, str]:
        return _search(_load_texts(Failure.objects.filter(test__in=test_ids)), lines)

    @cached_property
    def _texts(self) -> list[_Text]:
        texts = _load_texts(self._repository.failures.all())
        fingerprints = self._repository.fingerprints.filter(cluster__first_failure__isnull=False)
        for cluster_id, title in fingerprints.order_by("-pk").values_list("cluster", "title"):
            texts.append(_Text(cluster_id, title))
        return texts


def _load_texts(failures: QuerySet[Failure]) -> list[_Text]:
    """Return the newest text of each fingerprint in each test, the newest first."""
    newest_ids: dict[tuple[int, int | None], int] = {}
    rows = failures.order_by("-at").values_list("pk", "fingerprint", "test")[:_MOST_FAILURES_LISTED]
    for failure_id, fingerprint_id, test_id in rows:
        newest_ids.setdefault((fingerprint_id, test_id), failure_id)

    texts = []
    for ids in bulk.batches(list(newest_ids.values())[:_MOST_TEXTS]):
        # A cluster with no first failure holds only logs' duplicates of failures in reports.
        batch = Failure.objects.filter(pk__in=ids, fingerprint__cluster__first_failure__isnull=False)
        for cluster_id, packed in batch.order_by("-at").values_list("fingerprint__cluster", "packed_text"):
            output = packing.unpack_json(packed)
            texts.append(_Text(cluster_id, f"{output.get('message', '')}\n{output['text']}"))
    return texts


def _search(texts: list[_Text], lines: Sequence[str]) -> dict[int, str]:
    """Find the texts that hold every line. Each is shown by its line that holds the longest."""
    longest_first = sorted(lines[-_MOST_LINES:], key=len, reverse=True)
    if not longest_first:
        return {}
    first, *others = [Phrase(line) for line in longest_first]
    found: dict[int, str] = {}
    for cluster_id, text in texts:
        if cluster_id in found:
            continue
        line = first.find_in(text)
        if line and all(phrase.find_in(text) for phrase in others):
            found[cluster_id] = line.strip()
    return found
