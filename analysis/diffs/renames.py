"""Finds the names that a diff certainly renamed.

A flake is followed through a rename, so a wrong one could excuse a bug. All of this must hold:

- The line that defined the old name now defines the new one, and is otherwise the same.
- The file didn't define the new name before, and doesn't define the old one any more.
- Nothing else in the function or test was edited. Otherwise another may have taken its place.
  A class or a `describe` block may have edits, since its tests are compared one by one.
"""

import re
from dataclasses import dataclass

from analysis.diffs.definitions import Kind
from analysis.diffs.edits import FileEdits, Line
from analysis.diffs.model import Rename

_WORDS = re.compile(r"(\w+)")
# Each candidate costs a pass over its file. A diff with more is a rewrite, of which we claim nothing.
MOST_CANDIDATES = 500


@dataclass(slots=True)
class _Candidate:
    rename: Rename
    changed_lines: list[tuple[Line, Line]]  # before and after; each must differ only in renamed names


def find_renames(files: list[FileEdits]) -> set[Rename]:
    candidates = []
    doubtful = set()
    for file in files:
        for rename, old_line, new_line in _redefinitions(file):
            changed_lines = _changed_lines(file, old_line, new_line)
            if changed_lines is None:
                doubtful.add(rename)
            else:
                candidates.append(_Candidate(rename, changed_lines))
            if len(candidates) + len(doubtful) > MOST_CANDIDATES:
                return set()

    # One function's body may use another's new name, so dropping one candidate can drop more.
    renames = {candidate.rename for candidate in candidates} - doubtful
    while True:
        dropped = set()
        for candidate in candidates:
            if candidate.rename in renames and not _holds(candidate, renames):
                dropped.add(candidate.rename)
        if not dropped:
            return renames
        renames -= dropped


def renames_between(old: Line, new: Line, renames: set[Rename]) -> set[Rename]:
    """Return the renames that turn one line into the other. Empty if anything else differs."""
    if not renames or old.indent != new.indent:
        return set()
    old_code = old.code
    new_code = new.code
    used = set()
    if old.definition and new.definition and old.definition.name != new.definition.name:
        # The name is compared whole, since a title has many words.
        used.add(Rename(old.definition.name, new.definition.name))
        old_code = old.definition.rest
        new_code = new.definition.rest

    old_parts = _WORDS.split(old_code)
    new_parts = _WORDS.split(new_code)
    if len(old_parts) != len(new_parts):
        return set()
    for old_part, new_part in zip(old_parts, new_parts, strict=True):
        if old_part != new_part:
            used.add(Rename(old_part, new_part))
    return used if used <= renames else set()


def _redefinitions(file: FileEdits) -> list[tuple[Rename, Line, Line]]:
    """Return each definition that was replaced by one of the same kind, with a name new to the file."""
    old_names = file.old.defined_names()
    new_names = file.new.defined_names()
    found = []
    for line in file.old.lines:
        if line.definition and line.partner and line.partner.definition:
            old = line.definition
            new = line.partner.definition
            if old.kind == new.kind and old.name not in new_names and new.name not in old_names:
                found.append((Rename(old.name, new.name), line, line.partner))
    return found


def _changed_lines(file: FileEdits, old_start: Line, new_start: Line) -> list[tuple[Line, Line]] | None:
    """Return a definition's changed lines, before and after. None if it gained or lost a line of code."""
    pairs = [(old_start, new_start)]
    if old_start.definition and old_start.definition.kind == Kind.GROUP:
        return pairs
    old_lines = [line for line in file.old.body_of(old_start) if line.is_changed and line.code]
    new_lines = [line for line in file.new.body_of(new_start) if line.is_changed and line.code]
    if [line.partner for line in old_lines] != new_lines:
        return None
    return pairs + list(zip(old_lines, new_lines, strict=True))


def _holds(candidate: _Candidate, renames: set[Rename]) -> bool:
    return all(renames_between(old, new, renames) for old, new in candidate.changed_lines)
