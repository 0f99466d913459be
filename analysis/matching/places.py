"""Sorts a test's failures by the place in the code at which they happened, as that code moves."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from analysis.grouping.signature import Parts
from analysis.matching.comparing import Agreement, CodeHistory, Comparison, ParsedFailure
from analysis.matching.occurrences import Occurrence
from analysis.matching.variation import Variation

# These two bound the comparisons for one failure. It is nearly always like one of the latest.
_MOST_PLACES_COMPARED = 20
_MOST_REFERENCES = 6

_Location = tuple[tuple[object, ...], Parts]  # an outline's family and location


@dataclass(eq=False)
class Place:
    variation: Variation
    # Its latest failures in landed code, one for each location and branch. Others are compared with these.
    references: dict[tuple[Parts, str, bool], Occurrence] = field(default_factory=dict)
    is_proven: bool = False  # one of its landed failures is a proven flake


class Placement(NamedTuple):
    place: Place
    agreement: Agreement
    messages: tuple[str, ...]  # the failure's own, or what they were before a rename


class Places:
    """Takes failures in the order that they finished, so none is placed by what came after it."""

    def __init__(self, parse: Callable[[Occurrence], ParsedFailure], code: CodeHistory) -> None:
        self._parse = parse
        self._code = code
        # Those with landed failures, by family. It is a dict for its order: the latest to fail is last.
        self._landed: defaultdict[tuple[object, ...], dict[Place, None]] = defaultdict(dict)
        self._latest_at: dict[tuple[_Location, str], tuple[Place, Occurrence]] = {}  # by location and branch
        self._first_seen_at: dict[_Location, Place] = {}

    def find(self, failure: Occurrence) -> Placement:
        """Return the failure's place, which is a new one if it has none."""
        messages = failure.outline.messages
        unmoved = self._unmoved_place(failure)
        if unmoved:
            return Placement(unmoved, Agreement.LIKELY, messages)

        best = None
        for place in list(self._landed[failure.outline.family])[-_MOST_PLACES_COMPARED:]:
            placement = self._compare(place, failure)
            if placement and (best is None or _rank(placement) >= _rank(best)):
                best = placement
        if best:
            return best

        # A place that only other changes and branches have seen is matched by fingerprint alone.
        location = _location(failure)
        if location not in self._first_seen_at or _references_for(self._first_seen_at[location], failure):
            self._first_seen_at[location] = Place(Variation(self._parse, self._code))
        return Placement(self._first_seen_at[location], Agreement.LIKELY, messages)

    def add_landed(self, failure: Occurrence, place: Place) -> None:
        """Compare later failures with this one."""
        job = failure.job
        self._latest_at[_location(failure), job.branch] = (place, failure)
        landed = self._landed[failure.outline.family]
        landed.pop(place, None)
        landed[place] = None

        key = (failure.outline.location, job.branch, job.is_tracked)
        place.references.pop(key, None)
        place.references[key] = failure
        if len(place.references) > _MOST_REFERENCES:
            del place.references[next(iter(place.references))]

    def _unmoved_place(self, failure: Occurrence) -> Place | None:
        """Return the place last seen at this very location, if we know of no edit since to its files.

        Nearly all failures end here, with no need to read their text.
        """
        latest = self._latest_at.get((_location(failure), failure.job.branch))
        if latest is None or failure.outline.may_stand_for_several_lines:
            return None
        place, reference = latest
        files = failure.outline.files_with_lines
        if files and self._code.diffs_between(reference.job, failure.job, files):
            return None
        return place

    def _compare(self, place: Place, failure: Occurrence) -> Placement | None:
        found = []
        every_line = failure.outline.may_stand_for_several_lines
        for reference in _references_for(place, failure):
            comparison = Comparison(
                self._parse(reference), self._parse(failure), self._code, every_line=every_line
            )
            messages = failure.outline.messages
            if comparison.agreement >= Agreement.POSSIBLE and not place.variation.has_seen(messages):
                old_messages = reference.outline.messages
                if tuple(map(comparison.with_new_names, old_messages)) == messages:
                    messages = old_messages
            found.append(Placement(place, comparison.agreement, messages))
        if not found:
            return None

        best = max(found, key=_rank)
        if best.agreement >= Agreement.LIKELY:
            return best
        # Where lines can't be followed, the message must speak for the place. And once the place has been
        # seen on lines that can be followed, its older failures no longer stand for the whole function.
        is_ruled_out = any(placement.agreement is Agreement.OTHER_LINE for placement in found)
        if best.agreement is Agreement.POSSIBLE and not is_ruled_out and place.variation.knows(best.messages):
            return best
        return None


def _location(failure: Occurrence) -> _Location:
    return failure.outline.family, failure.outline.location


def _references_for(place: Place, failure: Occurrence) -> list[Occurrence]:
    """Leave out other tracked branches, since one may itself be the head of an unmerged pull request."""
    references = []
    for reference in place.references.values():
        if reference.job.is_on_default or reference.job.branch == failure.job.branch:
            references.append(reference)
    return references


def _rank(placement: Placement) -> tuple[bool, bool, Agreement, bool]:
    """Of several places, a certain one wins. After that, lines may agree by chance, so messages go first."""
    place = placement.place
    is_certain = placement.agreement is Agreement.CERTAIN
    is_message_known = placement.agreement >= Agreement.POSSIBLE and place.variation.knows(placement.messages)
    return is_certain, is_message_known, placement.agreement, place.is_proven
