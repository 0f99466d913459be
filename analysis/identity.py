"""One identity for a test, whether a log or a report named it.

A key is the test's container (class, module, package or file) with dots for separators, a space,
and its title. Keys are stored, so a change to them splits the history of the tests it touches.
"""

import hashlib
import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from analysis.limits import NAME_CHARACTERS
from analysis.redaction import redact
from analysis.results import TestName

# Names, at about 600 bytes each. A log's are held beside its text, so fewer of them are.
REMEMBERED_CASES = 150_000
_REMEMBERED_FROM_LOGS = 20_000

Parts = tuple[str, str, str, str]  # a class, a name, a file and a runner

# Their reports name no file, so the titles alone make the key.
_KNOWN_BY_TITLES = frozenset({"jest", "mocha", "node"})
# They have no classes: the file stands in.
_KNOWN_BY_FILE = frozenset({"playwright", "rspec", "vitest"})

# Most names need no cleaning or masking, so their key is the same start with the name at its end.
_PLAIN = re.compile(r"\w[\w/]{0,119}+(?:\[[\w .,]{0,40}+(?:-[\w .,]{0,20}+){0,3}\])?", re.ASCII)
_LONGEST_START = NAME_CHARACTERS // 2

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_QUALIFIED = re.compile(r"((?:[\w$+`]++\.)++)(\w++(?:[(\[].*)?)")
_CONTAINER_SEPARATOR = re.compile(r"::|[/\\$+]")
_TITLE_SEPARATOR = re.compile(r" [›>»] ")
_NO_ARGUMENTS = re.compile(r"(?<=\S)\(\)(?=\[|$)")
_BRACED_TYPES = re.compile(r"^(\w++)\{([^{}]*+)\}")
_DATA_SET = re.compile(r'(\w++ with data set (?:#\d++|".*?")) \(')
_METHOD = re.compile(r"[^ (\[]++(?:[(\[]|$)")
_PACKAGE = re.compile(r"^(?:[a-z_]\w*+\.)++")
# A forge's host, an owner and a repository, or any other host and one name; then a major version.
_GO_MODULE = re.compile(
    r"^(?:(?:(?:github|gitlab)\.com|bitbucket\.org|codeberg\.org)/[^/]++|golang\.org/x|[\w-]++\.[\w.-]++)"
    r"/[^/]++(?:/v\d++(?![^/]))?/?"
)
_TEST_MODULE = re.compile(r"tests?(?:_\w*+)?|\w*_tests?")
_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_POINTER = re.compile(r"(?<= at )0x[0-9a-fA-F]{6,16}\b|0x[0-9a-fA-F]{9,16}\b")
_OBJECT_HASH = re.compile(r"(?<=[\w;>]@)(?=[a-f]{0,7}\d)[0-9a-f]{6,8}(?![\w.@-])")


def from_parts(classname: str, name: str, file: str = "", runner: str = "") -> TestName:
    """The test called `name` in `classname`: a class, module, package, file or chain of suite titles."""
    return _BY_PARTS[classname, name, file, runner]


def from_pytest(node_id: str) -> TestName:
    """The test with a node id such as `tests/test_cart.py::TestCart::test_total[2]`."""
    return _BY_NODE_ID[node_id,]


def from_report(classname: str, name: str, file: str = "", runner: str = "") -> TestName:
    """The test of a `<testcase>`, whose two names often repeat each other."""
    return _BY_CASE[classname, name, file, runner]


def from_cases(cases: Iterable[Parts]) -> list[TestName]:
    """`from_report` for many, at half the cost."""
    return list(map(_BY_CASE.__getitem__, cases))


def _identify_node(node_id: str) -> TestName:
    address, bracket, parameters = node_id.partition("[")
    path, *names = address.split("::")
    path = path.replace("\\", "/").removeprefix("./")
    # This is how pytest itself names a case in its report.
    *containers, name = path.removesuffix(".py").replace("/", "."), *names
    return _identify(".".join(containers), name + bracket + parameters, path, "pytest")


def identify_case(classname: str, name: str, file: str, runner: str) -> TestName:
    """`from_report`, without remembering the answer."""
    classname, name = classname.strip(), name.strip()
    if runner == "pytest":
        file = _pytest_file(_bounded(classname or name), _bounded(file))
    elif runner == "jest" and classname == "Test suite failed to run":
        classname, file = "", name
    elif runner in _KNOWN_BY_TITLES:
        if name.startswith(f"{classname} ") or name.endswith(f" {classname}"):
            classname = ""
        else:
            classname = classname.removesuffix(f" {name}")
    if classname == name:
        classname = ""
    return _identify(classname, name, file, runner)


@lru_cache(256)
def _pytest_file(dotted: str, file: str) -> str:
    """The file that pytest made these dots from, or nothing if they leave a doubt."""
    if file:  # where the test is written, which is another file if it was inherited
        module = file.replace("\\", "/").removesuffix(".py").replace("/", ".")
        if f"{dotted}.".startswith(f"{module}."):
            return file
    parts = dotted.split(".")
    while parts and parts[-1][:1].isupper():
        parts.pop()
    is_test_module = parts and all(parts) and _TEST_MODULE.fullmatch(parts[-1])
    return "/".join(parts) + ".py" if is_test_module else ""


def _identify(classname: str, name: str, file: str, runner: str) -> TestName:
    is_ordinary = (
        0 < len(classname) < _LONGEST_START > len(file) and "0x" not in name and _PLAIN.fullmatch(name)
    )
    if is_ordinary and (start := _start(classname, file, runner)) and redact(name) == name:
        key, shown, file, classname, _, _ = start
        return TestName(key + name, shown + name, file, classname, name, runner)
    return _spell_out(classname, name, file, runner)


@lru_cache(1024)
def _start(classname: str, file: str, runner: str) -> TestName | None:
    """What comes before a plain name in this class, where that is the same for all of them."""
    test = _spell_out(classname, "x", file, runner)
    is_simple = test.classname and "[" not in classname and runner not in _KNOWN_BY_TITLES
    if is_simple and test.name.endswith("x") and max(len(test.key), len(test.name)) <= _LONGEST_START:
        return test._replace(key=test.key[:-1], name=test.name[:-1])
    return None


def _spell_out(classname: str, name: str, file: str, runner: str) -> TestName:
    classname, name = classname and _shared(classname), name and _clean(name)
    file = file and _shared(file.replace("\\", "/").removeprefix("./"))
    if runner in _KNOWN_BY_FILE:
        classname = classname or file
    if not name:  # the class itself failed, as in a @BeforeAll
        classname, name = "", classname or file or "(unnamed)"
    if classname and runner not in _KNOWN_BY_TITLES:
        name = name.removeprefix(f"{classname}.")
    key, shown = _key(classname, name, runner), _display_name(classname, name, file, runner)
    both = f"{key} {shown} {name}"
    if len(both) > NAME_CHARACTERS or "0x" in both or "@" in both or both.count("-") >= 4:
        key, shown, name = _bounded(_masked(key)), _bounded(_masked(shown)), _bounded(name)
    return TestName(key, shown, file, classname, name, runner)


class _Memo(dict[tuple[str, ...], TestName]):
    """The same names come in every report. Unlike `lru_cache`, this holds on to no huge one."""

    def __init__(self, identify: Callable[..., TestName], size: int, longest: int) -> None:
        self._identify, self._size, self._longest = identify, size, longest

    def __missing__(self, parts: tuple[str, ...]) -> TestName:
        test = self._identify(*parts)
        if len(self) >= self._size:
            self.clear()
        if sum(map(len, parts)) <= self._longest:
            self[parts] = test
        return test


_BY_PARTS = _Memo(_identify, _REMEMBERED_FROM_LOGS, longest=250)
_BY_NODE_ID = _Memo(_identify_node, _REMEMBERED_FROM_LOGS, longest=250)
_BY_CASE = _Memo(identify_case, REMEMBERED_CASES, longest=2 * NAME_CHARACTERS)


def _key(container: str, title: str, runner: str) -> str:
    if runner in _KNOWN_BY_TITLES:
        container, title = "", f"{container} {title}".strip()
    if not container and (qualified := _QUALIFIED.fullmatch(title)):
        container, title = qualified[1][:-1], qualified[2]
    if title.endswith((")", "]", "}")) and ("(" in title or "{" in title):
        if data_set := _DATA_SET.match(title):  # PHPUnit's log adds the values
            title = data_set[1]
        title = _NO_ARGUMENTS.sub("", _BRACED_TYPES.sub(r"\1(\2)", title))
    key = f"{_container_key(container, runner)} {title}"
    return (_TITLE_SEPARATOR.sub(" ", key) if ">" in key or not key.isascii() else key).strip()


@lru_cache(1024)
def _container_key(container: str, runner: str) -> str:
    container = container.replace("\\", "/").removeprefix("./")
    if runner == "playwright":  # its log and its report start the path at different folders
        return container.rpartition("/")[2]
    if runner == "go":  # gotestsum's log starts the path at the module's root
        return _GO_MODULE.sub("", container).replace("/", ".")
    if runner == "gradle":  # its log leaves out the package, and writes "Outer > Inner"
        container = _PACKAGE.sub("", container).replace(" > ", ".")
    return _CONTAINER_SEPARATOR.sub(".", container.removesuffix(".py").removesuffix(".rb"))


def _display_name(container: str, title: str, file: str, runner: str) -> str:
    """The name as the runner's users write it."""
    if runner == "pytest" and file:
        if not container:  # the whole file, which could not be collected
            return file
        module = file.removesuffix(".py").replace("/", ".")
        if f"{container}.".startswith(f"{module}."):
            return f"{file}{container.removeprefix(module).replace('.', '::')}::{title}"
    if not container:
        return title
    if runner in _KNOWN_BY_TITLES:
        return f"{container} › {title}"
    if runner == "rspec":
        return f"{file or container} › {title}"
    if "::" in container + title or "\\" in container:
        return f"{container}::{title}"
    is_code = " " not in container and not _SCRIPT.search(container) and _METHOD.match(title)
    return f"{container}.{title}" if is_code else f"{container} › {title}"


def _shared(part: str) -> str:
    """A class or a file, cleaned once for its many tests and held once in memory."""
    return _clean_shared(part) if len(part) <= NAME_CHARACTERS else _bounded(_clean(part))


@lru_cache(1024)
def _clean_shared(part: str) -> str:
    return _bounded(_clean(part))


def _clean(text: str) -> str:
    if not text.isprintable():
        text = _UNPRINTABLE.sub(lambda found: " " if found[0].isspace() else "", text)
    return redact(text).strip()


def _masked(text: str) -> str:
    """Without the parts of parameters that change from run to run."""
    if text.count("-") >= 4:
        text = _UUID.sub("<uuid>", text)
    if "0x" in text:
        # 0xFFFFFFFFFF is a constant, and another test than 0x7FFFFFFFFF.
        text = _POINTER.sub(lambda found: "<address>" if len(set(found[0][2:])) > 3 else found[0], text)
    if "@" in text:
        text = _OBJECT_HASH.sub("<address>", text)
    return text


def _bounded(text: str) -> str:
    """Overlong text keeps both ends, and a hash of the whole keeps it apart from its like."""
    if len(text) <= NAME_CHARACTERS:
        return text
    middle = f"…{hashlib.sha256(text.encode()).hexdigest()[:16]}…"
    kept = (NAME_CHARACTERS - len(middle)) // 2
    return text[:kept] + middle + text[-kept:]
