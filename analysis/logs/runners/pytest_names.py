"""Works out which test a piece of pytest's output is about.

pytest names a test in two ways, and a failure's text stands under the one that has no file:

    node id    tests/test_cart.py::TestCart::test_total[2 items]
    heading    TestCart.test_total[2 items]
"""

import re
from collections import defaultdict
from itertools import islice

from analysis.logs.runners.pytest_sections import FailureBlock
from analysis.logs.sections import Section

# The last bracket of "test_total[2 items]", perhaps with xdist's group after it: test_total[2]@database
_END_OF_PARAMETERS = re.compile(r"\](?:@[\w-]++)?(?= |$)")
_MAX_ENDS_TRIED = 20
# The start of: ERROR at teardown of test_total
_HEADING_PREFIX = re.compile(r"ERROR at (?:setup|teardown|call) of |\[doctest\] ")
# worker 'gw0' crashed while running 'tests/test_cart.py::test_total'
_CRASHED_WORKER = re.compile(r"worker '\w++' crashed while running ['\"](?P<node_id>.+)['\"]$")
#   File "tests/test_cart.py", line 21, in test_total
# tests/test_cart.py:21: in test_total
_FRAME_PATH = re.compile(r'^(?:  File "([^"\n]++)", line|([^\s:]++):\d++:)', re.MULTILINE)
# tests/test_cart.py or shop/cart_test.py
_TEST_FILE = re.compile(r"(?:^|/)(?:test[^/]*+|[^/]*_test\.py)$")
#   File "tests/test_cart.py", line 21 in test_total
_TEST_FRAME = re.compile(r'  File "(?P<path>[^"]++)", line \d++,? in (?P<function>test\w*+)')
# /home/runner/work/shop/shop/tests/test_cart.py
_PATH_IN_CHECKOUT = re.compile(r"(?:/work|/_work|/__w|:/a)/([^/]++)/\1/(?P<relative_path>.+)")

# The node ids that have a heading, last first. The key is the heading, and whether they are errors.
_NodeIdsByHeading = dict[tuple[str, bool], list[str]]


def split_node_id(text: str) -> tuple[str, str]:
    """Splits the text into its leading node id and the rest. Parameters may hold spaces and brackets."""
    first_word, _, rest = text.partition(" ")
    if "[" not in first_word or (first_word.endswith("]") and _has_balanced_brackets(first_word)):
        return first_word, rest
    end = _find_end_of_parameters(text)
    return text[:end], text[end + 1 :]


def _find_end_of_parameters(text: str) -> int:
    """Returns the first possible end where the brackets balance. If they never do, returns the first."""
    ends = [match.end() for match in islice(_END_OF_PARAMETERS.finditer(text), _MAX_ENDS_TRIED)]
    for end in ends:
        if _has_balanced_brackets(text[:end]):
            return end
    if ends:
        return ends[0]
    return len(text)


def _has_balanced_brackets(text: str) -> bool:
    return text.count("[") == text.count("]")


def is_test_heading(heading: str) -> bool:
    return heading.startswith(("test", "Test", "ERROR ", "[doctest] ")) or ".test" in heading


def match_to_node_ids(
    failures: list[FailureBlock], failed_ids: list[str], error_ids: list[str]
) -> list[tuple[str, Section]]:
    """Returns each failure's section with its node id, where that can be told.

    `failed_ids` and `error_ids` are the node ids that were printed as FAILED and as ERROR, in order.
    """
    ids_by_heading: _NodeIdsByHeading = defaultdict(list)
    for node_id in reversed(failed_ids):
        ids_by_heading[_heading_of(node_id), False].append(node_id)
    for node_id in reversed(error_ids):
        ids_by_heading[_heading_of(node_id), True].append(node_id)

    matches = []
    matched_ids = set()
    unmatched = []
    # A test's own failure comes before its teardown's.
    for failure in sorted(failures, key=lambda failure: failure.is_error):
        node_id = _find_node_id(failure, ids_by_heading)
        if node_id:
            matches.append((node_id, failure.section))
            matched_ids.add(node_id)
        else:
            unmatched.append(failure)

    all_ids = dict.fromkeys(failed_ids + error_ids)
    unmatched_ids = [node_id for node_id in all_ids if node_id not in matched_ids]
    if len(unmatched_ids) == len(unmatched):  # then they pair up in order
        for node_id, failure in zip(unmatched_ids, unmatched, strict=True):
            matches.append((node_id, failure.section))
    elif not all_ids:
        for failure in unmatched:
            if failure.heading:
                matches.append((_guess_node_id(failure), failure.section))
    return matches


def _heading_of(node_id: str) -> str:
    address, bracket, parameters = node_id.partition("[")
    names_without_file = address.split("::")[1:]
    return ".".join(names_without_file) + bracket + parameters


def _find_node_id(failure: FailureBlock, ids_by_heading: _NodeIdsByHeading) -> str:
    """Returns the failure's node id, or "" if it has no match. Ids that share a heading go in order."""
    if failure.heading == "ERROR collecting test session":
        folders = ids_by_heading.get(("", True))  # a node id that is only a path has an empty heading
        if folders:
            return folders[-1]
    if failure.heading.startswith("ERROR collecting "):
        return failure.heading.removeprefix("ERROR collecting ")
    crashed_worker = _CRASHED_WORKER.match(failure.section.text)
    if crashed_worker:
        return crashed_worker["node_id"]

    heading = _HEADING_PREFIX.sub("", failure.heading, count=1)
    candidates = ids_by_heading.get((heading, failure.is_error))
    if candidates:
        if len(candidates) > 1:
            return candidates.pop()
        return candidates[0]  # the last one stays, since one test may have several sections

    # A subtest's heading goes on with its message or values: test_total [tea] (count=2)
    without_subtest = heading.partition(" (")[0].partition(" [")[0]
    candidates = ids_by_heading.get((without_subtest, failure.is_error))
    if candidates:
        return candidates[-1]
    return ""


def _guess_node_id(failure: FailureBlock) -> str:
    """Makes a node id from the heading and the traceback, for output that names no node ids."""
    address, bracket, parameters = _HEADING_PREFIX.sub("", failure.heading, count=1).partition("[")
    if failure.heading.startswith("[doctest]"):
        names = [address]  # its dots are part of its name
    else:
        without_subtest = address.partition(" ")[0]
        names = without_subtest.split(".")
    path = _guess_test_file(failure.section.text)
    if path:
        names.insert(0, _relative_to_checkout(path))
    return "::".join(names) + bracket + parameters


def _guess_test_file(traceback: str) -> str:
    """Returns the first test file in the traceback, or else its first file, or else ""."""
    first_path = ""
    for quoted_path, bare_path in _FRAME_PATH.findall(traceback):
        path: str = (quoted_path or bare_path).replace("\\", "/")
        if _TEST_FILE.search(path[-200:]):
            return path
        first_path = first_path or path
    return first_path


def node_id_in_dump(lines: list[str], *, innermost_first: bool, current_file: str) -> str | None:
    """Returns the node id of the outermost test in a stack dump. A dump names no classes or parameters."""
    test_frames = []
    for line in lines:
        frame = _TEST_FRAME.match(line)
        if frame:
            test_frames.append(frame)
    if not test_frames:
        return None
    outermost = test_frames[-1] if innermost_first else test_frames[0]
    path = outermost["path"].replace("\\", "/")
    if current_file and path.endswith(current_file):
        return f"{current_file}::{outermost['function']}"
    return f"{_relative_to_checkout(path)}::{outermost['function']}"


def _relative_to_checkout(path: str) -> str:
    match = _PATH_IN_CHECKOUT.search(path[:1000])
    if match:
        return match["relative_path"]
    return path
