"""Who owns a test, by GitHub's rules for CODEOWNERS."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

from analysis.results import TestName

LARGEST_FILE = 3_000_000  # GitHub ignores a larger one
_ANY_DEPTH = "**"

_WORD = re.compile(r"(?:\\.|[^\s\\])++")
_ESCAPED = re.compile(r"\\(.)")
_OWNER = re.compile(r"@[\w.-]++(?:/[\w.-]++)?|[^@\s]++@[\w.-]++")
_CHECKOUT = re.compile(r"^.*?/(?:_?work|a|__w)/([^/]++)/\1/")
_DOTTED = re.compile(r"\w++(?:\.\w++)*+")
_JVM_CLASS = re.compile(r"((?:[a-z_]\w*+\.)++[A-Z]\w*+)(?:[$.][\w$.]*+)?")


@dataclass(frozen=True)
class _Rule:
    parts: tuple[str, ...]
    owners: tuple[str, ...]
    literals: frozenset[str]  # a path that lacks one can't match, which settles most rules at once

    def matches(self, path: list[str]) -> bool:
        """Follows every way of matching at once, so that no pattern can make it backtrack."""
        reached = {0}
        for name in path:
            reached |= {at + 1 for at in reached if self.parts[at : at + 1] == (_ANY_DEPTH,)}
            reached = {
                at if self.parts[at] == _ANY_DEPTH else at + 1
                for at in reached
                if at < len(self.parts) and fnmatchcase(name, self.parts[at])
            }
        return len(self.parts) in reached or (len(self.parts) - 1 in reached and self.parts[-1] == _ANY_DEPTH)


class CodeOwners:
    def __init__(self, text: str) -> None:
        lines = text.removeprefix("\ufeff").splitlines() if len(text) < LARGEST_FILE else []
        self._last_first = [rule for line in reversed(lines) if (rule := _rule(line))]

    def of_path(self, path: str) -> tuple[str, ...]:
        """The last matching line wins, alone."""
        names = path.strip("/").split("/")
        present = set(names)
        fitting = (rule for rule in self._last_first if rule.literals <= present and rule.matches(names))
        return next((rule.owners for rule in fitting), ())

    def of_test(self, test: TestName) -> tuple[str, ...]:
        path = likely_file(test)
        return self.of_path(path) if path else ()


def _rule(line: str) -> _Rule | None:
    pattern, *owners = _WORD.findall(line.partition("#")[0]) or [""]
    if not pattern or pattern.startswith("!") or not all(map(_OWNER.fullmatch, owners)):
        return None
    if "[" in _ESCAPED.sub("", pattern):
        return None
    parts = tuple(_parts(_ESCAPED.sub(r"\1", pattern).replace("[", "[[]")))
    return _Rule(parts, tuple(owners), frozenset(part for part in parts if not set(part) & set("*?[")))


def _parts(pattern: str) -> Iterator[str]:
    parts = [part for part in pattern.split("/") if part]
    if "/" not in pattern.rstrip("/"):
        parts.insert(0, _ANY_DEPTH)
    if pattern.endswith("/"):
        parts += ["*", _ANY_DEPTH]
    elif parts[-1] == _ANY_DEPTH:
        parts[-1:] = ["*", _ANY_DEPTH]
    elif parts[-1] != "*":  # "docs/*" stops at direct children; any other name covers all beneath it
        parts.append(_ANY_DEPTH)
    return (part for part, last in zip(parts, ["", *parts], strict=False) if not part == last == _ANY_DEPTH)


def in_checkout(path: str) -> str:
    """Without the folder in which a runner checks the repository out."""
    return _CHECKOUT.sub("", path, count=1)


def likely_file(test: TestName) -> str:
    """From the repository's root. Where none was reported, the one that its language's habits suggest."""
    if test.file:
        return in_checkout(test.file)
    container = test.classname
    if test.runner == "go":
        host, *folders = container.split("/")
        return "/".join([*(folders[2:] if "." in host else folders), "*_test.go"]) if container else ""
    if test.runner in ("pytest", "unittest") and _DOTTED.fullmatch(container):
        modules = [part for part in container.split(".") if not part[0].isupper()]
        return "/".join(modules) + ".py" if modules else ""
    if test.runner in ("maven", "gradle", "") and (found := _JVM_CLASS.fullmatch(container)):
        *packages, name = found[1].split(".")
        if not test.runner and packages[-1].startswith("test_"):
            return "/".join(packages) + ".py"
        return "/".join(["src/test/java", *packages, f"{name}.java"])
    if test.runner in ("phpunit", "dotnet") and container:
        return re.sub(r"[.\\]", "/", container) + (".php" if test.runner == "phpunit" else ".cs")
    return container if "/" in container and " " not in container else ""
