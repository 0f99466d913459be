"""Finds the news about quarantines: one is about to expire, or its test has failed in a new way."""

from collections import defaultdict
from datetime import timedelta

from django.utils import timezone

from analysis.stats.enums import Lean, Verdict
from analysis.stats.tries import FailedTry
from history.expressions import Among
from history.matching.quarantines import QuarantinesInForce
from history.models import Failure, NewsItem, Quarantine, Repository
from history.timelines.loader import TestHistory
from verdicts.judging import Conclusion
from verdicts.news.recording import record_news
from verdicts.news.tests import is_trusted

WARN_BEFORE_EXPIRY = timedelta(days=3)  # so that a weekend can't swallow the warning


def record_expiring_quarantines() -> None:
    """Nothing is stored as a quarantine nears its end, so a periodic task calls this."""
    expiring = Quarantine.objects.in_force().filter(expires_at__lte=timezone.now() + WARN_BEFORE_EXPIRY)
    items_by_repository = defaultdict(list)
    for quarantine in expiring.select_related("test__repository").with_coverage():
        if quarantine.is_suspended:
            continue  # its flakes block already
        item = _item(NewsItem.Kind.QUARANTINE_EXPIRING, str(quarantine.pk), quarantine)
        items_by_repository[quarantine.test.repository].append(item)

    for repository, items in items_by_repository.items():
        # Looking first saves taking the write lock every few seconds, for days.
        recorded = repository.news.filter(kind=NewsItem.Kind.QUARANTINE_EXPIRING)
        recorded_keys = set(recorded.values_list("key", flat=True))
        unrecorded = [item for item in items if item.key not in recorded_keys]
        if unrecorded:
            record_news(repository, unrecorded)


def find_new_failures_in_quarantine(
    repository: Repository,
    judged: list[tuple[FailedTry, TestHistory]],
    conclusions: dict[int, Conclusion],
    since: float,
) -> list[NewsItem]:
    """Return an item for each of these failures that its test's quarantine doesn't cover."""
    candidate_ids = []
    for failure, _ in judged:
        if failure.job.finished >= since and _may_be_news(failure, conclusions[failure.info.id]):
            candidate_ids.append(failure.info.id)
    if not candidate_ids:
        return []

    quarantines = {}
    for quarantine in Quarantine.objects.in_force().filter(test__repository=repository).with_coverage():
        if not quarantine.is_suspended:
            quarantines[quarantine.test.current_id] = quarantine
    if not quarantines:
        return []

    candidates = Failure.objects.filter(Among("pk", candidate_ids), Among("test", quarantines))
    failures = list(candidates.select_related("test", "fingerprint").order_by("at", "pk"))
    covered = QuarantinesInForce(repository).covering(failures)
    items = []
    for stored in failures:
        assert stored.test_id
        quarantine = quarantines[stored.test_id]
        if stored.pk not in covered and stored.at >= quarantine.created_at:
            # By cluster, so that an error whose text varies is reported once.
            key = f"{quarantine.pk}:{stored.fingerprint.cluster_id}"
            items.append(_item(NewsItem.Kind.QUARANTINE_NEW_FAILURE, key, quarantine, stored.pk))
    return items


def _may_be_news(failure: FailedTry, conclusion: Conclusion) -> bool:
    if failure.job.is_incident or not is_trusted(failure.job):
        return False
    if conclusion.judgement.verdict in (Verdict.KNOWN_FLAKE, Verdict.INFRASTRUCTURE):
        return False
    # A change that breaks the test is its author's business.
    return failure.job.is_tracked or conclusion.leaning.lean is not Lean.YOURS


def _item(kind: NewsItem.Kind, key: str, quarantine: Quarantine, failure_id: int | None = None) -> NewsItem:
    details = {"quarantine_owner": quarantine.owner, "expires_at": quarantine.expires_at.isoformat()}
    test_id = quarantine.test.current_id
    return NewsItem(kind=kind, key=key, test_id=test_id, failure_id=failure_id, details=details)
