"""Adds repeats up: how they ended, and how often each way of failing came."""

from collections import Counter
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

from analysis.grouping import compute_signature
from analysis.repeats.reading import RepeatReading, Result
from analysis.results import Failure
from analysis.stats.rates import Rate


@dataclass
class WayOfFailing:
    """One test's failures with one fingerprint."""

    example: Failure
    title: str
    log: Path  # of the repeat that `example` comes from
    count: int = 0


class RepeatCounts:
    def __init__(self) -> None:
        self.results: Counter[Result] = Counter()
        self.first_logs: dict[Result, Path] = {}  # for repeats that neither passed nor failed
        self.logs: set[Path] = set()  # those worth keeping: each is the first to show something
        self._ways: dict[tuple[str, str], WayOfFailing] = {}

    @property
    def runs(self) -> int:
        return self.results.total()

    @property
    def has_seen_test(self) -> bool:
        return bool(self.results[Result.PASSED] or self.results[Result.FAILED])

    @property
    def failure_rate(self) -> Rate:
        """Of the repeats in which the test may have run, those that failed."""
        return Rate(self.results[Result.FAILED], self.runs - self.results[Result.NOT_RUN])

    @property
    def ways_of_failing(self) -> list[WayOfFailing]:
        """The commonest first."""
        return sorted(self._ways.values(), key=attrgetter("count"), reverse=True)

    def add(self, repeat: RepeatReading, log: Path) -> None:
        self.results[repeat.result] += 1
        if repeat.result in (Result.NOT_RUN, Result.UNREAD) and repeat.result not in self.first_logs:
            self.first_logs[repeat.result] = log
            self.logs.add(log)

        counted = set()
        for failure in repeat.failures:
            signature = compute_signature(failure)
            if failure.test:
                key = (failure.test.key, signature.fingerprint)
            else:
                # Generic failures share a fingerprint, though a hang and an exit status are not alike.
                key = ("", failure.message if signature.is_generic else signature.fingerprint)
            if key not in self._ways:
                title = signature.title
                if failure.message and not failure.text:
                    title = failure.message  # it printed nothing, so the message is all that we know
                self._ways[key] = WayOfFailing(failure, title, log)
                self.logs.add(log)
            if key not in counted:
                self._ways[key].count += 1
                counted.add(key)
