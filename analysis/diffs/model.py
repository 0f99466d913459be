"""What we keep of a diff. Lines count from 1, as in a trace."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from analysis.diffs.paths import PathIndex


class FileStatus(StrEnum):
    ADDED = "added"
    MODIFIED = "modified"
    RENAMED = "renamed"  # or moved; it may have been edited too
    REMOVED = "removed"


class Hunk(NamedTuple):
    """Neighbouring lines that were replaced, with no unchanged line among them.

    Where a count is 0, the start is the line before which the other side's lines stand.
    """

    old_start: int
    old_count: int
    new_start: int
    new_count: int
    only_renames: bool = False  # the same lines as before, but for names that were renamed


class Rename(NamedTuple):
    """A function, class or test that has a new name. A test's name may be a title, such as "adds up"."""

    old: str
    new: str


WHOLE_FILE = ""  # in place of a name


class Skip(NamedTuple):
    """A marker that skips a test, a class or the `WHOLE_FILE`."""

    name: str
    is_added: bool  # or else it was taken away
    is_certain: bool  # False if it has a condition, as `skipif` does


@dataclass(frozen=True)
class ChangedFile:
    """One file of a diff. If `hunks` is None we don't know which lines changed."""

    path: str  # of a removed file: where it was
    old_path: str  # the same as `path`, unless the file was renamed
    status: FileStatus = FileStatus.MODIFIED
    hunks: tuple[Hunk, ...] | None = None
    renames: tuple[Rename, ...] = ()  # defined or used in this file. See `renames.py` for what is certain.
    tests_added: tuple[str, ...] = ()  # a renamed test is neither added nor removed
    tests_removed: tuple[str, ...] = ()
    # The functions and tests with an edit in them. A patch shows only a few lines around each edit, so
    # there may be more.
    functions: tuple[str, ...] = ()
    skips: tuple[Skip, ...] = ()

    @property
    def is_edited(self) -> bool:
        """False if we know that the file was at most moved, and had names in it renamed."""
        if self.hunks is None or self.status in (FileStatus.ADDED, FileStatus.REMOVED):
            return True
        return not all(hunk.only_renames for hunk in self.hunks)

    def follow_line(self, old_line: int) -> int | None:
        """Return where a line is now. None if it was edited or removed, or if we don't know."""
        if self.hunks is None or self.status in (FileStatus.ADDED, FileStatus.REMOVED):
            return None
        shift = 0
        for hunk in self.hunks:
            if old_line < hunk.old_start:
                break
            if old_line < hunk.old_start + hunk.old_count and not hunk.only_renames:
                return None
            shift += hunk.new_count - hunk.old_count
        return old_line + shift

    def reversed(self) -> "ChangedFile":
        """Return the change that would undo this one."""
        opposites = {FileStatus.ADDED: FileStatus.REMOVED, FileStatus.REMOVED: FileStatus.ADDED}
        hunks = None
        if self.hunks is not None:
            hunks = tuple(_reverse_hunk(hunk) for hunk in self.hunks)
        return ChangedFile(
            path=self.old_path,
            old_path=self.path,
            status=opposites.get(self.status, self.status),
            hunks=hunks,
            renames=tuple(Rename(rename.new, rename.old) for rename in self.renames),
            tests_added=self.tests_removed,
            tests_removed=self.tests_added,
            functions=self.functions,
            skips=tuple(skip._replace(is_added=not skip.is_added) for skip in self.skips),
        )


def _reverse_hunk(hunk: Hunk) -> Hunk:
    return Hunk(hunk.new_start, hunk.new_count, hunk.old_start, hunk.old_count, hunk.only_renames)


@dataclass(frozen=True)
class Diff:
    """What a commit or a change touched. Unless it `is_complete`, it may have touched any other file too."""

    files: tuple[ChangedFile, ...] = ()
    is_complete: bool = False

    @property
    def is_unknown(self) -> bool:
        return not self.files and not self.is_complete

    def files_at(self, printed: str) -> list[ChangedFile]:
        """Return the changed files that a trace's path, a class or a module may stand for."""
        return [self.files[index] for index in self._paths.find(printed)]

    def files_once_at(self, printed: str) -> list[ChangedFile]:
        """Like `files_at`, for a path that was printed before the diff."""
        return [self.files[index] for index in self._old_paths.find(printed)]

    def reversed(self) -> "Diff":
        """Return the diff that would undo this one."""
        return Diff(tuple(file.reversed() for file in self.files), self.is_complete)

    @cached_property
    def _paths(self) -> PathIndex:
        return PathIndex([file.path for file in self.files])

    @cached_property
    def _old_paths(self) -> PathIndex:
        return PathIndex([file.old_path for file in self.files])
