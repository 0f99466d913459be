"""Works out the points of a chart's line, and where the line breaks."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from analysis.stats.rates import Rate
from history.queries.date_buckets import DateBuckets
from history.queries.insights import Duration
from history.queries.period import DateRange


class RatePoint(NamedTuple):
    dates: DateRange
    rate: Rate


def rolling_rate_segments(
    buckets: DateBuckets, rates: Sequence[Rate], lead_in_rates: Sequence[Rate]
) -> list[list[RatePoint]]:
    """Return the segments of a rolling rate's line. `lead_in_rates` are those of `buckets.lead_in`.

    There is a point for each bucket that had runs: the sum of it and the buckets just before it.
    """
    all_ranges = [*buckets.lead_in.ranges, *buckets.ranges[1:]]
    all_rates = [*lead_in_rates, *rates[1:]]
    segments = defaultdict(list)
    for index, segment_number in enumerate(_segment_numbers(buckets, rates)):
        if rates[index].runs:
            end = index + buckets.buckets_per_point
            dates = DateRange(all_ranges[index].first_day, all_ranges[end - 1].last_day)
            segments[segment_number].append(RatePoint(dates, Rate.total(all_rates[index:end])))
    return list(segments.values())


def duration_segments(
    buckets: DateBuckets, rates: Sequence[Rate], points: Sequence[Duration]
) -> list[list[Duration]]:
    """Split a test's durations where the line of its rate breaks."""
    segment_numbers = _segment_numbers(buckets, rates)
    indexes = buckets.indexes_of([point.at.date().isoformat() for point in points])
    segments = defaultdict(list)
    for point, index in zip(points, indexes.tolist(), strict=True):
        segments[segment_numbers[index]].append(point)
    return list(segments.values())


def _segment_numbers(buckets: DateBuckets, rates: Sequence[Rate]) -> list[int]:
    """Return, for each bucket, which segment of a line it is in.

    A line breaks where nothing ran for as long as one point covers. So it crosses a weekend, but not a week.
    """
    numbers = []
    number = 0
    empty_in_a_row = 0
    for rate in rates:
        if not rate.runs:
            empty_in_a_row += 1
        else:
            if empty_in_a_row >= buckets.buckets_per_point:
                number += 1
            empty_in_a_row = 0
        numbers.append(number)
    return numbers
