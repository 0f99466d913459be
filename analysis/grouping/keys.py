"""Computes the keys by which an index finds a failure's cluster, and the clusters that may be similar.

The keys are stored, so any change to what is hashed, labels included, needs a new `VERSION`.
"""

from typing import NamedTuple
from zlib import crc32

from analysis.grouping.frames import file_name, frame_name, function_name
from analysis.grouping.messages import distinct_words
from analysis.grouping.normalising import NormalisedTrace
from analysis.grouping.signature import Features, digest
from analysis.traces import Frame

_CLUSTER_KEY_BYTES = 12
_DISTINCTIVE_WORDS = 5  # a message this long is hardly written twice by chance
_MAX_FEATURE_FRAMES = 24
_MAX_FEATURE_WORDS = 16
_NEIGHBOUR_FRAMES = 6  # failures that share one of so many innermost frames are compared
_NEIGHBOUR_WORDS = 4  # as are failures whose messages open with the same so many words

# A label, and the values that two failures with one exception must share to be in one cluster.
# `reasons.py` has the words for each kind.
Link = tuple[str, ...]


class IndexKeys(NamedTuple):
    """The fields of a `Signature` that relate it to others."""

    cluster_keys: tuple[str, ...]
    neighbour_keys: tuple[str, ...]
    features: Features


def compute_keys(trace: NormalisedTrace) -> IndexKeys:
    words = distinct_words(trace.masked_message)
    cluster_keys = links_by_key(trace)

    own_frame_hashes = _frame_hashes(trace.own_frames)
    neighbour_keys = own_frame_hashes[:_NEIGHBOUR_FRAMES]
    neighbour_keys.append(_short_hash(f"{trace.exception} {trace.message_shape}"))
    if words:
        neighbour_keys.append(_short_hash(" ".join(words[:_NEIGHBOUR_WORDS])))

    if len(trace.all_frames) == len(trace.own_frames):
        all_frame_hashes = own_frame_hashes
    else:
        all_frame_hashes = _frame_hashes(trace.all_frames)
    features = Features(
        exception=_short_hash(trace.exception), words=words[:_MAX_FEATURE_WORDS], frames=all_frame_hashes
    )
    return IndexKeys(tuple(cluster_keys), tuple(_without_repeats(neighbour_keys)), features)


def links_by_key(trace: NormalisedTrace) -> dict[str, Link]:
    """Returns the failure's cluster keys, each with what it is the hash of."""
    return {digest(trace.exception, *link, size=_CLUSTER_KEY_BYTES): link for link in _cluster_links(trace)}


def _cluster_links(trace: NormalisedTrace) -> list[Link]:
    """Returns what this failure may share with another. Any one of them suggests a common cause."""
    failing_frame = trace.failing_frame
    if failing_frame is None:
        return [("message", trace.masked_message)]

    stack = ["stack"]
    for frame in trace.own_frames:
        stack.append(f"{frame_name(frame)} {frame.source or frame.line}")
    links = [tuple(stack)]
    if trace.is_assertion:
        links += _assertion_links(trace, failing_frame)
    else:
        links.append(("shape", trace.message_shape, frame_name(failing_frame)))
        if len(distinct_words(trace.masked_message)) >= _DISTINCTIVE_WORDS:
            links.append(("message", trace.masked_message))
    return links


def _assertion_links(trace: NormalisedTrace, failing_frame: Frame) -> list[Link]:
    """Assertions are worded alike everywhere and share their helpers, so each link names the test too."""
    test_frame = trace.own_frames[0]
    test_file = file_name(test_frame)
    test_function = function_name(test_frame)
    shape = trace.message_shape

    links: list[Link] = []
    if failing_frame.source:
        links.append(("shape", shape, frame_name(failing_frame), test_file))
    is_more_than_operators = bool(shape.strip("=!<> "))
    if is_more_than_operators or not failing_frame.source:
        links.append(("check", shape, failing_frame.source, test_file))
    if test_function.lower().startswith("test"):
        # One test, inherited or copied by several classes.
        links.append(("twin", trace.masked_message, test_function))
    return links


def _frame_hashes(frames: tuple[Frame, ...]) -> list[str]:
    """Returns hashes of the innermost frames, innermost first. A recursive function counts once."""
    names = _without_repeats([frame_name(frame) for frame in reversed(frames)])
    return [_short_hash(name) for name in names[:_MAX_FEATURE_FRAMES]]


def _without_repeats(values: list[str]) -> list[str]:
    return list(dict.fromkeys(values))


def _short_hash(text: str) -> str:
    checksum = crc32(text.encode(errors="replace"))
    return f"{checksum:08x}"
