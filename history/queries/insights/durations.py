"""How long a test takes when it passes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from analysis.results import Outcome
from analysis.stats.observations import Observation
from history.queries.insights.reports import find_in_reports

SAMPLED_JOBS = 120
TRIES_A_POINT = 10  # with fewer, a 95th percentile says nothing


@dataclass(frozen=True)
class Duration:
    at: datetime  # of the last try in it
    median: float  # seconds
    p95: float
    tries: int


@dataclass(frozen=True)
class Durations:
    overall: Duration
    over_time: tuple[Duration, ...]


def find_durations(observations: Sequence[Observation], test_ids: Collection[int]) -> Durations | None:
    """From jobs spread evenly over the trials. None if none of them gave a time."""
    passed = [observation.job for observation in observations if not observation.failed]
    # The golden ratio's multiples spread evenly however few are taken, and never fall in step with a matrix.
    spread = (np.arange(len(passed)) * (5**0.5 - 1) / 2 % 1).argsort()[:SAMPLED_JOBS]
    finished = {passed[index].id: passed[index].finished for index in spread}
    timed = [
        (finished[job], float(tries.seconds[places[-1]]))
        for _, job, tries, places in find_in_reports(list(finished), test_ids, with_logs=True)
        if tries.outcomes[places[-1]] == Outcome.PASSED and np.isfinite(tries.seconds[places[-1]])
    ]
    if not timed:
        return None
    table = np.array(sorted(timed))
    parts = np.array_split(table, max(len(table) // TRIES_A_POINT, 1))
    return Durations(_summary(table), tuple(map(_summary, parts)))


def _summary(table: NDArray[np.float64]) -> Duration:
    median, p95 = np.percentile(table[:, 1], [50, 95])
    return Duration(datetime.fromtimestamp(table[-1, 0], UTC), float(median), float(p95), len(table))
