"""What a redaction rule is, and how it is applied in linear time.

A rule's pattern is tried only where one of its keywords starts, and the search goes on from the end of
each match, whether or not the value turned out to be a secret. So matches never read the same text twice.
An attempt that fails must be cheap too. Therefore, in every pattern, a repeat either has an upper bound,
or cannot run past the rule's next keyword, or has nothing after it that could fail.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from ahocorasick_rs import BytesAhoCorasick, Implementation

REDACTED = "[redacted]"

Span = tuple[int, int]  # the start and the end of a secret in a text


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    sample: str  # with {} in the place of a long random value; a test tries each one
    keywords: tuple[str, ...]  # in lower case; the pattern starts with one of them
    pattern: str  # its group `secret` is what goes
    is_secret: Callable[[str], bool] = bool  # the last word on that group's text
    looks_back: int = 0  # for a pattern that ends with its keyword: how far before that it may start

    @cached_property
    def compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern, re.ASCII)

    def match(self, text: str, keyword_start: int, keyword_end: int) -> re.Match[str] | None:
        if self.looks_back:
            return self.compiled.search(text, max(0, keyword_start - self.looks_back), keyword_end)
        return self.compiled.match(text, keyword_start)


class RuleSet:
    """Finds the keywords of all rules in one pass over a text, so that more rules cost no more time."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        rules_by_keyword: dict[bytes, list[Rule]] = {}
        for rule in rules:
            for keyword in rule.keywords:
                rules_by_keyword.setdefault(keyword.encode(), []).append(rule)
        # For this many keywords the library would choose an NFA, which takes twice as long to search with.
        automaton = BytesAhoCorasick(list(rules_by_keyword), implementation=Implementation.DFA)
        self._find_keywords = automaton.find_matches_as_indexes
        self._rules_by_keyword_index = list(rules_by_keyword.values())

    def find_secrets(self, text: str) -> list[Span]:
        # As ASCII, every character keeps its position. `"İ".lower()` is two characters.
        keywords = self._find_keywords(text.encode("ascii", "replace").lower(), True)  # overlapping too
        secrets: list[Span] = []
        read_up_to: dict[Rule, int] = {}
        for index, start, end in keywords:
            for rule in self._rules_by_keyword_index[index]:
                if start < read_up_to.get(rule, 0):
                    continue
                match = rule.match(text, start, end)
                if match is None:
                    continue
                read_up_to[rule] = match.end()
                if match["secret"] != REDACTED and rule.is_secret(match["secret"]):
                    secrets.append(match.span("secret"))
        return secrets


def replace_spans(text: str, secrets: list[Span]) -> str:
    """Return the text with `[redacted]` for each span. Spans that overlap share one."""
    pieces = []
    copied_to = 0
    for start, end in sorted(secrets):
        if start >= copied_to:
            pieces += [text[copied_to:start], REDACTED]
        copied_to = max(copied_to, end)
    pieces.append(text[copied_to:])
    return "".join(pieces)
