"""Lists every error that a compiler or a linter found in the code.

A change may add an error to those that it inherited, so all of them go into the failure's text, and from
there into its fingerprint. One line too many only makes a failure look new.
"""

import re

from analysis.logs.excerpts import shorten
from analysis.results import Cause

_MAX_LISTED = 100
_LINE_CHARACTERS = 300

# cart.py:3, Cart.java:[3,8] and cart.ts(3,7)
_LOCATION = re.compile(r"\.(?<=\w\.)[A-Za-z]\w{0,5}(?::\[?\d|\(\d++[,)])")
_THE_WORD_ERROR = re.compile(r"\berror\b")
# These have a location too: a stack frame, a URL, and a line that a program logged.
_NOT_A_CODE_ERROR = re.compile(r"at |https?://\S++$|\[(?:INFO|DEBUG)\]|\W?\d\d(?::|\d\d-)\d\d[:-]\d\d")
# rustc's and ruff's first line, ESLint's, and javac's line on what is missing.
_ERROR_WITHOUT_LOCATION = re.compile(
    r"error(?:\[\w++\])?: |[A-Z]{1,4}\d{3,4}:? |\d++:\d++ ++[Ee]rror|(?:\S++ ++)?symbol: "
)
# A file's name above its errors, or in a list of those to format.
_FILE_NAME = re.compile(r"(?:\[(?i:warn|error)\] ++|Fixing )?[^\s.]*+(?>\.[^\s.]++)++$")
_DIFF_STARTS = ("@@ -", "Diff in ")
# BuildKit repeats a failed command's last lines, each after its time.
_BUILDKIT_TIME = re.compile(r"^\d++\.\d++ ")


def is_code_error(line: str, cause: Cause) -> bool:
    """Return True if the line is one of a compiler's errors (for BUILD) or a linter's (for LINT)."""
    line = line[:_LINE_CHARACTERS].strip()
    if _ERROR_WITHOUT_LOCATION.match(line):
        return True
    if cause is Cause.LINT and _FILE_NAME.match(line):
        return True
    return is_error_with_location(line, cause)


def is_error_with_location(line: str, cause: Cause) -> bool:
    """Return True if the line is such an error, and names a file and a line in it."""
    line = line[:_LINE_CHARACTERS].strip()
    # A compiler's warnings fail nothing, and come and go with what was cached.
    if cause is not Cause.LINT and not _says_error(line):
        return False
    return bool(_LOCATION.search(line)) and not _NOT_A_CODE_ERROR.match(line)


def _says_error(line: str) -> bool:
    line = line.lower()
    if line.startswith("e: "):  # Kotlin
        return True
    return "error" in line and "warning:" not in line and bool(_THE_WORD_ERROR.search(line))


def list_code_errors(known_errors: list[str], output: list[str], cause: Cause) -> str:
    """Return the known errors and then the others in a step's output, one a line and each once."""
    errors = list(known_errors)
    in_diff = False  # a formatter shows what it would change
    previous_line = ""
    for raw_line in output:
        line = raw_line.removeprefix("##[error]").strip()
        if cause is Cause.LINT and line.startswith(_DIFF_STARTS):
            in_diff = True
        if line.startswith("--> "):  # the location of the line above
            if is_code_error(previous_line, cause):
                errors.append(line)
        elif (in_diff and line.startswith(("+", "-"))) or is_code_error(line, cause):
            errors.append(line)
        previous_line = line

    cleaned = [shorten(_BUILDKIT_TIME.sub("", error.strip()), _LINE_CHARACTERS) for error in errors]
    distinct = list(dict.fromkeys(cleaned))
    listed = distinct[:_MAX_LISTED]
    if len(distinct) > _MAX_LISTED:
        listed.append(f"… and {len(distinct) - _MAX_LISTED} more")
    return "\n".join(listed)
