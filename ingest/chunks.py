"""Files wait in the database, compressed and in pieces, since workers share no disk."""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO

from history import packing
from ingest.models import Chunk, InboxItem

CHUNK_BYTES = 4 * 1024 * 1024
_AT_ONCE = 2  # so that the one query of a small file also shows where it ends


def save(item: InboxItem, file: int, stream: BinaryIO) -> None:
    while data := stream.read(CHUNK_BYTES):
        Chunk.objects.create(item=item, file=file, data=packing.pack(data, level=1))


def load(item: InboxItem, file: int) -> BinaryIO:
    chunks = Chunk.objects.filter(item=item, file=file).order_by("pk").values_list("pk", "data")

    def pieces() -> Iterator[bytes]:
        rows = list(chunks[:_AT_ONCE])
        while rows:
            yield from (packing.unpack(data) for _, data in rows)
            rows = list(chunks.filter(pk__gt=rows[-1][0])[:_AT_ONCE]) if len(rows) == _AT_ONCE else []

    return io.BufferedReader(_Joined(pieces()))


class _Joined(io.RawIOBase):
    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._piece = pieces, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (count := self._piece.readinto(buffer)):
            if (piece := next(self._pieces, None)) is None:
                return 0
            self._piece = io.BytesIO(piece)
        return count
