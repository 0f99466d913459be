r"""A group with a possessive quantifier must be atomic: `(?>\.\w++)*+`, never `(?:\.\w++)*+`.

Both mean the same, but before 3.11.5 Python gets the second wrong when the group fails halfway (CPython's
gh-106052). Debian 12 has 3.11.2, where that left secrets unredacted and failures unread.
"""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent
# An escape or a character class, in which parentheses mean nothing; an opening; or a closing.
PIECE = re.compile(
    r"\\.|\[(?:\\.|[^\]\\])*\]|(?P<opening>\((?:\?>)?)|(?P<closing>\))(?P<possessive>(?:[*+?]|\{+[\d,]+\}+)\+)?"
)


def unsafe_groups(line):
    """Return where each possessive group that isn't atomic starts."""
    starts = []
    open_groups = []
    for piece in PIECE.finditer(line):
        if piece["opening"]:
            open_groups.append(piece)
        elif piece["closing"] and open_groups:
            group = open_groups.pop()
            if piece["possessive"] and group["opening"] != "(?>":
                starts.append(group.start())
    return starts


@pytest.mark.parametrize(
    ("pattern", "starts"),
    [(r"a(?:b(?:c)[)])*+", [1]), (r"(?:\)a){2,}+", [0]), (r"(?>a(?:b)+)++", []), (r"\(a\)++", [])],
)
def test_an_unsafe_group_is_found(pattern, starts):
    assert unsafe_groups(pattern) == starts


def test_the_source_has_none():
    found = []
    for package in ROOT.glob("*/__init__.py"):
        for module in package.parent.rglob("*.py"):
            for number, line in enumerate(module.read_text(encoding="utf-8").splitlines(), 1):
                if unsafe_groups(line):
                    found.append(f"{module.relative_to(ROOT)}:{number}")
    assert found == []
