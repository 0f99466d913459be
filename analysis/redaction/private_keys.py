"""Finds private keys: whole, cut off at either end, or with a diff's marks before each line."""

import re
import string

from analysis.redaction.matching import REDACTED, replace_spans
from analysis.redaction.values import is_random

# The body of a key ends at its END line or, if that was cut off, with its Base64.
# An attempt stops at the next five dashes, so no two attempts read the same text.
_KEY = re.compile(
    r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----)"
    r"(?:(?>(?!-----)[\s\S]){1,16000}+(?=-----END)|(?>(?>\s|\\[rn]){0,80}+[\w+/=]{16,}+)++)",
    re.ASCII,
)
# Not the `n` of an escaped line end, nor the `+` of a diff.
_BASE64 = re.compile(r"(?<!\\)[A-Za-z0-9/][A-Za-z0-9+/]{15,}+={0,2}")
# A full line of a key has 64 characters, or 70 in OpenSSH's format. A diff may put `+` before it.
_FULL_LINE = re.compile(
    r"""(?<![\w+/=])(?<![\w]-)(?:[A-Za-z0-9+/]{70,71}+|[A-Za-z0-9+/]{64,65}+)(?=(?:\\n)?["']?\r?$)""",
    re.MULTILINE | re.ASCII,
)
_BASE64_LETTERS = (string.ascii_letters + string.digits + "+/").encode()
_BASE64_TO_A = bytes.maketrans(_BASE64_LETTERS, b"a" * len(_BASE64_LETTERS))


def redact_private_keys(text: str) -> str:
    if "PRIVATE KEY" in text:
        text = _KEY.sub(rf"\1{REDACTED}", text)
        if "PRIVATE KEY-----" in text or "PRIVATE KEY BLOCK-----" in text:
            return _redact_random(_BASE64, text)
    # An excerpt may start and end inside a key. Certificates look the same, but are public.
    if "\n" in text and _has_long_base64(text) and "CERTIFICATE-----" not in text:
        return _redact_random(_FULL_LINE, text)
    return text


def _has_long_base64(text: str) -> bool:
    """True if 64 Base64 characters stand in a row. This is many times quicker than a pattern."""
    return b"a" * 64 in text.encode("ascii", "replace").translate(_BASE64_TO_A)


def _redact_random(pattern: re.Pattern[str], text: str) -> str:
    secrets = [match.span() for match in pattern.finditer(text) if is_random(match[0])]
    return replace_spans(text, secrets)
