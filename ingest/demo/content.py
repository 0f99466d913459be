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
    tests: Sequence[str]  # the tests that can fail with it, the likeliest first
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


def _load_tests() -> list[Test]:
    tests = []
    for file, entry in read_table("suite.toml").items():
        for index, name in enumerate(entry["tests"]):
            # From 0.4 to 2 times the file's typical duration, and always the same for one name.
            factor = 0.4 + zlib.crc32(name.encode()) % 160 / 100
            test = Test(
                file=file,
                name=name,
                line=18 + 13 * index,
                seconds=entry["seconds"] * factor,
                linux_only=entry.get("linux_only", False),
            )
            tests.append(test)
    return tests


TESTS = _load_tests()
ERRORS = {name: Error(**fields) for name, fields in read_table("errors.toml").items()}
