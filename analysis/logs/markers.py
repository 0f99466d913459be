"""Rules out most of the runners' markers at a cost that doesn't grow with their number.

The 4-byte word at every other byte of a block is hashed and ticked in a table. A marker starts at an even
or an odd byte, so it can be there only if, for one of the two, all the words that it covers are ticked.
"""

from collections.abc import Iterable
from itertools import compress

import numpy as np
from numpy.typing import NDArray

_BITS = 18
_ALWAYS_TICKED = 1 << _BITS
_MULTIPLIER = np.uint32(2654435761)
_WORDS_COMPARED = 12


class MarkerFilter:
    def __init__(self, markers: Iterable[str]) -> None:
        self._markers = list(markers)
        self._words = np.full((len(self._markers), 2, _WORDS_COMPARED), _ALWAYS_TICKED)
        for ways, marker in zip(self._words, self._markers, strict=True):
            for skipped, way in enumerate(ways):
                hashes = _hashes(marker.encode()[skipped:])[-_WORDS_COMPARED:]
                way[: len(hashes)] = hashes

    def possible_in(self, text: str) -> set[str]:
        """All the markers that are in the text, and a few that aren't."""
        ticked = np.zeros(_ALWAYS_TICKED + 1, dtype=bool)
        ticked[_hashes(text.encode(errors="replace"))] = ticked[_ALWAYS_TICKED] = True
        return set(compress(self._markers, ticked[self._words].all(axis=2).any(axis=1).tolist()))


def _hashes(data: bytes) -> NDArray[np.uint32]:
    words: NDArray[np.uint32] = np.ndarray(max(len(data) // 2 - 1, 0), "<u4", data, strides=(2,))
    hashes = words * _MULTIPLIER
    hashes >>= 32 - _BITS
    return hashes
