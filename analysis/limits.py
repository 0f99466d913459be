"""How much input is read. Past a limit, input is refused with a message that names it."""

KB = 1024
MB = 1024 * KB

REPORT_BYTES = 256 * MB
REPORT_CASES = 1_000_000
REPORT_DEPTH = 200
REPORT_TAG_BYTES = 8 * MB  # the XML parser reads a tag from its start again whenever more of it arrives

LOG_BYTES = 512 * MB
LOG_LINE_BYTES = 64 * KB  # a longer line is cut, not refused

ARCHIVE_BYTES = 1024 * MB  # unpacked
ARCHIVE_MEMBERS = 20_000
ARCHIVE_DEPTH = 2  # one archive inside another

UPLOAD_BYTES = 100 * MB  # as sent
WEBHOOK_BYTES = 25 * MB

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
