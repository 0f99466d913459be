"""Streams a report's XML into a `Document`, within the limits.

This is the hot loop of reading reports. What runs for every case is kept as small as it can be.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import BinaryIO
from xml.parsers import expat

from analysis.child_errors import find_child_error_in_report, is_about_a_process
from analysis.junit import errors
from analysis.junit.decoding import utf8_chunks
from analysis.junit.document import CaseRange, Document, FailureElement, Suite, shorten_suite_name
from analysis.junit.fast_path import SIMPLE_CASES, SimpleCases, read_simple_cases
from analysis.junit.values import clean_failure_text, parse_seconds_cached, parse_timestamp
from analysis.limits import FAILURE_CHARACTERS, cut_middle
from analysis.results import NotTestOutput, Outcome, Unreadable

Attributes = dict[str, str]
# An open element. A case is its index in the document, and an element of no interest is its tag.
Element = int | Suite | FailureElement | str

_SUITE_TAGS = frozenset({"testsuite", "testsuites"})
_FAILURE_TAGS = frozenset({"failure", "error"})
_RETRY_TAGS = frozenset({"flakyFailure", "flakyError", "rerunFailure", "rerunError"})
_OUTPUT_TAGS = frozenset({"system-out", "system-err", "stackTrace"})
_PASSED = Outcome.PASSED.value  # a plain int is quicker to look up and to store
_FAILED_STATUSES = frozenset({"fail", "failed", "errored"})
_SKIPPED_STATUSES = frozenset({"notrun", "disabled", "skipped"})
_SKIPPED_RESULTS = frozenset({"skipped", "suppressed"})
_MAX_FAILURES_PER_CASE = 100  # an assertion in a loop can fail without end
_MIN_CASES_TO_INTERN = 50_000  # fewer take too little memory for interning to be worth its time


def scan(stream: BinaryIO) -> Document:
    """Reads a report. Raises `Unreadable` if it is broken, past a limit, or another kind of file."""
    return _Scanner().scan(stream)


def _declares_no_failures(suite: Attributes) -> bool:
    return suite.get("failures") == "0" and suite.get("errors", "0") == "0"


class _Scanner:
    def __init__(self) -> None:
        self._document = Document()
        self._outcomes = self._document.outcomes
        self._pending_cases: list[Attributes] = []  # not yet in the document's other columns
        self._open_elements: list[Element] = []
        self._suite: Suite | None = None  # the innermost open one
        self._range_start = 0  # the first case since a suite last opened or closed
        # Returns one shared string for equal values, to save memory.
        self._intern: Callable[[str], str] = lru_cache(10_000)(str)
        self._bytes_fed = 0
        self._in_cdata = False
        self._has_non_junit_suite = False
        # The text of one element at a time is captured: its pieces, its depth and whom it is for.
        self._text_pieces: list[str] = []
        self._text_depth = 0
        self._text_owner: FailureElement | Suite | None = None

        # Without namespaces, since runners use prefixes that they never declare.
        self._parser = expat.ParserCreate("utf-8")
        self._parser.buffer_text = True
        self._parser.StartDoctypeDeclHandler = errors.check_doctype
        self._parser.StartCdataSectionHandler = self._toggle_cdata
        self._parser.EndCdataSectionHandler = self._toggle_cdata
        self._parser.StartElementHandler = self._start_root
        self._parser.EndElementHandler = self._end_element

    def scan(self, stream: BinaryIO) -> Document:
        try:
            for chunk in utf8_chunks(stream):
                self._read_chunk(chunk)
                self._enforce_limits()
            if not self._bytes_fed:
                raise Unreadable("The report is empty.")
            self._parser.Parse(b"", True)
            self._store_pending_cases()
        except expat.ExpatError as error:
            raise errors.broken_xml(error) from None
        finally:
            del self._parser  # it refers back to us, which would keep the document in memory
        if self._has_non_junit_suite and not self._outcomes:
            raise NotTestOutput("This is not a JUnit report: it has <suite> elements and no <testcase>.")
        return self._document

    def _read_chunk(self, chunk: bytes) -> None:
        """Reads sequences of simple cases by the fast path, and gives the rest to the XML parser."""
        position = 0
        for match in SIMPLE_CASES.finditer(chunk):
            start, end = match.span()
            self._feed(chunk[position:start])
            position = start
            if not self._is_between_cases():
                break
            self._add_simple_cases(read_simple_cases(match[0]))
            self._feed(b"\n" * chunk.count(b"\n", start, end))  # so that an error names the right line
            position = end
        self._feed(chunk[position:])

    def _feed(self, xml: bytes) -> None:
        if not self._bytes_fed and xml and not xml.startswith(b"<"):
            raise NotTestOutput("This is not a JUnit report: it is not XML.")
        self._bytes_fed += len(xml)
        self._parser.Parse(xml, False)
        self._store_pending_cases()

    def _is_between_cases(self) -> bool:
        """Returns whether the parser is directly inside a suite, and not in a comment, a tag or CDATA."""
        if not self._open_elements or not isinstance(self._open_elements[-1], Suite):
            return False
        has_parsed_everything = self._parser.CurrentByteIndex == self._bytes_fed
        return has_parsed_everything and not self._in_cdata

    def _toggle_cdata(self) -> None:
        self._in_cdata = not self._in_cdata

    def _enforce_limits(self) -> None:
        """Raises `Unreadable` past a limit, and keeps the captured text from growing without end."""
        errors.check_depth(len(self._open_elements))
        errors.check_case_count(len(self._outcomes))
        errors.check_tag_size(self._bytes_fed - self._parser.CurrentByteIndex)
        if self._text_pieces:
            # In place, because the parser holds this list's `append`.
            self._text_pieces[:] = [cut_middle("".join(self._text_pieces), 4 * FAILURE_CHARACTERS)]

    def _start_root(self, tag: str, attributes: Attributes) -> None:
        if tag not in _SUITE_TAGS:
            raise errors.not_a_report(tag)
        self._parser.StartElementHandler = self._start_element
        self._start_element(tag, attributes)

    def _start_element(self, tag: str, attributes: Attributes) -> None:
        """Runs for every case, so all that can wait is left to `_store_pending_cases`."""
        if tag != "testcase":
            self._open_elements.append(self._start_other_element(tag, attributes))
            return
        case = len(self._outcomes)
        self._open_elements.append(case)
        self._outcomes.append(_PASSED)
        self._pending_cases.append(attributes)
        if case == self._range_start:
            self._start_case_range(attributes)
        if "status" in attributes or "result" in attributes or "flaky" in attributes:
            self._read_status(case, attributes)

    def _add_simple_cases(self, cases: SimpleCases) -> None:
        document = self._document
        if self._suite and len(self._outcomes) == self._range_start:
            self._suite.case_layout = cases.layout
        document.names += cases.names
        if len(document.names) > _MIN_CASES_TO_INTERN:
            document.classnames += map(self._intern, cases.classnames)
        else:
            document.classnames += cases.classnames
        document.files += [""] * len(cases.names)
        document.seconds += map(parse_seconds_cached, cases.times)
        document.outcomes += bytes([Outcome.PASSED]) * len(cases.names)

    def _store_pending_cases(self) -> None:
        """Copies the attributes of the cases that the parser has just found into the document."""
        document = self._document
        intern = self._intern
        for attributes in self._pending_cases:
            document.names.append(attributes.get("name", ""))
            document.classnames.append(intern(attributes.get("classname") or attributes.get("class", "")))
            document.files.append(intern(attributes["file"]) if "file" in attributes else "")
            document.seconds.append(parse_seconds_cached(attributes.get("time", "")))
        self._pending_cases.clear()

    def _read_status(self, case: int, attributes: Attributes) -> None:
        """Reads the outcome that some runners give in an attribute of the case."""
        status = attributes.get("status", "").lower()
        if attributes.get("flaky") == "true" and self._suite and self._suite.counts_flakes_as_passes:
            self._document.flaky_cases.add(case)
        if status in _FAILED_STATUSES:
            self._outcomes[case] = Outcome.FAILED
            self._document.case_failures[case] = []
        elif status in _SKIPPED_STATUSES or attributes.get("result") in _SKIPPED_RESULTS:
            self._outcomes[case] = Outcome.SKIPPED

    def _start_other_element(self, tag: str, attributes: Attributes) -> Element:
        """Handles any element but a case. Returns what represents it while it is open."""
        errors.check_depth(len(self._open_elements) + 1)
        if tag in _SUITE_TAGS:
            return self._start_suite(attributes)
        parent = self._open_elements[-1]
        if tag in _FAILURE_TAGS or tag in _RETRY_TAGS:
            return self._start_failure(tag, attributes, parent)
        if tag in _OUTPUT_TAGS:
            self._start_output(tag, parent)
        elif tag == "skipped" and isinstance(parent, int):
            if self._outcomes[parent] == _PASSED:  # a skip never hides a failure
                self._outcomes[parent] = Outcome.SKIPPED
        elif tag == "property":
            self._read_property(attributes)
        elif tag == "suite":
            self._has_non_junit_suite = True
        return tag

    def _read_property(self, attributes: Attributes) -> None:
        name = attributes.get("name", "")
        if name == "go.version" and self._suite:
            self._suite.has_go_version = True
        elif name.endswith(".skipAfterFailureCount"):
            limit = attributes.get("value", "")[:9]
            if limit.isdecimal():
                self._document.failure_limit = int(limit)

    def _end_element(self, _: str) -> None:
        element = self._open_elements.pop()
        if type(element) is int:  # a case
            return
        if len(self._open_elements) == self._text_depth and self._text_owner:
            self._stop_capturing_text(self._text_owner)
        if isinstance(element, Suite):
            self._end_case_range()
            self._suite = element.parent

    def _start_suite(self, attributes: Attributes) -> Suite:
        self._end_case_range()
        self._read_timestamp(attributes)
        self._suite = Suite(
            name=shorten_suite_name(attributes.get("name", "")),
            parent=self._suite,
            layout=self._intern(" ".join(attributes)),
            file=shorten_suite_name(attributes.get("file") or attributes.get("filepath", "")),
            declared_tests=attributes.get("tests", ""),
            counts_flakes_as_passes="flakes" in attributes or _declares_no_failures(attributes),
        )
        self._document.host = attributes.get("hostname", self._document.host)
        return self._suite

    def _start_case_range(self, first_case: Attributes) -> None:
        self._read_timestamp(first_case)
        if self._suite:
            self._suite.case_layout = self._intern(" ".join(first_case))

    def _end_case_range(self) -> None:
        cases = range(self._range_start, len(self._outcomes))
        if cases and self._suite:
            self._document.case_ranges.append(CaseRange(self._suite, cases))
        self._range_start = cases.stop

    def _read_timestamp(self, attributes: Attributes) -> None:
        """Keeps the earliest timestamp as the report's start."""
        if "timestamp" not in attributes:
            return
        moment = parse_timestamp(attributes["timestamp"])
        if moment is None:
            return
        if self._document.started_at is None or moment < self._document.started_at:
            self._document.started_at = moment

    def _start_failure(self, tag: str, attributes: Attributes, parent: Element) -> Element:
        is_retry = tag in _RETRY_TAGS
        if isinstance(parent, int):
            siblings = self._document.case_failures.setdefault(parent, [])
            if parent in self._document.flaky_cases:  # Flank keeps each failed try as a plain <failure>
                is_retry = True
            if not is_retry:
                self._outcomes[parent] = Outcome.FAILED
        elif isinstance(parent, Suite) and tag in _FAILURE_TAGS:
            siblings = self._document.suite_failures.setdefault(parent, [])
        else:
            return tag
        if len(siblings) >= _MAX_FAILURES_PER_CASE:
            return tag
        failure = FailureElement(
            is_retry=is_retry,
            message=clean_failure_text(attributes.get("message", "")),
            exception=clean_failure_text(attributes.get("type", "")),
        )
        siblings.append(failure)
        self._start_capturing_text(failure)
        return failure

    def _start_output(self, tag: str, parent: Element) -> None:
        """Captures output only where a failure has no text of its own, because output is bulky."""
        if isinstance(parent, FailureElement):
            if parent is self._text_owner:
                self._stop_capturing_text(parent)
            if not parent.text:
                self._start_capturing_text(parent)
        elif isinstance(parent, int) and self._outcomes[parent] == Outcome.FAILED:
            failures = self._document.case_failures[parent]
            if not failures:  # it failed by its `status` attribute
                failures.append(FailureElement())
            if not failures[0].text:
                self._start_capturing_text(failures[0])
            elif tag == "system-err" and is_about_a_process(failures[0].message, failures[0].text):
                failures.append(FailureElement(is_stderr=True))
                self._start_capturing_text(failures[-1])
        elif isinstance(parent, Suite) and not parent.output:
            first_two_outcomes = self._outcomes[self._range_start : self._range_start + 2]
            is_single_failed_case = first_two_outcomes == bytes([Outcome.FAILED])
            if is_single_failed_case or parent in self._document.suite_failures:
                self._start_capturing_text(parent)

    def _start_capturing_text(self, owner: FailureElement | Suite) -> None:
        if self._text_owner is None:
            self._text_owner = owner
            self._text_depth = len(self._open_elements)
            self._parser.CharacterDataHandler = self._text_pieces.append

    def _stop_capturing_text(self, owner: FailureElement | Suite) -> None:
        self._parser.CharacterDataHandler = None
        text = clean_failure_text("".join(self._text_pieces))
        self._text_pieces.clear()
        self._text_owner = None
        if isinstance(owner, FailureElement):
            owner.text = find_child_error_in_report(text) if owner.is_stderr else text
        else:
            owner.output = text
