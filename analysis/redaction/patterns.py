"""The pieces that the rules' patterns are made of."""

import string

from analysis.redaction import values


def _after(*words: str) -> str:
    """Return a pattern that matches right after one of the words, or after it and one separator."""
    choices = [f"(?<={word})|(?<={word}[_. -])" for word in words]
    return f"(?:{'|'.join(choices)})"


# A bare `PASS:` is a test's result, and a bare `PWD=` is a folder.
PASSWORD = (
    r"""(?i:passw(?:or)?d|pass_?phrase|(?<=[\w."'-])pwd|(?<=_)pw(?![a-z0-9_])"""
    r"""|(?<=[_."'-])pass|(?-i:(?<=[a-z])Pass))"""
)
PASSWORD_KEYWORDS = ("pass", "pw")
_KIND_OF_KEY = _after(
    "api", "access", "account", "secret", "private", "signing", "encryption", "master", "license", "auth"
)
TOKEN = rf"(?i:secret(?:_key_base)?|token|(?=key){_KIND_OF_KEY}key)"
TOKEN_KEYWORDS = ("secret", "token", "key")
# These often name something harmless, so only a random value after them counts.
VAGUE = (
    r"(?i:credentials?|auth|session(?:[_-]?id)?|sessid|(?<=[._])sid|(?<=[_-])key(?:-data)?|(?-i:pass|pwd))"
)
ANY_NAME = rf"(?:{PASSWORD}|{TOKEN})"
ANY_KEYWORDS = PASSWORD_KEYWORDS + TOKEN_KEYWORDS

# Also as it is escaped in JSON inside JSON, in XML and in a URL.
QUOTE = r"""(?:\\{0,7}+["'`]|&quot;|&#34;|&#39;|%22)"""
SPACES = r"[ \t]{0,80}+"
# From a name's end to its value: `=`, `" : `, `'] = `, ` => `, and `: str = ` in code.
ASSIGN = rf"{QUOTE}?\]?{SPACES}(?:: ?(?:str|string|String) ?=|=>|:=|[:=]|%3[AD]){SPACES}"
# A value's opening quote, and what may wrap it: b'…', ["…"], Some("…") and []string{"…"}.
OPEN = rf"(?:\[|Some\(|\[\]string\{{)?[bu]?{QUOTE}"
# From one item of a list to the next: `', '`.
NEXT_ITEM = rf"{QUOTE}, ?[bu]?{QUOTE}"

# A name that is followed by `(` or `[` is code.
BARE_VALUE = r"(?P<secret>[\w+/.~!@#$%^*-]++=*+[(\[]?+)"
RANDOM_VALUE = r"(?P<secret>[\w+/.~-]{16,}+=*+)"
# One with a space in it is more likely a sentence: {"password": "must have 10 characters"}.
_QUOTED_CHARACTER = r"""(?>(?!&quot;|&#3[49];|%22)[^\s"'`\\]|\\(?![\\"'])|\\\\(?![\\"']))"""
QUOTED_VALUE = rf"(?P<secret>{_QUOTED_CHARACTER}++)(?={QUOTE}|\r?\n|$)"
# All that stands between two quotes, or else one word that is no flag.
ARGUMENT = r"""(?P<secret>(?<=")[^"\n]{3,200}+(?=")|(?<=')[^'\n]{3,200}+(?=')|(?![-<])[^\s"'`\[\]]{3,}+)"""
# A flag starts with a dash, and may have words before the keyword: `--db-password`.
FLAG_START = r"(?<![\w-])--?(?:[a-z]{1,20}+[_-]){0,3}?"
# With the first letter, so that a rule isn't tried at each dash of a line such as "----------".
_LONG_FLAG_KEYWORDS = tuple(f"--{letter}" for letter in string.ascii_lowercase)
FLAG_KEYWORDS = _LONG_FLAG_KEYWORDS + tuple(f" -{letter}" for letter in string.ascii_lowercase)
# The rest of a command's line, up to one of its flags.
UP_TO_FLAG = r"""[^\n|;&]{0,200}?[ "']"""
AUTH_SCHEME = r"(?:basic|bearer|token|digest|negotiate|ntlm|apikey)"


def is_bare_token(value: str) -> bool:
    return not value.endswith(("(", "[")) and values.is_token(value)


def is_bare_password(value: str) -> bool:
    return not value.endswith(("(", "[")) and values.is_password(value)
