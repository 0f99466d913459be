"""A stream that is read once, with its first bytes and its hash at hand."""

import hashlib
import io
from collections.abc import Callable
from typing import Any

from analysis.limits import KB

_HEAD_BYTES = 4 * KB  # enough to tell what kind of file it is


class Source:
    """A file's bytes, taken from a `read` function that may not be able to seek.

    `head` holds the first bytes, and `stream` gives all of them, from the start.
    """

    def __init__(self, read: Callable[[int], bytes], size: int = 0) -> None:
        self.size = size  # 0 unless it is known beforehand
        self.head = b""
        while len(self.head) < _HEAD_BYTES:
            chunk = read(_HEAD_BYTES - len(self.head))
            if not chunk:
                break
            self.head += chunk
        self._raw = _HashingReader(self.head, read)
        self.stream = io.BufferedReader(self._raw)

    @property
    def digest(self) -> str:
        """The SHA-256 of what has been read so far."""
        return self._raw.hash.hexdigest()

    def drain(self) -> None:
        """Reads the rest of the file, so that `digest` covers all of it."""
        while self.stream.read(64 * KB):
            pass


class _HashingReader(io.RawIOBase):
    """Gives `head` and then whatever `read` returns, and hashes all that it gives."""

    def __init__(self, head: bytes, read: Callable[[int], bytes]) -> None:
        self.hash = hashlib.sha256()
        self._unread_head = head
        self._read = read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = len(buffer)
        if self._unread_head:
            chunk = self._unread_head[:size]
            self._unread_head = self._unread_head[size:]
        else:
            chunk = self._read(size)
        self.hash.update(chunk)
        buffer[: len(chunk)] = chunk
        return len(chunk)
