"""Looks up whatever a person pastes: a trace, a piece of a log or report, an address or a test's name."""

import io
import re
from dataclasses import dataclass

from analysis import results
from analysis.grouping import compute_signature
from analysis.logs import read_log
from analysis.pasted.addresses import SHA, read_address
from analysis.pasted.cleaning import bare_lines, clean
from analysis.pasted.named_tests import read_line
from analysis.pasted.reports import read_pasted_report
from analysis.redaction import redact
from analysis.traces import find_traces
from history.models import Repository
from history.queries import lookup_targets
from history.queries.lookup_matches import FailureLookup, FailureMatch, Finding
from history.queries.lookup_targets import WHY_MISSING, Target
from history.queries.named_tests import find_named_tests

MOST_FAILURES = 5
_LONGEST_NAME = 1000
# ==== short test summary info ====
_HEADING = re.compile(r"={3,}+ .* ={3,}")


@dataclass(frozen=True)
class LookupResult:
    """Either the one thing that the text names, or why it names nothing, or the failures in it."""

    target: Target | None = None
    missing: str = ""  # why an address, a number, a SHA or a report led nowhere
    failures: tuple[FailureMatch, ...] = ()  # the first few
    failure_count: int = 0


def look_up(repository: Repository, text: str) -> LookupResult:
    """Find what the text names, or else compare the failures in it with the history. Nothing is stored."""
    result = _look_up_report(repository, text)
    if result:
        return result

    text = clean(text)
    name = text.strip()
    if len(name) <= _LONGEST_NAME and "\n" not in name:
        result = _look_up_name(repository, name)
        if result:
            return result

    result = _look_up_failure_lines(repository, text) or _look_up_failures(repository, _parse_failures(text))
    # A word such as "defaced" looks like a SHA too, so this comes last.
    if re.fullmatch(SHA, name) and result.failures[0].finding in (Finding.NOT_FOUND, Finding.TOO_VAGUE):
        return LookupResult(missing=f"We have no run of commit {name[:12]}. {WHY_MISSING}")
    return result


def _look_up_report(repository: Repository, text: str) -> LookupResult | None:
    """Look up the failures in JUnit XML. None if the text is something else."""
    try:
        failures = read_pasted_report(text)
    except results.Unreadable as error:
        return LookupResult(missing=f"{error} Paste whole XML elements, or just the trace.")
    if failures is None:
        return None
    if not failures:
        return LookupResult(missing="This JUnit XML has no failure to look up.")
    return _look_up_failures(repository, failures)


def _look_up_name(repository: Repository, name: str) -> LookupResult | None:
    """Find the one thing with this address, key or name. None if it may be an error's words."""
    address = read_address(name)
    if address:
        target = lookup_targets.find_by_address(repository, address)
        if target:
            return LookupResult(target)
        return LookupResult(missing=lookup_targets.why_missing(repository, address))

    target = lookup_targets.find_by_key(repository, name)
    if target:
        return LookupResult(target)
    if name.isdecimal():
        return LookupResult(missing=f"We have no run, pull request or commit {name[:40]}. {WHY_MISSING}")

    named = read_line(name)
    if named.is_failure_line:
        return None
    tests = find_named_tests(repository, named)
    if len(tests) == 1:
        return LookupResult(Target(test=tests[0]))
    if tests:
        return LookupResult(failures=(FailureLookup(repository).match_tests(named, tests),), failure_count=1)
    return None


def _look_up_failure_lines(repository: Repository, text: str) -> LookupResult | None:
    """Look up a runner's list of failed tests. None if the text has other lines, or names no test of ours."""
    named_tests = []
    for line in bare_lines(redact(text)):
        if _HEADING.fullmatch(line):
            continue
        named = read_line(line)
        if not named.is_failure_line:
            return None
        named_tests.append(named)

    first_few = named_tests[:MOST_FAILURES]
    tests_of_lines = [find_named_tests(repository, named) for named in first_few]
    if not any(tests_of_lines):
        return None

    lookup = FailureLookup(repository)
    matches = []
    for named, tests in zip(first_few, tests_of_lines, strict=True):
        matches.append(lookup.match_tests(named, tests))
    return LookupResult(failures=tuple(matches), failure_count=len(named_tests))


def _look_up_failures(repository: Repository, failures: list[results.Failure]) -> LookupResult:
    distinct = {}
    for failure in failures:
        distinct[compute_signature(failure).fingerprint] = failure

    lookup = FailureLookup(repository)
    matches = [lookup.match_failure(failure) for failure in list(distinct.values())[:MOST_FAILURES]]
    return LookupResult(failures=tuple(matches), failure_count=len(distinct))


def _parse_failures(text: str) -> list[results.Failure]:
    try:
        failures = read_log(io.BytesIO(text.encode(errors="replace"))).failures
    except results.Unreadable:
        failures = []
    if any(failure.test for failure in failures):
        return failures
    # A bare trace is most likely a test's, though the log reader sees no test in it.
    text = redact(text)
    if failures and not find_traces(text):
        return failures
    return [results.Failure(None, results.Cause.TEST, text)]
