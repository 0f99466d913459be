"""The form in which a diff's files are stored: compressed JSON."""

import json
import zlib
from typing import Any

from analysis.diffs.model import ChangedFile, FileStatus, Hunk, Rename, Skip


def pack_files(files: tuple[ChangedFile, ...]) -> bytes:
    return zlib.compress(json.dumps([vars(file) for file in files], separators=(",", ":")).encode())


def unpack_files(packed: bytes) -> tuple[ChangedFile, ...]:
    return tuple(_unpack_file(fields) for fields in json.loads(zlib.decompress(packed)))


def _unpack_file(fields: dict[str, Any]) -> ChangedFile:
    for name, value in fields.items():
        if isinstance(value, list):
            fields[name] = tuple(value)
    fields["status"] = FileStatus(fields["status"])
    fields["renames"] = tuple(map(Rename._make, fields["renames"]))
    fields["skips"] = tuple(map(Skip._make, fields.get("skips", ())))
    if fields["hunks"] is not None:
        fields["hunks"] = tuple(map(Hunk._make, fields["hunks"]))
    return ChangedFile(**fields)
