"""Recognises a line of source that defines a function, a class or a test."""

import re
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

# Only the start of a line is searched, which bounds the time that any pattern can take.
_CHARACTERS_SEARCHED = 300


class Kind(Enum):
    FUNCTION = "function"
    TEST = "test"
    GROUP = "group"  # a class, a module or a `describe` block


class Definition(NamedTuple):
    kind: Kind
    name: str
    rest: str  # the line without the name


@dataclass(frozen=True)
class Language:
    """Each pattern has one group for the name, which is called after its `Kind`."""

    patterns: tuple[re.Pattern[str], ...]
    test_name: re.Pattern[str] | None = None  # a function with such a name is a test

    def find_definition(self, code: str, follows_test_marker: bool = False) -> Definition | None:
        """`code` is a line without its indentation."""
        for pattern in self.patterns:
            match = pattern.match(code, 0, _CHARACTERS_SEARCHED)
            if match and match.lastgroup:
                name = match[match.lastgroup]
                kind = Kind(match.lastgroup)
                is_marked = follows_test_marker or is_test_marker(code)
                if kind == Kind.FUNCTION and (is_marked or (self.test_name and self.test_name.match(name))):
                    kind = Kind.TEST
                start, end = match.span(match.lastgroup)
                return Definition(kind, name, code[:start] + code[end:])
        return None


_TEST_MARKER = re.compile(
    r"""
      @(?:[\w.]+\.)?(?:Parameterized|Repeated)?Test(?:Factory|Template)?\b      # JUnit, TestNG
    | \[(?:Fact|Theory|Test|TestCase|TestCaseSource|(?:Data)?TestMethod)\b      # xUnit, NUnit, MSTest
    | \#\[(?:\w+::)?(?:test|rstest|test_case|Test)\b                            # Rust, PHPUnit
    | /?\*+\ @test\b                                                            # PHPUnit
    """,
    re.VERBOSE,
)


def is_test_marker(code: str) -> bool:
    """True for a line such as `@Test`, which makes the next function a test."""
    return bool(_TEST_MARKER.match(code))


def is_annotation(code: str) -> bool:
    return code.startswith(("@", "#[", "["))


def _titled(kind: Kind, calls: str) -> str:
    """Return the pattern of a call whose first argument is a title: it("adds up", or it 'adds up' do"""
    return rf"""(?:{calls})[ (] ?(["'`])(?P<{kind.value}>(?:\\.|(?!\1)[^\\])+)\1"""


def _language(*patterns: str, test_name: str = "") -> Language:
    compiled = tuple(re.compile(pattern) for pattern in patterns)
    return Language(compiled, re.compile(test_name) if test_name else None)


_NOT_A_STATEMENT = r"(?!(?:if|else|for|foreach|while|switch|case|catch|try|return|new|throw|await|assert)\b)"
# public static List<Item> load(Path file) {
_TYPES_AND_MODIFIERS = r"(?:[\w@\[][\w<>\[\],.?:*&]* +)+[*&]?"
_TYPED_FUNCTION = _NOT_A_STATEMENT + _TYPES_AND_MODIFIERS + r"(?:\w+::)*(?P<function>\w+) ?\([^;]*(?:$|\{|=>)"
# public final class Cart
_CLASS = r"(?:[a-z]+ )*(?:class|interface|enum|record|struct|trait|object) (?P<group>\w+)"
# .only, .skip, .concurrent.each([1, 2])
_JS_MODIFIERS = r"(?:\.(?:only|skip|todo|concurrent|serial|parallel|failing|fails?|fixme))*(?:\.each\(.*\))?"
# async function, (item) =>, item =>
_JS_FUNCTION_VALUE = r"(?:async ?)?(?:function\b|(?:\([^()]*\)[^=]*|\w+ )=>)"

_PYTHON = _language(r"(?:async )?def (?P<function>\w+)", r"class (?P<group>\w+)", test_name="test")
_JAVASCRIPT = _language(
    _titled(Kind.GROUP, r"(?:test\.)?(?:[fx]?describe|context|suite)" + _JS_MODIFIERS),
    _titled(Kind.TEST, r"(?:await )?(?:t\.)?(?:[fx]?it|x?test|specify)" + _JS_MODIFIERS),
    r"(?:export )?(?:default )?(?:async )?function\*? (?P<function>[\w$]+)",
    r"(?:export )?(?:const|let|var) (?P<function>[\w$]+) = " + _JS_FUNCTION_VALUE,
    _CLASS,
    # async addToCart(item) {
    _NOT_A_STATEMENT + r"(?:[a-z]+ )*(?!function\b)(?P<function>[\w$]+)\([^()]*\)(?:: [^{]+| )\{$",
)
_JVM = _language(
    _CLASS,
    r"(?:[@\w]+ )*(?:fun|def) (?:<[^>]*> )?(?:\w+\.)?(?P<function>\w+)",
    _titled(Kind.TEST, r"(?:[@\w]+ )*(?:fun|def)|test|it"),  # Kotlin's `adds up`, Spock, ScalaTest
    _TYPED_FUNCTION,
    test_name="test",
)
_DOTNET = _language(_CLASS, _TYPED_FUNCTION)
_GO = _language(
    r"func (?:\([^()]*\) )?(?P<function>\w+)",
    r"type (?P<group>\w+) struct",
    _titled(Kind.GROUP, r"(?:var _ = )?(?:ginkgo\.)?[FPX]?(?:Describe|DescribeTable|Context|When)"),
    _titled(Kind.TEST, r"\w+\.Run|(?:ginkgo\.)?[FPX]?(?:It|Specify|Entry)"),
    test_name="Test|Fuzz|Example",
)
_RUST = _language(
    r"(?:pub(?:\(\w+\))? )?(?:[a-z]+ )*fn (?P<function>\w+)",
    r"(?:pub(?:\(\w+\))? )?(?:mod|struct|enum|trait) (?P<group>\w+)",
)
_RUBY = _language(
    r"def (?:self\.)?(?P<function>\w+)",
    r"(?:class|module) (?:\w+::)*(?P<group>\w+)",
    _titled(Kind.GROUP, r"(?:RSpec\.)?[fx]?(?:describe|context|feature)"),
    _titled(Kind.TEST, r"[fx]?(?:it|specify|example|scenario)|test"),
    test_name="test_",
)
_PHP = _language(
    r"(?:[a-z]+ )*function &?(?P<function>\w+)", _CLASS, _titled(Kind.TEST, "it|test"), test_name="test"
)
_CPP = _language(
    r"(?:TYPED_)?TEST(?:_[FP])?\(\w+, ?(?P<test>\w+)\)",
    _titled(Kind.TEST, "TEST_CASE|SCENARIO"),
    _CLASS,
    _TYPED_FUNCTION,
)

_EXTENSIONS = {
    _PYTHON: ("py",),
    _JAVASCRIPT: ("js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"),
    _JVM: ("java", "kt", "scala", "groovy"),
    _DOTNET: ("cs",),
    _GO: ("go",),
    _RUST: ("rs",),
    _RUBY: ("rb",),
    _PHP: ("php",),
    _CPP: ("c", "cc", "cpp", "cxx", "h", "hpp"),
}
_NO_LANGUAGE = _language()


def language_of(path: str) -> Language:
    """Return the language of a file. In one that we don't know, no line is a definition."""
    extension = path.rpartition(".")[2]
    for language, extensions in _EXTENSIONS.items():
        if extension in extensions:
            return language
    return _NO_LANGUAGE
