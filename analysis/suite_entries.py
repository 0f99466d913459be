"""A *suite entry* is a result that a runner names only when it fails, such as Go's TestMain or a Mocha hook.

It never has a pass of its own, so a green run of the tests that it serves is its pass. An ordinary test
must not be taken for one: a run that merely left it out would then prove it flaky.
"""

import re
from collections import defaultdict
from typing import NamedTuple

from analysis.generated_names import MOCHA_HOOK, RSPEC_GENERATED_PART
from analysis.identity import JVM_CLASS, from_parts
from analysis.results import Failure, Outcome, ParsedFile, TestName

_GO_PACKAGE = "TestMain"
# setUpClass, tearDown, beforeMethod; and what Gradle and JUnit call a class that failed as a whole.
_SET_UP_METHOD = re.compile(
    r"(?i:(?:set_?up|tear_?down|before|after|init|clean_?up)(?:all|class|each|method|module|suite|test)?)"
    r"|classMethod|executionError|initializationError|@(?:Before|After)\w++ \w++"
)
# TestNG reports a set-up method under its own name, whatever that is, but calls it through this frame.
_TESTNG_SET_UP_FRAME = ".invokeConfigurationMethod("
# These show that a JVM method is a test, even if the rest of its class was skipped.
_TEST_METHOD_STARTS = ("should", "test")
_TEST_FRAMES = (
    ".invokeTestMethod",
    "at org.junit.runners.",
    "at org.junit.jupiter.",
    "at org.junit.platform.",
)
# These name a module that can't be imported as a test with no class.
_PYTHON_RUNNERS = ("pytest", "unittest")


class Suite(NamedTuple):
    """The tests that an entry serves: those whose keys start in one of these ways, or those in this file."""

    key_starts: tuple[str, ...] = ()
    file: str = ""


def find_suite_entries(parsed: ParsedFile) -> list[TestName]:
    """Returns those of a file's failed tests that are suite entries."""
    entries = []
    unclear = []
    for failure in parsed.failures:
        if failure.test is None:
            continue
        if _is_clearly_an_entry(failure.test, failure):
            entries.append(failure.test)
        elif failure.test.runner == "vitest" or _may_be_testng_set_up(failure.test, failure):
            unclear.append(failure.test)
    if unclear:
        entries += _find_by_neighbours(unclear, parsed)
    return entries


def suite_of(entry: TestName) -> Suite:
    """Returns the tests that a suite entry serves."""
    hook = MOCHA_HOOK.search(entry.key)
    if hook:
        return Suite((entry.key[: hook.start()],))
    if entry.title == _GO_PACKAGE:
        return Suite((entry.key.removesuffix("Main"),))
    if entry.runner == "jest":  # its keys hold no file
        return Suite(file=entry.file)
    if _is_whole_file(entry) or not entry.classname:
        return _tests_inside(entry.title, entry.runner)
    if entry.runner == "vitest":
        return Suite((f"{entry.key} ",))
    if entry.runner == "rspec":
        return Suite((RSPEC_GENERATED_PART.sub("", entry.key) + " ",))
    return _tests_inside(entry.classname, entry.runner)


def _tests_inside(container: str, runner: str) -> Suite:
    """Returns the tests of a class, module or file, with those of the classes inside it."""
    container_key = from_parts(container, "x", runner=runner).key.removesuffix(" x")
    return Suite((f"{container_key} ", f"{container_key}."))


def _is_clearly_an_entry(test: TestName, failure: Failure) -> bool:
    if test.title == _GO_PACKAGE or MOCHA_HOOK.search(test.title) or _is_whole_file(test):
        return True
    if not test.classname:
        return test.runner in _PYTHON_RUNNERS or bool(JVM_CLASS.fullmatch(test.title))
    if test.runner == "rspec":
        # A one-liner is named after the last matcher that it reached, which a failure may change.
        return failure.is_untitled or bool(RSPEC_GENERATED_PART.search(test.title))
    has_methods = test.runner == "unittest" or bool(JVM_CLASS.fullmatch(test.classname))
    # One of TestNG's reporters gives a set-up method's error to the tests, which then aren't in the trace.
    is_testng_set_up = _TESTNG_SET_UP_FRAME in failure.text and f".{test.title}(" in failure.text
    return has_methods and (is_testng_set_up or bool(_SET_UP_METHOD.fullmatch(test.title)))


def _may_be_testng_set_up(test: TestName, failure: Failure) -> bool:
    if not JVM_CLASS.fullmatch(test.classname) or test.title.startswith(_TEST_METHOD_STARTS):
        return False
    return not any(frame in failure.text for frame in _TEST_FRAMES)


def _is_whole_file(test: TestName) -> bool:
    return bool(test.file) and test.title == test.file


def _find_by_neighbours(failed_tests: list[TestName], parsed: ParsedFile) -> list[TestName]:
    """Returns the entries that only the other results of their class or file give away."""
    classnames = {test.classname for test in failed_tests}
    classes_with_skips = set()
    titles_run: defaultdict[str, set[str]] = defaultdict(set)  # by class
    outer_titles = set()  # each with its class
    for test, outcome in zip(parsed.tests, parsed.outcomes, strict=True):
        if test.classname not in classnames:
            continue
        if outcome == Outcome.SKIPPED:
            classes_with_skips.add(test.classname)
        else:
            titles_run[test.classname].add(test.title)
        title = test.title
        while " > " in title:
            title = title.rpartition(" > ")[0]
            outer_titles.add((test.classname, title))

    entries = []
    for test in failed_tests:
        if test.runner == "vitest":  # a failed beforeAll is named after its describe block
            is_entry = (test.classname, test.title) in outer_titles
        else:  # TestNG skips the tests whose set-up failed
            is_entry = test.classname in classes_with_skips and titles_run[test.classname] == {test.title}
        if is_entry:
            entries.append(test)
    return entries
