"""Tells which runner wrote a suite. Few say so, but each has habits."""

import re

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
_GO_TEST = re.compile(r"(?:Test|Example|Benchmark|Fuzz)\S*+|\[\w++ failed\]")
_JVM_CLASS = re.compile(r"(?:[a-z]\w*+\.)++[A-Z][\w$]*+")
_PATH = re.compile(r"[\w./\\-]{1,300}\.(?:[cm]?[jt]sx?|php|py|rb)")


def recognise(suite: Suite, classname: str, name: str) -> str:
    """The runner, from a suite and its first case. Empty when nothing tells."""
    root = suite.lineage[0]
    if runner := _BY_ROOT_NAME.get(root.name) or _BY_SUITE_NAME.get(suite.name):
        return runner
    if "xsi:noNamespaceSchemaLocation" in suite.layout:
        return "maven"
    if suite.name.endswith(".dll"):
        return "dotnet"
    if suite.has_go_version or (
        "/" in suite.name and classname in ("", suite.name) and _GO_TEST.fullmatch(name)
    ):
        return "go"
    return _BY_SUITE_LAYOUT.get(suite.layout) or _by_first_case(suite, classname, name)


def _by_first_case(suite: Suite, classname: str, name: str) -> str:
    attributes = suite.case_layout.split()
    if "assertions" in attributes and ("class" in attributes or "warnings" in suite.layout):
        return "phpunit"
    if "status" in attributes and "disabled" in suite.layout:
        return "gtest"
    if classname == "test" and not suite.layout:  # outside any describe()
        return "node"
    # Surefire writes a method's name without the brackets.
    if name.endswith("()") and classname == suite.name and _JVM_CLASS.fullmatch(classname):
        return "gradle"
    return ""


def containers(suite: Suite, runner: str, classnames: list[str], names: list[str]) -> list[str]:
    """What holds each case. Some producers' `classname` is missing, or says too little."""
    if runner == "node":
        titles = " ".join(outer.name for outer in suite.lineage if outer.name)
        return [shorten_suite_name(titles)] * len(names)
    if runner == "go" and suite.name:  # the class may be only the package's last part
        return [suite.name] * len(names)
    if runner in ("jest", "mocha", "pytest") or all(classnames):
        return classnames
    inherited = suite.name.partition("::test")[0]  # PHPUnit has a suite for each method with data sets
    return [
        classname if classname or _is_qualified(name) else inherited
        for classname, name in zip(classnames, names, strict=True)
    ]


def suite_file(suite: Suite) -> str:
    """The file of the suite's cases, for those that name none."""
    for outer in reversed(suite.lineage):
        if outer.file:
            return outer.file
    return suite.name if _PATH.fullmatch(suite.name) else ""


def _is_qualified(name: str) -> bool:
    method = name.partition("(")[0]
    return "." in method and " " not in method
