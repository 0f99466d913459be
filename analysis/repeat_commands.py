"""Builds the shell command that runs a test until it fails. Names come from strangers, so all is quoted.

Each runner has a function that takes the tests to run, the flaky one last, and returns the command's words.
Where a runner can, it is told to name the tests that pass: otherwise a skipped test may look the same.
"""

import re
import shlex
from collections.abc import Callable, Sequence

from analysis.codeowners import in_checkout
from analysis.results import TestName
from analysis.roots import working_folder

Tests = Sequence[TestName]

# What `analysis.identity` puts in place of a part that changes from run to run, or is too long.
_MASKED = re.compile(r"<uuid>|<address>|…")
_SCRIPT_FILE = re.compile(r"\S+\.[cm]?[jt]sx?")  # src/cart.test.ts
_TITLE_GAP = re.compile(rf" [›>»] |{_MASKED.pattern}")  # cart › pays for order <uuid>
_REGEX_SPECIAL = re.compile(r"[\\^$.|?*+()\[\]{}/]")
_DOTNET_FILTER_SPECIAL = re.compile(r"[\\()&|=!~]")
_PARAMETERS_START = re.compile(r"[(\[{]")  # pays(int)[2]
_CANNOT_NAME_PASSES = ("maven", "phpunit", "rspec")


def repeat_command(test: TestName, repeats: int, earlier: Tests = ()) -> str | None:
    """Return a loop for a POSIX shell, or None if we don't know the test's runner.

    The `earlier` tests run before it each time.
    """
    arguments = repeat_arguments(test, earlier)
    if arguments is None:
        return None
    loop = f"for i in $(seq {repeats}); do {shlex.join(arguments)} || break; done"
    return in_folder(working_folder(test), loop)


def repeat_arguments(test: TestName, earlier: Tests = ()) -> list[str] | None:
    """Return the program and arguments that run the test once, in its working folder and with no shell."""
    build_words = _RUNNERS.get(test.runner)
    if build_words is None:
        return None
    return build_words([*earlier, test])


def runs_alone(test: TestName, earlier: Tests = ()) -> bool:
    """True if the command can't name its passes but runs only this test, so that any pass is this test's."""
    return test.runner in _CANNOT_NAME_PASSES and not earlier


def in_folder(folder: str, command: str) -> str:
    """Return a shell command that runs `command` in a folder of the checkout, and then comes back."""
    if folder:
        return f"(cd {shlex.quote(_operand(folder))} && {command})"
    return command


def _pytest(tests: Tests) -> list[str]:
    words = ["pytest"]
    if len(tests) > 1:
        words += ["-p", "no:randomly"]  # that plugin would shuffle them
    for test in tests:
        words.append(_operand(_pytest_node_id(test)))
    return [*words, "-rA"]  # unlike -v, it isn't undone by a -q in the project's settings


def _pytest_node_id(test: TestName) -> str:
    node_id = test.name
    if "::" not in node_id and test.classname:
        # tests.test_cart.CartTests: the first part with a capital is a class, and the path ends there.
        path = []
        classes: list[str] = []
        for part in test.classname.split("."):
            if classes or part[:1].isupper():
                classes.append(part)
            else:
                path.append(part)
        node_id = "::".join(["/".join(path) + ".py", *classes, test.title])
    if _MASKED.search(node_id):
        return node_id.partition("[")[0]  # we don't know the real parameters, so all of them run
    return node_id


def _unittest(tests: Tests) -> list[str]:
    words = ["python", "-m", "unittest", "-v"]
    for test in tests:
        words.append(_operand(_with_class(test, ".", _method(test))))
    return words


def _maven(tests: Tests) -> list[str]:
    names = [_with_class(test, "#", _method(test)) for test in tests]
    return ["mvn", "test", f"-Dtest={','.join(names)}", "-Dsurefire.failIfNoSpecifiedTests=false"]


def _gradle(tests: Tests) -> list[str]:
    words = ["./gradlew", "test", "--rerun"]
    for test in tests:
        if _method(test).isidentifier():
            name = _with_class(test, ".", _method(test))
        else:
            name = test.classname  # a display name is no method, so its whole class runs
        words.append(f"--tests={name.replace(' > ', '$')}")
    return words


def _go(tests: Tests) -> list[str]:
    flaky = tests[-1]
    package = "./..."
    if flaky.classname and not flaky.classname.startswith("_/"):
        package = _operand(flaky.classname)

    suite, _, subtest = flaky.title.partition("/")
    if " " in subtest:  # Go's own subtests have underscores for spaces, so this is a Ginkgo spec
        focus = f"-ginkgo.focus={_escape(subtest)}"
        return ["go", "test", "-v", "-count=1", f"-run={_exactly_one_of([suite])}", package, focus]

    if len(tests) == 1:
        levels = [f"^{_escape(level)}$" for level in flaky.title.split("/")]
        pattern = "/".join(levels)
    else:
        pattern = _exactly_one_of([test.title.partition("/")[0] for test in tests])
    return ["go", "test", "-v", "-count=1", f"-run={pattern}", package]


def _cargo(tests: Tests) -> list[str]:
    title = tests[-1].title
    if " - " in title:  # a doctest: src/lib.rs - add (line 3)
        file = title.partition(" - ")[0]
        return ["cargo", "test", "--doc", "--", _operand(file)]
    return ["cargo", "test", "--", "--exact", "--test-threads=1", *_title_operands(tests)]


def _nextest(tests: Tests) -> list[str]:
    return ["cargo", "nextest", "run", "--", "--exact", *_title_operands(tests)]


def _jest(tests: Tests) -> list[str]:
    return ["npx", "jest", "--runInBand", "--verbose", *_select_by_title(tests, "--testNamePattern")]


def _mocha(tests: Tests) -> list[str]:
    return ["npx", "mocha", "--reporter=spec", *_select_by_title(tests, "--grep")]


def _node(tests: Tests) -> list[str]:
    return ["node", "--test", *_select_by_title(tests, "--test-name-pattern")]


def _playwright(tests: Tests) -> list[str]:
    return ["npx", "playwright", "test", "--retries=0", "--reporter=list", *_select_by_title(tests, "--grep")]


def _vitest(tests: Tests) -> list[str]:
    return ["npx", "vitest", "run", "--reporter=verbose", *_select_by_title(tests, "--testNamePattern")]


def _select_by_title(tests: Tests, option: str) -> list[str]:
    """Return the arguments for a JavaScript runner: a pattern for the titles, and the files."""
    title = tests[-1].title
    if _SCRIPT_FILE.fullmatch(title):  # the file failed as a whole
        return [_file_operand(tests[-1], title)]
    patterns = []
    for test in tests:
        parts = _TITLE_GAP.split(test.title)
        patterns.append(".*".join(map(_escape, parts)))
    return [f"{option}={'|'.join(patterns)}", *_file_operands(tests)]


def _rspec(tests: Tests) -> list[str]:
    words = ["bundle", "exec", "rspec", "--order=defined"]
    for test in tests:
        words.append(f"--example={test.title}")
    return words + _file_operands(tests)


def _minitest(tests: Tests) -> list[str]:
    # Without the class, which some reporters get wrong.
    pattern = _exactly_one_of([test.title for test in tests])
    load = "Dir['./{test,spec}/**/*_{test,spec}.rb', './test/**/test_*.rb'].each { |file| require file }"
    return ["ruby", "-Ilib", "-Itest", "-e", load, "--", "--verbose", f"--name=/{pattern}/"]


def _phpunit(tests: Tests) -> list[str]:
    patterns = []
    for test in tests:
        method = test.title.partition(" ")[0]  # testPays with data set #0
        name = _with_class(test, "::", method).replace(".", "\\")
        patterns.append(_escape(name))
    return ["vendor/bin/phpunit", f"--filter=/(?:{'|'.join(patterns)})\\b/"]


def _dotnet(tests: Tests) -> list[str]:
    filters = []
    for test in tests:
        name = _DOTNET_FILTER_SPECIAL.sub(r"\\\g<0>", _with_class(test, ".", _method(test)))
        filters.append(f"FullyQualifiedName~{name}")
    return ["dotnet", "test", "--logger", "console;verbosity=normal", "--filter", "|".join(filters)]


def _ctest(tests: Tests) -> list[str]:
    names = [test.title for test in tests]
    return ["ctest", "--output-on-failure", "-R", _exactly_one_of(names)]


def _gtest(tests: Tests) -> list[str]:
    # Only CTest knows which program holds the test.
    names = [_with_class(test, ".", test.title) for test in tests]
    return ["ctest", "--output-on-failure", "-R", _exactly_one_of(names)]


def _method(test: TestName) -> str:
    """Return the test's title without its parameters."""
    return _PARAMETERS_START.split(test.title, maxsplit=1)[0].strip()


def _with_class(test: TestName, separator: str, title: str) -> str:
    if test.classname:
        return f"{test.classname}{separator}{title}"
    return title


def _title_operands(tests: Tests) -> list[str]:
    return [_operand(test.title) for test in tests]


def _file_operands(tests: Tests) -> list[str]:
    """Return the tests' files, each once. If one test's file is unknown, all files must run."""
    files = []
    for test in tests:
        if not test.file:
            return []
        file = _file_operand(test, test.file)
        if file not in files:
            files.append(file)
    return files


def _file_operand(test: TestName, file: str) -> str:
    """Return a file's path from the folder in which the test's command runs."""
    path = in_checkout(file)
    if working_folder(test):
        path = path.removeprefix(f"{working_folder(test)}/")
    return _operand(path)


def _operand(word: str) -> str:
    """Keep a name from being read as an option, or as a file of options."""
    if word.startswith(("-", "@", "+")):
        return f"./{word}"
    return word


def _escape(text: str) -> str:
    """Escape text for a regular expression. Not every runner accepts all that `re.escape` writes."""
    return _REGEX_SPECIAL.sub(r"\\\g<0>", text)


def _exactly_one_of(names: list[str]) -> str:
    return f"^({'|'.join(map(_escape, names))})$"


_RUNNERS: dict[str, Callable[[Tests], list[str]]] = {
    "cargo": _cargo,
    "ctest": _ctest,
    "dotnet": _dotnet,
    "go": _go,
    "gradle": _gradle,
    "gtest": _gtest,
    "jest": _jest,
    "maven": _maven,
    "minitest": _minitest,
    "mocha": _mocha,
    "nextest": _nextest,
    "node": _node,
    "phpunit": _phpunit,
    "playwright": _playwright,
    "pytest": _pytest,
    "rspec": _rspec,
    "unittest": _unittest,
    "vitest": _vitest,
}
