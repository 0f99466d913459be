"""Reads a unified diff, as `git diff` or `diff -u` prints it."""

import codecs
import io
import re
from collections.abc import Iterable

from analysis import limits
from analysis.diffs.describing import describe
from analysis.diffs.model import Diff, FileStatus
from analysis.diffs.patches import Patch, SectionReader

_NO_FILE = "/dev/null"
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# The lines between "diff --git" and the first section that tell us nothing more.
_OTHER_HEADERS = ("index ", "old mode ", "new mode ", "similarity index ", "dissimilarity index ")
# After one of these, a file needs no section: it is only moved, has a new mode, or is binary or empty.
_ENOUGH_WITHOUT_SECTIONS = (
    "similarity index 100%",
    "new mode ",
    "Binary files ",
    "GIT binary patch",
    "new file mode ",
    "deleted file mode ",
)


class NotADiff(Exception):
    """The message is for the user."""


def read_diff(content: bytes) -> Diff:
    """Read a diff that somebody sent. An empty one means that we don't know what changed."""
    encoding = "utf-8-sig"
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # as PowerShell's > writes it
        encoding = "utf-16"
    text = content.decode(encoding, errors="replace")
    if not text.strip():
        return Diff()
    if text.startswith("\x1b["):
        text = _COLOUR.sub("", text)
    diff = read_diff_lines(io.StringIO(text, newline="\n"))
    if not diff.files:
        raise NotADiff("It is not a unified diff, such as `git diff BASE...HEAD` prints.")
    return diff


def read_diff_lines(lines: Iterable[str]) -> Diff:
    """Read the lines of a diff. What stands between the files, such as a commit's message, is skipped."""
    reader = _DiffReader()
    for line in lines:
        reader.take(line.removesuffix("\n").removesuffix("\r"))
    reader.end_file()
    return describe(reader.patches, reader.is_complete)


class _FileHeader:
    """What the lines before a file's first section say."""

    def __init__(self, paths_line: str = "") -> None:
        self.is_from_git = bool(paths_line)
        self.path = _path_in_git_line(paths_line)
        self.old_path = self.path
        self.status = FileStatus.MODIFIED
        self.has_other_text = False  # a binary file, or a patch that isn't against the file's past
        self.needs_sections = True

    def take(self, line: str) -> bool:
        """Take the line if it belongs to the header, and return whether it did."""
        if line.startswith(_ENOUGH_WITHOUT_SECTIONS):
            self.needs_sections = False

        if line.startswith("rename from "):
            self.old_path = _unquote(line.removeprefix("rename from "))
        elif line.startswith("rename to "):
            self.path = _unquote(line.removeprefix("rename to "))
            self.status = FileStatus.RENAMED
        elif line.startswith("copy to "):
            self.path = self.old_path = _unquote(line.removeprefix("copy to "))
            self.status = FileStatus.ADDED
        elif line.startswith(("copy from ", "Binary files ", "GIT binary patch")):
            self.has_other_text = True
        elif line.startswith("new file mode "):
            self.status = FileStatus.ADDED
        elif line.startswith("deleted file mode "):
            self.status = FileStatus.REMOVED
        elif line.startswith(("--- ", "+++ ")):
            self.needs_sections = True
            if not self.is_from_git:
                self._take_plain_path(line)
        else:
            return line.startswith(_OTHER_HEADERS)
        return True

    def _take_plain_path(self, line: str) -> None:
        path = _unquote(line[4:].partition("\t")[0])  # a date may follow
        if line.startswith("---"):
            self.old_path = path
            return
        if path == _NO_FILE:
            self.status = FileStatus.REMOVED
            path = self.old_path.removeprefix("a/")
        elif self.old_path == _NO_FILE:
            self.status = FileStatus.ADDED
            path = path.removeprefix("b/")
        else:
            path = _shared_path(self.old_path, path) or path
        self.path = self.old_path = path


class _DiffReader:
    def __init__(self) -> None:
        self.patches: list[Patch] = []
        self.is_complete = True
        self._lines_kept = 0
        self._header: _FileHeader | None = None
        self._sections = SectionReader()

    def take(self, line: str) -> None:
        if self._header and self._sections.take(line):
            return
        line = line.rstrip(" ")
        if self._header:
            if not self._sections.line_count and self._header.take(line):
                return
            self.end_file()

        if line.startswith("diff --git "):
            self._header = _FileHeader(line.removeprefix("diff --git "))
        elif line.startswith("--- "):
            self._header = _FileHeader()
            self._header.take(line)
        elif line.startswith(("@@", "diff --cc ", "Binary files ", "Only in ", "Submodule ")):
            self.is_complete = False  # something changed, and we can't place it

    def end_file(self) -> None:
        header = self._header
        reader = self._sections
        if header is None:
            return
        sections = reader.sections
        self._lines_kept += reader.line_count if sections else 0
        self._header = None
        self._sections = SectionReader(min(limits.PATCH_LINES, limits.DIFF_LINES - self._lines_kept))

        if not header.is_from_git and not reader.line_count:
            return  # a line of prose that starts with dashes
        is_cut_off = reader.is_inside_section or (header.needs_sections and not reader.line_count)
        if is_cut_off or not header.path or len(self.patches) >= limits.DIFF_FILES:
            self.is_complete = False
        if is_cut_off or header.has_other_text or (not sections and header.status != FileStatus.RENAMED):
            sections = None
        if header.path and len(self.patches) < limits.DIFF_FILES:
            self.patches.append(Patch(header.path, header.old_path, header.status, sections))


def _path_in_git_line(paths: str) -> str:
    """Return the path in "a/my file.py b/my file.py". For a rename it is "", and later lines name both."""
    middle = len(paths) // 2
    return _shared_path(_unquote(paths[:middle]), _unquote(paths[middle + 1 :]))


def _shared_path(old: str, new: str) -> str:
    """Return the path that both sides name, without prefixes such as a/ and b/, or "" if they differ."""
    if old == new:
        return new
    path = new.partition("/")[2]
    return path if path == old.partition("/")[2] else ""


def _unquote(path: str) -> str:
    """Git puts a path with unusual characters in quotes, and escapes its bytes as C does."""
    if len(path) < 2 or not (path.startswith('"') and path.endswith('"')):
        return path
    try:
        return path[1:-1].encode().decode("unicode_escape").encode("latin-1").decode(errors="replace")
    except UnicodeError:
        return path
