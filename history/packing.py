"""The packed forms of what we store. Each begins with one byte, its format version."""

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
    return pack(np.asarray(columns, "<i8").tobytes())


def unpack_columns(blob: Blob, count: int) -> Ints:
    return np.frombuffer(unpack(blob), "<i8").reshape(count, -1)


@dataclass(frozen=True)
class Tries:
    """Every try of one report, in the order that it ran."""

    test_ids: Ints
    outcomes: NDArray[np.uint8]
    seconds: NDArray[np.float32]  # NaN where unknown

    def pack(self) -> bytes:
        steps = np.diff(self.test_ids, prepend=0).astype("<i8")
        # The top half of a float32 keeps a duration to 0.4%, at any size.
        durations = ((self.seconds.view(np.uint32) + 0x8000) >> 16).astype("<u2")
        return pack(steps.tobytes() + self.outcomes.tobytes() + durations.tobytes())

    @classmethod
    def unpack(cls, blob: Blob) -> Self:
        data = unpack(blob)
        count = len(data) // 11
        durations = np.frombuffer(data, "<u2", count, 9 * count).astype(np.uint32) << 16
        return cls(
            np.frombuffer(data, "<i8", count).cumsum(),
            np.frombuffer(data, np.uint8, count, 8 * count),
            durations.view(np.float32),
        )


@dataclass(frozen=True)
class IdSet:
    """Ids as ranges. A suite's tests get consecutive ids, so a set of thousands is a few numbers."""

    edges: Ints  # rising: the first id of a range, the first id after it, and so on

    @classmethod
    def of(cls, ids: ArrayLike) -> Self:
        rising = np.sort(np.asarray(ids, np.int64))
        gaps = np.flatnonzero(np.diff(rising) > 1)
        edges = (rising[:1], rising[gaps] + 1, rising[gaps + 1], rising[-1:] + 1)
        return cls(np.sort(np.concatenate(edges)))

    @classmethod
    def of_arrays(cls, arrays: Iterable[Ints]) -> Self:
        return cls.of(np.concatenate([np.empty(0, np.int64), *arrays]))

    @classmethod
    def union(cls, sets: Iterable["IdSet"]) -> "IdSet":
        return IdCounts.sum((each, 1) for each in sets).positive()

    def __bool__(self) -> bool:
        return bool(len(self.edges))

    def __len__(self) -> int:
        return int((self.edges[1::2] - self.edges[::2]).sum())

    def __sub__(self, other: "IdSet") -> "IdSet":
        return IdCounts.sum([(self, 1), (other, -1)]).positive()

    def __and__(self, other: "IdSet") -> "IdSet":
        return self - (self - other)

    def holds(self, ids: ArrayLike) -> NDArray[np.bool_]:
        return np.asarray(self.edges.searchsorted(np.asarray(ids), "right") % 2 == 1)

    def pack(self) -> bytes:
        return pack_columns(np.diff(self.edges, prepend=0))

    @classmethod
    def unpack(cls, blob: Blob) -> Self:
        return cls(unpack_columns(blob, 1)[0].cumsum())


NOTHING = IdSet.of([])


@dataclass(frozen=True)
class IdCounts:
    """A count for every id, kept as the ids at which it changes and by how much."""

    ids: Ints
    steps: Ints

    @classmethod
    def sum(cls, weighted_sets: Iterable[tuple[IdSet, int]]) -> "IdCounts":
        return cls.add(
            cls(each.edges, np.tile([weight, -weight], len(each.edges) // 2))
            for each, weight in weighted_sets
        )

    @classmethod
    def add(cls, parts: Iterable["IdCounts"]) -> "IdCounts":
        every = [cls(np.empty(0, np.int64), np.empty(0, np.int64)), *parts]
        ids, places = np.unique(np.concatenate([part.ids for part in every]), return_inverse=True)
        steps = np.bincount(places, np.concatenate([part.steps for part in every])).astype(np.int64)
        return cls(ids[steps != 0], steps[steps != 0])

    def at(self, ids: ArrayLike) -> Ints:
        levels = np.concatenate([[0], self.steps.cumsum()])
        return np.asarray(levels[self.ids.searchsorted(np.asarray(ids), "right")])

    def positive(self) -> IdSet:
        inside = self.steps.cumsum() > 0
        return IdSet(self.ids[np.diff(inside, prepend=False)])

    def pack(self) -> bytes:
        return pack_columns(np.diff(self.ids, prepend=0), self.steps)

    @classmethod
    def unpack(cls, blob: Blob) -> Self:
        gaps, steps = unpack_columns(blob, 2)
        return cls(gaps.cumsum(), steps)
