"""Finds the reports and logs in whatever file it is given. See docs/reports.md."""

import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import BinaryIO, NamedTuple

from analysis import archives
from analysis.archives import Allowance, PastLimit, Source
from analysis.junit import read_report
from analysis.junit.refusals import check_size
from analysis.limits import ARCHIVE_DEPTH, LOG_BYTES, MB
from analysis.logs import read_log
from analysis.redaction import redact
from analysis.results import NotTestOutput, ParsedFile, Unreadable
from analysis.text import decode_chunks

_BINARY = "This is a binary file, not a report or a log."
_XML = re.compile(r"<(?:\?xml|!--|!DOCTYPE|testsuite|html|coverage)", re.IGNORECASE)
_REPORT_TAG = re.compile(r"<test(?:suite|case)")
_ANY_TAG = re.compile(r"<\w[\w:.-]*+[\s/>]")
_CONTROL = re.compile("[\x01-\x06\x0e-\x1a\x1c-\x1f]")
_OTHER_FORMATS = {
    b"\xfd7zXZ": "xz",
    b"(\xb5/\xfd": "Zstandard",
    b"7z\xbc\xaf": "7-Zip",
    b"BZh9": "bzip2",
    b"Rar!\x1a": "RAR",
}
_GITHUB_LINE = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{7}Z ")
_SUREFIRE_SUMMARY = re.compile(r"-{20,}\s+Test set: ")  # written beside each report, and saying the same
# Inside an archive, these are never logs, whatever traces they quote.
_NOT_LOGS = re.compile(
    r"\.(?:[cm]?[jt]sx?|c|cc|cpp|cs|css|csv|go|h|java|json|jsonl|kt|md|php|py|rb|rs|rst|ya?ml)"
)
# Zip files that hold a program.
_PACKAGES = frozenset({".aab", ".aar", ".apk", ".ipa", ".jar", ".nupkg", ".war", ".whl"})


class FileResult(NamedTuple):
    """One report or log: either its reading or why there is none."""

    name: str  # inside an archive, such as "results.zip/unit/junit.xml"
    digest: str  # SHA-256 of the unpacked bytes; after an error, of those that were read
    reading: ParsedFile | None
    error: Unreadable | None


def read_file(
    name: str, stream: BinaryIO, *, reports_only: bool = False, in_folder: bool = False
) -> Iterator[FileResult]:
    """A result for each report and log in the stream, which is read once and need not be seekable.

    There is at least one, if only to say that nothing was found. With `reports_only` there may be
    none: all but reports is passed over. Likewise with `in_folder`, for a file that nobody named: as
    in an archive, what isn't test output is passed over.
    """
    found = False
    walker = _Walker(Allowance(), reports_only, in_folder)
    for result in walker.read(_printable(name), partial(Source, stream.read, _size(stream)), depth=0):
        found = True
        yield result
    if not (found or reports_only or in_folder):
        yield FileResult(_printable(name), "", None, NotTestOutput("The archive holds no report and no log."))


def walk(paths: Iterable[Path]) -> Iterator[Path]:
    """The files given, and those in the folders given, sorted and without hidden ones."""
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        found = []
        for folder, folders, files in os.walk(path):
            folders[:] = [name for name in folders if not _is_hidden(name)]
            found += [Path(folder, name) for name in files if not _is_hidden(name)]
        repeated = archives.step_files(file.as_posix() for file in found)
        yield from (file for file in sorted(found) if file.is_file() and file.as_posix() not in repeated)


@dataclass(frozen=True, slots=True)
class _Walker:
    allowance: Allowance
    reports_only: bool
    in_folder: bool

    def read(self, name: str, open_source: Callable[[], Source], depth: int) -> Iterator[FileResult]:
        """`depth` counts the archives around the file. Gzip holds one file, so it counts as none."""
        source, is_member = None, depth > 0 or self.in_folder
        try:
            source = open_source()
            for _ in range(ARCHIVE_DEPTH):
                if archives.is_gzip(source.head):
                    source = archives.gunzip(source, self.allowance)
            if archives.is_archive(source.head) or archives.is_gzip(source.head):
                yield from self._read_archive(name, source, depth)
            else:
                reading = self._read_plain(name, source, is_member=is_member)
                source.drain()
                yield FileResult(name, source.digest, reading, None)
        except Unreadable as error:
            if depth and isinstance(error, PastLimit):
                raise
            if not (isinstance(error, NotTestOutput) and (is_member or self.reports_only)):
                # The traceback would keep all that was read so far in memory.
                yield FileResult(name, source.digest if source else "", None, type(error)(str(error)))

    def _read_archive(self, name: str, source: Source, depth: int) -> Iterator[FileResult]:
        if depth >= ARCHIVE_DEPTH or archives.is_gzip(source.head):
            raise Unreadable("The archive is nested deeper than the limit of one inside another.")
        for member in archives.members(source, self.allowance):
            path = PurePosixPath(member.name.replace("\\", "/"))
            is_litter = "__MACOSX" in path.parts or path.name.startswith("._")
            if not is_litter and path.suffix.lower() not in _PACKAGES:
                yield from self.read(f"{name}/{_printable(str(path))}", member.open, depth + 1)

    def _read_plain(self, name: str, source: Source, *, is_member: bool) -> ParsedFile:
        suffix = PurePosixPath(name.lower().removesuffix(".gz")).suffix
        head = "".join(decode_chunks([source.head])).lstrip("\ufeff\0 \t\r\n")
        text = head.replace("\0", "")  # as the readers will see it
        if suffix == ".xml" or _XML.match(text):
            return _read_xml(source, text, is_member=is_member)
        if self.reports_only or (
            is_member and (_NOT_LOGS.fullmatch(suffix) or _SUREFIRE_SUMMARY.match(text))
        ):
            raise NotTestOutput
        _refuse_unless_text(source, head)
        if source.size > LOG_BYTES:
            raise Unreadable(f"The log is larger than the limit of {LOG_BYTES // MB} MB.")
        reading = read_log(source.stream)
        if is_member and not (reading.tests or reading.failures or _GITHUB_LINE.match(text)):
            raise NotTestOutput
        return reading


def _read_xml(source: Source, head: str, *, is_member: bool) -> ParsedFile:
    is_report = _REPORT_TAG.search(head)
    if is_report:
        check_size(source.size)
    try:
        return read_report(source.stream)
    except Unreadable as error:
        # Broken XML of another kind is no loss, but a file that ends before its root may be a report.
        if is_member and not is_report and _ANY_TAG.search(head):
            raise NotTestOutput from error
        raise


def _refuse_unless_text(source: Source, head: str) -> None:
    for magic, name in _OTHER_FORMATS.items():
        if source.head.startswith(magic):
            raise NotTestOutput(f"The file is compressed with {name}. Use zip or gzip.")
    if not head:
        raise NotTestOutput(
            "The file is empty." if not source.head.strip(b"\xef\xbb\xbf \t\r\n") else _BINARY
        )
    # A log may hold a few of each, and one in a legacy encoding has many bytes that aren't UTF-8.
    controls = len(_CONTROL.findall(head))
    odd = controls + head.count("\0") + head.count("\ufffd")
    if head.startswith("%PDF-") or (controls > len(head) / 100 and odd > len(head) / 5):
        raise NotTestOutput(_BINARY)


def _size(stream: BinaryIO) -> int:
    """The size of a file on disk. 0 for other streams, which tell theirs only by ending."""
    is_on_disk = isinstance(getattr(stream, "raw", None), io.FileIO)
    return os.fstat(stream.fileno()).st_size if is_on_disk else 0


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _printable(name: str) -> str:
    name = redact(name.replace("\0", "\ufffd"))[-500:]
    return "".join(character if character.isprintable() else "\ufffd" for character in name)
