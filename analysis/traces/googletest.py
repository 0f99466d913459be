"""C and C++ checks in GoogleTest's style. They give a file and line, and then what was expected.

For example:

    cart_test.cc:13: Failure
    Expected equality of these values:
      cart.Total()
        Which is: 10
      9
    [  FAILED  ] Cart.AppliesADiscount (0 ms)
"""

import re
from collections.abc import Iterator

from analysis.traces.model import Frame, Role, Trace
from analysis.traces.parsing import join_message, merge_checks
from analysis.traces.paths import make_frame

# cart_test.cc:13: Failure
# cart_test.cc:13                                   (in the XML report)
# cart_test.cc(13): error: Value of: cart.Empty()   (in a build by MSVC)
_LOCATION = re.compile(
    r"(?:unknown file|(?P<path>\S+\.(?:cc|cpp|cxx|c|h|hpp|mm|cu))"
    r"(?::(?P<line>\d{1,9})|\((?P<msvc_line>\d{1,9})\)))"
    r"(?:: Failure|: error: (?P<message>(?:Expected|Value of|Failed).*))?$"
)
# [  FAILED  ] Cart.AppliesADiscount (0 ms)
_RUNNER_LINE = re.compile(r"\[[ A-Z=-]{10}\]")


def read(lines: list[str]) -> Iterator[Trace]:
    checks: list[Trace] = []  # of the test being read
    for index, line in enumerate(lines):
        location = _LOCATION.match(line)
        if location:
            checks.append(_read_check(lines, index, location))
        elif checks and _RUNNER_LINE.match(line):
            yield merge_checks(checks)
            checks = []
    if checks:
        yield merge_checks(checks)


def _read_check(lines: list[str], start: int, location: re.Match[str]) -> Trace:
    last_line = start
    for index in range(start + 1, len(lines)):
        line = lines[index]
        if not line or _RUNNER_LINE.match(line) or _LOCATION.match(line):
            break
        last_line = index

    message_lines = lines[start + 1 : last_line + 1]
    if location["message"]:
        message_lines.insert(0, location["message"])
    frames: tuple[Frame, ...] = ()
    if location["path"]:
        frames = (make_frame(location["path"], location["line"] or location["msvc_line"], start),)
    return Trace(
        language="googletest",
        exception="",
        message=join_message(message_lines),
        frames=frames,
        first_line=start,
        last_line=last_line,
        error_line=min(start + 1, last_line),
        role=Role.REPORTED,
    )
