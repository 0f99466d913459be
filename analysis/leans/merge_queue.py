"""Gives a lean to a failure on a merge queue's commit, which also holds the pull requests ahead.

The rules see the whole diff, since any of it may have caused the failure. Afterwards we take back the
blame for files that the pull request itself didn't change.
"""

from collections.abc import Collection

from analysis.diffs import Diff
from analysis.leans.clues import PATH, Clue, Leaning
from analysis.leans.nearness import Nearness, Touch, nearest_file
from analysis.leans.rules import LeanInputs, lean_of
from analysis.stats.enums import Lean

_MAY_BE_AHEAD = Clue("It may come from a pull request ahead in the merge queue.")


def lean_in_queue(inputs: LeanInputs, own_paths: Collection[str] | None) -> Leaning:
    """`own_paths` are the files that the pull request itself changed, or None if we don't know."""
    leaning = lean_of(inputs)
    own_files = []
    other_files = []
    for file in inputs.diff.files:
        if own_paths and file.path in own_paths:
            own_files.append(file)
        else:
            other_files.append(file)
    if not other_files:
        return leaning

    site = inputs.locate()
    own = nearest_file(site, Diff(tuple(own_files)))
    other = nearest_file(site, Diff(tuple(other_files)))
    assert other
    if own and own.nearness < min(other.nearness, Nearness.OTHER_CODE):
        return leaning  # its own change is linked to the failure, and more closely than any other

    clues = []
    for clue in leaning.clues:
        if clue.path:
            clues += _who_changed_what(own, other, knows_whose=own_paths is not None)
        else:
            clues.append(clue)
    if leaning.lean is not Lean.YOURS:
        return Leaning(leaning.lean, tuple(clues))
    if not any(clue.path for clue in clues):
        clues.append(_MAY_BE_AHEAD)
    return Leaning(Lean.UNCLEAR, tuple(clues))


def _who_changed_what(own: Touch | None, other: Touch, knows_whose: bool) -> list[Clue]:
    who = "A pull request ahead" if knows_whose else "This pull request or one ahead"
    clues = [Clue(f"{who} in the merge queue changed {PATH}, {other.relation}.", other.path)]
    if own and own.nearness < Nearness.OTHER_CODE:
        clues.append(Clue(f"You changed {PATH}, {own.relation}.", own.path))
    return clues
