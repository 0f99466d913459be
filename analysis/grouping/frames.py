"""Names for a frame that stay the same between machines and commits."""

import re
from functools import lru_cache

from analysis.traces import Frame

# The parts of a function's name that mark a closure. Compilers number closures in order, so the numbers
# move with every edit.
# cart.TestTotal.func1, shop::total::{{closure}}, block (2 levels) in total, lambda$addsPrices$0
_CLOSURE = re.compile(
    r"\.(?:func|gowrap)\d[\d.]*+$|::\{\{closure\}\}|^block (?:\(\d++ levels\) )?in |\$\d++|lambda\$"
    r"|^<(?:lambda|genexpr|(?:list|dict|set)comp)>$"  # which pytest's long style doesn't name
)
# A project has many files with these names, so they need their folder.
_COMMON_FILE_NAMES = ("__init__.py", "index.", "mod.rs", "conftest.py")
# Tests, and what supports them: helpers, fixtures and page objects.
# tests/helpers.py, e2e/toolbar.js, cart_test.go, cart.spec.ts, CartTest.java, GenericTestUtils.java
_TEST_CODE_PATH = re.compile(
    r"(?:^|[/_.-])(?:tests?|specs?|e2e|testing|testutils?|conftest|cypress"
    r"|helpers?|support|fixtures|pages?)[/_.-]"
    r"|Test|(?:IT|Spec|Page|Helpers?)\.\w++$"
)


def file_name(frame: Frame) -> str:
    """Returns the frame's file without its folders, which differ between machines and from log to report."""
    folders, _, name = frame.path.rpartition("/")
    if name.startswith(_COMMON_FILE_NAMES) and "/" in (frame.repository_path or frame.path):
        folder = folders.rpartition("/")[2]
        return f"{folder}/{name}"
    return name


def function_name(frame: Frame) -> str:
    """Returns the frame's function without its class, module or package."""
    return _unqualified_name(frame.function)


@lru_cache(maxsize=2048)
def _unqualified_name(function: str) -> str:
    name = _CLOSURE.sub("", function)
    for separator in (".", "::", "#"):
        name = name.rpartition(separator)[2]
    return name.strip()


def frame_name(frame: Frame) -> str:
    """Returns a name such as "total in cart.py", or as much of it as was printed."""
    file = file_name(frame)
    function = function_name(frame)
    if file and function:
        return f"{function} in {file}"
    return file or frame.function


def is_test_code(frame: Frame) -> bool:
    """True if the frame's file looks like a test's, or like one that supports tests."""
    return bool(_TEST_CODE_PATH.search(frame.repository_path or frame.path))
