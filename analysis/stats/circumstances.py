"""The circumstances of trials, as candidates for `analysis.stats.hints`."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from analysis.stats.hints import ABSENT, PRESENT, UNKNOWN, Candidate, Exposure, Factor, Ints

# A value seen less often could hardly earn a hint, and trying it would raise the bar for the others.
LEAST_OBSERVATIONS = 5

# GitHub's own runners are new machines each time, whatever they are called.
_HOSTED = re.compile(r"GitHub Actions|Hosted Agent")
_SYSTEMS = {
    "windows": re.compile(r"(?i)(?<![a-z])win(?:dows|32|64)?(?![a-z])"),
    "macos": re.compile(r"(?i)(?<![a-z])(?:mac(?:os)?|osx|darwin)(?![a-z])"),
    "linux": re.compile(r"(?i)(?<![a-z])(?:linux|ubuntu|debian|alpine|fedora)(?![a-z])"),
}
_SYSTEM_NAMES = {"windows": "Windows", "macos": "macOS", "linux": "Linux"}


class JobEnvironment(NamedTuple):
    """Where and when a trial's job ran. What we don't know is empty."""

    run: str
    started: float
    finished: float
    workflow: str
    variant: str
    runner: str = ""
    host: str = ""
    os: str = ""
    image: str = ""


class Span(NamedTuple):
    owner: str  # a run, or a runner
    started: float
    finished: float


def candidates_in(
    environments: Sequence[JobEnvironment], runs: Iterable[Span], hosts: Mapping[str, Sequence[Span]]
) -> list[Candidate]:
    """`runs` says when each attempt had jobs under way, and `hosts` when each host's runners were busy."""
    windows = _windows(environments)
    return [
        *_systems(environments),
        *_matrix_values(environments),
        *_by_value(
            Factor.RUNNER, [each.runner or None for each in environments], "on {}".format, _is_lasting
        ),
        *_shared_hosts(environments, windows, hosts),
        *_concurrency(windows, runs),
        *_by_value(Factor.IMAGE, [each.image or None for each in environments], "on runner image {}".format),
    ]


def _is_lasting(runner: str) -> bool:
    return not _HOSTED.match(runner)


def _by_value(
    factor: Factor,
    values: Sequence[str | None],
    wording: Callable[[str], str],
    is_fit: Callable[[str], bool] = bool,
    groups: Ints | None = None,
) -> Iterator[Candidate]:
    column = np.array(values, object)
    is_known = np.array([value is not None for value in values], bool)
    for value, count in sorted(Counter(filter(None, values)).items()):
        if count >= LEAST_OBSERVATIONS and is_fit(value):
            exposure = np.where(is_known, column == value, UNKNOWN).astype(np.int8)
            yield Candidate(factor, value, wording(value), exposure, groups=groups)


def _systems(environments: Sequence[JobEnvironment]) -> Iterator[Candidate]:
    """Only a log that was read names its system, and red ones are read first: so go by the variant."""
    told: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for workflow, variant, os in {(each.workflow, each.variant, each.os) for each in environments}:
        told[workflow, variant] |= {os} - {""}
    for (_, variant), systems in told.items():
        if not systems:
            systems.update(system for system, words in _SYSTEMS.items() if words.search(variant))
    usual = {variant: min(systems) for variant, systems in told.items() if len(systems) == 1}
    values = [usual.get((each.workflow, each.variant), each.os or None) for each in environments]
    everywhere = np.zeros(len(environments), np.int64)
    return _by_value(Factor.OS, values, lambda os: f"on {_SYSTEM_NAMES.get(os, os)}", groups=everywhere)


def _matrix_values(environments: Sequence[JobEnvironment]) -> Iterator[Candidate]:
    """GitHub names a matrix job "test (a, b)". A value compares with the others in its place."""
    matrices: dict[tuple[str, str], int] = {}
    groups, rows = [], []
    for each in environments:
        job, bracket, rest = each.variant.partition("(")
        groups.append(matrices.setdefault((each.workflow, job), len(matrices)))
        rows.append([value.strip() for value in rest.rpartition(")")[0].split(",")] if bracket else [])
    for place in range(max(map(len, rows), default=0)):
        values = [row[place] if place < len(row) else None for row in rows]
        yield from _by_value(Factor.MATRIX, values, "with {}".format, groups=np.array(groups, np.int64))


def _windows(environments: Sequence[JobEnvironment]) -> list[Span]:
    """Each job as if it had lasted the usual time: one that hangs meets more others, because it failed."""
    lengths = defaultdict(list)
    for each in environments:
        lengths[each.workflow, each.variant].append(each.finished - each.started)
    usual = {variant: median(seconds) for variant, seconds in lengths.items()}
    return [
        Span(each.run, each.started, each.started + usual[each.workflow, each.variant])
        for each in environments
    ]


def _concurrency(windows: Sequence[Span], runs: Iterable[Span]) -> Iterator[Candidate]:
    others = _others_under_way(windows, list(runs))
    if not len(others):
        return
    yield Candidate(
        Factor.CONCURRENCY, "other runs", "while other runs were under way", _exposure(others > 0)
    )
    # In a busy repository something else is nearly always running.
    if usual := int(np.median(others)):
        many = f"{usual + 1} or more other runs"
        yield Candidate(Factor.CONCURRENCY, many, f"while {many} were under way", _exposure(others > usual))


def _shared_hosts(
    environments: Sequence[JobEnvironment], windows: Sequence[Span], hosts: Mapping[str, Sequence[Span]]
) -> Iterator[Candidate]:
    on_host = defaultdict(list)
    for index, each in enumerate(environments):
        if each.host in hosts and _is_lasting(each.runner):
            on_host[each.host].append(index)
    exposure = np.full(len(environments), UNKNOWN, np.int8)
    for host, indexes in on_host.items():
        own = [windows[index]._replace(owner=environments[index].runner) for index in indexes]
        exposure[indexes] = _exposure(_others_under_way(own, hosts[host]) > 0)
    yield Candidate(Factor.SHARED_HOST, "another job", "while another job ran on the same host", exposure)


def _others_under_way(windows: Sequence[Span], spans: Sequence[Span]) -> Ints:
    """For each window, how many spans of other owners overlap it."""
    owners: dict[str, int] = {}
    both = [*windows, *spans]
    labels = np.array([owners.setdefault(each.owner, len(owners)) for each in both], np.int64)
    times = np.array([[each.started for each in both], [each.finished for each in both]])
    # As ranks, each owner's times can be moved past all those of the owner before it.
    ranks = np.unique(times, return_inverse=True)[1].reshape(times.shape)
    return _overlaps(ranks, len(windows)) - _overlaps(ranks + labels * ranks.size, len(windows))


def _overlaps(times: Ints, windows: int) -> Ints:
    """`times` has a row of starts and a row of ends: first the windows', and then the spans'."""
    (opens, closes), (starts, ends) = times[:, :windows], np.sort(times[:, windows:])
    return np.asarray(starts.searchsorted(closes, "right") - ends.searchsorted(opens))


def _exposure(is_present: NDArray[np.bool_]) -> Exposure:
    return np.where(is_present, PRESENT, ABSENT).astype(np.int8)
