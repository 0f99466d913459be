"""Decides which of a test's failures match. Nothing else does."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum

from analysis.matching.comparing import Agreement, CodeHistory, ParsedFailure
from analysis.matching.occurrences import Occurrence
from analysis.matching.places import Placement, Places
from analysis.stats.jobs import FOREVER
from analysis.stats.modes import Membership


class MatchKind(StrEnum):
    """Why a failure matches others that have another fingerprint. The values are stored."""

    MOVED = "moved"  # its code moved or was renamed, and we followed it
    MAY_HAVE_MOVED = "may_have_moved"  # it is in the same functions, and we don't know how they changed
    VALUES = "values"  # its message differs only where the flake's varies


@dataclass
class Matches:
    memberships: dict[int, Membership] = field(default_factory=dict)  # by failure id
    # By failure id, for the first failure of each new location or message in a mode.
    kinds: dict[int, MatchKind] = field(default_factory=dict)
    templates: dict[int, str] = field(default_factory=dict)  # by mode, where its message varies


class _Step(IntEnum):
    """What can happen to a failure, in order."""

    FINISHED = 0
    LANDED = 1
    PROVEN = 2


def match_failures(
    failures: Iterable[Occurrence], parse: Callable[[Occurrence], ParsedFailure], code: CodeHistory
) -> Matches:
    """Replay one test's failures in the order of time, whatever the order in which they reached us."""
    places = Places(parse, code)
    placements: dict[Occurrence, Placement] = {}
    for now, step, failure in _steps(failures):
        if step is _Step.FINISHED:
            placement = places.find(failure)
            placement.place.variation.add(failure, placement.messages)
            placements[failure] = placement
            continue
        place = placements[failure].place
        if step is _Step.LANDED:
            places.add_landed(failure, place)
            place.variation.add_landed(failure)
        else:
            place.is_proven = True
            place.variation.learn_from(failure, now)
    return _collect(placements)


def _steps(failures: Iterable[Occurrence]) -> list[tuple[float, _Step, Occurrence]]:
    steps = []
    for failure in failures:
        steps.append((failure.job.attempt_finished, _Step.FINISHED, failure))
        if failure.landed_at < FOREVER:
            steps.append((failure.landed_at, _Step.LANDED, failure))
        # Another tracked branch may itself be unmerged work, so only the default branch gives examples.
        proven_at = max(failure.landed_at, failure.proven_at)
        if proven_at < FOREVER and failure.job.is_on_default:
            steps.append((proven_at, _Step.PROVEN, failure))
    return sorted(steps, key=_order)


def _order(entry: tuple[float, _Step, Occurrence]) -> tuple[object, ...]:
    at, step, failure = entry
    return at, failure.job.order, failure.outline.location, failure.outline.messages, step


def _collect(placements: dict[Occurrence, Placement]) -> Matches:
    """Gather each failure's mode. The first at a new location or with a new message also gets its reason."""
    matches = Matches()
    modes = set()
    locations = set()
    wordings = set()
    for failure, placement in placements.items():
        membership = placement.place.variation.membership_of(failure)
        matches.memberships[failure.id] = membership
        mode = membership.final_mode
        if mode in modes and (mode, failure.outline.location) not in locations:
            is_followed = placement.agreement >= Agreement.LIKELY
            matches.kinds[failure.id] = MatchKind.MOVED if is_followed else MatchKind.MAY_HAVE_MOVED
        elif mode in modes and membership.first_mode not in wordings:
            matches.kinds[failure.id] = MatchKind.VALUES
        modes.add(mode)
        locations.add((mode, failure.outline.location))
        wordings.add(membership.first_mode)

    for place in {placement.place for placement in placements.values()}:
        matches.templates |= place.variation.templates()
    return matches
