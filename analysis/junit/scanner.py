"""Streams a report's XML into a `Document`, within the limits."""

from collections.abc import Callable
from functools import lru_cache
from typing import BinaryIO
from xml.parsers import expat

from analysis.junit import plain, refusals
from analysis.junit.decoding import utf8_chunks
from analysis.junit.document import Document, Problem, Stretch, Suite, shorten_suite_name
from analysis.junit.values import parse_timestamp, seconds_of, tidy
from analysis.limits import FAILURE_CHARACTERS, cut_middle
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
_FEW_CASES = 50_000  # take too little memory for sharing to be worth its time


def scan(stream: BinaryIO) -> Document:
    return _Scanner().scan(stream)


class _Scanner:
    def __init__(self) -> None:
        self._document = Document()
        self._outcomes = self._document.outcomes
        self._new_cases: list[Attributes] = []
        self._open: list[Element] = []
        self._suite: Suite | None = None
        self._stretch_start = 0
        # Equal values share their memory.
        self._share: Callable[[str], str] = lru_cache(10_000)(str)
        self._bytes_fed = 0
        self._in_cdata = self._has_foreign_suite = False
        self._texts: list[str] = []  # of the element being captured, which is `_text_depth` deep
        self._text_depth = 0
        self._text_owner: Problem | Suite | None = None

        # Without namespaces, since producers use prefixes that they never declare.
        self._parser = expat.ParserCreate("utf-8")
        self._parser.buffer_text = True
        self._parser.StartDoctypeDeclHandler = refusals.check_doctype
        self._parser.StartCdataSectionHandler = self._parser.EndCdataSectionHandler = self._note_cdata
        self._parser.StartElementHandler = self._start_root
        self._parser.EndElementHandler = self._end

    def scan(self, stream: BinaryIO) -> Document:
        try:
            for chunk in utf8_chunks(stream):
                self._read_chunk(chunk)
                self._check_progress()
            if not self._bytes_fed:
                raise Unreadable("The report is empty.")
            self._parser.Parse(b"", True)
            self._fill_columns()
        except expat.ExpatError as error:
            raise refusals.broken_xml(error) from None
        finally:
            del self._parser  # it refers back to us, which would keep the document in memory
        if self._has_foreign_suite and not self._outcomes:
            raise NotTestOutput("This is not a JUnit report: it has <suite> elements and no <testcase>.")
        return self._document

    def _read_chunk(self, chunk: bytes) -> None:
        done = 0
        for start, end in plain.find_runs(chunk):
            self._feed(chunk[done:start])
            done = start
            if not self._is_between_cases():
                break
            self._add_plain(plain.read_run(chunk[start:end]))
            self._feed(b"\n" * chunk.count(b"\n", start, end))  # so that an error names the right line
            done = end
        self._feed(chunk[done:])

    def _feed(self, xml: bytes) -> None:
        if not self._bytes_fed and xml[:1] not in b"<":
            raise NotTestOutput("This is not a JUnit report: it is not XML.")
        self._bytes_fed += len(xml)
        self._parser.Parse(xml, False)
        self._fill_columns()

    def _is_between_cases(self) -> bool:
        is_in_suite = bool(self._open) and isinstance(self._open[-1], Suite)
        return is_in_suite and not self._in_cdata and self._parser.CurrentByteIndex == self._bytes_fed

    def _note_cdata(self) -> None:
        self._in_cdata = not self._in_cdata

    def _check_progress(self) -> None:
        refusals.check_depth(len(self._open))
        refusals.check_cases(len(self._outcomes))
        refusals.check_tag(self._bytes_fed - self._parser.CurrentByteIndex)
        if self._texts:
            self._texts[:] = [cut_middle("".join(self._texts), 4 * FAILURE_CHARACTERS)]

    def _start_root(self, tag: str, attributes: Attributes) -> None:
        if tag not in _SUITES:
            raise refusals.other_document(tag)
        self._parser.StartElementHandler = self._start
        self._start(tag, attributes)

    def _start(self, tag: str, attributes: Attributes) -> None:
        """Runs for every case, so all that can wait is left to `_fill_columns`, which works in bulk."""
        if tag != "testcase":
            self._open.append(self._start_other(tag, attributes))
            return
        case = len(self._outcomes)
        self._open.append(case)
        self._outcomes.append(_PASSED)
        self._new_cases.append(attributes)
        if case == self._stretch_start:
            self._start_stretch(attributes)
        if "status" in attributes or "result" in attributes:
            self._note_status(case, attributes)

    def _add_plain(self, cases: plain.PlainCases) -> None:
        document = self._document
        if self._suite and len(self._outcomes) == self._stretch_start:
            self._suite.case_layout = cases.layout
        document.names += cases.names
        is_large = len(document.names) > _FEW_CASES
        document.classnames += map(self._share, cases.classnames) if is_large else cases.classnames
        document.files += [""] * len(cases.names)
        document.seconds += map(seconds_of, cases.times)
        document.outcomes += bytes([Outcome.PASSED]) * len(cases.names)

    def _fill_columns(self) -> None:
        document, cases = self._document, self._new_cases
        document.names += [case.get("name", "") for case in cases]
        classnames = [case.get("classname") or case.get("class", "") for case in cases]
        document.classnames += map(self._share, classnames)
        document.files += [self._share(case["file"]) if "file" in case else "" for case in cases]
        document.seconds += map(seconds_of, [case.get("time", "") for case in cases])
        cases.clear()

    def _note_status(self, case: int, attributes: Attributes) -> None:
        status = attributes.get("status", "").lower()
        if status in _FAILED_STATUSES:
            self._outcomes[case] = Outcome.FAILED
            self._document.problems[case] = []
        elif status in _SKIPPED_STATUSES or attributes.get("result") in _SKIPPED_RESULTS:
            self._outcomes[case] = Outcome.SKIPPED

    def _start_other(self, tag: str, attributes: Attributes) -> Element:
        refusals.check_depth(len(self._open) + 1)
        if tag in _SUITES:
            return self._start_suite(attributes)
        parent = self._open[-1]
        if tag in _FAILURES or tag in _RETRIES:
            return self._start_problem(tag, attributes, parent)
        if tag in _OUTPUTS or tag == "stackTrace":
            self._start_output(parent)
        elif tag == "skipped" and isinstance(parent, int):
            self._outcomes[parent] = self._outcomes[parent] or Outcome.SKIPPED
        elif tag == "property" and self._suite and attributes.get("name") == "go.version":
            self._suite.has_go_version = True
        elif tag == "property" and attributes.get("name", "").endswith(".skipAfterFailureCount"):
            limit = attributes.get("value", "")[:9]
            if limit.isdecimal():
                self._document.failure_limit = int(limit)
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
            name=shorten_suite_name(attributes.get("name", "")),
            parent=self._suite,
            layout=self._share(" ".join(attributes)),
            file=shorten_suite_name(attributes.get("file") or attributes.get("filepath", "")),
            declared_tests=attributes.get("tests", ""),
        )
        return self._suite

    def _start_stretch(self, first_case: Attributes) -> None:
        self._note_time(first_case)
        if self._suite:
            self._suite.case_layout = self._share(" ".join(first_case))

    def _end_stretch(self) -> None:
        cases = range(self._stretch_start, len(self._outcomes))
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
                self._outcomes[parent] = Outcome.FAILED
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
        elif isinstance(parent, int) and self._outcomes[parent] == Outcome.FAILED:
            problems = document.problems[parent] = document.problems[parent] or [Problem()]
            if not problems[0].text:
                self._start_text(problems[0])
        elif isinstance(parent, Suite) and not parent.output:
            first_two = self._outcomes[self._stretch_start : self._stretch_start + 2]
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
