"""Finds the markers that switch a test off, such as `@pytest.mark.skip`, which a patch adds or removes."""

import re

from analysis.diffs.edits import FileEdits, Line
from analysis.diffs.model import WHOLE_FILE, Skip

_CHARACTERS_SEARCHED = 300
# These stand above the test or the class.
_ANNOTATION = re.compile(
    r"""
      @(?:\S*?\.)?(?:skip|Disabled|Ignore)\b                     # pytest, unittest, JUnit
    | @Test\(.*\benabled\ ?=\ ?false                             # TestNG
    | \[(?:Ignore\b|(?:Fact|Theory)\(.*\bSkip\ ?=)               # NUnit, MSTest, xUnit
    | \#\[ignore\b                                               # Rust
    """,
    re.VERBOSE,
)
_CONDITIONAL_ANNOTATION = re.compile(
    r"@(?:\S*?\.)?(?:skip_?(?:if|If|Unless)|xfail|(?:Dis|En)abled[A-Z]\w*+)\b"
)
# These are part of the line that defines it: it.skip("adds up", xit "adds up", XIt("adds up"
_SKIPPED_DEFINITION = re.compile(
    r"(?:\w++\.){1,3}(?:skip|todo|fixme)[(.]|x(?:it|test|describe|context)\b|[XP][A-Z]"
)
# These are in its body.
_STATEMENT = re.compile(
    r"""
      (?:pytest|this|test|t)\.skip\( | self\.skipTest\( | raise\ (?:unittest\.)?SkipTest\b
    | [\w.()]{1,20}?\.Skip(?:f|Now)?\(                           # Go
    | skip(?:$|[(\ ]["'])                                        # RSpec, Minitest
    | (?:\$this->|self::)markTest(?:Skipped|Incomplete)\( | GTEST_SKIP\(
    """,
    re.VERBOSE,
)
# skip "slow" if ci?, test.skip(isMobile, "No menu")
_HAS_CONDITION = re.compile(r"\S (?:if|unless) [^\"']*+$|^test\.skip\([^)]")
# pytestmark = pytest.mark.skip(reason="slow")
_MODULE_MARK = re.compile(r"pytestmark ?= ?\[?pytest\.mark\.skip(?P<condition>if)?\b")


def find_skips(file: FileEdits) -> list[Skip]:
    before = _skipped_names(file.old.lines)
    after = _skipped_names(file.new.lines)
    skips = []
    for name, is_certain in after.items():
        if before.get(name) != is_certain:
            skips.append(Skip(name, is_added=True, is_certain=is_certain))
    for name, is_certain in before.items():
        if name not in after or (is_certain and not after[name]):
            skips.append(Skip(name, is_added=False, is_certain=is_certain))
    return sorted(skips)


def _skipped_names(lines: list[Line]) -> dict[str, bool]:
    """Return the tests and classes that these lines skip, each with whether it is skipped always."""
    skipped: dict[str, bool] = {}
    annotations: list[bool] = []  # those that wait for their definition
    definition = None  # the latest
    body_indent = None  # of that definition's first statement
    for line in lines:
        code = line.code[:_CHARACTERS_SEARCHED]
        if line.is_heading:
            annotations = []
        if _ANNOTATION.match(code):
            annotations.append(True)
        elif _CONDITIONAL_ANNOTATION.match(code):
            annotations.append(False)

        if line.definition:
            if _SKIPPED_DEFINITION.match(code):
                annotations.append(True)
            if annotations:
                skipped[line.definition.name] = any(annotations)
            annotations = []
            definition = line
            body_indent = None
        elif code:
            if body_indent is None and definition and not definition.is_heading and code != "{":
                body_indent = line.indent
            _add_statement(skipped, line, is_at_top_of_body=line.indent == body_indent)
    return skipped


def _add_statement(skipped: dict[str, bool], line: Line, *, is_at_top_of_body: bool) -> None:
    """Note what the line skips, if anything. A statement that is indented further is under an `if`."""
    code = line.code[:_CHARACTERS_SEARCHED]
    module_mark = _MODULE_MARK.match(code)
    if module_mark and not line.indent:
        skipped[WHOLE_FILE] = not module_mark["condition"]
    elif _STATEMENT.match(code):
        has_condition = bool(_HAS_CONDITION.search(code))
        if line.function:
            is_certain = is_at_top_of_body and not has_condition
            skipped[line.function] = skipped.get(line.function, False) or is_certain
        elif not line.indent:
            skipped[WHOLE_FILE] = not has_condition
