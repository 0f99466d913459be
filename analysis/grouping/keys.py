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
    places = [place(frame) for frame in symptom.stack]
    cluster_keys = (digest(symptom.exception, *key, size=_KEY_BYTES) for key in _reasons(symptom, form, said, places))
    frames = [_short(name) for name in list(dict.fromkeys(reversed(places)))[:_MOST_FRAMES]]
    neighbour_keys = (*frames[:_NEIGHBOUR_FRAMES], _short(f"{symptom.exception} {form}"), _short(" ".join(said[:4])))
    features = Features(exception=_short(symptom.exception), words=said[:_MOST_WORDS], frames=frames)
    return tuple(cluster_keys), neighbour_keys if said else neighbour_keys[:-1], features


def _reasons(symptom: Symptom, form: str, said: list[str], places: list[str]) -> list[tuple[str, ...]]:
    """Each is reason enough to suspect one cause behind two failures with one exception."""
    site, stack = symptom.site, symptom.stack
    if site is None:
        return [("message", symptom.gist)]
    steps = (f"{name} {frame.source or frame.line}" for name, frame in zip(places, stack, strict=True))
    reasons = [("stack", *steps), ("shape", form, place(site))]
    if symptom.is_check:
        # The tests of one file try one unit, so the same check failing in several is seldom chance.
        if form.strip("=!<> ") or not site.source:
            reasons.append(("check", form, file_name(stack[0]), site.source))
        # One test that several classes inherit or copy.
        if (function := function_name(stack[0])).isidentifier():
            reasons.append(("twin", symptom.gist, function))
    elif len(said) >= _DISTINCTIVE_WORDS:
        reasons.append(("message", symptom.gist))
    return reasons


def _short(text: str) -> str:
    return f"{crc32(text.encode(errors='replace')):08x}"
