"""Walks zip, gzip and tar files as streams. No member's name is ever used as a path."""

import gzip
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
from typing import IO, NamedTuple

from analysis import tar
from analysis.limits import ARCHIVE_BYTES, ARCHIVE_MEMBERS, KB, MB
from analysis.results import Unreadable
from analysis.source import Source

_MAX_ZIP_IN_MEMORY = 8 * MB  # a larger one goes to a temporary file
_ZIP_ENTRY_SIGNATURE = b"PK\x01\x02"  # starts each entry of a zip's directory
_ZIP_ENCRYPTED_FLAG = 0x1
# 1_test (linux).txt
_NUMBERED_LOG = re.compile(r"-?\d+_(?P<name>.+)\.txt")
# What `gzip`, `tarfile` and `zipfile` raise for damaged or encrypted input.
_DAMAGE_ERRORS = (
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


class ArchiveTooLarge(Unreadable):
    """Stops the reading of the whole archive. Any other error stops only one member."""


@dataclass(slots=True)
class UnpackBudget:
    """How much more a file may unpack to, including the archives inside it."""

    bytes_left: int = ARCHIVE_BYTES
    members_left: int = ARCHIVE_MEMBERS

    def spend(self, *, size: int = 0, members: int = 0) -> None:
        """Counts unpacked bytes and members, and raises `ArchiveTooLarge` past either limit."""
        self.bytes_left -= size
        self.members_left -= members
        if self.bytes_left < 0:
            gigabytes = ARCHIVE_BYTES // (KB * MB)
            raise ArchiveTooLarge(f"The archive unpacks to more than the limit of {gigabytes} GB.")
        if self.members_left < 0:
            raise ArchiveTooLarge(f"The archive has more than the limit of {ARCHIVE_MEMBERS:,} members.")


class Member(NamedTuple):
    """A file inside an archive."""

    name: str
    open: Callable[[], Source]


def is_gzip(head: bytes) -> bool:
    return head.startswith(b"\x1f\x8b")


def is_archive(head: bytes) -> bool:
    """Returns whether a file that starts with these bytes is a zip or a tar."""
    return _is_zip(head) or _is_tar(head)


def _is_zip(head: bytes) -> bool:
    return head.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def _is_tar(head: bytes) -> bool:
    return head[257:263] in (b"ustar\0", b"ustar ")


def gunzip(source: Source, budget: UnpackBudget) -> Source:
    """Returns the file inside a gzip. Its bytes count against `budget` as they are read."""
    return _unpacked_source(gzip.GzipFile(fileobj=source.stream).read, budget)


def members(source: Source, budget: UnpackBudget) -> Iterator[Member]:
    """Yields the files in a zip or a tar. Each can be opened until the next is asked for."""
    with _damage_as_unreadable():
        if _is_zip(source.head):
            yield from _zip_members(source, budget)
        else:
            yield from _tar_members(source, budget)


def find_step_logs(names: Iterable[str]) -> set[str]:
    """Returns those of the names that only repeat a part of a job's log.

    GitHub's download of a run's logs has each job whole, in `1_test.txt`, and again step by step, in
    `test/3_Run pytest.txt` and `test/system.txt`.
    """
    paths = {name: PurePosixPath(name) for name in names}
    jobs = set()
    for path in paths.values():
        job_log = _NUMBERED_LOG.fullmatch(path.name)
        if job_log:
            jobs.add((path.parent, _letters_and_digits(job_log["name"])))

    step_logs = set()
    for name, path in paths.items():
        if path.name != "system.txt" and not _NUMBERED_LOG.fullmatch(path.name):
            continue
        folder = path.parent
        if folder.name and (folder.parent, _letters_and_digits(folder.name)) in jobs:
            step_logs.add(name)
    return step_logs


def _letters_and_digits(job_name: str) -> str:
    """Drops punctuation, because a job's file and its folder may spell forbidden characters differently."""
    return re.sub(r"[\W_]", "", job_name)


def _zip_members(source: Source, budget: UnpackBudget) -> Iterator[Member]:
    # A zip's directory is at its end, so it can't be read as a stream.
    with tempfile.SpooledTemporaryFile(_MAX_ZIP_IN_MEMORY) as copy:
        _copy_zip(source, copy)
        with zipfile.ZipFile(copy) as archive:
            entries = archive.infolist()
            # `zipfile` never gives more than an entry declares, so the total can be counted at once.
            budget.spend(size=sum(entry.file_size for entry in entries), members=len(entries))
            step_logs = find_step_logs(archive.namelist())
            for entry in entries:
                if not entry.filename.endswith("/") and entry.filename not in step_logs:
                    yield Member(entry.filename, partial(_open_zip_entry, archive, entry))


def _copy_zip(source: Source, copy: IO[bytes]) -> None:
    # `zipfile` loads every entry before it tells how many there are, so a vast number is caught here.
    # The count is rough, and so the limit is wide: it includes the entries of uncompressed inner zips.
    budget = UnpackBudget(members_left=10 * ARCHIVE_MEMBERS)
    while True:
        chunk = source.stream.read(MB)
        if not chunk:
            return
        budget.spend(size=len(chunk), members=chunk.count(_ZIP_ENTRY_SIGNATURE))
        copy.write(chunk)


def _open_zip_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Source:
    if entry.flag_bits & _ZIP_ENCRYPTED_FLAG:
        raise Unreadable("The file is encrypted. Zip it without a password.")
    # The other methods unpack without bound in a single read.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Unreadable("The file is compressed with an unusual method. Zip it with Deflate.")
    with _damage_as_unreadable():
        if entry.header_offset < 0:
            raise zipfile.BadZipFile
        return _unpacked_source(archive.open(entry).read, size=entry.file_size)


def _tar_members(source: Source, budget: UnpackBudget) -> Iterator[Member]:
    for entry in tar.read_entries(source.stream):
        if entry.is_sparse:  # only a sparse file holds more than the tar's own bytes
            budget.spend(size=entry.size)
        budget.spend(members=1)
        if entry.content is not None:
            yield Member(entry.name, partial(_unpacked_source, entry.content.read, size=entry.size))


def _unpacked_source(
    read: Callable[[int], bytes], budget: UnpackBudget | None = None, size: int = 0
) -> Source:
    """Wraps a library's `read`, so that damage raises `Unreadable` and the bytes count against `budget`."""

    def read_unpacked(length: int) -> bytes:
        with _damage_as_unreadable():
            chunk = read(length)
        if budget is not None:
            budget.spend(size=len(chunk))
        return chunk

    return Source(read_unpacked, size)


@contextmanager
def _damage_as_unreadable() -> Iterator[None]:
    try:
        yield
    except _DAMAGE_ERRORS as error:
        raise Unreadable("The archive is damaged or truncated.") from error
