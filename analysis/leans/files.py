"""Tells from its path what a file is for. A file that we don't recognise counts as code."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple


class FileKind(Enum):
    CODE = auto()
    TEST = auto()
    FIXTURE = auto()  # what tests share: helpers, set-up code, data and snapshots
    DEPENDENCIES = auto()  # a manifest or a lock file
    SETUP = auto()  # how things are built and run: workflows, build files, tools' settings
    DOCS = auto()


# The languages have the names that `analysis.traces` gives them.
_EXTENSIONS = {
    "python": "py pyi pyx",
    "jvm": "java kt scala groovy clj",
    "javascript": "js jsx mjs cjs ts tsx mts cts vue svelte",
    "go": "go",
    "rust": "rs",
    "ruby": "rb",
    "php": "php",
    "dotnet": "cs fs vb",
    "googletest": "c cc cpp cxx h hh hpp",
}
_DEPENDENCY_FILES = {
    "python": re.compile(
        r"[\w-]{0,40}(?:requirements|constraints)[\w.-]{0,40}\.(?:txt|in)|(?:poetry|uv|pdm|pixi)\.lock"
        r"|pipfile(?:\.lock)?|pyproject\.toml|setup\.(?:py|cfg)|environment\.ya?ml"
    ),
    "jvm": re.compile(r"pom\.xml|build\.gradle(?:\.kts)?|gradle\.lockfile|libs\.versions\.toml|build\.sbt"),
    "javascript": re.compile(r"package(?:-lock)?\.json|yarn\.lock|pnpm-lock\.yaml|bun\.lockb?|deno\.lock"),
    "go": re.compile(r"go\.(?:mod|sum|work)"),
    "rust": re.compile(r"cargo\.(?:toml|lock)"),
    "ruby": re.compile(r"gemfile(?:\.lock)?|.*\.gemspec"),
    "php": re.compile(r"composer\.(?:json|lock)"),
    "dotnet": re.compile(r".*\.(?:cs|fs|vb)proj|packages\.lock\.json|directory\.packages\.props"),
    "googletest": re.compile(r"conanfile\.(?:txt|py)|conan\.lock|vcpkg\.json"),
}
_SETUP_FILE = re.compile(
    r"(?:gnu)?makefile|rakefile|justfile|jenkinsfile|dockerfile.*|(?:docker-)?compose[\w.-]*\.ya?ml"
    r"|cmakelists\.txt|meson\.build|build\.(?:xml|rs)|build|.*\.(?:mk|cmake|bazel|bzl|gradle|gradle\.kts|props)"
    r"|gradle[\w-]*\.properties|(?:tox|pytest)\.ini|noxfile\.py|phpunit\.xml.*|\.rspec|\.mocharc\..*"
    r"|[\w-]+\.config\.[cm]?[jt]s|tsconfig[\w.-]*\.json|rust-toolchain.*|\.nvmrc|\.[a-z]+-versions?"
    r"|\.gitlab-ci\.yml|\.travis\.yml|azure-pipelines\.yml|\.gitattributes|\.gitmodules|\.env.*"
)
_SETUP_FOLDERS = frozenset({".github", ".circleci", ".buildkite", ".ci", ".mvn", ".cargo"})

_DOCS_EXTENSIONS = frozenset({"md", "markdown", "rst", "adoc", "asciidoc"})
_IN_DOCS_FOLDER_EXTENSIONS = frozenset({"txt", "png", "jpg", "jpeg", "gif", "svg", "webp", "pdf"})
_DOCS_FOLDERS = frozenset({"doc", "docs", "documentation"})
_DOCS_FILE = re.compile(
    r"(?:readme|licen[cs]e|notice|copying|authors|contributors|changelog|changes|codeowners)(?:\.txt)?"
)
# A program reads the Markdown in these folders.
_RESOURCE_FOLDERS = frozenset({"src", "resources", "templates", "prompts", "content", "assets"})

_TEST_FOLDERS = frozenset(
    {"test", "tests", "__tests__", "spec", "specs", "e2e", "testing", "integrationtest", "androidtest"}
)
_FIXTURE_FOLDERS = frozenset(
    {"fixtures", "__fixtures__", "testfixtures", "testdata", "test_data", "__snapshots__", "__mocks__"}
)
_FIXTURE_FILE = re.compile(r"conftest\.py|(?:jest|vitest)\.setup\.\w+|setuptests\.\w+")
# Folders that only lay a project out. Without them, a test's folders mirror those of its code.
_LAYOUT_FOLDERS = _TEST_FOLDERS | _FIXTURE_FOLDERS | {
    "", ".", "..", "src", "source", "main", "lib", "app", "include", "java", "kotlin", "scala", "groovy",
    "resources", "unit", "unittests", "integration", "integrationtests", "functional", "feature", "support",
}  # fmt: skip
# Despite their names, test_utils.py and BaseTest.java usually hold what other tests use.
_HELPER = re.compile(r"^(?:base|abstract)|(?:base|common|helpers?|utils?|setup|support|fixtures?)$")
# test_cart, TestCart, ITestCart
_TEST_PREFIX = re.compile(r"^(?:tests?[_-]|I?Test(?=[A-Z]))")
# cart_test, cart.spec, CartTests, CartIT
_TEST_SUFFIX = re.compile(
    r"(?:[._-](?:tests?|unittest|spec|cy|e2e)|_?(?<!^)(?:Tests?|TestCase|Spec|(?<=[a-z0-9])IT))$"
)

# Outside a folder of tests. JavaScript's cart.spec.js and Go's cart_test.go are tests wherever they are.
_AMBIGUOUS_TEST_NAME = re.compile(r"(?:[_-]spec|Spec)\.\w+$|_tests?\.(?:py|rb)$")


class FileTraits(NamedTuple):
    kind: FileKind
    language: str
    subject: str
    package: tuple[str, ...]


@lru_cache(maxsize=4096)  # each failure of a run asks about the same files
def traits_of(path: str) -> FileTraits:
    folder = folder_of(path)
    return FileTraits(_kind_of(path), language_of(path), subject_of(stem_of(path)), package_of(folder))


def _kind_of(path: str) -> FileKind:
    *folders, name = path.lower().split("/")
    if _FIXTURE_FOLDERS.intersection(folders) or _FIXTURE_FILE.fullmatch(name):
        return FileKind.FIXTURE
    if _dependency_language(path):
        return FileKind.DEPENDENCIES
    if language_of(path) and is_named_like_a_test(stem_of(path)) and not _may_be_product_code(path):
        return FileKind.FIXTURE if _HELPER.search(subject_of(stem_of(path))) else FileKind.TEST
    if _TEST_FOLDERS.intersection(folders) and not name.startswith("readme."):
        return FileKind.FIXTURE
    if _SETUP_FILE.fullmatch(name):
        return FileKind.SETUP
    if _is_docs(folders, name):
        return FileKind.DOCS
    if _SETUP_FOLDERS.intersection(folders):
        return FileKind.SETUP
    return FileKind.CODE


def _may_be_product_code(path: str) -> bool:
    """True if a name like a test's proves nothing here, as with openapi_spec.py or ab_test.py.

    Taking code for a test would let a change to it pass for one that touches no code.
    """
    if "/src/main/" in f"/{path}":
        return True
    folder = folder_of(path).lower()
    if "test" in folder or _TEST_FOLDERS.intersection(folder.split("/")):
        return False
    return bool(_AMBIGUOUS_TEST_NAME.search(path))


def language_of(path: str) -> str:
    """Return the language that a file is written in, or lists the dependencies of. Empty if we can't tell."""
    extension = path.rpartition(".")[2]
    for language, extensions in _EXTENSIONS.items():
        if extension in extensions.split():
            return language
    return _dependency_language(path)


def stem_of(path: str) -> str:
    """Return "cart.test" for web/cart.test.js, and for its snapshot web/cart.test.js.snap."""
    name = path.rpartition("/")[2].removesuffix(".snap")
    return name.rpartition(".")[0] or name


def is_named_like_a_test(name: str) -> bool:
    return name == "tests" or bool(_TEST_PREFIX.search(name) or _TEST_SUFFIX.search(name))


def subject_of(name: str) -> str:
    """Return "cartitem" for each of test_cart_item, CartItemTest, cart-item.spec and CartItem."""
    subject = _TEST_SUFFIX.sub("", _TEST_PREFIX.sub("", name))
    return re.sub(r"[\W_]", "", subject).lower()


def package_of(folder: str) -> tuple[str, ...]:
    """Return ("shop", "tax") for each of src/main/java/shop/tax, shop/tests/tax and Shop.Tests/Tax."""
    names = re.split(r"[/.]", folder.lower())
    return tuple(name for name in names if name not in _LAYOUT_FOLDERS)


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def _dependency_language(path: str) -> str:
    folder, _, name = path.lower().rpartition("/")
    if folder.endswith("requirements") and name.endswith((".txt", ".in")):
        return "python"
    for language, pattern in _DEPENDENCY_FILES.items():
        if pattern.fullmatch(name):
            return language
    return ""


def _is_docs(folders: list[str], name: str) -> bool:
    if _DOCS_FILE.fullmatch(name) or "issue_template" in folders:
        return True
    extension = name.rpartition(".")[2]
    if _DOCS_FOLDERS.intersection(folders):
        return extension in _DOCS_EXTENSIONS or extension in _IN_DOCS_FOLDER_EXTENSIONS
    if extension not in _DOCS_EXTENSIONS:
        return False
    return name.startswith("readme.") or not _RESOURCE_FOLDERS.intersection(folders)
