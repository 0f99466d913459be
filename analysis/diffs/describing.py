"""Reduces patches to what we keep of them: paths, line numbers and names."""

from collections.abc import Iterable

from analysis import limits
from analysis.diffs.combining import combine
from analysis.diffs.definitions import Kind
from analysis.diffs.edits import Edit, FileEdits, Line
from analysis.diffs.model import ChangedFile, Diff, Hunk, Rename
from analysis.diffs.patches import Patch
from analysis.diffs.renames import find_renames, renames_between
from analysis.diffs.skips import find_skips
from analysis.redaction import redact_start


def describe(patches: list[Patch], is_complete: bool) -> Diff:
    edits_by_file = [FileEdits(patch) for patch in patches]
    renames = find_renames(edits_by_file)
    files = []
    for patch, edits in zip(patches, edits_by_file, strict=True):
        files.append(_describe_file(patch, edits, renames))

    # A series of patches may have a file several times, and git shows one that became a link twice.
    if len({file.path for file in files}) < len(files):
        return combine([Diff((file,), is_complete) for file in files])
    return Diff(tuple(files), is_complete)


def _describe_file(patch: Patch, file: FileEdits, renames: set[Rename]) -> ChangedFile:
    path = _clean(patch.path)
    old_path = _clean(patch.old_path)
    if patch.sections is None:
        return ChangedFile(path, old_path, patch.status)

    hunks = []
    used_renames: set[Rename] = set()
    removed: list[Line] = []
    added: list[Line] = []
    for whole_edit in file.edits:
        for edit, used in _split_off_renames(whole_edit, renames):
            hunks.append(Hunk(edit.old_start, len(edit.removed), edit.new_start, len(edit.added), bool(used)))
            used_renames |= used
            if not used:
                removed += edit.removed
                added += edit.added

    return ChangedFile(
        path,
        old_path,
        patch.status,
        hunks=tuple(hunks),
        renames=tuple(Rename(_clean(old), _clean(new)) for old, new in sorted(used_renames)),
        tests_added=_sorted_names(_tests_in(added) - _tests_in(removed)),
        tests_removed=_sorted_names(_tests_in(removed) - _tests_in(added)),
        functions=_sorted_names({line.function for line in removed + added if line.function}),
        skips=tuple(skip._replace(name=_clean(skip.name)) for skip in find_skips(file)),
    )


def _split_off_renames(edit: Edit, renames: set[Rename]) -> list[tuple[Edit, set[Rename]]]:
    """Split an edit so that each line that only has names renamed stands alone, with those renames."""
    if not renames or len(edit.removed) != len(edit.added):
        return [(edit, set())]
    parts: list[tuple[Edit, set[Rename]]] = []
    open_part = None
    for offset, (old, new) in enumerate(zip(edit.removed, edit.added, strict=True)):
        used = renames_between(old, new, renames)
        if used or open_part is None:
            open_part = Edit(edit.old_start + offset, edit.new_start + offset)
            parts.append((open_part, used))
        open_part.removed.append(old)
        open_part.added.append(new)
        if used:
            open_part = None
    return parts


def _tests_in(lines: list[Line]) -> set[str]:
    return {line.definition.name for line in lines if line.definition and line.definition.kind == Kind.TEST}


def _sorted_names(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(_clean(name) for name in names))


def _clean(name: str) -> str:
    storable = name.encode(errors="replace").decode()  # JSON can hold half of a character
    return redact_start(storable, limits.NAME_CHARACTERS)
