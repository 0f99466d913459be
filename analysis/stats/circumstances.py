"""Turns where and when jobs ran into candidates for `analysis.stats.hints`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from analysis.stats.hints import ABSENT, PRESENT, UNKNOWN, Candidate, Exposure, Factor, Flags, Ints

# A value seen less often could hardly earn a hint, and trying it would raise the bar for the others.
LEAST_OBSERVATIONS = 5

# GitHub's own runners are new machines each time, whatever they are called.
_HOSTED_RUNNER = re.compile(r"GitHub Actions|Hosted Agent")
# As a job's name gives them: test (ubuntu-latest, 3.12)
_SYSTEM_WORDS = {
    "windows": re.compile(r"(?i)(?<![a-z])win(?:dows|32|64)?(?![a-z])"),
    "macos": re.compile(r"(?i)(?<![a-z])(?:mac(?:os)?|osx|darwin)(?![a-z])"),
    "linux": re.compile(r"(?i)(?<![a-z])(?:linux|ubuntu|debian|alpine|fedora)(?![a-z])"),
}
_SYSTEM_NAMES = {"windows": "Windows", "macos": "macOS", "linux": "Linux"}


class JobEnvironment(NamedTuple):
    """Where and when an observation's job ran. What we don't know is empty."""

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
    """A time during which a run or a runner was busy."""

    owner: str  # the run's key, or the runner's name
    started: float
    finished: float


def find_candidates(
    environments: Sequence[JobEnvironment], runs: Iterable[Span], hosts: Mapping[str, Sequence[Span]]
) -> list[Candidate]:
    """Return every circumstance worth testing, given an environment for each observation.

    `runs` says when each attempt had jobs under way, and `hosts` when each host's runners were busy.
    """
    job_spans = _spans_of_usual_length(environments)
    candidates: list[Candidate] = []
    candidates += _systems(environments)
    candidates += _matrix_values(environments)
    candidates += _runners(environments)
    candidates.append(_shared_host(environments, job_spans, hosts))
    candidates += _concurrency(job_spans, list(runs))
    candidates += _images(environments)
    return candidates


def _exposures_by_value(values: Sequence[str | None]) -> Iterator[tuple[str, Exposure]]:
    """Yield each value that is common enough, with which observations have it. None means unknown."""
    column = np.array(values, object)
    is_known = np.not_equal(column, np.array(None))
    counts = Counter(filter(None, values))
    for value in sorted(counts):
        if counts[value] >= LEAST_OBSERVATIONS:
            exposure = _exposure(column == value)
            exposure[~is_known] = UNKNOWN
            yield value, exposure


def _runners(environments: Sequence[JobEnvironment]) -> Iterator[Candidate]:
    runners = [environment.runner or None for environment in environments]
    for runner, exposure in _exposures_by_value(runners):
        if not _HOSTED_RUNNER.match(runner):
            yield Candidate(Factor.RUNNER, runner, f"on {runner}", exposure)


def _images(environments: Sequence[JobEnvironment]) -> Iterator[Candidate]:
    images = [environment.image or None for environment in environments]
    for image, exposure in _exposures_by_value(images):
        yield Candidate(Factor.IMAGE, image, f"on runner image {image}", exposure)


def _systems(environments: Sequence[JobEnvironment]) -> Iterator[Candidate]:
    # Only a log that was read names its system, and red ones are read first. So go by the variant.
    system_of_variant = _system_of_each_variant(environments)
    systems = []
    for environment in environments:
        system = system_of_variant.get((environment.workflow, environment.variant), environment.os)
        systems.append(system or None)
    one_group = np.zeros(len(environments), np.int64)
    for system, exposure in _exposures_by_value(systems):
        wording = f"on {_SYSTEM_NAMES.get(system, system)}"
        yield Candidate(Factor.OS, system, wording, exposure, groups=one_group)


def _system_of_each_variant(environments: Sequence[JobEnvironment]) -> dict[tuple[str, str], str]:
    """Return the system, by workflow and variant, where its logs or else its name give exactly one."""
    logged: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for environment in environments:
        logged[environment.workflow, environment.variant].add(environment.os)

    system_of_variant = {}
    for (workflow, variant), systems in logged.items():
        systems.discard("")
        if not systems:
            for system, words in _SYSTEM_WORDS.items():
                if words.search(variant):
                    systems.add(system)
        if len(systems) == 1:
            system_of_variant[workflow, variant] = systems.pop()
    return system_of_variant


def _matrix_values(environments: Sequence[JobEnvironment]) -> Iterator[Candidate]:
    """GitHub names a matrix job "test (a, b)". A value is compared with the others in its position."""
    matrix_numbers: dict[tuple[str, str], int] = {}
    matrices = []
    values_by_position: defaultdict[int, list[str | None]] = defaultdict(lambda: [None] * len(environments))
    for index, environment in enumerate(environments):
        job_name, bracket, rest = environment.variant.partition("(")
        matrices.append(matrix_numbers.setdefault((environment.workflow, job_name), len(matrix_numbers)))
        if bracket:
            in_brackets = rest.rpartition(")")[0]
            for position, value in enumerate(in_brackets.split(",")):
                values_by_position[position][index] = value.strip()

    groups = np.array(matrices, np.int64)
    for values in values_by_position.values():
        for value, exposure in _exposures_by_value(values):
            yield Candidate(Factor.MATRIX, value, f"with {value}", exposure, groups=groups)


def _spans_of_usual_length(environments: Sequence[JobEnvironment]) -> list[Span]:
    """Return each job's span as if it had lasted as long as its variant usually does.

    A job that hangs overlaps more others, but only because it failed.
    """
    lengths = defaultdict(list)
    for environment in environments:
        lengths[environment.workflow, environment.variant].append(environment.finished - environment.started)
    usual_length = {variant: median(seconds) for variant, seconds in lengths.items()}
    spans = []
    for environment in environments:
        length = usual_length[environment.workflow, environment.variant]
        spans.append(Span(environment.run, environment.started, environment.started + length))
    return spans


def _concurrency(job_spans: Sequence[Span], runs: Sequence[Span]) -> Iterator[Candidate]:
    others = _others_under_way(job_spans, runs)
    if not len(others):
        return
    wording = "while other runs were under way"
    yield Candidate(Factor.CONCURRENCY, "other runs", wording, _exposure(others > 0))

    # In a busy repository something else is nearly always running.
    usual = int(np.median(others))
    if usual:
        many = f"{usual + 1} or more other runs"
        yield Candidate(Factor.CONCURRENCY, many, f"while {many} were under way", _exposure(others > usual))


def _shared_host(
    environments: Sequence[JobEnvironment], job_spans: Sequence[Span], hosts: Mapping[str, Sequence[Span]]
) -> Candidate:
    indexes_by_host = defaultdict(list)
    for index, environment in enumerate(environments):
        if environment.host in hosts and not _HOSTED_RUNNER.match(environment.runner):
            indexes_by_host[environment.host].append(index)

    exposure = np.full(len(environments), UNKNOWN, np.int8)
    for host, indexes in indexes_by_host.items():
        on_this_host = []
        for index in indexes:
            on_this_host.append(job_spans[index]._replace(owner=environments[index].runner))
        exposure[indexes] = _exposure(_others_under_way(on_this_host, hosts[host]) > 0)
    return Candidate(Factor.SHARED_HOST, "another job", "while another job ran on the same host", exposure)


def _others_under_way(job_spans: Sequence[Span], busy_spans: Sequence[Span]) -> Ints:
    """Return, for each of `job_spans`, how many of `busy_spans` overlap it and have another owner."""
    owner_numbers: dict[str, int] = {}
    owners = []
    starts = []
    ends = []
    for span in [*job_spans, *busy_spans]:
        owners.append(owner_numbers.setdefault(span.owner, len(owner_numbers)))
        starts.append(span.started)
        ends.append(span.finished)

    # Each time is replaced by its rank. Then each owner's ranks can be moved past those of the owner
    # before it, after which only spans of the same owner overlap.
    _, ranks = np.unique(starts + ends, return_inverse=True)
    ranks = ranks.reshape(2, len(owners))
    ranks_apart = ranks + np.array(owners, np.int64) * ranks.size
    return _count_overlaps(ranks, len(job_spans)) - _count_overlaps(ranks_apart, len(job_spans))


def _count_overlaps(times: Ints, jobs: int) -> Ints:
    """Return, for each of the first `jobs` spans, how many of the rest overlap it.

    `times` has a row of starts and a row of ends.
    """
    job_starts, job_ends = times[:, :jobs]
    other_starts, other_ends = np.sort(times[:, jobs:])
    started_by_its_end = other_starts.searchsorted(job_ends, "right")
    ended_before_its_start = other_ends.searchsorted(job_starts)
    return np.asarray(started_by_its_end - ended_before_its_start)


def _exposure(is_present: Flags) -> Exposure:
    return np.where(is_present, PRESENT, ABSENT).astype(np.int8)
