"""Normalises an error's message, and tells whether its words identify the error.

A message has two normal forms:

    as printed    no price for 'tea' after 5.2s
    masked        no price for 'tea' after <duration>
    shape         no price for after
"""

import re
import unicodedata

from analysis.grouping.masks import mask

_MAX_MASKED_LENGTH = 300
_MAX_READ_LENGTH = 4 * _MAX_MASKED_LENGTH  # masking shortens a message, so more is read than is kept
# The JVM repeats the names of the exceptions that one wraps, as many times as it was passed on:
# java.util.concurrent.ExecutionException: java.io.IOException: no price
_WRAPPED_EXCEPTIONS = re.compile(r"^(?>(?>[a-z]\w*+\.)++[A-Z][\w$]*+: )++")
_DIFF_LINES = ("+", "-", "?", "assert ", "@@")
# 'tea', "tea" or `tea`
_QUOTED = re.compile(r"""(?<!\w)'[^']*+'|"[^"]*+"|`[^`]*+`""")
# <n>, [1, 2], (tea) or {tea}, with no bracket of the same kind inside
_BRACKETED = re.compile(r"<[^<>]*+>|\[[^\[\]]*+\]|\([^()]*+\)|\{[^{}]*+\}")
_MAX_BRACKET_DEPTH = 4
# The end of a message that was cut short: ['tea', 'mil
_UNCLOSED = re.compile(r"""[<\[({].*|(?<!\w)['"].*""")
_REMOVED = "\0"  # marks where a value stood
# A placeholder such as <duration>, which is passed over, or a word such as price
_PLACEHOLDER_OR_WORD = re.compile(r"<[a-z]++>|([a-z]{2,30})")


def _word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A message made of these alone says that something failed, and not what.
_UNINFORMATIVE_WORDS = _word_set(
    """
    an the with and of in by at its was were is has have had does not there some one or more when why for
    see say above details help log report index html process command script step job run running task test
    tests subtest subtests case suite build make npm err error errors exception fail fails failed failure
    failures failing passed skipped completed finished ended exit exited code status non zero nonzero
    returned operation canceled cancelled assertion false true null none unknown elifecycle
    """
)
# The words that assertion libraries supply when the test's author gave no message.
_DEFAULT_WORDS = _UNINFORMATIVE_WORDS | _word_set(
    """
    assert asserting expect expected expecting actual received got want wanted but to be been no should that
    than it as on are equal equals equality identical same strictly loosely deep deeply differ differs
    different value values object array arrays string strings collection collections two first element length
    lengths size empty nil undefined truthy falsy greater less below least most contain contains include match
    matches matching left right condition satisfied never instance type exactly unexpected
    """
)
# Jest's and Playwright's matchers, and Rust's unwrap, whose wording is the same wherever they stand:
# expect(received).toBe(expected)
# called `Option::unwrap()` on a `None` value
_DEFAULT_PHRASE = re.compile(r"\bexpect\((?:received|locator|page|jest\.fn\(\))|^called `\w++::unwrap")


def mask_message(message: str) -> str:
    """Returns the message's first two lines, masked and joined into one.

    The second line is left out if it starts a diff, or a new paragraph that no colon announced.
    """
    # macOS spells an accent in a file's name as two characters, and some locales use no-break spaces.
    message = unicodedata.normalize("NFC", message[:_MAX_READ_LENGTH])
    message = message.replace("\N{NO-BREAK SPACE}", " ").replace("\N{NARROW NO-BREAK SPACE}", " ")
    message = _WRAPPED_EXCEPTIONS.sub("", message.strip())
    first_line, _, rest = message.partition("\n")
    if first_line.endswith(":"):
        rest = rest.lstrip()
    second_line = rest.partition("\n")[0].strip()

    if second_line.startswith(_DIFF_LINES) or first_line.startswith("assert "):
        masked = mask(first_line)
    else:
        masked = mask(f"{first_line} {second_line}")
    return " ".join(masked.split())[:_MAX_MASKED_LENGTH]


def message_shape(masked_message: str) -> str:
    """Returns the masked message without its values: whatever is quoted, bracketed or masked."""
    text = _QUOTED.sub(_REMOVED, masked_message)
    for _ in range(_MAX_BRACKET_DEPTH):
        text, replacements = _BRACKETED.subn(_REMOVED, text)
        if not replacements:
            break
    text = _UNCLOSED.sub(_REMOVED, text)
    return " ".join(word for word in text.split() if _REMOVED not in word)


def distinct_words(masked_message: str) -> list[str]:
    """Returns each word once, in lower case and in order, without the placeholders."""
    words = dict.fromkeys(_PLACEHOLDER_OR_WORD.findall(masked_message.lower()))
    words.pop("", None)  # a placeholder is found as an empty word
    return list(words)


def is_uninformative(masked_message: str) -> bool:
    """True if the message says only that something failed, as "exit code 1" does."""
    return _has_only_words_from(_UNINFORMATIVE_WORDS, masked_message)


def has_default_wording(masked_message: str, shape: str) -> bool:
    """True if the message is only an assertion library's wording around values, as "assert 1 == 2" is."""
    return _has_only_words_from(_DEFAULT_WORDS, shape) or bool(_DEFAULT_PHRASE.search(masked_message))


def _has_only_words_from(vocabulary: frozenset[str], text: str) -> bool:
    # `distinct_words` sees only ASCII. Any other letter belongs to a word that is not in the vocabulary.
    if not text.isascii():
        for character in text:
            if character.isalpha() and not character.isascii():
                return False
    return vocabulary.issuperset(distinct_words(text))
