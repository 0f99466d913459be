"""What grouping knows about one failure."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from hashlib import blake2b
from typing import NamedTuple, TypedDict

from analysis.grouping.frames import frame_name
from analysis.traces import Frame

Parts = tuple[tuple[str, str], ...]  # labels and values, such as ("exception", "KeyError")


class PartKind(StrEnum):
    MESSAGE = "message"  # masked words of an error
    FRAME = "frame"  # "total in cart.py", or "cart.py:12" where the line counts
    SOURCE = "source"  # a frame's line of code
    TEST = "test"  # the test's key, for a failure that has no frames to go by
    OTHER = "other"


class LineUse(StrEnum):
    """How much a fingerprint relies on a frame's line number."""

    NONE = "none"
    # It tells two calls apart. If the file has changed and we don't know how, the function may stand in.
    PREFERRED = "preferred"
    # Nothing else tells this assertion from the others in its function.
    REQUIRED = "required"


class Part(NamedTuple):
    """One of the values that a fingerprint is the hash of."""

    label: str
    value: str
    kind: PartKind = PartKind.OTHER
    frame: Frame | None = None  # that a FRAME or SOURCE part was made from
    line_use: LineUse = LineUse.NONE

    def without_line(self) -> "Part":
        """Returns the part with its frame named by function, not by line."""
        if self.frame is None or self.line_use is LineUse.NONE:
            return self
        return self._replace(value=frame_name(self.frame), line_use=LineUse.NONE)


class Features(TypedDict):
    """What `similarity` compares. It is plain JSON, so that it can be stored."""

    exception: str  # a short hash
    words: list[str]  # of the masked message
    frames: list[str]  # short hashes, innermost first


@dataclass(frozen=True, slots=True)
class Signature:
    fingerprint: str  # the strict identity, which verdicts use
    is_generic: bool  # nothing tells the failure from others, as with a bare "exit code 1"
    exception: str
    message: str  # unmasked
    title: str
    parts: Parts  # all that went into the fingerprint
    cluster_keys: tuple[str, ...]  # fingerprints that share one are in one cluster
    neighbour_keys: tuple[str, ...]  # fingerprints that share one are worth comparing for similarity
    features: Features
    details: tuple[Part, ...] = ()  # the same parts, with what each was made from


def hash_parts(parts: Iterable[Part]) -> str:
    """Returns the fingerprint that these parts make."""
    values = []
    for part in parts:
        # A random id is now and then all digits, and is then masked as a number.
        values.append(f"{part.label}={part.value}".replace("<id>", "<n>"))
    return digest(*values)


def digest(*values: str, size: int = 16) -> str:
    """Returns a hash of the values, `size` bytes long, in hexadecimal."""
    return blake2b("\0".join(values).encode(errors="replace"), digest_size=size).hexdigest()
