"""Learns from some messages which of their parts vary, and tells whether another message fits.

    examples    worker 'ann' lost the lock on orders
                worker 'bob' lost the lock on orders
    template    worker '*' lost the lock on orders

A template is as narrow as its examples allow. A word that varied stands for one word. A list may have
another order or length only if it had so in the examples.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from analysis.matching.tokens import QUOTES, Group, Token, Tokens, as_text, is_cut_off, is_word, split_message

WILDCARD = "*"
# A value this short is likely a name, such as 'Ann Lee', and may vary whole. A longer one is a sentence.
_MOST_WORDS_OF_A_NAME = 3
# These words say what went wrong, so they never count as a varying value. Masking leaves digits only in
# codes: 503, None, ECONNRESET, KeyError
_SIGNIFICANT_WORD = re.compile(
    r"\d|^(?i:none|null|nil|undefined|nan|true|false)$|^E[A-Z]{3,}+$|(?:Error|Exception)$"
)


class _Pattern(Protocol):
    """Stands for one token."""

    def fits(self, token: Token) -> bool: ...


@dataclass(frozen=True)
class Template:
    """Stands for a whole message, or for one item of a list."""

    patterns: tuple[_Pattern, ...]
    is_open_ended: bool = False  # an example was cut off, so we can't tell what follows

    def fits(self, message: str) -> bool:
        return self.fits_tokens(split_message(message))

    def fits_tokens(self, tokens: Tokens) -> bool:
        if len(tokens) > len(self.patterns) and not self.is_open_ended:
            return False
        if len(tokens) < len(self.patterns) and not is_cut_off(tokens):
            return False
        return all(pattern.fits(token) for pattern, token in zip(self.patterns, tokens, strict=False))

    def __str__(self) -> str:
        return "".join(map(str, self.patterns))


@dataclass(frozen=True)
class _Fixed:
    token: Token

    def fits(self, token: Token) -> bool:
        return token == self.token

    def __str__(self) -> str:
        return as_text((self.token,))


class _AnyWord:
    def fits(self, token: Token) -> bool:
        return _may_vary(token)

    def __str__(self) -> str:
        return WILDCARD


@dataclass(frozen=True)
class _InOrder:
    """A quoted value, or a list whose items keep their positions."""

    example: Group
    items: tuple[Template, ...]

    def fits(self, token: Token) -> bool:
        if not isinstance(token, Group) or token.opener != self.example.opener:
            return False
        if len(token.items) != len(self.items):
            return False
        return all(template.fits_tokens(item) for template, item in zip(self.items, token.items, strict=True))

    def __str__(self) -> str:
        return self.example.opener + self.example.separator.join(map(str, self.items)) + self.example.closer


@dataclass(frozen=True)
class _InAnyOrder:
    """A list whose order or length varies."""

    example: Group
    always: Counter[Tokens]  # the items that every example has
    others: tuple[Template, ...]  # any further item must fit one of these
    lengths: frozenset[int]
    in_order: _InOrder | None  # an item that changed places may have done so by chance

    def fits(self, token: Token) -> bool:
        if self.in_order and self.in_order.fits(token):
            return True
        if not isinstance(token, Group) or token.opener != self.example.opener:
            return False
        may_have_any_length = len(self.lengths) > 1 and bool(token.items)
        if len(token.items) not in self.lengths and not may_have_any_length:
            return False
        items = Counter(token.items)
        if not self.always <= items:
            return False
        for item in items - self.always:
            if not any(template.fits_tokens(item) for template in self.others):
                return False
        return True

    def __str__(self) -> str:
        if self.in_order:
            return str(self.in_order)
        items = [as_text(item) for item in self.always.elements()]
        if self.others:
            items.append(WILDCARD)
        return f"{self.example.opener}{', '.join(items)} in any order{self.example.closer}"


@dataclass(frozen=True)
class _CutList:
    """A list that was printed with a part left out, so that its items can't be compared."""

    example: Group

    def fits(self, token: Token) -> bool:
        return isinstance(token, Group) and token.opener == self.example.opener and token.is_cut

    def __str__(self) -> str:
        return self.example.opener + WILDCARD + self.example.closer


def learn_template(messages: Sequence[str]) -> Template | None:
    """Return the template of these masked messages. None if they differ in more than values."""
    return _learn_tokens([split_message(message) for message in messages], is_value=False)


def _may_vary(token: Token) -> bool:
    return isinstance(token, str) and is_word(token) and not _SIGNIFICANT_WORD.search(token)


def _learn_tokens(examples: list[Tokens], *, is_value: bool) -> Template | None:
    length = min(map(len, examples))
    shortest = [example for example in examples if len(example) == length]
    is_open_ended = len(shortest) < len(examples)
    if is_open_ended and not all(map(is_cut_off, shortest)):
        return None
    patterns = []
    fixed_words = 0
    varying_words = 0
    for tokens in zip(*examples, strict=False):
        pattern = _learn_token(tokens)
        if pattern is None:
            return None
        patterns.append(pattern)
        if isinstance(pattern, _AnyWord):
            varying_words += 1
        elif is_word(tokens[0]):
            fixed_words += 1

    is_name = is_value and varying_words <= _MOST_WORDS_OF_A_NAME
    is_reordered = all(Counter(example) == Counter(examples[0]) for example in examples)
    if varying_words > fixed_words and not is_name and not is_reordered:
        return None  # they are different sentences
    return Template(tuple(patterns), is_open_ended)


def _learn_token(tokens: Sequence[Token]) -> _Pattern | None:
    if len(set(tokens)) == 1:
        return _Fixed(tokens[0])
    if all(map(_may_vary, tokens)):
        return _AnyWord()
    groups = [token for token in tokens if isinstance(token, Group)]
    if len(groups) < len(tokens) or len({group.opener for group in groups}) > 1:
        return None
    if groups[0].opener in QUOTES:
        return _learn_in_order(groups)
    return _learn_list(groups)


def _learn_in_order(groups: list[Group]) -> _InOrder | None:
    if len({len(group.items) for group in groups}) > 1:
        return None
    templates = []
    for items in zip(*(group.items for group in groups), strict=True):
        template = _learn_tokens(list(items), is_value=True)
        if template is None:
            return None
        templates.append(template)
    return _InOrder(groups[0], tuple(templates))


def _learn_list(lists: list[Group]) -> _Pattern | None:
    first = lists[0]
    if all(group.is_cut and not _has_keys(group) for group in lists):
        return _CutList(first)

    always = Counter(first.items)
    for group in lists:
        always &= Counter(group.items)
    lengths = frozenset(len(group.items) for group in lists)
    if len(lengths) == 1 and not _has_an_item_moved(lists, always):
        return _learn_in_order(lists)
    if len(lengths) > 1:
        always = Counter(list(always))  # how often an item repeats varies too

    further_items: Counter[Tokens] = Counter()
    for group in lists:
        further_items += Counter(group.items) - always
    if not further_items:
        return _InAnyOrder(first, always, others=(), lengths=lengths, in_order=None)
    return _InAnyOrder(first, always, _learn_items(list(further_items)), lengths, _learn_in_order(lists))


def _has_keys(group: Group) -> bool:
    """True for a dictionary or an object, where one field's varying says nothing about the next."""
    return any(":" in item or "=" in item for item in group.items)


def _has_an_item_moved(lists: list[Group], shared_items: Counter[Tokens]) -> bool:
    for position, item in enumerate(lists[0].items):
        if item in shared_items and any(group.items[position] != item for group in lists):
            return True
    return False


def _learn_items(items: list[Tokens]) -> tuple[Template, ...]:
    """Return one template for all the items if there is one, and otherwise the items as they are."""
    shared = _learn_tokens(items, is_value=True)
    if shared:
        return (shared,)
    return tuple(Template(tuple(map(_Fixed, item))) for item in items)
