"""The layout that all Plotly figures share."""

from datetime import datetime, time, timedelta
from typing import Any

import plotly.graph_objects as go

from history.queries.date_buckets import DateBuckets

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
_MOST_DAYS_LABELLED = 400  # a longer axis is labelled with months and years only


def make_figure(
    traces: list[Any], buckets: DateBuckets, y_axis: dict[str, Any], **more_layout: Any
) -> dict[str, Any]:
    """Return a figure over the buckets' period, as the JSON that plotly.js draws.

    It isn't a `go.Figure`, which would copy every trace, check it again, and add a large template.
    """
    layout = _LAYOUT | more_layout
    layout["xaxis"] = _LAYOUT["xaxis"] | _date_axis(buckets)
    layout["yaxis"] = _LAYOUT["yaxis"] | y_axis
    return {"data": [trace.to_plotly_json() for trace in traces], "layout": layout}


def _date_axis(buckets: DateBuckets) -> dict[str, Any]:
    # A bucket is drawn at its last day. The margin leaves room for the outermost bars.
    first = datetime.combine(buckets.ranges[0].last_day, time.min)
    last = datetime.combine(buckets.ranges[-1].last_day, time.min)
    margin = timedelta(days=buckets.days_per_bucket * 0.6)
    is_long = (buckets.last_day - buckets.first_day).days > _MOST_DAYS_LABELLED
    return {
        "range": [str(first - margin), str(last + margin)],
        # Plotly writes a second line under the first label, and then wherever it changes.
        "tickformat": "%b %Y" if is_long else "%-d %b\n%Y",
        "nticks": min(6, len(buckets.ranges) + 1),
    }
