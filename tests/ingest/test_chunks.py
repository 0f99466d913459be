import io

import pytest

from ingest import chunks
from ingest.models import InboxItem


@pytest.mark.parametrize("size", [0, 1, 10, 11, 20, 21, 40, 55])
def test_a_file_comes_back_whole_and_alone_from_any_number_of_chunks(db, monkeypatch, size):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 10)
    item, files = InboxItem.objects.create(kind="files", key="1"), [bytes(range(size)), b"the next file"]
    for place, body in enumerate(files):
        chunks.save(item, place, io.BytesIO(body))
    assert [chunks.load(item, place).read() for place in (0, 1)] == files
