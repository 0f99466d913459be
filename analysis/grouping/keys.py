"""The keys that an index needs to find a failure's cluster and its neighbours."""

from zlib import crc32

from analysis.grouping.messages import shape, words
from analysis.grouping.signature import Features, digest
from analysis.grouping.symptoms import Symptom, file_name, function_name, place

_KEY_BYTES = 12
_DISTINCTIVE_WORDS = 5  # a message this long is hardly written twice by chance
_MOST_FRAMES = 24
_MOST_WORDS = 16
_NEIGHBOUR_FRAMES = 6


def of(symptom: Symptom) -> tuple[tuple[str, ...], tuple[str, ...], Features]:
    """Cluster keys, neighbour keys, and features."""
    form = shape(symptom.gist)
    said = words(symptom.gist)
    cluster_keys = (digest(symptom.exception, *key, size=_KEY_BYTES) for key in _reasons(symptom, form, said))
    frames = list(dict.fromkeys(_short(place(frame)) for frame in reversed(symptom.trail)))[:_MOST_FRAMES]
    own = list(dict.fromkeys(_short(place(frame)) for frame in reversed(symptom.stack)))
    neighbour_keys = (
        *own[:_NEIGHBOUR_FRAMES],
        _short(f"{symptom.exception} {form}"),
        _short(" ".join(said[:4])),
    )
    features = Features(exception=_short(symptom.exception), words=said[:_MOST_WORDS], frames=frames)
    return tuple(cluster_keys), neighbour_keys if said else neighbour_keys[:-1], features


def _reasons(symptom: Symptom, form: str, said: list[str]) -> list[tuple[str, ...]]:
    """Each is reason enough to suspect one cause behind two failures with one exception."""
    site, stack = symptom.site, symptom.stack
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
