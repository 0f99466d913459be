"""Reads a tar as a stream, and notices two kinds of damage that `tarfile` lets through.

`tarfile` takes a missing or broken header for the end of the archive, and it loads a long name or a
list of attributes into memory whatever its size. Its header parser has no public hook, so both are
checked on the stream that it reads from.
"""

import io
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

from analysis.limits import KB

# All the headers of one member: room for a path and a link target of 4 KB each, and for attributes.
_MAX_HEADER_BYTES = 32 * KB
_END_MARK = bytes(tarfile.BLOCKSIZE)


class TarEntry(NamedTuple):
    name: str
    size: int
    is_sparse: bool
    content: IO[bytes] | None  # None for a folder, a link or a device


def read_entries(stream: io.BufferedIOBase) -> Iterator[TarEntry]:
    """Yields each entry of a tar. Its content can be read until the next entry is asked for.

    Raises `tarfile.TarError` if the tar is damaged or cut off.
    """
    watched = _WatchedStream(stream)
    with watched.reading_headers():
        archive = tarfile.TarFile(fileobj=watched)  # this reads the first member's headers
        header = archive.next()
    while header is not None:
        content = None
        if header.isfile():
            content = archive.extractfile(header)
        yield TarEntry(header.name, header.size, header.issparse(), content)
        _free_header(archive, header)
        with watched.reading_headers():
            header = archive.next()
    if watched.last_read != _END_MARK:
        raise tarfile.ReadError("The tar stops before its end mark.")


def _free_header(archive: tarfile.TarFile, header: tarfile.TarInfo) -> None:
    """Empties the fields that can be large, because `tarfile` keeps every header that it has read."""
    header.name = header.linkname = header.uname = header.gname = ""
    header.sparse = None
    header.pax_headers = {}
    archive.pax_headers = {}


class _WatchedStream(io.BufferedIOBase):
    """A stream that only seeks forward, remembers its last read, and limits the size of headers."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self.last_read = b""
        self._stream = stream
        self._position = 0
        self._header_bytes_left: int | None = None  # None while a member's content is being read

    @contextmanager
    def reading_headers(self) -> Iterator[None]:
        """Counts what is read inside the `with` block against the limit for one member's headers."""
        self._header_bytes_left = _MAX_HEADER_BYTES
        yield
        self._header_bytes_left = None

    def read(self, size: int | None = -1) -> bytes:
        if size is None or size < 0:
            raise tarfile.ReadError("A header gives a negative size.")
        if self._header_bytes_left is not None:
            self._header_bytes_left -= size
            if self._header_bytes_left < 0:
                raise tarfile.ReadError("A member's headers are too long.")
        self.last_read = self._stream.read(size)
        self._position += len(self.last_read)
        return self.last_read

    def tell(self) -> int:
        return self._position

    def seek(self, position: int, whence: int = io.SEEK_SET) -> int:
        if whence != io.SEEK_SET or position < self._position:
            raise tarfile.ReadError("A header points backward.")
        while self._position < position:
            skipped = self._stream.read(min(position - self._position, 64 * KB))
            if not skipped:
                raise tarfile.ReadError("The tar stops inside a member.")
            self._position += len(skipped)
        return self._position
