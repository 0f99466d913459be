"""Figures as the pages write them."""

from datetime import datetime

from django.utils import timezone

from analysis.stats.rates import Rate
from analysis.wording import count, percent


def interval(rate: Rate) -> str:
    return f"{percent(rate.low).removesuffix('%')}–{percent(rate.high)}"


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.5:
        return f"{seconds:.1f} s" if seconds < 9.95 else f"{seconds:.0f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest} s" if rest and minutes < 10 else f"{minutes} min"
    return f"{minutes // 60:,} h {minutes % 60} min"


def ago(moment: datetime) -> str:
    """How long ago while that is easy to picture, and then the date."""
    now = timezone.now()
    minutes = int((now - moment).total_seconds() // 60)
    if -5 <= minutes < 1:
        return "just now"
    if 0 < minutes < 60:
        return f"{minutes} min ago"
    if 0 < minutes < 24 * 60:
        return f"{count(minutes // 60, 'hour')} ago"
    if 0 < minutes < 14 * 24 * 60:
        return f"{count(minutes // (24 * 60), 'day')} ago"
    return f"{moment.day} {moment:%b}" + f" {moment.year}" * (moment.year != now.year)
