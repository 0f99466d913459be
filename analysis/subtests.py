"""Go fails a test whenever one of its subtests fails. That is one failure, and it is the subtest's.

What the parent printed may be a log line or a failed check of its own, and nothing tells which. So it
joins the subtest's text, where it counts towards the fingerprint.
"""

from collections.abc import Iterable
from itertools import islice

from analysis.redaction import redact_start

_DEEPEST = 20
_MOST_LINES = 40
_FRAMING = ("=== ", "--- ")


def parents_of(title: str) -> list[str]:
    parts = title.split("/", _DEEPEST)
    return ["/".join(parts[:depth]) for depth in range(1, len(parts))]


def own_words(lines: Iterable[str]) -> list[str]:
    """Without the lines that go test prints around every test."""
    said = (line for line in lines if line.strip() and not line.lstrip().startswith(_FRAMING))
    return [redact_start(line, 300) for line in islice(said, _MOST_LINES)]
