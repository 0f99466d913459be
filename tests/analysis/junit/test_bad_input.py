import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.junit import decoding, errors, read_report
from analysis.limits import MB, REPORT_CASES, REPORT_DEPTH, REPORT_TAG_BYTES
from analysis.results import NotTestOutput, Unreadable

PASSES = '<testcase classname="a" name="b" time="1"/>\n' * 4


def report(text, label="UTF-8"):
    return (
        f'<?xml version="1.0" encoding="{label}"?>\n<testsuite name="shop">{PASSES}'
        f'<testcase name="total" time="1"><failure>{text}</failure></testcase></testsuite>'
    )


def read(content):
    return read_report(io.BytesIO(content.encode() if isinstance(content, str) else content))


@pytest.mark.parametrize(
    ("text", "label", "encoding"),
    [
        ("café €", "UTF-8", "utf-8-sig"),
        ("café €", "UTF-16", "utf-16"),
        ("café €", "UTF-8", "utf-16"),
        ("café €", "ISO-8859-1", "utf-8-sig"),
        ("café €", "UTF-8", "utf-32"),
        ("café €", "UTF-16", "utf-8"),
        ("café €", "no-such-thing", "utf-8"),
        ("café €", "zlib", "utf-8"),
        ("café", "ISO-8859-1", "latin-1"),
        ("café €", "windows-1252", "cp1252"),
        ("корзина", "windows-1251", "cp1251"),
        ("合計", "Shift_JIS", "shift_jis"),
    ],
)
def test_a_marked_or_declared_encoding_reads_the_same_as_utf8(text, label, encoding):
    assert read(report(text, label).encode(encoding)) == read(report(text))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-16-be"])
def test_an_undeclared_encoding_loses_only_what_is_not_ascii(encoding):
    assert read(report("café au lait").encode(encoding)) == read(report("caf\ufffd au lait"))


@given(st.integers(0x80, 0xFF))
def test_a_stray_byte_spoils_only_itself(byte):
    content = report("café ? €").encode().replace(b" ? ", b" " + bytes([byte]) + b" ")
    assert read(content) == read(report("café \ufffd €"))


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("a\x07b\0", "a␇b"),
        ("a&#7;b&#x0;", "a␇b"),
        ("&#xD83D;\uffff&#1114112;", "\ufffd" * 3),
        ("a&#10;b", "a\nb"),
    ],
)
def test_characters_that_xml_forbids_are_read(written, kept):
    assert read(report(written)).failures[0].text == kept


def test_padding_around_the_document_is_ignored():
    assert read(f"\n  {report('a')}\n\0\0\x1a") == read(report("a"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("size", [8, 9, 31, 150])
def test_where_the_chunks_end_does_not_matter(monkeypatch, size, encoding):
    content = report("é&#27;[31m€&amp;<![CDATA[]]]]>" * 9).encode(encoding)
    whole = read(content)
    monkeypatch.setattr(decoding, "_CHUNK_BYTES", size)
    assert read(content) == whole


def test_a_report_cut_off_anywhere_is_truncated():
    content = report("é<![CDATA[a]]>&amp;").encode()
    for length in range(1, len(content)):
        with pytest.raises(Unreadable, match="truncated") as caught:
            read(content[:length])
        assert not isinstance(caught.value, NotTestOutput)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('<!DOCTYPE coverage SYSTEM "coverage.dtd"><coverage/>', "a coverage report"),
        ("<!DOCTYPE html><html><br></html>", "a web page"),
        ("<test-run/>", "NUnit"),
        ("<feed/>", "<feed>"),
        ("<testsuites><suite><test/></suite></testsuites>", "no <testcase>"),
        ("all good", "not XML"),
    ],
)
def test_another_kind_of_file_is_named(content, message):
    with pytest.raises(NotTestOutput, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (" \n", "empty"),
        (report("a & b"), "broken XML at line 6"),
        (report("a") + report("b"), "its own file"),
        ('<!DOCTYPE testsuite [<!ENTITY a "b">]><testsuite name="&a;"/>', "DTD"),
        ('<!DOCTYPE testsuite SYSTEM "junit.dtd"><testsuite/>', "DTD"),
    ],
)
def test_a_broken_report_is_refused_with_the_cause(content, message):
    with pytest.raises(Unreadable, match=message):
        read(content)


def test_depth_is_limited():
    def nested(depth):
        return "<testsuite>" * depth + "</testsuite>" * depth

    assert read(nested(REPORT_DEPTH)).tests == []
    with pytest.raises(Unreadable, match="200 levels"):
        read(nested(REPORT_DEPTH + 1))


def test_cases_are_limited():
    with pytest.raises(Unreadable, match="1,000,000 test cases"):
        read(f"<testsuite>{PASSES * (REPORT_CASES // 4 + 1)}</testsuite>")


def test_a_tag_is_limited():
    with pytest.raises(Unreadable, match="A tag"):
        read(f'<testsuite name="{"a" * (REPORT_TAG_BYTES + MB)}"/>')


def test_size_is_limited(monkeypatch):
    monkeypatch.setattr(errors, "REPORT_BYTES", MB)
    with pytest.raises(Unreadable, match="limit of 1 MB"):
        read(report("a" * MB))


tags = st.sampled_from(
    ["testsuite", "testcase", "failure", "flakyError", "skipped", "system-out", "stackTrace"]
)
attributes = st.sampled_from(["", 'name="pytest"', 'name="a"', 'status="fail"', 'name="[build failed]"'])
trees = st.recursive(
    st.sampled_from(["", "text", PASSES]),
    lambda inner: st.builds("<{0} {1}>{2}</{0}>".format, tags, attributes, st.lists(inner).map("".join)),
)


@given(st.lists(trees))
def test_any_nesting_is_read_and_no_failed_case_goes_unreported(parts):
    content = f'<testsuite name="pytest">{"".join(parts)}</testsuite>'
    reading = read(content)
    assert sum(reading.cases) == content.count("<testcase")
    assert len(reading.tests) == len(reading.outcomes) == len(reading.seconds)
    assert not reading.cases.failed or any(not failure.passed_on_retry for failure in reading.failures)
