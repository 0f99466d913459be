"""Tells which runner wrote a suite, and fills in the classes and files that some runners leave out.

Few runners name themselves, but each has its own default names and order of attributes.
"""

import re

from analysis.identity import JVM_CLASS
from analysis.junit.document import Suite, shorten_suite_name

_BY_ROOT_NAME = {
    "jest tests": "jest",
    "Mocha Tests": "mocha",
    "nextest-run": "nextest",
    "pytest tests": "pytest",
    "vitest tests": "vitest",
}
_BY_SUITE_NAME = {
    "minitest": "minitest",
    "Minitest::Result": "minitest",
    "pytest": "pytest",
    "rspec": "rspec",
}
# Users can rename a suite, but not reorder its attributes.
_BY_SUITE_LAYOUT = {
    "name errors failures skipped tests time timestamp hostname": "pytest",
    "name errors failures skipped timestamp time tests": "jest",
    "name tests failures disabled skipped hostname time timestamp": "ctest",
    "name tests skipped failures errors timestamp hostname time": "gradle",
    "name time disabled errors tests failures skipped hostname": "node",
    "name timestamp file tests time failures": "mocha",
    "name timestamp hostname tests failures errors skipped time": "vitest",
    "name timestamp hostname tests failures skipped time errors": "playwright",
    "name timestamp tests file time failures": "mocha",
    "name timestamp tests time failures": "mocha",
}
# TestTotal/empty_cart, [build failed]
_GO_TEST = re.compile(r"(?:Test|Example|Benchmark|Fuzz)\S*+|\[\w++ failed\]")
_COUNTS = frozenset({"disabled", "errors", "failures", "skipped", "tests"})
# src/cart.test.ts
_PATH = re.compile(r"[\w./\\-]{1,300}\.(?:[cm]?[jt]sx?|php|py|rb)")


def detect_runner(suite: Suite, classname: str, name: str) -> str:
    """Returns the runner that wrote a suite, given its first case's names, or "" if nothing tells."""
    root = suite.path_from_root[0]
    if root.name in _BY_ROOT_NAME:
        return _BY_ROOT_NAME[root.name]
    if suite.name in _BY_SUITE_NAME:
        return _BY_SUITE_NAME[suite.name]
    if "xsi:noNamespaceSchemaLocation" in suite.layout:
        return "maven"
    if suite.name.endswith(".dll"):
        return "dotnet"
    if suite.has_go_version:
        return "go"
    is_named_like_go_package = "/" in suite.name and classname in ("", suite.name)
    if is_named_like_go_package and _GO_TEST.fullmatch(name):
        return "go"
    if suite.layout in _BY_SUITE_LAYOUT:
        return _BY_SUITE_LAYOUT[suite.layout]
    return _detect_by_first_case(suite, classname, name)


def _detect_by_first_case(suite: Suite, classname: str, name: str) -> str:
    attributes = suite.case_layout.split()
    if "assertions" in attributes and ("class" in attributes or "warnings" in suite.layout):
        return "phpunit"
    if "status" in attributes and "disabled" in suite.layout:
        return "gtest"
    # Where a suite has lost or gained an attribute, the order of its counts still tells, with its first case.
    counts = " ".join(attribute for attribute in suite.layout.split() if attribute in _COUNTS)
    if classname == "test" and not suite.layout:  # outside any describe()
        return "node"
    if classname == "test" and ("disabled" in counts or counts == "errors tests failures skipped"):
        return "node"
    if classname != suite.name:
        return ""
    # Surefire writes a method's name without the brackets.
    if JVM_CLASS.fullmatch(classname) and (name.endswith("()") or counts == "tests skipped failures errors"):
        return "gradle"
    if _PATH.fullmatch(classname) and counts == "tests failures skipped errors":
        return "playwright"
    return ""


def complete_classnames(suite: Suite, runner: str, classnames: list[str], names: list[str]) -> list[str]:
    """Returns each case's class. The suite's name is used where `classname` is missing or says too little."""
    if runner == "node":
        titles = " ".join(outer.name for outer in suite.path_from_root if outer.name)
        return [shorten_suite_name(titles)] * len(names)
    if runner == "go" and suite.name:  # the class may be only the package's last part
        return [suite.name] * len(names)
    if runner in ("jest", "mocha", "pytest") or all(classnames):
        return classnames
    suite_class = suite.name.partition("::test")[0]  # PHPUnit has a suite for each method with data sets
    completed = []
    for classname, name in zip(classnames, names, strict=True):
        if classname or _includes_class(name):
            completed.append(classname)
        else:
            completed.append(suite_class)
    return completed


def suite_file(suite: Suite) -> str:
    """Returns the file for those of a suite's cases that name none, or "" if it isn't known."""
    for outer in reversed(suite.path_from_root):
        if outer.file:
            return outer.file
    if _PATH.fullmatch(suite.name):
        return suite.name
    return ""


def _includes_class(name: str) -> bool:
    """Returns whether a test's name starts with its class, as `Shop.CartTest.Total(2)` does."""
    method = name.partition("(")[0]
    return "." in method and " " not in method
