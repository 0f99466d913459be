"""One identity for a test, whether a log or a report named it.

A key is the test's container (class, module, package or file) with dots for separators, a space,
and its title. Keys are stored, so a change to them splits the history of the tests it touches.
"""

import hashlib
import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from analysis.generated_names import mask_generated_part
from analysis.limits import NAME_CHARACTERS
from analysis.redaction import redact
from analysis.results import TestName

# A cached name takes about 600 bytes. A log's are held beside its text, so fewer of those are cached.
MAX_CACHED_CASES = 150_000
_MAX_CACHED_FROM_LOGS = 20_000

NameParts = tuple[str, str, str, str]  # a class, a name, a file and a runner

# These runners' reports name no file, so the titles alone make the key.
_RUNNERS_KEYED_BY_TITLES = frozenset({"jest", "mocha", "node"})
# These runners have no classes, so the file is the container.
_RUNNERS_KEYED_BY_FILE = frozenset({"playwright", "rspec", "vitest"})

# test_total, TestTotal/empty_cart, test_total[2-EUR]: a name that needs no cleaning or masking
_SIMPLE_NAME = re.compile(r"\w[\w/]{0,119}+(?:\[[\w .,]{0,40}+(?:-[\w .,]{0,20}+){0,3}\])?", re.ASCII)
_MAX_PREFIX_LENGTH = NAME_CHARACTERS // 2  # so that a prefix and a simple name never pass the limit

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
# Shop.CartTest.Total(2)
_QUALIFIED_NAME = re.compile(r"(?P<container>(?>[\w$+`]++\.)++)(?P<title>\w++(?:[(\[].*)?)")
# cart::tests, Shop\CartTest, CartTest$Empty
_CONTAINER_SEPARATOR = re.compile(r"::|[/\\$+]")
# cart > is empty
_TITLE_SEPARATOR = re.compile(r" [›>»] ")
# total(), total()[2]
_EMPTY_ARGUMENTS = re.compile(r"(?<=\S)\(\)(?=\[|$)")
# total{int, String}
_BRACED_TYPES = re.compile(r"^(\w++)\{([^{}]*+)\}")
# testTotal with data set #0 (1, 2)
_PHPUNIT_DATA_SET = re.compile(r'(\w++ with data set (?:#\d++|".*?")) \(')
# total, total(int): a method's name, unlike a sentence
_METHOD_NAME = re.compile(r"[^ (\[]++(?:[(\[]|$)")
# com.acme.shop.CartTest
JVM_CLASS = re.compile(r"(?>[a-z]\w*+\.)++[A-Z][\w$]*+")
# com.acme.shop.
_JVM_PACKAGE = re.compile(r"^(?>[a-z_]\w*+\.)++")
# github.com/acme/shop/v2/ or acme.dev/shop/
_GO_MODULE = re.compile(
    r"^(?:(?:(?:github|gitlab)\.com|bitbucket\.org|codeberg\.org)/[^/]++|golang\.org/x|[\w-]++\.[\w.-]++)"
    r"/[^/]++(?:/v\d++(?![^/]))?/?"
)
# test_cart, cart_test, tests
_PYTHON_TEST_MODULE = re.compile(r"tests?(?:_\w*+)?|\w*_tests?")
# cart.test.tsx
_JAVASCRIPT_FILE = re.compile(r"\.[cm]?[jt]sx?$")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
# <Cart object at 0x7f3a2c1b9d50>
_POINTER = re.compile(r"(?<= at )0x[0-9a-fA-F]{6,16}\b|0x[0-9a-fA-F]{9,16}\b")
# com.acme.Cart@1b6d3586
_OBJECT_HASH = re.compile(r"(?<=[\w;>]@)(?=[a-f]{0,7}\d)[0-9a-f]{6,8}(?![\w.@-])")


def from_parts(classname: str, name: str, file: str = "", runner: str = "") -> TestName:
    """Returns the test `name` in `classname`: a class, module, package, file or chain of suite titles."""
    return _PARTS_CACHE[classname, name, file, runner]


def from_pytest(node_id: str) -> TestName:
    """Returns the test with a node id such as `tests/test_cart.py::TestCart::test_total[2]`."""
    return _NODE_ID_CACHE[(node_id,)]


def from_report(classname: str, name: str, file: str = "", runner: str = "") -> TestName:
    """Returns the test of a `<testcase>`, whose two names often repeat each other."""
    return _CASE_CACHE[classname, name, file, runner]


def from_cases(cases: Iterable[NameParts]) -> list[TestName]:
    """Does what `from_report` does for many cases, at half the cost."""
    return list(map(_CASE_CACHE.__getitem__, cases))


def unmasked_key(test: TestName) -> str:
    """Returns the key that the first release gave a test. It differs only if a runner made up the name."""
    if mask_generated_part(test.title, test.runner) == test.title:
        return test.key
    return _shorten(_mask_varying_values(_make_key(test.classname, test.title, test.runner)))


def as_other_runners_name_it(test: TestName) -> list[TestName]:
    """Returns the names that a report's test has if we take its runner for another, or for none.

    We tell most runners by their suites' attributes, which an option, a new version or a merging tool may
    change. These names find the stored test all the same.
    """
    runners = []
    if test.runner in ("gradle", "mocha", "playwright"):
        runners.append("")
    elif test.runner == "":
        if JVM_CLASS.fullmatch(test.classname):
            runners.append("gradle")
        elif _JAVASCRIPT_FILE.search(test.classname):
            runners.append("playwright")
        elif test.title.endswith(f" {test.classname}"):
            runners.append("mocha")
    names = []
    for runner in runners:
        other = identify_case(test.classname, test.title, test.file, runner)
        if other.key != test.key:
            names.append(other._replace(root=test.root))
    return names


def _identify_pytest_node(node_id: str) -> TestName:
    address, bracket, parameters = node_id.partition("[")
    parts = address.split("::")
    path = parts[0].replace("\\", "/").removeprefix("./")
    # This is how pytest itself names a case in its report.
    parts[0] = path.removesuffix(".py").replace("/", ".")
    classname = ".".join(parts[:-1])
    name = parts[-1] + bracket + parameters
    return _identify(classname, name, path, "pytest")


def identify_case(classname: str, name: str, file: str, runner: str) -> TestName:
    """Does what `from_report` does, without caching the answer."""
    classname = classname.strip()
    name = name.strip()
    if runner == "pytest":
        file = _find_pytest_file(_shorten(classname or name), _shorten(file))
    elif runner == "jest" and classname == "Test suite failed to run":
        classname = ""
        file = name
    elif runner in _RUNNERS_KEYED_BY_TITLES:
        if name.startswith(f"{classname} ") or name.endswith(f" {classname}"):
            classname = ""
        else:
            classname = classname.removesuffix(f" {name}")
    if classname == name:
        classname = ""
    return _identify(classname, name, file, runner)


@lru_cache(256)
def _find_pytest_file(dotted_name: str, file: str) -> str:
    """Returns the file behind a class such as `tests.test_cart.TestCart`, or "" if it isn't clear."""
    if file:  # where the test is written, which is another file if it was inherited
        module = file.replace("\\", "/").removesuffix(".py").replace("/", ".")
        if f"{dotted_name}.".startswith(f"{module}."):
            return file
    parts = dotted_name.split(".")
    while parts and parts[-1][:1].isupper():  # classes
        parts.pop()
    if parts and all(parts) and _PYTHON_TEST_MODULE.fullmatch(parts[-1]):
        return "/".join(parts) + ".py"
    return ""


def _identify(classname: str, name: str, file: str, runner: str) -> TestName:
    """Gives the same answer as `_build_name`, but quicker for a simple name, which most are."""
    has_short_class = 0 < len(classname) < _MAX_PREFIX_LENGTH and len(file) < _MAX_PREFIX_LENGTH
    if has_short_class and "0x" not in name and _SIMPLE_NAME.fullmatch(name):
        prefix = _class_prefix(classname, file, runner)
        if prefix is not None and redact(name) == name:
            return TestName(
                prefix.key + name, prefix.name + name, prefix.file, prefix.classname, name, runner
            )
    return _build_name(classname, name, file, runner)


@lru_cache(1024)
def _class_prefix(classname: str, file: str, runner: str) -> TestName | None:
    """Returns how the key and the display name of every simple test in a class start.

    It builds the name of a test called "x", and takes the "x" off. Returns None if the start may
    differ from test to test.
    """
    sample = _build_name(classname, "x", file, runner)
    if not sample.classname or "[" in classname or runner in _RUNNERS_KEYED_BY_TITLES:
        return None
    if not sample.name.endswith("x") or max(len(sample.key), len(sample.name)) > _MAX_PREFIX_LENGTH:
        return None
    return sample._replace(key=sample.key[:-1], name=sample.name[:-1])


def _build_name(classname: str, name: str, file: str, runner: str) -> TestName:
    """Cleans the parts of a test's name, and makes its key and its display name from them."""
    if classname:
        classname = _clean_class_or_file(classname)
    if name:
        name = _clean(name)
    if file:
        file = _clean_class_or_file(file.replace("\\", "/").removeprefix("./"))
    if runner in _RUNNERS_KEYED_BY_FILE and not classname:
        classname = file
    if not name:  # the class itself failed, as in a @BeforeAll
        name = classname or file or "(unnamed)"
        classname = ""
    if classname and runner not in _RUNNERS_KEYED_BY_TITLES:
        name = name.removeprefix(f"{classname}.")
    key = mask_generated_part(_make_key(classname, name, runner), runner)
    display_name = _make_display_name(classname, name, file, runner)

    # One quick look at all three spares most names the slower masking and shortening.
    joined = f"{key} {display_name} {name}"
    if len(joined) > NAME_CHARACTERS or "0x" in joined or "@" in joined or joined.count("-") >= 4:
        key = _shorten(_mask_varying_values(key))
        display_name = _shorten(_mask_varying_values(display_name))
        name = _shorten(name)
    return TestName(key, display_name, file, classname, name, runner)


class _NameCache(dict[tuple[str, ...], TestName]):
    """Caches a function's names, which recur in every report. Unlike `lru_cache`, it skips huge ones."""

    def __init__(self, identify: Callable[..., TestName], max_entries: int, max_characters: int) -> None:
        self._identify = identify
        self._max_entries = max_entries
        self._max_characters = max_characters

    def __missing__(self, parts: tuple[str, ...]) -> TestName:
        test = self._identify(*parts)
        if len(self) >= self._max_entries:
            self.clear()
        if sum(map(len, parts)) <= self._max_characters:
            self[parts] = test
        return test


_PARTS_CACHE = _NameCache(_identify, _MAX_CACHED_FROM_LOGS, max_characters=250)
_NODE_ID_CACHE = _NameCache(_identify_pytest_node, _MAX_CACHED_FROM_LOGS, max_characters=250)
_CASE_CACHE = _NameCache(identify_case, MAX_CACHED_CASES, max_characters=2 * NAME_CHARACTERS)


def _make_key(container: str, title: str, runner: str) -> str:
    """Returns a test's key, which leaves out whatever a log and a report write differently."""
    if runner in _RUNNERS_KEYED_BY_TITLES:
        title = f"{container} {title}".strip()
        container = ""
    if not container:
        qualified = _QUALIFIED_NAME.fullmatch(title)
        if qualified:
            container = qualified["container"].removesuffix(".")
            title = qualified["title"]
    has_arguments = title.endswith((")", "]", "}")) and ("(" in title or "{" in title)
    if has_arguments:
        data_set = _PHPUNIT_DATA_SET.match(title)
        if data_set:  # PHPUnit's log adds the values
            title = data_set[1]
        title = _BRACED_TYPES.sub(r"\1(\2)", title)
        title = _EMPTY_ARGUMENTS.sub("", title)
    key = f"{_container_key(container, runner)} {title}"
    if ">" in key or not key.isascii():
        key = _TITLE_SEPARATOR.sub(" ", key)
    return key.strip()


@lru_cache(1024)
def _container_key(container: str, runner: str) -> str:
    container = container.replace("\\", "/").removeprefix("./")
    if runner == "playwright":  # its log and its report start the path at different folders
        return container.rpartition("/")[2]
    if runner == "go":  # gotestsum's log starts the path at the module's root
        return _GO_MODULE.sub("", container).replace("/", ".")
    if runner == "gradle":  # its log leaves out the package, and writes "Outer > Inner"
        container = _JVM_PACKAGE.sub("", container).replace(" > ", ".")
    return _CONTAINER_SEPARATOR.sub(".", container.removesuffix(".py").removesuffix(".rb"))


def _make_display_name(container: str, title: str, file: str, runner: str) -> str:
    """Returns a test's name as the runner's users write it."""
    if runner == "pytest" and file:
        if not container:  # the whole file, which could not be collected
            return file
        module = file.removesuffix(".py").replace("/", ".")
        if f"{container}.".startswith(f"{module}."):
            classes = container.removeprefix(module).replace(".", "::")
            return f"{file}{classes}::{title}"
    if not container:
        return title
    if runner in _RUNNERS_KEYED_BY_TITLES:
        return f"{container} › {title}"
    if runner == "rspec":
        return f"{file or container} › {title}"
    if "::" in container + title or "\\" in container:
        return f"{container}::{title}"
    is_class = " " not in container and not _JAVASCRIPT_FILE.search(container)
    if is_class and _METHOD_NAME.match(title):
        return f"{container}.{title}"
    return f"{container} › {title}"


def _clean_class_or_file(text: str) -> str:
    """Cleans and shortens a class or a file. Its many tests share the work and the resulting string."""
    if len(text) > NAME_CHARACTERS:  # too long to keep in the cache
        return _shorten(_clean(text))
    return _clean_cached(text)


@lru_cache(1024)
def _clean_cached(text: str) -> str:
    return _shorten(_clean(text))


def _clean(text: str) -> str:
    """Returns the text without control characters and secrets."""
    if not text.isprintable():
        text = _UNPRINTABLE.sub(_replace_unprintable, text)
    return redact(text).strip()


def _replace_unprintable(match: re.Match[str]) -> str:
    if match[0].isspace():
        return " "
    return ""


def _mask_varying_values(text: str) -> str:
    """Masks the parts of parameters that change from run to run."""
    if text.count("-") >= 4:
        text = _UUID.sub("<uuid>", text)
    if "0x" in text:
        text = _POINTER.sub(_mask_pointer, text)
    if "@" in text:
        text = _OBJECT_HASH.sub("<address>", text)
    return text


def _mask_pointer(match: re.Match[str]) -> str:
    # With few different digits it is a constant: 0xFFFFFFFFFF is another test than 0x7FFFFFFFFF.
    different_digits = set(match[0].removeprefix("0x"))
    if len(different_digits) <= 3:
        return match[0]
    return "<address>"


def _shorten(text: str) -> str:
    """Replaces the middle of overlong text by a hash of the whole, so that different texts stay different."""
    if len(text) <= NAME_CHARACTERS:
        return text
    middle = f"…{hashlib.sha256(text.encode()).hexdigest()[:16]}…"
    kept = (NAME_CHARACTERS - len(middle)) // 2
    return text[:kept] + middle + text[-kept:]
