"""Tells which failures of one test are the same, though their fingerprints differ.

See docs/reference/matching.md.

`match_failures` (in `matcher.py`) replays a test's failures in the order of time:

1. `places.py` finds each one's place in the code. `comparing.py` and `following.py` follow it through diffs.
2. `variation.py` sorts a place's failures by their messages, and `templates.py` learns what varies in those.

`renamed_tests.py` tells from a diff what a test is called afterwards.
"""

from analysis.matching.comparing import CodeHistory, ParsedFailure
from analysis.matching.matcher import Matches, MatchKind, match_failures
from analysis.matching.occurrences import Occurrence, Outline, outline_of

__all__ = [
    "CodeHistory",
    "MatchKind",
    "Matches",
    "Occurrence",
    "Outline",
    "ParsedFailure",
    "match_failures",
    "outline_of",
]
