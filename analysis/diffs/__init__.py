"""Reads what a commit or a change touched. The source text is read, and never kept.

`unified.py` and `github.py` turn their input into patches (`patches.py`), and `describing.py` reduces
those to a `Diff`.
"""

from analysis.diffs.combining import combine
from analysis.diffs.github import read_comparison, read_github_files
from analysis.diffs.model import ChangedFile, Diff, FileStatus, Hunk, Rename
from analysis.diffs.unified import NotADiff, read_diff, read_diff_lines

__all__ = [
    "ChangedFile",
    "Diff",
    "FileStatus",
    "Hunk",
    "NotADiff",
    "Rename",
    "combine",
    "read_comparison",
    "read_diff",
    "read_diff_lines",
    "read_github_files",
]
