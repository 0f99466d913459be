"""Everything that a compiler or a linter complained of.

A change may add a finding to those that it inherited, so all of them go into the failure's text, and from
there into its fingerprint. One line too many only makes a failure look new.
"""

import re
from itertools import pairwise

from analysis.logs.window import shorten
from analysis.results import Cause

_MOST_SHOWN = 100
_LINE_CHARACTERS = 300

# cart.py:3, Cart.java:[3,8] and cart.ts(3,7)
_PLACE = re.compile(r"\.(?<=\w\.)[A-Za-z]\w{0,5}(?::\[?\d|\(\d++[,)])")
_ERROR = re.compile(r"(?i)(?!.*warning:).*\berror\b|e: ")
# A frame, an address, and what a program logs with the place that it was logged from.
_NO_FINDING = re.compile(r"at |https?://\S++$|\[(?:INFO|DEBUG)\]|\W?\d\d(?::|\d\d-)\d\d[:-]\d\d")
# rustc's and ruff's first line, ESLint's, and javac's word on what is missing.
_UNPLACED = re.compile(r"error(?:\[\w++\])?: |[A-Z]{1,4}\d{3,4}:? |\d++:\d++ ++[Ee]rror|(?:\S++ ++)?symbol: ")
# A file's name above its findings, or in a list of those to format.
_FILE = re.compile(r"(?:\[(?i:warn|error)\] ++|Fixing )?[^\s.]*+(?:\.[^\s.]++)++$")
_DIFF_STARTS = ("@@ -", "Diff in ")
# BuildKit repeats a failed command's last lines, each after its time.
_REPEATED = re.compile(r"^\d++\.\d++ ")


def is_finding(line: str, cause: Cause) -> bool:
    line = line[:_LINE_CHARACTERS].strip()
    return bool(
        _UNPLACED.match(line) or (cause is Cause.LINT and _FILE.match(line)) or has_place(line, cause)
    )


def has_place(line: str, cause: Cause) -> bool:
    """A compiler's warnings fail nothing, and come and go with what was cached."""
    line = line[:_LINE_CHARACTERS].strip()
    is_wanted = _PLACE.search(line) and (cause is Cause.LINT or _ERROR.match(line))
    return bool(is_wanted and not _NO_FINDING.match(line))


def listed(known: list[str], output: list[str], cause: Cause) -> str:
    """The lines that are known to be complaints, then the other findings in the step's output."""
    found, in_diff = list(known), False
    for above, line in pairwise(["", *(line.removeprefix("##[error]").strip() for line in output)]):
        in_diff = in_diff or (cause is Cause.LINT and line.startswith(_DIFF_STARTS))
        if line.startswith("--> "):  # the place of what stands above
            found += [line] * is_finding(above, cause)
        elif (in_diff and line.startswith(("+", "-"))) or is_finding(line, cause):
            found.append(line)
    lines = list(dict.fromkeys(shorten(_REPEATED.sub("", line.strip()), _LINE_CHARACTERS) for line in found))
    unshown = len(lines) - _MOST_SHOWN
    return "\n".join([*lines[:_MOST_SHOWN], *[f"… and {unshown} more"] * (unshown > 0)])
