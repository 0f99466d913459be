"""Reads the name of a test from one line, however its runner wrote it.

A log's reader has the lines around it to go by. Here there are none, so names are compared by their words:
`CartTest#adds`, `adds(shop.CartTest)` and `CartTest > adds() FAILED` all end in "carttest adds".
"""

import re
from dataclasses import dataclass

_LONGEST_LINE = 1000
_FAILURE_LINES = (
    # pytest: FAILED tests/test_cart.py::test_adds[a - b] - KeyError: 'ra...
    r"(?:\[gw\d+\] \[ *\d+%\] )?(?:FAILED|ERROR|RERUN) (?P<name>[^\s\[]++(?:\[.*?\])?)(?: - (?P<error>.*))?",
    # pytest: ____ TestCart.test_adds ____
    r"_{2,}+ (?:ERROR at \w+ of )?(?P<name>.+) _{2,}",
    # unittest: FAIL: test_adds (tests.test_cart.TestCart)
    # Go: --- FAIL: TestAdds (0.00s)
    # Vitest: FAIL  cart.test.js > Cart > adds
    # nextest: TRY 1 FAIL [   0.110s] (2/7) shop tests::adds
    r"(?:--- |=== |TRY \d+ )?(?:FAIL|ERROR):? ++(?:\[ *[\d.]+s\] (?:\([^()]*\) )?)?(?P<name>.+)",
    # Maven: [ERROR] adds(shop.CartTest)  Time elapsed: 0.012 s  <<< FAILURE!
    r"(?:\[ERROR\] ++)?(?P<name>.+?)(?: --)? +Time elapsed: .*",
    # Maven: [ERROR]   Run 1: CartTest.adds:27 » IllegalState the cart is empty
    r"(?:\[ERROR\] ++)?(?:Run \d+: )?(?P<name>[\w$]+\.[\w$.]+)(?::\d+\S*| »)(?: (?:» \w+ ?)?(?P<error>.*))?",
    r"\[ERROR\] ++(?P<name>\S+)",
    # Ant: [junit] Testcase: adds(shop.CartTest): FAILED
    r"(?:\[junit\] )?Testcase: (?P<name>.+):\s.*",
    # GoogleTest: [  FAILED  ] Cart.Adds (0 ms)
    r"\[ +FAILED +\] (?P<name>[^\s,]+).*",
    # cargo: test tests::adds ... FAILED
    # unittest: test_adds (tests.test_cart.TestCart) ... FAIL
    r"(?:test )?(?P<name>.+) \.\.\. (?:FAILED|FAIL|ERROR)",
    r"---- (?P<name>.+) stdout ----",
    # CTest: 3/7 Test #3: adds .......***Failed    0.00 sec
    r"(?:\d+/\d+ +)?Test +#\d+: (?P<name>.+?) \.*\*\*\*.*",
    r"\d+ - (?P<name>.+) \((?:Failed|Timeout|SEGFAULT|Subprocess aborted)\)",
    # .NET: Failed Shop.CartTests.Adds [12 ms]
    r"Failed (?P<name>.+) \[[<\d][^\[\]]*s\]",
    r"(?:\[xUnit\.net [\d:.]+\] +)?(?P<name>.+) \[FAIL\]",
    # RSpec: rspec ./spec/cart_spec.rb:10 # Cart adds
    r"rspec \S+ # (?P<name>.+)",
    r"(?P<name>.+) \(FAILED - \d+\)",
    # Minitest: CartTest#test_adds [test/cart_test.rb:23]:
    r"(?P<name>[\w:]+#.+?)(?: \[\S+:\d+\]:?|:| = [\d.]+ s = [EF])",
    # Ginkgo: [FAIL] Cart [It] adds
    r"\[(?:FAIL|Fail)\] (?P<name>.+)",
    # TAP: not ok 3 - adds
    r"not ok \d+ (?:- )?(?P<name>.+)",
    # Jest, Vitest, Node, AVA and Playwright: ● Cart › adds
    r"[●✕×✖✗✘] ++(?:\[fail\]: |\d+ (?=\[))?(?P<name>.+)",
    # PHPUnit: 2) CartTest::testHolds with data set #1 (2)
    r'\d+\) (?P<name>\S+ with data set (?:#\d+|".*?")) \(.*',
    # Mocha, Jasmine, RSpec, PHPUnit and Playwright: 1) Cart adds
    r"\d+\) (?P<name>.+)",
    # Gradle: CartTest > adds() FAILED
    # pytest: tests/test_cart.py::test_adds FAILED [ 50%]
    r"(?P<name>.+?) +(?:FAILED|ERROR|FAIL|RERUN)(?: +\[ *\d+%\]| \([\d.]+s\))?",
)
_FAILURE_LINE_PATTERNS = [re.compile(pattern) for pattern in _FAILURE_LINES]
# What stands in or after a name, and is no part of it.
_DECORATION = re.compile(
    r" \((?:[\d.]+ ?m?s|retry #\d+|re-run \d+|unknown)\)"
    r"| \d+ms$| ─+$"
    r"|(?<=\.[jt]s):\d+:\d+|(?<=\.[jt]sx):\d+:\d+"  # Playwright's cart.spec.js:9:3
    r"|^\[[^\[\]]+\] (?=›)|\[It\] "  # Playwright's project, and Ginkgo's kind of node
    r"| (?:Error thrown in|Rejected promise returned by) test$"  # AVA
    r"|\.py(?=::)"  # a report has the module, not the file
)
# adds(shop.CartTest) or test_adds (tests.test_cart.TestCart.test_adds)
_METHOD_THEN_CLASS = re.compile(r"(?>[\w$]++\.)*+(?P<method>\w++(?:\[.*\])?) ?\((?P<container>[\w$.]++)\)")
_WORD = re.compile(r"\w++")
# Before a name, these end a package, a folder or a suite. A space alone may be that of a sentence.
_SEPARATORS = (".", "/", "\\", "::", "#", "$", "› ", "> ")
_ARGUMENTS_START = re.compile(r"[(\[]")
_SEARCHED_CHARACTERS = 6
_SEARCHED_ARGUMENTS = 3


@dataclass(frozen=True)
class NamedTest:
    """A name as it was pasted, which may be no test's at all."""

    name: str
    is_failure_line: bool = False  # the line had a runner's mark of a failed test
    error: str = ""  # what followed the name, perhaps cut short

    def spellings(self) -> list[str]:
        """Returns the name, and for `method(Class)` also the usual order. Only a stored name can tell."""
        name = _DECORATION.sub("", self.name).strip()
        match = _METHOD_THEN_CLASS.fullmatch(name)
        if not match:
            return [name]
        container = match["container"].removesuffix(f".{match['method']}")
        return [name, f"{container}.{match['method']}"]


def read_line(line: str) -> NamedTest:
    line = line[:_LONGEST_LINE]
    for pattern in _FAILURE_LINE_PATTERNS:
        match = pattern.fullmatch(line)
        if match:
            error = match.groupdict().get("error") or ""
            return NamedTest(match["name"], is_failure_line=True, error=error.strip())
    return NamedTest(line)


class NameComparison:
    """Compares one spelling of a pasted name with stored names."""

    def __init__(self, name: str, is_failure_line: bool) -> None:
        self._name = name
        self._is_failure_line = is_failure_line
        self._words = _words(name)

    def words_to_search(self) -> list[str]:
        """Returns a few words that the stored name must have: the end of its title, and its arguments."""
        before_arguments, *arguments = _ARGUMENTS_START.split(self._name, maxsplit=1)
        words: list[str] = []
        for word in reversed(_WORD.findall(before_arguments)):
            words.append(word)
            if len("".join(words)) >= _SEARCHED_CHARACTERS:
                break
        return words + _WORD.findall("".join(arguments))[:_SEARCHED_ARGUMENTS]

    def count_shared_words(self, stored_name: str, title: str) -> int:
        """Returns how many words both names end in, or 0 if they are different tests'.

        Either may leave out packages, folders or suites at its start, but they mustn't disagree.
        """
        stored_words = _words(stored_name.replace(".py::", "::"))
        shared = min(len(self._words), len(stored_words))
        if not shared or self._words[-shared:] != stored_words[-shared:]:
            return 0
        if self._is_failure_line:
            return shared

        # Unmarked, the text may be an error's words. So it needs the whole title, and no sentence before it.
        if shared < len(_words(title)):
            return 0
        if len(self._words) > shared:
            first_shared = list(_WORD.finditer(self._name))[-shared]
            if not self._name[: first_shared.start()].endswith(_SEPARATORS):
                return 0
        return shared


def _words(name: str) -> list[str]:
    return list(map(str.casefold, _WORD.findall(name)))
