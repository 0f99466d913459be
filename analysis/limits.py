"""How much input is read. Past a limit, input is refused with a message that names it."""

KB = 1024
MB = 1024 * KB

REPORT_BYTES = 256 * MB
REPORT_CASES = 1_000_000
REPORT_DEPTH = 200
REPORT_TAG_BYTES = 8 * MB  # the XML parser starts a tag over each time that more of it arrives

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

_CUT = "\n[…]\n"


def cut_middle(text: str, length: int) -> str:
    """Keeps the head and the tail, since the cause is at one end or the other."""
    if len(text) <= length:
        return text
    kept = (length - len(_CUT)) // 2
    return text[:kept] + _CUT + text[-kept:]
