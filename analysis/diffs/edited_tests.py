"""Lists what a diff did to tests, and decides which test each such edit is about."""

import re
from functools import lru_cache
from typing import NamedTuple

from analysis.codeowners import likely_file
from analysis.diffs.model import WHOLE_FILE, ChangedFile, Diff, FileStatus
from analysis.diffs.paths import PathIndex
from analysis.results import TestName
from analysis.roots import is_known, working_folder
from analysis.stats.absences import Happening

# Their output names no source file, and their tests' names are identifiers.
_EXTENSIONS_BY_RUNNER = {"cargo": (".rs",), "nextest": (".rs",), "gtest": (".cc", ".cpp", ".cxx")}
_PARAMETERS = re.compile(r"[(\[{]| with data set ")
# Cart > adds up, cart::tests::adds_up, TestCart/adds_up
_TITLE_SEPARATOR = re.compile(r" [›>»] |::|/")
# tests.test_cart.TestCart, Shop\CartTest, CartTest$Empty, Cart › when empty
_CLASS_SEPARATOR = re.compile(r" [›>»] |[./\\$+:]")
# By a `Skip`'s is_added and is_certain.
_SKIPS = {
    (True, True): Happening.SKIPPED,
    (True, False): Happening.MAYBE_SKIPPED,
    (False, True): Happening.UNSKIPPED,
    (False, False): Happening.MAYBE_UNSKIPPED,
}


class EditToTest(NamedTuple):
    """A diff added, removed, skipped or stopped skipping a test, a class of them, or a whole file."""

    happening: Happening
    path: str
    subject: str  # the name of a test or a class; for a whole file, a slash and its name without extension


def list_edits(diff: Diff) -> list[EditToTest]:
    edits = []
    for file in diff.files:
        edits += _edits_of_whole_file(file)
        for name in [*file.tests_added, *(rename.new for rename in file.renames)]:
            edits.append(EditToTest(Happening.ADDED, file.path, name))
        for name in [*file.tests_removed, *(rename.old for rename in file.renames)]:
            edits.append(EditToTest(Happening.REMOVED, file.old_path, name))
        for skip in file.skips:
            subject = _file_subject(file.path) if skip.name == WHOLE_FILE else skip.name
            edits.append(EditToTest(_SKIPS[skip.is_added, skip.is_certain], file.path, subject))
    return edits


def _edits_of_whole_file(file: ChangedFile) -> list[EditToTest]:
    edits = []
    # If we can see which tests a new file has, any other came later.
    if file.status == FileStatus.RENAMED or (file.status == FileStatus.ADDED and not file.tests_added):
        edits.append(EditToTest(Happening.ADDED, file.path, _file_subject(file.path)))
    if file.status in (FileStatus.REMOVED, FileStatus.RENAMED):
        edits.append(EditToTest(Happening.REMOVED, file.old_path, _file_subject(file.old_path)))
    return edits


def subjects_of(test: TestName) -> set[str]:
    """Return the subjects of all the edits that may be about the test."""
    return _own_names(test) | _subjects_of_container(test.classname, test.file)


@lru_cache(1024)
def _subjects_of_container(classname: str, file: str) -> frozenset[str]:
    subjects = {_file_subject(file)}
    for name in _CLASS_SEPARATOR.split(classname):
        subjects.update([name, f"/{name}"])
    return frozenset(subjects - {"", "/"})


def happenings_to(names: list[TestName], edits: list[EditToTest]) -> set[Happening]:
    """Return what one diff's edits did to a test that has had these names."""
    happenings = set()
    for test in names:
        subjects = subjects_of(test)
        for edit in edits:
            if edit.subject in subjects and _is_about(test, edit) and not _only_moves(test, edit, edits):
                happenings.add(edit.happening)
    renamed = {Happening.ADDED, Happening.REMOVED}
    if renamed <= happenings:
        happenings -= renamed
    return happenings


def _is_about(test: TestName, edit: EditToTest) -> bool:
    folder = working_folder(test)
    if folder and not edit.path.startswith(f"{folder}/"):
        return False
    if test.runner == "go":
        package_folder = likely_file(test).removesuffix("*_test.go")
        is_in_package = f"/{edit.path.rpartition('/')[0]}/".endswith(f"/{package_folder}")
        return is_in_package and edit.path.endswith("_test.go") and edit.subject in _own_names(test)
    if test.runner in _EXTENSIONS_BY_RUNNER and not test.file:
        return edit.path.endswith(_EXTENSIONS_BY_RUNNER[test.runner]) and edit.subject in _own_names(test)
    if test.file and is_known(test.root):
        return edit.path == likely_file(test)
    return _is_its_file(test, edit.path)


def _is_its_file(test: TestName, path: str) -> bool:
    paths = PathIndex([path])
    if paths.find(likely_file(test)) or (test.classname and paths.find(test.classname)):
        return True
    # The folders of .NET and PHP needn't follow the namespace.
    is_named_after_class = _stem(path) == _CLASS_SEPARATOR.split(test.classname)[-1]
    return not test.file and test.runner in ("dotnet", "phpunit") and is_named_after_class


def _only_moves(test: TestName, edit: EditToTest, edits: list[EditToTest]) -> bool:
    """True if the test only went to another file, and its file is no part of its identity, as with Jest."""
    if _stem(edit.path) in test.key or edit.happening not in (Happening.ADDED, Happening.REMOVED):
        return False
    if edit.subject.startswith("/"):
        return True  # if the file's tests really went, the edits that name them say so
    opposite = Happening.REMOVED if edit.happening is Happening.ADDED else Happening.ADDED
    return any(other.subject == edit.subject and other.happening is opposite for other in edits)


def _own_names(test: TestName) -> set[str]:
    """Return how the test, and the groups in its title, may be named in the source."""
    names = {test.title}
    if test.title.isidentifier():
        return names
    for part in _TITLE_SEPARATOR.split(test.title):
        names.add(part)
        without_parameters = _PARAMETERS.split(part, maxsplit=1)[0]
        if " " not in without_parameters:
            names.add(without_parameters)
    return names


def _file_subject(path: str) -> str:
    return f"/{_stem(path)}"


def _stem(path: str) -> str:
    return path.rpartition("/")[2].rsplit(".", 1)[0]
