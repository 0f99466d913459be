"""Why a file is not read as a report, in words for whoever sent it."""

from xml.parsers import expat

from analysis.limits import MB, REPORT_BYTES, REPORT_CASES, REPORT_DEPTH, REPORT_TAG_BYTES
from analysis.results import NotTestOutput, Unreadable

# What is often found beside a report, by its root element.
_OTHER_DOCUMENTS = {
    "assemblies": "an xUnit.net result file",
    "checkstyle": "a Checkstyle report",
    "coverage": "a coverage report",
    "CoverageSession": "a coverage report",
    "html": "a web page",
    "project": "a build file",
    "report": "a coverage report",
    "test-results": "an NUnit result file",
    "test-run": "an NUnit result file",
    "testng-results": "TestNG's own result file",
    "TestRun": "a TRX result file",
}
_ENDED_EARLY = frozenset(
    expat.errors.codes[error]
    for error in (
        expat.errors.XML_ERROR_NO_ELEMENTS,
        expat.errors.XML_ERROR_PARTIAL_CHAR,
        expat.errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
        expat.errors.XML_ERROR_UNCLOSED_TOKEN,
    )
)


def check_size(size: int) -> None:
    if size > REPORT_BYTES:
        raise Unreadable(f"The report is larger than the limit of {REPORT_BYTES // MB} MB.")


def check_cases(cases: int) -> None:
    if cases > REPORT_CASES:
        raise Unreadable(f"The report has more than the limit of {REPORT_CASES:,} test cases.")


def check_depth(depth: int) -> None:
    if depth > REPORT_DEPTH:
        raise Unreadable(f"The report is nested deeper than the limit of {REPORT_DEPTH} levels.")


def check_tag(size: int) -> None:
    if size > REPORT_TAG_BYTES:
        raise Unreadable(f"A tag in the report is longer than the limit of {REPORT_TAG_BYTES // MB} MB.")


def check_doctype(root: str, system_id: str | None, _: str | None, has_subset: bool) -> None:
    if root in _OTHER_DOCUMENTS:
        raise other_document(root)
    if system_id or has_subset:
        raise Unreadable("The report has a DTD. Entities and external DTDs are not read.")


def other_document(root: str) -> NotTestOutput:
    if kind := _OTHER_DOCUMENTS.get(root):
        return NotTestOutput(f"This is {kind}, not a JUnit report.")
    return NotTestOutput(f"This is not a JUnit report: its root is <{root[:40]}>, not <testsuite(s)>.")


def broken_xml(error: expat.ExpatError) -> Unreadable:
    if error.code in _ENDED_EARLY:
        return Unreadable("The report is truncated. Was the runner stopped while it wrote it?")
    if error.code == expat.errors.codes[expat.errors.XML_ERROR_JUNK_AFTER_DOC_ELEMENT]:
        return Unreadable(
            f"The file goes on after the report's end, at line {error.lineno}. Give each report its own file."
        )
    return Unreadable(f"The report is broken XML at line {error.lineno}: {expat.ErrorString(error.code)}.")
