"""Takes secrets out of text before it is kept.

Every pattern runs in linear time: it starts at a literal, and its repeats either are bounded or
cannot start a second match inside a failed one.
"""

import re
from typing import NamedTuple

REDACTED = "[redacted]"


class _Rule(NamedTuple):
    hints: tuple[str, ...]  # lower case; the pattern runs only on text that holds one
    pattern: re.Pattern[str]  # its first group is kept, and the rest of the match goes


def _rule(hints: str, pattern: str) -> _Rule:
    return _Rule(tuple(hints.split()), re.compile(pattern, re.ASCII))


_SECRET_WORDS = "passw secret token _key -key apikey accesskey accountkey"
_SECRET_NAME = r"(?:passw(?:or)?d|secret|token|(?:api|access|account|secret|private)[_-]?key)"
# Eight characters or more, a digit among them: `token=None` and `password=password` are code.
_RANDOM_VALUE = r"(?=[\w+/.~!@#$%^*-]{0,64}\d)[\w+/.~!@#$%^*-]{8,}+=*+"

_RULES = (
    # The body of a key ends at its END line or, if that was cut off, with its Base64.
    _rule(
        "-----begin",
        r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----)"
        r"(?:(?:(?!-----)[\s\S]){1,16000}+(?=-----END)|(?:(?:\s|\\[rn]){0,80}+[\w+/=]{16,}+)++)",
    ),
    _rule("://", r"(://[^\s/:@\"'\[]{0,200}+:)[^\s/\"'\[]{1,2000}(?=@)"),
    _rule("://", r"(://)[\w-]{20,2000}+(?=@)"),
    _rule(
        "sig= signature= credential= token= key= secret= password= jwt=",
        r"(?i)([?&;](?:[\w-]{0,30}[_-])?(?:sig|signature|credential|token|key|apikey|secret|password|jwt)=)"
        r"[^\s&\"'<>\[\])]++",
    ),
    _rule(
        "authorization",
        r"(?i)(authorization\\?[\"']?(?:: ?|=| ?=> ?|\", \")\[?b?\\?[\"']?"
        r"(?:(?:basic|bearer|token|digest|negotiate|ntlm|apikey) +(?=[\w+/.~-]{4})|(?=[\w+/.~-]{0,64}\d)"
        r"(?=[\w+/.~-]{12})))[\w+/.~=:-]++",
    ),
    _rule("bearer", rf"(?i)(\bbearer ){_RANDOM_VALUE}"),
    _rule("cookie:", r"(?i)(cookie: )[\w.-]{1,100}+=[^\r\n\"']++"),
    _rule("hooks.slack.com", r"(hooks\.slack\.com/\w{1,20}/)[\w/]++"),
    _rule("/api/webhooks/", r"(discord(?:app)?\.com/api/webhooks/)[\w/-]++"),
    _rule("eyj", r"()(?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+"),
    # Tokens that their issuers mark with a prefix.
    _rule("ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"()(?:gh[pousr]_[A-Za-z0-9]{20}|github_pat_\w{20})\w*+"),
    _rule("akia asia aiza", r"()\b(?:A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{35})"),
    _rule("xox glpat- pypi-", r"()\b(?:xox[abeprs]-\d|glpat-|pypi-Ag)[\w-]{16,}+"),
    _rule("npm_ hf_ k_live_ k_test_", r"()\b(?:(?:npm|hf)_[A-Za-z0-9]{30,}+|[sr]k_(?:live|test)_\w{16,}+)"),
    _rule("sk-", r"()(?<![\w-])sk-(?=[\w-]{0,64}[A-Z0-9])[\w-]{32,}+"),
    # An environment variable's value, whatever it looks like, unless GitHub has already starred it.
    _rule(
        _SECRET_WORDS,
        rf"({_SECRET_NAME.upper()}=[\"']?)(?![$*=])[^\s\"'\[\]]{{4,}}+",
    ),
    _rule(
        _SECRET_WORDS,
        rf"(?i)({_SECRET_NAME}\\?[\"']?(?: ?= ?|: ?| ?=> ?)b?\\?[\"']?){_RANDOM_VALUE}(?![(\[])",
    ),
)
# On a short text, such as a test's name, one search costs less than looking for each hint in turn.
_ANY_HINT = re.compile("|".join(re.escape(hint) for rule in _RULES for hint in rule.hints))
_SHORT = 100


def redact(text: str) -> str:
    """The text without its secrets, and without NULs, which PostgreSQL cannot store."""
    text = text.replace("\0", "")
    lowered = text.lower()
    if len(text) < _SHORT and not _ANY_HINT.search(lowered):
        return text
    for hints, pattern in _RULES:
        for hint in hints:
            if hint in lowered:
                text = pattern.sub(rf"\1{REDACTED}", text)
                break
    return text
