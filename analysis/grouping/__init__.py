"""Tells which failures are the same one. See docs/reference/grouping.md.

`compute_signature` (in `fingerprints.py`) takes a failure through these steps:

1. `primary_trace.py` picks the trace that stands for the failure, or makes one from its message.
2. `normalising.py` reduces that trace to what stays the same each time the failure happens.
3. `parts.py` lists the labelled values that identify it, with `call_path.py` for its frames. Their hash is
   the fingerprint.
4. `keys.py` computes the keys by which `clusters.py`, or a database, finds related failures.
"""

from analysis.grouping.clusters import SIMILAR_ENOUGH, Grouped, group, similarity
from analysis.grouping.fingerprints import compute_signature
from analysis.grouping.loose_keys import error_key, key_without_preferred_lines, place_key
from analysis.grouping.masks import mask
from analysis.grouping.primary_trace import own_frames
from analysis.grouping.signature import LineUse, Part, PartKind, Signature, hash_parts

__all__ = [
    "SIMILAR_ENOUGH",
    "VERSION",
    "Grouped",
    "LineUse",
    "Part",
    "PartKind",
    "Signature",
    "compute_signature",
    "describe",
    "error_key",
    "group",
    "hash_parts",
    "key_without_preferred_lines",
    "mask",
    "own_frames",
    "place_key",
    "similarity",
]

# Raise it whenever a failure may get another fingerprint or other keys, so that stored ones are regrouped.
VERSION = 2

describe = compute_signature  # its name in version 0.1.0
