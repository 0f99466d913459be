"""Applies the rules of `analysis.stats.verdicts` to stored failures. No other module calls those rules.

Each failure gets its lean from `verdicts.leaning` in the same step.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

from django.db.models import Min

from analysis.leans import Leaning
from analysis.leans.track_record import TrackRecord
from analysis.stats.tries import FailedTry
from analysis.stats.verdicts import Judgement, judge
from history import bulk
from history.expressions import Among, Seconds
from history.matching.renamed_histories import with_old_names
from history.models import Failure
from history.timelines.loader import TESTS_AT_ONCE, TestHistory, TimelineLoader
from history.timelines.recent_failures import RecentFailures
from verdicts.leaning import LeanJudge


class Conclusion(NamedTuple):
    """Our two answers about one failure."""

    judgement: Judgement
    leaning: Leaning


class TestBatch:
    """The histories of some tests, loaded together so that they share their queries."""

    def __init__(self, loader: TimelineLoader, histories: list[TestHistory], recent: RecentFailures) -> None:
        self.loader = loader
        self.histories = histories
        self._recent = recent

    def conclude(self, failures: list[tuple[FailedTry, TestHistory]]) -> dict[int, Conclusion]:
        """Give each of these failures its verdict and its lean. Return them by the failure's id."""
        if not failures:
            return {}
        judged = []
        for failure, history in with_old_names(self.loader, failures):
            judged.append((TrackRecord(failure, history.assessment), self._judge(failure, history)))
        leanings = LeanJudge(self.loader.repository, self._recent, judged).leanings()

        conclusions = {}
        for record, judgement in judged:
            failure_id = record.failure.info.id
            conclusions[failure_id] = Conclusion(judgement, leanings[failure_id])
        return conclusions

    def _judge(self, failure: FailedTry, history: TestHistory) -> Judgement:
        # Few verdicts need this count, so the rules get a function that works it out.
        count_other_tests = partial(self._count_other_tests_hit, failure, history.test_id)
        return judge(failure, history.assessment, count_other_tests)

    def _count_other_tests_hit(self, failure: FailedTry, test_id: int) -> int:
        """How many other tests had failed with this fingerprint before this failure."""
        fingerprint = failure.info.fingerprint
        failed_at = failure.job.finished
        tests_hit = bisect_left(self._sorted_first_hits.get(fingerprint, []), failed_at)
        own_first_hit = self._first_hits[fingerprint].get(test_id, failed_at)
        if own_first_hit < failed_at:
            tests_hit -= 1
        return tests_hit

    @cached_property
    def _first_hits(self) -> defaultdict[int, dict[int, float]]:
        """For each fingerprint of these tests: when it first hit each test of the repository."""
        fingerprints = set()
        for history in self.histories:
            for row in history.rows.values():
                fingerprints.add(row.fingerprint_id)

        hits = Failure.objects.counted().filter(Among("fingerprint", fingerprints)).exclude(test=None)
        rows = hits.values_list("fingerprint", "test").annotate(first=Seconds(Min("at")))
        first_hits: defaultdict[int, dict[int, float]] = defaultdict(dict)
        for fingerprint, stored_test_id, hit_at in rows:
            test_id = self.loader.canonical(stored_test_id)
            under_another_name = first_hits[fingerprint].get(test_id, hit_at)
            first_hits[fingerprint][test_id] = min(hit_at, under_another_name)
        return first_hits

    @cached_property
    def _sorted_first_hits(self) -> dict[int, list[float]]:
        return {fingerprint: sorted(tests.values()) for fingerprint, tests in self._first_hits.items()}


def load_batches(loader: TimelineLoader, test_ids: Iterable[int]) -> Iterator[TestBatch]:
    recent = RecentFailures(loader)
    for histories in bulk.batches(loader.histories(test_ids), TESTS_AT_ONCE):
        yield TestBatch(loader, histories, recent)
