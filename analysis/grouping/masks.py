"""Blanks what changes between two occurrences of one failure, leaving readable placeholders."""

import re
from collections.abc import Callable
from typing import NamedTuple


class Mask(NamedTuple):
    name: str
    pattern: re.Pattern[str]
    replacement: str | Callable[[re.Match[str]], str]
    needs: str = ""  # a text without this can't match, and is not searched


_TEMPORARY = re.compile(r"(?i)/(?:tmp|temp|_temp|var/folders/[^/]+/[^/]+/T)/")
# The words before a number that make it a code: HTTP 404 is not HTTP 503, nor ORA-00060 ORA-00942.
_CODE_CONTEXT = re.compile(
    r"(?i)(?:errno|winerror|error|status|code|signal|http(?:/[\d.]+)?|response|sqlstate|exited with)"
    r"(?: of| was| is)?[ :=\[(<\"']{1,3}$|(?-i:\b(?!PID|ID)[A-Z]{3,10}-$)"
)
_STATUS_TEXT = re.compile(
    r":? \(?\"?(?:OK|Bad |Unauthorized|Forbidden|Not |Conflict|Gone|Too Many|Unprocessable|Internal Server"
    r"|Service Unavailable|Gateway Time|Client Error|Server Error)"
)
_DIAGNOSTIC = re.compile(r"[A-Z]{1,4}\d{3,4}|[1-4]D|(?:u?int|float|complex|[iuf])(?:8|16|32|64|128)")
_HEX = re.compile(r"[0-9a-f]{6,}|[0-9A-F]{6,}")
_DIGITS = re.compile(r"\d+")


def _path(found: re.Match[str]) -> str:
    """Keeps the file's name, unless it was made up on the spot."""
    path = re.sub(r"[\\/]+", "/", found[0])
    name = path.rstrip("/").rpartition("/")[2]
    if not (temporary := _TEMPORARY.search(path)):
        return f"<path>/{name}"
    made_up = (
        "/" not in path[temporary.end() :].rstrip("/") or name.startswith(("tmp", ".tmp")) or "." not in name
    )
    return "<tmp>" if made_up else f"<tmp>/{name}"


def _word(found: re.Match[str]) -> str:
    """A number, or a word with a digit in it."""
    word, text, start = found[0], found.string, found.start()
    if word.lstrip("-").replace(".", "").isdigit():
        is_code = (
            len(word) <= 5
            and "." not in word
            and (
                _CODE_CONTEXT.search(text[max(0, start - 20) : start])
                or (len(word) == 3 and _STATUS_TEXT.match(text, found.end()))
            )
        )
        return word if is_code else "<n>"
    if _DIAGNOSTIC.fullmatch(word):
        return word
    masked, runs = _DIGITS.subn("<n>", word)
    is_name = runs == 1 and (word[-1].isdigit() or word[0].isdigit() or len(word) < 5 or len(word) > 12)
    return masked if is_name and not _HEX.fullmatch(word) else "<id>"


def _mask(
    name: str, pattern: str, needs: str = "", keep: Callable[[re.Match[str]], str] | None = None
) -> Mask:
    return Mask(name, re.compile(pattern, re.ASCII), keep or f"<{name}>", needs)


_PATH_TAIL = r"[^\s'\"`<>|:,;()\[\]]*+"
_ROOTS = "home|Users|root|tmp|var|private|opt|usr|mnt|srv|run|dev/shm|__w|github|runner|builds?|workspace"

# In order: an earlier mask takes its text away from the later ones.
MASKS = (
    _mask("query", r"(?<=\w\?)\w{1,40}+=[^\s'\"<>)]*+", "?"),
    _mask("path", rf"(?<![\w/])(?:file:/++)?[A-Za-z]:(?:\\|/(?!/)){_PATH_TAIL}", ":", _path),
    _mask("path", rf"(?<![\w/.>~])(?:file:/{{0,2}})?/(?:{_ROOTS})/{_PATH_TAIL}", "/", _path),
    _mask("slash", r"(?<![\w.\\-])[\w.-]++(?:\\{1,2}+[\w.-]++)++", "\\", lambda f: re.sub(r"\\+", "/", f[0]) if "." in f[0][-6:-1] else f[0]),
    _mask("tmp", r"\btmp(?=[a-z0-9_]{8}\b)\w{8}", "tmp"),
    _mask("uuid", r"(?i)(?<![0-9a-f])[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", "-"),
    _mask("address", r"\b0x[0-9a-fA-F]{5,}+", "0x"),
    _mask("address", r"(?<=[\w;]@)[0-9a-f]{4,8}\b(?![.-]\w)", "@"),
    _mask("time", r"\b(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?(?:\d\d? )?(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) {1,2}\d{1,4},?(?: \d{4})?(?= \d\d:)", ":"),
    _mask("time", r"(?<!\d)(?:\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z| ?[+-]\d\d:?\d\d)?", ":"),
    _mask("date", r"(?<!\d)\d{4}-\d\d-\d\d(?!\d)", "-"),
    _mask("host", r"\b(?:fv-az[\w-]++|runnervm\w++|ip(?:-\d{1,3}){4})"),
    _mask("ip", r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)", "."),
    _mask("version", r"(?<![\w.])v?\d++(?:\.\d++){2,}+(?:[-.+]?(?:a|b|rc|dev|post|alpha|beta)\.?\d++)?", "."),
    _mask("duration", r"(?<![\w.])(?:\d++[hm])*\d++(?:\.\d++)? ?(?:[nuµm]?s|sec(?:ond)?s?|milli(?:second)?s?|min(?:ute)?s?)\b"),
    _mask("n", r"(?<![A-Za-z0-9])(?:(?<![\w>)\]])-(?=\d))?(?:\d++\.\d++(?![A-Za-z])|[A-Za-z]*+\d[A-Za-z0-9]*+)", "", _word),
)  # fmt: skip


def mask(text: str) -> str:
    for _, pattern, replacement, needs in MASKS:
        if needs in text:
            text = pattern.sub(replacement, text)
    return text
