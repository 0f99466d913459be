"""From a failure to its signature."""

import re

from analysis.grouping import keys
from analysis.grouping.accounts import account, further_lines
from analysis.grouping.masks import mask
from analysis.grouping.messages import says_nothing
from analysis.grouping.signature import Features, Parts, Signature, digest
from analysis.grouping.symptoms import Symptom, file_name, place, symptom_of
from analysis.redaction import REDACTED
from analysis.results import Cause, Failure
from analysis.traces import Frame, Trace
from analysis.wording import one_line

_LONGEST_TITLE = 120
_LONGEST_MESSAGE = 1000
_LONGEST_PART = 300
_MOST_MEMBERS = 50
_HUNG = "This test hung"
_VAGUE_EXCEPTIONS = ("", "Exception", "java.lang.Exception", "panic", "SystemExit", "Failure")
# A runner's own time limit, in the words of JUnit, Go, Jest, Vitest, Mocha, Playwright and pytest-timeout.
_TIME_LIMIT = re.compile(
    r"(?i)test timed out|(?:thrown: .)?exceeded timeout of <duration> for a test|timeout \(?><duration>"
    r"|(?:test )?timeout of <duration> exceeded(?:\.$|\. for async| while)"
    r"|\w++\([^()]*+\) timed out after <duration>$"
)
_TIME_LIMIT_EXCEPTIONS = ("", "Failed", "panic", "Exception", "TestTimedOutException", "TimeoutException")
_STATUS_CHECK = re.compile(r"(?i)status|return_?code|exit_?code|\.code\b")
_STATUS = re.compile(r"(?<![\w.])\d{1,3}(?![\w.])")


def describe(failure: Failure) -> Signature:
    """A pure function of the failure's test, cause, text, message, exception and step."""
    trace = account(failure)
    symptom = symptom_of(trace)
    if failure.test and _is_hang(failure, trace, symptom):
        return _apart(trace, _HUNG, (("cause", "timeout"), ("test", failure.test.key)), is_generic=False)
    if symptom.site is None and not trace.members and _identifies_nothing(failure, symptom):
        return _generic(failure, trace, symptom)
    found = _parts(trace, symptom)
    if failure.test is None and not trace.language:
        found += _step_parts(failure)
    parts = tuple((label, value[:_LONGEST_PART]) for label, value in found if value)
    cluster_keys, neighbour_keys, features = keys.of(symptom)
    return Signature(
        fingerprint=_fingerprint(parts),
        is_generic=False,
        exception=trace.exception[:_LONGEST_PART],
        message=trace.message[:_LONGEST_MESSAGE],
        title=one_line(_title(symptom) or "Failed", _LONGEST_TITLE),
        parts=parts,
        cluster_keys=cluster_keys,
        neighbour_keys=neighbour_keys,
        features=features,
    )


def _is_hang(failure: Failure, trace: Trace, symptom: Symptom) -> bool:
    """Where a runner's time limit catches a test is chance, so those frames identify nothing."""
    if failure.cause is Cause.TIMEOUT and not (trace.exception or trace.message):
        return True
    if symptom.exception.rpartition(".")[2] not in _TIME_LIMIT_EXCEPTIONS:
        return False
    return bool(_TIME_LIMIT.match(symptom.gist)) or (symptom.gist == "Timeout" and not trace.language)


def _identifies_nothing(failure: Failure, symptom: Symptom) -> bool:
    """With no frame to say where, "assert 1 == 2" could be any assertion."""
    if symptom.is_check and symptom.is_stock and (symptom.exception or failure.test):
        return True
    return (symptom.is_check or symptom.exception in _VAGUE_EXCEPTIONS) and says_nothing(symptom.gist)


def _generic(failure: Failure, trace: Trace, symptom: Symptom) -> Signature:
    subject = ("test", failure.test.key) if failure.test else ("step", _step(failure))
    title = f"{failure.step} failed" if failure.step else "Failed"
    if failure.test:
        title = f"{failure.test.title or failure.test.name} failed with no error printed"
    return _apart(trace, _title(symptom) or title, (("cause", failure.cause.value), subject), is_generic=True)


def _apart(trace: Trace, title: str, parts: Parts, *, is_generic: bool) -> Signature:
    """A signature that joins no cluster but its own, and is similar to none."""
    # Generic or not is part of the identity: a stored fingerprint is always one or the other.
    fingerprint = _fingerprint((*parts, ("generic", str(is_generic))))
    exception, message = trace.exception[:_LONGEST_PART], trace.message[:_LONGEST_MESSAGE]
    nothing = Features(exception="", words=[], frames=[])
    return Signature(
        fingerprint, is_generic, exception, message, one_line(title, _LONGEST_TITLE), parts, (), (), nothing
    )


def _parts(trace: Trace, symptom: Symptom) -> list[tuple[str, str]]:
    parts = [("exception", symptom.exception), ("message", symptom.gist), ("expected", symptom.expected)]
    if symptom.site:
        parts += _place_parts(symptom, symptom.site)
        if symptom.is_check and _STATUS_CHECK.search(symptom.site.source):
            # The source line marks these numbers as codes, though the message doesn't.
            parts.append(("codes", " ".join(_STATUS.findall(trace.message[:80].partition("\n")[0]))))
    if trace.cause:
        root = symptom_of(trace.chain[-1])
        parts.append(("root cause", ": ".join(filter(None, (root.exception, root.gist)))))
    if trace.members:
        # Every member counts, so that a real bug can't hide behind a flaky check above it.
        members = {_summary(symptom_of(member)) for member in trace.members[:_MOST_MEMBERS]}
        parts += [("also", member) for member in sorted(members - {_summary(symptom)})]
    return parts


def _place_parts(symptom: Symptom, site: Frame) -> list[tuple[str, str]]:
    top = symptom.stack[-1]
    parts = [("frame", _where(top, symptom)), ("source", top.source)]
    if site is not top:
        parts += [("called from", _where(site, symptom)), ("call", site.source)]
    if symptom.is_check:
        # Two checks in one test may both fail inside a shared helper.
        test = next((frame for frame in symptom.stack if frame.function.startswith("test")), site)
        if test is not site and test is not top:
            parts.append(("line in the test", test.source))
        for frame in (test, site):
            # Two checks that differ only in a password read the same once it is redacted.
            if REDACTED in frame.source:
                parts.append(("line of the redacted check", str(frame.line)))
                break
    return parts


def _step_parts(failure: Failure) -> list[tuple[str, str]]:
    """For a failure with no test and no trace."""
    parts = [("cause", failure.cause.value)]
    if failure.cause is Cause.TIMEOUT:
        parts.append(("step", _step(failure)))
    return parts + [("also", line) for line in further_lines(failure)]


def _step(failure: Failure) -> str:
    return mask(failure.step[:_LONGEST_PART])


def _where(frame: Frame, symptom: Symptom) -> str:
    """Line numbers drift from commit to commit, so they are the last resort."""
    return f"{file_name(frame)}:{frame.line}" if symptom.needs_line and frame.line else place(frame)


def _summary(symptom: Symptom) -> str:
    where = _where(symptom.site, symptom) if symptom.site else ""
    return ": ".join(filter(None, (where, symptom.exception, symptom.gist)))


def _fingerprint(parts: Parts) -> str:
    # A random id is now and then all digits, and then looks like a number.
    return digest(*(f"{label}={value}".replace("<id>", "<n>") for label, value in parts))


def _title(symptom: Symptom) -> str:
    site = symptom.site
    name = symptom.exception.rpartition(".")[2].rpartition("\\")[2].rpartition("::")[2]
    if name.islower():
        name = symptom.exception  # "cv2.error" says more than "error"
    if site and site.source and symptom.is_check and symptom.is_stock:
        return site.source
    title = ": ".join(filter(None, (name, symptom.gist)))
    if site and (symptom.needs_line or not symptom.gist):
        return f"{one_line(title, 70) or 'Failed'} ({place(site)})"
    return title
