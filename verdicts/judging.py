"""Applies the rules of `analysis.stats.verdicts` to stored failures. No other module calls those rules.

Each failure gets its lean from `verdicts.leaning` in the same step.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from operator import attrgetter
from typing import NamedTuple

from django.db.models import Min

from analysis.leans import Leaning
from analysis.leans.track_record import TrackRecord
from analysis.stats.tries import FailedTry
from analysis.stats.verdicts import Judgement, OtherTests, judge
from analysis.wording import one_line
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


class _Hit(NamedTuple):
    at: float
    test_name: str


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
        # Few verdicts need the other tests, so the rules get a function that finds them.
        return judge(failure, history.assessment, partial(self._other_tests_hit, failure, history.test_id))

    def _other_tests_hit(self, failure: FailedTry, test_id: int) -> OtherTests:
        """The other tests that had failed with this fingerprint before this failure."""
        fingerprint = failure.info.fingerprint
        failed_at = failure.job.finished
        hits = self._sorted_first_hits.get(fingerprint, [])
        number = bisect_left(hits, failed_at, key=attrgetter("at"))
        own_hit = self._first_hits[fingerprint].get(test_id)
        if own_hit and own_hit.at < failed_at:
            number -= 1
        if not number:
            return OtherTests(0)
        first = hits[1] if hits[0] is own_hit else hits[0]
        return OtherTests(number, one_line(first.test_name))

    @cached_property
    def _first_hits(self) -> defaultdict[int, dict[int, _Hit]]:
        """For each fingerprint of these tests: its first hit on each test of the repository."""
        fingerprints = set()
        for history in self.histories:
            for row in history.rows.values():
                fingerprints.add(row.fingerprint_id)

        failures = Failure.objects.counted().filter(Among("fingerprint", fingerprints)).exclude(test=None)
        rows = failures.values_list("fingerprint", "test", "test__name").annotate(first=Seconds(Min("at")))
        first_hits: defaultdict[int, dict[int, _Hit]] = defaultdict(dict)
        for fingerprint, stored_test_id, test_name, hit_at in rows:
            test_id = self.loader.canonical(stored_test_id)
            hit = _Hit(hit_at, test_name)
            under_another_name = first_hits[fingerprint].get(test_id, hit)
            first_hits[fingerprint][test_id] = min(hit, under_another_name)
        return first_hits

    @cached_property
    def _sorted_first_hits(self) -> dict[int, list[_Hit]]:
        return {fingerprint: sorted(tests.values()) for fingerprint, tests in self._first_hits.items()}


def load_batches(loader: TimelineLoader, test_ids: Iterable[int]) -> Iterator[TestBatch]:
    recent = RecentFailures(loader)
    for histories in bulk.batches(loader.histories(test_ids), TESTS_AT_ONCE):
        yield TestBatch(loader, histories, recent)
