"""Builds the pages' Plotly figures.

Colours are the stylesheet's variables, which charts.js resolves for light or dark. Plotly reads markup in
labels, so a figure holds only dates, numbers and our own words. A point's `customdata` is the URL that a
click opens: the list of runs at `runs_url`, narrowed to that point's days.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import chain
from typing import Any
from urllib.parse import parse_qsl, urlencode

import plotly.graph_objects as go

from analysis.stats.enums import Verdict
from analysis.stats.rates import Rate
from analysis.wording import count, percent
from dashboard.pages import plotly_script
from dashboard.pages.chart_layout import make_figure
from dashboard.pages.chart_points import RatePoint, duration_segments, rolling_rate_segments
from dashboard.pages.labels import VERDICTS
from dashboard.pages.numbers import duration, interval
from history.queries.date_buckets import DateBuckets
from history.queries.insights import Duration
from history.queries.period import DateRange
from history.rollups import PROBABLE_FLAKE

# So that colour is never all that tells two bars apart.
_PATTERNS: dict[str, str] = {
    Verdict.UNKNOWN: "/",
    Verdict.NEW_FLAKE: ".",
    PROBABLE_FLAKE: "|",
    Verdict.BROKEN_ON_BASE: "-",
    Verdict.KNOWN_FLAKE: "",
    Verdict.INFRASTRUCTURE: "x",
    Verdict.NEW: "\\",
}
_MILLISECONDS_A_DAY = 86_400_000  # a date axis measures in milliseconds
_BAR_WIDTH = 0.78  # as a share of its bucket
_MOST_MARKERS = 49  # more would hide their line


@dataclass(frozen=True)
class Chart:
    name: str  # unique on its page
    summary: str  # for those who can't see it
    figure: dict[str, Any]
    plotly_version: str = plotly_script.VERSION


def rate_over_time(
    buckets: DateBuckets,
    rates: Sequence[Rate],
    lead_in_rates: Sequence[Rate],
    runs_url: str = "",
    before: Rate | None = None,
) -> Chart:
    """Draw a rolling rate inside the band of its 95% interval, and that of the period `before` as a line."""
    name = f"Rate by {buckets.unit}"
    if buckets.buckets_per_point > 1:
        name = f"Rolling {buckets.buckets_per_point}-{buckets.unit} rate"
    segments = rolling_rate_segments(buckets, rates, lead_in_rates)
    points = list(chain.from_iterable(segments))
    summary = f"{name}."
    axis_top = 0.1
    if points:
        peak = max(points, key=lambda point: point.rate.value)
        summary += f" Highest {percent(peak.rate.value)}, {peak.dates};"
        summary += f" last {percent(points[-1].rate.value)}."
        # A few points with hardly any runs must not flatten the rest with their wide intervals.
        highs = sorted(point.rate.high for point in points)
        usual_high = highs[len(highs) * 4 // 5]
        axis_top = min(max(peak.rate.value * 1.4, usual_high * 1.1), 1.04)
    traces = [_interval_band(segments, buckets), _rate_line(segments, name, runs_url)]
    if before and before.runs:
        traces.append(_level_line(buckets, before))
        summary += f" The period before: {percent(before.value)}."
        axis_top = max(axis_top, before.value * 1.1)
    y_axis = {"tickformat": ".1~%", "range": [0, axis_top]}
    return Chart("rate", summary, make_figure(traces, buckets, y_axis, hovermode="x"))


def _interval_band(segments: list[list[RatePoint]], buckets: DateBuckets) -> go.Scatter:
    """Draw a shape for each segment: along the upper ends, and back along the lower ones."""
    days: list[str | None] = []
    heights: list[float | None] = []
    for segment in segments:
        if days:
            days.append(None)
            heights.append(None)
        outline = [(dates.last_day.isoformat(), rate) for dates, rate in segment]
        if len(segment) == 1:
            # The shape around a lone point would have no width.
            dates, rate = segment[0]
            middle = datetime.combine(dates.last_day, time.min)
            half_width = timedelta(days=buckets.days_per_bucket * _BAR_WIDTH / 2)
            outline = [(str(middle - half_width), rate), (str(middle + half_width), rate)]
        for day, rate in outline:
            days.append(day)
            heights.append(round(rate.high, 5))
        for day, rate in reversed(outline):
            days.append(day)
            heights.append(round(rate.low, 5))
    return go.Scatter(
        x=days,
        y=heights,
        mode="none",
        fill="toself",
        fillcolor="var(--warn-band)",
        hoverinfo="skip",
        name="95% interval",
        legendrank=2,
    )


def _level_line(buckets: DateBuckets, before: Rate) -> go.Scatter:
    return go.Scatter(
        x=[buckets.ranges[0].last_day.isoformat(), buckets.last_day.isoformat()],
        y=[round(before.value, 5)] * 2,
        mode="lines",
        line={"color": "var(--plain-mark)", "width": 2, "dash": "dot"},
        hoverinfo="skip",
        name="The period before",
        legendrank=3,
    )


def _rate_line(segments: list[list[RatePoint]], name: str, runs_url: str) -> go.Scatter:
    days: list[str | None] = []
    heights: list[float | None] = []
    tooltips = []
    urls = []
    for segment in segments:
        if days:
            # Plotly breaks a line at a point that has no value.
            days.append(None)
            heights.append(None)
            tooltips.append("")
            urls.append("")
        for dates, rate in segment:
            days.append(dates.last_day.isoformat())
            heights.append(round(rate.value, 5))
            tooltips.append(
                f"<b>{dates}</b>"
                f"<br>{percent(rate.value)}: {rate.flakes:,} of {count(rate.runs, 'run')}"
                f"<br>95% interval {interval(rate)}"
            )
            urls.append(_url_for_dates(runs_url, dates))
    has_lone_point = any(len(segment) == 1 for segment in segments)
    return go.Scatter(
        x=days,
        y=heights,
        mode="lines+markers" if has_lone_point or len(days) <= _MOST_MARKERS else "lines",
        line={"color": "var(--warn-line)", "width": 2},
        marker={"size": 4},
        cliponaxis=False,
        hovertext=tooltips,
        hoverinfo="text",
        customdata=urls if runs_url else [],
        name=name,
        legendrank=1,
    )


def runs_by_verdict(buckets: DateBuckets, counts: dict[str, list[int]], runs_url: str) -> Chart:
    """Draw stacked bars of the runs that had a failure, by their most urgent verdict."""
    bars = []
    summary = f"Runs with a failure, by {buckets.unit}."
    for verdict, run_counts in counts.items():
        name = VERDICTS[verdict].text
        summary += f" {name}: {sum(run_counts):,}."
        if any(run_counts):
            url = _with_parameters(runs_url, verdict=verdict)
            bars.append(_bars(buckets, run_counts, "run", name, verdict, url))
    tallest = max(sum(stack) for stack in zip(*counts.values(), strict=True))
    return Chart("verdicts", summary, _stack_bars(bars, buckets, tallest))


def failures_over_time(buckets: DateBuckets, failures: list[int], flakes: list[int], runs_url: str) -> Chart:
    """Draw stacked bars of the flakes and the other failures."""
    others = [total - flaked for total, flaked in zip(failures, flakes, strict=True)]
    bars = []
    if any(flakes):
        bars.append(_bars(buckets, flakes, "failure", "Flakes", Verdict.KNOWN_FLAKE, runs_url))
    if any(others):
        bars.append(_bars(buckets, others, "failure", "Other failures", Verdict.NEW, runs_url))
    summary = f"Failures by {buckets.unit}: {count(sum(flakes), 'flake')} and {count(sum(others), 'other')}."
    return Chart("failures", summary, _stack_bars(bars, buckets, max(failures)))


def duration_over_time(
    points: Sequence[Duration], buckets: DateBuckets, rates: Sequence[Rate], runs_url: str
) -> Chart:
    """Draw the median and the 95th percentile. Each point covers the runs since the point before.

    The test's `rates` tell in which buckets it ran.
    """
    times: list[str | None] = []
    medians: list[float | None] = []
    p95s: list[float | None] = []
    tooltips = []
    urls = []
    first_day = min(buckets.first_day, points[0].at.date())
    for segment in duration_segments(buckets, rates, points):
        if times:
            times.append(None)
            medians.append(None)
            p95s.append(None)
            tooltips.append("")
            urls.append("")
        for point in segment:
            last_day = point.at.date()
            times.append(point.at.strftime("%Y-%m-%d %H:%M"))
            medians.append(point.median)
            p95s.append(point.p95)
            tooltips.append(
                f"<b>{count(point.tries, 'run')} up to {last_day.day} {last_day:%b %Y}</b>"
                f"<br>Median {duration(point.median)}<br>95th percentile {duration(point.p95)}"
            )
            urls.append(_url_for_dates(runs_url, DateRange(first_day, last_day)))
            first_day = last_day

    def line(name: str, seconds: list[float | None], colour: str, dash: str) -> go.Scatter:
        return go.Scatter(
            x=times,
            y=seconds,
            name=name,
            mode="lines+markers",
            line={"color": colour, "width": 2, "dash": dash},
            marker={"size": 5},
            cliponaxis=False,
            hovertext=tooltips,
            hoverinfo="text",
            customdata=urls,
        )

    lines = [
        line("Median", medians, "var(--accent)", "solid"),
        line("95th percentile", p95s, "var(--plain-mark)", "dot"),
    ]
    summary = f"Median duration: first {duration(points[0].median)}, last {duration(points[-1].median)}."
    y_axis = {"rangemode": "tozero", "ticksuffix": " s"}
    return Chart("duration", summary, make_figure(lines, buckets, y_axis))


def _bars(buckets: DateBuckets, counts: list[int], noun: str, name: str, style: str, runs_url: str) -> go.Bar:
    """Draw one series of bars, in the colour and pattern of the verdict given as `style`."""
    days, heights, tooltips, urls = [], [], [], []
    for dates, number in zip(buckets.ranges, counts, strict=True):
        if number:
            days.append(dates.last_day.isoformat())
            heights.append(number)
            tooltips.append(f"<b>{dates}</b><br>{name}: {count(number, noun)}")
            urls.append(_url_for_dates(runs_url, dates))
    pattern = {
        "shape": _PATTERNS[style],
        "fillmode": "overlay",
        "size": 5,
        "solidity": 0.2,
        "fgcolor": "var(--surface)",
        "fgopacity": 0.45,
    }
    return go.Bar(
        x=days,
        y=heights,
        name=name,
        width=buckets.days_per_bucket * _MILLISECONDS_A_DAY * _BAR_WIDTH,
        marker={"color": f"var(--{VERDICTS[style].tone}-mark)", "pattern": pattern},
        hovertext=tooltips,
        hoverinfo="text",
        customdata=urls,
    )


def _stack_bars(bars: list[go.Bar], buckets: DateBuckets, tallest: int) -> dict[str, Any]:
    y_axis: dict[str, Any] = {"tickformat": ",d", "rangemode": "tozero"}
    if tallest < 6:
        y_axis["dtick"] = 1  # or Plotly would put ticks between whole numbers
    return make_figure(bars, buckets, y_axis, barmode="stack")


def _url_for_dates(runs_url: str, dates: DateRange) -> str:
    return _with_parameters(runs_url, since=dates.first_day, until=dates.last_day)


def _with_parameters(url: str, **parameters: str | date) -> str:
    """Return the URL with these parameters, in place of any that it has of the same names."""
    path, _, query = url.partition("?")
    return f"{path}?{urlencode(dict(parse_qsl(query)) | parameters)}"
