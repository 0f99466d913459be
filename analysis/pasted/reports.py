"""Reads pasted JUnit XML: a whole report, or `<testcase>` or `<failure>` elements copied out of one."""

import io
import re
from dataclasses import replace

from analysis.junit import read_report
from analysis.results import Failure

# The declaration is dropped, because the text is no longer in the encoding that it names.
_PROLOGUE = re.compile(r"(?>[\s\ufeff]|<\?xml[^>]*+>|<!--.*?-->)*+", re.DOTALL)
_SUITE_START = re.compile(r"<testsuites?[\s>/]")
_CASE_START = re.compile(r"<testcase[\s>/]")
_FAILURE_START = re.compile(
    r"<(?:failure|(?:flaky|rerun)(?:Failure|Error))[\s>/]"
    r"|<error(?:\s++(?:message|type)=|>.*</error>)",  # a log's line may start with "<error>" too
    re.DOTALL,
)


def read_pasted_report(text: str) -> list[Failure] | None:
    """Returns the text's failures, or None if it isn't JUnit XML. Raises `Unreadable` if it is broken."""
    xml = _PROLOGUE.sub("", text, count=1)
    if _SUITE_START.match(xml):
        return _read_failures(xml)
    if _CASE_START.match(xml):
        return _read_failures(f"<testsuite>{xml}</testsuite>")
    if _FAILURE_START.match(xml):
        failures = _read_failures(f"<testsuite><testcase>{xml}</testcase></testsuite>")
        return [replace(failure, test=None) for failure in failures]
    return None


def _read_failures(report: str) -> list[Failure]:
    return read_report(io.BytesIO(report.encode(errors="replace"))).failures
