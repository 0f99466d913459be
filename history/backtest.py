"""Holds each stored verdict against what happened next. Verdicts never look ahead, so none is replayed."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum

from analysis.stats.enums import Verdict
from analysis.stats.timeline import Timeline
from analysis.stats.tries import FailedTry, ended_red
from history.models import Repository
from history.timelines.loader import TimelineLoader

MOST_DOUBTS = 20


class Sequel(StrEnum):
    """What became of a failure on the same code."""

    PASSED = "passed"
    FAILED_AGAIN = "failed again"  # and never passed
    NOT_TRIED = "not tried again"


@dataclass(frozen=True)
class Doubt:
    """A failure that was excused as passing, and then failed every time that it was tried."""

    failure_id: int
    test_id: int | None
    run_key: str
    attempt: int
    verdict: Verdict


@dataclass(frozen=True)
class Backtest:
    counts: dict[tuple[Verdict, Sequel], int]  # of failures that made a job red
    doubts: tuple[Doubt, ...]  # the newest few

    def count(self, *verdicts: Verdict, sequel: Sequel | None = None) -> int:
        return sum(
            number
            for (verdict, then), number in self.counts.items()
            if (not verdicts or verdict in verdicts) and sequel in (None, then)
        )

    @property
    def failures(self) -> int:
        return self.count()

    @property
    def excused(self) -> int:
        return self.count(*_PROMISES_A_PASS, Verdict.BROKEN_ON_BASE)

    @property
    def excused_then_passed(self) -> int:
        return self.count(*_PROMISES_A_PASS, Verdict.BROKEN_ON_BASE, sequel=Sequel.PASSED)

    @property
    def excused_never_passed(self) -> int:
        """Tried again, in vain. What is broken on the base is expected to fail again, so isn't counted."""
        return self.count(*_PROMISES_A_PASS, sequel=Sequel.FAILED_AGAIN)

    @property
    def flakes_called_new(self) -> int:
        return self.count(Verdict.NEW, sequel=Sequel.PASSED)

    @property
    def unknowable(self) -> int:
        """Nobody ran that code again."""
        return self.count(sequel=Sequel.NOT_TRIED)


_PROMISES_A_PASS = (Verdict.KNOWN_FLAKE, Verdict.INFRASTRUCTURE)


def backtest(repository: Repository) -> Backtest:
    """Reads every failure that retention has left its passes, so its cost grows with the history."""
    loader = TimelineLoader(repository)
    tests = repository.failures.counted().values_list("test", flat=True).distinct()
    counts, doubts = Counter[tuple[Verdict, Sequel]](), []
    for test_history in loader.histories(map(loader.canonical, tests)):
        for failure in test_history.assessment.timeline.failures:
            stored = test_history.rows[failure.info.id].verdict
            if not (stored and ended_red(failure)):
                continue
            verdict, sequel = Verdict(stored), _sequel(failure, test_history.assessment.timeline)
            counts[verdict, sequel] += 1
            if verdict in _PROMISES_A_PASS and sequel is Sequel.FAILED_AGAIN:
                doubt = Doubt(
                    failure.info.id,
                    test_history.test_id or None,
                    failure.job.run,
                    failure.job.attempt,
                    verdict,
                )
                doubts.append((failure.job.finished, doubt))
    newest = sorted(doubts, key=lambda pair: -pair[0])[:MOST_DOUBTS]
    return Backtest(dict(counts), tuple(doubt for _, doubt in newest))


def _sequel(failure: FailedTry, timeline: Timeline) -> Sequel:
    job = failure.job
    later = [
        each
        for each in timeline.on_same_commit(failure)
        if each.job.variant == job.variant
        and each.job.finished > job.finished
        # Two runs of one pull request head may have been merged into different bases.
        and (
            each.job.attempt > job.attempt
            if each.job.run == job.run
            else each.job.is_tracked and job.is_tracked
        )
    ]
    if any(not ended_red(each) for each in later):
        return Sequel.PASSED
    return Sequel.FAILED_AGAIN if later else Sequel.NOT_TRIED
