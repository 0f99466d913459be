"""The limits on a report, and the errors that tell its sender why a file can't be read as one."""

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
_TRUNCATION_ERRORS = frozenset(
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


def check_case_count(cases: int) -> None:
    if cases > REPORT_CASES:
        raise Unreadable(f"The report has more than the limit of {REPORT_CASES:,} test cases.")


def check_depth(depth: int) -> None:
    if depth > REPORT_DEPTH:
        raise Unreadable(f"The report is nested deeper than the limit of {REPORT_DEPTH} levels.")


def check_tag_size(size: int) -> None:
    if size > REPORT_TAG_BYTES:
        raise Unreadable(f"A tag in the report is longer than the limit of {REPORT_TAG_BYTES // MB} MB.")


def check_doctype(root: str, system_id: str | None, _: str | None, has_subset: bool) -> None:
    """Handles a `<!DOCTYPE>` for the XML parser. A DTD is refused, since its entities can exhaust memory."""
    if root in _OTHER_DOCUMENTS:
        raise not_a_report(root)
    if system_id or has_subset:
        raise Unreadable("The report has a DTD. Entities and external DTDs are not read.")


def not_a_report(root: str) -> NotTestOutput:
    """Returns the error for XML with this root element."""
    if root in _OTHER_DOCUMENTS:
        return NotTestOutput(f"This is {_OTHER_DOCUMENTS[root]}, not a JUnit report.")
    return NotTestOutput(f"This is not a JUnit report: its root is <{root[:40]}>, not <testsuite(s)>.")


def broken_xml(error: expat.ExpatError) -> Unreadable:
    """Puts an error of the XML parser into words for the user."""
    if error.code in _TRUNCATION_ERRORS:
        return Unreadable("The report is truncated. Was the runner stopped while it wrote it?")
    if error.code == expat.errors.codes[expat.errors.XML_ERROR_JUNK_AFTER_DOC_ELEMENT]:
        return Unreadable(
            f"The file goes on after the report's end, at line {error.lineno}. Give each report its own file."
        )
    return Unreadable(f"The report is broken XML at line {error.lineno}: {expat.ErrorString(error.code)}.")
