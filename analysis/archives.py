"""Walks zip, gzip and tar files as streams. No member's name is ever used as a path."""

import gzip
import hashlib
import io
import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import IO, Any, NamedTuple

from analysis import tar
from analysis.limits import ARCHIVE_BYTES, ARCHIVE_MEMBERS, KB, MB
from analysis.results import Unreadable

_HEAD_BYTES = 4 * KB
_SPOOLED_IN_MEMORY = 8 * MB
_ZIP_ENTRY = b"PK\x01\x02"
_JOB_FILE = re.compile(r"-?\d+_(.+)\.txt")
# What the three libraries raise for damaged or encrypted input.
_DAMAGE = (
    EOFError,
    gzip.BadGzipFile,
    IndexError,  # from `tarfile`, when the map of a sparse file is cut off
    NotImplementedError,
    RecursionError,
    tarfile.TarError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)


class PastLimit(Unreadable):
    """Ends the whole archive, where any other error ends one member."""


@dataclass(slots=True)
class Allowance:
    """What a file may still unpack to, the archives inside it included."""

    bytes_left: int = ARCHIVE_BYTES
    members_left: int = ARCHIVE_MEMBERS

    def spend(self, *, size: int = 0, members: int = 0) -> None:
        self.bytes_left -= size
        self.members_left -= members
        if self.bytes_left < 0:
            raise PastLimit(f"The archive unpacks to more than the limit of {ARCHIVE_BYTES // KB // MB} GB.")
        if self.members_left < 0:
            raise PastLimit(f"The archive has more than the limit of {ARCHIVE_MEMBERS:,} members.")


class _Hashing(io.RawIOBase):
    def __init__(self, head: bytes, read: Callable[[int], bytes]) -> None:
        self.hash = hashlib.sha256()
        self._head, self._read = head, read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = len(buffer)
        chunk, self._head = self._head[:size] or self._read(size), self._head[size:]
        self.hash.update(chunk)
        buffer[: len(chunk)] = chunk
        return len(chunk)


class Source:
    """A file's bytes, read once and in order, with a look at how they start."""

    def __init__(self, read: Callable[[int], bytes], size: int = 0) -> None:
        self.size = size  # 0 unless it is known beforehand
        self.head = b""
        while len(self.head) < _HEAD_BYTES and (chunk := read(_HEAD_BYTES - len(self.head))):
            self.head += chunk
        self._raw = _Hashing(self.head, read)
        self.stream = io.BufferedReader(self._raw)

    @property
    def digest(self) -> str:
        """Of what has been read so far."""
        return self._raw.hash.hexdigest()

    def drain(self) -> None:
        while self.stream.read(64 * KB):
            pass


class Member(NamedTuple):
    name: str
    open: Callable[[], Source]


def is_gzip(head: bytes) -> bool:
    return head.startswith(b"\x1f\x8b")


def is_archive(head: bytes) -> bool:
    return _is_zip(head) or head[257:263] in (b"ustar\0", b"ustar ")


def gunzip(source: Source, allowance: Allowance) -> Source:
    return _unpacked(gzip.GzipFile(fileobj=source.stream).read, allowance)


def members(source: Source, allowance: Allowance) -> Iterator[Member]:
    """The files in a zip or a tar. Each can be opened until the next is asked for."""
    with _damage_explained():
        yield from (_zip_members if _is_zip(source.head) else _tar_members)(source, allowance)


def step_files(names: Iterable[str]) -> set[str]:
    """In GitHub's download of a run's logs, the files that say again what `1_job.txt` says."""
    paths = {name: PurePosixPath(name) for name in names}
    jobs = {
        (path.parent, _letters(job[1])) for path in paths.values() if (job := _JOB_FILE.fullmatch(path.name))
    }
    return {
        name
        for name, path in paths.items()
        if (path.name == "system.txt" or _JOB_FILE.fullmatch(path.name))
        and (path.parent.parent, _letters(path.parent.name)) in jobs
        and path.parent.name
    }


def _letters(job: str) -> str:
    """A job's file and its folder may differ in how they spell characters that paths forbid."""
    return re.sub(r"[\W_]", "", job)


def _is_zip(head: bytes) -> bool:
    return head.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def _zip_members(source: Source, allowance: Allowance) -> Iterator[Member]:
    # A zip's directory is at its end, so it can't be read as a stream.
    with tempfile.SpooledTemporaryFile(_SPOOLED_IN_MEMORY) as spool:
        _spool(source, spool)
        with zipfile.ZipFile(spool) as archive:
            entries = archive.infolist()
            # `zipfile` never gives more than an entry declares, so the whole can be paid for up front.
            allowance.spend(size=sum(entry.file_size for entry in entries), members=len(entries))
            repeated = step_files(entry.filename for entry in entries)
            for entry in entries:
                if not entry.filename.endswith("/") and entry.filename not in repeated:
                    yield Member(entry.filename, partial(_open_zip_entry, archive, entry))


def _spool(source: Source, spool: IO[bytes]) -> None:
    # `zipfile` loads every entry before it tells how many there are, so a vast number is caught here.
    # The count is rough: it takes in the entries of stored inner archives.
    rough = Allowance(members_left=10 * ARCHIVE_MEMBERS)
    while chunk := source.stream.read(MB):
        rough.spend(size=len(chunk), members=chunk.count(_ZIP_ENTRY))
        spool.write(chunk)


def _open_zip_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Source:
    if entry.flag_bits & 1:
        raise Unreadable("The file is encrypted. Zip it without a password.")
    # The other methods unpack without bound in a single read.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Unreadable("The file is compressed with an unusual method. Zip it with Deflate.")
    with _damage_explained():
        if entry.header_offset < 0:
            raise zipfile.BadZipFile
        return _unpacked(archive.open(entry).read, size=entry.file_size)


def _tar_members(source: Source, allowance: Allowance) -> Iterator[Member]:
    for entry in tar.read_entries(source.stream):
        # Only a sparse file holds more than the tar's own bytes.
        allowance.spend(size=entry.size if entry.is_sparse else 0, members=1)
        if entry.content is not None:
            yield Member(entry.name, partial(_unpacked, entry.content.read, size=entry.size))


def _unpacked(read: Callable[[int], bytes], allowance: Allowance | None = None, size: int = 0) -> Source:
    def read_unpacked(length: int) -> bytes:
        with _damage_explained():
            chunk = read(length)
        if allowance:
            allowance.spend(size=len(chunk))
        return chunk

    return Source(read_unpacked, size)


@contextmanager
def _damage_explained() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise Unreadable("The archive is damaged or truncated.") from error
