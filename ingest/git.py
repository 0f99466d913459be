"""Reads commits and diffs from a local clone, by running git. The clone may be bare, and isn't changed."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

from analysis.diffs import Diff, read_diff_lines
from history.store import CommitFacts

# Git lists about 100,000 commits a second. No history of runs reaches further back than this.
MOST_COMMITS = 100_000
_SHA = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_LOG_FORMAT = "%H%x00%P%x00%ct%x00%an%x00%s"


class GitError(Exception):
    """The message is for the user."""


class Clone:
    def __init__(self, path: Path) -> None:
        self.path = path
        list(self._run("rev-parse", "--git-dir"))  # fails unless this is a clone

    def resolve(self, names: Iterable[str]) -> dict[str, str]:
        """Return the full SHA for each of these branches or SHAs that the clone has."""
        names = [name for name in names if name.isprintable()]
        queries = [name + "^{commit}" for name in names]
        answers = list(self._run("cat-file", "--batch-check=%(objectname)", stdin=queries))
        return {name: sha for name, sha in zip(names, answers, strict=True) if _SHA.fullmatch(sha)}

    def first_parent_history(self, shas: Iterable[str]) -> list[CommitFacts]:
        """Return these commits and their first-parent ancestors, each before its parent."""
        options = ["--first-parent", "--date-order", f"--max-count={MOST_COMMITS}", f"--format={_LOG_FORMAT}"]
        commits = []
        for line in self._run("rev-list", *options, "--encoding=UTF-8", "--stdin", stdin=shas):
            if "\0" in line:  # the other lines repeat the SHA
                sha, parents, seconds, author, title = line.split("\0", 4)
                committed_at = datetime.fromtimestamp(int(seconds or 0), UTC)
                commits.append(CommitFacts(sha, parents.partition(" ")[0], committed_at, title, author))
        return commits

    def merge_base(self, sha: str, others: Iterable[str]) -> str:
        """Return the newest ancestor that a commit shares with any of the others, or "" if there is none."""
        try:
            return "".join(self._run("merge-base", sha, *others))
        except GitError:
            return ""

    def diffs(self, bases: dict[str, str]) -> Iterator[tuple[str, Diff]]:
        """Yield each commit's SHA with its diff, given the SHA to compare it with. One git does them all."""
        pairs = [f"{sha} {base}" for sha, base in bases.items()]
        lines = self._run("diff-tree", "--stdin", "--always", "--patch", "--find-renames", stdin=pairs)
        sha = ""

        def commit_of(line: str) -> str:
            nonlocal sha
            if line in bases:  # no line of a diff is a bare SHA
                sha = line
            return sha

        for commit, its_lines in groupby(lines, commit_of):
            yield commit, read_diff_lines(its_lines)

    def _run(self, *arguments: str, stdin: Iterable[str] = ()) -> Iterator[str]:
        """Yield the lines that git prints. Only plumbing is run, which a user's settings don't change."""
        environment = dict(os.environ)
        environment.pop("GIT_DIR", None)  # set inside a hook, where it would win over the path
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as errors:
            given.write("".join(f"{line}\n" for line in stdin).encode())
            given.seek(0)
            command = ["git", "-C", str(self.path), *arguments]
            try:
                process = subprocess.Popen(
                    command, stdin=given, stdout=subprocess.PIPE, stderr=errors, env=environment
                )
            except OSError as error:
                raise GitError(f"Can't run git ({error.strerror}): install it, or leave out --git.") from None
            with process:
                for line in process.stdout or ():
                    yield line.removesuffix(b"\n").decode(errors="replace")
            if process.returncode:
                errors.seek(0)
                reason = errors.readline().decode(errors="replace").strip().removeprefix("fatal: ")
                raise GitError(f"Git can't read {self.path}: {reason}")
