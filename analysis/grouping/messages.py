"""What an error's message says: in full but masked (its gist), and without its values (its shape)."""

import re

from analysis.grouping.masks import mask

_LONGEST_GIST = 300
# The JVM repeats the names of the exceptions that one wraps, as many times as it was passed on.
_WRAPPED = re.compile(r"^(?:(?:[a-z]\w*+\.)++[A-Z][\w$]*+: )++")
_DIFF = ("+", "-", "?", "assert ", "@@")
_QUOTED = re.compile(r"""(?<!\w)'[^']*+'|"[^"]*+"|`[^`]*+`""")
_BRACKETED = re.compile(r"<[^<>]*+>|\[[^\[\]]*+\]|\([^()]*+\)|\{[^{}]*+\}")
_UNCLOSED = re.compile(r"""[<\[({].*|(?<!\w)['"].*""")
_WORD = re.compile(r"<[a-z]++>|([a-z]{2,30})")


def _vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A message made of these alone says that something failed, and not what.
_EMPTY_WORDS = _vocabulary(
    """
    an the with and of in by at its was were is has have had does not there some one or more when why for
    see say above details help log report index html process command script step job run running task test
    tests subtest subtests case suite build make npm err error errors exception fail fails failed failure
    failures failing passed skipped completed finished ended exit exited code status non zero nonzero
    returned operation canceled cancelled assertion false true null none unknown elifecycle
    """
)
# The words that assertion libraries supply when the test's author gave no message.
_STOCK_WORDS = _EMPTY_WORDS | _vocabulary(
    """
    assert asserting expect expected expecting actual received got want wanted but to be been no should that
    than it as on are equal equals equality identical same strictly loosely deep deeply differ differs
    different value values object array arrays string strings collection collections two first element length
    lengths size empty nil undefined truthy falsy greater less below least most contain contains include match
    matches matching left right condition satisfied never instance type exactly unexpected
    """
)
# Jest's and Playwright's matchers, and Rust's unwrap, whose wording is the same wherever they stand.
_STOCK_PHRASE = re.compile(r"\bexpect\((?:received|locator|page|jest\.fn\(\))|^called `\w++::unwrap")


def gist(message: str) -> str:
    """The first two lines, masked. A diff or a new paragraph is no second line."""
    first, _, rest = _WRAPPED.sub("", message[: _LONGEST_GIST * 4].strip()).partition("\n")
    second = (rest.lstrip() if first.endswith(":") else rest).partition("\n")[0].strip()
    opening = first if second.startswith(_DIFF) or first.startswith("assert ") else f"{first} {second}"
    return " ".join(mask(opening).split())[:_LONGEST_GIST]


def shape(message: str) -> str:
    """A gist, less whatever is quoted, bracketed or masked."""
    text = _QUOTED.sub("\0", message)
    for _ in range(4):
        text, found = _BRACKETED.subn("\0", text)
        if not found:
            break
    return " ".join(word for word in _UNCLOSED.sub("\0", text).split() if "\0" not in word)


def words(masked: str) -> list[str]:
    """Each word once, in order, without the placeholders."""
    return list(dict.fromkeys(filter(None, _WORD.findall(masked.lower()))))


def says_nothing(masked: str) -> bool:
    """Such as "exit code 1"."""
    return _made_of(_EMPTY_WORDS, masked)


def is_stock(masked: str, form: str) -> bool:
    """Whether an assertion's message, given its shape, is only its library's wording around values."""
    return _made_of(_STOCK_WORDS, form) or bool(_STOCK_PHRASE.search(masked))


def _made_of(vocabulary: frozenset[str], text: str) -> bool:
    """A letter outside ASCII belongs to a word that is in no vocabulary of ours."""
    if not text.isascii() and any(letter.isalpha() and not letter.isascii() for letter in text):
        return False
    return vocabulary.issuperset(words(text))
