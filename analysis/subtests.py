"""Go fails a test whenever one of its subtests fails. We count that as one failure, the subtest's.

What the parent printed may be a log line or a failed check of its own, and nothing tells which. So it
is added to the subtest's text, where it counts towards the fingerprint.
"""

from collections.abc import Iterable

from analysis.redaction import redact_start

# A parent's output is copied to each of its failed subtests, so these limits keep the copies small.
_MAX_DEPTH = 20
_MAX_LINES = 40
_MAX_LINE_LENGTH = 300
_STATUS_PREFIXES = ("=== ", "--- ")  # "=== RUN   TestTotal", "--- FAIL: TestTotal (0.00s)"


def parents_of(title: str) -> list[str]:
    """Returns the tests around a subtest: for "TestA/b/c", "TestA" and "TestA/b"."""
    parts = title.split("/", _MAX_DEPTH)
    parents = []
    for depth in range(1, len(parts)):
        parents.append("/".join(parts[:depth]))
    return parents


def lines_printed_by_test(lines: Iterable[str]) -> list[str]:
    """Returns the first lines that a test printed itself, without those that `go test` prints around it."""
    printed = []
    for line in lines:
        if not line.strip() or line.lstrip().startswith(_STATUS_PREFIXES):
            continue
        printed.append(redact_start(line, _MAX_LINE_LENGTH))
        if len(printed) == _MAX_LINES:
            break
    return printed
