"""Says why some fingerprints are in one cluster, going by the cluster keys that they share."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from analysis.grouping.keys import Link, links_by_key
from analysis.grouping.normalising import normalise
from analysis.grouping.primary_trace import primary_trace
from analysis.results import Failure


class Reason(NamedTuple):
    fingerprints: int  # how many share it
    words: str  # completes "3 of them …"
    facts: list[tuple[str, str]]  # what they share, as labels and values


class Reasons(NamedTuple):
    reasons: list[Reason]  # the widest first, and no more than it takes to link the fingerprints
    links_all: bool


def reasons_by_key(failure: Failure) -> dict[str, Reason]:
    """Return what each of the failure's cluster keys stands for."""
    trace = normalise(primary_trace(failure))
    reasons = {}
    for key, link in links_by_key(trace).items():
        words, facts = _describe(link)
        facts = [("Exception", trace.exception), *facts]
        reasons[key] = Reason(1, words, [(label, value) for label, value in facts if value])
    return reasons


def choose_reasons(
    keys_by_fingerprint: Mapping[int, Collection[str]], reason_of: Mapping[str, Reason]
) -> Reasons:
    """Return the reasons of the keys that link these fingerprints. Keys not in `reason_of` are ignored."""
    sharers = defaultdict(set)
    for fingerprint, keys in keys_by_fingerprint.items():
        for key in keys:
            if key in reason_of:
                sharers[key].add(fingerprint)

    # Each fingerprint starts in a group of its own. A key is worth naming only if it joins groups.
    group_of = {fingerprint: fingerprint for fingerprint in keys_by_fingerprint}
    reasons = []
    for key in sorted(sharers, key=lambda key: -len(sharers[key])):
        groups = {group_of[fingerprint] for fingerprint in sharers[key]}
        if len(groups) == 1:
            continue
        reasons.append(reason_of[key]._replace(fingerprints=len(sharers[key])))
        for fingerprint, group in group_of.items():
            if group in groups:
                group_of[fingerprint] = min(groups)
    return Reasons(reasons, links_all=len(set(group_of.values())) <= 1)


def _describe(link: Link) -> tuple[str, list[tuple[str, str]]]:
    match link:
        case ("stack", *frames):
            words = "went through the same lines of code"
            return words, [("Line", frame) for frame in reversed(frames)]
        case ("message", message):
            return "have the same message, apart from numbers, ids and paths", [("Message", message)]
        case ("shape", shape, frame):
            words = "were raised in the same function, in the same words apart from their values"
            return words, [("Function", frame), ("Words", shape)]
        case ("shape", shape, frame, test_file):
            words = "are assertions in the same function, in the same words apart from their values"
            return words, [("Function", frame), ("Words", shape), ("Test file", test_file)]
        case ("check", shape, source, test_file):
            words = "are assertions of one test file, in the same words apart from their values"
            return words, [("Test file", test_file), ("Assertion", source), ("Words", shape)]
        case ("twin", message, test_function):
            words = "have the same message, in tests of the same name"
            return words, [("Message", message), ("Test", test_function)]
    raise ValueError(f"No words for the link {link[0]!r}.")
