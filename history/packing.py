"""The compact forms in which results are stored in binary columns.

Each is one byte, its format version, and then data compressed with Zstandard. Rising ids are stored as
the differences between them, which are mostly 1 and so compress to almost nothing.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import zstandard
from numpy.typing import ArrayLike, NDArray

FORMAT = b"\x01"
Blob = bytes | memoryview
Ints = NDArray[np.int64]


def pack(data: bytes, level: int = 3) -> bytes:
    return FORMAT + zstandard.compress(data, level)


def unpack(blob: Blob) -> bytes:
    if not blob:
        return b""
    if bytes(blob[:1]) != FORMAT:
        raise ValueError("This data was stored by a newer Flakeboard: upgrade to read it.")
    return zstandard.decompress(bytes(blob[1:]))


def pack_json(value: dict[str, Any]) -> bytes:
    return pack(json.dumps(value).encode())


def unpack_json(blob: Blob) -> dict[str, Any]:
    value: dict[str, Any] = json.loads(unpack(blob))
    return value


def pack_columns(*columns: ArrayLike) -> bytes:
    """Pack a table of integers, given as columns of equal length."""
    return pack(np.asarray(columns, "<i8").tobytes())


def unpack_columns(blob: Blob, count: int) -> Ints:
    """Return the `count` columns that `pack_columns` was given."""
    return np.frombuffer(unpack(blob), "<i8").reshape(count, -1)


@dataclass(frozen=True)
class Tries:
    """Every try of one report, in the order that it ran."""

    test_ids: Ints
    outcomes: NDArray[np.uint8]
    seconds: NDArray[np.float32]  # NaN where unknown

    def pack(self) -> bytes:
        id_steps = np.diff(self.test_ids, prepend=0).astype("<i8")
        # The top half of a float32 keeps a duration to 0.4%, at any size. Adding 0x8000 rounds it.
        durations = ((self.seconds.view(np.uint32) + 0x8000) >> 16).astype("<u2")
        return pack(id_steps.tobytes() + self.outcomes.tobytes() + durations.tobytes())

    @classmethod
    def unpack(cls, blob: Blob) -> Self:
        data = unpack(blob)
        count = len(data) // 11  # 8 bytes for an id, 1 for an outcome and 2 for a duration
        id_steps = np.frombuffer(data, "<i8", count)
        outcomes = np.frombuffer(data, np.uint8, count, offset=8 * count)
        top_halves = np.frombuffer(data, "<u2", count, offset=9 * count)
        seconds = (top_halves.astype(np.uint32) << 16).view(np.float32)
        return cls(id_steps.cumsum(), outcomes, seconds)


@dataclass(frozen=True)
class IdSet:
    """A set of ids, kept as ranges. A suite's tests get consecutive ids, so thousands take a few numbers."""

    # The first id of each range and the first id after it, rising: {1, 2, 3, 7} is [1, 4, 7, 8].
    edges: Ints

    @classmethod
    def of(cls, ids: ArrayLike) -> Self:
        rising = np.sort(np.asarray(ids, np.int64))
        before_gap = np.flatnonzero(np.diff(rising) > 1)
        starts = [rising[:1], rising[before_gap + 1]]
        ends = [rising[before_gap] + 1, rising[-1:] + 1]
        return cls(np.sort(np.concatenate(starts + ends)))

    @classmethod
    def of_arrays(cls, arrays: Iterable[Ints]) -> Self:
        return cls.of(np.concatenate([np.empty(0, np.int64), *arrays]))

    @classmethod
    def union(cls, sets: Iterable["IdSet"]) -> "IdSet":
        return IdCounts.sum((id_set, 1) for id_set in sets).positive()

    def __bool__(self) -> bool:
        return bool(len(self.edges))

    def __len__(self) -> int:
        return int((self.edges[1::2] - self.edges[::2]).sum())

    def __sub__(self, other: "IdSet") -> "IdSet":
        return IdCounts.sum([(self, 1), (other, -1)]).positive()

    def __and__(self, other: "IdSet") -> "IdSet":
        return self - (self - other)

    def tolist(self) -> list[int]:
        ids: list[int] = []
        for start, stop in self.edges.reshape(-1, 2).tolist():
            ids.extend(range(start, stop))
        return ids

    def holds(self, ids: ArrayLike) -> NDArray[np.bool_]:
        """Return, for each of these ids, whether it is in the set."""
        edges_passed = self.edges.searchsorted(np.asarray(ids), "right")
        return np.asarray(edges_passed % 2 == 1)  # after an odd number of edges, we are inside a range

    def pack(self) -> bytes:
        return pack_columns(np.diff(self.edges, prepend=0))

    @classmethod
    def unpack(cls, blob: Blob) -> Self:
        return cls(unpack_columns(blob, 1)[0].cumsum())


NOTHING = IdSet.of([])


@dataclass(frozen=True)
class IdCounts:
    """A count for every id, kept as the ids at which the count changes, and by how much.

    A count of 5 for the ids 1 to 3, and of 0 for all others, has `ids` [1, 4] and `steps` [5, -5].
    """

    ids: Ints
    steps: Ints

    @classmethod
    def sum(cls, weighted_sets: Iterable[tuple[IdSet, int]]) -> "IdCounts":
        """Return, for each id, the total weight of the sets that hold it."""
        parts = []
        for id_set, weight in weighted_sets:
            range_count = len(id_set.edges) // 2
            parts.append(cls(id_set.edges, np.tile([weight, -weight], range_count)))
        return cls.add(parts)

    @classmethod
    def add(cls, parts: Iterable["IdCounts"]) -> "IdCounts":
        # numpy can't concatenate an empty list.
        all_ids = [np.empty(0, np.int64)]
        all_steps = [np.empty(0, np.int64)]
        for part in parts:
            all_ids.append(part.ids)
            all_steps.append(part.steps)
        ids, index_in_ids = np.unique(np.concatenate(all_ids), return_inverse=True)
        steps = np.bincount(index_in_ids, weights=np.concatenate(all_steps)).astype(np.int64)
        return cls(ids[steps != 0], steps[steps != 0])

    def at(self, ids: ArrayLike) -> Ints:
        """Return the count of each of these ids."""
        counts = np.concatenate([[0], self.steps.cumsum()])
        return np.asarray(counts[self.ids.searchsorted(np.asarray(ids), "right")])

    def positive(self) -> IdSet:
        """Return the ids whose count is above zero."""
        is_positive = self.steps.cumsum() > 0
        is_edge = np.diff(is_positive, prepend=False)
        return IdSet(self.ids[is_edge])

    def pack(self) -> bytes:
        return pack_columns(np.diff(self.ids, prepend=0), self.steps)

    @classmethod
    def unpack(cls, blob: Blob) -> Self:
        gaps, steps = unpack_columns(blob, 2)
        return cls(gaps.cumsum(), steps)
