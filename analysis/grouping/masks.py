"""Blanks what changes between two occurrences of one failure, leaving readable placeholders."""

import re
from collections.abc import Callable
from typing import NamedTuple

Replacement = str | Callable[[re.Match[str]], str]

_SEPARATORS = re.compile(r"[\\/]++")
_TEMPORARY = re.compile(r"(?i)/(?:tmp|temp|_temp|var/folders/[^/]++/[^/]++/T)/")
# What stands before a number that is a code: HTTP 404 is not HTTP 503, nor ORA-00060 ORA-00942.
_BEFORE_CODE = re.compile(
    r"(?i:errno|error|status|code|signal|http(?:/[\d.]++)?|response|sqlstate|exited with)"
    r"(?: of| was| is)?[ :=\[(<\"']{1,3}$|\b(?!PID)[A-Z]{3,10}-$"
)
_AFTER_STATUS = re.compile(
    r"[:)]? (?:Reason: )?\(?\"?(?:OK|Bad |Unauthorized|Forbidden|Not |Conflict|Gone|Too Many|Unprocessable"
    r"|Internal Server|Service Unavailable|Gateway Time|Client Error|Server Error)"
)
_NUMBER = re.compile(r"-?\d++(?:\.\d++)?(?:[eE][-+]?\d++)?")
# Diagnostics such as F401 and TS2345, and types such as int64.
_NAME_WITH_DIGITS = re.compile(r"[A-Z]{1,4}\d{3,4}|[1-4]D|(?:u?int|float|complex|[iuf])(?:8|16|32|64|128)")
_HEX = re.compile(r"[0-9a-f]{6,}+|[0-9A-F]{6,}+")
_DIGITS = re.compile(r"\d++")


def _machine_path(found: re.Match[str]) -> str:
    """Keeps the file's name, unless it was made up on the spot."""
    path = _SEPARATORS.sub("/", found[0])
    name = path.rstrip("/").rpartition("/")[2]
    if not (temporary := _TEMPORARY.search(path)):
        return f"<path>/{name}"
    in_a_folder = "/" in path[temporary.end() :].rstrip("/")
    is_chosen = in_a_folder and "." in name and not name.startswith(("tmp", ".tmp"))
    return f"<tmp>/{name}" if is_chosen else "<tmp>"


def _forward_slashes(found: re.Match[str]) -> str:
    """Only in a file's name: elsewhere a backslash is an escape."""
    return _SEPARATORS.sub("/", found[0]) if "." in found[0][-6:-1] else found[0]


def _word_with_digit(found: re.Match[str]) -> str:
    word, text, start = found[0], found.string, found.start()
    if _NUMBER.fullmatch(word):
        if len(word) > 5 or "." in word:
            return "<n>"
        is_code = _BEFORE_CODE.search(text[max(0, start - 20) : start]) or (
            len(word) == 3 and _AFTER_STATUS.match(text, found.end())
        )
        return word if is_code else "<n>"
    if _NAME_WITH_DIGITS.fullmatch(word):
        return word
    # "worker7" is a name with a number; "x7k2p9" is made up.
    masked, runs = _DIGITS.subn("<n>", word)
    is_name = runs == 1 and (word[-1].isdigit() or word[0].isdigit() or not 5 <= len(word) <= 12)
    return masked if is_name and not _HEX.fullmatch(word) else "<id>"


class Mask(NamedTuple):
    name: str
    needs: str  # a text without this can't match, and is not searched
    pattern: re.Pattern[str]
    replacement: Replacement


def _mask(name: str, needs: str, pattern: str, replacement: Replacement = "") -> Mask:
    return Mask(name, needs, re.compile(pattern, re.ASCII), replacement or f"<{name}>")


_PATH = r"[^\s'\"`<>|:,;()\[\]]*+"
_ROOT = "home|Users|root|tmp|var|private|opt|usr|mnt|srv|run|dev/shm|__w|github|runner|builds?|workspace"
_DAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?(?:\d\d? )?"
_MONTH = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
_CLOCK = r"\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z| ?[+-]\d\d:?\d\d)?"
_PRERELEASE = r"(?:[-.+]?(?:a|b|rc|dev|post|alpha|beta)\.?\d++)?"
_UNIT = r"[nuµm]?s|sec(?:ond)?s?|milli(?:second)?s?|min(?:ute)?s?"
_SIGN = r"(?:(?<![\w>)\]])-(?=\d))?"
_FRACTION = r"\d++(?:\.\d++(?:[eE][-+]?\d++)?|[eE][-+]\d++)(?![A-Za-z])"

# In order: an earlier mask takes its text away from the later ones.
MASKS = (
    _mask("query", "?", r"(?<=\w\?)\w{1,40}+=[^\s'\"<>)]*+"),
    _mask("windows path", ":", rf"(?<![\w/])(?:file:/{{1,3}})?[A-Za-z]:(?:\\|/(?!/)){_PATH}", _machine_path),
    _mask("posix path", "/", rf"(?<![\w/.>~])(?:file:/{{0,2}})?/(?:{_ROOT})/{_PATH}", _machine_path),
    _mask("relative path", "\\", r"(?<![\w.\\-])[\w.-]++(?:\\{1,2}+[\w.-]++)++", _forward_slashes),
    _mask("tmp", "tmp", r"\btmp[a-z0-9_]{8}\b"),
    _mask("uuid", "-", r"(?i)(?<![0-9a-f])[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
    _mask("address", "0x", r"\b0x[0-9a-fA-F]{5,}+"),
    _mask("object id", "@", r"(?<=[\w;]@)[0-9a-f]{4,8}\b(?![.-]\w)", "<address>"),
    _mask("day", ":", rf"\b{_DAY}(?:{_MONTH}) {{1,2}}\d{{1,4}},?(?: \d{{4}})?(?= \d\d:)", "<date>"),
    _mask("time", ":", rf"(?<!\d)(?:\d{{4}}-\d\d-\d\d[T ])?{_CLOCK}"),
    _mask("date", "-", r"(?<!\d)\d{4}-\d\d-\d\d(?!\d)"),
    _mask("host", "", r"\b(?:fv-az[\w-]++|runnervm\w++|ip(?:-\d{1,3}){4})"),
    _mask("ip", ".", r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)"),
    _mask("version", ".", rf"(?<![\w.])v?\d++(?:\.\d++){{2,}}+{_PRERELEASE}"),
    _mask("duration", "", rf"(?<![\w.])(?:\d++[hm](?=\d))*+\d++(?:\.\d++)? ?(?:{_UNIT})\b"),
    _mask(
        "number", "", rf"(?<![A-Za-z0-9]){_SIGN}(?:{_FRACTION}|[A-Za-z]*+\d[A-Za-z0-9]*+)", _word_with_digit
    ),
    _mask("numbers", "<n>,", r"<n>(?:, ?<n>){2,}+", "<n>, …"),
)


def mask(text: str) -> str:
    for _, needs, pattern, replacement in MASKS:
        if needs in text:
            text = pattern.sub(replacement, text)
    return text
