"""How much input is read. Past a limit, input is refused with a message that names it."""

KB = 1024
MB = 1024 * KB

REPORT_BYTES = 256 * MB
REPORT_CASES = 1_000_000
REPORT_DEPTH = 200
REPORT_TAG_BYTES = 8 * MB  # the XML parser reads a tag from its start again whenever more of it arrives

LOG_BYTES = 512 * MB
LOG_JOBS = 2000  # in the log of a whole run; one matrix has up to 256
LOG_LINE_BYTES = 64 * KB  # a longer line is cut, not refused

ARCHIVE_BYTES = 1024 * MB  # unpacked
ARCHIVE_MEMBERS = 20_000
ARCHIVE_DEPTH = 2  # one archive inside another

UPLOAD_BYTES = 100 * MB  # as sent
WEBHOOK_BYTES = 25 * MB
DIFF_BYTES = 20 * MB  # as sent

# Past these, a diff is still read: we just know less of it.
DIFF_FILES = 3000  # GitHub lists no more either
DIFF_LINES = 100_000
PATCH_LINES = 10_000  # of one file; a longer patch is nearly always of a generated one

# Longer text is kept with its middle cut out.
FAILURE_CHARACTERS = 32 * KB
NAME_CHARACTERS = 500

_CUT_MARK = "\n[…]\n"


def cut_middle(text: str, length: int) -> str:
    """Shortens text to `length` by removing its middle, since a failure's cause is usually at one end."""
    if len(text) <= length:
        return text
    kept = (length - len(_CUT_MARK)) // 2
    return text[:kept] + _CUT_MARK + text[-kept:]


MOST_LOOKUP_BYTES = 200 * KB  # ample for a trace, and little enough to compare while someone waits
TOO_LONG_TO_LOOK_UP = f"A look-up may be at most {MOST_LOOKUP_BYTES // KB} KB: send just the failure."
