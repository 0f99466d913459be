"""Turns a report's bytes into UTF-8 that an XML parser accepts, whatever its writer did."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

from analysis.junit.refusals import check_size
from analysis.limits import KB

_CHUNK_BYTES = 128 * KB
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_LABEL = re.compile(rb"<\?xml[^>]{0,100}?encoding *= *[\"']([\w.:-]{1,40})")
_LEGACY_CODEC = re.compile(r"big5|cp(?:125[^2]|437|8[5-7]\d|9\d\d)|euc|gb|iso8859-(?!1$)|koi8|mac|shift_jis")

# Bytes that aren't UTF-8, as "surrogateescape" leaves them, read as Windows-1252.
_STRAY_BYTES = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(0x80, 0x100)}

# XML forbids most control characters, raw or as references, but tests print them all the same.
# Each becomes its Unicode picture, such as ␛. NUL and DOS's end-of-file mark are mere padding.
_CONTROLS = {code: chr(0x2400 + code) for code in range(0x20) if chr(code) not in "\t\n\r"}
_STAND_INS = _CONTROLS | {0x00: "", 0x1A: "", 0xFFFE: "\ufffd", 0xFFFF: "\ufffd"}
_ALLOWED_BYTES = bytes(byte for byte in range(0x100) if byte not in _CONTROLS)
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_REFERENCE = re.compile(r"&#(?!10;|xA;|34;|39;)(?:x([0-9a-fA-F]{1,8})|([0-9]{1,8}));")
_LONGEST_REFERENCE = len("&#x0000001B;")


def unicode_encoding(head: bytes) -> str:
    """Which of UTF-8, UTF-16 and UTF-32 a file that starts so is in, with a byte-order mark or without."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    is_text = [byte != 0 for byte in head[:8]]
    if is_text == [True, False] * 4:
        return "utf-16-le"
    return "utf-16-be" if is_text == [False, True] * 4 else "utf-8-sig"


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
    """Labels are often wrong, so one is believed only when the bytes turn out not to be UTF-8."""
    head = next(chunks, b"")
    chunks = chain([head], chunks)
    encoding = unicode_encoding(head)
    if encoding != "utf-8-sig":
        yield from codecs.iterdecode(chunks, encoding, "replace")
        return
    decoder = codecs.getincrementaldecoder("utf-8")()
    for chunk in chunks:
        unfinished, _ = decoder.getstate()
        try:
            yield decoder.decode(chunk)
        except UnicodeDecodeError:
            yield from _decode_legacy(chain([unfinished + chunk], chunks), head)


def _decode_legacy(chunks: Iterator[bytes], head: bytes) -> Iterator[str]:
    label = _LABEL.search(head[:200])
    try:
        codec = codecs.lookup(label[1].decode()).name if label else ""
    except LookupError:
        codec = ""
    if _LEGACY_CODEC.match(codec):
        return codecs.iterdecode(chunks, codec, "replace")
    return (text.translate(_STRAY_BYTES) for text in codecs.iterdecode(chunks, "utf-8", "surrogateescape"))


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
