"""Formats intervals, durations and times for the pages."""

from datetime import datetime

from django.utils import timezone

from analysis.stats.rates import Rate
from analysis.wording import count, percent

_MINUTES_A_DAY = 24 * 60
_CLOCK_SKEW_MINUTES = 5  # a runner's clock may be this far ahead of ours


def interval(rate: Rate) -> str:
    """Format a rate's 95% interval, such as "1.0–12%"."""
    return f"{percent(rate.low).removesuffix('%')}–{percent(rate.high)}"


def duration(seconds: float) -> str:
    """Format a duration in the unit that suits it. The odd limits keep rounding from giving "1000 ms"."""
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 9.95:
        return f"{seconds:.1f} s"
    if seconds < 59.5:
        return f"{seconds:.0f} s"
    minutes, extra_seconds = divmod(round(seconds), 60)
    if minutes < 10 and extra_seconds:
        return f"{minutes} min {extra_seconds} s"
    if minutes < 60:
        return f"{minutes} min"
    return f"{minutes // 60:,} h {minutes % 60} min"


def ago(moment: datetime) -> str:
    """Say how long ago a moment was, or give its date if that was two weeks ago or more."""
    now = timezone.now()
    minutes = int((now - moment).total_seconds() // 60)
    if -_CLOCK_SKEW_MINUTES <= minutes < 1:
        return "just now"
    if 0 < minutes < 60:
        return f"{minutes} min ago"
    if 0 < minutes < _MINUTES_A_DAY:
        return f"{count(minutes // 60, 'hour')} ago"
    if 0 < minutes < 14 * _MINUTES_A_DAY:
        return f"{count(minutes // _MINUTES_A_DAY, 'day')} ago"
    if moment.year == now.year:
        return f"{moment.day} {moment:%b}"
    return f"{moment.day} {moment:%b} {moment.year}"
