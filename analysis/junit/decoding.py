"""Turns a report's bytes into UTF-8 that an XML parser accepts, whatever its writer did."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

import webencodings

from analysis.junit.refusals import check_size
from analysis.limits import KB
from analysis.text import decode_chunks

_CHUNK_BYTES = 128 * KB
_DECLARATION_BYTES = 200  # the XML declaration ends within these
# <?xml version="1.0" encoding="ISO-8859-1"?>
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*?encoding *= *["']([\w.:-]+)["']""")

# XML forbids most control characters, raw or as references, but tests print them all the same.
# Each becomes its Unicode picture, such as ␛. NUL and DOS's end-of-file mark are mere padding.
_CONTROLS = {code: chr(0x2400 + code) for code in range(0x20) if chr(code) not in "\t\n\r"}
_STAND_INS = _CONTROLS | {0x00: "", 0x1A: "", 0xFFFE: "\ufffd", 0xFFFF: "\ufffd"}
_ALLOWED_BYTES = bytes(byte for byte in range(0x100) if byte not in _CONTROLS)
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_REFERENCE = re.compile(r"&#(?!10;|xA;|34;|39;)(?:x([0-9a-fA-F]{1,8})|([0-9]{1,8}));")
_LONGEST_REFERENCE = len("&#x0000001B;")


def utf8_chunks(stream: BinaryIO) -> Iterator[bytes]:
    """The document from its first tag on, without the characters that XML forbids."""
    held, started = "", False
    for text in _decode(_read(stream)):
        text = held + text if started else text.lstrip("\ufeff\0 \t\r\n")
        started = started or bool(text)
        # A reference that the chunk's end cut in two waits for its other half.
        cut = text.rfind("&", -_LONGEST_REFERENCE)
        text, held = (text, "") if cut < 0 else (text[:cut], text[cut:])
        yield _legal(text)
    yield _legal(held)


def _read(stream: BinaryIO) -> Iterator[bytes]:
    size = 0
    while chunk := stream.read(_CHUNK_BYTES):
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


def _legal(text: str) -> bytes:
    if "&" in text:
        text = _REFERENCE.sub(_legal_reference, text)
    encoded = text.encode()
    # Deleting the allowed bytes finds a forbidden one several times faster than a search does.
    if encoded.translate(None, _ALLOWED_BYTES) or "\ufffe" in text or "\uffff" in text:
        return _FORBIDDEN.sub(lambda found: _STAND_INS[ord(found[0])], text).encode()
    return encoded


def _legal_reference(reference: re.Match[str]) -> str:
    code = int(reference[1], 16) if reference[1] else int(reference[2])
    if 0xD800 <= code <= 0xDFFF or code > 0x10FFFF:
        return "\ufffd"
    return _STAND_INS.get(code, reference[0])
