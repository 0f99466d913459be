"""Takes secrets out of text before it is kept.

Every pattern runs in linear time: it starts at a literal, and its repeats either are bounded or
cannot start a second match inside a failed one.
"""

import re
from typing import NamedTuple

REDACTED = "[redacted]"


class _Rule(NamedTuple):
    hints: tuple[str, ...]  # lower case; the pattern runs only on lines that hold one
    pattern: re.Pattern[str]  # its first group is kept, and the rest of the match goes


def _rule(hints: str, pattern: str) -> _Rule:
    return _Rule(tuple(hints.split()), re.compile(pattern, re.ASCII))


_SECRET_WORDS = "passw secret token _key -key apikey accesskey accountkey"
_SECRET_NAME = r"(?:passw(?:or)?d|secret|token|(?:api|access|account|secret|private)[_-]?key)"
# Eight characters or more, a digit among them: `token=None` and `password=password` are code.
_RANDOM_VALUE = r"(?=[\w+/.~!@#$%^*-]{0,64}\d)[\w+/.~!@#$%^*-]{8,}+=*+"

# The body of a key ends at its END line or, if that was cut off, with its Base64.
_PRIVATE_KEY = re.compile(
    r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----)"
    r"(?:(?:(?!-----)[\s\S]){1,16000}+(?=-----END)|(?:(?:\s|\\[rn]){0,80}+[\w+/=]{16,}+)++)",
    re.ASCII,
)
# Unlike a key, these stay within a line.
_RULES = (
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
    _rule("flakeboard_", r"()\bflakeboard_[0-9a-f]{40}"),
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
_HINTS = frozenset(hint for rule in _RULES for hint in rule.hints)
# Every secret comes with one of these. Most tests' names have none, and one search says so: a quick one,
# as long as each choice starts with a literal.
_MAY_BE_SECRET = re.compile(
    r"=|\"|:(?<!::)(?!:)|://|hooks[./]|eyJ|b(?i:earer )|B(?i:earer )|AKIA|ASIA|AIza|-[\w-]{16}"
    r"|_(?:[A-Za-z0-9]{16}|pat_|live_|test_(?<=k_test_))"
)
_SHORT = 200
_KEPT = rf"\1{REDACTED}"


def redact(text: str) -> str:
    """The text without its secrets, and without NULs, which PostgreSQL cannot store."""
    text = text.replace("\0", "")
    if "-----BEGIN" in text:
        text = _PRIVATE_KEY.sub(_KEPT, text)
    if len(text) < _SHORT and not _MAY_BE_SECRET.search(text):
        return text
    lowered = text.lower()
    if not (found := set(filter(lowered.__contains__, _HINTS))):
        return text
    lines, lowered_lines = text.split("\n"), lowered.split("\n")
    places = {hint: [at for at, line in enumerate(lowered_lines) if hint in line] for hint in found}
    for hints, pattern in _RULES:
        for at in {at for hint in found.intersection(hints) for at in places[hint]}:
            lines[at] = pattern.sub(_KEPT, lines[at])
    return "\n".join(lines)
