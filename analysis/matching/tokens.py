"""Splits a masked message into words, punctuation, quoted values and lists."""

import re
from collections.abc import Iterator
from typing import NamedTuple

QUOTES = ("'", '"', "`")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_MAX_DEPTH = 4  # deeper brackets are plain punctuation, which bounds the cost of comparing lists
# worker<n>, basket. An underscore separates words, so that "user" stays in user_kqzt.
_WORD = re.compile(r"(?><n>|[^\W_])++")
_TOKEN = re.compile(rf"""(?<!\w)'[^']*+'|"[^"]*+"|`[^`]*+`|{_WORD.pattern}|.""", re.DOTALL)


class Group(NamedTuple):
    """A list in brackets, or a quoted value, which has one item."""

    opener: str
    items: tuple["Tokens", ...]
    separator: str = ", "
    is_cut: bool = False  # a part of it was left out, as in pytest's ['alpha', 'ba...il']
    is_closed: bool = True  # False if the message ends inside it

    @property
    def closer(self) -> str:
        return _CLOSERS.get(self.opener, self.opener)


Token = str | Group
Tokens = tuple[Token, ...]


def split_message(message: str) -> Tokens:
    return _read(iter(_TOKEN.findall(message)), closer="", depth=0)[0]


def is_word(token: Token) -> bool:
    return isinstance(token, str) and bool(_WORD.fullmatch(token))


def is_cut_off(tokens: Tokens) -> bool:
    """True if the message ends inside a list, as when a long one goes on over more lines than we keep."""
    return bool(tokens) and isinstance(tokens[-1], Group) and not tokens[-1].is_closed


def as_text(tokens: Tokens) -> str:
    texts = []
    for token in tokens:
        if isinstance(token, Group):
            texts.append(token.opener + token.separator.join(map(as_text, token.items)) + token.closer)
        else:
            texts.append(token)
    return "".join(texts)


def _read(pieces: Iterator[str], closer: str, depth: int) -> tuple[Tokens, bool]:
    """Read up to the closing bracket. Also return whether there was one."""
    tokens: list[Token] = []
    for piece in pieces:
        if piece == closer:
            return tuple(tokens), True
        if depth >= _MAX_DEPTH:
            tokens.append(piece)
        elif piece in _CLOSERS:
            content, is_closed = _read(pieces, _CLOSERS[piece], depth + 1)
            tokens.append(_make_list(piece, content, is_closed))
        elif len(piece) > 1 and piece.startswith(QUOTES):
            content, _ = _read(iter(_TOKEN.findall(piece[1:-1])), closer="", depth=depth + 1)
            tokens.append(Group(piece[0], (content,)))
        else:
            tokens.append(piece)
    return tuple(tokens), False


def _make_list(opener: str, content: Tokens, is_closed: bool) -> Group:
    # Go prints a slice as [a b c].
    is_spaced = opener == "[" and "," not in content
    splitter = " " if is_spaced else ","
    items: list[list[Token]] = [[]]
    for token in content:
        if token == splitter:
            items.append([])
        elif token != " " or items[-1]:
            items[-1].append(token)
    return Group(
        opener,
        items=tuple(tuple(item) for item in items if item),
        separator=" " if is_spaced else ", ",
        is_cut=not is_closed or "..." in as_text(content),
        is_closed=is_closed,
    )
