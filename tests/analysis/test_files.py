import gzip
import hashlib
import io
import random
import tarfile
import tracemalloc
import zipfile
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis import files
from analysis.archives import UnpackBudget
from analysis.files import read_file, walk
from analysis.limits import LOG_BYTES, MB, REPORT_BYTES
from analysis.results import Cases

REPORT = b'<testsuite name="shop"><testcase name="a"/><testcase name="b"><failure/></testcase></testsuite>'
LOG = (
    b"2026-01-06T08:12:35.0000000Z ##[group]Run make\n"
    b"2026-01-06T08:12:35.0000000Z ##[endgroup]\n"
    b"2026-01-06T08:12:36.0000000Z cp: No space left on device\n"
    b"2026-01-06T08:12:37.0000000Z ##[error]Process completed with exit code 1.\n"
)
JUNK = random.Random(1).randbytes(5000)


class Trickle:
    """Like a download: it can't seek, and gives less than was asked for."""

    def __init__(self, content):
        self._stream = io.BytesIO(content)

    def read(self, size):
        return self._stream.read(min(size, 100))


def zipped(members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return buffer.getvalue()


def tarred(members, **options):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", **options) as archive:
        for name, content in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    return buffer.getvalue()


def read(content, name="upload", **options):
    return list(read_file(name, Trickle(content), **options))


def errors(results):
    return {result.name: result.error and str(result.error) for result in results}


WRAPPERS = {
    "bare": lambda content: content,
    "gzip": partial(gzip.compress, mtime=0),
    "zip": lambda content: zipped({"a": content}),
    "zip in zip": lambda content: zipped({"inner": zipped({"a": content})}),
    "gzip in zip": lambda content: zipped({"a.gz": gzip.compress(content, mtime=0)}),
    "tar": lambda content: tarred({"long" * 40: content}),
    "tar.gz": lambda content: gzip.compress(tarred({"a": content}), mtime=0),
}


@pytest.mark.parametrize("content", [REPORT, LOG], ids=["report", "log"])
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_file_is_the_same_however_it_is_packed(wrapper, content):
    (result,) = read(WRAPPERS[wrapper](content))
    assert result.digest == hashlib.sha256(content).hexdigest()
    assert len(result.reading.failures) == 1
    assert (result.reading.log is None) == (content is REPORT)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_the_content_tells_a_report_from_a_log(encoding):
    (report,) = read(REPORT.decode().encode(encoding), "results.txt")
    assert report.reading.cases == Cases(passed=1, failed=1)
    (log,) = read(b"<frozen runpy>:128: RuntimeWarning\n" + LOG)
    assert log.reading.log.red


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.log", b"", "empty"),
        ("a.xml", b"", "empty"),
        ("a.log", JUNK, "binary"),
        ("a.log", bytes(5000), "binary"),
        ("a.xml", b"Not Found", "not XML"),
        ("a.xz", b"\xfd7zXZ\0", "Use zip or gzip"),
        ("a.zip", zipped({"a.xml": REPORT})[:-30], "damaged or truncated"),
        ("a.gz", gzip.compress(REPORT)[:-5], "damaged or truncated"),
        ("a.zip", zipped({"a.png": JUNK}), "no report and no log"),
        ("a.zip", zipped({"a.xml": REPORT}, zipfile.ZIP_BZIP2), "Deflate"),
        ("a.zip", zipped({"b.zip": zipped({"c.zip": zipped({"a.xml": REPORT})})}), "nested deeper"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_says_why(name, content, message):
    (result,) = read(content, name)
    assert result.reading is None
    assert message in str(result.error)


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_an_archive_gives_its_test_output_and_its_broken_reports(pack):
    members = {
        "cut.xml": REPORT[:-5],
        "empty.xml": b"",
        "coverage.xml": b'<?xml version="1.0"?><coverage/>',
        "icon.svg": b'<?xml version="1.0"?><!DOCTYPE svg SYSTEM "svg.dtd"><svg/>',
        "broken.xml": b"<config a=b>",
        "screenshot.png": JUNK,
        "notes.txt": b"All was well.\n",
        "sample.py": LOG,
        "shop.jar": zipped({"fixture.xml": REPORT}),
        "__MACOSX/._junit.xml": JUNK,
        "../junit.xml": REPORT,
        "job.log": LOG,
    }
    assert errors(read(pack(members))) == {
        "upload/cut.xml": "The report is truncated. Was the runner stopped while it wrote it?",
        "upload/empty.xml": "The report is empty.",
        "upload/../junit.xml": None,
        "upload/job.log": None,
    }


def test_a_tar_cut_off_between_members_is_not_taken_for_whole():
    whole, cut = read(tarred({"a.xml": REPORT, "b.xml": REPORT})[:1024])
    assert whole.reading
    assert "truncated" in str(cut.error)


TAR_FORMATS = {"pax": tarfile.PAX_FORMAT, "gnu": tarfile.GNU_FORMAT}


@pytest.mark.parametrize("tar_format", TAR_FORMATS)
def test_a_tar_cut_off_anywhere_before_its_end_mark_is_not_taken_for_whole(tar_format):
    # A header and a block of content, then the same after two blocks that hold the long name.
    content = tarred({"a.xml": REPORT, "long" * 40: REPORT}, format=TAR_FORMATS[tar_format])
    end_mark = 6 * tarfile.BLOCKSIZE
    for length in range(tarfile.BLOCKSIZE, end_mark + tarfile.BLOCKSIZE, 64):
        assert "truncated" in str(read(content[:length])[-1].error), length
    assert [result.error for result in read(content[: end_mark + tarfile.BLOCKSIZE])] == [None, None]


def test_a_tar_with_a_damaged_header_is_not_taken_for_whole():
    content = tarred({"a.xml": REPORT, "b.xml": REPORT}).replace(b"b.xml", b"c.xml")
    whole, damaged = read(content)
    assert whole.reading
    assert "damaged" in str(damaged.error)


def read_with_peak_memory(content):
    tracemalloc.start()
    try:
        results = list(read_file("upload", io.BytesIO(content)))
        return results, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("tar_format", TAR_FORMATS)
def test_a_huge_tar_header_is_refused_unread(tar_format):
    content = tarred({"a.xml": REPORT, "b" * 10 * MB: REPORT}, format=TAR_FORMATS[tar_format])
    (whole, refused), peak = read_with_peak_memory(gzip.compress(content))
    assert whole.reading
    assert "damaged" in str(refused.error)
    assert peak < 5 * MB


def test_the_headers_of_earlier_tar_members_are_not_kept():
    members = {f"{number}{'x' * 7000}.jar": b"" for number in range(1000)}
    attributes = {f"k{number}": "" for number in range(200)}
    content = tarred(members | {"a.xml": REPORT}, pax_headers=attributes)
    (result,), peak = read_with_peak_memory(content)
    assert result.reading
    assert peak < 5 * MB


def test_reports_only_passes_over_all_else():
    assert errors(read(zipped({"a.log": LOG, "a.xml": REPORT}), reports_only=True)) == {"upload/a.xml": None}
    assert errors(read(REPORT, reports_only=True)) == {"upload": None}
    assert read(LOG, reports_only=True) == read(b"<coverage/>", reports_only=True) == []


def test_a_runs_logs_are_read_once_a_job():
    members = {
        "0_test (a_b).txt": LOG,
        "test (ab)/system.txt": LOG,
        "test (ab)/3_Run.txt": LOG,
        "x/1_a.txt": LOG,
    }
    assert list(errors(read(zipped(members)))) == ["upload/0_test (a_b).txt", "upload/x/1_a.txt"]


@pytest.mark.parametrize("wrapper", ["gzip", "zip", "zip in zip", "gzip in zip", "tar.gz"])
def test_unpacked_size_is_limited(monkeypatch, wrapper):
    monkeypatch.setattr(files, "UnpackBudget", partial(UnpackBudget, bytes_left=MB))
    (result,) = read(WRAPPERS[wrapper](REPORT + b" " * MB))
    assert "unpacks to more than" in str(result.error)


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_members_are_limited_over_all_the_archives_in_a_file(monkeypatch, pack):
    monkeypatch.setattr(files, "UnpackBudget", partial(UnpackBudget, members_left=5))
    inner = pack({"a": REPORT, "b": REPORT})
    *sound, refused = read(pack({"1": inner, "2": inner}))
    assert sound[0].reading
    assert (refused.name, "members" in str(refused.error)) == ("upload", True)


@pytest.mark.parametrize(
    ("content", "limit"), [(REPORT, REPORT_BYTES), (LOG * 20, LOG_BYTES)], ids=["report", "log"]
)
def test_a_file_known_to_be_too_large_is_refused_unread(tmp_path, content, limit):
    with (tmp_path / "large").open("w+b") as file:
        file.write(content)
        file.truncate(limit + 1)
        file.seek(0)
        (result,) = read_file("large", file)
        assert f"{limit // MB} MB" in str(result.error)
        assert file.tell() < MB


@given(
    st.sampled_from(list(WRAPPERS)), st.lists(st.tuples(st.integers(0, 700), st.integers(0, 255)), max_size=5)
)
def test_damage_gives_results_and_never_an_exception(wrapper, changes):
    content = bytearray(WRAPPERS[wrapper](REPORT))
    for position, byte in changes:
        content[position % len(content)] = byte
    results = read(bytes(content))
    assert results
    assert all((result.reading is None) != (result.error is None) for result in results)


def test_a_folder_is_walked_in_order_without_litter(tmp_path):
    for name in (
        "b.xml",
        "a/z.xml",
        ".git/HEAD",
        ".DS_Store",
        "__MACOSX/b.xml",
        "1_lint.txt",
        "lint/2_Run.txt",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    found = [path.relative_to(tmp_path).as_posix() for path in walk([tmp_path, tmp_path / ".DS_Store"])]
    assert found == ["1_lint.txt", "a/z.xml", "b.xml", ".DS_Store"]
