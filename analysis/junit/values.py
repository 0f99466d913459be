"""Durations, timestamps and failure text, as the many runners write them."""

import math
import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from analysis.limits import FAILURE_CHARACTERS, cut_middle
from analysis.redaction import redact

_MAX_SECONDS = 1e9  # over 30 years: a larger number is a timestamp or a mistake
_MAX_CACHED_TIMES = 20_000

# The escape character is illegal in XML, so each runner leaves something else in its place: #x1B[31m
_COLOUR = re.compile(r"(?:␛|&amp#27;|&#27;|#x1B|\\u001[bB]|\ufffd)\[[0-9;]{0,40}[mK]")
# 2026-01-06T08:12:35 UTC, 2026-01-06T08:12:35GMT+01:00
_ZONE_NAME = re.compile(r" ?(?:UTC|GMT)(?=[+-]|$)")


def parse_seconds(text: str) -> float:
    """Reads a duration such as `1,234.56`, `1.234,56` or `0,5s`. Returns NaN for anything else."""
    if "," in text:
        has_decimal_comma = text.count(",") == 1 and text.rfind(",") > text.rfind(".")
        if has_decimal_comma:
            text = text.replace(".", "").replace(",", ".")
        text = text.replace(",", "")
    try:
        seconds = float(text.removesuffix("s"))
    except ValueError:
        return math.nan
    if 0 <= seconds < _MAX_SECONDS:
        return seconds
    return math.nan


class _SecondsCache(dict[str, float]):
    """The same few times come up in every report, and a dict finds one quicker than `lru_cache` does."""

    def __missing__(self, text: str) -> float:
        if len(self) >= _MAX_CACHED_TIMES:
            self.clear()
        seconds = parse_seconds(text)
        self[text] = seconds
        return seconds


# The same as `parse_seconds`, but a time that was seen before runs no Python code.
parse_seconds_cached = _SecondsCache().__getitem__


def parse_timestamp(text: str) -> datetime | None:
    """Reads an ISO 8601 or an email-style timestamp as UTC, or returns None if it is neither."""
    text = text.strip()
    iso_text = _ZONE_NAME.sub("", text).replace("T ", "T")
    try:
        moment = _to_utc(datetime.fromisoformat(iso_text))
    except (ValueError, OverflowError):
        try:
            moment = _to_utc(parsedate_to_datetime(text))
        except (ValueError, OverflowError):
            return None
    # Runners write the epoch, or the year 1, for a suite that never started.
    if moment.year <= 1970:
        return None
    return moment


def _to_utc(moment: datetime) -> datetime:
    if moment.tzinfo is None:
        return moment.replace(tzinfo=UTC)
    return moment.astimezone(UTC)


def clean_failure_text(text: str) -> str:
    """Returns the text without colour codes and secrets, and no longer than the limit."""
    # This first cut keeps far more than the last, which then removes any secret that this one split.
    text = cut_middle(text, 4 * FAILURE_CHARACTERS)
    text = _COLOUR.sub("", text).replace("\r\n", "\n")
    text = redact(text).strip("\n").rstrip()
    return cut_middle(text, FAILURE_CHARACTERS)
