"""Keeps the files of inbox items in the database, in compressed chunks, since workers share no disk."""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO

from history import packing
from ingest.models import Chunk, InboxItem

CHUNK_BYTES = 4 * 1024 * 1024
_CHUNKS_PER_QUERY = 2  # with two, the first query for a small file also shows that there is no more


def save(item: InboxItem, file: int, stream: BinaryIO) -> None:
    """Store the stream as the item's file with this index."""
    while True:
        data = stream.read(CHUNK_BYTES)
        if not data:
            return
        Chunk.objects.create(item=item, file=file, data=packing.pack(data, level=1))


def load(item: InboxItem, file: int) -> BinaryIO:
    """Return the item's file with this index, as a stream that fetches its chunks when they are needed."""
    return io.BufferedReader(_ChunkReader(_fetch_chunks(item, file)))


def _fetch_chunks(item: InboxItem, file: int) -> Iterator[bytes]:
    chunks = Chunk.objects.filter(item=item, file=file).order_by("pk").values_list("pk", "data")
    last_id = 0
    while True:
        rows = list(chunks.filter(pk__gt=last_id)[:_CHUNKS_PER_QUERY])
        for chunk_id, data in rows:
            last_id = chunk_id
            yield packing.unpack(data)
        if len(rows) < _CHUNKS_PER_QUERY:
            return


class _ChunkReader(io.RawIOBase):
    """Reads a series of chunks as one stream."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._current = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            bytes_read = self._current.readinto(buffer)
            if bytes_read:
                return bytes_read
            chunk = next(self._chunks, None)
            if chunk is None:
                return 0
            self._current = io.BytesIO(chunk)
