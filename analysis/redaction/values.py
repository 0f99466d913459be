"""Tells a value that may be a secret from a word.

Words must stay. `password: required` and `password: expired` are two failures, and with both words hidden
a real bug could pass for a known flake. So the less a value's surroundings say, the more random it must be.
"""

import re

from analysis.redaction.matching import REDACTED

_CAPITAL = re.compile(r"[A-Z]")
_SMALL_LETTER = re.compile(r"[a-z]")
_DIGIT = re.compile(r"[0-9]")
_HEX = re.compile(r"[0-9a-f]{32,}")
_WORD = re.compile(r"[A-Z]?(?=[a-z]{0,3}[aeiouy])[a-z]{3,}")  # as in TestParseURL or org/apache
_UNBROKEN_RUN = re.compile(r"[A-Za-z0-9+/]{10}")  # which RS256-HS512-valid lacks
_RUN_OF_ONE_KIND = re.compile(r"[A-Z]+|[a-z]+|[0-9]+")
_LONG_HEX_OR_UUID = re.compile(r"[0-9a-f]{20}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-")
_SYMBOL_IN_WORD = re.compile(r"[A-Za-z][!@#$%^&*+]")
# $TOKEN, ${{ secrets.TOKEN }}, %TOKEN%, <token>, {token} and GitHub's own ***
_PLACEHOLDER = re.compile(r"\$[A-Za-z_]+$|\$[{(]|%\w+%$|<.*>$|\{.*\}$|\*+$")
_SETTING = re.compile(r"(?i)true|false|none|null|undefined")
# What follows an option's name in a sentence: "--password is required".
_PROSE = re.compile(
    r"(?:arg|argument|are|can|cannot|command|does|expected|expects|flag|for|from|given|has|instead|invalid"
    r"|may|missing|must|needs|not|only|option|parameter|provided|required|requires|should|specified|string"
    r"|switch|takes|the|then|value|via|was|when|will|with|without|and|[A-Z_]+)[.,:]?"
)
_JUDGED_CHARACTERS = 200  # the start of a long value tells enough


def is_random(value: str) -> bool:
    """True for 16 characters or more that look generated, such as Base64, and not like words."""
    value = value[:_JUDGED_CHARACTERS]
    if len(value) < 16 or not _UNBROKEN_RUN.search(value):
        return False
    # In Base64, two characters in five are capitals, as many are small, and one in ten is in a "word".
    rarer_case = min(len(_CAPITAL.findall(value)), len(_SMALL_LETTER.findall(value)))
    in_words = len("".join(_WORD.findall(value)))
    return rarer_case >= 0.1 * len(value) and in_words < 0.5 * len(value)


def is_random_or_hex(value: str) -> bool:
    return is_random(value) or bool(_HEX.fullmatch(value))


def is_random_in_a_name(value: str) -> bool:
    """Like `is_random_or_hex`, but false for abbreviations such as RS256withECDSA384, which name tests."""
    value = value[:_JUDGED_CHARACTERS]
    # In random text, six characters in ten differ in kind from the one before.
    changes_often = len(_RUN_OF_ONE_KIND.findall(value)) >= 0.4 * len(value)
    return bool(_HEX.fullmatch(value)) or (changes_often and is_random(value))


def is_oauth_code(value: str) -> bool:
    """True for a random value, and for the hex digits or UUIDs that GitHub and Keycloak give as codes."""
    return is_random(value) or bool(_LONG_HEX_OR_UUID.match(value))


def has_digit_or_capital(value: str) -> bool:
    return bool(_DIGIT.search(value) or _CAPITAL.search(value))


def is_token(value: str) -> bool:
    """True for eight characters or more with a digit among them, and for a random value."""
    return (len(value) >= 8 and bool(_DIGIT.search(value))) or is_random(value)


def is_password(value: str) -> bool:
    """Like `is_token`, but people also choose short ones, such as `hunter2` and `p@ssword`."""
    if len(value) < 6 or _PLACEHOLDER.match(value):
        return False
    if REDACTED in value or _DIGIT.search(value) or _SYMBOL_IN_WORD.search(value):
        return True
    is_run_of_words = len(value) >= 16 and value.isalpha() and value.islower()  # correcthorsebattery
    return is_run_of_words or is_random(value)


def is_quoted_token(value: str) -> bool:
    """Like `is_token`, and also true for what is left of a value that was partly redacted."""
    return not _PLACEHOLDER.match(value) and (is_token(value) or REDACTED in value)


def is_any_value(value: str) -> bool:
    """True for anything but a placeholder or a setting such as `true`."""
    return not (_PLACEHOLDER.match(value) or _SETTING.fullmatch(value))


def is_argument(value: str) -> bool:
    """Like `is_any_value`, but false for the next word of a sentence or of a usage message."""
    return is_any_value(value) and not _PROSE.fullmatch(value)
