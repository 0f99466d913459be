"""Files wait in the database, compressed and in pieces, since workers share no disk."""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO

from history import packing
from ingest.models import Chunk, InboxItem

CHUNK_BYTES = 4 * 1024 * 1024


def save(item: InboxItem, file: int, stream: BinaryIO) -> None:
    while data := stream.read(CHUNK_BYTES):
        Chunk.objects.create(item=item, file=file, data=packing.pack(data, level=1))


def load(item: InboxItem, file: int) -> BinaryIO:
    chunks = Chunk.objects.filter(item=item, file=file)

    def pieces() -> Iterator[bytes]:
        after = 0
        while row := chunks.filter(pk__gt=after).order_by("pk").values_list("pk", "data").first():
            after, data = row[0], packing.unpack(row[1])
            yield data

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
