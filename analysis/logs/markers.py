"""Finds the runners' markers in a step's output, all in one pass."""

from functools import lru_cache

from ahocorasick_rs import BytesAhoCorasick, Implementation

from analysis.logs.runners.base import Runner


class MarkerFinder:
    """Searches for the markers of some runners. The time that it takes doesn't grow with their number."""

    def __init__(self, runner_classes: frozenset[type[Runner]]) -> None:
        markers = []
        self._runner_of_marker: list[type[Runner]] = []
        for runner_class in runner_classes:
            for marker in runner_class.markers:
                markers.append(marker.encode())
                self._runner_of_marker.append(runner_class)
        # Searching bytes with a DFA takes half the time of the library's other ways.
        self._automaton = BytesAhoCorasick(markers, implementation=Implementation.DFA)

    def find_first_lines(self, text: str) -> dict[type[Runner], int]:
        """Return, for each runner with a marker in the text, the index of the first line that has one.

        A newline precedes each line of the text.
        """
        data = text.encode(errors="replace")
        line_indexes = {}
        for marker_index, start, _ in self._automaton.find_matches_as_indexes(data, overlapping=True):
            runner_class = self._runner_of_marker[marker_index]
            if runner_class not in line_indexes:
                line_indexes[runner_class] = data.count(b"\n", 0, start + 1) - 1
        return line_indexes


@lru_cache(maxsize=32)
def marker_finder_for(runner_classes: frozenset[type[Runner]]) -> MarkerFinder:
    """Return a finder for these runners. Building one takes a millisecond, so the usual few are cached."""
    return MarkerFinder(runner_classes)
