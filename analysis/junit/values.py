"""Durations, timestamps and failure text, as the many producers spell them."""

import math
import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from analysis.limits import FAILURE_CHARACTERS, cut_middle
from analysis.redaction import redact

_LONGEST_SECONDS = 1e9

# The escape character is illegal in XML, so each producer leaves something else in its place.
_COLOUR = re.compile(r"(?:␛|&amp#27;|&#27;|#x1B|\\u001[bB]|\ufffd)\[[0-9;]{0,40}[mK]")
_ZONE_NAME = re.compile(r" ?(?:UTC|GMT)(?=[+-]|$)")


def parse_seconds(text: str) -> float:
    """Reads `1,234.56`, `1.234,56` and `0,5s`. NaN for what is no duration."""
    if "," in text:
        is_decimal_comma = text.count(",") == 1 and text.rfind(",") > text.rfind(".")
        text = text.replace(".", "").replace(",", ".") if is_decimal_comma else text.replace(",", "")
    try:
        seconds = float(text.removesuffix("s"))
    except ValueError:
        return math.nan
    return seconds if 0 <= seconds < _LONGEST_SECONDS else math.nan


class _Seconds(dict[str, float]):
    """The same few times come up in every report, and a dict finds one quicker than `lru_cache` does."""

    def __missing__(self, text: str) -> float:
        if len(self) >= 20_000:
            self.clear()
        seconds = self[text] = parse_seconds(text)
        return seconds


seconds_of = _Seconds().__getitem__


def parse_timestamp(text: str) -> datetime | None:
    """The moment in UTC, which is also the zone of a timestamp that names none."""
    text = text.strip()
    for parse, spelling in (
        (datetime.fromisoformat, _ZONE_NAME.sub("", text).replace("T ", "T")),
        (parsedate_to_datetime, text),
    ):
        try:
            moment = parse(spelling)
            moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        except (ValueError, OverflowError):
            continue
        # Producers write the epoch, or the year 1, for a suite that never started.
        return moment if moment.year > 1970 else None
    return None


def tidy(text: str) -> str:
    """Text fit to keep: no colour, no secrets, and no longer than the limit."""
    # The first cut is wide, so that what it leaves of a secret goes with the second.
    text = redact(_COLOUR.sub("", cut_middle(text, 4 * FAILURE_CHARACTERS)).replace("\r\n", "\n"))
    return cut_middle(text.strip("\n").rstrip(), FAILURE_CHARACTERS)
