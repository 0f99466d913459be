"""The shell command that runs a test until it fails. Names come from strangers, so all is quoted."""

import re
import shlex
from collections.abc import Callable, Iterable, Sequence

from analysis.codeowners import in_checkout
from analysis.results import TestName

Words = list[str]
Tests = Sequence[TestName]

# What `analysis.identity` put in place of a part that changes from run to run, or was too long.
_MASKED = re.compile(r"<uuid>|<address>|…")
_SCRIPT = re.compile(r"\S+\.[cm]?[jt]sx?")
_SPECIAL = re.compile(r"[\\^$.|?*+()\[\]{}/]")


def repeat_command(test: TestName, repeats: int, earlier: Tests = ()) -> str | None:
    """For a POSIX shell. None if we don't know its runner. `earlier` tests run before it each time."""
    runner = _RUNNERS.get(test.runner)
    if runner is None:
        return None
    return f"for i in $(seq {repeats}); do {shlex.join(runner([*earlier, test]))} || break; done"


def _pytest(tests: Tests) -> Words:
    unshuffled = ["-p", "no:randomly"] if len(tests) > 1 else []
    return ["pytest", *unshuffled, *map(_node_id, tests)]


def _node_id(test: TestName) -> str:
    node = test.name
    if "::" not in node and test.classname:
        parts = test.classname.split(".")
        module = next((index for index, part in enumerate(parts) if part[:1].isupper()), len(parts))
        node = "::".join(["/".join(parts[:module]) + ".py", *parts[module:], test.title])
    return _operand(node.partition("[")[0] if _MASKED.search(node) else node)


def _unittest(tests: Tests) -> Words:
    return ["python", "-m", "unittest", *(_operand(_joined(test, ".", _method(test))) for test in tests)]


def _maven(tests: Tests) -> Words:
    chosen = ",".join(_joined(test, "#", _method(test)) for test in tests)
    return ["mvn", "test", f"-Dtest={chosen}", "-Dsurefire.failIfNoSpecifiedTests=false"]


def _gradle(tests: Tests) -> Words:
    # A display name is no method, so its whole class runs.
    names = (
        _joined(each, ".", _method(each)) if _method(each).isidentifier() else each.classname
        for each in tests
    )
    return ["./gradlew", "test", "--rerun", *(f"--tests={name.replace(' > ', '$')}" for name in names)]


def _go(tests: Tests) -> Words:
    package = tests[-1].classname
    package = _operand(package) if package and not package.startswith("_/") else "./..."
    suite, _, spec = tests[-1].title.partition("/")
    if " " in spec:  # Go's own subtests have underscores for spaces, so it is Ginkgo's
        return [
            "go",
            "test",
            "-count=1",
            f"-run={_exactly([suite])}",
            package,
            f"-ginkgo.focus={_escaped(spec)}",
        ]
    if len(tests) == 1:
        pattern = "/".join(f"^{_escaped(level)}$" for level in tests[0].title.split("/"))
    else:
        pattern = _exactly(test.title.partition("/")[0] for test in tests)
    return ["go", "test", "-count=1", f"-run={pattern}", package]


def _cargo(tests: Tests) -> Words:
    file, is_doctest, _ = tests[-1].title.partition(" - ")
    if is_doctest:
        return ["cargo", "test", "--doc", "--", _operand(file)]
    return ["cargo", "test", "--", "--exact", "--test-threads=1", *(_operand(test.title) for test in tests)]


def _nextest(tests: Tests) -> Words:
    return ["cargo", "nextest", "run", "--", "--exact", *(_operand(test.title) for test in tests)]


def _by_title(*start: str, option: str) -> Callable[[Tests], Words]:
    """Runners that take files, and a pattern for the titles of a test's suites and its own."""

    def words(tests: Tests) -> Words:
        if _SCRIPT.fullmatch(tests[-1].title):  # the file failed as a whole
            return [*start, _operand(in_checkout(tests[-1].title))]
        titles = "|".join(_title_pattern(test.title) for test in tests)
        return [*start, f"{option}={titles}", *_files(tests)]

    return words


def _title_pattern(title: str) -> str:
    return ".*".join(_escaped(part) for part in re.split(rf" [›>»] |{_MASKED.pattern}", title))


def _rspec(tests: Tests) -> Words:
    examples = (f"--example={test.title}" for test in tests)
    return ["bundle", "exec", "rspec", "--order=defined", *examples, *_files(tests)]


def _minitest(tests: Tests) -> Words:
    # Without the class, which some reporters get wrong.
    chosen = f"--name=/{_exactly(test.title for test in tests)}/"
    load = "Dir['./{test,spec}/**/*_{test,spec}.rb', './test/**/test_*.rb'].each { |file| require file }"
    return ["ruby", "-Ilib", "-Itest", "-e", load, "--", chosen]


def _phpunit(tests: Tests) -> Words:
    names = (_joined(test, "::", test.title.partition(" ")[0]).replace(".", "\\") for test in tests)
    return ["vendor/bin/phpunit", f"--filter=/(?:{'|'.join(map(_escaped, names))})\\b/"]


def _dotnet(tests: Tests) -> Words:
    names = (re.sub(r"[\\()&|=!~]", r"\\\g<0>", _joined(test, ".", _method(test))) for test in tests)
    return ["dotnet", "test", "--filter", "|".join(f"FullyQualifiedName~{name}" for name in names)]


def _ctest(tests: Tests) -> Words:
    return ["ctest", "--output-on-failure", "-R", _exactly(test.title for test in tests)]


def _gtest(tests: Tests) -> Words:
    # Only CTest knows which program holds the test.
    return ["ctest", "--output-on-failure", "-R", _exactly(_joined(test, ".", test.title) for test in tests)]


def _method(test: TestName) -> str:
    return re.split(r"[(\[{]", test.title, maxsplit=1)[0].strip()


def _joined(test: TestName, separator: str, title: str) -> str:
    return f"{test.classname}{separator}{title}" if test.classname else title


def _files(tests: Tests) -> Words:
    return (
        list(dict.fromkeys(_operand(in_checkout(test.file)) for test in tests))
        if all(t.file for t in tests)
        else []
    )


def _operand(word: str) -> str:
    """A name must not pass for an option, or for a file of options."""
    return f"./{word}" if word.startswith(("-", "@", "+")) else word


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)


def _exactly(names: Iterable[str]) -> str:
    return f"^({'|'.join(map(_escaped, names))})$"


_RUNNERS: dict[str, Callable[[Tests], Words]] = {
    "cargo": _cargo,
    "ctest": _ctest,
    "dotnet": _dotnet,
    "go": _go,
    "gradle": _gradle,
    "gtest": _gtest,
    "jest": _by_title("npx", "jest", "--runInBand", option="--testNamePattern"),
    "maven": _maven,
    "minitest": _minitest,
    "mocha": _by_title("npx", "mocha", option="--grep"),
    "nextest": _nextest,
    "node": _by_title("node", "--test", option="--test-name-pattern"),
    "phpunit": _phpunit,
    "playwright": _by_title("npx", "playwright", "test", "--retries=0", option="--grep"),
    "pytest": _pytest,
    "rspec": _rspec,
    "unittest": _unittest,
    "vitest": _by_title("npx", "vitest", "run", option="--testNamePattern"),
}
