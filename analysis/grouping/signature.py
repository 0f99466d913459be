"""What grouping knows about one failure."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import TypedDict

Part = tuple[str, str]  # a label and a value, such as ("exception", "KeyError")
Parts = tuple[Part, ...]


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


def digest(*values: str, size: int = 16) -> str:
    """Returns a hash of the values, `size` bytes long, in hexadecimal."""
    return blake2b("\0".join(values).encode(errors="replace"), digest_size=size).hexdigest()
