"""Turns a report's bytes into UTF-8 that an XML parser accepts, whatever its writer did."""

import re
import sys
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

import webencodings

from analysis.junit.errors import check_size
from analysis.limits import KB
from analysis.text import decode_chunks

_CHUNK_BYTES = 128 * KB
_DECLARATION_BYTES = 200  # the XML declaration ends within these
# <?xml version="1.0" encoding="ISO-8859-1"?>
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*?encoding *= *["']([\w.:-]+)["']""")

# XML forbids most control characters, raw or as references, but tests print them all the same.
# Each becomes its Unicode picture, such as ␛. NUL and DOS's end-of-file mark are only padding.
_CONTROL_PICTURES = {code: chr(0x2400 + code) for code in range(0x20) if chr(code) not in "\t\n\r"}
_REPLACEMENTS = _CONTROL_PICTURES | {0x00: "", 0x1A: "", 0xFFFE: "\ufffd", 0xFFFF: "\ufffd"}
_ALLOWED_BYTES = bytes(byte for byte in range(0x100) if byte not in _CONTROL_PICTURES)
_FORBIDDEN_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# &#x1B; or &#27;. The commonest harmless ones, newlines and quotes, are left out for speed.
_REFERENCE = re.compile(r"&#(?!10;|xA;|34;|39;)(?:x(?P<hex>[0-9a-fA-F]{1,8})|(?P<decimal>[0-9]{1,8}));")
_MAX_REFERENCE_LENGTH = len("&#x0000001B;")


def utf8_chunks(stream: BinaryIO) -> Iterator[bytes]:
    """Yields the document from its first tag on, without the characters that XML forbids."""
    has_started = False
    carried_over = ""
    for text in _decode(_read_chunks(stream)):
        if not has_started:
            text = text.lstrip("\ufeff\0 \t\r\n")
            has_started = text != ""
        text = carried_over + text
        carried_over = ""
        # The end of the chunk may have cut a reference in two, so it goes with the next chunk.
        reference_start = text.rfind("&", -_MAX_REFERENCE_LENGTH)
        if reference_start >= 0:
            carried_over = text[reference_start:]
            text = text[:reference_start]
        yield _to_legal_xml(text)
    yield _to_legal_xml(carried_over)


def _read_chunks(stream: BinaryIO) -> Iterator[bytes]:
    size = 0
    while True:
        chunk = stream.read(_CHUNK_BYTES)
        if not chunk:
            return
        size += len(chunk)
        check_size(size)
        yield chunk


def _decode(chunks: Iterator[bytes]) -> Iterator[str]:
    head = next(chunks, b"")
    return decode_chunks(chain([head], chunks), _declared_encoding(head))


def _declared_encoding(head: bytes) -> str:
    """Returns the encoding that the XML declaration names, or XML's default, UTF-8."""
    declaration = _DECLARED_ENCODING.match(head[:_DECLARATION_BYTES])
    if declaration is None:
        return "utf-8"
    encoding = webencodings.lookup(declaration[1].decode("ascii"))
    # .NET often declares UTF-16 and writes UTF-8. Real UTF-16 would not have matched the pattern.
    if encoding is None or encoding.name.startswith("utf-16"):
        return "utf-8"
    return str(encoding.name)


def _to_legal_xml(text: str) -> bytes:
    """Returns the text as UTF-8, with the characters and references that XML forbids replaced."""
    if "&" in text:
        text = _REFERENCE.sub(_replace_reference, text)
    encoded = text.encode()
    # Deleting the allowed bytes finds a forbidden one several times faster than a search does.
    forbidden_bytes = encoded.translate(None, _ALLOWED_BYTES)
    if forbidden_bytes or "\ufffe" in text or "\uffff" in text:
        return _FORBIDDEN_CHARACTER.sub(_replace_character, text).encode()
    return encoded


def _replace_character(match: re.Match[str]) -> str:
    return _REPLACEMENTS[ord(match[0])]


def _replace_reference(match: re.Match[str]) -> str:
    code = int(match["hex"], 16) if match["hex"] else int(match["decimal"])
    is_surrogate = 0xD800 <= code <= 0xDFFF
    if is_surrogate or code > sys.maxunicode:
        return "\ufffd"
    return _REPLACEMENTS.get(code, match[0])
