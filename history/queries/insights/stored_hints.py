"""Keeps the hints of the flakiest tests and clusters, so that a request needn't work them out.

Hints are the costliest insight, and the one that newer passes don't change. Workers write them, and requests
only read. A row is used only if all of these hold; otherwise the hints are worked out on the spot:

- Its `stamp` matches, so the subject has the same failures and flakes. A merge, split or join changes those.
- Summarising has not deleted it, as it does when anything changes in the time that the row covers.
- The repository has no change that is yet to be summarised.
"""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from django.db.models import Count, Q, QuerySet, Sum

from analysis.stats.enums import State
from analysis.stats.hints import Factor, Hint
from analysis.stats.rates import Rate
from history.models import Cluster, FailureMode, Repository, StoredHints, Test
from history.queries.insights.causes import LEAST_FLAKES, Causes, find_causes
from history.queries.insights.subject import SubjectHistory

# Raise it when the stored JSON changes, or the way in which hints are found.
FORMAT_VERSION = 2
# Tests, and as many clusters. A large suite has thousands of flakes, most of which nobody looks at.
MOST_STORED = 25


def causes_of(history: SubjectHistory) -> Causes:
    """Return the stored hints if they still hold, and otherwise work them out."""
    # In this order, because summarising deletes outdated rows before it deletes the updates.
    if not history.repository.pending_updates.exists():
        row = _rows_of(history.subject).first()
        if row and row.stamp == _stamp(history):
            return _unpack(row)
    return find_causes(history)


def store_hints(repository: Repository, seconds: float) -> bool:
    """Store the hints that are missing or outdated. Returns False if the time ran out first."""
    deadline = time.monotonic() + seconds
    kept_ids = []
    for subject in _flakiest(repository):
        history = SubjectHistory(repository, subject)
        row = _rows_of(subject).first()
        if row and row.stamp == _stamp(history):
            kept_ids.append(row.pk)
            continue
        kept_ids.append(_store(history).pk)
        if time.monotonic() >= deadline:
            return False
    repository.stored_hints.exclude(pk__in=kept_ids).delete()
    return True


def _flakiest(repository: Repository) -> Iterator[Test | Cluster]:
    flaky_modes = FailureMode.objects.filter(test__repository=repository, state=State.FLAKY)
    yield from Test.objects.filter(pk__in=_with_most_flakes(flaky_modes, "test")).order_by("pk")
    cluster_ids = _with_most_flakes(flaky_modes, "fingerprint__cluster")
    yield from Cluster.objects.filter(pk__in=cluster_ids).order_by("pk")


def _with_most_flakes(modes: QuerySet[FailureMode], field: str) -> list[int]:
    totals = modes.values_list(field).annotate(total=Sum("flakes")).filter(total__gte=LEAST_FLAKES)
    return [pk for pk, _ in totals.order_by("-total", field)[:MOST_STORED]]


def _store(history: SubjectHistory) -> StoredHints:
    # The row is made before any history is read. If that changes while we work, summarising deletes the
    # row, and our UPDATE stores nothing.
    _rows_of(history.subject).delete()
    row = StoredHints.objects.create(repository=history.repository, **_as_field(history.subject))
    stamp = _stamp(history)
    causes = find_causes(history)
    StoredHints.objects.filter(pk=row.pk).update(
        stamp=stamp, covers_until=datetime.fromtimestamp(causes.until, UTC), content=_pack(causes)
    )
    return row


def _rows_of(subject: Test | Cluster) -> QuerySet[StoredHints]:
    return StoredHints.objects.filter(**_as_field(subject))


def _as_field(subject: Test | Cluster) -> dict[str, Test | Cluster]:
    if isinstance(subject, Test):
        return {"test": subject}
    return {"cluster": subject}


def _stamp(history: SubjectHistory) -> str:
    """Return a text that changes with the subject's failures and flakes, with retention, and with format."""
    totals = history.failures.aggregate(
        count=Count("pk"), ids=Sum("pk"), flake_ids=Sum("pk", filter=Q(is_flake=True))
    )
    pruned_before = history.repository.pruned_before
    return f"{FORMAT_VERSION} {pruned_before} {totals['count']} {totals['ids']} {totals['flake_ids']}"


def _pack(causes: Causes) -> dict[str, Any]:
    hints = []
    for hint in causes.hints:
        hints.append([hint.factor, hint.value, hint.present, hint.absent, hint.sentence])
    return {
        "hints": hints,
        "earlier_test_ids": causes.earlier_test_ids,
        "flakes": causes.flakes,
        "factors": causes.factors,
    }


def _unpack(row: StoredHints) -> Causes:
    assert row.covers_until
    hints = []
    for factor, value, present, absent, sentence in row.content["hints"]:
        hints.append(Hint(Factor(factor), value, Rate._make(present), Rate._make(absent), sentence))
    return Causes(
        hints=hints,
        earlier_test_ids=row.content["earlier_test_ids"],
        until=row.covers_until.timestamp(),
        flakes=row.content["flakes"],
        factors=[Factor(factor) for factor in row.content["factors"]],
    )
