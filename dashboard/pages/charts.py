"""Plotly figures.

Colours are the stylesheet's tokens, which charts.js resolves for light or dark. Plotly reads markup in
labels, so a figure holds only dates, numbers and our own words. A point's `customdata` is where it leads.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from functools import partial
from typing import Any

import plotly.graph_objects as go

from analysis.stats.enums import Verdict
from analysis.stats.rates import Rate
from analysis.wording import count, percent
from dashboard.pages import library
from dashboard.pages.numbers import duration, interval
from dashboard.pages.words import VERDICTS
from history.queries.insights import Duration
from history.queries.periods import Span, Steps

RunsAddress = Callable[..., str]  # of the list of runs, given its filters

# So that colour is never all that tells two bars apart.
_PATTERNS = {
    Verdict.UNKNOWN: "/",
    Verdict.NEW_FLAKE: ".",
    Verdict.BROKEN_ON_BASE: "-",
    Verdict.KNOWN_FLAKE: "",
    Verdict.INFRASTRUCTURE: "x",
    Verdict.NEW: "\\",
}
# One day has too few runs for a rate, so a point stands for several steps.
_ROLLING = {"day": (7, "Rolling 7-day rate"), "week": (4, "Rolling 4-week rate")}
_AXIS = {"fixedrange": True, "zeroline": False, "automargin": True, "ticklabelstandoff": 6}
_LAYOUT: dict[str, Any] = go.Layout(
    margin={"l": 8, "r": 12, "t": 8, "b": 8},
    paper_bgcolor="rgba(0,0,0,0)",
    plot_bgcolor="rgba(0,0,0,0)",
    font={"color": "var(--muted)", "size": 12},
    hoverlabel={
        "bgcolor": "var(--surface)",
        "bordercolor": "var(--line-strong)",
        "font": {"color": "var(--text)"},
        "align": "left",
    },
    showlegend=True,
    legend={"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
    xaxis={**_AXIS, "type": "date", "showgrid": False, "tickangle": 0, "linecolor": "var(--line-strong)"},
    yaxis={**_AXIS, "gridcolor": "var(--line)", "nticks": 5},
).to_plotly_json()
_DAY = 86_400_000  # in milliseconds, the unit of a date axis


@dataclass(frozen=True)
class Chart:
    name: str  # unique on its page
    summary: str  # for those who can't see it
    figure: dict[str, Any]
    library: str = library.VERSION


def rate_over_time(steps: Steps, rates: Sequence[Rate], runs: RunsAddress) -> Chart:
    """A rolling rate, within the band of its interval."""
    width, name = _ROLLING.get(steps.unit, (1, f"Rate by {steps.unit}"))
    points = _rolled(steps.spans, rates, width)
    days = [span.last_day.isoformat() for span, _ in points]
    band = go.Scatter(
        x=[*days, *reversed(days)],
        y=[
            *(round(rate.high, 5) for _, rate in points),
            *(round(rate.low, 5) for _, rate in reversed(points)),
        ],
        mode="none",
        fill="toself",
        fillcolor="var(--warn-band)",
        hoverinfo="skip",
        name="95% interval",
        legendrank=2,
    )
    line = go.Scatter(
        x=days,
        y=[round(rate.value, 5) for _, rate in points],
        mode="lines+markers" if len(points) < 50 else "lines",
        line={"color": "var(--warn-line)", "width": 2},
        marker={"size": 4},
        cliponaxis=False,
        hovertext=[
            f"<b>{_label(span)}</b><br>{percent(rate.value)}: {rate.flakes:,} of {count(rate.runs, 'run')}"
            f"<br>95% interval {interval(rate)}"
            for span, rate in points
        ],
        hoverinfo="text",
        customdata=_addresses((span for span, _ in points), runs),
        name=name,
        legendrank=1,
    )
    summary, top = f"{name}.", 0.1
    if points:
        span, peak = max(points, key=lambda point: point[1].value)
        summary += f" Highest {percent(peak.value)}, {_label(span)}; last {percent(points[-1][1].value)}."
        # A few points with hardly any runs must not flatten the rest with their wide intervals.
        highs = sorted(rate.high for _, rate in points)
        top = min(max(peak.value * 1.4, highs[len(highs) * 4 // 5] * 1.1), 1.04)
    y_axis = {"tickformat": ".1~%", "range": [0, top]}
    return Chart("rate", summary, _figure([band, line], steps, y_axis, hovermode="x"))


def _rolled(spans: Sequence[Span], rates: Sequence[Rate], width: int) -> list[tuple[Span, Rate]]:
    """For each span that had runs, the sum of it and those just before it."""
    points = []
    for last, rate in enumerate(rates):
        if rate.runs:
            first = max(last - width + 1, 0)
            total = Rate(*map(sum, zip(*rates[first : last + 1], strict=True)))
            points.append((Span(spans[first].first_day, spans[last].last_day), total))
    return points


def runs_by_verdict(steps: Steps, counts: dict[Verdict, list[int]], runs: RunsAddress) -> Chart:
    bars = [
        _bars(steps, series, "run", VERDICTS[verdict].label, verdict, partial(runs, verdict=verdict))
        for verdict, series in counts.items()
        if any(series)
    ]
    totals = " ".join(f"{VERDICTS[verdict].label}: {sum(series):,}." for verdict, series in counts.items())
    tallest = max(map(sum, zip(*counts.values(), strict=True)))
    return Chart(
        "verdicts", f"Runs with a failure, by {steps.unit}. {totals}", _stacked(bars, steps, tallest)
    )


def failures_over_time(steps: Steps, failures: list[int], flakes: list[int], runs: RunsAddress) -> Chart:
    others = [total - flaked for total, flaked in zip(failures, flakes, strict=True)]
    kinds = (("Flakes", flakes, Verdict.KNOWN_FLAKE), ("Other failures", others, Verdict.NEW))
    bars = [_bars(steps, series, "failure", name, like, runs) for name, series, like in kinds if any(series)]
    summary = f"Failures by {steps.unit}: {count(sum(flakes), 'flake')} and {count(sum(others), 'other')}."
    return Chart("failures", summary, _stacked(bars, steps, max(failures)))


def duration_over_time(points: Sequence[Duration], steps: Steps, runs: RunsAddress) -> Chart:
    ends = [point.at.date() for point in points]
    starts = [min(steps.first_day, ends[0]), *ends[:-1]]
    addresses = _addresses(map(Span, starts, ends), runs)
    said = [
        f"<b>{count(point.tries, 'run')} up to {_label(Span(end, end))}</b>"
        f"<br>Median {duration(point.median)}<br>95th percentile {duration(point.p95)}"
        for point, end in zip(points, ends, strict=True)
    ]
    lines = [
        go.Scatter(
            x=[point.at.strftime("%Y-%m-%d %H:%M") for point in points],
            y=seconds,
            name=name,
            mode="lines+markers",
            line={"color": colour, "width": 2, "dash": dash},
            marker={"size": 5},
            cliponaxis=False,
            hovertext=said,
            hoverinfo="text",
            customdata=addresses,
        )
        for name, seconds, colour, dash in (
            ("Median", [point.median for point in points], "var(--accent)", "solid"),
            ("95th percentile", [point.p95 for point in points], "var(--plain-mark)", "dot"),
        )
    ]
    first, last = duration(points[0].median), duration(points[-1].median)
    y_axis = {"rangemode": "tozero", "ticksuffix": " s"}
    return Chart("duration", f"Median duration: first {first}, last {last}.", _figure(lines, steps, y_axis))


def _bars(steps: Steps, series: list[int], noun: str, name: str, like: Verdict, runs: RunsAddress) -> go.Bar:
    """`like` is the verdict whose colour and pattern they take."""
    points = {span: number for span, number in zip(steps.spans, series, strict=True) if number}
    pattern = {"shape": _PATTERNS[like], "fillmode": "overlay", "size": 5, "solidity": 0.2}
    return go.Bar(
        x=[span.last_day.isoformat() for span in points],
        y=list(points.values()),
        name=name,
        width=steps.length * _DAY * 0.78,
        marker={
            "color": f"var(--{VERDICTS[like].tone}-mark)",
            "pattern": {**pattern, "fgcolor": "var(--surface)", "fgopacity": 0.45},
        },
        hovertext=[
            f"<b>{_label(span)}</b><br>{name}: {count(number, noun)}" for span, number in points.items()
        ],
        hoverinfo="text",
        customdata=_addresses(points, runs),
    )


def _stacked(bars: list[go.Bar], steps: Steps, tallest: int) -> dict[str, Any]:
    y_axis = {"tickformat": ",d", "rangemode": "tozero"} | ({"dtick": 1} if tallest < 6 else {})
    return _figure(bars, steps, y_axis, barmode="stack")


def _figure(traces: list[Any], steps: Steps, y_axis: dict[str, Any], **layout: Any) -> dict[str, Any]:
    """Not a `go.Figure`, which would copy every trace, check it again, and add a large template."""
    is_long = (steps.last_day - steps.first_day).days > 400
    first, last = (datetime.combine(span.last_day, time.min) for span in (steps.spans[0], steps.spans[-1]))
    margin = timedelta(steps.length * 0.6)
    x_axis = {
        "range": [str(first - margin), str(last + margin)],
        "tickformat": "%b %Y" if is_long else "%-d %b",
        "nticks": min(6, len(steps.spans) + 1),
    }
    axes = {"xaxis": _LAYOUT["xaxis"] | x_axis, "yaxis": _LAYOUT["yaxis"] | y_axis}
    return {"data": [trace.to_plotly_json() for trace in traces], "layout": _LAYOUT | axes | layout}


def _addresses(spans: Iterable[Span], runs: RunsAddress, **filters: str) -> list[str]:
    base = runs(**filters)
    joint = "&" if "?" in base else "?"
    return [f"{base}{joint}since={span.first_day}&until={span.last_day}" for span in spans]


def _label(span: Span) -> str:
    first, last = span
    return f"{f'{first.day} {first:%b} to ' * (first != last)}{last.day} {last:%b %Y}"
