"""Finds the reports and logs in whatever file it is given. See docs/reference/reports.md."""

import codecs
import hashlib
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import BinaryIO, NamedTuple

from analysis import archives
from analysis.archives import ArchiveTooLarge, UnpackBudget
from analysis.file_retries import mark_retries
from analysis.junit import read_report
from analysis.junit.errors import check_size
from analysis.limits import ARCHIVE_DEPTH, LOG_BYTES, MB
from analysis.logs import read_jobs
from analysis.redaction import redact
from analysis.results import NotTestOutput, ParsedFile, Unreadable
from analysis.source import Source
from analysis.text import decode_chunks
from analysis.wording import printable

_BINARY_MESSAGE = "This is a binary file, not a report or a log."
_MAX_FILE_NAME = 500
# <?xml version="1.0"?>, <testsuites>
_XML_START = re.compile(r"<(?:\?xml|!--|!DOCTYPE|testsuite|html|coverage)", re.IGNORECASE)
_REPORT_TAG = re.compile(r"<test(?:suite|case)")
_ANY_TAG = re.compile(r"<\w[\w:.-]*+[\s/>]")
# Without those that logs often have: NUL, the bell, backspace, white space and the escape character.
_CONTROL_CHARACTER = re.compile("[\x01-\x06\x0e-\x1a\x1c-\x1f]")
_UNSUPPORTED_FORMATS = {
    b"\xfd7zXZ": "xz",
    b"(\xb5/\xfd": "Zstandard",
    b"7z\xbc\xaf": "7-Zip",
    b"BZh9": "bzip2",
    b"Rar!\x1a": "RAR",
}
# 2026-01-06T08:12:35.0000000Z Current runner version: '2.330.0'
_GITHUB_LOG_LINE = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{7}Z ")
# A line of dashes, then "Test set: shop.CartTest". Surefire writes it beside a report that says the same.
_SUREFIRE_SUMMARY = re.compile(r"-{20,}\s+Test set: ")
# Inside an archive or a folder, these are never logs, whatever traces they quote.
_SOURCE_OR_DATA_SUFFIX = re.compile(
    r"\.(?:[cm]?[jt]sx?|c|cc|cpp|cs|css|csv|go|h|java|json|jsonl|kt|md|php|py|rb|rs|rst|ya?ml)"
)
# Zip files that hold a program.
_PACKAGE_SUFFIXES = frozenset({".aab", ".aar", ".apk", ".ipa", ".jar", ".nupkg", ".war", ".whl"})

_Jobs = list[tuple[str, ParsedFile]]  # each with its name, which only `gh run view --log` gives


class FileResult(NamedTuple):
    """One report or log: either what was read in it, or the error that says why nothing was."""

    name: str  # inside an archive, such as "results.zip/unit/junit.xml"
    digest: str  # SHA-256 of the unpacked bytes; after an error, of those that were read
    reading: ParsedFile | None
    error: Unreadable | None
    job: str = ""  # set only for the parts of a log that holds several jobs


def read_file(
    name: str, stream: BinaryIO, *, reports_only: bool = False, in_folder: bool = False
) -> Iterator[FileResult]:
    """Yields a result for each report and log in the stream, which is read once and need not be seekable.

    By default there is at least one result, if only to say that nothing was found. `reports_only`
    skips everything but reports. `in_folder` is for a file that the user didn't name, and skips it if
    it isn't test output, as happens inside an archive. With either there may be no result.
    """
    name = _safe_name(name)
    reader = _FileReader(UnpackBudget(), reports_only, in_folder)
    open_source = partial(Source, stream.read, _size_on_disk(stream))
    found_any = False
    for result in reader.read(name, open_source, depth=0):
        found_any = True
        yield result
    if not (found_any or reports_only or in_folder):
        yield FileResult(name, "", None, NotTestOutput("The archive holds no report and no log."))


def link_retries(results: Iterable[FileResult]) -> None:
    """Marks the failures that another of these files ran again. Give it all that was sent for one job."""
    mark_retries((result.name, result.reading) for result in results if result.reading and not result.job)


def walk(paths: Iterable[Path]) -> Iterator[Path]:
    """Yields the given files, and the files in the given folders, sorted and without hidden ones."""
    for path in paths:
        if path.is_dir():
            yield from _walk_folder(path)
        else:
            yield path


def _walk_folder(root: Path) -> Iterator[Path]:
    files = []
    for folder, folder_names, file_names in os.walk(root):
        # Changing the list in place keeps `os.walk` out of hidden folders.
        folder_names[:] = [name for name in folder_names if not _is_hidden(name)]
        for name in file_names:
            if not _is_hidden(name):
                files.append(Path(folder, name))
    step_logs = archives.find_step_logs(file.as_posix() for file in files)
    for file in sorted(files):
        if file.is_file() and file.as_posix() not in step_logs:
            yield file


@dataclass(frozen=True, slots=True)
class _FileReader:
    """Reads one file, and the files inside it if it is an archive."""

    budget: UnpackBudget
    reports_only: bool
    in_folder: bool

    def read(self, name: str, open_source: Callable[[], Source], depth: int) -> Iterator[FileResult]:
        """Yields the results of a file. `depth` counts the zips and tars around it, but not gzips."""
        is_member = depth > 0 or self.in_folder
        source = None
        try:
            source = open_source()
            for _ in range(ARCHIVE_DEPTH):
                if archives.is_gzip(source.head):
                    source = archives.gunzip(source, self.budget)
            if archives.is_archive(source.head) or archives.is_gzip(source.head):
                yield from self._read_archive(name, source, depth)
            else:
                jobs = self._read_report_or_log(name, source, is_member=is_member)
                source.drain()
                yield from _results_of_jobs(name, source.digest, jobs)
        except Unreadable as error:
            if isinstance(error, ArchiveTooLarge) and depth > 0:
                raise  # the outermost archive reports it
            if isinstance(error, NotTestOutput) and (is_member or self.reports_only):
                return
            digest = source.digest if source else ""
            # A copy has no traceback, which would keep all that was read so far in memory.
            error_copy = type(error)(str(error))
            yield FileResult(name, digest, None, error_copy)

    def _read_archive(self, name: str, source: Source, depth: int) -> Iterator[FileResult]:
        if depth >= ARCHIVE_DEPTH or archives.is_gzip(source.head):
            raise Unreadable("The archive is nested deeper than the limit of one inside another.")
        for member in archives.members(source, self.budget):
            path = PurePosixPath(member.name.replace("\\", "/"))
            is_macos_metadata = "__MACOSX" in path.parts or path.name.startswith("._")
            if is_macos_metadata or path.suffix.lower() in _PACKAGE_SUFFIXES:
                continue
            yield from self.read(f"{name}/{_safe_name(str(path))}", member.open, depth + 1)

    def _read_report_or_log(self, name: str, source: Source, *, is_member: bool) -> _Jobs:
        """Reads a file that is no archive. `is_member` means that it was found in an archive or a folder."""
        suffix = PurePosixPath(name.lower().removesuffix(".gz")).suffix
        head_with_nuls = "".join(decode_chunks([source.head])).lstrip("\ufeff\0 \t\r\n")
        head = head_with_nuls.replace("\0", "")  # as the readers will see it
        if suffix == ".xml" or _XML_START.match(head):
            return [("", _read_xml(source, head, is_member=is_member))]

        if self.reports_only:
            raise NotTestOutput
        if is_member and (_SOURCE_OR_DATA_SUFFIX.fullmatch(suffix) or _SUREFIRE_SUMMARY.match(head)):
            raise NotTestOutput
        _check_is_text(source, head_with_nuls)
        if source.size > LOG_BYTES:
            raise Unreadable(f"The log is larger than the limit of {LOG_BYTES // MB} MB.")
        jobs = read_jobs(source.stream)
        job, log = jobs[0]
        looks_like_a_log = job or log.tests or log.failures or _GITHUB_LOG_LINE.match(head)
        if is_member and not looks_like_a_log:
            raise NotTestOutput
        return jobs


def _results_of_jobs(name: str, digest: str, jobs: _Jobs) -> Iterator[FileResult]:
    """Yields a file's result or, for the log of a whole run, one for each job."""
    if len(jobs) == 1:
        yield FileResult(name, digest, jobs[0][1], None)
        return
    for number, (job, log) in enumerate(jobs):
        # The job's name is redacted when it is stored, in a way that keeps the legs of a matrix apart.
        job_name = printable(job[:_MAX_FILE_NAME], replacement="\ufffd")
        part_digest = hashlib.sha256(f"{digest} {number}".encode()).hexdigest()
        yield FileResult(f"{name}/{_safe_name(job_name)}", part_digest, log, None, job_name)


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


def _check_is_text(source: Source, head: str) -> None:
    """Raises `NotTestOutput` if the file is empty or binary. `head` is how it starts, decoded."""
    for signature, format_name in _UNSUPPORTED_FORMATS.items():
        if source.head.startswith(signature):
            raise NotTestOutput(f"The file is compressed with {format_name}. Use zip or gzip.")
    if not source.head.strip(codecs.BOM_UTF8 + b" \t\r\n") and not head:
        raise NotTestOutput("The file is empty.")
    if not head or head.startswith("%PDF-"):
        raise NotTestOutput(_BINARY_MESSAGE)
    # A log may hold a few control characters, and one in a legacy encoding has many invalid bytes.
    # Only a binary file has many of both.
    control_characters = len(_CONTROL_CHARACTER.findall(head))
    non_text_characters = control_characters + head.count("\0") + head.count("\ufffd")
    if control_characters > len(head) / 100 and non_text_characters > len(head) / 5:
        raise NotTestOutput(_BINARY_MESSAGE)


def _size_on_disk(stream: BinaryIO) -> int:
    """Returns the size of a file on disk, or 0 for other streams, whose size is known only at their end."""
    if isinstance(getattr(stream, "raw", None), io.FileIO):
        return os.fstat(stream.fileno()).st_size
    return 0


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _safe_name(name: str) -> str:
    """Returns the end of a file's name, without secrets or unprintable characters."""
    redacted = redact(name.replace("\0", "\ufffd"))
    return printable(redacted[-_MAX_FILE_NAME:], replacement="\ufffd")
