"""What an error's message says, at two levels of detail."""

import re

from analysis.grouping.masks import mask

_LONGEST = 300
_QUOTED = re.compile(r"""(?<!\w)'[^']*+'|"[^"]*+"|`[^`]*+`""")
_BRACKETED = re.compile(r"<[^<>]*+>|\[[^\[\]]*+\]|\([^()]*+\)|\{[^{}]*+\}")
_UNCLOSED = re.compile(r"[<\[({].*")
_BLANKS = re.compile(r"[^\s_]*+_\S*+(?: [^\s_]*+_\S*+)*+")
_WORD = re.compile(r"[A-Za-z]{2,30}")
_PLACEHOLDER = re.compile(r"<[a-z]++>")

# A message made of these alone says that something failed, and not what.
_EMPTY_WORDS = frozenset(
    "a an the with and of in by was is has have had there some one or more see above for details process "
    "command script step job run task test tests case suite build make npm err error errors exception fail "
    "fails failed failure failures failing completed finished ended exit exited code status non zero nonzero "
    "returned operation canceled cancelled assertion false true null none unknown elifecycle".split()
)


def gist(message: str) -> str:
    """The masked opening of a message: its first line, and the next when the first only leads up to it."""
    lines = [line for line in map(str.strip, message[: _LONGEST * 4].split("\n", 8)[:8]) if line]
    if not lines:
        return ""
    opening = " ".join(lines[:2]) if lines[0].endswith(":") else lines[0]
    return " ".join(mask(opening).split())[:_LONGEST]


def shape(masked: str) -> str:
    """A gist without its values: whatever is quoted, bracketed or masked."""
    text = _QUOTED.sub("\0", masked)
    for _ in range(4):
        text, found = _BRACKETED.subn("\0", text)
        if not found:
            break
    words = _UNCLOSED.sub("\0", text).split()
    return " ".join(word for word in words if "\0" not in word)


def words(text: str) -> list[str]:
    return _WORD.findall(_PLACEHOLDER.sub(" ", text).lower())


def says_nothing(masked: str) -> bool:
    return _EMPTY_WORDS.issuperset(words(masked))
