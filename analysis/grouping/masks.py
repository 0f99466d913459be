"""Replaces what changes between two occurrences of one failure with readable placeholders.

For example, "ticket 4711 still open after 5.2s" becomes "ticket <n> still open after <duration>".
"""

import re
from collections.abc import Callable

Replacement = str | Callable[[re.Match[str]], str]

_SLASHES = re.compile(r"[\\/]++")
# /tmp/, C:/Temp/, /var/folders/24/8k48jl/T/
_TEMPORARY_FOLDER = re.compile(r"(?i)/(?:tmp|temp|_temp|var/folders/[^/]++/[^/]++/T)/")
# What stands before a number that is a code: HTTP 404 is not HTTP 503, nor ORA-00060 ORA-00942.
_BEFORE_CODE = re.compile(
    r"(?i:errno|error|status|code|signal|http(?:/[\d.]++)?|response|sqlstate|exited with)"
    r"(?: of| was| is)?[ :=\[(<\"']{1,3}$"
    # A prefix alone doesn't tell a code from an id such as ORD-4711, so it is a known one or follows "error".
    r"|(?:\b(?:ORA|PLS|TNS|SQL|HTTP|ERR|ERROR|SHA|ISO|RFC|CVE)|(?i:error |code[ :=\"']{1,3})[A-Z]{2,10})-$"
)
# What stands after an HTTP status: 503 Service Unavailable
_AFTER_HTTP_STATUS = re.compile(
    r"[:)]? (?:Reason: )?\(?\"?(?:OK|Bad |Unauthorized|Forbidden|Not |Conflict|Gone|Too Many|Unprocessable"
    r"|Internal Server|Service Unavailable|Gateway Time|Client Error|Server Error)"
)
_MAX_CODE_LENGTH = 5
# 12, -0.5, 1e-09
_NUMBER = re.compile(r"[-+]?\d++(?:\.\d++)?(?:[eE][-+]?\d++)?")
# Diagnostics such as F401 and TS2345, and types such as int64.
_NAME_WITH_DIGITS = re.compile(
    r"[A-Z]{1,4}\d{3}|(?:[A-Z]{1,2}|PL[CERW]|MSB|LNK|IDE)\d{4}"
    r"|[1-4]D|(?:u?int|float|complex|[iuf])(?:8|16|32|64|128)"
)
# 9fceb02
_HEXADECIMAL = re.compile(r"[0-9a-f]{6,}+|[0-9A-F]{6,}+")
_DIGITS = re.compile(r"\d++")
_RANDOM_ID_LENGTHS = range(5, 13)


def _mask_absolute_path(match: re.Match[str]) -> str:
    """Masks a path's folders. The file's name is kept, unless it looks generated."""
    path = _SLASHES.sub("/", match[0])
    name = path.rstrip("/").rpartition("/")[2]
    temporary_folder = _TEMPORARY_FOLDER.search(path)
    if not temporary_folder:
        return f"<path>/{name}"
    # In /tmp/x7k2p9/out.zip the folder's name is generated, and a person chose the file's.
    is_in_subfolder = "/" in path[temporary_folder.end() :].rstrip("/")
    if is_in_subfolder and "." in name and not name.startswith(("tmp", ".")):
        return f"<tmp>/{name}"
    return "<tmp>"


def _use_forward_slashes(match: re.Match[str]) -> str:
    """Turns backslashes round if the text ends like a file's name. Elsewhere a backslash is an escape."""
    text = match[0]
    has_extension = "." in text[-6:-1]
    if has_extension:
        return _SLASHES.sub("/", text)
    return text


def _mask_word_with_digits(match: re.Match[str]) -> str:
    """Masks a number or a random id. A code, or a known name such as int64, is kept."""
    word = match[0]
    if _NUMBER.fullmatch(word):
        if _is_code(match):
            return word
        return "<n>"
    if _NAME_WITH_DIGITS.fullmatch(word):
        return word

    # "worker7" is a name with a number, while "x7k2p9" and "kq7zt" are random.
    masked, digit_runs = _DIGITS.subn("<n>", word)
    if digit_runs != 1 or _HEXADECIMAL.fullmatch(word):
        return "<id>"
    has_digits_inside = not word[0].isdigit() and not word[-1].isdigit()
    if has_digits_inside and len(word) in _RANDOM_ID_LENGTHS:
        return "<id>"
    return masked


def _is_code(number: re.Match[str]) -> bool:
    """True if the words around the number show it to be an error code or an HTTP status."""
    digits = number[0]
    if len(digits) > _MAX_CODE_LENGTH or "." in digits:
        return False
    text = number.string
    text_before = text[max(0, number.start() - 20) : number.start()]
    if _BEFORE_CODE.search(text_before):
        return True
    return len(digits) == 3 and bool(_AFTER_HTTP_STATUS.match(text, number.end()))


class Mask:
    """One kind of value that varies, and what takes its place."""

    def __init__(self, pattern: str, replacement: Replacement, *, needs: str = "") -> None:
        self.pattern = re.compile(pattern, re.ASCII)
        self.replacement = replacement
        self.needs = needs  # a text without this can't match, so it is not searched


_PATH = r"[^\s'\"`<>|:,;()\[\]]*+"
_ROOT = "home|Users|root|tmp|var|private|opt|usr|mnt|srv|run|dev/shm|__w|github|runner|builds?|workspace"
_DAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?(?:\d\d? )?"
_MONTH = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
_CLOCK = r"\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z| ?[+-]\d\d:?\d\d)?"
_PRERELEASE = r"(?:[-.+]?(?:a|b|rc|dev|post|alpha|beta)\.?\d++)?"
_UNIT = r"[nuµm]?s|sec(?:ond)?s?|milli(?:second)?s?|min(?:ute)?s?"
_SIGN = r"(?:(?<![\w>)\]])[-+](?=\d))?"
_FRACTION = r"\d++(?:\.\d++(?:[eE][-+]?\d++)?|[eE][-+]\d++)(?![A-Za-z])"
# Kubernetes makes up names from these characters, so that they spell no word.
_POD = "[bcdfghjklmnpqrstvwxz2456789]"
_WORDS_WITHOUT_VOWELS = "https|smtps|mssql|pgsql|xhtml|sshfs|tmpfs|btrfs"

# They apply in this order, so a later mask doesn't see what an earlier one replaced.
MASKS = (
    # Where Go's clean-up met a late writer: TempDir RemoveAll cleanup: unlinkat /tmp/TestPay123/001/a.db
    Mask(r"(?<=TempDir RemoveAll cleanup: )\w++ \S+(?=: )", "<tmp>", needs="TempDir"),
    # What Capybara saw in place of what it looked for: . Also found "adder", which matched the selector…
    Mask(r"\.? Also found \".*", "", needs="Also found"),
    # A query string: /cart?page=2
    Mask(r"(?<=\w\?)\w{1,40}+=[^\s'\"<>)]*+", "<query>", needs="?"),
    # A Windows path: D:\a\shop\shop\prices.json
    Mask(rf"(?<![\w/])(?:file:/{{1,3}})?[A-Za-z]:(?:\\|/(?!/)){_PATH}", _mask_absolute_path, needs=":"),
    # A POSIX path: /home/runner/work/shop/shop/prices.json
    Mask(rf"(?<![\w/.>~])(?:file:/{{0,2}})?/(?:{_ROOT})/{_PATH}", _mask_absolute_path, needs="/"),
    # A relative Windows path: data\prices.json
    Mask(r"(?<![\w.\\-])[\w.-]++(?>\\{1,2}+[\w.-]++)++", _use_forward_slashes, needs="\\"),
    # A name from Python's tempfile: tmpx1_k9abc
    Mask(r"\btmp[a-z0-9_]{8}\b", "<tmp>", needs="tmp"),
    # 123e4567-e89b-12d3-a456-426614174000
    Mask(r"(?i)(?<![0-9a-f])[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", "<uuid>", needs="-"),
    # 0x7f3a2c1b9d60
    Mask(r"\b0x[0-9a-fA-F]{5,}+", "<address>", needs="0x"),
    # A Java object's id: Cart@4e25154f
    Mask(r"(?<=[\w;]@)[0-9a-f]{4,8}\b(?![.-]\w)", "<address>", needs="@"),
    # The day before a time: Wed, 01 May 2024 10:15:00
    Mask(rf"\b{_DAY}(?:{_MONTH}) {{1,2}}\d{{1,4}},?(?: \d{{4}})?(?= \d\d:)", "<date>", needs=":"),
    # 2024-05-01T10:15:00Z
    Mask(rf"(?<!\d)(?:\d{{4}}-\d\d-\d\d[T ])?{_CLOCK}", "<time>", needs=":"),
    # 2024-05-01
    Mask(r"(?<!\d)\d{4}-\d\d-\d\d(?!\d)", "<date>", needs="-"),
    # The host name of a CI machine: fv-az123-456
    Mask(r"\b(?:fv-az[\w-]++|runnervm\w++|ip(?:-\d{1,3}){4})", "<host>"),
    # The end of a pod's name, with or without its replica set's hash: ledger-6c9d7f8b54-wqzvn
    Mask(rf"(?<=[a-z0-9]-)(?:{_POD}{{6,10}}+(?=-{_POD}{{5}}\b)|{_POD}{{8,10}}+\b)", "<id>", needs="-"),
    Mask(rf"(?<=[a-z0-9>]-)(?!{_WORDS_WITHOUT_VOWELS}){_POD}{{5}}(?![A-Za-z0-9])", "<id>", needs="-"),
    # 10.1.0.4
    Mask(r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)", "<ip>", needs="."),
    # 4.7.0rc1
    Mask(rf"(?<![\w.])v?\d++(?>\.\d++){{2,}}+{_PRERELEASE}", "<version>", needs="."),
    # 950ms, 1m2.5s
    Mask(rf"(?<![\w.])(?>\d++[hm](?=\d))*+\d++(?:\.\d++)? ?(?:{_UNIT})\b", "<duration>"),
    # Any other word with a digit: -0.5, worker7, 9fceb02
    Mask(rf"(?<![A-Za-z0-9]){_SIGN}(?:{_FRACTION}|[A-Za-z]*+\d[A-Za-z0-9]*+)", _mask_word_with_digits),
    # Three or more numbers, once they are masked: <n>, <n>, <n>
    Mask(r"<n>(?>, ?<n>){2,}+", "<n>, …", needs="<n>,"),
)


def mask(text: str) -> str:
    """Returns the text with every mask applied."""
    for rule in MASKS:
        if rule.needs in text:
            text = rule.pattern.sub(rule.replacement, text)
    return text


_NOISE = (_mask_absolute_path, "<tmp>", "<uuid>", "<address>", "<date>", "<time>")


def mask_noise(text: str) -> str:
    """Masks only what differs in any two runs and tells a reader nothing. Numbers and names are kept."""
    for rule in MASKS:
        if rule.replacement in _NOISE and rule.needs in text:
            text = rule.pattern.sub(rule.replacement, text)
    return text
