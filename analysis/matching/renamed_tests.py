"""Tells from a diff what a test is called afterwards: its file may move, and its class or it be renamed."""

from pathlib import PurePosixPath
from typing import NamedTuple

from analysis.codeowners import likely_file
from analysis.diffs import ChangedFile, Diff
from analysis.matching.following import JVM_FILES, rename_words
from analysis.results import TestName


class TestAddress(NamedTuple):
    """What a diff can change about a test's identity."""

    key: str
    file: str  # as much of its path as we know, or its class, as `Diff.files_at` takes them

    @property
    def possible_stems(self) -> set[str]:
        """Its file's name without the extension, whether `file` is CartTest.java or acme.CartTest."""
        return {PurePosixPath(self.file).stem, self.file.partition("$")[0].rpartition(".")[2]}


def address_of(test: TestName, outermost_file: str = "") -> TestAddress:
    """`outermost_file` is from a trace of the test. It stands in where the runner names no file."""
    if test.file:
        return TestAddress(test.key, likely_file(test))
    if outermost_file.endswith("_test.go") and " " in test.key:
        package_folder = test.key.partition(" ")[0].replace(".", "/")
        return TestAddress(test.key, f"{package_folder}/{outermost_file}")
    if outermost_file and not outermost_file.endswith(JVM_FILES):
        return TestAddress(test.key, outermost_file)
    return TestAddress(test.key, test.classname)


def follow_test(address: TestAddress, diff: Diff) -> TestAddress:
    """Return the test's address after the diff. It is the same unless the diff is certain."""
    files = diff.files_once_at(address.file) if address.file else []
    if len(files) != 1:
        return address
    file = files[0]
    key = rename_words(_move_key(address.key, file), [file.renames])
    # A renamed helper may share a word with the title of a test that was replaced by another.
    for added in file.tests_added:
        if added in key and added not in address.key:
            return address
    if key == address.key and file.path == file.old_path:
        return address
    return TestAddress(key, file.path)


def _move_key(key: str, file: ChangedFile) -> str:
    """Many runners start a key with the end of the file's path: tests.test_pay, com.acme.CartTest."""
    for old_path, new_path in _spellings(file):
        old_parts = old_path.parts
        new_parts = new_path.parts
        # Where the key's path starts is the runner's choice, so leading folders are dropped in turn.
        while old_parts and new_parts:
            old_start = ".".join(old_parts)
            if key.startswith((f"{old_start} ", f"{old_start}.")):
                return ".".join(new_parts) + key.removeprefix(old_start)
            if old_parts[0] != new_parts[0]:
                break
            old_parts = old_parts[1:]
            new_parts = new_parts[1:]
    return key


def _spellings(file: ChangedFile) -> list[tuple[PurePosixPath, PurePosixPath]]:
    """Return the file's old and new path in each form that a key may have."""
    old = PurePosixPath(file.old_path)
    new = PurePosixPath(file.path)
    if old == new:
        return []
    if old.suffix == ".go":
        return [(old.parent, new.parent)]
    return [
        (old, new),
        (old.parent / old.stem, new.parent / new.stem),
        (PurePosixPath(old.name), PurePosixPath(new.name)),
        (PurePosixPath(old.stem), PurePosixPath(new.stem)),
    ]
