"""What matching is told about a failure, and what it can tell without reading the failure's text."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from analysis.grouping.signature import Parts
from analysis.stats.jobs import FOREVER, JobRun

# A stored part has a label and no kind. A cause's or a further error's labels end like the main error's.
_MESSAGE_LABELS = ("message", "detail")
_FRAME_LABELS = ("frame", "called from")
# cart.test.js:12, cart/index.js:12
_FILE_AND_LINE = re.compile(r"(?:[^/]*+/)?(?P<file>[^/:]++):\d++")


class Outline(NamedTuple):
    """A stored fingerprint, with its messages apart from the rest."""

    location: Parts  # every part but the messages
    messages: tuple[str, ...]
    # Failures can be at one place only if this is equal: the labels, and the exception.
    family: tuple[object, ...]
    files_with_lines: frozenset[str]  # the names of the files whose line numbers are in the fingerprint

    @property
    def may_stand_for_several_lines(self) -> bool:
        """True for a bare JUnit comparison of numbers. The next one in its method may expect the same."""
        return any(label == "expected" for label, _value in self.location)


def outline_of(parts: Iterable[Sequence[str]], *, is_generic: bool = False) -> Outline:
    """`parts` are a stored fingerprint's pairs of a label and a value."""
    location = []
    messages = []
    family: list[object] = [is_generic]
    files_with_lines = set()
    for label, value in parts:
        family.append((label, value) if label == "exception" else label)
        value = value.replace("<id>", "<n>")  # as the fingerprint's hash does
        if label.endswith(_MESSAGE_LABELS):
            messages.append(value)
            continue
        location.append((label, value))
        file_and_line = _FILE_AND_LINE.fullmatch(value)
        if file_and_line and label.endswith(_FRAME_LABELS):
            files_with_lines.add(file_and_line["file"])
    return Outline(tuple(location), tuple(messages), tuple(family), frozenset(files_with_lines))


def outermost_file(parts: Iterable[Sequence[str]]) -> str:
    """Return the name of the file in which a fingerprint's main error starts. It is usually the test's."""
    location = ""
    for label, value in parts:
        if label in _FRAME_LABELS:
            location = value  # total in cart.py, cart.py:12 or cart.py
    return location.rpartition(" in ")[2].partition(":")[0]


@dataclass(slots=True, eq=False)
class Occurrence:
    """One failure of the test."""

    id: int
    job: JobRun
    outline: Outline
    proven_at: float = FOREVER  # when the test passed on the very code on which it had failed

    @property
    def landed_at(self) -> float:
        """From when its code was on a tracked branch. Until then it says nothing about others' failures."""
        if self.job.is_tracked:
            return self.job.attempt_finished
        return max(self.job.attempt_finished, self.job.merged)
