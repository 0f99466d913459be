"""Works out where in a project a failure happened, from its test's name and from what it printed."""

import re
from dataclasses import dataclass

from analysis.leans.files import folder_of, is_named_like_a_test, language_of, package_of, stem_of, subject_of
from analysis.results import Failure, TestName
from analysis.roots import working_folder
from analysis.traces import Frame, Trace, find_traces
from analysis.traces.jvm_packages import path_from_package

# shop/cart.py, C:\shop\Cart.cs, schema.sql. A match starts only where a word does, so the time is linear.
_WORD_WITH_DOT = re.compile(r"(?<![\w./\\@-])[\w/\\@-]*+\.[\w./\\@-]++")
# Shop.Tests.CartTests, Shop\CartTest, shop::cart::tests, shop.CartTest$Empty
_NAME_SEPARATOR = re.compile(r"::|[./\\$+]")
# test_readme_examples, tests/test_docs.py, doctest
_ABOUT_DOCS = re.compile(
    r"(?i)readme|changelog|licen[cs]e|markdown|doctest|documentation|(?<![a-z])docs?(?![a-z])"
)
_RUST_RUNNERS = ("cargo", "nextest")


@dataclass(frozen=True)
class FailureSite:
    """Paths are as they were printed, so they may start anywhere: `Diff.files_at` finds their files."""

    language: str  # empty if nothing tells
    trace_files: tuple[str, ...]  # the project's own, innermost first
    named_files: tuple[str, ...]  # every word of the output that may be a file's name
    has_test: bool = False
    knows_test_file: bool = False  # well enough to say that a changed file isn't it
    test_files: tuple[str, ...] = ()  # paths, or dotted names, that may stand for the test's file
    subjects: frozenset[str] = frozenset()  # what the test is named after; see `subject_of`
    package: tuple[str, ...] = ()  # see `package_of`
    folder: str = ""  # of a monorepo's service, from which its runner prints paths
    is_about_docs: bool = False  # its name suggests that it reads the documentation


def locate(failure: Failure) -> FailureSite:
    traces = find_traces(failure.text)
    frames = []
    for trace in traces:
        frames += _own_frames(trace)
    trace_files = tuple(dict.fromkeys(map(_file_of, frames)))
    words = _WORD_WITH_DOT.findall(f"{failure.message}\n{failure.text}")
    named_files = tuple(dict.fromkeys(word.rstrip(".") for word in words))
    language = traces[0].language if traces else ""

    test = failure.test
    if test is None:
        return FailureSite(language, trace_files, named_files)

    test_file = test.file or _outermost_test_file(trace_files)
    return FailureSite(
        language=language_of(test_file) or language or ("go" if test.runner == "go" else ""),
        trace_files=trace_files,
        named_files=named_files,
        has_test=True,
        knows_test_file=bool(test_file) or _follows_from_name(test),
        test_files=_test_files(test),
        subjects=_subjects(test, test_file),
        package=package_of_test(test, test_file),
        folder=working_folder(test),
        is_about_docs=bool(_ABOUT_DOCS.search(test.name)),
    )


def _own_frames(trace: Trace) -> list[Frame]:
    frames = []
    for error in trace.chain:
        frames += [frame for frame in reversed(error.frames) if frame.own and frame.path]
        for member in error.members:
            frames += _own_frames(member)
    return frames


def _file_of(frame: Frame) -> str:
    """A Java frame names its file without folders, but they follow from its package."""
    if frame.path.endswith(".java") and "/" not in frame.path:
        return path_from_package(frame)
    return frame.repository_path or frame.path


def _outermost_test_file(trace_files: tuple[str, ...]) -> str:
    for path in reversed(trace_files):
        if is_named_like_a_test(stem_of(path)):
            return path
    return ""


def _follows_from_name(test: TestName) -> bool:
    """True if the test's name has its package, or a class or module that a file would be named after."""
    if test.runner == "go":
        return True
    return " " not in test.classname and any(map(is_named_like_a_test, _NAME_SEPARATOR.split(test.classname)))


def _test_files(test: TestName) -> tuple[str, ...]:
    if test.file:
        return (test.file,)
    if test.runner == "go" or not test.classname:
        return ()
    # Of tests.test_cart.TestCart, the file is tests.test_cart; of shop.CartTest.Empty, it is shop.CartTest.
    names = _NAME_SEPARATOR.split(test.classname)
    candidates = [".".join(names)]
    while len(names) > 1 and names[-1][:1].isupper():
        names.pop()
        if is_named_like_a_test(names[-1]):
            candidates.append(".".join(names))
    return tuple(candidates)


def _subjects(test: TestName, test_file: str) -> frozenset[str]:
    names = [stem_of(test_file)]
    if test.runner in _RUST_RUNNERS:
        names += _rust_modules(test)[-1:]
    elif test.runner == "go":
        names.append(test.title.partition("/")[0])
    elif not language_of(test.classname):
        # A class, or the outermost of a chain of titles such as "Cart › when empty".
        parts = _NAME_SEPARATOR.split(test.classname.partition(" › ")[0])
        names += [part for part in parts if is_named_like_a_test(part)]
        names.append(parts[-1])
    return frozenset(map(subject_of, names)) - {"", "test", "tests"}


def package_of_test(test: TestName, test_file: str) -> tuple[str, ...]:
    """`test_file` may be empty. See `package_of` for the result."""
    if test.runner == "go":
        return package_of(test.key.rpartition(test.title)[0].strip())  # the key has no module's name
    if test.runner in _RUST_RUNNERS and _rust_modules(test):
        return package_of("/".join(_rust_modules(test)[:-1]))
    if test.file or " " in test.classname:
        return package_of(folder_of(test_file))

    names = _NAME_SEPARATOR.split(test.classname)
    for position in reversed(range(len(names))):
        if is_named_like_a_test(names[position]) and position > 0:
            return package_of("/".join(names[:position]))
    return package_of(folder_of(test_file) or "/".join(names[:-1]))


def _rust_modules(test: TestName) -> list[str]:
    """Return ["shop", "cart"] for shop::cart::tests::adds."""
    return [name for name in test.title.split("::")[:-1] if name not in ("test", "tests")]
