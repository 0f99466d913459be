"""Ginkgo's failed specs. They say what was expected, and then where.

For example:

    [FAILED] Expected
        <int>: 10
    to equal
        <int>: 9
    In [It] at: /src/shop/cart_test.go:21 @ 05/01/24 10:15:00.123
"""

import re
from collections.abc import Iterator

from analysis.traces.model import Role, Trace
from analysis.traces.parsing import join_message, strip_lines
from analysis.traces.paths import make_frame

# [FAILED] Expected
# Ginkgo 1 has no label, and starts with "Expected" alone.
_HEADER = re.compile(r"\s*+(?:\[(?:FAILED|PANICKED)\] (?P<message>.*)|(?P<unlabelled>Expected)$)")
# In [It] at: /src/shop/cart_test.go:21 @ 05/01/24 10:15:00.123
# Ginkgo 1 prints only the path and line.
_LOCATION = re.compile(r"\s*+(?:In \[[\w ]++\] at: )?(?P<path>\S+\.go):(?P<line>\d{1,9})(?: @ .*)?$")


def read(lines: list[str]) -> Iterator[Trace]:
    open_header: re.Match[str] | None = None  # of the failure whose location is still to come
    header_index = 0
    for index, line in enumerate(lines):
        header = _HEADER.match(line)
        # Below a header, a bare "Expected" is part of the message.
        if header and not (open_header and header["unlabelled"]):
            open_header = header
            header_index = index
            continue
        if open_header is None:
            continue
        location = _LOCATION.match(line)
        if location:
            opening = open_header["message"] or open_header["unlabelled"] or ""
            yield Trace(
                language="go",
                exception="assertion",
                message=join_message([opening, *strip_lines(lines[header_index + 1 : index])]),
                frames=(make_frame(location["path"], location["line"], index),),
                first_line=header_index,
                last_line=index,
                error_line=header_index,
                role=Role.REPORTED,
            )
            open_header = None
