"""The keys that an index needs to find a failure's cluster and its neighbours."""

from itertools import islice
from zlib import crc32

from analysis.grouping.messages import words
from analysis.grouping.signature import Features, digest
from analysis.grouping.symptoms import Symptom, file_name, function_name, place
from analysis.traces import Frame

_KEY_BYTES = 12
_DISTINCTIVE_WORDS = 5  # a message this long is hardly written twice by chance
_MOST_FRAMES = 24
_MOST_WORDS = 16
_NEIGHBOUR_FRAMES = 6


def of(symptom: Symptom) -> tuple[tuple[str, ...], tuple[str, ...], Features]:
    """Cluster keys, neighbour keys, and features."""
    said = words(symptom.gist)
    cluster_keys = [digest(symptom.exception, *key, size=_KEY_BYTES) for key in _reasons(symptom, said)]
    own = _innermost(symptom.stack)
    trail = own if len(symptom.trail) == len(symptom.stack) else _innermost(symptom.trail)
    neighbour_keys = [*own[:_NEIGHBOUR_FRAMES], _short(f"{symptom.exception} {symptom.shape}")]
    if said:
        neighbour_keys.append(_short(" ".join(said[:4])))
    features = Features(exception=_short(symptom.exception), words=said[:_MOST_WORDS], frames=trail)
    return tuple(cluster_keys), tuple(dict.fromkeys(neighbour_keys)), features


def _innermost(frames: tuple[Frame, ...]) -> list[str]:
    """Recursion repeats a frame, which counts once."""
    places = dict.fromkeys(map(place, reversed(frames)))
    return [_short(name) for name in islice(places, _MOST_FRAMES)]


def _reasons(symptom: Symptom, said: list[str]) -> list[tuple[str, ...]]:
    """Each is reason enough to suspect one cause behind two failures with one exception."""
    site, stack, form = symptom.site, symptom.stack, symptom.shape
    if site is None:
        return [("message", symptom.gist)]
    steps = (f"{place(frame)} {frame.source or frame.line}" for frame in stack)
    reasons = [("stack", *steps)]
    if not symptom.is_check:
        reasons.append(("shape", form, place(site)))
        return [*reasons, ("message", symptom.gist)] if len(said) >= _DISTINCTIVE_WORDS else reasons
    # Checks are worded alike everywhere, and share their helpers, so they need the test's file too.
    test = stack[0]
    if site.source:
        reasons.append(("shape", form, place(site), file_name(test)))
    if form.strip("=!<> ") or not site.source:
        reasons.append(("check", form, site.source, file_name(test)))
    if (function := function_name(test)).lower().startswith("test"):
        reasons.append(("twin", symptom.gist, function))  # one test, inherited or copied by several classes
    return reasons


def _short(text: str) -> str:
    return f"{crc32(text.encode(errors='replace')):08x}"
