"""A test's *root* is the folder in which its runner ran, such as `services/api`.

Runners name tests from their root, so two services may each have a `tests/test_health.py::test_health`.
A root is a path from the repository's top, `TOP`, or `UNKNOWN`. It is an absolute path if a runner printed
one that isn't in a checkout that we know, as in a container. That can only pick among the known roots.
"""

import re
from collections.abc import Iterable

from analysis.redaction import redact
from analysis.results import TestName

UNKNOWN = ""
TOP = "."
LONGEST_ROOT = 200

# GitHub's runners check out into <work folder>/<name>/<name>; container actions see /github/workspace.
CHECKOUT_FOLDER = re.compile(r"/(?:work|_work|__w|a)/([^/]++)/\1/|^/github/workspace/")
# A copy of the tests that a build has made: .tox/py312, build/lib/python3.12/site-packages/shop
_INSTALLED_COPY = re.compile(r"(?:^|/)(?:\.[^/]|site-packages/|dist-packages/|node_modules/)")
_DRIVE = re.compile(r"^[A-Za-z]:")


def root_of_folder(folder: str, checkouts: Iterable[str] = ()) -> str:
    """Return the root for a folder that a runner printed. `checkouts` are those that the job's log names."""
    path = _normalise(folder)
    if not path.startswith("/") or len(path) > LONGEST_ROOT or not path.isprintable() or redact(path) != path:
        return UNKNOWN
    checkout_lengths = []
    for checkout in map(_normalise, checkouts):
        if path.startswith(checkout):
            checkout_lengths.append(len(checkout))
    usual_checkout = CHECKOUT_FOLDER.search(path)
    if usual_checkout:
        checkout_lengths.append(usual_checkout.end())
    if not checkout_lengths:
        return path.removesuffix("/")

    inside = path[max(checkout_lengths) :]
    if _INSTALLED_COPY.search(inside):
        return UNKNOWN
    return inside.removesuffix("/") or TOP


def root_of_prefix(prefix: str) -> str:
    """Return the root that a user's path prefix stands for. Raise ValueError if it isn't a relative path."""
    if not prefix:
        return UNKNOWN
    path = prefix.replace("\\", "/")
    folders = [folder for folder in path.split("/") if folder not in ("", ".")]
    is_relative = not path.startswith("/") and not _DRIVE.match(path) and ".." not in folders
    if not is_relative or len(path) > LONGEST_ROOT or not path.isprintable():
        raise ValueError("must be a folder's path from the repository's top, such as services/api.")
    return redact("/".join(folders)) or TOP


def is_known(root: str) -> bool:
    """True if the root says where in the repository the runner ran."""
    return root != UNKNOWN and not root.startswith("/")


def is_subfolder(root: str) -> bool:
    return is_known(root) and root != TOP


def working_folder(test: TestName) -> str:
    """Return the folder that the test's name starts from, or "" for the repository's top.

    It is the test's root, except that `pytest services/api` names its tests from where it was started.
    """
    if not is_subfolder(test.root) or test.file.startswith(f"{test.root}/"):
        return ""
    return test.root


def key_from_top(test: TestName) -> str:
    """Return a key that includes the test's root. Names with a known root are one test if these are equal."""
    if not is_subfolder(test.root):
        return test.key
    return _key_prefix(test) + test.key.removeprefix(_key_prefix(test))


def possible_keys(test: TestName) -> set[str]:
    """Return the keys under which the test may be stored: as named from its root, and from the top."""
    if not is_subfolder(test.root):
        return {test.key}
    return {test.key.removeprefix(_key_prefix(test)), key_from_top(test)}


def _key_prefix(test: TestName) -> str:
    return test.root.replace("/", ".") + "."


def _normalise(folder: str) -> str:
    """Return "/a/shop/shop/" for "D:\\a\\shop\\shop"."""
    path = _DRIVE.sub("", folder.strip()).replace("\\", "/")
    return path.removesuffix("/") + "/"
