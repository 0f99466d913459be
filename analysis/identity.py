"""One identity for a test, whether a log or a report named it.

A key is the test's container (class, module, package or file) with dots for separators, a space,
and its title. Keys are stored, so a change to them splits the history of the tests it touches.
"""

import hashlib
import re
from functools import lru_cache

from analysis.limits import NAME_CHARACTERS
from analysis.redaction import redact
from analysis.results import TestName

# The same names come in every report.
_REMEMBERED = 250_000

# Their reports name no file, so the titles alone make the key.
_KNOWN_BY_TITLES = frozenset({"jest", "mocha"})
# They have no classes: the file stands in.
_KNOWN_BY_FILE = frozenset({"playwright", "rspec", "vitest"})

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_QUALIFIED = re.compile(r"((?:[\w$+`]++\.)++)(\w++(?:[(\[].*)?)")
_CONTAINER_SEPARATOR = re.compile(r"::|[/\\$+]")
_TITLE_SEPARATOR = re.compile(r" [›>»] ")
_NO_ARGUMENTS = re.compile(r"\(\)(?=\[|$)")
_BRACED_TYPES = re.compile(r"^(\w++)\{([^{}]*+)\}")
_DATA_SET = re.compile(r'(\w++ with data set (?:#\d++|".*?")) \(')
_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_POINTER = re.compile(r"(?<= at )0x[0-9a-fA-F]{6,16}\b|0x[0-9a-fA-F]{9,16}\b")
_OBJECT_HASH = re.compile(r"(?<=[\w;>]@)(?=[a-f]{0,7}\d)[0-9a-f]{6,8}(?![\w.@-])")


@lru_cache(_REMEMBERED)
def from_parts(classname: str, name: str, file: str = "", runner: str = "") -> TestName:
    """The test called `name` in `classname`: a class, module, package, file or chain of suite titles."""
    return _identify(classname, name, file, runner)


@lru_cache(_REMEMBERED)
def from_pytest(node_id: str) -> TestName:
    """The test with a node id such as `tests/test_cart.py::TestCart::test_total[2]`."""
    address, bracket, parameters = node_id.partition("[")
    path, *names = address.split("::")
    path = path.replace("\\", "/").removeprefix("./")
    # This is how pytest itself names a case in its report.
    *containers, name = path.removesuffix(".py").replace("/", "."), *names
    shown = "::".join([path, *names]) + bracket + parameters
    return _identify(".".join(containers), name + bracket + parameters, path, "pytest", shown)


@lru_cache(_REMEMBERED)
def from_report(classname: str, name: str, file: str = "", runner: str = "") -> TestName:
    """The test of a `<testcase>`, whose two names often repeat each other."""
    classname, name = classname.strip(), name.strip()
    if runner == "pytest" and (node_id := _node_id(classname, name, file)):
        return from_pytest.__wrapped__(node_id)
    if runner in _KNOWN_BY_TITLES:
        if _SCRIPT.search(classname) and " " not in classname:
            classname, file = "", file or classname
        elif name.startswith(f"{classname} ") or name.endswith(f" {classname}"):
            classname = ""
        elif classname.endswith(f" {name}"):
            classname = classname.removesuffix(f" {name}")
    if classname == name:
        classname = ""
    return _identify(classname, name, file, runner)


def _node_id(classname: str, name: str, file: str) -> str | None:
    """The node id that pytest made this case from, where the dots leave little doubt about it."""
    dotted = classname or name
    module = file.replace("\\", "/").removesuffix(".py").replace("/", ".")
    parts = dotted.split(".")
    if module and f"{dotted}.".startswith(f"{module}."):
        depth = module.count(".") + 1
    else:
        depth = len(parts)
        while depth and parts[depth - 1][:1].isupper():
            depth -= 1
        if not depth or "test" not in parts[depth - 1] or (not classname and depth == 1):
            return None
    if not all(parts) or "[" in dotted:
        return None
    return "::".join(["/".join(parts[:depth]) + ".py", *parts[depth:], *([name] if classname else [])])


def _identify(classname: str, name: str, file: str, runner: str, shown: str = "") -> TestName:
    classname, name = _clean(classname), _clean(name)
    file = _clean(file).replace("\\", "/").removeprefix("./")
    if runner in _KNOWN_BY_FILE:
        classname = classname or file
    if not name:  # the class itself failed, as in a @BeforeAll
        classname, name = "", classname
    name = name.removeprefix(f"{classname}.") if classname and runner not in _KNOWN_BY_TITLES else name
    return TestName(
        key=_bounded(_masked(_key(classname, name, runner))),
        name=_bounded(_masked(_clean(shown) or _display_name(classname, name, runner))),
        file=_bounded(file),
        classname=_bounded(classname),
        title=_bounded(name),
        runner=runner,
    )


def _key(container: str, title: str, runner: str) -> str:
    if runner in _KNOWN_BY_TITLES:
        container, title = "", f"{container} {title}".strip()
    if not container and (qualified := _QUALIFIED.fullmatch(title)):
        container, title = qualified[1][:-1], qualified[2]
    if data_set := _DATA_SET.match(title):  # PHPUnit's log adds the values
        title = data_set[1]
    title = _NO_ARGUMENTS.sub("", _BRACED_TYPES.sub(r"\1(\2)", title))
    return _TITLE_SEPARATOR.sub(" ", f"{_container_key(container, runner)} {title}").strip()


def _container_key(container: str, runner: str) -> str:
    container = container.replace("\\", "/").removeprefix("./")
    if runner == "playwright":  # its log and its report start the path at different folders
        return container.rpartition("/")[2]
    if runner == "gradle":  # its log leaves out the package, and writes "Outer > Inner"
        container = re.sub(r"^(?:[a-z_]\w*+\.)++", "", container).replace(" > ", ".")
    return _CONTAINER_SEPARATOR.sub(".", container.removesuffix(".py").removesuffix(".rb"))


def _display_name(container: str, title: str, runner: str) -> str:
    if not container:
        return title
    is_code = " " not in container and " " not in re.split(r"[(\[]", title, maxsplit=1)[0]
    if runner in _KNOWN_BY_TITLES or _SCRIPT.search(container) or not is_code:
        return f"{container} › {title}"
    return (
        f"{container}::{title}" if "::" in container + title or "\\" in container else f"{container}.{title}"
    )


def _clean(text: str) -> str:
    if not text.isprintable():
        text = _UNPRINTABLE.sub(lambda found: " " if found[0].isspace() else "", text)
    return redact(text).strip()


def _masked(text: str) -> str:
    """Without the parts of parameters that change from run to run."""
    if "-" in text:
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
