"""Keys that leave out some of a fingerprint's parts, to find failures that are alike but not equal."""

from collections.abc import Iterable, Sequence

from analysis.grouping.signature import LineUse, Part, PartKind, Signature, hash_parts

_ERROR_LABELS = ("exception", "message", "detail", "root cause", "root cause's message")


def place_key(signature: Signature) -> str:
    """Returns a key that failures share if they differ only in the words of their messages."""
    return hash_parts(part for part in signature.details if part.kind is not PartKind.MESSAGE)


def key_without_preferred_lines(signature: Signature) -> str:
    """Returns a key that failures share if they differ only in line numbers that we can do without."""
    parts = []
    for part in signature.details:
        if part.line_use is LineUse.PREFERRED:
            part = part.without_line()
        parts.append(part)
    return hash_parts(parts)


def error_key(parts: Iterable[Sequence[str]]) -> str:
    """Returns a key that failures share if they have the same error, wherever it was raised.

    It takes labels and values, as a signature and a stored fingerprint have them. For a hang or a generic
    failure, which have no error, it returns "".
    """
    error_parts = [Part(label, value) for label, value in parts if label in _ERROR_LABELS]
    if not error_parts:
        return ""
    return hash_parts(error_parts)
