"""Streams a report's XML into a `Document`, within the limits."""

import sys
from typing import BinaryIO, NoReturn
from xml.parsers import expat

from analysis.junit.decoding import utf8_chunks
from analysis.junit.document import Document, Problem, Stretch, Suite
from analysis.junit.values import LONGEST_SECONDS, parse_seconds, parse_timestamp, shorten, tidy
from analysis.limits import FAILURE_CHARACTERS, MB, REPORT_CASES, REPORT_DEPTH, REPORT_TAG_BYTES
from analysis.results import NotTestOutput, Outcome, Unreadable

Attributes = dict[str, str]
# An open element. A case is its position in the document, and an element of no interest is its tag.
Element = int | Suite | Problem | str

_SUITES = frozenset({"testsuite", "testsuites"})
_FAILURES = frozenset({"failure", "error"})
_RETRIES = frozenset({"flakyFailure", "flakyError", "rerunFailure", "rerunError"})
_OUTPUTS = frozenset({"system-out", "system-err"})
_PASSED = Outcome.PASSED.value
_FAILED_STATUSES = frozenset({"fail", "failed", "errored"})
_SKIPPED_STATUSES = frozenset({"notrun", "disabled", "skipped"})
_SKIPPED_RESULTS = frozenset({"skipped", "suppressed"})
_MOST_PROBLEMS = 100  # of one case; an assertion in a loop can fail without end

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


def scan(stream: BinaryIO) -> Document:
    return _Scanner().scan(stream)


class _Scanner:
    def __init__(self) -> None:
        self._document = Document()
        self._open: list[Element] = []
        self._suite: Suite | None = None
        self._stretch_start = 0
        self._has_foreign_suite = False
        self._texts: list[str] = []  # of the element being captured, which is `_text_depth` deep
        self._text_depth = 0
        self._text_owner: Problem | Suite | None = None

        # Without namespaces, since producers use prefixes that they never declare.
        self._parser = expat.ParserCreate("utf-8")
        self._parser.buffer_text = True
        self._parser.StartDoctypeDeclHandler = self._check_doctype
        self._parser.StartElementHandler = self._start_root
        self._parser.EndElementHandler = self._end

    def scan(self, stream: BinaryIO) -> Document:
        size = 0
        try:
            for chunk in utf8_chunks(stream):
                if not size and chunk[:1] not in b"<":
                    raise NotTestOutput("This is not a JUnit report: it is not XML.")
                size += len(chunk)
                self._parser.Parse(chunk, False)
                self._check_progress(size)
            if not size:
                raise Unreadable("The report is empty.")
            self._parser.Parse(b"", True)
        except expat.ExpatError as error:
            raise _explain(error) from None
        finally:
            del self._parser  # it refers back to us, which would keep the document in memory
        if self._has_foreign_suite and not self._document.names:
            raise NotTestOutput("This is not a JUnit report: it has <suite> elements and no <testcase>.")
        return self._document

    def _check_progress(self, size: int) -> None:
        if len(self._document.names) > REPORT_CASES:
            raise Unreadable(f"The report has more than the limit of {REPORT_CASES:,} test cases.")
        if size - self._parser.CurrentByteIndex > REPORT_TAG_BYTES:
            raise Unreadable(f"A tag in the report is longer than the limit of {REPORT_TAG_BYTES // MB} MB.")
        if self._texts:
            self._texts[:] = [shorten("".join(self._texts), 4 * FAILURE_CHARACTERS)]

    def _check_doctype(self, root: str, system_id: str | None, _: str | None, has_subset: bool) -> None:
        if root in _OTHER_DOCUMENTS:
            _refuse_root(root)
        if system_id or has_subset:
            raise Unreadable("The report has a DTD. Entities and external DTDs are not read.")

    def _start_root(self, tag: str, attributes: Attributes) -> None:
        if tag not in _SUITES:
            _refuse_root(tag)
        self._parser.StartElementHandler = self._start
        self._start(tag, attributes)

    def _start(self, tag: str, attributes: Attributes) -> None:
        """Runs for every case, so a case that plainly passed is dealt with here, with no further call."""
        if len(self._open) >= REPORT_DEPTH:
            raise Unreadable(f"The report is nested deeper than the limit of {REPORT_DEPTH} levels.")
        if tag != "testcase":
            self._open.append(self._start_other(tag, attributes))
            return
        document = self._document
        position = len(document.names)
        if position == self._stretch_start:
            self._start_stretch(attributes)
        self._open.append(position)
        document.names.append(attributes.get("name", ""))
        document.classnames.append(sys.intern(attributes.get("classname") or attributes.get("class", "")))
        document.files.append(sys.intern(attributes["file"]) if "file" in attributes else "")
        try:
            seconds = float(attributes["time"])
        except (KeyError, ValueError):
            seconds = -1.0
        if not 0.0 <= seconds < LONGEST_SECONDS:
            seconds = parse_seconds(attributes.get("time", ""))
        document.seconds.append(seconds)
        document.outcomes.append(_PASSED)
        if "status" in attributes or "result" in attributes:
            self._note_status(position, attributes)

    def _note_status(self, case: int, attributes: Attributes) -> None:
        status = attributes.get("status", "").lower()
        if status in _FAILED_STATUSES:
            self._document.outcomes[case] = Outcome.FAILED
            self._document.problems[case] = []
        elif status in _SKIPPED_STATUSES or attributes.get("result") in _SKIPPED_RESULTS:
            self._document.outcomes[case] = Outcome.SKIPPED

    def _start_other(self, tag: str, attributes: Attributes) -> Element:
        if tag in _SUITES:
            return self._start_suite(attributes)
        parent = self._open[-1]
        if tag in _FAILURES or tag in _RETRIES:
            return self._start_problem(tag, attributes, parent)
        if tag in _OUTPUTS or tag == "stackTrace":
            self._start_output(parent)
        elif tag == "skipped" and isinstance(parent, int):
            self._document.outcomes[parent] = self._document.outcomes[parent] or Outcome.SKIPPED
        elif tag == "property" and self._suite and attributes.get("name") == "go.version":
            self._suite.has_go_version = True
        elif tag == "suite":
            self._has_foreign_suite = True
        return tag

    def _end(self, _: str) -> None:
        element = self._open.pop()
        if type(element) is int:
            return
        if len(self._open) == self._text_depth and self._text_owner:
            self._end_text(self._text_owner)
        if isinstance(element, Suite):
            self._end_stretch()
            self._suite = element.parent

    def _start_suite(self, attributes: Attributes) -> Suite:
        self._end_stretch()
        self._note_time(attributes)
        self._suite = Suite(
            name=attributes.get("name", ""),
            parent=self._suite,
            layout=sys.intern(" ".join(attributes)),
            file=attributes.get("file") or attributes.get("filepath", ""),
            declared_tests=attributes.get("tests", ""),
        )
        return self._suite

    def _start_stretch(self, first_case: Attributes) -> None:
        self._note_time(first_case)
        if self._suite:
            self._suite.case_layout = sys.intern(" ".join(first_case))

    def _end_stretch(self) -> None:
        cases = range(self._stretch_start, len(self._document.names))
        if cases and self._suite:
            self._document.stretches.append(Stretch(self._suite, cases))
        self._stretch_start = cases.stop

    def _note_time(self, attributes: Attributes) -> None:
        if "timestamp" in attributes and (moment := parse_timestamp(attributes["timestamp"])):
            self._document.started_at = min(moment, self._document.started_at or moment)

    def _start_problem(self, tag: str, attributes: Attributes, parent: Element) -> Element:
        if isinstance(parent, int):
            problems = self._document.problems.setdefault(parent, [])
            if tag in _FAILURES:
                self._document.outcomes[parent] = Outcome.FAILED
        elif isinstance(parent, Suite) and tag in _FAILURES:
            problems = self._document.suite_problems.setdefault(parent, [])
        else:
            return tag
        if len(problems) >= _MOST_PROBLEMS:
            return tag
        problem = Problem(
            tag in _RETRIES, tidy(attributes.get("message", "")), tidy(attributes.get("type", ""))
        )
        problems.append(problem)
        self._start_text(problem)
        return problem

    def _start_output(self, parent: Element) -> None:
        """Output is bulky, so it is kept only where it has to stand in for a failure's own text."""
        if isinstance(parent, Problem) and parent is self._text_owner:
            self._end_text(parent)
        document = self._document
        if isinstance(parent, Problem) and not parent.text:
            self._start_text(parent)
        elif isinstance(parent, int) and document.outcomes[parent] == Outcome.FAILED:
            problems = document.problems[parent] = document.problems[parent] or [Problem()]
            if not problems[0].text:
                self._start_text(problems[0])
        elif isinstance(parent, Suite) and not parent.output:
            first_two = document.outcomes[self._stretch_start : self._stretch_start + 2]
            is_lone_failure = first_two == bytes([Outcome.FAILED])
            if is_lone_failure or parent in document.suite_problems:
                self._start_text(parent)

    def _start_text(self, owner: Problem | Suite) -> None:
        if not self._text_owner:
            self._text_owner, self._text_depth = owner, len(self._open)
            self._parser.CharacterDataHandler = self._texts.append

    def _end_text(self, owner: Problem | Suite) -> None:
        self._parser.CharacterDataHandler = None
        text = tidy("".join(self._texts))
        self._texts.clear()
        self._text_owner = None
        if isinstance(owner, Problem):
            owner.text = text
        else:
            owner.output = text


def _refuse_root(tag: str) -> NoReturn:
    if kind := _OTHER_DOCUMENTS.get(tag):
        raise NotTestOutput(f"This is {kind}, not a JUnit report.")
    raise NotTestOutput(
        f"This is not a JUnit report: its root is <{tag[:40]}>, not <testsuite> or <testsuites>."
    )


def _explain(error: expat.ExpatError) -> Unreadable:
    if error.code in _ENDED_EARLY:
        return Unreadable("The report is truncated. Was the runner stopped while it wrote it?")
    if error.code == expat.errors.codes[expat.errors.XML_ERROR_JUNK_AFTER_DOC_ELEMENT]:
        return Unreadable(
            f"The file goes on after the report's end, at line {error.lineno}. Give each report its own file."
        )
    return Unreadable(f"The report is broken XML at line {error.lineno}: {expat.ErrorString(error.code)}.")
