"""The simulated shop's tests and the errors that they can end in, read from `data/`."""

import tomllib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, NamedTuple


class Test(NamedTuple):
    file: str
    name: str
    line: int
    seconds: float  # its typical duration
    linux_only: bool

    @property
    def node_id(self) -> str:
        return f"{self.file}::{self.name}"


@dataclass(frozen=True)
class Error:
    tests: Sequence[str]  # those that it can strike, the likeliest first
    trace: str = ""
    call: str = ""
    stderr: str = ""
    waits: float = 0  # seconds that pass before it is raised
    hangs: bool = False
    is_retried: bool = False  # its test is marked to be run again, and then passes; no trace is left


def read_text(name: str) -> str:
    return (files(__package__) / "data" / name).read_text(encoding="utf-8")


def read_table(name: str) -> dict[str, Any]:
    return tomllib.loads(read_text(name))


def _tests() -> list[Test]:
    def weight(name: str) -> float:
        return 0.4 + zlib.crc32(name.encode()) % 160 / 100

    return [
        Test(file, name, 18 + 13 * place, entry["seconds"] * weight(name), entry.get("linux_only", False))
        for file, entry in read_table("suite.toml").items()
        for place, name in enumerate(entry["tests"])
    ]


TESTS = _tests()
ERRORS = {name: Error(**fields) for name, fields in read_table("errors.toml").items()}
