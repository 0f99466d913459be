"""Reads the `files` of a commit, a comparison or a pull request, as GitHub's API lists them."""

from typing import Any

from analysis import limits
from analysis.diffs.describing import describe
from analysis.diffs.model import Diff, FileStatus
from analysis.diffs.patches import Patch, Section, SectionReader

_STATUSES = {
    "added": FileStatus.ADDED,
    "copied": FileStatus.ADDED,
    "removed": FileStatus.REMOVED,
    "renamed": FileStatus.RENAMED,
}
# A file that was only moved has no patch and no counts. But nor has any file once a reply holds about
# 20,000 lines of patches. Below half of that, we take a move at its word.
_LINES_SURELY_SENT = 10_000
MOST_FILES_IN_A_REPLY = 300  # a comparison ends there, and nothing says that it was cut off


def read_comparison(comparison: dict[str, Any]) -> tuple[Diff, str]:
    """Return the diff of `compare/BASE...HEAD`, and the merge base from which it starts."""
    entries = comparison.get("files") or []
    diff = read_github_files(entries, is_complete=len(entries) < MOST_FILES_IN_A_REPLY)
    return diff, comparison["merge_base_commit"]["sha"]


def read_github_files(entries: list[dict[str, Any]], is_complete: bool) -> Diff:
    """An empty list means that we don't know what changed: GitHub also gives one when it gives up."""
    patches = []
    lines_so_far = 0
    for entry in entries[: limits.DIFF_FILES]:
        status = _STATUSES.get(entry.get("status", ""), FileStatus.MODIFIED)
        text = entry.get("patch") or ""
        lines_so_far += text.count("\n")
        old_path = entry["filename"]
        sections = None
        if text and entry.get("status") != "copied" and lines_so_far <= limits.DIFF_LINES:
            sections = _read_sections(text)
        if status == FileStatus.RENAMED:
            old_path = entry.get("previous_filename") or old_path
            if not text and not entry.get("changes") and lines_so_far < _LINES_SURELY_SENT:
                sections = []
        patches.append(Patch(entry["filename"], old_path, status, sections))
    return describe(patches, is_complete and 0 < len(entries) <= limits.DIFF_FILES)


def _read_sections(text: str) -> list[Section] | None:
    reader = SectionReader()
    for line in text.removesuffix("\n").split("\n"):
        if not reader.take(line.removesuffix("\r")):
            return None
    return reader.sections
