"""Compares a pasted line with a stored one, whatever their case, spacing, numbers, ids and folders.

This is far looser than a fingerprint or a match. It helps a person to find a failure, and excuses nothing.
"""

import re

from analysis.grouping import mask

_LONGEST_LINE = 1000  # masking is slow, so the rest of a line isn't compared
_MOST_WORDS_CHECKED = 4
# What `mask` leaves in place of a value
_PLACEHOLDER = r"<n>, …|<(?:n|id|duration|uuid|address|time|date|ip|host|version|tmp|path|query)>"
_VALUES = re.compile(rf"(?>{_PLACEHOLDER}|\d)++")
_NUMBER = re.compile(r"\d++")
_WORD = re.compile(r"[^\W\d]++")
# How pytest, and our own pages, end a line that they cut short
_CUT_END = re.compile(r"(?:\.\.\.|…)$")


class Phrase:
    def __init__(self, line: str) -> None:
        line = _CUT_END.sub("", line[:_LONGEST_LINE])
        self._as_written = line.casefold()
        self._masked = _without_values(line)
        masked = mask(line).casefold()
        words = _WORD.findall(_VALUES.sub(" ", masked))
        self.has_words = bool(words)
        # A text that lacks one of these can't hold the phrase, which spares masking it.
        self._required = sorted(words, key=len, reverse=True)[:_MOST_WORDS_CHECKED]
        # The numbers that masking leaves are codes: HTTP 503 is not HTTP 409.
        self._required += _NUMBER.findall(masked)

    def find_in(self, text: str) -> str | None:
        """Returns the text's first line that holds the phrase, or None."""
        if not self._has_required_words(text.casefold()):
            return None
        for line in text.split("\n"):
            folded = line.casefold()
            if self._as_written in folded:
                return line
            # With no word to go by, any number would do for any other.
            if not self.has_words or not self._has_required_words(folded):
                continue
            if self._masked in _without_values(line[:_LONGEST_LINE]):
                return line
        return None

    def _has_required_words(self, folded_text: str) -> bool:
        return all(word in folded_text for word in self._required)


def _without_values(line: str) -> str:
    """Turns "Broker (pid 5335) closed" into "broker(pid#)closed"."""
    return "".join(_VALUES.sub("#", mask(line)).casefold().split())
