"""Follows one frame of a trace through the diffs that came after it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from analysis.diffs import ChangedFile, Diff, FileStatus
from analysis.diffs.model import Rename
from analysis.results import TestName
from analysis.roots import working_folder
from analysis.traces import Frame
from analysis.traces.jvm_packages import path_from_package

JVM_FILES = (".java", ".kt", ".scala", ".groovy")


@dataclass
class FollowedFrame:
    """Where a frame's code is after some diffs."""

    path: str
    line: int | None  # None if the line was edited or removed
    renames: list[Sequence[Rename]] = field(default_factory=list)  # those of each diff, in order
    are_lines_known: bool = True  # False if its file may have changed in a way that we can't see
    # The trace gave only the end of the path, so a diff's file may be another of that name.
    is_file_guessed: bool = False


def follow_frame(frame: Frame, test: TestName, diffs: Iterable[Diff]) -> FollowedFrame:
    path = _best_path(frame, test)
    followed = FollowedFrame(path, frame.line)
    is_path_as_printed = path == frame.path and not path.startswith("/")
    for diff in diffs:
        files = diff.files_once_at(followed.path)
        if len(files) == 1:
            if is_path_as_printed and files[0].old_path != followed.path:
                followed.is_file_guessed = True
            _apply(files[0], followed)
        elif any(base_name(file.old_path) == base_name(followed.path) for file in diff.files):
            followed.are_lines_known = False
    return followed


def base_name(path: str) -> str:
    return path.rpartition("/")[2]


def rename_words(text: str, renames_of_each_diff: Iterable[Sequence[Rename]]) -> str:
    """Return the text as it reads after the renames."""
    for renames in renames_of_each_diff:
        text = _rename_at_once(text, dict(renames))
    return text


def _rename_at_once(text: str, new_names: dict[str, str]) -> str:
    """Replace whole words and whole titles, all in one pass, so that a new name isn't renamed again."""
    present = sorted((name for name in new_names if name and name in text), key=len, reverse=True)
    if not present:
        return text
    any_name = "|".join(map(re.escape, present))
    return re.sub(rf"(?<!\w)(?:{any_name})(?!\w)", lambda match: new_names[match[0]], text)


def _apply(file: ChangedFile, followed: FollowedFrame) -> None:
    followed.path = file.path
    followed.renames.append(file.renames)
    # A file that was removed or added may have moved, with too many edits for git to notice.
    if file.hunks is None or file.status in (FileStatus.ADDED, FileStatus.REMOVED):
        followed.are_lines_known = False
    elif followed.line is not None:
        followed.line = file.follow_line(followed.line)


def _best_path(frame: Frame, test: TestName) -> str:
    """Return as much of the file's path as we can tell, since many files of a repository share a name."""
    if "/" not in frame.path and frame.path.endswith(JVM_FILES):
        return path_from_package(frame)
    # The key of a test at the top of a Go module has no package, and the module's name is no folder.
    is_in_go_subpackage = "/" in test.classname and test.key != test.title
    if "/" not in frame.path and frame.path.endswith("_test.go") and is_in_go_subpackage:
        return f"{base_name(test.classname)}/{frame.path}"
    folder = working_folder(test)
    if folder and frame.repository_path == frame.path:
        return f"{folder}/{frame.path}"
    return frame.repository_path or frame.path
