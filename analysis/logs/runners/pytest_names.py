"""Works out which test a piece of pytest's output is about."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from analysis.logs.runners.pytest_sections import Draft
from analysis.logs.sections import Section

_END_OF_PARAMETERS = re.compile(r"\](?:@[\w-]++)?(?= |$)")
_PHASE = re.compile(r"ERROR at (?:setup|teardown|call) of |\[doctest\] ")
_CRASHED_WORKER = re.compile(r"worker '\w++' crashed while running ['\"](.+)['\"]$")
_PLACE = re.compile(r'^(?:  File "([^"\n]++)", line|([^\s:]++):\d++:)', re.MULTILINE)
_TEST_FILE = re.compile(r"(?:^|/)(?:test[^/]*+|[^/]*_test\.py)$")
_TEST_FRAME = re.compile(r'  File "([^"]++)", line \d++,? in (test\w*+)')


def split_node_id(text: str) -> tuple[str, str]:
    """The node id that the text starts with, and the rest. Parameters may hold spaces and brackets."""
    first, _, rest = text.partition(" ")
    if "[" not in first or (first.endswith("]") and first.count("[") == first.count("]")):
        return first, rest
    ends = [found.end() for found in islice(_END_OF_PARAMETERS.finditer(text), 20)]
    balanced = (end for end in ends if text.count("[", 0, end) == text.count("]", 0, end))
    end = next(balanced, ends[0] if ends else len(text))
    return text[:end], text[end + 1 :]


def is_of_a_test(heading: str) -> bool:
    return heading.startswith(("test", "Test", "ERROR ", "[doctest] ")) or ".test" in heading


def pair(drafts: list[Draft], failed: list[str], errors: list[str]) -> Iterator[tuple[str, Section]]:
    """Each section with its node id. `failed` and `errors` are the ids seen, in order."""
    by_heading: defaultdict[tuple[str, bool], list[str]] = defaultdict(list)
    for is_error, node_ids in ((False, failed), (True, errors)):
        for node_id in reversed(node_ids):
            by_heading[_heading(node_id), is_error].append(node_id)
    unknown, taken = [], set()
    # A test's own failure comes before its teardown's.
    for draft in sorted(drafts, key=lambda draft: draft.is_error):
        if named := _named(draft, by_heading):
            taken.add(named)
            yield named, draft.section
        else:
            unknown.append(draft)
    left = [node_id for node_id in dict.fromkeys([*failed, *errors]) if node_id not in taken]
    if len(left) == len(unknown):
        yield from zip(left, (draft.section for draft in unknown), strict=True)
    elif not failed and not errors:
        yield from ((_guess(draft), draft.section) for draft in unknown if draft.heading)


def in_stack(lines: list[str], *, innermost_first: bool, file: str) -> str | None:
    """The node id of the test in a stack dump. A dump doesn't name classes or parameters."""
    frames = [found for line in lines if (found := _TEST_FRAME.match(line))]
    if not frames:
        return None
    path, function = frames[-1 if innermost_first else 0].groups()
    path = path.replace("\\", "/")
    return f"{file if file and path.endswith(file) else _relative(path)}::{function}"


def _heading(node_id: str) -> str:
    address, bracket, parameters = node_id.partition("[")
    return ".".join(address.split("::")[1:]) + bracket + parameters


def _named(draft: Draft, by_heading: dict[tuple[str, bool], list[str]]) -> str | None:
    if draft.heading == "ERROR collecting test session" and (folders := by_heading.get(("", True))):
        return folders[-1]
    if draft.heading.startswith("ERROR collecting "):
        return draft.heading.removeprefix("ERROR collecting ")
    if crashed := _CRASHED_WORKER.match(draft.section.text):
        return crashed[1]
    heading = _PHASE.sub("", draft.heading, count=1)
    if candidates := by_heading.get((heading, draft.is_error)):
        return candidates.pop() if len(candidates) > 1 else candidates[0]
    of_subtest = by_heading.get((heading.partition(" (")[0].partition(" [")[0], draft.is_error))
    return of_subtest[-1] if of_subtest else None


def _guess(draft: Draft) -> str:
    """With no summary to name the file, the first test file in the trace stands in."""
    paths = [(quoted or bare).replace("\\", "/") for quoted, bare in _PLACE.findall(draft.section.text)]
    path = next((path for path in paths if _TEST_FILE.search(path[-200:])), paths[0] if paths else "")
    address, bracket, parameters = _PHASE.sub("", draft.heading, count=1).partition("[")
    names = [address] if draft.heading.startswith("[doctest]") else address.partition(" ")[0].split(".")
    return "::".join([_relative(path), *names] if path else names) + bracket + parameters


def _relative(path: str) -> str:
    in_workspace = re.search(r"(?:/work|/_work|/__w|:/a)/([^/]++)/\1/(.+)", path[:1000])
    return in_workspace[2] if in_workspace else path
