"""Tells whether two failures of a test happened at the same place, though the code may have moved.

Their messages are left aside. All other parts of their fingerprints must agree, once the first failure's
frames have been followed to the code on which the second happened.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Protocol

from analysis.diffs import Diff
from analysis.diffs.model import Rename
from analysis.grouping import LineUse, Part, PartKind
from analysis.grouping.frames import file_name, function_name
from analysis.matching.following import FollowedFrame, base_name, follow_frame, rename_words
from analysis.results import TestName
from analysis.stats.jobs import JobRun
from analysis.traces import Frame

# A message with a number or a quoted value in it: expected 10 to be 30
_HAS_VALUE = re.compile(r"[\d'\"]")
_WORD = re.compile(r"\w++")
# A string in either kind of quotes, or else a space outside one
_STRING_OR_SPACE = re.compile(r"""'(?P<single>[^']*+)'|"(?P<double>[^"]*+)"|\s""")


class Agreement(IntEnum):
    """How sure we are that two failures happened at one place. The weakest part decides."""

    DIFFERENT = 0
    OTHER_LINE = 1  # the same functions, but we know that it is another line of one
    POSSIBLE = 2  # the same functions, and we don't know how their lines moved
    LIKELY = 3  # the lines are where we expect, though we haven't seen every edit
    CERTAIN = 4


class CodeHistory(Protocol):
    """What happened to some files, named without folders, between the code that two jobs tested."""

    def diffs_between(self, old: JobRun, new: JobRun, file_names: Collection[str]) -> list[Diff]:
        """Return the diffs that we have of these files, in the order that leads from `old` to `new`."""

    def is_known_between(self, old: JobRun, new: JobRun, file_names: Collection[str]) -> bool:
        """True if `diffs_between` leaves out no change to these files."""


@dataclass(frozen=True)
class ParsedFailure:
    """One failure, read again from its text."""

    job: JobRun
    test: TestName  # under the name that it had then
    parts: Sequence[Part]  # of its fingerprint
    message: str  # unmasked

    @cached_property
    def frames(self) -> list[Frame]:
        return [part.frame for part in self.parts if part.frame]

    @cached_property
    def test_file(self) -> str:
        """The name of the file that has the test."""
        if self.test.file:
            return base_name(self.test.file)
        outermost = ""
        for part in self.parts:
            if part.frame and part.label in ("frame", "called from"):
                outermost = base_name(part.frame.path)
        return outermost


class Comparison:
    """With `every_line`, the lines that a fingerprint leaves out count too."""

    def __init__(
        self, old: ParsedFailure, new: ParsedFailure, code: CodeHistory, *, every_line: bool = False
    ) -> None:
        self._old = old
        self._new = new
        self._code = code
        self._every_line = every_line
        self._file_names = {base_name(frame.path) for frame in old.frames + new.frames}
        self._is_test_renamed = old.test.key != new.test.key

    @cached_property
    def agreement(self) -> Agreement:
        if [part.label for part in self._old.parts] != [part.label for part in self._new.parts]:
            return Agreement.DIFFERENT
        weakest = Agreement.CERTAIN
        for old_part, new_part in zip(self._old.parts, self._new.parts, strict=True):
            weakest = min(weakest, self._compare_parts(old_part, new_part))
            if weakest is Agreement.DIFFERENT:
                break
        return weakest

    def with_new_names(self, message: str) -> str:
        """Return one of the old failure's messages as it would read in the new failure."""
        for followed in self._followed.values():
            message = rename_words(message, followed.renames)
        return rename_words(message, [self._renames_of_the_test])

    def _compare_parts(self, old: Part, new: Part) -> Agreement:
        if old.kind in (PartKind.MESSAGE, PartKind.TEST):
            return Agreement.CERTAIN
        if old.frame is None or new.frame is None:
            return Agreement.CERTAIN if old.value == new.value else Agreement.DIFFERENT
        if old.kind is PartKind.SOURCE:
            return self._compare_code(old.frame, old.value, new.value)
        if not self._is_same_file(old.frame, new.frame):
            return Agreement.DIFFERENT

        functions = self._compare_code(old.frame, function_name(old.frame), function_name(new.frame))
        line_uses = {old.line_use, new.line_use}
        if line_uses == {LineUse.NONE} and (old.frame.source or not self._every_line):
            return functions
        lines = self._compare_lines(old.frame, new.frame, is_required=LineUse.REQUIRED in line_uses)
        if lines >= Agreement.LIKELY and line_uses != {LineUse.NONE}:
            return lines  # the fingerprint names this frame by its line alone
        return min(functions, lines)

    def _compare_code(self, frame: Frame, old: str, new: str) -> Agreement:
        """Compare a function's name, or a line of source."""
        if old == new or _without_formatting(old) == _without_formatting(new):
            return Agreement.CERTAIN
        renamed = rename_words(old, self._followed[frame].renames)
        if new in (renamed, rename_words(renamed, [self._renames_of_the_test])):
            return Agreement.CERTAIN
        if rename_words(old, [self._renames_in_traces]) == new and not self._is_known(frame):
            return Agreement.POSSIBLE
        return Agreement.DIFFERENT

    def _is_same_file(self, old: Frame, new: Frame) -> bool:
        if file_name(old) == file_name(new):
            return True
        followed_path = self._followed[old].path
        if file_name(old._replace(path=followed_path, repository_path=followed_path)) == file_name(new):
            return True
        if self._has_function_moved(old, new):
            return True
        return self._is_in_renamed_test(old) and base_name(new.path) == self._new.test_file

    def _has_function_moved(self, old: Frame, new: Frame) -> bool:
        """True if the diffs took a line from its file, and the same function has it in another."""
        is_same_code = bool(old.source) and (old.source, old.function) == (new.source, new.function)
        return is_same_code and self._followed[old].line is None

    def _compare_lines(self, old: Frame, new: Frame, *, is_required: bool) -> Agreement:
        followed = self._followed[old]
        if followed.line == new.line:
            return Agreement.CERTAIN if self._is_known(old) else Agreement.LIKELY
        if old.line == new.line and (followed.is_file_guessed or self._is_edited_in_place(old, new)):
            return Agreement.LIKELY

        # A test that a person joined may have been cut and pasted, which no diff follows.
        has_test_moved = self._is_in_renamed_test(old) and (
            followed.line is None or base_name(followed.path) != base_name(new.path)
        )
        if self._is_known(old) and not has_test_moved:
            return Agreement.OTHER_LINE
        if not is_required or (self._is_in_renamed_test(old) and self._has_the_same_values()):
            return Agreement.POSSIBLE
        return Agreement.DIFFERENT

    def _is_edited_in_place(self, old: Frame, new: Frame) -> bool:
        """False if the old line is still there, or if another line has moved up or down to its number."""
        if self._followed[old].line is not None:
            return False
        backward = [diff.reversed() for diff in reversed(self._diffs)]
        return follow_frame(new, self._new.test, backward).line is None

    def _is_in_renamed_test(self, old: Frame) -> bool:
        return self._is_test_renamed and base_name(old.path) == self._old.test_file

    def _has_the_same_values(self) -> bool:
        return self._old.message == self._new.message and bool(_HAS_VALUE.search(self._old.message))

    def _is_known(self, old: Frame) -> bool:
        """True if we have seen every edit to the frame's file."""
        return self._followed[old].are_lines_known and self._has_every_diff

    @cached_property
    def _diffs(self) -> list[Diff]:
        return self._code.diffs_between(self._old.job, self._new.job, self._file_names)

    @cached_property
    def _has_every_diff(self) -> bool:
        return self._code.is_known_between(self._old.job, self._new.job, self._file_names)

    @cached_property
    def _followed(self) -> dict[Frame, FollowedFrame]:
        return {frame: follow_frame(frame, self._old.test, self._diffs) for frame in self._old.frames}

    @cached_property
    def _renames_of_the_test(self) -> list[Rename]:
        """How the test's function and classes were renamed, going by its two names."""
        if not self._is_test_renamed:
            return []
        old = self._old.test
        new = self._new.test
        renames = [Rename(old.title, new.title), Rename(old.classname, new.classname)]
        # test_total[2], TestTotal/empty_cart and cart::total: the function is one of the title's words.
        for old_name, new_name in ((old.title, new.title), (old.classname, new.classname)):
            word_pairs = zip(_WORD.findall(old_name)[::-1], _WORD.findall(new_name)[::-1], strict=False)
            renames += [Rename(*pair) for pair in word_pairs if pair[0] != pair[1]]
        return renames

    @cached_property
    def _renames_in_traces(self) -> list[Rename]:
        """The functions that have another name, if every call is still on the very same line.

        One line can agree by chance. For two or more, a function must have taken the other's place.
        """
        renames = []
        lines = set()
        for old, new in zip(self._old.frames, self._new.frames, strict=True):
            if not old.line or (old.line, base_name(old.path)) != (new.line, base_name(new.path)):
                return []
            lines.add((old.line, old.path))
            renames.append(Rename(function_name(old), function_name(new)))
        return renames if len(lines) > 1 else []


def _without_formatting(source: str) -> str:
    """Leave out what a formatter changes: the kind of quotes, and spaces outside them."""
    return _STRING_OR_SPACE.sub(_as_formatted_alike, source)


def _as_formatted_alike(match: re.Match[str]) -> str:
    if match.lastgroup is None:
        return ""
    return f'"{match[match.lastgroup]}"'
