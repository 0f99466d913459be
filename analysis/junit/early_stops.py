"""Decides whether the runner that wrote a report stopped before it had run every test."""

import re

from analysis.junit.document import Document
from analysis.results import EarlyStop, Outcome

# panic: runtime error: index out of range [3] with length 3
_GO_PANIC = re.compile(r"^(?:panic|fatal error): ", re.MULTILINE)
_CLOCK_NOISE = 1e-7  # seconds; a browser writes 0.0032 as 0.0031999998


def find_early_stop(document: Document, runners: set[str]) -> EarlyStop:
    """Returns how sure it is that some tests never ran.

    Cases that are written like passes although they never ran are changed to skips in `document`.
    """
    outcomes = document.outcomes
    if "pytest" in runners and _skip_interrupted_case(document):
        return EarlyStop.CERTAIN
    if Outcome.FAILED not in outcomes:
        return EarlyStop.NO
    if "vitest" in runners and _skip_cases_after_bail(document):
        return EarlyStop.CERTAIN
    if "go" in runners and _has_go_panic(document):
        return EarlyStop.CERTAIN
    if 0 < document.failure_limit <= outcomes.count(Outcome.FAILED):
        return EarlyStop.CERTAIN
    # Most runners that stop at a failure leave no other sign than that no test ran after it.
    if outcomes.rfind(Outcome.FAILED) > outcomes.rfind(Outcome.PASSED):
        return EarlyStop.POSSIBLE
    return EarlyStop.NO


def _skip_interrupted_case(document: Document) -> bool:
    """Returns whether pytest was interrupted. It then ends with a case that has no name."""
    if not document.names or document.names[-1] or document.classnames[-1]:
        return False
    if document.outcomes[-1] == Outcome.PASSED:
        document.outcomes[-1] = Outcome.SKIPPED
    return True


def _skip_cases_after_bail(document: Document) -> bool:
    """Returns whether Vitest bailed out. It writes the tests that it left out as passes with time="0"."""
    # Older versions round to milliseconds and browsers to a tenth of one, so a quick test has that time too.
    has_exact_times = any(abs(seconds - round(seconds, 4)) > _CLOCK_NOISE for seconds in document.seconds)
    if not has_exact_times:
        return False
    has_bailed = False
    for case, seconds in enumerate(document.seconds):
        if seconds == 0 and document.outcomes[case] == Outcome.PASSED:
            document.outcomes[case] = Outcome.SKIPPED
            has_bailed = True
    return has_bailed


def _has_go_panic(document: Document) -> bool:
    """Returns whether a test ended its package's process, which the package's later tests needed."""
    for elements in document.case_failures.values():
        for element in elements:
            if _GO_PANIC.search(element.text):
                return True
    return False
