"""Finds who owns a test, by GitHub's rules for CODEOWNERS files."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import product

from analysis.results import TestName
from analysis.roots import CHECKOUT_FOLDER, working_folder

LARGEST_FILE = 3_000_000  # GitHub ignores a larger one
_ANY_DEPTH = "**"

# docs/user\ guide/
_WORD = re.compile(r"(?>\\.|[^\s\\])++")
_ESCAPED_CHARACTER = re.compile(r"\\(.)")
# @ada, @acme/payments, ada@example.com
_OWNER = re.compile(r"@[\w.-]++(?:/[\w.-]++)?|[^@\s]++@[\w.-]++")
# tests.test_cart.TestCart
_DOTTED_NAME = re.compile(r"\w++(?>\.\w++)*+")
# com.acme.CartTest$Empty
_JVM_CLASS = re.compile(r"(?P<outer_class>(?>[a-z_]\w*+\.)++[A-Z]\w*+)(?:[$.][\w$.]*+)?")


@dataclass(frozen=True)
class _Rule:
    """One line of a CODEOWNERS file."""

    parts: tuple[str, ...]  # the pattern, split at its slashes
    owners: tuple[str, ...]
    literals: frozenset[str]  # the parts without wildcards; a path that lacks one can't match

    def matches(self, path_parts: list[str]) -> bool:
        """Returns whether the pattern matches a path.

        It keeps every position in the pattern that the path so far could have reached. So it never
        backtracks, and no pattern can make it slow.
        """
        positions = {0}
        for name in path_parts:
            next_positions = set()
            for position in self._skip_any_depth(positions):
                if position == len(self.parts):
                    continue
                if self.parts[position] == _ANY_DEPTH:
                    next_positions.add(position)
                elif fnmatchcase(name, self.parts[position]):
                    next_positions.add(position + 1)
            positions = next_positions
        return len(self.parts) in self._skip_any_depth(positions)

    def _skip_any_depth(self, positions: set[int]) -> set[int]:
        """Returns the positions, and also the one after each "**", which may match no folder at all."""
        reachable = set(positions)
        for position in positions:
            if position < len(self.parts) and self.parts[position] == _ANY_DEPTH:
                reachable.add(position + 1)
        return reachable


class CodeOwners:
    """The rules of one CODEOWNERS file."""

    def __init__(self, text: str) -> None:
        self._rules: list[_Rule] = []
        self._owners_by_path: dict[str, tuple[str, ...]] = {}  # many tests share a file
        if len(text) >= LARGEST_FILE:
            return
        for line in text.removeprefix("\ufeff").splitlines():
            rule = _parse_rule(line)
            if rule is not None:
                self._rules.append(rule)

    @property
    def owners(self) -> set[str]:
        """Everyone whom a rule names."""
        owners: set[str] = set()
        for rule in self._rules:
            owners.update(rule.owners)
        return owners

    def owners_called(self, name: str) -> set[str]:
        """Returns the owners in this file whom a person may mean by `name`."""
        return {owner for owner in self.owners if is_name_for(name, owner)}

    def of_path(self, path: str) -> tuple[str, ...]:
        """Returns the owners on the last line that matches the path. Earlier lines don't count."""
        path_parts = path.strip("/").split("/")
        names = set(path_parts)
        for rule in reversed(self._rules):
            if rule.literals <= names and rule.matches(path_parts):
                return rule.owners
        return ()

    def of_test(self, test: TestName) -> tuple[str, ...]:
        path = likely_file(test)
        if not path and working_folder(test):
            path = f"{working_folder(test)}/*"  # whichever file it is in, it is in this folder
        if not path:
            return ()
        if path not in self._owners_by_path:
            self._owners_by_path[path] = self.of_path(path)
        return self._owners_by_path[path]


def is_owner(word: str) -> bool:
    """True if the word is written like an owner: @user, @org/team or an email address."""
    return bool(_OWNER.fullmatch(word))


def is_name_for(name: str, owner: str) -> bool:
    """True if a person may mean the owner by this name. Case is ignored, and so is a team's organisation."""
    return name.casefold() in (owner.casefold(), _without_organisation(owner).casefold())


def includes_owner(wanted: Iterable[str], owners: Iterable[str]) -> bool:
    """True if one of `wanted` is among `owners`.

    A quarantine's owner is free text, so one of `owners` may be a list, or a team's short name.
    """
    for name, owner in product(wanted, split_owners(" ".join(owners))):
        if is_name_for(name, owner) or is_name_for(owner, name):
            return True
    return False


def split_owners(text: str) -> list[str]:
    """Splits a list that a person typed, such as "@ada, @acme/payments"."""
    return text.replace(",", " ").split()


def _without_organisation(owner: str) -> str:
    if owner.startswith("@") and "/" in owner:
        return "@" + owner.partition("/")[2]
    return owner


def _parse_rule(line: str) -> _Rule | None:
    """Returns the rule on a line, or None if the line is empty or GitHub would ignore it."""
    words = _WORD.findall(line.partition("#")[0])
    if not words:
        return None
    pattern = words[0]
    owners = words[1:]
    # Unlike .gitignore, CODEOWNERS has neither negation nor character ranges.
    if pattern.startswith("!") or "[" in _ESCAPED_CHARACTER.sub("", pattern):
        return None
    for owner in owners:
        if not is_owner(owner):
            return None
    unescaped = _ESCAPED_CHARACTER.sub(r"\1", pattern)
    parts = _split_pattern(unescaped.replace("[", "[[]"))  # `fnmatch` reads "[[]" as a plain bracket
    literals = [part for part in parts if set(part).isdisjoint("*?[")]
    return _Rule(tuple(parts), tuple(owners), frozenset(literals))


def _split_pattern(pattern: str) -> list[str]:
    """Splits a pattern at its slashes, and adds the "**" parts that GitHub's rules imply."""
    parts = [part for part in pattern.split("/") if part]
    if "/" not in pattern.rstrip("/"):  # a bare name matches in any folder
        parts.insert(0, _ANY_DEPTH)
    if pattern.endswith("/"):
        parts += ["*", _ANY_DEPTH]
    elif parts[-1] == _ANY_DEPTH:
        parts.insert(-1, "*")
    elif parts[-1] != "*":  # "docs/*" stops at direct children; any other name covers all beneath it
        parts.append(_ANY_DEPTH)

    without_repeats: list[str] = []
    for part in parts:
        if part == _ANY_DEPTH and without_repeats and without_repeats[-1] == _ANY_DEPTH:
            continue
        without_repeats.append(part)
    return without_repeats


def in_checkout(path: str) -> str:
    """Returns a path without the folder into which a runner checks the repository out."""
    checkout = CHECKOUT_FOLDER.search(path)
    if checkout:
        return path[checkout.end() :]
    return path


def likely_file(test: TestName) -> str:
    """Returns a test's file from the repository's root, or "" if nothing tells.

    If the runner reported no file, it is guessed from the class by the language's conventions.
    """
    path = in_checkout(test.file) or _guess_file(test)
    folder = working_folder(test)
    if not folder or in_checkout(test.file) != test.file:  # an absolute path holds the folder already
        return path
    return f"{folder}/{path}" if path else ""


def _guess_file(test: TestName) -> str:
    classname = test.classname
    if not classname:
        return ""
    if test.runner == "go":
        return _guess_go_file(classname)
    if test.runner in ("pytest", "unittest") and _DOTTED_NAME.fullmatch(classname):
        return _guess_python_file(classname)
    if test.runner in ("maven", "gradle", ""):
        jvm_class = _JVM_CLASS.fullmatch(classname)
        if jvm_class:
            return _guess_file_of_class(jvm_class["outer_class"], test.runner)
    if test.runner == "phpunit":
        return re.sub(r"[.\\]", "/", classname) + ".php"
    if test.runner == "dotnet":
        return re.sub(r"[.\\]", "/", classname) + ".cs"
    if "/" in classname and " " not in classname:
        return classname
    return ""


def _guess_go_file(package: str) -> str:
    """Turns "github.com/acme/shop/cart" or "shop/cart" into "cart/*_test.go"."""
    parts = package.split("/")
    folders = parts[1:]
    if "." in parts[0]:  # a host, which an owner and a repository follow
        folders = parts[3:]
    return "/".join([*folders, "*_test.go"])


def _guess_python_file(classname: str) -> str:
    """Turns "tests.test_cart.TestCart" into "tests/test_cart.py"."""
    modules = [part for part in classname.split(".") if not part[0].isupper()]
    if not modules:
        return ""
    return "/".join(modules) + ".py"


def _guess_file_of_class(classname: str, runner: str) -> str:
    """Turns "com.acme.CartTest" into a Java file. With no known runner, the class may be Python's."""
    packages = classname.split(".")[:-1]
    if not runner and packages[-1].startswith("test_"):
        return "/".join(packages) + ".py"
    return f"src/test/java/{classname.replace('.', '/')}.java"
