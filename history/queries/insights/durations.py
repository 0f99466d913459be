"""How long a test takes when it passes."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from analysis.results import Outcome
from analysis.stats.passes import Passes
from analysis.stats.timeline import Timeline
from history.queries.insights.reports import find_in_reports

SAMPLED_JOBS = 120
TRIES_A_POINT = 10  # with fewer, a 95th percentile says nothing
GOLDEN_RATIO = (5**0.5 - 1) / 2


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


def find_durations(timeline: Timeline, passes: Passes, test_ids: Collection[int]) -> Durations | None:
    """Return a test's durations in a sample spread evenly over these passes. None if none gave a time."""
    sample = passes.select(_spread_evenly(len(passes.run_id))[:SAMPLED_JOBS])
    job_by_attempt_and_variant = {}
    for passed in timeline.load(sample):
        job_by_attempt_and_variant[passed.job.attempt_id, passed.job.variant] = passed.job
    # Keep the sample's order, since huge reports are opened only for its first jobs.
    finished_by_job = {}
    for attempt_id, variant in zip(sample.attempt_id.tolist(), sample.variant.tolist(), strict=True):
        job = job_by_attempt_and_variant.get((attempt_id, variant))
        if job:
            finished_by_job[job.id] = job.finished

    timings = []
    for report in find_in_reports(list(finished_by_job), test_ids, with_logs=True):
        last_try = report.indexes[-1]
        seconds = float(report.tries.seconds[last_try])
        if report.tries.outcomes[last_try] == Outcome.PASSED and np.isfinite(seconds):
            timings.append((finished_by_job[report.job_id], seconds))
    if not timings:
        return None

    table = np.array(sorted(timings))
    points = np.array_split(table, max(len(table) // TRIES_A_POINT, 1))
    return Durations(_summarise(table), tuple(map(_summarise, points)))


def _spread_evenly(length: int) -> NDArray[np.int64]:
    """Return the indexes up to `length`, ordered so that however many are taken first, they are spread out.

    Multiples of the golden ratio do that, and never fall in step with the jobs of a matrix.
    """
    return (np.arange(length) * GOLDEN_RATIO % 1).argsort()


def _summarise(timings: NDArray[np.float64]) -> Duration:
    """Sum up rows of a finishing time and a duration, which are in order of time."""
    finished, seconds = timings.T
    median, p95 = np.percentile(seconds, [50, 95])
    return Duration(datetime.fromtimestamp(finished[-1], UTC), float(median), float(p95), len(timings))
