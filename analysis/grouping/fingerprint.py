"""From a failure to its signature."""

import re

from analysis.grouping.masks import mask
from analysis.grouping.messages import gist, says_nothing, shape, words
from analysis.grouping.signature import Features, Parts, Signature, digest
from analysis.results import Cause, Failure
from analysis.traces import Frame, Trace, find_traces, main_trace


def describe(failure: Failure) -> Signature:
    trace = main_trace(find_traces(failure.text))
    if trace is None:
        exception, message = failure.exception, failure.message or failure.text
        trace = Trace("", exception, message.strip(), (), 0, 0, 0)
    root = trace.chain[-1]
    own = [f for f in trace.frames if f.own] or list(trace.frames)
    said = gist(trace.message)
    parts = [
        ("exception", trace.exception),
        ("root cause", root.exception if root is not trace else ""),
        ("message", said),
    ]
    site = _name(own[-1]) if own else ""
    if own:
        parts += [("frame", site), ("source", own[-1].source)]
    hung = failure.cause is Cause.TIMEOUT and failure.test and not own
    generic = not own and says_nothing(said) and not hung
    if generic or hung:
        parts += [
            ("cause", failure.cause.value),
            ("test", failure.test.key) if failure.test else ("step", mask(failure.step)),
        ]
    kept: Parts = tuple(part for part in parts if part[1])
    names = [digest(_name(f), size=4) for f in own[::-1][:24]]
    keys = (
        ()
        if generic or hung
        else (
            digest(trace.exception, shape(said), site),
            digest(trace.exception, *map(_name, trace.frames), own[-1].source if own else said),
        )
    )
    return Signature(
        digest(*(re.sub("<id>", "<n>", f"{a}={b}") for a, b in kept)),
        generic,
        trace.exception,
        trace.message[:1000],
        (": ".join(filter(None, (trace.exception, said))) or "Failed")[:120],
        kept,
        keys,
        () if generic else (*names[:7], digest(trace.exception, shape(said), size=8)),
        Features(exception=trace.exception[:100], words=words(shape(said))[:20], frames=names),
    )


def _name(frame: Frame) -> str:
    return f"{frame.path.rpartition('/')[2]} in {frame.function}"
