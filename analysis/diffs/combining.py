"""Adds up the diffs of commits that follow one another."""

from dataclasses import replace

from analysis.diffs.model import ChangedFile, Diff, FileStatus


def combine(diffs: list[Diff]) -> Diff:
    """Return what these diffs, oldest first, touched between them.

    Of a file that several of them edit, the result doesn't know which lines. To follow a line through
    such a file, follow it through each diff in turn.
    """
    if len(diffs) == 1:
        return diffs[0]
    by_path: dict[str, ChangedFile] = {}
    for diff in diffs:
        # All are taken out before any is put back, since two files may have swapped names.
        earlier_files = [by_path.pop(file.old_path, None) for file in diff.files]
        for earlier, file in zip(earlier_files, diff.files, strict=True):
            by_path[file.path] = _combine_file(earlier, file) if earlier else file
    return Diff(tuple(by_path.values()), all(diff.is_complete for diff in diffs))


def _combine_file(earlier: ChangedFile, later: ChangedFile) -> ChangedFile:
    if later.status == FileStatus.REMOVED:
        status = FileStatus.REMOVED
    elif earlier.status == FileStatus.ADDED:
        status = FileStatus.ADDED
    elif earlier.old_path != later.path:
        status = FileStatus.RENAMED
    else:
        status = FileStatus.MODIFIED

    if later.hunks == ():  # it was only moved
        return replace(earlier, path=later.path, status=status)
    if earlier.hunks == ():
        return replace(later, old_path=earlier.old_path, status=status)
    added = set(earlier.tests_added).difference(later.tests_removed).union(later.tests_added)
    removed = set(earlier.tests_removed).difference(later.tests_added).union(later.tests_removed)
    latest_skips = {skip.name: skip for skip in (*earlier.skips, *later.skips)}
    return ChangedFile(
        later.path,
        earlier.old_path,
        status,
        tests_added=tuple(sorted(added)),
        tests_removed=tuple(sorted(removed)),
        functions=tuple(sorted({*earlier.functions, *later.functions})),
        skips=tuple(latest_skips.values()),
    )
