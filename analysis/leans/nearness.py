"""Finds the changed file that is nearest to a failure."""

from enum import IntEnum
from typing import NamedTuple

from analysis.diffs import ChangedFile, Diff
from analysis.leans.files import FileKind, FileTraits, traits_of
from analysis.leans.sites import FailureSite

# Two packages count as one if so many of their last names agree. Their first names are often those of a
# module or a checkout, which only one of them shows.
PACKAGE_NAMES_COMPARED = 2
# Most packages have a file of such a name, so only one in the test's own package is its subject.
_COMMON_SUBJECTS = frozenset(
    {"api", "app", "base", "client", "common", "config", "core", "forms", "handler", "helpers", "index",
     "init", "lib", "main", "mod", "models", "server", "service", "types", "util", "utils", "views"}
)  # fmt: skip


class Nearness(IntEnum):
    """What a changed file has to do with a failure, the nearest first."""

    TEST = 1
    TRACE = 2
    SUBJECT = 3
    OUTPUT = 4
    PACKAGE = 5
    FIXTURE = 6
    DEPENDENCIES = 7
    SETUP = 8
    OTHER_CODE = 9
    OTHER_TEST = 10  # in another package
    DOCS = 11


_RELATIONS = {
    Nearness.TEST: "which holds this test",
    Nearness.TRACE: "which is in this trace",
    Nearness.SUBJECT: "which this test is named after",
    Nearness.OUTPUT: "which this failure's output names",
    Nearness.PACKAGE: "which is in this test's package",
    Nearness.FIXTURE: "which tests share",
    Nearness.DEPENDENCIES: "which lists dependencies",
    Nearness.SETUP: "which sets how the code is built and run",
    Nearness.OTHER_CODE: "which has no link to this failure that we can see",
    Nearness.OTHER_TEST: "which holds other tests",
    Nearness.DOCS: "which is documentation",
}


class Touch(NamedTuple):
    """A changed file, and how near it is to a failure."""

    nearness: Nearness
    path: str

    @property
    def relation(self) -> str:
        """The words that follow the path in a sentence, such as "which is in this trace"."""
        return _RELATIONS[self.nearness]


def nearest_file(site: FailureSite, diff: Diff) -> Touch | None:
    """Return None if the diff names no file. Unless it is complete, an unnamed file may be nearer."""
    touches = []
    for nearness, printed_paths in (
        (Nearness.TEST, site.test_files),
        (Nearness.TRACE, site.trace_files),
        (Nearness.OUTPUT, site.named_files),
    ):
        for printed in printed_paths:
            for file in _files_at(site, diff, printed):
                touches.append(Touch(nearness, file.path))
    for file in diff.files:
        touches.append(Touch(_nearness_by_traits(site, traits_of(file.path)), file.path))
        if file.old_path != file.path:  # it may be missed where it used to be
            touches.append(Touch(_nearness_by_traits(site, traits_of(file.old_path)), file.path))
    return min(touches, key=lambda touch: touch.nearness, default=None)


def _files_at(site: FailureSite, diff: Diff, printed: str) -> list[ChangedFile]:
    files = diff.files_at(printed)
    # Go prints a test's file without its folder, and many packages have a handler_test.go.
    if printed.endswith("_test.go") and "/" not in printed and site.package:
        return [file for file in files if _is_in_package(site, traits_of(file.path))]
    # Another service of a monorepo may have a tests/test_health.py too. A JVM's paths start at no folder.
    # A step's `cd` may start from a working directory that we don't know, so the folder may be at any depth.
    if site.folder and site.language != "jvm" and not printed.startswith(("/", "../")):
        return [file for file in files if file.path == printed or f"/{site.folder}/" in f"/{file.path}"]
    return files


def _nearness_by_traits(site: FailureSite, file: FileTraits) -> Nearness:
    kind = file.kind
    is_same_language = not site.language or file.language in ("", site.language)
    # A job with no test to blame may well be the one that builds or checks the documentation.
    if kind is FileKind.DOCS and site.has_test and not site.is_about_docs:
        return Nearness.DOCS
    if _is_subject(site, file) and is_same_language:
        return Nearness.SUBJECT
    if kind is FileKind.DOCS:
        return Nearness.OTHER_CODE
    if kind is FileKind.SETUP:
        return Nearness.SETUP
    if kind is FileKind.TEST and site.knows_test_file and not _is_in_package(site, file):
        return Nearness.OTHER_TEST
    if kind is FileKind.TEST or not is_same_language:
        return Nearness.OTHER_CODE
    if kind is FileKind.DEPENDENCIES:
        return Nearness.DEPENDENCIES
    if _is_in_package(site, file):
        return Nearness.PACKAGE
    if kind is FileKind.FIXTURE:
        return Nearness.FIXTURE
    return Nearness.OTHER_CODE


def _is_subject(site: FailureSite, file: FileTraits) -> bool:
    if file.subject not in site.subjects:
        return False
    if file.kind is FileKind.TEST or file.subject in _COMMON_SUBJECTS:
        # Another package's test of the same name is only a namesake.
        return not site.package or _is_in_package(site, file)
    return True


def _is_in_package(site: FailureSite, file: FileTraits) -> bool:
    package = file.package
    compared = min(PACKAGE_NAMES_COMPARED, len(package), len(site.package))
    if compared:
        return package[-compared:] == site.package[-compared:]
    # A flat folder of tests mirrors nothing. But Go's tests always stand beside their code.
    return site.has_test and site.language == "go" and package == site.package
